"""One table across data sets: they are its columns, and backbones are its groups of rows."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchmark.reporting import layout, meta_dataset, names, remarks
from benchmark.reporting.across import Entrant, Place, entrants
from benchmark.reporting.boards import Board, grouped, split_of
from benchmark.reporting.records import Record, about_rows, rounded
from benchmark.reporting.rows import Slot, recency
from benchmark.reporting.table import GAP, Column, Table
from benchmark.reporting.view import View
from benchmark.result import Result
from benchmark.runtime.digest import digest


@dataclass(frozen=True)
class _Group:
    """One backbone's boards, by their tasks."""

    boards: dict[str, Board]
    entrants: list[Entrant]
    #: What its methods were trained on, unless that is each data set itself.
    trained_on: tuple[str, ...]
    #: Tells it from another group of the same backbone.
    suffix: str

    @property
    def board(self) -> Board:
        return next(iter(self.boards.values()))


class Summary:
    def __init__(self, boards: Sequence[Board], view: View) -> None:
        self.view = view
        self.boards = sorted((board for board in boards if self._slots(board)), key=_column_order)
        self._tasks = {_tasks_of(same[0].run): same for same in grouped(self.boards, lambda b: _tasks_of(b.run))}
        self._columns = [
            (tasks, slot)
            for tasks, same in self._tasks.items()
            for slot in sorted({slot for board in same for slot in self._slots(board)}, key=same[0].column_order)
        ]
        self._is_official = all(meta_dataset.is_source(board.run) for board in self.boards)
        self._groups = self._group()

    def table(self) -> Table:
        view, headings = self.view, self._headings()
        members = [(group, entrant) for group in self._groups for entrant in group.entrants]
        everyone, digits = [entrant for _, entrant in members], min(map(layout.digits_of, self.boards))
        columns = []
        for tasks, slot in self._columns:
            entries = [
                layout.entry_at(entrant, Place(group.boards[tasks], slot), digits) if tasks in group.boards else GAP
                for group, entrant in members
            ]
            name = self._slot_name(slot)
            columns.append(Column(headings[tasks], name, entries) if name else Column("", headings[tasks], entries))
        columns += layout.standing_columns(everyone, "", digits, view)
        lines = [
            line
            for group in self._groups
            for line in layout.lines_of([list(e.rows.values()) for e in group.entrants], view, self._section(group))
        ]
        titles, protocols = {b.run.scoring.title for b in self.boards}, {b.run.protocol for b in self.boards}
        title = ", ".join(["Summary across data sets", *next((s for s in (titles, protocols) if len(s) == 1), ())])
        footnotes = [*self._footnotes(headings, everyone), *layout.version_note(everyone, lines)]
        table = Table(title, lines, columns, self._notes(headings), footnotes)
        return layout.finished(table, view, (e.cost for e in everyone), (e.cells.values() for e in everyone))

    def records(self) -> list[Record]:
        """One for each line of the table."""
        headings, counts = self._headings(), Counter(tasks for tasks, _ in self._columns)
        records = []
        for group in self._groups:
            for entrant in group.entrants:
                record: Record = {
                    "backbone": group.board.run.backbone,
                    "views": max(row.run.views for row in entrant.rows.values()),
                    "track": "+".join(sorted({board.run.track for board in entrant.rows})),
                    "method": entrant.row.method,
                }
                standing = {"mean": rounded(entrant.mean), "average_rank": rounded(entrant.rank)}
                rest = standing | about_rows(list(entrant.rows.values()))
                rest |= {"trained_on": "+".join(group.trained_on), "boards": " ".join(b.id for b in entrant.rows)}
                if self.view.times:
                    cost = entrant.cost
                    rest["training_seconds"] = cost and rounded(cost.training)
                    rest |= {"evaluation_seconds": cost and rounded(cost.evaluation), "time_unit": cost and cost.unit}
                for tasks, slot in self._columns:
                    name = f"{headings[tasks]} {self._slot_name(slot)}" if counts[tasks] > 1 else headings[tasks]
                    name += " (data set)" * (name in record or name in rest)
                    cell = entrant.cells.get(Place(group.boards[tasks], slot)) if tasks in group.boards else None
                    record[name] = cell and rounded(cell.estimate.mean)
                    record[f"{name} ci95"] = cell and rounded(cell.estimate.ci95)
                records.append(record | rest)
        return records

    def _slots(self, board: Board) -> list[Slot]:
        """The metric that ranks the board, unless others were asked for."""
        slots = self.view.main_slots(board)
        return board.columns(slot for slot in slots if self.view.metrics or slot.metric == slots[0].metric)

    def _group(self) -> list[_Group]:
        """Backbones of one name go together, even if each data set trained its own."""
        runs = [board.run for board in self.boards]
        travelled = {(run.backbone_fingerprint, *run.trained_on) for run in runs if run.trained_on != [run.dataset]}

        def trained_on(board: Board) -> tuple[str, ...]:
            run = board.run
            return tuple(run.trained_on) if (run.backbone_fingerprint, *run.trained_on) in travelled else ()

        def backbone(board: Board) -> tuple[str, tuple[str, ...]]:
            return board.run.backbone, trained_on(board)

        def by_tasks(boards: Sequence[Board]) -> list[list[Board]]:
            return grouped(boards, lambda board: _tasks_of(board.run))

        families = []
        for named in grouped(sorted(self.boards, key=backbone), backbone):
            has_variants = any(len({board.views for board in same}) > 1 for same in by_tasks(named))
            families += grouped(named, lambda board: board.views) if has_variants else [named]
        groups = []
        for family in families:
            # Of two boards for one column, the one last run fills it; the other stands alone.
            rivals = [sorted(same, key=_latest, reverse=True) for same in by_tasks(family)]
            sets = [([same[0] for same in rivals], "")]
            sets += [([board], f"board {board.id}") for same in rivals for board in same[1:]]
            for boards, suffix in sets:
                places = [Place(board, slot) for board in boards for slot in self._slots(board)]
                found = entrants(places, len(places) == len(self._columns), official=self._is_official)
                groups.append(_Group({_tasks_of(b.run): b for b in boards}, found, trained_on(boards[0]), suffix))
        return groups

    def _data(self, name: str) -> str:
        return names.dataset(name) if self.view.paper else name

    def _headings(self) -> dict[str, str]:
        """The data set's name, and as much more as tells it from its namesakes."""
        runs = {tasks: same[0].run for tasks, same in self._tasks.items()}
        headings = {tasks: self._data(run.dataset) for tasks, run in runs.items()}
        details: list[Callable[[Result], str]] = [
            lambda run: run.scoring.title,
            split_of,
            lambda run: _tasks_of(run)[:6],
        ]
        for detail in details:
            for namesakes in grouped(runs, headings.__getitem__):
                if len({detail(runs[tasks]) for tasks in namesakes}) > 1:
                    headings |= {tasks: f"{headings[tasks]} ({detail(runs[tasks])})" for tasks in namesakes}
        return headings

    def _slot_name(self, slot: Slot) -> str:
        metric = names.metric(slot.metric) if self.view.paper else slot.metric
        shots = "" if slot.shots is None else layout.shots_name(slot.shots)
        has_several = bool(self.view.metrics) and len({each.metric for _, each in self._columns}) > 1
        return f"{metric} {shots}".strip() if has_several else shots

    def _section(self, group: _Group) -> str:
        boards, name = list(group.boards.values()), group.board.run.backbone
        parts = [names.backbone(name) if self.view.paper else name]
        parts.append(self._where(boards, lambda board: f"{board.views} views" * (board.views > 1)))
        parts.append(self._where(boards, lambda board: f"{board.run.track} track"))
        parts += [f"trained on {' + '.join(map(self._data, group.trained_on))}"] * bool(group.trained_on)
        return ", ".join(filter(None, [*parts, group.suffix]))

    def _where(self, boards: Sequence[Board], fact: Callable[[Board], str]) -> str:
        """A fact of all the boards, or else of each with its data sets."""
        kinds = grouped(boards, fact)
        if len(kinds) == 1:
            return fact(boards[0])
        data = [" and ".join(dict.fromkeys(self._data(board.run.dataset) for board in same)) for same in kinds]
        return ", ".join(
            f"{fact(same[0])} on {where}" for same, where in zip(kinds, data, strict=True) if fact(same[0])
        )

    def _notes(self, headings: dict[str, str]) -> list[str]:
        notes = [remarks.VALIDATION_WARNING] * any(split_of(board.run) != "test" for board in self.boards)
        tracks = {board.run.track for board in self.boards}
        notes += [f"{name.capitalize()} track: {text}." for name, text in remarks.TRACKS.items() if name in tracks]
        own = (f"{headings[_tasks_of(board.run)]}: {note}" for board in self.boards for note in board.notes)
        return [*notes, *dict.fromkeys(own)]

    def _footnotes(self, headings: dict[str, str], everyone: Sequence[Entrant]) -> list[str]:
        def measure(tasks: str) -> str:
            run, metric = self._tasks[tasks][0].run, names.metric if self.view.paper else str
            metrics = ", ".join(dict.fromkeys(metric(slot.metric) for each, slot in self._columns if each == tasks))
            tasks = f" ({run.scoring.title})" * any(b.run.scoring.title != run.scoring.title for b in self.boards)
            return f"{metrics}{tasks} in percent ± {remarks.interval_note(run)}."

        kinds = grouped(self._tasks, measure)
        starts = [f"{', '.join(headings[tasks] for tasks in same)}: " * (len(kinds) > 1) for same in kinds]
        footnotes = [start + measure(same[0]) for start, same in zip(starts, kinds, strict=True)]
        rule = "Meta-Dataset's rule" if self._is_official else "a paired test"
        footnotes.append(f"Ranks are within each group of rows, with ties by {rule}. Data sets weigh the same.")
        if any(entrant.mean is None for entrant in everyone):
            footnotes.append("A mean needs every column; an average rank needs every column that the group has.")
        return footnotes


def _tasks_of(run: Result) -> str:
    return digest(run.dataset, run.data_fingerprint, run.protocol, run.protocol_settings, run.scoring.version)


def _column_order(board: Board) -> tuple[int, str, str, str]:
    run = board.run
    place = meta_dataset.SOURCES.index(run.dataset) if meta_dataset.is_source(run) else -1
    return place, run.dataset, run.scoring.title, _tasks_of(run)


def _latest(board: Board) -> tuple[float, str]:
    return max(recency(row.run) for row in board.rows)
