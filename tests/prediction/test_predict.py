import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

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


@pytest.mark.parametrize("method", ["simpleshot", "logreg", "nearest_mean+gaussian"])
def test_methods_with_nothing_to_train_need_no_base_classes(method, make_frame):
    known, new = (make_frame(3, size, spread=0.05, draw=size) for size in (1, 2))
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


@pytest.mark.parametrize("source", [{"backbone": "conv4"}, {"train_on": "base"}])
def test_images_are_labelled(source, make_photos):
    make_photos("base", range(10, 20), size=20 if "train_on" in source else 0)
    known, new = (make_photos(name, range(3), size=3, noise=5, draw=len(name)) for name in ("known", "new"))
    with pytest.raises(UserError, match="--backbone"):
        api.fit("simpleshot", known)
    found = api.fit("simpleshot", known, settings=TINY, **source).predict(new)
    assert len(found) == 9
    assert found["label"].tolist() == [Path(path).parent.name for path in found["id"]]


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
    assert cli(*command, "--output", "out.csv").returncode == 2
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
