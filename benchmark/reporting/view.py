"""Which figures of a board to show, and how."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from benchmark.reporting.boards import Board
from benchmark.reporting.rows import Slot


@dataclass(frozen=True)
class View:
    #: These two leave nothing out if they are empty.
    metrics: tuple[str, ...] = ()
    shots: tuple[int, ...] = ()
    times: bool = True
    #: For a paper: readable names, and no word of the command line.
    paper: bool = False

    def admits(self, slot: Slot) -> bool:
        return (not self.shots or slot.shots in self.shots) and matches(self.metrics, slot.metric)

    def every_slot(self, board: Board) -> list[Slot]:
        return [slot for slot in board.slots if self.admits(slot)]

    def main_slots(self, board: Board) -> list[Slot]:
        """The headline metrics, unless others were asked for."""
        return [slot for slot in (board.slots if self.metrics else board.headline) if self.admits(slot)]


def matches(patterns: Sequence[str], *names: str) -> bool:
    """No pattern matches everything. A name with wildcards in it still matches itself."""
    return not patterns or any(name == pattern or fnmatchcase(name, pattern) for pattern in patterns for name in names)
