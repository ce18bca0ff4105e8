"""Records as pandas frames."""

from collections.abc import Sequence

import pandas as pd

from benchmark.reporting.boards import boards_of
from benchmark.reporting.records import COLUMNS, Record, long_records
from benchmark.reporting.view import View
from benchmark.result import Result

# Without these, a column with gaps would turn into floats or objects.
_TYPES = {
    **dict.fromkeys(("ways", "shots", "tasks", "seeds", "views", "candidates", "other_versions"), "Int64"),
    **dict.fromkeys(("mean", "ci95", "average_rank"), "float64"),
}


def long_frame(results: Sequence[Result]) -> pd.DataFrame:
    """One row for each figure, in percent, with seeds pooled."""
    return frame(long_records(boards_of(results), View()), COLUMNS)


def frame(records: Sequence[Record], columns: Sequence[str]) -> pd.DataFrame:
    types = {name: kind for name, kind in _TYPES.items() if name in columns}
    return pd.DataFrame(list(records), columns=list(columns)).astype(types)
