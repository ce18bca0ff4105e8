"""CIFAR, MNIST and tiered-ImageNet."""

import gzip
import os
import pickle
import struct

import numpy as np
import pytest
import torchvision
from data.meta_dataset import forms
from helpers import load
from PIL import Image

from benchmark import UserError

CIFAR, MNIST, TIERED = (forms.plugin(name) for name in ("cifar", "mnist", "tiered_imagenet"))


def pixels(*shape, seed):
    return np.random.RandomState(seed).randint(0, 256, shape, np.uint8)


def write_cifar(root):
    def batch(path, key, classes, seed):
        content = {"data": pixels(classes, 3072, seed=seed), key: list(range(classes))[::-1]}
        forms.write(root / path, pickle.dumps(content, 2))

    for seed, name in enumerate([*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]):
        batch(f"cifar-10-batches-py/{name}", "labels", 10, seed)
    for seed, name in enumerate(["train", "test"]):
        batch(f"cifar-100-python/{name}", "fine_labels", 100, seed)
    forms.write(root / "cifar-100-python/meta", "")


def write_mnist(root, suffix="", pack=bytes):
    for side, count in (("train", 30), ("t10k", 10)):
        images = struct.pack(">4I", 2051, count, 28, 28) + pixels(count, 784, seed=count).tobytes()
        labels = struct.pack(">2I", 2049, count) + bytes(number * 3 % 10 for number in range(count))
        forms.write(root / f"MNIST/raw/{side}-images-idx3-ubyte{suffix}", pack(images))
        forms.write(root / f"MNIST/raw/{side}-labels-idx1-ubyte{suffix}", pack(labels))


def write_tiered(root, parent=lambda side: "imagenet/train"):
    for number, (side, wnid) in enumerate((s, wnid) for s, text in TIERED._SPLIT.items() for wnid in text.split()[:3]):
        for index in range(2):
            forms.write(root / parent(side) / wnid / f"{wnid}_{index}.JPEG", forms.coded(number, index))
    forms.write(root / "imagenet/val" / wnid / "other.JPEG", forms.coded(0, 9))


@pytest.mark.parametrize("name", ["CIFAR10", "CIFAR100", "MNIST"])
def test_each_side_is_what_torchvision_reads_and_pngs_are_the_same_data(name, tmp_path, monkeypatch):
    (write_mnist if name == "MNIST" else write_cifar)(tmp_path / "files")
    monkeypatch.setattr(torchvision.datasets.CIFAR10, "_check_integrity", lambda _: True)
    monkeypatch.setattr(torchvision.datasets.CIFAR10, "_load_meta", lambda _: None)
    with pytest.raises(UserError, match="--allow-partial"):
        load(name.lower(), tmp_path / "files")
    catalog = load(name.lower(), tmp_path / "files", partial=True)
    for side in ("train", "test"):
        theirs, rows = (
            getattr(torchvision.datasets, name)(tmp_path / "files", side == "train"),
            vars(catalog.sides)[side],
        )
        ours = zip(map(catalog.examples.open, rows), catalog.classes_of(rows), strict=True)
        assert {(image.tobytes(), label) for image, label in ours} == {(x.tobytes(), y) for x, y in theirs}
        for number, (image, label) in enumerate(theirs):
            path = tmp_path / "pngs" / side / catalog.classes[label] / f"{number}.png"
            forms.write(path, forms.encoded(Image.fromarray(np.asarray(image)), "PNG"))
    pngs = load(name.lower(), tmp_path / "pngs", partial=True)
    assert (pngs.fingerprint, pngs.sides.test.tolist()) == (catalog.fingerprint, catalog.sides.test.tolist())


def test_the_pins_are_torchvision_s(tmp_path):
    for ours, theirs in ((CIFAR._CIFAR_10, "CIFAR10"), (CIFAR._CIFAR_100, "CIFAR100")):
        theirs = getattr(torchvision.datasets, theirs)
        assert list(vars(ours.downloads[0]).values())[:3] == [theirs.url, f"md5:{theirs.tgz_md5}", theirs.base_folder]
    assert list(MNIST._CHECKSUMS.items()) == torchvision.datasets.MNIST.resources
    write_mnist(tmp_path / "a")
    write_mnist(tmp_path / "b", ".gz", gzip.compress)
    assert len({load("mnist", tmp_path / form, partial=True).fingerprint for form in "ab"}) == 1


def test_no_code_in_a_batch_runs(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, ("made",)

    write_cifar(tmp_path)
    (tmp_path / "cifar-100-python/test").write_bytes(pickle.dumps(MakesAFolder()))
    with pytest.raises(UserError, match="only plain arrays"):
        load("cifar_fs", tmp_path, partial=True)
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("name", "counts", "tested"), [("cifar_fs", [64, 16, 20], "sweet pepper"), ("fc100", [60, 20, 20], "beaver")]
)
def test_cifar_s_classes_are_split_and_known_from_cifar100(name, counts, tested, tmp_path):
    write_cifar(tmp_path)
    catalog, whole = (load(each, tmp_path, partial=True) for each in (name, "cifar100"))
    assert (catalog.name, list(map(len, vars(catalog.split).values()))) == (f"{name}-partial", counts)
    assert tested in [catalog.names[number] for number in catalog.split.test]
    assert catalog.identities(range(100)) == whole.identities(range(100))


def test_tiered_imagenet_is_the_same_from_ilsvrc_and_from_its_own_folders(tmp_path):
    write_tiered(tmp_path / "a")
    write_tiered(tmp_path / "b", lambda side: f"tiered_imagenet/{side}")
    a, b = (load("tiered_imagenet", tmp_path / form, partial=True) for form in "ab")
    assert (a.fingerprint, a.sizes.tolist(), a.split.test.tolist()) == (b.fingerprint, [2] * 9, [6, 7, 8])
    assert [len(set(text.split())) for text in TIERED._SPLIT.values()] == [351, 97, 160]
