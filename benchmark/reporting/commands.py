"""The commands that reproduce a row."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from benchmark.core.settings import as_text
from benchmark.reporting.boards import grouped
from benchmark.reporting.rows import Row
from benchmark.result import Result

#: These are given once for each value.
_REPEATED = {"settings": "--set", "tune": "--tune", "plugins": "--plugin"}
#: Format 1 stored these whether or not they were given.
_DEFAULTS = {"split": "test", "precision": "auto"}


def commands(rows: Sequence[Row]) -> list[str]:
    """One for all of the runs that differ only in their seed."""
    found = []
    for runs in grouped((run for row in rows for run in row.runs if run.job), _words):
        seeds = ",".join(map(str, sorted({run.seed for run in runs})))
        found.append(shlex.join(["lowshot-bench", "run", *_words(runs[0]), *(["--seed", seeds] * (seeds != "0"))]))
    if found and not all(run.method_fingerprint for row in rows for run in row.runs):
        found.append("# An earlier release made this row. `lowshot-bench rerun` on its file keeps that one's defaults.")
    return found


def _words(run: Result) -> tuple[str, ...]:
    given = {name: value for name, value in run.job.items() if name != "seed" and value != _DEFAULTS.get(name)}
    return tuple(word for name, value in given.items() for word in _option(name, value))


def _option(name: str, value: Any) -> Iterator[str]:
    flag = _REPEATED.get(name, "--" + name.replace("_", "-"))
    if isinstance(value, bool):
        yield from [flag] * value
    elif isinstance(value, Mapping):
        for key, each in value.items():
            yield from (flag, f"{key}={as_text(each)}")
    elif value != []:
        for each in value if name in _REPEATED and isinstance(value, list) else [value]:
            yield from (flag, as_text(each))
