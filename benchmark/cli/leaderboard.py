"""`leaderboard`: the stored runs as tables."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from benchmark.cli import reports as options


class Format(StrEnum):
    TABLE = "table"
    MARKDOWN = "markdown"
    CSV = "csv"
    JSON = "json"
    LATEX = "latex"
    HTML = "html"


def command(
    results: options.Results = Path("results"),
    reference: options.Reference = False,
    summary: Annotated[bool, Option("--summary", help="One table, with data sets as columns.")] = False,
    published: Annotated[bool, Option("--published", help="Add published figures, in their own tables.")] = False,
    times: Annotated[bool | None, Option(help="Show times. Default: on boards, but not in LaTeX.")] = None,
    format: Annotated[Format, Option(help="csv and json are long form, with every metric.")] = Format.TABLE,
    output: options.Output = None,
    force: options.Force = False,
    dataset: options.Dataset = None,
    method: options.Method = None,
    backbone: options.Backbone = None,
    track: options.Track = None,
    protocol: options.Protocol = None,
    split: options.Split = None,
    shots: options.Shots = None,
    metric: options.Metric = None,
) -> None:
    """Show one board for each group of runs that may be compared."""
    from benchmark.reporting.leaderboard import Leaderboard, Request
    from benchmark.reporting.selection import Filters

    filters = Filters.of(
        shots, metric, dataset=dataset, method=method, backbone=backbone, track=track, protocol=protocol, split=split
    )
    request = Request(format, reference, summary, published, times)
    options.deliver(lambda note: Leaderboard.read(results, filters, request, note).render(), results, output, force)
