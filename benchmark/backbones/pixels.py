"""Decoded images by row."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from benchmark.backbones.augment import as_floats
from benchmark.core.groups import Ints
from benchmark.core.recipe import Recipe
from benchmark.data.catalog import Images
from benchmark.data.decode import DECODING, decode
from benchmark.runtime.compute import on_device
from benchmark.runtime.digest import digest
from benchmark.storage.cache import Cache
from benchmark.storage.rows import RowStore

_KEEP_BELOW = 4 << 30


class Pixels:
    """Decodes on demand, or once for rows that training will read many times."""

    def __init__(self, images: Images, content: str, recipe: Recipe, cache: Cache) -> None:
        form = (recipe.side, recipe.fit, recipe.grey)
        own = (recipe.fitted_side, recipe.resize) if recipe.resize else None
        self._decode_row: Callable[[int], NDArray[np.uint8]] = lambda row: decode(images, row, *form, own)
        self._row_bytes = recipe.side**2 * (1 if recipe.grey else 3)
        self.key = digest(content, (*form, own) if own else form, DECODING)
        self._store = RowStore(cache, "pixels", self.key, {"data": content, "form": list(form)})

    def ensure(self, rows: Ints) -> None:
        """Cache these rows, unless they would fill the disk."""
        if rows.size * self._row_bytes < _KEEP_BELOW:
            self._store.ensure(rows, self._decode, "decode")

    def take(self, rows: Ints) -> Tensor:
        """[*rows.shape, channels, side, side] in 0..1, on the current device."""
        flat = rows.ravel()
        places = self._store.places(flat)
        pixels = self._store.values.take(places, axis=0) if (places >= 0).all() else self._decode(flat)
        return torch.unflatten(as_floats(on_device(pixels)), 0, rows.shape)

    def _decode(self, rows: Ints) -> NDArray[np.uint8]:
        def decode_all(share: Ints) -> NDArray[np.uint8]:
            return np.stack([self._decode_row(row) for row in share.tolist()])

        threads = min(torch.get_num_threads(), len(rows))
        with ThreadPoolExecutor(threads) as pool:
            return np.concatenate(list(pool.map(decode_all, np.array_split(rows, threads))))
