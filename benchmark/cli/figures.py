"""`figures`: the paper's figures, drawn from stored runs."""

from pathlib import Path
from typing import Annotated

from typer import Option

from benchmark.cli import reports as options
from benchmark.runtime.progress import log


def command(
    results: options.Results = Path("results"),
    output: Annotated[Path | None, Option(help="Gets a folder for each board. Default: RESULTS/figures.")] = None,
    dataset: options.Dataset = None,
    method: options.Method = None,
    backbone: options.Backbone = None,
    track: options.Track = None,
    protocol: options.Protocol = None,
) -> None:
    """Draw each board's figures as PNG and PDF, and print their paths."""
    from benchmark.reporting.gallery import write_figures
    from benchmark.reporting.selection import Filters, select

    filters = Filters.of(dataset=dataset, method=method, backbone=backbone, track=track, protocol=protocol)
    with options.naming_damage() as on_damage:
        boards = select(results, filters, on_damage, to_draw=True)
        for path in write_figures(boards, output or results / "figures", log.warning):
            print(path)
