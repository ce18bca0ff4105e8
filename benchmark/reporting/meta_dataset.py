"""Meta-Dataset's board, which joins the boards of its ten sources."""

from collections.abc import Sequence

from benchmark.reporting.across import Place, entrants
from benchmark.reporting.boards import Board, grouped, tell_apart, title_of
from benchmark.reporting.rows import Slot, recency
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
        self.boards = sorted(boards, key=lambda board: SOURCES.index(board.run.dataset))
        self.run = self.boards[0].run
        self.id, self.suffix = _family(self.run)[:6], ""
        self.notes = [f"{board.run.dataset}: {note}" for board in self.boards for note in board.notes]
        self.missing = [name for name in SOURCES if all(board.run.dataset != name for board in boards)]
        self.places = [Place(board, ACCURACY) for board in self.boards]
        self.entrants = entrants(self.places, not self.missing, is_ranked=not self.missing, official=True)

    def title(self, readable: bool = False) -> str:
        return title_of(NAME, self.boards[0], readable) + self.suffix


def is_source(run: Result) -> bool:
    """Its sampler is the built-in one that varies both ways and shots."""
    if run.dataset not in SOURCES or not isinstance(run.scoring.version, int):
        return False
    return any((figure.metric, figure.shots, figure.ways) == (*ACCURACY, None) for figure in run.figures)


def join_sources(boards: Sequence[Board]) -> list[Board | MetaBoard]:
    """Of several copies of one source, the one with most rows (then the newest) fills its column."""
    joined = []
    for family in grouped((board for board in boards if is_source(board.run)), lambda board: _family(board.run)):
        versions = grouped(family, lambda board: board.run.dataset)
        if len(versions) > 1:
            chosen = [max(same, key=lambda board: (len(board.rows), recency(board.run))) for same in versions]
            joined.append(meta := MetaBoard(chosen))
            meta.notes += [
                f"{board.run.dataset}: the column is board {board.id}; runs on other copies have boards of their own."
                for board, same in zip(chosen, versions, strict=True)
                if len(same) > 1
            ]
    tell_apart(joined)
    taken = {board for meta in joined for board in meta.boards}
    return [*joined, *(board for board in boards if board not in taken)]


def _family(run: Result) -> str:
    tasks = run.protocol, run.protocol_settings, run.scoring.version
    return digest(run.backbone_fingerprint, run.views, run.trained_on, run.track, tasks)
