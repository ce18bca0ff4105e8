"""The entry point. Commands import what they need when they run, so that `--help` is quick."""

import logging
import sys
from importlib import import_module
from importlib.util import find_spec

import typer

from benchmark.errors import UserError
from benchmark.progress import log

app = typer.Typer(
    help="Benchmarks for few-shot image classification.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for name in ("run", "leaderboard", "compare", "figures", "listing", "data", "check", "predict", "rerun", "cache"):
    if find_spec(f"benchmark.cli.{name}"):
        module = import_module(f"benchmark.cli.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command("list" if name == "listing" else name)(module.command)


def main() -> None:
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
