import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import benchmark
from benchmark import Method, UserError
from benchmark.learners.nearest import NearestMean
from benchmark.prediction import model_folder


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def test_a_model_works_in_a_new_process_without_its_examples(cli, make_photos, colours, tmp_path):
    make_photos("photos", range(4), size=3), make_photos("new", range(5), size=2, draw=1)
    given = ("--plugin", colours["plugins"])
    done = cli("fit", "photos", "--output", "model", "--backbone", "colours", *given)
    report = json.loads(Path("model/report.json").read_text())
    assert f"{report['accuracy']:.1f}% (95% interval {report['low']:.1f} to {report['high']:.1f})" in done.stdout
    assert sorted(Path(name).suffix for name in contents("model")) == [".html", ".json", ".json", ".safetensors"]
    expected = cli("predict", "new", "--examples", "photos", "--backbone", "colours", *given).stdout
    shutil.rmtree("photos"), shutil.rmtree(tmp_path / "cache"), shutil.move("model", "moved")
    command = [sys.executable, "-m", "benchmark", "predict", "new", "--model", "moved", *given]
    environment = os.environ | {"PYTHONPATH": str(Path(benchmark.__file__).parents[1])}
    later = subprocess.run(command, capture_output=True, text=True, check=True, env=environment)
    assert (later.stdout, later.stderr) == (expected, "")
    assert len(expected.splitlines()) == 11


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("logreg", {"settings": {"weight_decay": 3}}),
        ("two_covariance", {}),
        ("two_covariance", {"train_on": "table.csv"}),
        ("nearest_mean+gaussian", {}),
        ("pn_det_g", {"train_on": "table.csv", "settings": {"steps": 2}}),
        ("maml", {"train_on": "table.csv", "settings": {"steps": 2}}),
        (None, {"train_on": "table.csv"}),
    ],
)
def test_a_loaded_model_answers_as_the_fitted_one(method, options, table, blobs, caplog):
    fitted = benchmark.fit(blobs([3, 4, 3], dim=6), method=method, output="model", **options)
    table.unlink()
    new = blobs([5] * 4, dim=6, draw=1)[0]
    assert benchmark.load("model").predict(new).equals(fitted.predict(new))
    assert "changed" not in caplog.text


def test_a_model_is_replaced_only_with_force_and_other_files_never(blobs, make_photos, colours):
    benchmark.fit("nearest_mean", blobs([3, 3]), output="model")
    Path("model/mine.txt").write_text("mine")
    before = contents("model")
    with pytest.raises(UserError, match="--force"):
        benchmark.fit("nearest_mean", blobs([3, 3, 3]), output="model")
    assert contents("model") == before
    benchmark.fit("nearest_mean", blobs([3, 3, 3]), output="model", force=True)
    assert benchmark.load("model").classes == ["0", "1", "2"]
    assert len(contents("model")) == len(before)
    Path("theirs").mkdir(), Path("theirs/model.json").write_text("{}")
    photos = make_photos("photos", range(2), size=2)
    for output, message in [("theirs", "other files"), ("model/mine.txt", "not a folder"), ("photos/new", "inside")]:
        with pytest.raises(UserError, match=message):
            benchmark.fit(photos, output=output, force=True, **colours)
    assert (contents("theirs"), contents("model")["mine.txt"]) == ({"model.json": b"{}"}, b"mine")


def test_a_save_that_fails_leaves_the_old_model(blobs, monkeypatch):
    benchmark.fit("nearest_mean", blobs([3, 3]), output="model")

    def full(*_, **__):
        raise OSError("no room")

    monkeypatch.setattr(model_folder, "write_output", full)
    with pytest.raises(OSError, match="no room"):
        benchmark.fit("nearest_mean", blobs([3, 3, 3]), output="model", force=True)
    assert benchmark.load("model").predict(blobs([1, 1], 0.1)[0])["label"].tolist() == ["0", "1"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "later lowshot-bench"),
        ({"tensors": "../elsewhere.safetensors"}, "model.json is damaged"),
        ({"classes": ["a"]}, "names 1 classes"),
        ({"method": "gone"}, "--plugin"),
        ({}, "missing or damaged"),
    ],
)
def test_a_model_that_cannot_be_used_says_why(change, message, blobs):
    benchmark.fit("nearest_mean", blobs([3, 3]), output="model")
    card = json.loads(Path("model/model.json").read_text())
    Path("model/model.json").write_text(json.dumps(card | change))
    if not change:
        tensors = Path("model", card["tensors"])
        tensors.write_bytes(tensors.read_bytes()[:-4] + b"oops")
    with pytest.raises(UserError, match=message):
        benchmark.load("model")


def test_a_model_of_format_1_opens():
    found = benchmark.load(Path(__file__).with_name("format_1")).predict(np.array([[0.0, 1, 0], [5, 5, 5]]))
    assert found["label"].tolist() == ["low", "high"]


def test_a_method_that_has_changed_is_calibrated_anew(blobs, caplog):
    class Cubed(NearestMean):
        def fit(self, support):
            return lambda queries: -((-(queries[:, :, None] - support.class_means()[:, None]).norm(dim=-1)) ** 4)

    examples, new = blobs([6] * 3, 2), blobs([5] * 3, 2, draw=1)[0]
    benchmark.fit(Method("mine", NearestMean()), examples, output="model")
    loaded = benchmark.load("model", method=(changed := Method("mine", Cubed())))
    assert "mine has changed" in caplog.text
    assert np.allclose(loaded.probabilities(new), benchmark.fit(changed, examples).probabilities(new))


def test_a_backbone_must_still_give_the_same_features(make_photos, colours):
    benchmark.fit("nearest_mean", make_photos("photos", range(2), size=2), output="model", **colours)
    source = colours["plugins"].read_text()
    Path("same.py").write_text(source.replace("Flatten()", "Flatten(), torch.nn.Identity()"))
    Path("other.py").write_text(source.replace("Flatten()", "Flatten(), torch.nn.Tanh()"))
    assert benchmark.load("model", plugins="same.py").predict("photos/c01/0.png")["label"].tolist() == ["c01"]
    with pytest.raises(UserError, match="no longer gives the features"):
        benchmark.load("model", plugins="other.py")
