import subprocess
import sys
from pathlib import Path

import pytest

from benchmark.errors import UserError
from benchmark.reporting.api import leaderboard
from benchmark.reporting.frames import long_frame
from benchmark.result import About, Figure, Scoring
from benchmark.runtime.stopwatch import Seconds


def novel(**filters):
    return leaderboard(metric="novel_top5", shots=1, **filters).set_index("method")


@pytest.mark.parametrize(
    "change",
    [
        {"dataset": "other"},
        {"data_fingerprint": "other"},
        {"features_fingerprint": "other"},
        {"track": "pretrained"},
        {"trained_on": ["other"]},
        {"effects": (0, 1)},
    ],
    ids=lambda change: next(iter(change)),
)
def test_unlike_runs_are_never_ranked_together(runs, cli, change):
    runs.lowshot("pn")
    runs.lowshot("mn", 50, **change)
    assert novel().board.nunique() == 2
    assert novel()["mark"].isna().all()
    titles = [line for line in cli("leaderboard", "--format", "markdown").stdout.splitlines() if line.startswith("## ")]
    assert len(set(titles)) == 2


def test_the_newest_figure_wins_and_older_shots_stay(runs):
    old = runs.lowshot("pn", 30, shots=(1, 5), key="z")
    new = runs.lowshot("pn", 40, shots=(1,), key="a")
    for frame in (long_frame([old, new]), long_frame([new, old]), leaderboard()):
        assert frame[frame.metric == "novel_top5"][["shots", "mean", "seeds"]].to_numpy().tolist() == [
            [1, 40, 1],
            [5, 34, 1],
        ]


def test_seeds_pool_by_the_design_of_their_protocol(runs):
    for seed in (0, 1):
        runs.lowshot("trials", seed=seed)
        runs.episodic("drawn", [40, 60], seed=seed)
        runs.episodic("fixed", [40, 60], seed=seed, fixed=True)
    frame = leaderboard(metric="accuracy,novel_top5", shots=1).set_index("method")
    assert frame.tasks.to_dict() == {"trials": 5, "drawn": 4, "fixed": 2}
    assert frame.ci95.to_dict() == pytest.approx({"trials": 1.963, "drawn": 9.8, "fixed": 13.859}, abs=1e-3)
    assert leaderboard(metric="base_top5").ci95.isna().all()


def test_ties_come_from_the_paired_difference(runs):
    runs.lowshot("best", 40)
    runs.lowshot("always_a_little_behind", 39.5)
    runs.lowshot("noisy", 39, effects=(2, 1, 0, -1, -2))
    assert novel()["mark"].dropna().to_dict() == {"best": "best", "noisy": "tied"}


def test_time_is_for_one_seed_on_the_right_clock(runs):
    for seed in (0, 1):
        for shots in (1, 5):
            runs.lowshot("one_model", shots=(shots,), seed=seed)
            runs.episodic("model_by_shots", [40, 60], shots=shots, seed=seed)
    runs.lowshot("gpu", environment={"device": "cuda"})
    runs.lowshot("gpu", environment={"device": "cuda"})
    frame = leaderboard().drop_duplicates("method").set_index("method")
    assert frame[["training_seconds", "evaluation_seconds", "time_unit"]].T.to_dict("list") == {
        "one_model": [120, 8, "core-seconds"],
        "model_by_shots": [240, 8, "core-seconds"],
        "gpu": [60, 2, "wall seconds"],
    }


def test_filters(runs):
    runs.lowshot("pn", dataset="custom:mine", job={"dataset": "imagenet_lowshot"})
    runs.lowshot("pn_g", backbone="resnet10", features_fingerprint="other", track="pretrained")
    runs.episodic("maml", [40, 60], about=About(groups=["meta"]))
    for filters, methods in [
        ({"dataset": "custom:mine"}, {"pn"}),
        ({"dataset": "imagenet_lowshot"}, {"pn"}),
        ({"method": ["pn", "maml"]}, {"pn", "maml"}),
        ({"method": "pn*"}, {"pn", "pn_g"}),
        ({"method": "paper"}, {"pn", "pn_g"}),
        ({"method": "all"}, {"pn", "pn_g", "maml"}),
        ({"method": "meta"}, {"maml"}),
        ({"backbone": "resnet10"}, {"pn_g"}),
        ({"track": "clean"}, {"pn", "maml"}),
        ({"protocol": "episodic"}, {"maml"}),
        ({"shots": 5}, {"pn", "pn_g"}),
        ({"metric": "accuracy"}, {"maml"}),
    ]:
        assert set(leaderboard(**filters).method) == methods, filters
    with pytest.raises(UserError, match="Did you mean dataset"):
        leaderboard(datasets="toy")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method", "pn,pmn_gg"], "Did you mean pmn_g"),
        (["--metric", "novel_top3"], "Did you mean novel_top"),
        (["--shots", "one"], "whole numbers"),
        (["--shots", "7"], "passes all of the filters"),
        (["--results", "nowhere"], "no results in nowhere"),
        (["--output", "results"], "results"),
    ],
)
def test_a_mistake_gives_one_message(runs, cli, arguments, message):
    runs.lowshot("pn")
    runs.lowshot("pmn_g")
    done = cli("leaderboard", *arguments)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


@pytest.mark.parametrize("damage", [lambda text: text[:200], lambda text: text.replace("[38.0,", "[", 1)])
def test_a_damaged_file_is_named_and_hides_nothing(runs, cli, damage):
    runs.lowshot("sound")
    path = runs.path(runs.lowshot("broken"))
    path.write_text(damage(path.read_text()))
    done = cli("leaderboard")
    assert done.returncode == 2
    assert path.name in done.stderr
    assert "sound" in done.stdout
    with pytest.warns(UserWarning, match=path.name):
        assert set(leaderboard().method) == {"sound"}


def test_a_later_format_asks_for_an_upgrade(runs, cli):
    runs.path(runs.lowshot("pn")).write_text('{"format_version": 99, "figures": {}}')
    assert "upgrade lowshot-bench" in cli("leaderboard").stderr


def test_text_formats_import_no_heavy_library(runs):
    runs.lowshot("pn")
    script = """
import sys
from benchmark.cli.app import app
for format in ("table", "markdown", "csv", "json", "latex"):
    app(["leaderboard", "--published", "--format", format, "--output", format], standalone_mode=False)
app(["compare", "--help"], standalone_mode=False)
assert not {"torch", "pandas", "matplotlib", "scipy.stats", "sklearn"} & sys.modules.keys()
import benchmark.reporting.api, benchmark.reporting.canvas, benchmark.reporting.page
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
    assert "pn" in Path("latex").read_text()


def test_machines_part_no_boards_and_are_shown_with_the_times(runs, cli):
    runs.lowshot("pn")
    runs.lowshot("mn", environment={"device": "cuda", "hardware": "a GPU", "precision": "bfloat16", "threads": 8})
    assert novel().board.nunique() == 1
    assert novel().loc["mn", ["device", "precision"]].tolist() == ["cuda", "bfloat16"]
    assert "(1) a GPU, bfloat16; (2) a CPU, float32, 2 threads." in " ".join(cli("leaderboard").stdout.split())
    assert "GPU" not in cli("leaderboard", "--no-times").stdout


def test_a_protocol_is_known_by_its_scoring_alone(runs, cli):
    scoring = Scoring(version="abc", title="my tasks", headline=["recall"], interval="trials", tasks=2)
    figures = [Figure(metric=metric, ways=None, shots=None, scores=[40, 50]) for metric in ("accuracy", "recall")]
    for dataset in ("omniglot", "dtd"):
        runs.add("pn", figures, dataset=dataset, protocol="variable", protocol_settings={}, scoring=scoring)
    text = cli("leaderboard").stdout
    assert all(part in text for part in ("clean track, my tasks", "recall", "45.0 ±63.5"))
    assert "meta_dataset" not in text
    assert " accuracy" not in text


def test_transductive_rows_are_ranked_apart(runs, cli):
    for method, level in (("pn", 40), ("mn", 30), ("tim", 60), ("pt_map", 35)):
        runs.lowshot(method, level, transductive=method in ("tim", "pt_map"))
    assert novel()["mark"].dropna().to_dict() == {"pn": "best", "tim": "best"}
    assert list(novel().index) == ["pn", "mn", "tim", "pt_map"]


def test_only_columns_with_figures_are_shown(runs, cli):
    runs.episodic("nearest_mean", [40, 60], training_seconds=Seconds())
    assert "| method | accuracy<br>1-shot | core-seconds<br>eval |" in cli("leaderboard", "--format", "markdown").stdout


def test_views_are_shown(runs, cli):
    runs.lowshot("pn", views=6)
    runs.lowshot("pn", features_fingerprint="one view")
    assert sorted(novel().views) == [1, 6]
    text = cli("leaderboard").stdout
    assert "toy, conv4 backbone, 6 views, clean track" in text
    assert "toy, conv4 backbone, clean track" in text
    assert "-- conv4, 6 views, clean track --" in cli("leaderboard", "--summary").stdout


def test_validation_runs_stay_out_of_the_way(runs, cli):
    runs.lowshot("pn", 70, split="val")
    assert "VALIDATION" in cli("leaderboard").stdout
    runs.lowshot("pn", 40)
    for more in ([], ["--summary"], ["--format", "html"]):
        done = cli("leaderboard", *more)
        assert "70.0" not in done.stdout
        assert "--split val shows them" in done.stderr
    assert novel(split="val")["mean"].tolist() == [70]
    assert novel(split="test,val")["mean"].tolist() == [40, 70]
    assert not cli("leaderboard", "--split", "test").stderr
