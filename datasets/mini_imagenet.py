"""mini-ImageNet (Vinyals et al. 2016) with the split of Ravi and Larochelle (2017)."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmark.core.recipe import Recipe
from benchmark.data import ilsvrc
from benchmark.data.arrays import Arrays, cached_arrays
from benchmark.data.catalog import Catalog, ClassSplit, Images
from benchmark.data.dataset import Dataset, Location
from benchmark.data.download import from_github
from benchmark.data.files import ImageFiles, list_folders, list_images
from benchmark.data.formats.pickles import read_pickle
from benchmark.data.hashes import by_content, file_hashes, hash_array, hash_pixels, stamp
from benchmark.data.names import readable
from benchmark.data.splits import lowshot_from
from benchmark.data.views import Runs, Selection
from benchmark.errors import MissingData, UserError
from benchmark.runtime.digest import digest

_SPLIT = {
    "train": """
    n01532829 n01558993 n01704323 n01749939 n01770081 n01843383 n01910747 n02074367 n02089867 n02091831 n02101006
    n02105505 n02108089 n02108551 n02108915 n02111277 n02113712 n02120079 n02165456 n02457408 n02606052 n02687172
    n02747177 n02795169 n02823428 n02966193 n03017168 n03047690 n03062245 n03207743 n03220513 n03337140 n03347037
    n03400231 n03476684 n03527444 n03676483 n03838899 n03854065 n03888605 n03908618 n03924679 n03998194 n04067472
    n04243546 n04251144 n04258138 n04275548 n04296562 n04389033 n04435653 n04443257 n04509417 n04515003 n04596742
    n04604644 n04612504 n06794110 n07584110 n07697537 n07747607 n09246464 n13054560 n13133613
    """,
    "val": """
    n01855672 n02091244 n02114548 n02138441 n02174001 n02950826 n02971356 n02981792 n03075370 n03417042 n03535780
    n03584254 n03770439 n03773504 n03980874 n09256479
    """,
    "test": """
    n01930112 n01981276 n02099601 n02110063 n02110341 n02116738 n02129165 n02219486 n02443484 n02871525 n03127925
    n03146219 n03272010 n03544143 n03775546 n04146614 n04149813 n04418357 n04522168 n07613480
    """,
}
_CLASSES = [wnid for text in _SPLIT.values() for wnid in text.split()]
_IMAGES_OF_EACH = 600
_SOURCE = ("yaoyao-liu/mini-imagenet-tools", "870196f97fbe588102b123c7e0364cdd3128fa1a")
_CHECKSUMS = {
    "train": "498519cd8e49ce97ed26a4a3638966698ae41ab35e9c68538319fc9b46ba7d2f",
    "val": "5658a59921ca027ee76af92949869c5d6f41d77592ff3b18db325a9d10c893b9",
    "test": "2b7cfa78342995761a572a8158e539bc4e0a80f9bbd7d00c1e17a460fbbb93fa",
}
DOWNLOADS = [
    from_github(*_SOURCE, f"mini_imagenet_split/Ravi/{part}.csv", f"sha256:{checksum}")
    for part, checksum in _CHECKSUMS.items()
]
_FOLDERS = ("mini_imagenet", "mini-imagenet", "miniImageNet", "miniimagenet", "mini-ImageNet", "miniImagenet")
_PICKLES = ("mini-imagenet-cache-*.pkl", "miniImageNet_category_split_*.pickle")
_LISTS = "splits/mini_imagenet"


def load(location: Location) -> Catalog:
    images: ImageFiles | _Pickled
    if folder := location.find(_FOLDERS, *_PICKLES):
        images = _Pickled(folder, location)
        hashes = images.hashes
    else:
        by_class = _files(location)
        images = ImageFiles([by_class.get(wnid, []) for wnid in _CLASSES])
        hashes = file_hashes(images.paths, location.cache, hash_pixels)
    order = by_content(images.sizes, hashes)
    present = np.flatnonzero(images.sizes)
    shortfall = ""
    if len(odd := np.flatnonzero(images.sizes != _IMAGES_OF_EACH)):
        found = f"it has {images.sizes.sum():,} images, and {images.sizes[odd[0]]} of {_CLASSES[odd[0]]}"
        shortfall = f"{found}; each of 100 classes should have 600"
    classes, sizes = tuple(_CLASSES[number] for number in present), images.sizes[present]
    split = ClassSplit(*(np.flatnonzero(np.isin(classes, text.split())) for text in _SPLIT.values()))
    lowshot = lowshot_from(split, sizes, note="The lowshot protocol on mini-ImageNet is our own extension.")
    examples, content = Selection(images, order), digest(hashes[order])
    catalog = Catalog("mini_imagenet", classes, sizes, examples, content, split, lowshot, namespace="wordnet")
    return location.judged(replace(catalog, names=readable(classes)), shortfall)


def _files(location: Location) -> dict[str, list[str]]:
    """Paths by class, from flat images, class folders or the whole of ILSVRC."""
    if folder := location.find(_FOLDERS, "images/n????????*.*"):
        paths = list_images(folder / "images")
        if listed := _listed(location, folder, needed=False):
            paths = [path for path in paths if Path(path).name in listed]
        by_class = defaultdict(list)
        for path in paths:
            by_class[Path(path).name[:9]].append(path)
        return by_class
    markers = ("n????????/", "train/n????????/", "images/n????????/", "test/n????????/")
    folder = location.find(_FOLDERS, *markers) or ilsvrc.find_tree(location)
    if folder is None:
        raise MissingData(
            f"mini-ImageNet is not under {location.root}. Put one of these in {location.root / _FOLDERS[0]}, or "
            "point --data-root at it: images/ with the three CSV files; a folder for each class; the three "
            "mini-imagenet-cache-*.pkl or miniImageNet_category_split_*.pickle files; or ILSVRC-2012 (with "
            "--download for the CSV files)."
        )
    # Some copies divide each class between train/ and val/, so folders of one name are pooled.
    parents = [parent for parent in (folder, *list_folders(folder)) if not re.fullmatch(r"n\d{8}", parent.name)]
    pooled = {
        wnid: [path for parent in parents if (parent / wnid).is_dir() for path in list_images(parent / wnid)]
        for wnid in _CLASSES
    }
    if any(0 < len(paths) <= _IMAGES_OF_EACH for paths in pooled.values()):
        return {wnid: sorted(paths, key=lambda path: Path(path).name) for wnid, paths in pooled.items()}
    return _from_ilsvrc(location, folder)


def _listed(location: Location, folder: Path, needed: bool) -> set[str]:
    """The file names in the three CSV files, which may be Ravi and Larochelle's or easyfsl's."""
    places = (folder, location.root / _LISTS, location.root / _FOLDERS[0])
    place = next((place for place in places if all((place / f"{part}.csv").is_file() for part in _SPLIT)), None)
    if place is None and needed and location.download:
        place = location.root / _LISTS
        for download in DOWNLOADS:
            download.into(place)
    if place is None and needed:
        advice = f"Add --download, or put train.csv, val.csv and test.csv in {location.root / _LISTS}."
        raise MissingData(f"Picking mini-ImageNet out of {folder} needs Ravi and Larochelle's lists. {advice}")
    names: set[str] = set()
    for part in _SPLIT if place else ():
        path = Path(str(place), f"{part}.csv")
        found = re.findall(r"n\d{8}_?\d+\.\w+", path.read_text("utf-8-sig", "replace"))
        if not found or any(name[:9] not in _SPLIT[part] for name in found):
            raise UserError(f"{path} does not list images of Ravi and Larochelle's {part} classes.")
        names.update(found)
    return names


def _from_ilsvrc(location: Location, tree: Path) -> dict[str, list[str]]:
    """The number in one of Ravi and Larochelle's names is a place, from 1, among the class's files by number."""
    folders = ilsvrc.training_folders(tree)
    names = defaultdict(list)
    for name in sorted(_listed(location, tree, needed=True)):
        names[name[:9]].append(name)
    chosen = {}
    for wnid in folders.keys() & names.keys():
        paths = sorted(list_images(folders[wnid]), key=lambda path: (len(path), path))
        known = {Path(path).name: path for path in paths}
        known |= {f"{wnid}{place:08d}.jpg": path for place, path in enumerate(paths, 1)}
        if missing := [name for name in names[wnid] if name not in known]:
            raise UserError(f"{folders[wnid]} has {len(paths):,} images, and none is the listed {missing[0]}.")
        chosen[wnid] = [known[name] for name in names[wnid]]
    return chosen


class _Pickled(Images):
    """Ren et al.'s or Gidaris and Komodakis's pickles. They are read again only when pixels are needed."""

    def __init__(self, folder: Path, location: Location) -> None:
        paths = next(filter(None, (sorted(folder.glob(pattern)) for pattern in _PICKLES)))
        # These two hold further images of the training classes, which are no part of mini-ImageNet.
        self._paths = [path for path in paths if not path.stem.endswith(("phase_val", "phase_test"))]
        index = cached_arrays(location.cache, digest("pickled", stamp(self._paths)), self._index)
        self.sizes, self.hashes = index["sizes"], index["hashes"]
        self._classes = Runs(self.sizes)

    def _index(self) -> Arrays:
        hashes = np.fromiter((hash_array(image) for images in self._by_class for image in images), np.uint64)
        return {"sizes": np.array(list(map(len, self._by_class)), np.int64), "hashes": hashes}

    @cached_property
    def _by_class(self) -> list[Any]:
        found: dict[str, Any] = {}
        for path in self._paths:
            try:
                pixels, rows = _unpickled(read_pickle(path))
                found |= {wnid: pixels[np.sort(each)] for wnid, each in rows.items()}
            except (KeyError, TypeError, IndexError, AttributeError) as error:
                keys = "image_data and a class_dict of its row numbers, or data, labels and catname2label"
                raise UserError(f"{path} must hold {keys}.") from error
            if pixels.dtype != np.uint8 or pixels.ndim != 4:
                raise UserError(f"{path}: the images must be bytes of the shape [images, height, width, 3].")
        return [found.get(wnid, ()) for wnid in _CLASSES]

    def name(self, row: int) -> str:
        number, position = self._classes.locate(row)
        return f"{_CLASSES[number]}/{position}"

    def open(self, row: int) -> Image.Image:
        number, position = self._classes.locate(row)
        return Image.fromarray(self._by_class[number][position])


def _unpickled(content: Any) -> tuple[Any, dict[str, Any]]:
    """The pixels, and each class's rows."""
    if "image_data" in content:
        return np.asarray(content["image_data"]), content["class_dict"]
    labels = np.asarray(content["labels"])
    rows = {wnid: np.flatnonzero(labels == label) for wnid, label in content["catname2label"].items()}
    return np.asarray(content["data"]), {wnid: each for wnid, each in rows.items() if len(each)}


DATASETS = [
    Dataset(
        "mini_imagenet",
        "100 ImageNet classes of 600 images at 84 pixels, split 64 / 16 / 20",
        load,
        protocols=("episodic", "lowshot", "variable"),
        recipe=Recipe(head="cosine", epochs=30, batch=64, rate=0.05, views=6),
        counts=(len(_CLASSES), len(_CLASSES) * _IMAGES_OF_EACH),
        licence="ImageNet's terms of access",
        citation="Vinyals et al., Matching Networks for One Shot Learning, 2016; "
        "Ravi and Larochelle, Optimization as a Model for Few-Shot Learning, 2017",
        version=1,
    )
]
