import io
import zipfile

import numpy as np
import pytest
from helpers import load
from PIL import Image

from benchmark import UserError
from benchmark.protocols.episodic import Episodic
from benchmark.protocols.lowshot import LowShot


def test_background_is_base_evaluation_is_novel_and_alphabets_stay_whole(real_data):
    catalog = load("omniglot", real_data)
    split = catalog.lowshot
    assert (catalog.name, len(split.base), len(split.novel_val) + len(split.novel_test)) == ("omniglot", 964, 659)
    assert "images_evaluation" in catalog.examples.name(catalog.starts[split.novel_val[0]])
    halves = (split.base_val, split.base_test, split.novel_val, split.novel_test)
    assert [len({catalog.classes[n].rpartition("-")[0] for n in half}) for half in halves] == [15, 15, 10, 10]
    assert LowShot.on(catalog).shots == (1, 2, 5, 10)
    assert np.asarray(catalog.examples.open(0)).mean() < 64


def test_zips_and_folders_are_the_same_data(real_data, tmp_path):
    (tmp_path / "zips").mkdir()
    for name in ("images_background", "images_evaluation"):
        with zipfile.ZipFile(real_data / "omniglot" / f"{name}.zip") as whole:
            some = whole.namelist()[:60]
            whole.extractall(tmp_path / "folders", some)
            with zipfile.ZipFile(tmp_path / "zips" / f"{name}.zip", "w") as part:
                for member in reversed(some):
                    part.writestr(member, whole.read(member))
                part.writestr(f"__MACOSX/{some[0]}", b"junk")
    zips, folders = (load("omniglot", tmp_path / form, partial=True) for form in ("zips", "folders"))
    assert (zips.name, zips.fingerprint) == ("omniglot-partial", folders.fingerprint)
    assert zips.examples.open(77) == folders.examples.open(77)


def test_lake_s_runs_pair_each_query_with_its_published_answer(real_data):
    catalog = load("omniglot_runs", real_data)
    (runs,) = Episodic.on(catalog).tasks
    assert runs.support.shape == runs.queries.shape == (20, 20)
    with zipfile.ZipFile(real_data / "omniglot" / "all_runs.zip") as archive:
        answers = dict(line.split() for line in archive.read("run07/class_labels.txt").decode().splitlines())
        for row, label in zip(runs.queries[6], runs.labels[6], strict=True):
            query = catalog.examples.name(row).partition(".zip/")[2]
            published = np.asarray(Image.open(io.BytesIO(archive.read(answers[query]))).convert("L"))
            assert np.array_equal(255 - published, catalog.examples.open(runs.support[6, label]))
    with pytest.raises(UserError, match="20 fixed runs"):
        Episodic.on(catalog, ways=5)


def test_a_cut_off_zip_is_named(tmp_path):
    (tmp_path / "images_background.zip").write_bytes(b"PK\x03\x04 and no more")
    with pytest.raises(UserError, match=r"images_background\.zip: it is not a whole zip"):
        load("omniglot", tmp_path)
