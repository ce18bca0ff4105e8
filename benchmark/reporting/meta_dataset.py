"""Meta-Dataset's board, which joins the boards of its ten sources."""

from collections.abc import Sequence
from statistics import fmean

from benchmark.reporting import stats
from benchmark.reporting.boards import Board, grouped, tell_apart, title_of
from benchmark.reporting.rows import Cell, Row, Slot
from benchmark.result import Result
from benchmark.runtime.digest import digest

NAME = "meta_dataset"
SOURCES = (
    "ilsvrc_2012",
    "omniglot",
    "aircraft",
    "cu_birds",
    "dtd",
    "quickdraw",
    "fungi",
    "vgg_flower",
    "traffic_sign",
    "mscoco",
)
ACCURACY = Slot("accuracy", None)


class MetaBoard:
    def __init__(self, boards: Sequence[Board]) -> None:
        self.sources = {board.run.dataset: board for board in boards}
        self.run = boards[0].run
        self.id = _family(self.run)[:6]
        self.title = title_of(NAME, self.run)
        self.notes = [f"{board.run.dataset}: {note}" for board in boards for note in board.notes]
        #: By label, then by source.
        self.rows: dict[str, dict[str, Row]] = {}
        for board in boards:
            for row in board.column(ACCURACY):
                self.rows.setdefault(row.label, {})[board.run.dataset] = row
        # Only complete rows take places, so that every average is over the same field.
        complete = [label for label, rows in self.rows.items() if len(rows) == len(SOURCES)]
        places = [stats.ranks({label: self.cell(label, name).estimate for label in complete}) for name in SOURCES]
        self.average_rank = {label: fmean(place[label] for place in places) for label in complete}
        self.mean = {label: fmean(self.cell(label, name).estimate.mean for name in SOURCES) for label in complete}
        self.rows = {label: self.rows[label] for label in sorted(self.rows, key=self._standing)}

    def cell(self, label: str, source: str) -> Cell:
        return self.rows[label][source].cells[ACCURACY]

    def _standing(self, label: str) -> tuple[float, float, float, str]:
        return -len(self.rows[label]), self.average_rank.get(label, 0), -self.mean.get(label, 0), label


def is_source(run: Result) -> bool:
    return run.protocol == "variable" and run.dataset in SOURCES


def join_sources(boards: Sequence[Board]) -> list[Board | MetaBoard]:
    """Of several copies of one source, the one with most rows (then the newest) fills its column."""
    sources = [board for board in boards if is_source(board.run) and ACCURACY in board.slots]
    joined = []
    for family in grouped(sources, lambda board: _family(board.run)):
        versions = grouped(family, lambda board: board.run.dataset)
        chosen = [max(same, key=lambda board: (len(board.rows), board.run.created.timestamp())) for same in versions]
        joined.append(meta := MetaBoard(chosen))
        meta.notes += [
            f"{board.run.dataset}: the column is board {board.id}; runs on other copies have boards of their own."
            for board, same in zip(chosen, versions, strict=True)
            if len(same) > 1
        ]
    tell_apart(joined)
    taken = {board for meta in joined for board in meta.sources.values()}
    return [*joined, *(board for board in boards if board not in taken)]


def _family(run: Result) -> str:
    return digest(run.backbone_fingerprint, run.trained_on, run.track, run.protocol_settings)
