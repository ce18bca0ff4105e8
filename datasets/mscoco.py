"""Meta-Dataset's COCO, for validation and testing only: one crop for each annotation of train2017."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from benchmark.core.groups import Ints
from benchmark.data.arrays import Arrays, cached_arrays
from benchmark.data.dataset import Location
from benchmark.data.download import Download
from benchmark.data.hashes import stamp
from benchmark.data.meta_dataset.photos import copy_of_crops, images_in
from benchmark.data.meta_dataset.source import Official, Source
from benchmark.data.meta_dataset.source_catalog import Classes, Copy
from benchmark.data.reading import reading
from benchmark.runtime.digest import digest

_OFFICIAL = Official("mscoco", (0, 40, 40), 860_001, "a8e666099a8fc266")
_DOWNLOADS = [
    Download(
        "http://images.cocodataset.org/annotations/annotations_trainval2017.zip",
        "sha256:113a836d90195ee1f884e704da6304dfaaecff1f023f49b6ca93c4aaae470268",
        unpacks_to="annotations",
    ),
    Download(
        "http://images.cocodataset.org/zips/train2017.zip",
        "sha256:69a8bb58ea5f8f99d24875f21416de2e9ded3178e903f1f7603e283b9e06d929",
        unpacks_to="train2017",
    ),
]
_INSTANCES = "instances_train2017.json"
_BOX_SCALE = 1.2


def find(location: Location) -> Path | None:
    return location.find(("mscoco", "coco", "coco2017"), "train2017/", _INSTANCES, f"annotations/{_INSTANCES}")


def _brief(entry: dict[str, Any]) -> Any:
    """Outlines are most of the file's 450 MB, so each annotation is cut down as soon as it is parsed."""
    return (entry["image_id"], entry["category_id"], *entry["bbox"]) if "bbox" in entry else entry


def _enlarged(boxes: Any, sides: Ints) -> Ints:
    """From x, y, width and height to the pixels that the enlarged box touches, in images of `sides`."""
    size = boxes[:, 2:] * _BOX_SCALE
    corner = boxes[:, :2] - 0.5 * boxes[:, 2:] * (_BOX_SCALE - 1)
    low, high = np.round(corner - 0.5), np.round(corner + size - 0.5) + 1
    return np.hstack([np.maximum(low, 0), np.minimum(high, sides)]).astype(np.int64)


def _index(path: Path) -> Arrays:
    """Class names in the order of their ids, and for each crop its place among them, its image and its box."""
    with reading(path):
        instances = json.loads(path.read_text("utf-8-sig"), object_hook=_brief)
        categories = sorted((category["id"], category["name"]) for category in instances["categories"])
        places = {category: place for place, (category, _) in enumerate(categories)}
        sides = {image["id"]: (image["width"], image["height"]) for image in instances["images"]}
        annotations = instances["annotations"]
        known = np.array([(places[each[1]], each[0], *sides[each[0]]) for each in annotations], np.int64).reshape(-1, 4)
        boxes = _enlarged(np.array([each[2:] for each in annotations], np.float64).reshape(-1, 4), known[:, 2:])
        crops = np.hstack([known[:, :2], boxes])[(boxes[:, 2:] > boxes[:, :2]).all(1)]
        return {"names": np.array([name for _, name in categories], str), "crops": crops}


def read(folder: Path, location: Location) -> Copy:
    path = folder / _INSTANCES if (folder / _INSTANCES).is_file() else folder / "annotations" / _INSTANCES
    with reading(path):
        key = digest("mscoco", stamp([path]), _BOX_SCALE)
    index = cached_arrays(location.cache, key, lambda: _index(path))
    names = index["names"].tolist()
    with reading(path):
        classes = Classes.drawn(names, _OFFICIAL.counts)
    present = {int(stem): file for file in images_in(folder / "train2017") if (stem := Path(file).stem).isdecimal()}
    table = index["crops"][np.isin(index["crops"][:, 1], list(present))]
    table[:, 0] = np.array([classes.names.index(name) for name in names])[table[:, 0]]
    images, table[:, 1] = np.unique(table[:, 1], return_inverse=True)
    return copy_of_crops(classes, [present[image] for image in images.tolist()], table, location.cache)


DATASETS = [
    Source(
        _OFFICIAL,
        find,
        read,
        origin="train2017.zip and annotations_trainval2017.zip from cocodataset.org",
        layout=f"train2017/*.jpg and annotations/{_INSTANCES}",
        downloads=lambda: _DOWNLOADS,
    ).dataset(
        "COCO: crops of 80 kinds of object, for testing only",
        licence="Annotations CC BY 4.0; photographs under Flickr's terms",
        citation="Lin et al., Microsoft COCO: Common Objects in Context, 2014",
        version=1,
    )
]
