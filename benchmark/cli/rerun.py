"""`rerun`: reproduce a stored result."""

from pathlib import Path
from statistics import fmean
from typing import Annotated, Any

import typer
from typer import Argument

from benchmark.cli.imports import uncollected
from benchmark.cli.options import with_options
from benchmark.running.failures import ending_plainly
from benchmark.running.options import WHEREABOUTS


@with_options(WHEREABOUTS)
def command(result: Annotated[Path, Argument(metavar="RESULT.json")], **options: Any) -> None:
    """Run a result's job again and compare. The exit status is 1 if the scores differ.

    Trained backbones and cached weights are reused; give an empty --cache to meta-train again.
    """
    with ending_plainly():
        with uncollected():
            from benchmark.reporting.table import printable
            from benchmark.reporting.terminal import summary
            from benchmark.running.rerun import reproduce

        found = reproduce(result, **options)
    print(summary([found.fresh]))
    if found.equal:
        print("The scores are equal to the stored ones.")
    else:
        then, now = ({(f.metric, f.shots): fmean(f.scores) for f in run.figures} for run in (found.stored, found.fresh))
        gap = max((abs(then[key] - now[key]) for key in then if key in now), default=0)
        print(f"The scores differ from the stored ones, by up to {gap:.4f} points in a mean.")
        if not found.differences:
            print("  Nothing recorded differs: the file was edited, or the method or device is not deterministic.")
    for difference in found.differences:
        print(f"  {printable(difference)}")
    if not found.equal:
        raise typer.Exit(1)
