"""`figures`: each board's figures, drawn from stored runs."""

from pathlib import Path
from typing import Annotated

from typer import Option

from benchmark.cli import reports as options


def command(
    results: options.Results = Path("results"),
    reference: options.Reference = False,
    output: Annotated[Path | None, Option(help="Gets a folder for each board. Default: RESULTS/figures.")] = None,
    force: options.Force = False,
    dataset: options.Dataset = None,
    method: options.Method = None,
    backbone: options.Backbone = None,
    track: options.Track = None,
    protocol: options.Protocol = None,
    split: options.Split = None,
) -> None:
    """Draw each board's figures as PNG and PDF, and print their paths."""
    from benchmark.reporting.gallery import write_figures
    from benchmark.reporting.selection import Filters

    filters = Filters.of(dataset=dataset, method=method, backbone=backbone, track=track, protocol=protocol, split=split)
    with options.naming_damage() as on_damage:
        for path in write_figures(results, filters, reference, on_damage, output, force):
            print(path)
