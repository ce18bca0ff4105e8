"""What the reporting commands share: their options, and how they end."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from benchmark.errors import UserError

Results = Annotated[Path, Option(help="The folder that `run` wrote to.")]
Output = Annotated[Path | None, Option(help="Write to this file, not to stdout.")]
Dataset = Annotated[str | None, Option(help="Only these data sets. All filters take commas, and names take *.")]
Method = Annotated[str | None, Option(help="Only these methods, or the group paper or ablations.")]
Backbone = Annotated[str | None, Option(help="Only these backbones.")]
Track = Annotated[str | None, Option(help="clean, pretrained or unknown.")]
Protocol = Annotated[str | None, Option(help="lowshot, episodic or variable.")]
Shots = Annotated[str | None, Option(help="For example 1,5.")]
Metric = Annotated[str | None, Option(help="For example novel_top1, or '*' for all.")]


@contextmanager
def naming_damage() -> Iterator[Callable[[UserError], None]]:
    """Finish the command with the files that can be read; then name the others, and fail."""
    damaged: list[UserError] = []
    try:
        yield damaged.append
    finally:
        for error in damaged:
            print(f"Error: {error}", file=sys.stderr)
    if damaged:
        raise Exit(2)


def deliver(text: str, output: Path | None) -> None:
    if output is None:
        sys.stdout.write(text)
    else:
        output = output.expanduser()
        output.parent.mkdir(parents=True, exist_ok=True)
        output.write_text(text, encoding="utf-8")
