"""What makes a row, and what it says of itself."""

import shlex
from pathlib import Path

import pytest

from benchmark.reporting.api import compare, leaderboard
from benchmark.reporting.commands import commands
from benchmark.reporting.frames import long_frame
from benchmark.reporting.rows import Row
from benchmark.result import Result, result_files

TABLES = [[], ["--summary"], ["--format", "markdown"], ["--format", "html"], ["--format", "latex"]]


def test_versions_are_never_pooled(runs, cli):
    for seed in (0, 1, 2):
        runs.episodic("mine", [4, 4], seed=seed, method_fingerprint="first")
    runs.episodic("mine", [9, 9], shots=5, method_fingerprint="first")
    runs.episodic("mine", [71, 71], method_fingerprint="second")
    assert leaderboard()[["mean", "seeds", "version", "other_versions"]].to_numpy().tolist() == [[71, 1, "second", 1]]
    assert "mine: the version last run is shown; 1 other is stored." in cli("leaderboard").stdout


def test_the_version_last_run_wins_however_old_its_file(runs):
    first = runs.episodic("mine", [71, 71], method_fingerprint="first")
    second = runs.episodic("mine", [4, 4], method_fingerprint="second")
    again = first.model_copy(update={"ran": second.ran.replace(year=2030)})
    again.save(runs.path(again))
    assert leaderboard()["mean"].tolist() == long_frame([again])["mean"].tolist() == [71]


@pytest.mark.parametrize(
    "change",
    [{"overrides": {"a": "1"}}, {"tuned": {"a": ["1", "2"]}}, {"uses": ["class names"]}, {"end_to_end": True}],
    ids=lambda change: next(iter(change)),
)
def test_options_make_rows_of_their_own(runs, change):
    runs.episodic("mine", [10, 10])
    runs.episodic("mine", [20, 20], seed=1, **change)
    assert leaderboard()["mean"].tolist() == [20, 10]


def test_help_and_untrained_weights_show_everywhere(runs, cli):
    runs.episodic("helped", [20, 20], uses=["class names"], validation=[{"kept": 50}])
    runs.episodic("idle", [10, 10], validation=[{"kept": 50}, {"kept": 0}])
    for more in TABLES:
        text = cli("leaderboard", *more).stdout.replace(r"$^\dagger$", "†")
        assert all(part in text for part in ("class names", "idle†", "untrained weights")), more
        assert "]†" not in text
    assert leaderboard()[["uses", "untrained"]].to_numpy().tolist() == [["class names", False], ["", True]]
    assert compare("helped", "idle")[["a", "untrained_b"]].to_numpy().tolist() == [["helped [class names]", True]]
    assert "B is idle†" in cli("compare", "helped", "idle").stdout


def test_a_search_says_what_it_chose_and_from_how_many(runs, cli):
    for seed, rate in enumerate(["0.1", "1", "1"]):
        search = {"chosen": {"learner.rate": rate}, "candidates": [50, 60, 55]}
        runs.episodic("mine", [40, 60], seed=seed, tuned={"learner.rate": ["0.1", "1", "10"]}, validation=[search])
    for more in TABLES:
        text = " ".join(cli("leaderboard", *more).stdout.replace(r"$\times$", "×").split())
        assert "chose learner.rate=1 (2×), learner.rate=0.1 (1×) from 3 candidates" in text, more
    assert leaderboard()[["tuned", "candidates"]].to_numpy().tolist() == [["learner.rate=0.1,1,10", 3]]


def test_a_rows_command_is_quoted_and_pools_seeds(runs):
    job = {"method": "mine", "dataset": "folder:my photos; rm", "shots": [1, 5], "end_to_end": True, "ways": None}
    job |= {"settings": {"a": "$x", "b": "1,2"}, "tune": {"c": ["1", "2"]}, "plugins": ["a.py", "it's.py"]}
    row = Row(runs.episodic("mine", [1, 2], seed=seed, job=job | {"seed": seed}) for seed in (2, 0))
    assert list(map(shlex.split, commands([row]))) == [
        [
            *("lowshot-bench", "run", "--method", "mine", "--dataset", "folder:my photos; rm", "--shots", "1,5"),
            *("--end-to-end", "--set", "a=$x", "--set", "b=1,2", "--tune", "c=1,2"),
            *("--plugin", "a.py", "--plugin", "it's.py", "--seed", "0,2"),
        ]
    ]


def test_a_real_runs_command_gives_the_table_that_the_leaderboard_shows(run, cli):
    first = run("--method", "logreg", "--seed", "0,1", "--tune", "learner.weight_decay=0.01,1")
    assert "from 2 candidates" in " ".join(first.stdout.split()), first.stderr
    assert first.stdout == cli("leaderboard").stdout
    (command,) = commands([Row(map(Result.load, result_files(Path("results"))))])
    assert cli(*shlex.split(command)[1:], "--results", "again").returncode == 0
    assert leaderboard("again")["mean"].tolist() == leaderboard()["mean"].tolist()
