"""`leaderboard`, `compare` and `figures` as functions.

A filter is a name, names with commas, or a list; names may hold wildcards. A damaged result file gives a warning.
"""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict, Unpack

import pandas as pd

from benchmark.errors import UserError
from benchmark.reporting import comparison, records
from benchmark.reporting.frames import frame
from benchmark.reporting.leaderboard import Leaderboard
from benchmark.reporting.selection import Filters, select
from benchmark.runtime.progress import log

Names = str | Sequence[str] | None


class BoardFilters(TypedDict, total=False):
    dataset: Names
    backbone: Names
    track: Names
    protocol: Names


def leaderboard(
    results: str | Path = "results",
    *,
    method: Names = None,
    shots: int | str | Sequence[int] | None = None,
    metric: Names = None,
    published: bool = False,
    **filters: Unpack[BoardFilters],
) -> pd.DataFrame:
    """One row for each figure, in percent, with seeds pooled."""
    chosen = Filters.of(shots, metric, method=method, **filters)
    return frame(Leaderboard.read(Path(results), chosen, published, _warn).records(), records.COLUMNS)


def compare(
    a: str,
    b: str,
    results: str | Path = "results",
    *,
    shots: int | str | Sequence[int] | None = None,
    metric: Names = None,
    **filters: Unpack[BoardFilters],
) -> pd.DataFrame:
    """a − b on the same tasks, on each board that has both. A row is named as in `pn[end to end]`."""
    chosen = Filters.of(shots, metric, **filters)
    found = comparison.comparisons(a, b, select(Path(results), chosen, _warn), chosen.view)
    return frame(comparison.records_of(found), comparison.COLUMNS)


def figures(
    results: str | Path = "results",
    output: str | Path | None = None,
    *,
    method: Names = None,
    **filters: Unpack[BoardFilters],
) -> list[Path]:
    """Write each board's figures under `output`, by default `<results>/figures`. Skipped ones are logged."""
    from benchmark.reporting.gallery import write_figures  # matplotlib and scikit-learn are slow to import.

    boards = select(Path(results), Filters.of(method=method, **filters), _warn, to_draw=True)
    return list(write_figures(boards, Path(output or Path(results) / "figures"), log.warning))


def _warn(error: UserError) -> None:
    warnings.warn(str(error), stacklevel=2)
