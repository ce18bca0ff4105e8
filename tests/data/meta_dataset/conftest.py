import json
import tarfile

import pytest

from benchmark.backbones import pixels


@pytest.fixture(autouse=True)
def _no_tfds_of_the_user(tmp_path, monkeypatch):
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "usual"))


@pytest.fixture
def root(tmp_path):
    return tmp_path / "data"


@pytest.fixture(scope="session")
def spec(real_data):
    """The published spec of a source."""
    return lambda name: json.loads((real_data / f"splits/meta_dataset/{name}_dataset_spec.json").read_text())


@pytest.fixture(scope="session")
def samples(real_data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    with tarfile.open(real_data / "native_samples.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return next(folder.rglob("CUB_200_2011")).parent


@pytest.fixture
def decoded(monkeypatch):
    """The name of each image that is decoded for a backbone."""
    names, decode = [], pixels.decode

    def counting(images, row, *form):
        names.append(images.name(row))
        return decode(images, row, *form)

    counting.__module__ = decode.__module__
    monkeypatch.setattr(pixels, "decode", counting)
    return names
