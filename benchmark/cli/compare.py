"""`compare`: is one row better than another?"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from benchmark.cli import reports as options


class Format(StrEnum):
    TABLE = "table"
    MARKDOWN = "markdown"
    CSV = "csv"
    JSON = "json"


def command(
    a: Annotated[str, Argument(help="A method, or a row such as 'pn[end to end]', 'pn[tuned]' or 'pn[yours]'.")],
    b: Annotated[str, Argument(help="The row to subtract.")],
    results: options.Results = Path("results"),
    reference: options.Reference = False,
    format: Annotated[Format, Option(help="csv and json have one record for each difference.")] = Format.TABLE,
    output: options.Output = None,
    force: options.Force = False,
    dataset: options.Dataset = None,
    backbone: options.Backbone = None,
    track: options.Track = None,
    protocol: options.Protocol = None,
    split: options.Split = None,
    shots: options.Shots = None,
    metric: options.Metric = None,
) -> None:
    """Show A minus B on the same tasks, with its interval and a verdict."""
    from benchmark.reporting.comparison import comparisons, render
    from benchmark.reporting.selection import Filters

    filters = Filters.of(shots, metric, dataset=dataset, backbone=backbone, track=track, protocol=protocol, split=split)
    options.deliver(
        lambda note: render(comparisons(a, b, results, filters, reference, note), format), results, output, force
    )
