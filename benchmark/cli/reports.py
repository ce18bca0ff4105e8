"""What the reporting commands share: their options, and how they end."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from benchmark.cli.imports import uncollected
from benchmark.errors import UserError

Results = Annotated[Path, Option(help="The folder that `run` wrote to.")]
Output = Annotated[Path | None, Option(help="Write to this file, not to stdout.")]
Force = Annotated[bool, Option("--force", help="Replace a file that is not this command's earlier output.")]
Reference = Annotated[bool, Option("--reference", help="Add the runs that come with the package.")]
Dataset = Annotated[str | None, Option(help="Only these data sets. All filters take commas, and names take *.")]
Method = Annotated[str | None, Option(help="Only these methods, or groups such as paper.")]
Backbone = Annotated[str | None, Option(help="Only these backbones.")]
Track = Annotated[str | None, Option(help="clean, pretrained or unknown.")]
Protocol = Annotated[str | None, Option(help="Only these protocols.")]
Split = Annotated[str | None, Option(help="test or val. Default: test, unless there are only validation runs.")]
Shots = Annotated[str | None, Option(help="For example 1,5.")]
Metric = Annotated[str | None, Option(help="For example novel_top1, or '*' for all.")]

#: How each format of `leaderboard` and `compare` starts.
_EARLIER_OUTPUT = b"|".join(
    [
        rb"(?=[^=]{0,400}(?: backbone,\s|Published figures: |Summary across data sets))(?:[^\n]+\n){1,5}=+\r?\n",
        rb"# (?:Leaderboard|Paired differences)\s+## (?:[^\n]* backbone, |Published figures: |Summary across data)",
        rb"dataset,backbone,track,protocol,(?:method|a,b),ways,shots,metric,|backbone,views,track,method,",
        rb'\[\s+\{"(?:dataset": "[^"]*", "backbone": "[^"]*", "track|backbone": "[^"]*", "views)"',
        rb"% Needs \\usepackage\{booktabs\}\.\s+\\begin\{table\*\}",
        rb"<!doctype html>.{0,200}<title>lowshot-bench leaderboard<",
    ]
)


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


def deliver(
    make: Callable[[Callable[[UserError], None]], str], results: Path, output: Path | None, force: bool
) -> None:
    """An output that must not be written is refused before the text is made."""
    from benchmark.storage.output import check_output, write_output
    from benchmark.storage.shipped import shipped

    runs = [folder.expanduser() / "runs" for folder in (results, shipped("results"))]
    inputs = [*runs, shipped("results") / "published"]
    if output is not None:
        check_output(output, inputs=inputs, force=force, own=_EARLIER_OUTPUT)
        if output.suffix == ".json" and any(output.expanduser().resolve().is_relative_to(r.resolve()) for r in runs):
            raise UserError(f"The output {output} would be read as a stored result. Choose another folder.")
    with naming_damage() as on_damage, uncollected():
        text = make(on_damage)
        if output is None:
            sys.stdout.write(text)
        else:
            write_output(output, text.encode(), inputs=inputs, force=force, own=_EARLIER_OUTPUT)
