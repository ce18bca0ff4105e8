"""Which figures a board has, and where they are written."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import matplotlib.style
from matplotlib.figure import Figure

from benchmark.reporting import plots, tsne
from benchmark.reporting.boards import Board, split_of
from benchmark.reporting.canvas import STYLE, MissingRuns, encoded
from benchmark.reporting.table import printable
from benchmark.storage.cache import write_atomically

_ANY_PROTOCOL: dict[str, Callable[[Board], Figure]] = {"accuracy_against_cost": plots.cost}
_BY_PROTOCOL: dict[str, dict[str, Callable[[Board], Figure]]] = {
    "lowshot": {
        "figure3_prior": plots.prior,
        "figure4_gain": plots.gain,
        "figure5_methods": plots.methods,
        "figure6_ablations": plots.ablations,
        "figure7_tsne": tsne.hallucinations,
    },
    "episodic": {"methods_by_shots": plots.methods},
}


def drawn(board: Board, suffixes: Sequence[str], on_skip: Callable[[str], None]) -> Iterator[tuple[str, bytes]]:
    """File names and contents."""
    board.rank_by(board.headline[0])
    for name, draw in (_BY_PROTOCOL.get(board.run.protocol, {}) | _ANY_PROTOCOL).items():
        try:
            with matplotlib.style.context(["default", STYLE]):
                figure = draw(board)
                files = [(f"{name}.{suffix}", encoded(figure, suffix)) for suffix in suffixes]
        except MissingRuns as missing:
            on_skip(f"Skipped {name} of {printable(board.title)}: it needs {missing}.")
        else:
            yield from files


def write_figures(boards: Sequence[Board], output: Path, on_skip: Callable[[str], None]) -> Iterator[Path]:
    for board in boards:
        folder = output.expanduser() / _folder_name(board)
        for name, content in drawn(board, ("png", "pdf"), on_skip):
            write_atomically(folder / name, content)
            yield folder / name


def _folder_name(board: Board) -> str:
    """Always with the fingerprint, so that a folder's name does not depend on which other boards exist."""
    run = board.run
    parts = [run.dataset, run.backbone, run.protocol, *(["validation"] if split_of(run) != "test" else []), board.id]
    return "-".join(re.sub(r"\W", "_", part, flags=re.ASCII)[:50] for part in parts)
