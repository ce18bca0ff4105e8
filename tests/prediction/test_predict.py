import io
import itertools
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from benchmark import UserError, api

TINY = {"backbone.size": 16, "backbone.epochs": 2}


def test_predictions_are_the_nearest_means(table, make_frame):
    known, new = make_frame(), make_frame(size=3, draw=1).drop(columns="label")
    means = known.groupby("label").mean()
    expected = means.index[np.square(new.to_numpy()[:, None] - means.to_numpy()).sum(-1).argmin(1)].tolist()
    new.iloc[:, ::-1].assign(id=[f"{row:03d}" for row in new.index]).to_csv("new.csv", index=False)
    found = api.fit("nearest_mean", table).predict("new.csv")
    assert found["label"].tolist() == expected
    assert found["id"][7] == "007"
    from_arrays = api.fit("nearest_mean", (known.drop(columns="label"), known.label))
    assert from_arrays.predict(new.to_numpy())["label"].tolist() == expected
    assert np.allclose(from_arrays.probabilities(new.to_numpy()).sum(axis=1), 1)


@pytest.mark.parametrize("shots", [1, 3])
@pytest.mark.parametrize(
    "method", ["simpleshot", "logreg", "nearest_mean+gaussian", "recommended", "two_covariance", "mahalanobis", "tim"]
)
def test_methods_with_nothing_to_train_need_no_base_classes(method, shots, make_frame):
    known, new = (make_frame(3, size, spread=0.05, draw=size) for size in (shots, 2))
    predictor = api.fit(method, (known.drop(columns="label"), known.label))
    assert predictor.predict(new.drop(columns="label").to_numpy())["label"].tolist() == new.label.tolist()


def test_a_meta_trained_method_needs_base_classes_and_shares_the_weights_of_run(table, make_frame, tmp_path):
    (known := make_frame(3, 1, spread=0.05, seed=1)).to_csv("known.csv")
    with pytest.raises(UserError, match="--train-on"):
        api.fit("pn", "known.csv")
    api.run("pn", "features", features=table, shots=1, episodes=5, settings={"steps": 3})
    trained = set(tmp_path.glob("cache/methods/*"))
    predictor = api.fit("pn", "known.csv", train_on=table, settings={"steps": 3})
    assert predictor.predict("known.csv")["label"].tolist() == known.label.tolist()
    assert set(tmp_path.glob("cache/methods/*")) == trained


@pytest.mark.parametrize("source", [{}, {"train_on": "base"}])
def test_a_backbone_that_is_trained_here_travels_with_the_model(source, make_photos, tmp_path):
    make_photos("base", range(10, 20), size=20 if source else 0)
    known, new = (make_photos(name, range(3), size=4, noise=5, draw=len(name)) for name in ("known", "new"))
    fitted = api.fit("simpleshot", known, backbone="conv4", settings=TINY, output="model", **source)
    # Images that the backbone was trained on cannot test it.
    assert fitted.report["tested"] == (12 if source else 3)
    assert not any("trained on" in note for note in fitted.report["notes"])
    shutil.rmtree(tmp_path / "cache")
    found = api.load("model").predict(new)
    assert len(found) == 12
    assert found["label"].tolist() == [Path(path).parent.name for path in found["id"]]


def test_images_come_as_paths_pil_images_arrays_or_tensors(make_photos, colours):
    predictor = api.fit("nearest_mean", make_photos("known", range(3), size=3), **colours)
    paths = sorted(make_photos("new", range(3), size=1, draw=1).glob("*/*"))
    expected = predictor.probabilities(paths).to_numpy()
    assert expected.argmax(1).tolist() == [0, 1, 2]
    images = [Image.open(path) for path in paths]
    stack = np.stack([np.asarray(image) for image in images])
    forms = ["new", images, iter(images), stack, list(stack), stack / 255, stack.astype(float), np.array(paths, str)]
    forms += [torch.from_numpy(stack).permute(0, 3, 1, 2) / 255, pd.Series(paths), [paths[0], images[1], stack[2]]]
    for form in forms:
        assert np.allclose(predictor.probabilities(form), expected, atol=1e-5)
    for one in (paths[1], images[1], stack[1]):
        assert predictor.predict(one)["label"].tolist() == ["c01"]
    assert predictor.predict([]).columns.tolist() == ["id", "label", "confidence", "known"]
    for odd, message in [(stack / 100 - 1, "not yet normalised"), (3, "not int"), ("absent.png", "does not exist")]:
        with pytest.raises(UserError, match=message):
            predictor.predict(odd)


def test_deep_images_are_scaled_as_the_examples_were(make_photos, colours):
    for path in [*make_photos("known", range(3), 4).glob("*/*"), *make_photos("new", range(3), 1, draw=1).glob("*/*")]:
        Image.fromarray(np.asarray(Image.open(path).convert("L"), np.uint16) * 16).save(path)
    api.fit("nearest_mean", "known", output="model", **colours)
    predictor, paths = api.load("model", plugins=colours["plugins"]), sorted(Path("new").glob("*/*"))
    for form in (paths, [np.asarray(Image.open(path)) for path in paths]):
        found = predictor.predict(form)
        assert found["label"].tolist() == ["c00", "c01", "c02"]
        assert found["confidence"].min() > 0.8


def test_an_unreadable_file_is_named_and_marked_and_the_rest_are_labelled(cli, make_photos, colours):
    api.fit("nearest_mean", make_photos("known", range(2), size=3, noise=5), output="model", **colours)
    new = make_photos("new", range(2), size=2, noise=5, draw=1)
    Image.effect_noise((64, 64), 50).save(cut := new / "c00" / "0cut.jpg")
    cut.write_bytes(cut.read_bytes()[:1000])
    (new / "c01" / "gone.jpg").symlink_to("nowhere")
    done = cli("predict", new, "--model", "model", "--plugin", colours["plugins"])
    assert done.returncode == 0
    assert f"{cut},,,false" in done.stdout.splitlines()
    assert pd.read_csv(io.StringIO(done.stdout))["label"].fillna("").tolist() == ["c00", "", "c00", "c01", "c01", ""]
    assert all(text in done.stderr for text in (str(cut), "gone.jpg", "2 of 6 files"))


def test_a_file_that_changes_unseen_is_labelled_by_what_it_shows_now(make_photos, colours):
    predictor = api.fit("nearest_mean", make_photos("known", range(2), size=3, noise=5), **colours)
    for name in ("c00", "c01"):
        Image.open(f"known/{name}/0.png").save("new.tif")
        os.utime("new.tif", (0, 0))
        assert predictor.predict("new.tif")["label"].tolist() == [name]


def test_predictions_stream(make_photos, colours, blobs):
    predictor = api.fit("nearest_mean", make_photos("known", range(2), size=2), **colours)
    assert len(next(predictor.stream(itertools.repeat(Image.new("RGB", (8, 8)))))) <= 128
    parts = api.fit("nearest_mean", blobs([2, 2])).stream(blobs([1500, 1500])[0])
    assert [len(part) for part in parts] == [1024, 1024, 952]


def test_a_label_does_not_depend_on_the_other_new_examples(blobs):
    predictor, new = api.fit(blobs([4] * 3, 2)), blobs([5] * 3, 2, draw=1)[0]
    alone = pd.concat([predictor.probabilities(row) for row in new])
    assert np.allclose(alone, predictor.probabilities(new), atol=1e-4)


def test_plain_numbers_are_no_formulas(cli):
    Path("known.csv").write_text("label,a\n-1,0\n-1,1\n+1,8\n+1,9\n")
    printed = cli("predict", "known.csv", "--examples", "known.csv").stdout
    assert [line.split(",")[1] for line in printed.splitlines()] == ["label", "-1", "-1", "+1", "+1"]


def test_no_input_is_ever_the_output(cli, table, make_frame):
    make_frame(seed=1).to_csv("other.csv")
    make_frame(size=1).to_csv("new.csv")
    api.fit("nearest_mean", table, output="model")
    fitting = ("--method", "simpleshot", "--examples", table, "--train-on")
    for source, output in [
        ((*fitting, "other.csv"), "other.csv"),
        ((*fitting, "features:other.csv"), "other.csv"),
        ((*fitting, "other.csv"), table),
        (("--model", "model"), "model/model.json"),
    ]:
        before = Path(output).read_bytes()
        assert "one of the inputs" in cli("predict", "new.csv", *source, "--output", output, "--force").stderr
        assert Path(output).read_bytes() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "--model"),
        (("--model", "."), "not a model"),
        (("--model", ".", "--method", "logreg"), "--method is for fitting"),
        (("--examples", "table.csv", "--backbone", "conv4"), "drop --backbone"),
        (("--examples", "table.csv", "--set", "sharpnes=1"), "Unknown setting"),
        (("--examples", "table.csv", "--set", "data.split_seed=1"), "all of them are used"),
        (("--examples", "table.csv", "--method", "logreg,pn"), "pn cannot be fitted: it is meta-trained"),
    ],
)
def test_slips_get_one_message(options, message, cli, table):
    done = cli("predict", table, *options)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr


def test_the_command_keeps_text_as_text_and_overwrites_nothing(cli):
    Path("known.csv").write_text('id,label,a\n"x,y",007,0\n@z,=1+1,9\n')
    command = ("predict", "known.csv", "--method", "nearest_mean", "--examples", "known.csv")
    printed = cli(*command).stdout
    assert pd.read_csv(io.StringIO(printed), dtype=str).iloc[:, :2].values.tolist() == [
        ["x,y", "007"],
        ["'@z", "'=1+1"],
    ]
    assert cli(*command, "--output", "out.csv").returncode == 0
    assert Path("out.csv").read_text() == printed
    assert "add --force" in cli(*command, "--output", "out.csv").stderr
    assert cli(*command, "--output", "out.csv", "--force").returncode == 0
    assert cli(*command, "--output", "known.csv", "--force").returncode == 2


def test_new_rows_must_match_the_examples(table, make_frame):
    predictor = api.fit("nearest_mean", table)
    make_frame(dim=5).to_csv("new.csv")
    for new, message in [
        ("new.csv", "columns f5"),
        (np.ones((2, 5)), "5 features"),
        (np.full((2, 6), np.nan), "row 0"),
    ]:
        with pytest.raises(UserError, match=message):
            predictor.predict(new)
