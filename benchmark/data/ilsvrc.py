"""ILSVRC-2012 and Tiny ImageNet on disk, in the layouts that people have."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmark.data.dataset import Location
from benchmark.data.files import list_folders, list_images
from benchmark.errors import MissingData, UserError
from benchmark.runtime.progress import track

TRAINING_IMAGES, VALIDATION_IMAGES = 1_281_167, 50_000
FOLDERS = ("imagenet", "ImageNet", "ILSVRC2012", "ilsvrc_2012", "ilsvrc2012", "imagenet_lowshot", "imagenet-1k")
_KAGGLE = "ILSVRC/Data/CLS-LOC"
_TRAIN = ("train", "ILSVRC2012_img_train", f"{_KAGGLE}/train", "Data/CLS-LOC/train", "images/train", ".")
_VAL = ("val", "ILSVRC2012_img_val", "validation", f"{_KAGGLE}/val", "Data/CLS-LOC/val", "images/val")
_WNID = "n" + "[0-9]" * 8


def find_tree(location: Location, folders: tuple[str, ...] = FOLDERS) -> Path | None:
    return location.find(folders, *(f"{train}/{_WNID}/" for train in _TRAIN))


def training_folders(tree: Path) -> dict[str, Path]:
    """The folder of training images of each WordNet id."""
    train = next(tree / name for name in _TRAIN if next((tree / name).glob(f"{_WNID}/"), None))
    return _class_folders(train)


def _class_folders(parent: Path) -> dict[str, Path]:
    folders = (folder for folder in list_folders(parent) if re.fullmatch(_WNID, folder.name))
    return {folder.name: folder / "images" if (folder / "images").is_dir() else folder for folder in folders}


def training_images(tree: Path) -> dict[str, list[str]]:
    return {wnid: list_images(folder) for wnid, folder in track(training_folders(tree).items(), "index")}


def validation_images(tree: Path) -> dict[str, list[str]]:
    """From class folders, or from one flat folder and a file of labels."""
    val = next((tree / name for name in _VAL if (tree / name).is_dir()), None)
    if val is None:
        raise MissingData(f"{tree} has no val/ folder. The validation images are the benchmark's queries.")
    flat = val / "images" if (val / "images").is_dir() else val
    if folders := _class_folders(val) or _class_folders(flat):
        return {wnid: list_images(folder) for wnid, folder in folders.items()}
    labels = _validation_labels(tree, val)
    by_class = defaultdict(list)
    for path in list_images(flat):
        if Path(path).stem not in labels:
            raise UserError(f"The validation labels under {tree} do not mention {path}.")
        by_class[labels[Path(path).stem]].append(path)
    return dict(by_class)


def _validation_labels(tree: Path, val: Path) -> dict[str, str]:
    """The WordNet id for each file name without its suffix."""
    # Kaggle keeps its table up to three folders above the images.
    places = [val, tree, *(parent for parent in tree.resolve().parents[:3] if "ILSVRC" in tree.resolve().parts)]
    for table in (place / name for place in places for name in ("LOC_val_solution.csv", "val_annotations.txt")):
        if table.is_file():
            line = rf'^"?([\w-]+)(?:\.\w+)?"?[,;\t ]+"?({_WNID})'
            return dict(re.findall(line, table.read_text("utf-8-sig", "replace"), re.MULTILINE))
    for devkit in (tree / "ILSVRC2012_devkit_t12" / "data", tree / "devkit" / "data", tree / "data", tree):
        if (truth := devkit / "ILSVRC2012_validation_ground_truth.txt").is_file():
            return _devkit_labels(truth, devkit / "meta.mat")
    raise MissingData(
        f"The validation images in {val} are not in class folders, and their labels are missing. Unpack "
        f"ILSVRC2012_devkit_t12.tar.gz in {tree}, or put Kaggle's LOC_val_solution.csv there."
    )


def _devkit_labels(truth: Path, meta: Path) -> dict[str, str]:
    """The devkit numbers classes in an order of its own, which only meta.mat gives."""
    from scipy.io import loadmat, matlab  # Slow to import.

    try:
        synsets = loadmat(meta, squeeze_me=True)["synsets"]
        wnids = dict(zip(synsets["ILSVRC2012_ID"].astype(int).tolist(), synsets["WNID"].tolist(), strict=True))
        numbers = np.loadtxt(truth, int, ndmin=1, encoding="utf-8-sig")
        return {f"ILSVRC2012_val_{place:08d}": wnids[number] for place, number in enumerate(numbers, 1)}
    except (OSError, ValueError, KeyError, matlab.MatReadError) as error:
        raise UserError(f"Cannot read the devkit's labels from {truth} and {meta}: {error}") from error
