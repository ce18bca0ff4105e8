import re

from benchmark.reporting.api import leaderboard
from benchmark.reporting.meta_dataset import SOURCES


def titles(cli, *more):
    return re.findall(r"^## (.*?), ", cli("leaderboard", "--published", "--format", "markdown", *more).stdout, re.M)


def test_they_are_apart_and_unmarked(runs, cli):
    runs.lowshot("pn", 20)
    runs.lowshot("pmn_g", 30)
    assert "45.8" not in cli("leaderboard").stdout
    measured, table = cli("leaderboard", "--published", "--format", "markdown").stdout.split("## Published figures: ")
    assert "45.8" not in measured
    assert "**30.0**" in measured
    assert "| pmn_g (1) | 45.8 | 57.8 | 69.0 | 74.3 | 77.4 |" in table
    assert not re.search(r"\*\d", table)


def test_they_need_no_runs():
    frame = leaderboard(published=True)
    assert frame.published.all()
    assert set(frame.track) == {"published"}
    assert frame["mark"].isna().all()
    assert frame.source.str.contains("Table 1").sum() == 12 * 15
    snail = leaderboard(published=True, dataset="mini_imagenet", method="snail", shots=1)
    assert snail[["backbone", "mean", "ci95"]].to_numpy().tolist() == [["resnet", 55.71, 0.99]]


def test_they_follow_their_board(runs, cli):
    runs.kshot("gda", 60, dataset="eurosat")
    runs.episodic("pn", [80, 90], dataset="mini_imagenet")
    runs.episodic("pn", [80, 90], dataset="mini_imagenet", features_fingerprint="other")
    runs.variable("pn", "omniglot", 50)
    assert titles(cli) == [
        *("eurosat", "Published figures: eurosat"),
        *("mini_imagenet", "mini_imagenet", "Published figures: mini_imagenet"),
        *("omniglot", "Published figures: omniglot"),
    ]


def test_a_stand_in_gets_those_of_its_protocol_only_when_asked(runs, cli):
    runs.episodic("pn", [80, 90], dataset="mini_imagenet-partial")
    assert "Published figures: " not in cli("leaderboard", "--format", "html").stdout
    assert titles(cli)[1:] == ["Published figures: mini_imagenet", "Published figures: omniglot_runs"]


def test_meta_datasets_are_whole():
    frame = leaderboard(published=True, dataset="meta_dataset")
    assert frame.ci95.between(0.3, 1.6).all()
    assert all(tuple(rows.dataset) == SOURCES for _, rows in frame.groupby(["method", "notes"]))
    flowers = frame[(frame.method == "pn") & (frame.dataset == "vgg_flower")]
    assert flowers[["mean", "ci95"]].to_numpy().tolist() == [[85.27, 0.77], [86.85, 0.71]]


def test_they_are_of_data_sets_that_can_be_run(cli):
    names = {line.split()[0] for line in cli("list", "datasets").stdout.splitlines() if line}
    assert set(leaderboard(published=True).dataset) <= names
