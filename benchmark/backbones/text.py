"""The classes' names, as a backbone's text tower embeds them."""

import numpy as np
import torch
from torch.nn import functional

from benchmark.backbones.encoder import EMBEDDING
from benchmark.backbones.features import Extracted, Features, StoredRows
from benchmark.core.groups import Ints
from benchmark.core.naming import Naming
from benchmark.data.catalog import Catalog, Embeddings
from benchmark.errors import Unsupported, UserError
from benchmark.runtime.compute import current, on_device
from benchmark.runtime.digest import digest
from benchmark.storage.rows import Array, RowStore

_SENTENCES_IN_BATCH = 64


def why_no_names(catalog: Catalog, has_text_tower: bool) -> str:
    """Empty if a method can be given the classes' names."""
    if isinstance(catalog.examples, Embeddings):
        return "" if catalog.examples.text is not None else "these features come with no text features"
    if catalog.names is None:
        return f"the classes of {catalog.name} have no readable names"
    return "" if has_text_tower else "the backbone has no text tower (try --backbone clip_vit_b32)"


def naming_of(features: Features, prompt: str | None) -> Naming | None:
    """None where there are no names. Several prompts, parted by `|`, are averaged."""
    catalog = features.catalog
    if why_no_names(catalog, isinstance(features, Extracted) and features.backbone.has_text_tower):
        return None
    if isinstance(catalog.examples, Embeddings):
        if prompt is not None:
            raise Unsupported("these features bring their text features ready made, so no prompt can be set")
        text = np.array(catalog.examples.text, np.float32)
        given = on_device(text)
        return Naming(catalog.classes_of, functional.normalize(given, dim=-1), None, digest(text), given.norm(dim=-1))
    assert isinstance(features, Extracted)
    assert catalog.names is not None
    prompts = catalog.prompts if prompt is None else [each.strip() for each in prompt.split("|")]
    if bare := [each for each in prompts if "{}" not in each]:
        raise UserError(f"The prompt {bare[0]!r} needs {{}} where the class's name goes.")
    sentences = np.array([[each.replace("{}", name) for each in prompts] for name in catalog.names])
    fingerprint = digest(sentences.tolist())

    @torch.no_grad()
    def embedded(places: Ints) -> Array:
        tower = features.encoder.text
        assert tower is not None
        vectors: Array = tower(sentences.ravel()[places].tolist()).float().cpu().numpy()
        return vectors

    key = digest(features.backbone_fingerprint, fingerprint, EMBEDDING, current().precision)
    store = RowStore(features.cache, "text", key, {"dataset": catalog.name, "backbone": features.backbone_name})
    vectors = StoredRows(store, embedded, _SENTENCES_IN_BATCH).take(np.arange(sentences.size).reshape(sentences.shape))
    mean = functional.normalize(vectors, dim=-1).mean(1)
    lengths = vectors.mean(1).norm(dim=-1)
    return Naming(catalog.classes_of, functional.normalize(mean, dim=-1), sentences, fingerprint, lengths)
