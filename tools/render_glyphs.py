"""Writes benchmark/data/glyphs.npz, the undistorted characters of the `glyphs` data set.

Font renderers differ between versions, so the result is shipped. Running this again changes the data set.
"""

import functools
import unicodedata
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.ft2font import FT2Font
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from scipy.sparse.csgraph import connected_components

from benchmark.runtime.digest import random_stream

_FONTS = (
    *(f"DejaVu{family}{style}" for family in ("Sans", "SansMono") for style in ("", "-Bold", "-Oblique")),
    *(f"DejaVuSerif{style}" for style in ("", "-Bold", "-Italic")),
    *(f"STIXGeneral{style}" for style in ("", "Bol", "Italic")),
)
_FEWEST_FONTS = 9
_CLASSES = 400
_SIDE, _INK = 40, 28
#: Two characters whose blurred shapes correlate above this in any one font become one class.
_ALIKE = 0.95


@functools.cache
def _font(path: str) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(path, 40, layout_engine=ImageFont.Layout.BASIC)


@functools.cache
def _render(path: str, character: str) -> Image.Image:
    """Centred and scaled to one size, so that size and position give no character away."""
    sheet, square = Image.new("L", (128, 96)), Image.new("L", (_SIDE, _SIDE))
    ImageDraw.Draw(sheet).text((32, 16), character, 255, _font(path))
    ink = sheet.crop(sheet.getbbox())
    width, height = (max(side * _INK // max(ink.size), 1) for side in ink.size)
    square.paste(ink.resize((width, height)), ((_SIDE - width) // 2, (_SIDE - height) // 2))
    return square


def _is_plain(character: str) -> bool:
    """A letter, digit or symbol that is not another one with an accent."""
    return unicodedata.category(character)[0] in "LNS" and not unicodedata.decomposition(character)


def _choose_classes(fonts: list[str]) -> list[list[tuple[str, int]]]:
    """For each class, its characters and the fonts that have them."""
    covered = [set(map(chr, FT2Font(path).get_charmap())) for path in fonts]
    common = (c for c in sorted(set().union(*covered)) if sum(c in each for each in covered) >= _FEWEST_FONTS)
    characters = list(filter(_is_plain, common))
    alike = np.zeros((len(characters), len(characters)), bool)
    for path, has in zip(fonts, covered, strict=True):
        shapes = np.array([_shape(path, c) if c in has else np.zeros((_SIDE // 2) ** 2) for c in characters])
        alike |= shapes @ shapes.T > _ALIKE
    _, merged = connected_components(alike, directed=False)
    # A long chain of look-alikes, such as all the bars and dashes, is no one character.
    usable = np.flatnonzero(np.bincount(merged) <= 6)
    return [
        [
            (c, font)
            for c in np.array(characters)[merged == group].tolist()
            for font, has in enumerate(covered)
            if c in has
        ]
        for group in random_stream("glyphs").permutation(usable)[:_CLASSES]
    ]


def _shape(path: str, character: str) -> NDArray[Any]:
    values = np.asarray(_render(path, character).filter(ImageFilter.BoxBlur(1)).reduce(2), np.float32).ravel()
    values = values - values.mean()
    return np.asarray(values / max(float(np.linalg.norm(values)), 1e-6))


def main() -> None:
    fonts = [f"{matplotlib.get_data_path()}/fonts/ttf/{name}.ttf" for name in _FONTS]
    classes = _choose_classes(fonts)
    shapes = np.array([_render(fonts[font], character) for forms in classes for character, font in forms])
    ink = slice((_SIDE - _INK) // 2, (_SIDE + _INK) // 2)
    np.savez_compressed(
        Path(__file__).parents[1] / "benchmark" / "data" / "glyphs.npz",
        shapes=(shapes[:, ink, ink] / 51).round().astype(np.uint8) * 51,  # Six greys compress well.
        forms=[len(forms) for forms in classes],
        classes=["".join(dict.fromkeys(character for character, _ in forms)) for forms in classes],
    )


if __name__ == "__main__":
    main()
