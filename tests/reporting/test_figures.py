from pathlib import Path

import matplotlib
import pytest

from benchmark.reporting import canvas, paper, plots
from benchmark.reporting.api import figures
from benchmark.reporting.boards import boards_of

TRAINING = {"kept": 50, "scores": {"0": 30, "100": 35, "50": 40}, "losses": {"50": 2.0, "100": 1.5}}


def test_every_figure_is_written_small(runs):
    for method in ("pn", "pn_g", "pn_gaussian"):
        clouds = runs.clouds(["cat", "dog"]) if method == "pn_g" else []
        runs.lowshot(method, clouds=clouds, dataset="../up", validation=[TRAINING])
    paths = figures()
    names = ("figure3_prior", "figure4_gain", "figure5_methods", "figure6_ablations", "figure7_tsne")
    assert {path.name for path in paths} == {
        f"{name}.{suffix}" for name in (*names, "accuracy_against_cost", "training_curves") for suffix in ("png", "pdf")
    }
    assert {path.parent.parent for path in paths} == {Path("results/figures")}
    for path in paths:
        assert path.read_bytes().startswith({".png": b"\x89PNG", ".pdf": b"%PDF"}[path.suffix])
        assert path.stat().st_size < 150_000


def test_missing_runs_are_named_and_bytes_repeat(runs, cli, monkeypatch):
    runs.lowshot("nearest_mean", shots=(1,))
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1")
    done = cli("figures", "--output", "first")
    assert done.returncode == 0
    assert [line.split()[1] for line in done.stderr.splitlines()] == [
        "figure4_gain",
        "figure6_ablations",
        "figure7_tsne",
    ]
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "1000000")
    with matplotlib.rc_context({"axes.facecolor": "red"}):
        again = figures(output="second")
    assert len(again) == 6
    assert [Path(line).read_bytes() for line in done.stdout.splitlines()] == [path.read_bytes() for path in again]


def test_figures_show_the_stored_numbers(runs):
    stored = [runs.lowshot("pn", 38, validation=[TRAINING]), runs.lowshot("pn_g", 41), runs.lowshot("pn_dropout", 37)]
    (board,) = boards_of(stored)

    def points(chart, axis, panel=0):
        lines = [container.lines[0] for container in canvas.drawn(chart, []).axes[panel].containers]
        return [list(getattr(line, f"get_{axis}data")()) for line in lines]

    assert points(paper.gain(board), "y") == [[3, 3]]
    assert points(plots.methods(board), "y") == [[41, 45], [38, 42]]
    assert points(paper.ablations(board), "x") == [[3, -1], [3, -1]]
    assert points(plots.cost(board), "x") == [[41, 38, 37]]
    assert points(paper.prior(board), "y")[0] == [40, 50, 45]
    assert points(plots.training(board), "x") == [[0, 50, 100], [50]]
    assert points(plots.training(board), "y") == [[30, 40, 35], [40]]
    assert points(plots.training(board), "y", panel=1) == [[2.0, 1.5]]


def test_the_users_rows_are_drawn_among_ours(runs, ours):
    reference = [ours.kshot(f"method{number}", 50 + number) for number in range(12)]
    (board,) = boards_of([runs.kshot("mine", 10)], reference)
    assert "mine [yours]" in [series.label for series in plots.methods(board).legend]
    assert {path.stem for path in figures(reference=True)} == {"methods_by_shots", "accuracy_against_cost"}


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("draw", [plots.methods, paper.hallucinations])
def test_names_stay_text(runs, hostile, draw):
    (board,) = boards_of([runs.lowshot(name, clouds=runs.clouds(hostile), shots=(1,)) for name in hostile])
    chart = draw(board)
    canvas.files_of(chart, hostile)  # Fails if a name is read as a formula.
    assert set(hostile) <= {text.get_text() for text in canvas.drawn(chart, []).subfigs[0].legends[0].get_texts()}
