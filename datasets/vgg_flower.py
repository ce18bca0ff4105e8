"""Meta-Dataset's Oxford flowers."""

from pathlib import Path

from benchmark.data.coop import CoopSet
from benchmark.data.dataset import Location
from benchmark.data.download import Download
from benchmark.data.meta_dataset.photos import copy_of_files, images_in
from benchmark.data.meta_dataset.source import Official, Source
from benchmark.data.meta_dataset.source_catalog import Classes, Copy
from benchmark.data.reading import reading

_OFFICIAL = Official("vgg_flower", (71, 15, 16), 8_189, "81adb930dcbf6fa5")
_PROMPTS = ("a photo of a {}, a type of flower.",)
_COOP = CoopSet("vgg_flower", 102, (4093, 1633, 2463), _PROMPTS, "OxfordFlowers", alias="oxford_flowers", numbered=True)
_SITE = "https://www.robots.ox.ac.uk/~vgg/data/flowers/102"
_DOWNLOADS = [
    Download(f"{_SITE}/imagelabels.mat", "sha256:4903e94206bac23bf772aadf06451916df56b58fc483a62db32a97b82656651d"),
    Download(
        f"{_SITE}/102flowers.tgz",
        "sha256:2d01ecc807db462958cfe3d92f57a8c252b4abd240eb955770201e45f783b246",
        unpacks_to="jpg",
    ),
]


def find(location: Location) -> Path | None:
    return location.find(
        ("vgg_flower", "flowers-102", "flowers102", "oxford_flowers"), "imagelabels.mat", "jpg/image_0*.jpg"
    )


def read(folder: Path, location: Location) -> Copy:
    """The download has no names for its classes, so they go by their numbers."""
    from scipy.io import loadmat, matlab  # Slow to import.

    classes = Classes.drawn([f"{number:03d}" for number in range(1, sum(_OFFICIAL.counts) + 1)], _OFFICIAL.counts)
    by_class: dict[str, list[str]] = {name: [] for name in classes.names}
    present = {Path(path).name: path for path in images_in(folder / "jpg")}
    with reading(folder / "imagelabels.mat", matlab.MatReadError):
        for number, label in enumerate(loadmat(folder / "imagelabels.mat")["labels"].ravel().tolist(), 1):
            if path := present.get(f"image_{number:05d}.jpg"):
                by_class[f"{int(label):03d}"].append(path)
    return copy_of_files(classes, list(by_class.values()), location.cache)


DATASETS = [
    Source(
        _OFFICIAL,
        find,
        read,
        origin=f"102flowers.tgz and imagelabels.mat from {_SITE}/",
        layout="jpg/image_NNNNN.jpg and imagelabels.mat",
        downloads=lambda: _DOWNLOADS,
        builder="oxford_flowers102",
        coop=_COOP,
    ).dataset(
        "Oxford's 102 kinds of flower",
        licence="None stated",
        citation="Nilsback and Zisserman, Automated Flower Classification over a Large Number of Classes, 2008",
        version=1,
    )
]
