"""`predict`: fit a method on labelled examples, and label new ones."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from benchmark.cli.imports import uncollected
from benchmark.cli.options import with_options
from benchmark.errors import UserError
from benchmark.running.failures import ending_plainly


@with_options(["backbone", "seed", "settings", "plugins", "data_root", "download", "device", "cache"])
def command(
    new: Annotated[list[Path], Argument(help="Images or folders of them; or one table of features.")],
    method: Annotated[str, Option(help="One of `list methods`, or NAME+HALLUCINATOR.")],
    examples: Annotated[Path, Option(help="A folder of class folders, or a table with labels.")],
    train_on: Annotated[str | None, Option(help="Base classes: a data set's name, a folder or a table.")] = None,
    output: Annotated[Path | None, Option(help="A new CSV file. Default: standard output.")] = None,
    force: Annotated[bool, Option("--force", help="Replace the output file if it exists.")] = False,
    **options: Any,
) -> None:
    """Fit a method on your labelled examples, and label new images or rows as CSV."""
    if absent := [path for path in new if not path.exists()]:
        raise UserError(f"{absent[0]} does not exist.")
    if output and output.exists():
        if any(path.exists() and output.samefile(path) for path in (*new, examples)):
            raise UserError(f"--output {output} is one of the inputs.")
        if not (force and output.is_file()):
            raise UserError(f"--output {output} exists. Choose another name, or add --force to replace a file.")
    with ending_plainly():
        with uncollected():
            from benchmark.api import fit
            from benchmark.reporting.records import to_csv
            from benchmark.storage.cache import write_atomically

        frame = fit(method, examples, train_on=train_on, **options).predict(new).round(4)
        text = to_csv([dict(zip(frame.columns, row, strict=True)) for row in frame.to_numpy()], list(frame.columns))
        if output:
            write_atomically(output.resolve(), text.encode())
        else:
            sys.stdout.buffer.write(text.encode())
