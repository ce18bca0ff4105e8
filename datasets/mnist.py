"""MNIST, from the files that torchvision keeps, packed or not."""

import gzip
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from benchmark.data.dataset import Dataset
from benchmark.data.download import Download
from benchmark.data.reading import reading
from benchmark.data.small_images import Sides, SmallImages

_CHECKSUMS = {
    "train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
    "t10k-images-idx3-ubyte.gz": "9fb629c4189551a2d022fa330f9573f3",
    "t10k-labels-idx1-ubyte.gz": "ec29112dd5afa0611ce80d1b7f02629c",
}


def _idx(folder: Path, name: str) -> Any:
    """The fourth byte counts the axes, and their lengths follow."""
    path = min((path for path in folder.glob(f"{name}?idx*") if path.is_file()), default=folder / f"{name}-idx*")
    with reading(path, zlib.error):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        shape = np.frombuffer(content, ">u4", content[3], 4)
        return np.frombuffer(content, np.uint8, offset=4 + shape.nbytes).reshape(shape)


def read(folder: Path) -> Sides:
    return [(_idx(folder, f"{side}-images"), _idx(folder, f"{side}-labels").astype(int)) for side in ("train", "t10k")]


_MNIST = SmallImages(
    "mnist",
    "0123456789",
    (60_000, 10_000),
    ("mnist", "MNIST/raw", "mnist/MNIST/raw", "raw"),
    "train-images?idx3-ubyte*",
    read,
    [
        Download(f"https://ossci-datasets.s3.amazonaws.com/mnist/{name}", f"md5:{md5}")
        for name, md5 in _CHECKSUMS.items()
    ],
    prompt='a photo of the number: "{}".',
)
DATASETS = [
    Dataset(
        "mnist",
        "MNIST: handwritten digits at 28 pixels",
        _MNIST.load,
        protocols=("kshot", "episodic", "variable"),
        backbone="clip_vit_b32",
        licence="CC BY-SA 3.0",
        citation="LeCun et al., Gradient-Based Learning Applied to Document Recognition, 1998",
        counts=(10, 70_000),
        trainable=False,
        version=1,
    )
]
