"""Fetches the public data that some tests need (about 35 MB) into the folder that LOWSHOT_TEST_DATA names."""

import logging
import os
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path

from benchmark.data import coop, lowshot_files, omniglot
from benchmark.data.download import Download, from_github
from benchmark.data.meta_dataset import specs
from benchmark.errors import UserError
from benchmark.plugins.loading import load_file
from benchmark.storage.shipped import shipped

# The readers derive these splits by rule, and the tests hold them against the published ones.
_SPECS = {
    "aircraft": "480c9d099e254bd258498a986e072078fbe64018",
    "cu_birds": "7f51b62c46c5410b4612dee88ad8c624b2b8568f",
    "dtd": "48e6d3d69c7ffcfbb68ca2ed9c6e77d15b661f75",
    "fungi": "ada52da7383162b11d9e9595ae6a7d3f9a72b138",
    "mscoco": "9caa19df00873c6cf1cf95f9c947f5299710cb3e",
    "omniglot": "374bcb79c8f7622916a0752a5964edf566bf26ed",
    "quickdraw": "c7ac5c4d4f67315a90ed29d86e0f3ca6e76be05d",
    "traffic_sign": "14cdf0ac5be1328908c0a512cd65705b02517084",
    "vgg_flower": "108755a5553ee72700802114a466706aace1cd48",
}
_LARGE_SPLITS = ("Food101", "SUN397")
_TRIALS = ("caltech101", "dtd", "eurosat", "oxford_flowers", "oxford_pets")


def wanted() -> Iterator[tuple[str, Download]]:
    """Each file, and its folder."""
    yield from (("omniglot", each) for each in omniglot.DOWNLOADS.values())
    yield from (("splits/imagenet_lowshot", each) for each in lowshot_files.DOWNLOADS)
    yield from (
        ("splits/mini_imagenet", each) for each in load_file(shipped("datasets") / "mini_imagenet.py").DOWNLOADS
    )
    yield from (("splits/meta_dataset", each) for each in specs.DOWNLOADS)
    for name, checksum in _SPECS.items():
        path = f"meta_dataset/dataset_conversion/dataset_specs/{name}_dataset_spec.json"
        yield "splits/meta_dataset", from_github(*specs.SOURCE, path, f"git:{checksum}")
    for path, download in coop.published().items():
        folder = path.rpartition("/")[0]
        if folder.endswith(_TRIALS) or (folder == "splits" and not any(name in path for name in _LARGE_SPLITS)):
            yield f"splits/coop/{folder}", download


def fetch(root: Path) -> None:
    for folder, download in wanted():
        download.into(root / folder)
    with tarfile.open(root / "splits" / "coop.tar.gz", "w:gz") as archive:
        archive.add(root / "splits" / "coop", ".")


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        fetch(Path(os.environ.get("LOWSHOT_TEST_DATA") or sys.exit("Set LOWSHOT_TEST_DATA to a folder.")).expanduser())
    except UserError as error:
        sys.exit(str(error))
