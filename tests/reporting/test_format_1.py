"""`format_1/` has one file of each kind that release 0.1.0 wrote, and the long form that it made of them."""

from pathlib import Path

import pandas as pd

from benchmark.reporting.api import leaderboard

FOLDER = Path(__file__).with_name("format_1")


def test_the_figures_are_those_of_the_release(cli):
    cli("leaderboard", "--results", FOLDER, "--format", "csv", "--output", "now.csv")
    then, now = (pd.read_csv(path, dtype=str) for path in (FOLDER / "figures.csv", "now.csv"))
    assert len(then) > 100
    assert sorted(now[then.columns].fillna("").to_numpy().tolist()) == sorted(then.fillna("").to_numpy().tolist())


def test_groups_views_and_untrained_weights_are_known():
    assert set(leaderboard(FOLDER, method="paper").method) == {"pmn", "pn"}
    frame = leaderboard(FOLDER)
    assert set(frame[frame.untrained].method) == {"pmn"}
    assert set(frame[frame.views == 6].method) == {"pt_map"}
