"""A quick start that needs no download: distorted characters of the DejaVu and STIX fonts.

The undistorted shapes are shipped (tools/render_glyphs.py), and they are distorted in whole numbers, with NumPy's
frozen generator. So every machine and library version gives the same pixels.
"""

from importlib import resources

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from benchmark.core.groups import Ints
from benchmark.core.recipe import Recipe
from benchmark.data.catalog import Catalog, Images, LowShotSplit
from benchmark.data.dataset import Dataset, Location
from benchmark.data.splits import episodic_from, held_out_counts
from benchmark.runtime.digest import digest

_BASE, _EXAMPLES, _SIDE = 160, 40, 40
#: Positions are counted in this many parts of a pixel.
_PARTS = 16
_STEPS = np.arange(1, 2 * _SIDE, 2)
_DOWN, _RIGHT = np.repeat(_STEPS, _SIDE), np.tile(_STEPS, _SIDE)
_UP, _LEFT = 2 * _SIDE - _DOWN, 2 * _SIDE - _RIGHT
#: [corners, pixels]: each corner's share in where a pixel is taken from.
_SHARES = np.stack([_UP * _LEFT, _DOWN * _LEFT, _DOWN * _RIGHT, _UP * _RIGHT])


class Glyphs(Images):
    """One font's character, turned and warped, with a stray stroke and a gap."""

    def __init__(self, shapes: NDArray[np.uint8], forms: Ints) -> None:
        rng, count = np.random.RandomState(0), len(forms) * _EXAMPLES
        self._shapes = shapes
        self._forms = np.repeat(np.cumsum(forms) - forms, _EXAMPLES) + rng.randint(0, np.repeat(forms, _EXAMPLES))
        angles = np.deg2rad([225, 135, 45, 315]) + rng.uniform(-0.7, 0.7, (count, 1))
        turned = np.stack([np.cos(angles), np.sin(angles)], axis=1) * _SIDE * rng.uniform(0.65, 0.95, (count, 1, 1))
        corners = shapes.shape[1] / 2 - 0.5 + turned + rng.normal(0, 5, turned.shape)
        self._corners = (corners * _PARTS).round().astype(np.int64)
        self._lines = rng.randint(0, _SIDE, (count, 2, 3, 2))
        self._greys = rng.randint(120, 256, count)

    def name(self, row: int) -> str:
        return f"glyph {row}"

    def open(self, row: int) -> Image.Image:
        pixels = _warped(self._shapes[self._forms[row]], self._corners[row])
        gap, stroke = self._lines[row]
        _draw(pixels, gap, 0, width=2)
        _draw(pixels, stroke, self._greys[row], width=1)
        return Image.fromarray(pixels)


def _warped(shape: NDArray[np.uint8], corners: Ints) -> NDArray[np.uint8]:
    """The quadrilateral `corners`, [x and y, 4], of a shape on black, stretched to the square."""
    side = len(shape) + 3
    framed = np.zeros((side, side), np.int64)
    framed[1:-2, 1:-2] = shape
    places = (corners @ _SHARES // (2 * _SIDE) ** 2 + _PARTS).clip(0, (side - 2) * _PARTS)
    (x, y), (right, down) = places // _PARTS, places % _PARTS
    near, far = (framed.take(y * side + x + step) for step in ([[0], [side]], [[1], [side + 1]]))
    upper, lower = near * (_PARTS - right) + far * right
    return np.asarray((upper * (_PARTS - down) + lower * down) // _PARTS**2, np.uint8).reshape(_SIDE, _SIDE)


def _draw(pixels: NDArray[np.uint8], points: Ints, grey: int, width: int) -> None:
    for (x, y), (dx, dy) in zip(points.tolist(), np.diff(points, axis=0).tolist(), strict=False):
        length = max(abs(dx), abs(dy), 1)
        steps = np.arange(length + 1)
        xs, ys = x + (steps * dx + length // 2) // length, y + (steps * dy + length // 2) // length
        for _ in range(width):
            pixels[ys, xs] = grey
            xs, ys = (xs, abs(ys - 1)) if abs(dx) > abs(dy) else (abs(xs - 1), ys)


def load(location: Location) -> Catalog:
    with resources.files("benchmark.data").joinpath("glyphs.npz").open("rb") as file, np.load(file) as shipped:
        shapes, forms, classes = shipped["shapes"], shipped["forms"], tuple(shipped["classes"].tolist())
    sizes = np.full(len(classes), _EXAMPLES)
    base_val, base_test, novel_val, novel_test = np.split(
        np.arange(len(classes)), [_BASE // 2, _BASE, (_BASE + len(classes)) // 2]
    )
    split = LowShotSplit(base_val, base_test, novel_val, novel_test, held_out_counts(sizes))
    return Catalog(
        "glyphs",
        classes,
        sizes,
        Glyphs(shapes, forms),
        digest(shapes, forms),
        episodic_from(split),
        split,
        notes=("A rendered quick start, not a published benchmark.",),
        names=tuple(characters[0] for characters in classes),
        prompts=('a drawing of the character "{}".',),
    )


DATASETS = [
    Dataset(
        "glyphs",
        "A rendered quick start: 400 distorted characters of twelve fonts; no download",
        load,
        recipe=Recipe(size=28, fit="stretch", grey=True, augment="drawing", epochs=15, batch=64),
        licence="Rendered from the DejaVu fonts (Bitstream Vera licence) and the STIX fonts (SIL OFL)",
        citation="lowshot-bench",
        version=1,
    )
]
