"""Omniglot's drawings, from the published zips or the folders that they unpack to."""

import io
import zipfile
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageOps

from benchmark.data.catalog import Images
from benchmark.data.dataset import Location
from benchmark.data.download import from_github
from benchmark.data.files import is_image_name, stamp
from benchmark.errors import MissingData, UserError
from benchmark.runtime.digest import digest
from benchmark.storage.cache import Cache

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


@dataclass(frozen=True)
class Member:
    """A file in a zip or a folder. Its checksum is the same in both."""

    #: Its last three path parts: alphabet, character and file, or run, role and file.
    parts: tuple[str, ...]
    checksum: int
    source: Path
    path: str
    reader: Callable[[str], bytes]

    def read(self) -> bytes:
        try:
            return self.reader(self.path)
        except (zipfile.BadZipFile, zlib.error) as error:
            raise UserError(f"{self.path} in {self.source} is damaged: {error}") from error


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
    found = _in_zip(archive) if archive.is_file() else _in_folder(folder / name, location.cache)
    return sorted(found, key=lambda member: member.parts)


def _wanted(path: str) -> bool:
    name = path.rpartition("/")[2]
    return "__MACOSX" not in path and (is_image_name(name) or name == "class_labels.txt")


def _in_zip(path: Path) -> list[Member]:
    try:
        archive = zipfile.ZipFile(io.BytesIO(path.read_bytes()))
    except zipfile.BadZipFile as error:
        raise UserError(f"{path} is not a whole zip file. Delete it and fetch it again.") from error
    entries = (entry for entry in archive.infolist() if _wanted(entry.filename))
    return [Member(tuple(e.filename.split("/")[-3:]), e.CRC, path, e.filename, archive.read) for e in entries]


def _in_folder(folder: Path, cache: Cache) -> list[Member]:
    def read(path: str) -> bytes:
        return (folder / path).read_bytes()

    paths = sorted(filter(_wanted, (path.relative_to(folder).as_posix() for path in folder.rglob("*.*"))))
    key = digest("checksums", stamp([f"{folder}/{path}" for path in paths])[0])
    checksums = cache.memo("index", key, lambda: [zlib.crc32(read(path)) for path in paths])
    pairs = zip(paths, checksums, strict=True)
    return [Member(tuple(path.split("/")[-3:]), checksum, folder, path, read) for path, checksum in pairs]


class Drawings(Images):
    """Inverted, as in Meta-Dataset: white strokes on black."""

    def __init__(self, drawings: Sequence[Member]) -> None:
        self._drawings = drawings
        self.content = digest([drawing.checksum for drawing in drawings])

    def name(self, row: int) -> str:
        return f"{self._drawings[row].source}/{self._drawings[row].path}"

    def open(self, row: int) -> Image.Image:
        return ImageOps.invert(Image.open(io.BytesIO(self._drawings[row].read())).convert("L"))
