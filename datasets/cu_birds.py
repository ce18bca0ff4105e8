"""Meta-Dataset's birds: CUB-200-2011, not cropped."""

from pathlib import Path

from benchmark.data.dataset import Location
from benchmark.data.download import Download
from benchmark.data.files import list_folders
from benchmark.data.meta_dataset.photos import copy_of_files, images_in
from benchmark.data.meta_dataset.source import Official, Source
from benchmark.data.meta_dataset.source_catalog import Classes, Copy, class_key

_OFFICIAL = Official("cu_birds", (140, 30, 30), 11_788, "cb4f5bb28afc5c0c", prompt="a photo of a {}, a type of bird.")
_ARCHIVE = Download(
    "https://data.caltech.edu/records/65de6-vp158/files/CUB_200_2011.tgz?download=1",
    "sha256:0c685df5597a8b24909f6a7c9db6d11e008733779a671760afef78feb49bf081",
    unpacks_to="CUB_200_2011",
)


def find(location: Location) -> Path | None:
    return location.find(("cu_birds/CUB_200_2011", "cu_birds", "CUB_200_2011"), "images/[0-2][0-9][0-9].*/")


def read(folder: Path, location: Location) -> Copy:
    present = {class_key(each.name): each.name for each in list_folders(folder / "images")}
    numbers = (f"{number:03d}" for number in range(1, sum(_OFFICIAL.counts) + 1))
    classes = Classes.drawn([present.get(number, number) for number in numbers], _OFFICIAL.counts)
    return copy_of_files(classes, [images_in(folder / "images" / name) for name in classes.names], location.cache)


_LAYOUT = "CUB_200_2011/images/<NNN.Name>/*.jpg"
DATASETS = [
    Source(_OFFICIAL, find, read, _ARCHIVE.url, _LAYOUT, lambda: [_ARCHIVE], builder="caltech_birds2011").dataset(
        "CUB-200-2011: 200 species of bird",
        licence="For non-commercial research and education",
        citation="Wah et al., The Caltech-UCSD Birds-200-2011 Dataset, 2011",
        version=1,
    )
]
