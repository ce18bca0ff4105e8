"""`fit`: from labelled examples to a saved classifier and its report."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from benchmark.cli.imports import uncollected
from benchmark.cli.options import with_options
from benchmark.errors import listing
from benchmark.running.failures import ending_plainly
from benchmark.running.options import FITTING

TrainOn = Annotated[str | None, Option(help="Base classes: a data set's name, a folder or a table.")]


@with_options(FITTING)
def command(
    examples: Annotated[
        Path, Argument(help="A folder with a folder of images for each class, or a table with labels.")
    ],
    output: Annotated[Path, Option(help="A new folder for the classifier, report.html and report.json.")],
    method: Annotated[str | None, Option(help="Names with commas, or a group. Default: all that suit.")] = None,
    train_on: TrainOn = None,
    force: Annotated[bool, Option("--force", help="Replace the model if it exists.")] = False,
    **options: Any,
) -> None:
    """Find the best classifier for your labelled examples, say how good it is, and save it."""
    with ending_plainly():
        with uncollected():
            from benchmark.api import fit
            from benchmark.reporting.table import printable

        report = fit(examples, method=method, train_on=train_on, output=output, force=force, **options).report
    for line in (*_summary(report), f"Saved in {output}. Open {output / 'report.html'} to see more."):
        print(printable(line))


def _summary(report: Mapping[str, Any]) -> list[str]:
    from benchmark.prediction.page import advice

    kept = f"Kept {report['method']}" + (f" on {report['backbone']}" if report["backbone"] else "")
    if not report["tested"]:
        return [f"{kept}."]
    lines = [
        kept + (f", the best of {count} candidates." if (count := len(report["candidates"])) > 1 else "."),
        f"Expected accuracy: {report['accuracy']:.1f}% (95% interval {report['low']:.1f} to {report['high']:.1f}), "
        f"from {report['tested']:,} held-out examples of {len(report['classes']):,} classes.",
    ]
    best = {each["backbone"]: each for each in sorted(report["candidates"], key=lambda each: -each["brier"])}
    if len(best) > 1:
        scores = (f"{name} {each['accuracy']:.1f}% ({each['method']})" for name, each in best.items())
        lines.append(f"By backbone, before allowing for the choice: {listing(scores)}.")
    if doubted := [each["id"] for each in report["mistakes"] if each["likely_mislabelled"]]:
        lines.append(f"Check the labels of: {listing(doubted, 3)}.")
    if needy := advice(report):
        lines.append(f"More examples would help most in: {listing(each['name'] for each in needy[:3])}.")
    return lines
