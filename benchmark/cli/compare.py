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
    a: Annotated[str, Argument(help="A method, or a row such as 'pn[end to end]' or 'pn[training.steps=500]'.")],
    b: Annotated[str, Argument(help="The row to subtract.")],
    results: options.Results = Path("results"),
    format: Annotated[Format, Option(help="csv and json have one record for each difference.")] = Format.TABLE,
    output: options.Output = None,
    dataset: options.Dataset = None,
    backbone: options.Backbone = None,
    track: options.Track = None,
    protocol: options.Protocol = None,
    shots: options.Shots = None,
    metric: options.Metric = None,
) -> None:
    """Show A minus B on the same tasks, with its interval and a verdict."""
    from benchmark.reporting.comparison import comparisons, render
    from benchmark.reporting.selection import Filters, select

    filters = Filters.of(shots, metric, dataset=dataset, backbone=backbone, track=track, protocol=protocol)
    with options.naming_damage() as on_damage:
        options.deliver(render(comparisons(a, b, select(results, filters, on_damage), filters.view), format), output)
