"""A rendered quick start that needs no download: characters from the fonts that matplotlib ships."""

import functools
import unicodedata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFilter, ImageFont, features

from benchmark.core.recipe import Recipe
from benchmark.data.catalog import Catalog, Images, LowShotSplit
from benchmark.data.dataset import Dataset, Location
from benchmark.data.files import content_digest
from benchmark.data.splits import episodic_from, held_out_counts
from benchmark.runtime.digest import digest, random_stream, source_digest

_FONTS = (
    *(f"DejaVu{family}{style}" for family in ("Sans", "SansMono") for style in ("", "-Bold", "-Oblique")),
    *(f"DejaVuSerif{style}" for style in ("", "-Bold", "-Italic")),
    *(f"STIXGeneral{style}" for style in ("", "Bol", "Italic")),
)
_FEWEST_FONTS = 9
_BASE, _NOVEL, _EXAMPLES = 160, 240, 40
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
    from matplotlib.ft2font import FT2Font  # Slow to import, and needed only once.
    from scipy.sparse.csgraph import connected_components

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
        for group in random_stream("glyphs").permutation(usable)[: _BASE + _NOVEL]
    ]


def _shape(path: str, character: str) -> NDArray[Any]:
    values = np.asarray(_render(path, character).filter(ImageFilter.BoxBlur(1)).reduce(2), np.float32).ravel()
    values = values - values.mean()
    return np.asarray(values / max(float(np.linalg.norm(values)), 1e-6))


class Glyphs(Images):
    """One font's character, turned and warped, with a stray stroke and a gap. The row seeds every choice."""

    def __init__(self, fonts: list[str], classes: list[list[tuple[str, int]]]) -> None:
        self._fonts, self._classes = fonts, classes

    def name(self, row: int) -> str:
        return f"glyph {row}"

    def open(self, row: int) -> Image.Image:
        rng = np.random.default_rng(row)
        forms = self._classes[row // _EXAMPLES]
        character, font = forms[rng.integers(len(forms))]
        angles = np.deg2rad([225, 135, 45, 315]) + rng.uniform(-0.7, 0.7)
        turned = np.stack([np.cos(angles), np.sin(angles)], axis=1).ravel() * _SIDE * rng.uniform(0.65, 0.95)
        corners = _SIDE / 2 + turned + rng.normal(0, 5, 8)
        glyph = _render(self._fonts[font], character)
        image = glyph.transform(glyph.size, Image.Transform.QUAD, corners.tolist(), Image.Resampling.BILINEAR)
        stroke, gap = rng.uniform(0, _SIDE, (2, 6)).tolist()
        pen = ImageDraw.Draw(image)
        pen.line(gap, 0, 2)
        pen.line(stroke, int(rng.integers(120, 256)), 1)
        return image


def load(location: Location) -> Catalog:
    package = find_spec("matplotlib")
    assert package is not None
    fonts = [str(Path(str(package.origin)).parent / "mpl-data" / "fonts" / "ttf" / f"{name}.ttf") for name in _FONTS]
    renderer = (features.version("pil"), features.version("freetype2"), unicodedata.unidata_version)
    content = digest(content_digest(fonts, location.cache), renderer, source_digest(__name__, follow_imports=False))
    classes = location.cache.memo("index", content, lambda: _choose_classes(fonts))
    names = tuple("".join(dict.fromkeys(character for character, _ in forms)) for forms in classes)
    sizes = np.full(len(classes), _EXAMPLES)
    base_val, base_test, novel_val, novel_test = np.split(
        np.arange(len(classes)), [_BASE // 2, _BASE, (_BASE + len(classes)) // 2]
    )
    split = LowShotSplit(base_val, base_test, novel_val, novel_test, held_out_counts(sizes))
    note = "A rendered quick start, not a published benchmark."
    return Catalog("glyphs", names, sizes, Glyphs(fonts, classes), content, episodic_from(split), split, notes=(note,))


DATASETS = [
    Dataset(
        "glyphs",
        "A rendered quick start: 400 distorted characters from matplotlib's fonts; no download",
        load,
        recipe=Recipe(size=28, fit="stretch", grey=True, augment="drawing", epochs=15, batch=64),
        settings={"training.steps": "600"},
        licence="Rendered from the DejaVu fonts (Bitstream Vera licence) and the STIX fonts (SIL OFL)",
        citation="lowshot-bench",
    )
]
