"""`run`: do every missing stage and print the table."""

import sys
import traceback
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from benchmark.cli.imports import uncollected
from benchmark.errors import UserError
from benchmark.running.failures import ending_plainly

Settings = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")]
Plugins = Annotated[list[Path] | None, Option("--plugin", help="A plugin file, or a folder of them.")]
DataRoot = Annotated[Path | None, Option(help="Where data is. Default: $LOWSHOT_DATA, or ./data.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:1, mps.")]
CacheFolder = Annotated[Path | None, Option(help="Default: $LOWSHOT_CACHE, or the user's cache folder.")]

_FOLDER_HINT = (
    "With no --backbone, a small network is trained on your training classes alone. For photos, pretrained "
    "weights are far better: add --backbone vit_small_patch14_dinov2.lvd142m or resnet18.a1_in1k (a download)."
)


def parse_settings(pairs: list[str] | None) -> dict[str, str]:
    for pair in pairs or ():
        if "=" not in pair:
            raise UserError(f"--set {pair}: write it as KEY=VALUE.")
    return {key.strip(): value.strip() for key, _, value in (pair.partition("=") for pair in pairs or ())}


def command(
    method: Annotated[str, Option(help="Names with commas, a group (paper, ablations, all), or NAME+HALLUCINATOR.")],
    dataset: Annotated[str, Option(help="Names with commas, or a group.")] = "glyphs",
    data_root: DataRoot = None,
    download: Annotated[bool, Option("--download", help="Fetch missing files that may be fetched.")] = False,
    allow_partial: Annotated[bool, Option("--allow-partial", help="Use an incomplete copy, so labelled.")] = False,
    backbone: Annotated[str | None, Option(help="One of `list backbones`, or any timm model.")] = None,
    features: Annotated[Path | None, Option(help="Features computed elsewhere.")] = None,
    train_on: Annotated[str | None, Option(help="Train on these data sets, not on the tested one.")] = None,
    end_to_end: Annotated[bool, Option("--end-to-end", help="Train the backbone through the learner.")] = False,
    protocol: Annotated[str | None, Option(help="lowshot, episodic or variable.")] = None,
    shots: Annotated[str | None, Option(help="For example 1,2,5.")] = None,
    ways: Annotated[int | None, Option(help="Classes in an episode.")] = None,
    queries: Annotated[int | None, Option(help="Queries for each class of an episode.")] = None,
    trials: Annotated[int | None, Option(help="Trials of the lowshot protocol.")] = None,
    episodes: Annotated[int | None, Option(help="Episodes to test on.")] = None,
    split: Annotated[str, Option(help="test, or val while you tune.")] = "test",
    seed: Annotated[str, Option(help="One seed, or several with commas.")] = "0",
    settings: Settings = None,
    plugins: Plugins = None,
    device: Device = "auto",
    precision: Annotated[str, Option(help="auto, float32 or bfloat16.")] = "auto",
    workers: Annotated[int, Option(help="Local processes; one for each GPU.")] = 1,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    threads: Annotated[int | None, Option(help="CPU threads for each run. Default: as in a serial run.")] = None,
    results: Annotated[Path, Option(help="Where result files go.")] = Path("results"),
    cache: CacheFolder = None,
    force: Annotated[bool, Option("--force", help="Evaluate again even if the result is stored.")] = False,
) -> None:
    """Run methods on data sets and print their table."""
    options: dict[str, Any] = dict(locals()) | {"settings": parse_settings(settings)}
    with ending_plainly():
        with uncollected():
            from benchmark.reporting.terminal import summary
            from benchmark.running.sweep import sweep

        if dataset == "folder" and not (backbone or train_on):
            print(_FOLDER_HINT, file=sys.stderr)
        outcome = sweep(**options)
    if outcome.results:
        print(summary(outcome.results))
    for error in outcome.errors:
        if isinstance(error, UserError | OSError):
            print(f"Error: {error}", file=sys.stderr)
        else:
            traceback.print_exception(error)
    if outcome.errors:
        raise typer.Exit(2 if all(isinstance(error, UserError | OSError) for error in outcome.errors) else 1)
