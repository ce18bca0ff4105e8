"""Features by row. Each image is embedded once, when a task first needs it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from benchmark.backbones.backbone import Backbone
from benchmark.backbones.encoder import Encoder
from benchmark.backbones.pixels import Pixels
from benchmark.core.groups import Ints
from benchmark.data.catalog import Catalog, Embeddings, Images
from benchmark.errors import UserError
from benchmark.runtime.compute import current, on_device, resident_bytes
from benchmark.runtime.digest import digest, source_digest
from benchmark.storage.cache import Cache
from benchmark.storage.rows import Array, RowStore

_BATCH_PIXELS = 1 << 19


@dataclass
class Features:
    backbone: str
    backbone_fingerprint: str
    fingerprint: str
    #: Identities of the classes that the backbone saw, `OUTSIDE`, or None if undeclared.
    seen: frozenset[str] | str | None
    store: RowStore
    compute: Callable[[Ints], Array]
    #: Only where the features come from images.
    pixels: Pixels | None = None
    encoder: Encoder | None = None
    #: The store's array as it was last copied to the device, and that copy.
    _resident: tuple[Array, Tensor] | None = None

    @cached_property
    def dim(self) -> int:
        if self.encoder is None:
            return self.take(np.zeros(1, np.int64)).shape[-1]
        # From a blank image, so that nothing is decoded but what tasks draw.
        recipe = self.encoder.recipe
        with torch.no_grad():
            blank = torch.zeros(1, 1 if recipe.grey else 3, recipe.side, recipe.side, device=current().device)
            return int(self.encoder(blank).shape[-1])

    def ensure(self, rows: Ints) -> None:
        """Compute missing rows in bulk, ahead of many small calls of `take`."""
        self.store.ensure(rows, self.compute, "features")

    def take(self, rows: Ints) -> Tensor:
        """[*rows.shape, dim] in float32, on the current device."""
        places = self.store.places(rows)
        if (places < 0).any():
            self.ensure(rows)
            places = self.store.places(rows)
        values = self.store.values
        if 4 * values.size > resident_bytes():
            return on_device(values.take(places, axis=0)).float()
        if self._resident is None or self._resident[0] is not values:
            self._resident = values, on_device(np.array(values)).float()
        return functional.embedding(on_device(places), self._resident[1])


def imported_features(catalog: Catalog, cache: Cache) -> Features:
    examples = catalog.examples
    assert isinstance(examples, Embeddings)
    seen = examples.trained_on
    identities = frozenset(map(catalog.identity, seen)) if isinstance(seen, tuple) else seen
    key = digest(catalog.content, catalog.classes, catalog.sizes)
    store = RowStore(cache, "features", key, _about(catalog, examples.backbone, identities))
    return Features(examples.backbone, key, key, identities, store, examples.read)


@torch.no_grad()
def embed(encoder: Encoder, pixels: Pixels, rows: Ints) -> Tensor:
    """[len(rows), dim] in float16."""
    batch = min(max(_BATCH_PIXELS // encoder.recipe.side**2, 8), 128)
    # Every batch is full, so that an image's features do not depend on which others were asked for.
    batches = np.pad(rows, (0, -len(rows) % batch), "edge").reshape(-1, batch)
    return torch.cat([encoder(pixels.take(chunk)).half() for chunk in batches])[: len(rows)]


def extracted_features(catalog: Catalog, backbone: Backbone, cache: Cache) -> Features:
    images, encoder = catalog.examples, backbone.encoder
    assert isinstance(images, Images)
    pixels = Pixels(images, catalog.content, encoder.recipe, cache)

    def compute(rows: Ints) -> Array:
        features = embed(encoder, pixels, rows).cpu()
        if len(bad := rows[~features.isfinite().all(1).numpy()]):
            raise UserError(
                f"{backbone.name} gives non-finite features for {images.name(bad[0])}. "
                "If its training diverged, lower backbone.rate."
            )
        return features.numpy()

    code = source_digest(Encoder.__module__, follow_imports=False)
    key = digest(backbone.fingerprint, pixels.key, current().precision, code)
    store = RowStore(cache, "features", key, _about(catalog, backbone.name, backbone.seen))
    return Features(backbone.name, backbone.fingerprint, key, backbone.seen, store, compute, pixels, encoder)


def _about(catalog: Catalog, backbone: str, seen: frozenset[str] | str | None) -> dict[str, object]:
    trained_on = sorted(seen) if isinstance(seen, frozenset) else seen
    return {"dataset": catalog.name, "data": catalog.content, "backbone": backbone, "trained_on": trained_on}
