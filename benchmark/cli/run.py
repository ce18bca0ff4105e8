"""`run`: do every missing stage and print the table."""

import sys
import traceback
from typing import Any

import typer

from benchmark.cli.imports import uncollected
from benchmark.cli.options import Config, with_options
from benchmark.errors import UserError
from benchmark.running.failures import ending_plainly
from benchmark.running.options import FIELDS


@with_options(FIELDS)
def command(config: Config = None, **options: Any) -> None:
    """Run methods on data sets and print their table."""
    with ending_plainly():
        with uncollected():
            from benchmark.reporting.terminal import summary
            from benchmark.running.sweep import sweep

        outcome = sweep(config=config, **options)
    if outcome.results:
        print(summary(outcome.results))
    for error in outcome.errors:
        if isinstance(error, UserError | OSError):
            print(f"Error: {error}", file=sys.stderr)
        else:
            traceback.print_exception(error)
    if outcome.errors:
        raise typer.Exit(2 if all(isinstance(error, UserError | OSError) for error in outcome.errors) else 1)
