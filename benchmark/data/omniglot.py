"""Omniglot's drawings, from the published zips or the folders that they unpack to."""

import io
import zipfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from benchmark.data.arrays import Arrays, cached_arrays
from benchmark.data.catalog import Images
from benchmark.data.dataset import Location
from benchmark.data.download import from_github
from benchmark.data.files import is_image_name
from benchmark.data.hashes import hash_array, stamp
from benchmark.data.reading import refusal
from benchmark.errors import MissingData, UserError
from benchmark.runtime.digest import digest
from benchmark.runtime.progress import track

_SOURCE = ("brendenlake/omniglot", "057f034baf2ecb8530bc5710e5a23584d2a519cc")
DOWNLOADS = {
    "images_background": from_github(*_SOURCE, "python/images_background.zip", "md5:68d2efa1b9178cc56df9314c21c6e718"),
    "images_evaluation": from_github(*_SOURCE, "python/images_evaluation.zip", "md5:6b91aef0f799c5bb55b94e3f2daec811"),
    "all_runs": from_github(
        *_SOURCE,
        "python/one-shot-classification/all_runs.zip",
        "sha256:437c1eeab0af8484112e1b4cc0f3d541ec727f7c47b9b202da738af9dfd6c325",
    ),
}
_FOLDERS = ("omniglot", "omniglot-py", "omniglot/python", "python")


@dataclass
class Member:
    """A file in a zip or a folder."""

    #: Its last three path parts: alphabet, character and file, or run, role and file.
    parts: tuple[str, ...]
    source: Path
    path: str
    reader: Callable[[str], bytes]
    #: Of a drawing's pixels, so that it is the same however the drawing was saved and packed.
    hash: int = 0

    def read(self) -> bytes:
        try:
            return self.reader(self.path)
        except (zipfile.BadZipFile, zlib.error) as error:
            raise UserError(f"{self.path} in {self.source} is damaged: {error}") from error

    def open(self) -> Image.Image:
        return Image.open(io.BytesIO(self.read())).convert("L")


def _find(location: Location, name: str) -> Path | None:
    return location.find(_FOLDERS, f"{name}.zip", f"{name}/")


def has_drawings(location: Location) -> bool:
    return _find(location, "images_background") is not None


def members(location: Location, name: str) -> list[Member]:
    """The images and text files of one of `DOWNLOADS`, sorted."""
    folder = _find(location, name)
    if folder is None and location.download:
        folder = DOWNLOADS[name].into(location.root / _FOLDERS[0]).parent
    if folder is None:
        raise MissingData(
            f"Omniglot's {name} is not under {location.root}. Add --download to fetch it (under 10 MB, MIT licence), "
            f"or put {name}.zip from github.com/{_SOURCE[0]} in {location.root / _FOLDERS[0]}."
        )
    archive = folder / f"{name}.zip"
    found = sorted(_in_zip(archive) if archive.is_file() else _in_folder(folder / name), key=lambda each: each.parts)
    drawings = [member for member in found if is_image_name(member.parts[-1])]

    def scan() -> Arrays:
        return {"hashes": np.fromiter(map(_hash, track(drawings, "fingerprint (once)")), np.uint64)}

    key = digest("drawings", stamp([archive] if archive.is_file() else [f"{m.source}/{m.path}" for m in drawings]))
    for drawing, value in zip(drawings, cached_arrays(location.cache, key, scan)["hashes"].tolist(), strict=True):
        drawing.hash = value
    return found


def _hash(drawing: Member) -> int:
    try:
        return hash_array(np.asarray(drawing.open()))
    except (OSError, ValueError, SyntaxError) as error:
        raise UserError(f"Cannot read the image {drawing.source}/{drawing.path}: {error}") from error


def _wanted(path: str) -> bool:
    name = path.rpartition("/")[2]
    return "__MACOSX" not in path and (is_image_name(name) or name == "class_labels.txt")


def _in_zip(path: Path) -> list[Member]:
    try:
        archive = zipfile.ZipFile(io.BytesIO(path.read_bytes()))
    except zipfile.BadZipFile as error:
        raise refusal(path, "it is not a whole zip file") from error
    entries = (entry for entry in archive.infolist() if _wanted(entry.filename))
    return [Member(tuple(e.filename.split("/")[-3:]), path, e.filename, archive.read) for e in entries]


def _in_folder(folder: Path) -> list[Member]:
    def read(path: str) -> bytes:
        return (folder / path).read_bytes()

    paths = filter(_wanted, (path.relative_to(folder).as_posix() for path in folder.rglob("*.*")))
    return [Member(tuple(path.split("/")[-3:]), folder, path, read) for path in paths]


class Drawings(Images):
    """Inverted, as in Meta-Dataset: white strokes on black."""

    def __init__(self, drawings: Sequence[Member]) -> None:
        self._drawings = drawings
        self.content = digest(np.array([drawing.hash for drawing in drawings], np.uint64))

    def name(self, row: int) -> str:
        return f"{self._drawings[row].source}/{self._drawings[row].path}"

    def open(self, row: int) -> Image.Image:
        return ImageOps.invert(self._drawings[row].open())
