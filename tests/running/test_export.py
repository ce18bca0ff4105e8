from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import blobs, run_one

from benchmark import UserError, api


@pytest.mark.parametrize(
    ("options", "suffix"),
    [
        ({"protocol": "episodic", "shots": "1,3", "episodes": 7, "queries": 2, "ways": 3}, "csv"),
        ({"protocol": "variable", "episodes": 4}, "parquet"),
        ({"protocol": "kshot", "shots": "1,2", "validation": "few"}, "csv"),
    ],
)
def test_plain_numpy_gets_the_stored_figures_from_the_exported_files(options, suffix, make_photos, cli):
    dataset = f"folder:{make_photos('photos', noise=70)}"
    options = options | {"backbone": "conv4", "seed": 3}
    settings = {"backbone.size": 16, "backbone.epochs": 1}
    if options["protocol"] == "kshot":
        options["backbone"] = api.export(
            "backbone", dataset, output="b.safetensors", backbone="conv4", queries=2, settings=settings
        )
    stored = run_one("nearest_mean", dataset, settings=settings, **options)
    arguments = ["--dataset", dataset, *(f"--{k}={v}" for k, v in options.items())]
    arguments += [f"--set={key}={value}" for key, value in settings.items()]
    for kind, name in (("features", "f.npz"), ("episodes", f"e.{suffix}")):
        assert cli("export", kind, "--output", name, *arguments).returncode == 0

    arrays, scores = np.load("f.npz"), []
    episodes = pd.read_csv("e.csv") if suffix == "csv" else pd.read_parquet("e.parquet")
    assert list(episodes.columns[:5]) == ["episode", "role", "label", "class", "id"]
    assert all(Path("photos", name).is_file() and name.startswith(of) for name, of in episodes[["id", "class"]].values)
    features = dict(zip(arrays["ids"], arrays["features"].astype(float), strict=True))
    for _, episode in episodes.groupby("episode"):
        support, queries = (episode[episode.role == role] for role in ("support", "query"))
        means = np.stack([np.mean([features[i] for i in rows.id], 0) for _, rows in support.groupby("label")])
        guesses = [np.square(means - features[i]).sum(1).argmin() for i in queries.id]
        scores.append(100 * np.mean(guesses == queries.label))
    assert scores == pytest.approx([score for figure in stored.figures for score in figure.scores], abs=1e-3)
    assert 20 < np.mean(scores) < 99


def test_exported_features_are_a_data_set_with_the_same_split():
    options = {"protocol": "lowshot", "shots": 1}
    path = api.export("features", blobs(), output="blobs.npz")
    assert np.load(path)["features"].shape == (28 * 28, 16)
    again = run_one("nearest_mean", f"features:{path}", **options)
    assert [f.ways for f in again.figures] == [f.ways for f in run_one("nearest_mean", blobs(), **options).figures]


def test_an_export_never_replaces_a_file_unasked_or_an_input(table):
    dataset = f"features:{table}"
    Path("mine.csv").write_text("mine")
    before = table.read_bytes()
    for output, force, message in (("mine.csv", False, "exists"), (table, True, "one of the inputs")):
        with pytest.raises(UserError, match=message):
            api.export("episodes", dataset, output=output, force=force)
    assert (table.read_bytes(), Path("mine.csv").read_text()) == (before, "mine")
    with pytest.raises(UserError, match="not trained here"):
        api.export("backbone", dataset, output="b.safetensors")


def test_a_class_s_name_is_no_formula_in_exported_episodes(make_frame):
    make_frame().assign(label=lambda frame: "=" + frame.label).to_csv("table.csv")
    api.export("episodes", "features:table.csv", output="e.csv", episodes=2)
    assert pd.read_csv("e.csv")["class"].str.startswith("'=café").all()
