"""The entry point. Commands import what they need when they run, so that `--help` is quick."""

import logging
import sys

import typer

from benchmark.cli import cache, check, compare, data, export, figures, fit, leaderboard, listing, predict, rerun, run
from benchmark.errors import UserError
from benchmark.runtime.process import set_up_own_process
from benchmark.runtime.progress import log

app = typer.Typer(
    help="Benchmarks for few-shot image classification.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for module in (run, leaderboard, compare, figures, export, listing, check, fit, predict, rerun, cache):
    app.command("list" if module is listing else module.__name__.rpartition(".")[2])(module.command)
app.add_typer(data.app, name="data")


def main() -> None:
    set_up_own_process()
    handler = logging.StreamHandler(sys.stderr)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        app()
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)
