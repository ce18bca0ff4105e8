"""From a picture of any ordinary kind to a square of bytes."""

import warnings

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from benchmark.core.stage import Stage
from benchmark.data.catalog import Images
from benchmark.errors import UserError

DECODING = Stage("decoding", 1)
MAX_PIXELS = 120_000_000

# MAX_PIXELS is the limit here, so Pillow's warning about a lower one would only confuse.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def decode(images: Images, row: int, side: int, fit: str, grey: bool) -> NDArray[np.uint8]:
    """[side, side, channels]. A file that cannot be read is an error, never skipped."""
    try:
        with images.open(row) as image:
            if image.width * image.height > MAX_PIXELS:
                raise ValueError(f"{image.width} × {image.height} is over the limit of {MAX_PIXELS:,} pixels")
            if fit != "aligned":
                image.draft(None, (side, side))  # JPEG can decode straight to a smaller size.
            picture = _eight_bit(ImageOps.exif_transpose(image)).convert("L" if grey else "RGB")
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise UserError(f"Cannot read the image {images.name(row)}: {error}") from error
    if fit == "crop":
        picture = ImageOps.fit(picture, (side, side), Image.Resampling.BICUBIC)
    elif fit == "stretch":
        picture = picture.resize((side, side), Image.Resampling.BICUBIC)
    pixels = np.atleast_3d(np.asarray(picture, np.uint8))
    return _resize_aligned(pixels, side) if fit == "aligned" else pixels


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion would clip 16-bit values and show what lies under transparent pixels."""
    if image.mode.startswith("I"):
        return Image.fromarray((np.asarray(image) / 257).round().clip(0, 255).astype(np.uint8))
    if image.mode == "F":
        raise ValueError("floating-point pixels have no set range; save it with 8 or 16 bits")
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image


def _resize_aligned(pixels: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
    """Meta-Dataset's resize: bilinear, corners aligned, no antialiasing."""
    values: NDArray[np.uint8 | np.float32] = pixels
    for _ in range(2):
        position = np.linspace(0, len(values) - 1, side, dtype=np.float32)
        low = position.astype(np.intp)
        share = (position % 1)[:, None, None]
        values = values[low] * (1 - share) + values[np.minimum(low + 1, len(values) - 1)] * share
        values = values.swapaxes(0, 1)
    return np.ascontiguousarray(values.round(), np.uint8)
