"""The Python API: the commands, as functions that return pandas frames."""

from typing import Any


def run(method: Any, dataset: Any = "glyphs", **options: Any) -> Any:
    """Run methods on data sets. Options are those of the `run` command; `settings` is a dict."""
    from benchmark.sweep import sweep

    outcome = sweep(method, dataset, **options)
    if outcome.errors:
        raise outcome.errors[0]
    return outcome.results
