"""A user's images, in a folder for each class."""

import os
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from benchmark.data.decode import MAX_PIXELS
from benchmark.data.files import ImageFiles, content_digest, is_image_name, list_folders, list_images
from benchmark.data.names import SPLIT_NAMES, plain
from benchmark.errors import MissingData, UserError, listing
from benchmark.runtime.progress import track
from benchmark.storage.cache import Cache

_SYSTEM_FILES = {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r"}
_LAYOUT = "--data-root should hold <class>/<image>, or train/, val/ and test/ with class folders in each."


@dataclass(frozen=True)
class ClassFolders:
    classes: list[str]
    images: ImageFiles
    content: str
    #: The classes under each of train, val and test, where there are such folders.
    placed: dict[str, list[str]]
    #: Files that are no examples, other than those that operating systems leave.
    ignored: list[str]

    @property
    def notes(self) -> tuple[str, ...]:
        return (f"Files that are not images of a class were left out: {listing(self.ignored, 3)}.",) * bool(
            self.ignored
        )


def images_under(folder: Path, above: tuple[Path, ...] = ()) -> tuple[list[str], list[str]]:
    """The images at any depth, in an order that every system agrees on; and the other files."""
    if folder.resolve() in above:
        raise UserError(f"{folder} is a link to a folder that holds it.")
    images = sorted(list_images(folder), key=plain)
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if not entry.is_dir() and not is_image_name(entry.name)]
    others = [str(folder / n) for n in sorted(names) if not n.startswith(".") and n.lower() not in _SYSTEM_FILES]
    for inner in sorted(list_folders(folder), key=lambda path: plain(path.name)):
        inner_images, inner_others = images_under(inner, (*above, folder.resolve()))
        images = [path for path in images if path != str(inner)] + inner_images
        others += inner_others
    return images, others


def read_class_folders(root: Path, cache: Cache) -> ClassFolders:
    if not root.is_dir():
        raise MissingData(f"{root} is not a folder. {_LAYOUT}")
    tops = list_folders(root)
    sides = [top for top in tops if top.name.lower() in SPLIT_NAMES]
    # A class may well be called `train`: it is a side of a split only if it holds folders.
    sides = sides if any(map(list_folders, sides)) else []
    by_class: dict[str, list[str]] = {}
    placed: dict[str, list[str]] = {}
    ignored = [path for folder in (root, *sides) for path in list_images(folder) if Path(path).is_file()]
    ignored += [str(top) for top in tops if sides and top not in sides]
    for parent in sides or [root]:
        for folder in list_folders(parent):
            images, others = images_under(folder)
            by_class.setdefault(plain(folder.name), []).extend(images)
            ignored += others
            if sides and images:
                placed.setdefault(SPLIT_NAMES[parent.name.lower()], []).append(plain(folder.name))
    classes = sorted(by_class)
    if len(classes) < 2:
        raise MissingData(f"{root} has {len(classes)} class folders, and at least 2 are needed. {_LAYOUT}")
    if empty := [f"{name!r} has 0" for name in classes if not by_class[name]]:
        raise UserError(f"{root}: each class folder needs images, but {listing(empty)}. {_LAYOUT}")
    files = ImageFiles([by_class[name] for name in classes])
    relative = [os.path.relpath(path, root) for path in ignored]
    return ClassFolders(classes, files, checked_content(files.paths, cache), placed, relative)


def checked_content(paths: list[str], cache: Cache) -> str:
    """The files' digest. Their headers are read first, so that no training is spent on a folder with bad files."""
    try:
        content = content_digest(paths, cache)
    except (FileNotFoundError, PermissionError) as error:
        raise UserError(f"Cannot read the image {error.filename}: {error.strerror}.") from error

    def check() -> bool:
        if faults := [f"{path} ({fault})" for path in track(paths, "check images") if (fault := _fault(path))]:
            raise UserError(f"Cannot read these images; mend or remove them: {listing(faults, 20)}.")
        return True

    cache.memo("headers", content, check)
    return content


def _fault(path: str) -> str:
    too_large = f"over the limit of {MAX_PIXELS:,} pixels"
    try:
        with Image.open(path) as image:
            return too_large if image.width * image.height > MAX_PIXELS else ""
    except Image.DecompressionBombError:
        return too_large
    except (OSError, ValueError, SyntaxError):
        return "damaged, or in a format that Pillow does not read"
