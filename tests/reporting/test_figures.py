from pathlib import Path

import matplotlib
import matplotlib.style
import pytest

from benchmark.reporting import plots, tsne
from benchmark.reporting.api import figures
from benchmark.reporting.boards import boards_of
from benchmark.reporting.canvas import STYLE, encoded


def test_every_figure_is_written_small(runs):
    for method in ("pn", "pn_g", "pn_gaussian"):
        runs.lowshot(method, clouds=runs.clouds(["cat", "dog"]) if method == "pn_g" else [], dataset="../up")
    paths = figures()
    names = ("figure3_prior", "figure4_gain", "figure5_methods", "figure6_ablations", "figure7_tsne")
    assert {path.name for path in paths} == {
        f"{name}.{suffix}" for name in (*names, "accuracy_against_cost") for suffix in ("png", "pdf")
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
    (board,) = boards_of([runs.lowshot("pn", 38), runs.lowshot("pn_g", 41), runs.lowshot("pn_dropout", 37)])

    def lines(figure):
        return [container.lines[0] for container in figure.axes[0].containers]

    assert [list(line.get_ydata()) for line in lines(plots.gain(board))] == [[3, 3]]
    assert [list(line.get_ydata()) for line in lines(plots.methods(board))] == [[41, 45], [38, 42]]
    assert [list(line.get_xdata()) for line in lines(plots.ablations(board))] == [[3, -1], [3, -1]]
    assert list(lines(plots.cost(board))[0].get_xdata()) == [41, 38, 37]
    assert list(plots.prior(board).axes[0].lines[0].get_ydata()) == [40, 50, 45]


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.parametrize("draw", [plots.methods, tsne.hallucinations])
def test_names_stay_text(runs, hostile, draw):
    (board,) = boards_of([runs.lowshot(name, clouds=runs.clouds(hostile), shots=(1,)) for name in hostile])
    with matplotlib.style.context(["default", STYLE]):
        figure = draw(board)
        encoded(figure, "png")  # Fails if a name is read as a formula.
    assert set(hostile) <= {text.get_text() for text in figure.subfigs[0].legends[0].get_texts()}
