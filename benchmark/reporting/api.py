"""`leaderboard`, `compare` and `figures` as functions.

A filter is a name, names with commas, or a list; names may hold wildcards. `reference=True` adds the runs that ship
with the package. A damaged result file gives a warning.
"""

import gc
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypedDict, Unpack

import pandas as pd

from benchmark.errors import UserError
from benchmark.reporting import comparison
from benchmark.reporting.frames import frame, frame_of_blocks
from benchmark.reporting.gallery import write_figures
from benchmark.reporting.leaderboard import Leaderboard, Request
from benchmark.reporting.selection import Filters
from benchmark.reporting.summary import Summary

Names = str | Sequence[str] | None


class BoardFilters(TypedDict, total=False):
    dataset: Names
    backbone: Names
    track: Names
    protocol: Names
    split: Names


def leaderboard(
    results: str | Path = "results",
    *,
    method: Names = None,
    shots: int | str | Sequence[int] | None = None,
    metric: Names = None,
    published: bool = False,
    reference: bool = False,
    summary: bool = False,
    times: bool | None = None,
    **filters: Unpack[BoardFilters],
) -> pd.DataFrame:
    """One row for each figure, in percent, with seeds pooled. The `summary` has a column for each data set."""
    chosen = Filters.of(shots, metric, method=method, **filters)
    request = Request("csv", reference, summary, published, times)
    with _uncollected():
        found = Leaderboard.read(Path(results), chosen, request, _warn)
        if not summary:
            return frame_of_blocks(found.blocks())
        records = Summary(found.boards, found.view).records()
        return frame(records, list(records[0]))


def compare(
    a: str,
    b: str,
    results: str | Path = "results",
    *,
    shots: int | str | Sequence[int] | None = None,
    metric: Names = None,
    reference: bool = False,
    **filters: Unpack[BoardFilters],
) -> pd.DataFrame:
    """a − b on the same tasks, on each board that has both. A row is named as in `pn[end to end]`."""
    found = comparison.comparisons(a, b, Path(results), Filters.of(shots, metric, **filters), reference, _warn)
    return frame(comparison.records_of(found), comparison.COLUMNS)


def figures(
    results: str | Path = "results",
    output: str | Path | None = None,
    *,
    method: Names = None,
    reference: bool = False,
    force: bool = False,
    **filters: Unpack[BoardFilters],
) -> list[Path]:
    """Write each board's figures under `output`, by default `<results>/figures`. Skipped ones are logged."""
    chosen, folder = Filters.of(method=method, **filters), Path(output) if output else None
    return list(write_figures(Path(results), chosen, reference, _warn, folder, force))


@contextmanager
def _uncollected() -> Iterator[None]:
    """Many runs make millions of objects. Searching them for garbage again and again would double the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _warn(error: UserError) -> None:
    warnings.warn(str(error), stacklevel=2)
