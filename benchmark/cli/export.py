"""`export`: a backbone, features or episodes as a file."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from benchmark.cli.imports import uncollected
from benchmark.cli.options import Config, with_options
from benchmark.running.failures import ending_plainly
from benchmark.running.options import FIELDS


@with_options(FIELDS)
def command(
    kind: Annotated[str, Argument(metavar="backbone|features|episodes")],
    output: Annotated[Path, Option(help="A .safetensors backbone, .npz features, or .csv or .parquet episodes.")],
    drawn: Annotated[bool, Option("--drawn", help="Only the features of examples that the tasks draw.")] = False,
    config: Config = None,
    **options: Any,
) -> None:
    """Write the backbone, the features or the episodes that `run` would use with these options."""
    with ending_plainly():
        with uncollected():
            from benchmark.running.export import export

        export(kind, output.expanduser(), drawn, config=config, **options)
