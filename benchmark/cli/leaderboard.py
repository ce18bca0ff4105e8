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
    format: Annotated[Format, Option(help="csv and json are long form, with every metric.")] = Format.TABLE,
    output: options.Output = None,
    dataset: options.Dataset = None,
    method: options.Method = None,
    backbone: options.Backbone = None,
    track: options.Track = None,
    protocol: options.Protocol = None,
    shots: options.Shots = None,
    metric: options.Metric = None,
    published: Annotated[bool, Option("--published", help="Add published figures, in their own tables.")] = False,
) -> None:
    """Show one board for each group of runs that may be compared."""
    from benchmark.reporting.leaderboard import Leaderboard
    from benchmark.reporting.selection import Filters

    filters = Filters.of(
        shots, metric, dataset=dataset, method=method, backbone=backbone, track=track, protocol=protocol
    )
    with options.naming_damage() as on_damage:
        leaderboard = Leaderboard.read(results, filters, published, on_damage, to_draw=format is Format.HTML)
        options.deliver(leaderboard.render(format), output)
