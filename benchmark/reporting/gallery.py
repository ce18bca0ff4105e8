"""Which figures a board has, and where they are written."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmark.reporting import paper, plots, remarks
from benchmark.reporting.boards import Board, split_of
from benchmark.reporting.chart import Chart, MissingRuns
from benchmark.reporting.reading import Detail, OnDamage
from benchmark.reporting.rows import UNTRAINED
from benchmark.reporting.selection import Filters, Store
from benchmark.reporting.table import printable
from benchmark.runtime.progress import log
from benchmark.storage.output import write_output

_OF_THE_PAPER: dict[str, Callable[[Board], Chart]] = {
    "figure3_prior": paper.prior,
    "figure4_gain": paper.gain,
    "figure5_methods": plots.methods,
    "figure6_ablations": paper.ablations,
    "figure7_tsne": paper.hallucinations,
}


def charts(board: Board, on_skip: Callable[[str], None]) -> Iterator[tuple[str, Chart]]:
    """By the name of its file."""
    wanted = dict(_OF_THE_PAPER) if paper.NOVEL in board.metrics else {}
    if not wanted and board.shots(board.headline[0].metric):
        wanted["methods_by_shots"] = plots.methods
    wanted["accuracy_against_cost"] = plots.cost
    if any(model.get("scores") for row in board.rows for model in row.models):
        wanted["training_curves"] = plots.training
    for name, draw in wanted.items():
        try:
            yield name, draw(board)
        except MissingRuns as missing:
            on_skip(f"Skipped {name} of {printable(board.title())}: it needs {missing}.")


def write_figures(
    results: Path, filters: Filters, reference: bool, on_damage: OnDamage, output: Path | None, force: bool
) -> Iterator[Path]:
    from benchmark.reporting.canvas import files_of  # matplotlib is slow to import.

    store = Store.read(results, reference, on_damage, Detail.DRAWINGS)
    for board in store.likeliest(store.require(filters)):
        folder = (output or results / "figures").expanduser() / _folder_name(board)
        for name, chart in charts(board, log.warning):
            heading = [board.title(), *remarks.without_advice(board.notes)]
            heading += [remarks.UNTRAINED_NOTE] * any(UNTRAINED in text for text in chart.texts)
            for suffix, content in files_of(chart, heading).items():
                write_output(path := folder / f"{name}.{suffix}", content, force=force, own=rb"\x89PNG|%PDF")
                yield path


def _folder_name(board: Board) -> str:
    """Always with the fingerprint, so that a folder's name does not depend on which other boards exist."""
    run = board.run
    parts = [run.dataset, run.backbone, run.protocol, *(["validation"] if split_of(run) != "test" else []), board.id]
    return "-".join(re.sub(r"\W", "_", part, flags=re.ASCII)[:50] for part in parts)
