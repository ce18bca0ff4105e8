"""Meta-Dataset's Describable Textures."""

from pathlib import Path

from benchmark.data.coop import CoopSet
from benchmark.data.dataset import Location
from benchmark.data.download import Download
from benchmark.data.meta_dataset.photos import copy_of_files, images_in
from benchmark.data.meta_dataset.source import Official, Source
from benchmark.data.meta_dataset.source_catalog import Classes, Copy

_OFFICIAL = Official("dtd", (33, 7, 7), 5_640, "e6b5402a9feb71f1")
# Listed here, since the split rule needs every name and a partial copy lacks some.
_NAMES = """
banded blotchy braided bubbly bumpy chequered cobwebbed cracked crosshatched crystalline dotted fibrous flecked
freckled frilly gauzy grid grooved honeycombed interlaced knitted lacelike lined marbled matted meshed paisley
perforated pitted pleated polka-dotted porous potholed scaly smeared spiralled sprinkled stained stratified striped
studded swirly veined waffled woven wrinkled zigzagged
"""
_COOP = CoopSet("dtd", 47, (2820, 1128, 1692), ("{} texture.",), "DescribableTextures")
_ARCHIVE = Download(
    "https://www.robots.ox.ac.uk/~vgg/data/dtd/download/dtd-r1.0.1.tar.gz",
    "sha256:e42855a52a4950a3b59612834602aa253914755c95b0cff9ead6d07395f8e205",
    unpacks_to="dtd",
)


def find(location: Location) -> Path | None:
    return location.find(("dtd/dtd", "dtd"), *(f"images/{name}/" for name in _NAMES.split()))


def read(folder: Path, location: Location) -> Copy:
    classes = Classes.drawn(_NAMES.split(), _OFFICIAL.counts)
    return copy_of_files(classes, [images_in(folder / "images" / name) for name in classes.names], location.cache)


DATASETS = [
    Source(
        _OFFICIAL, find, read, _ARCHIVE.url, "images/<class>/*.jpg", lambda: [_ARCHIVE], builder="dtd", coop=_COOP
    ).dataset(
        "Describable Textures: 47 textures, 120 photographs of each",
        licence="For research",
        citation="Cimpoi et al., Describing Textures in the Wild, 2014",
        version=1,
    )
]
