"""Reading a results folder, and choosing runs from it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmark.core.settings import split_list
from benchmark.errors import UserError, listing, unknown_name
from benchmark.reporting import meta_dataset, paper
from benchmark.reporting.boards import Board, boards_of
from benchmark.reporting.view import View, matches
from benchmark.result import Result, result_files

#: For each filter, the names that a run answers to.
_NAMES: dict[str, Callable[[Result], Iterable[str]]] = {
    "dataset": lambda run: (
        run.dataset,
        str(run.job.get("dataset", run.dataset)),
        *([meta_dataset.NAME] if meta_dataset.is_source(run) else []),
    ),
    "method": lambda run: (run.method,),
    "backbone": lambda run: (run.backbone,),
    "track": lambda run: (run.track,),
    "protocol": lambda run: (run.protocol,),
}


@dataclass(frozen=True)
class Filters:
    #: Patterns, by the filters of `_NAMES`.
    names: dict[str, tuple[str, ...]]
    view: View

    @classmethod
    def of(cls, shots: Any = None, metric: Any = None, **names: Any) -> "Filters":
        """Each value is a name, names with commas, or a list of them."""
        for kind in names.keys() - _NAMES.keys():
            raise unknown_name("filter", kind, [*_NAMES, "shots", "metric"])
        if not all(count.isdecimal() for count in _texts(shots)):
            raise UserError(f"--shots {shots}: give whole numbers, as in 1,5.")
        view = View(_texts(metric), tuple(map(int, _texts(shots))))
        return cls({kind: _texts(value) for kind, value in names.items()}, view)

    def admits(self, kind: str, *names: str) -> bool:
        patterns = self.names.get(kind, ())
        groups = [name for pattern in patterns if kind == "method" for name in paper.GROUPS.get(pattern, ())]
        return matches([*patterns, *groups], *names)

    def boards(self, results: Sequence[Result]) -> list[Board]:
        chosen = [run for run in results if all(self.admits(kind, *_NAMES[kind](run)) for kind in self.names)]
        return [board for board in boards_of(chosen) if self.view.every_slot(board)]

    def check(self, results: Sequence[Result], also: Sequence[Mapping[str, Any]] = ()) -> None:
        """A misspelt name must not pass for a run that is missing. `also` has further names, by filter."""
        for kind, patterns in self.names.items():
            known = {name for run in results for name in _NAMES[kind](run)} | {other[kind] for other in also}
            _require(kind, [name for name in patterns if kind != "method" or name not in paper.GROUPS], known)
        if self.view.metrics:
            known = {figure.metric for run in results for figure in run.figures} | {other["metric"] for other in also}
            _require("metric", self.view.metrics, known)


def read(folder: Path, on_damage: Callable[[UserError], None], to_draw: bool = False) -> list[Result]:
    """Every run that can be read. One damaged file does not hide the others."""
    results = []
    for path in result_files(folder.expanduser()):
        try:
            result = _load(path)
        except UserError as error:
            on_damage(error)
        else:
            # Clouds and curves are most of a result's memory, and only figures use them.
            results.append(result if to_draw else result.model_copy(update={"clouds": [], "prior_curves": []}))
    return results


def select(
    folder: Path, filters: Filters, on_damage: Callable[[UserError], None], to_draw: bool = False
) -> list[Board]:
    """The boards that pass the filters; there is at least one."""
    results = read(folder, on_damage, to_draw)
    if not results:
        raise UserError(f"There are no results in {folder}. Make some with `run`, or name a folder with --results.")
    filters.check(results)
    boards = filters.boards(results)
    if not boards:
        found = listing(sorted({run.dataset for run in results}))
        raise UserError(f"No result in {folder} passes all of the filters. It has runs on {found}.")
    return boards


def _load(path: Path) -> Result:
    """Pairing goes by position, so a list of scores must be whole."""
    result = Result.load(path)
    expected = result.protocol_settings.get("trials") or result.protocol_settings.get("episodes")
    for figure in result.figures:
        if expected and len(figure.scores) != expected:
            found = f"{figure.metric} has {len(figure.scores)} scores, not {expected}"
            raise UserError(f"The result file {path} is damaged ({found}).")
    return result


def _require(kind: str, patterns: Iterable[str], known: set[str]) -> None:
    for pattern in patterns:
        if not matches([pattern], *known):
            raise unknown_name(f"{kind} among the results:", pattern, known)


def _texts(value: Any) -> tuple[str, ...]:
    return tuple(map(str, split_list(value) or ()))
