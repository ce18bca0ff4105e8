"""A user's image files: checked, told apart by what they show, and brought to eight bits on one scale."""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from benchmark.data.decode import eight_bit
from benchmark.data.files import ImageFiles
from benchmark.data.hashes import AnyPath, Hashes, file_hashes, hash_array, hash_bytes, hash_file
from benchmark.data.opening import UNREADABLE, open_image, orientation, upright
from benchmark.errors import UserError, is_disk_full, listing
from benchmark.storage.cache import Cache

#: The values that become black and white.
Levels = tuple[float, float]

_MAY_BE_DEEP = (".png", ".tif", ".tiff", ".pgm", ".jp2")
_LOSSY = ("HEIF", "AVIF", "WEBP")
_UNREAD, _SHALLOW = 0, 2**64 - 1


class Photos(ImageFiles):
    """Images of more than eight bits are scaled between `levels`, which hold for the whole data set."""

    def __init__(self, by_class: Sequence[Sequence[str]], levels: Levels | None = None) -> None:
        super().__init__(by_class)
        self.levels = levels

    def open(self, row: int) -> Image.Image:
        if self.levels is None or (values := _deep(self.paths[row])) is None:
            return super().open(row)
        return scaled(values, self.levels)


def scaled(values: NDArray[Any], levels: Levels) -> Image.Image:
    low, high = levels
    greys = (np.nan_to_num(values.astype(np.float32), nan=low).clip(low, high) - low) * (255 / (high - low))
    return Image.fromarray(greys.round().astype(np.uint8))


def _deep(path: AnyPath) -> NDArray[Any] | None:
    """Its values, if they have more than eight bits."""
    with open_image(path) as image:
        if image.mode.startswith(("I", "F")):
            return np.asarray(upright(image))
        tiles = getattr(image, "tile", [])
        layout = next((tile.args if isinstance(tile.args, str) else (tile.args or [""])[0] for tile in tiles), "")
        if image.mode != "RGB" or layout not in ("RGB;16B", "RGB;16L", "RGB;16N"):
            return None
        high = np.asarray(upright(image), np.uint16)
    # Pillow keeps the high byte of 16-bit colour. Told the other byte order, it gives the low one.
    other = "RGB;16L" if layout.replace("N", sys.byteorder[0].upper()) == "RGB;16B" else "RGB;16B"
    with open_image(path) as image:
        swapped = [t._replace(args=other if isinstance(t.args, str) else (other, *t.args[1:])) for t in tiles]
        image.tile = swapped  # type: ignore[attr-defined]
        return np.asarray(high << 8 | np.asarray(upright(image)))


def _picture_hash(path: AnyPath) -> int:
    """Copies hash alike though their metadata differ, or their format where that loses nothing."""
    try:
        with open_image(path) as image:
            if image.format in ("JPEG", "MPO"):  # Its coded pixels follow what Pillow has read so far.
                coded = image.fp.read()  # type: ignore[attr-defined]
                about = image.size, image.mode, orientation(image), getattr(image, "quantization", None)
                return hash_bytes(coded, seed=hash_bytes(repr(about).encode()))
            if image.format in _LOSSY:
                return hash_file(path)
            values = _deep(path) if image.format != "BMP" else None
            return hash_array(np.asarray(eight_bit(upright(image)).convert("RGB")) if values is None else values)
    except UNREADABLE:
        return _UNREAD


def _extremes(path: AnyPath) -> int:
    """Two floats in one number, to be kept like a hash. A few hot or dead pixels do not count."""
    if (values := _deep(path)) is None or not np.isfinite(values).any():
        return _SHALLOW
    extremes = np.percentile(values[np.isfinite(values)], [0.2, 99.8], method="nearest")
    return int(extremes.astype(np.float32).view(np.uint64)[0])


def checked_hashes(paths: Sequence[str], cache: Cache) -> Hashes:
    """Bad files are all named now, so that no work is spent on a folder that has some."""
    try:
        hashes = file_hashes(paths, cache, _picture_hash)
    except OSError as error:
        if is_disk_full(error):
            raise
        raise UserError(f"Cannot read the image {error.filename}: {error.strerror}.") from error
    for row in np.flatnonzero(hashes == _UNREAD).tolist():  # The cause may have been a passing one.
        hashes[row] = _picture_hash(paths[row])
    if bad := [paths[row] for row in np.flatnonzero(hashes == _UNREAD).tolist()]:
        faults = (f"{path} ({_fault(path) if number < 20 else ''})" for number, path in enumerate(bad))
        raise UserError(f"Cannot read these images; mend or remove them: {listing(faults, 20)}.")
    return hashes


def _fault(path: str) -> str:
    try:
        with open_image(path) as image:
            eight_bit(upright(image)).convert("RGB")
    except UNREADABLE as error:
        return str(error)
    return "it changed while it was read"


def find_levels(paths: Sequence[str], cache: Cache) -> Levels | None:
    """0 to the top of the bit depth that the data uses (12 bits in a 16-bit file), if it fills a fair part of that.

    Otherwise, as with thermal and CT images, its own darkest and brightest. None if all images have eight bits.
    """
    found = file_hashes([path for path in paths if path.lower().endswith(_MAY_BE_DEEP)], cache, _extremes)
    if not len(found := found[found != _SHALLOW]):
        return None
    extremes = found.view(np.float32)
    low, high = float(extremes[::2].min()), float(extremes[1::2].max())
    top = 1 if high <= 1 else 2 ** (int(np.ceil(high)).bit_length() + 1 & ~1) - 1
    return (0.0, float(top)) if low == high or (low >= 0 and high - low >= top / 5) else (low, high)
