"""Records as pandas frames."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from benchmark.reporting.boards import boards_of
from benchmark.reporting.records import COLUMNS, FIGURE_COLUMNS, Block, Record, long_form
from benchmark.reporting.view import View
from benchmark.result import Result

# Without these, a column with gaps would turn into floats or objects.
_TYPES = {
    **dict.fromkeys(("ways", "shots", "tasks", "seeds", "views", "candidates", "other_versions"), "Int64"),
    **dict.fromkeys(("mean", "ci95", "average_rank"), "float64"),
}


def long_frame(results: Sequence[Result]) -> pd.DataFrame:
    """One row for each figure, in percent, with seeds pooled."""
    return frame_of_blocks(long_form(boards_of(results), View()))


def frame_of_blocks(blocks: Sequence[Block]) -> pd.DataFrame:
    shared = frame([block.shared for block in blocks], [name for name in COLUMNS if name not in FIGURE_COLUMNS])
    repeated = shared.iloc[shared.index.repeat([len(block.figures) for block in blocks])].reset_index(drop=True)
    figures = frame([figure for block in blocks for figure in block.figures], FIGURE_COLUMNS)
    return pd.concat([repeated, figures], axis=1)[list(COLUMNS)]


def frame(records: Sequence[Record] | Sequence[tuple[Any, ...]], columns: Sequence[str]) -> pd.DataFrame:
    types = {name: kind for name, kind in _TYPES.items() if name in columns}
    return pd.DataFrame(list(records), columns=list(columns)).astype(types)
