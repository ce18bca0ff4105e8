"""`run`: do every missing stage and print the table."""

import sys
import traceback
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from benchmark.errors import UserError


def parse_settings(pairs: list[str] | None) -> dict[str, str]:
    for pair in pairs or ():
        if "=" not in pair:
            raise UserError(f"--set {pair}: write it as KEY=VALUE.")
    return {key.strip(): value.strip() for key, _, value in (pair.partition("=") for pair in pairs or ())}


def command(
    method: Annotated[str, Option(help="Names with commas, a group (paper, ablations, all), or NAME+HALLUCINATOR.")],
    dataset: Annotated[str, Option(help="Names with commas, or a group.")] = "glyphs",
    data_root: Annotated[Path | None, Option(help="Where data is. Default: $LOWSHOT_DATA, or ./data.")] = None,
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
    settings: Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")] = None,
    plugins: Annotated[list[Path] | None, Option("--plugin", help="A plugin file, or a folder of them.")] = None,
    device: Annotated[str, Option(help="auto, cpu, cuda, cuda:1, mps.")] = "auto",
    precision: Annotated[str, Option(help="auto, float32 or bfloat16.")] = "auto",
    results: Annotated[Path, Option(help="Where result files go.")] = Path("results"),
    cache: Annotated[Path | None, Option(help="Default: $LOWSHOT_CACHE, or the user's cache folder.")] = None,
    force: Annotated[bool, Option("--force", help="Evaluate again even if the result is stored.")] = False,
) -> None:
    """Run methods on data sets and print their table."""
    options = dict(locals()) | {"settings": parse_settings(settings)}
    from benchmark.sweep import sweep

    outcome = sweep(**options)
    for result in outcome.results:  # The reporting package replaces this loop.
        means = {(f.metric, f.shots): sum(f.scores) / len(f.scores) for f in result.figures}
        shown = ("novel_top5", "base_top5", "joint_top5", "joint_prior_top5", "accuracy")
        print(result.method, {m: [round(v, 2) for (k, _), v in means.items() if k == m] for m in shown})
    for reason in outcome.skipped if outcome.results else ():
        print(f"Skipped: {reason}.", file=sys.stderr)
    for error in outcome.errors:
        if isinstance(error, UserError | OSError):
            print(f"Error: {error}", file=sys.stderr)
        else:
            traceback.print_exception(error)
    if outcome.errors:
        raise typer.Exit(2 if all(isinstance(error, UserError | OSError) for error in outcome.errors) else 1)
