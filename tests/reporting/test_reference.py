"""`--reference`: the user's rows among those that ship with the package."""

import shutil

import pytest

from benchmark.reporting.api import compare, leaderboard


@pytest.fixture(autouse=True)
def _shipped(ours):
    for dataset in ("toy", "other"):
        ours.episodic("pn", [40, 60], dataset=dataset)
        ours.episodic("mn", [30, 50], dataset=dataset)


def rows(*results, **filters):
    frame = leaderboard(*results, reference=True, **filters)
    return frame[["dataset", "method", "mean", "seeds", "yours"]].to_numpy().tolist()


def test_the_users_rows_are_marked_and_paired_on_their_own_boards(runs, cli):
    runs.episodic("mine", [41, 61], environment={"device": "cpu", "precision": "bfloat16", "threads": 7})
    assert rows() == [["toy", "mine", 51, 1, True], ["toy", "pn", 50, 1, False], ["toy", "mn", 40, 1, False]]
    assert rows(dataset="other", method="pn") == [["other", "pn", 50, 1, False]]
    assert rows(method="pn") == [["toy", "pn", 50, 1, False]]
    assert "mine [yours]" in cli("leaderboard", "--reference").stdout
    assert "yours" not in cli("leaderboard").stdout
    found = compare("mine", "pn", reference=True)
    assert found[["difference", "ci95", "paired", "verdict"]].to_numpy().tolist() == [[1, 0, True, "A is better"]]
    assert compare("pn", "mn", reference=True).dataset.tolist() == ["toy"]
    assert "--reference adds" in cli("compare", "mine", "pn").stderr


def test_with_no_runs_every_shipped_board_is_shown(cli):
    assert len(rows()) == 4
    assert "--reference" in cli("leaderboard").stderr


def test_a_checkout_counts_no_run_twice(runs, ours, cli):
    expected = rows()
    shutil.copytree(ours.folder, runs.folder)
    assert rows() == rows(ours.folder) == expected
    assert "not marked" in cli("leaderboard", "--reference", "--results", ours.folder).stderr


def test_a_run_of_a_shipped_row_neither_blends_nor_hides(runs, cli):
    runs.episodic("pn", [10, 10], seed=0)
    runs.episodic("pn", [20, 20], seed=1)
    assert rows(method="pn") == [["toy", "pn", 50, 1, False], ["toy", "pn", 15, 2, True]]
    assert compare("pn[yours]", "pn", reference=True).difference.tolist() == [-40]
    assert "This board also has pn [yours]." in cli("compare", "pn", "mn", "--reference").stdout
    assert leaderboard(reference=True, summary=True, method="pn").toy.tolist() == [50, 15]


def test_runs_that_meet_no_shipped_board_are_told_so(runs, cli):
    runs.episodic("mine", [41, 61], features_fingerprint="another backbone")
    done = cli("leaderboard", "--reference")
    assert "mine" in done.stdout
    assert "No reference run met the same tasks" in done.stderr
