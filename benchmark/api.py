"""The Python API: the commands, as functions that return pandas frames."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from benchmark.core.settings import split_list
from benchmark.running.job import Job

if TYPE_CHECKING:
    from benchmark.core.method import Method
    from benchmark.data.dataset import Dataset
    from benchmark.prediction.examples import Labelled
    from benchmark.prediction.predictor import Predictor
    from benchmark.running.rerun import Reproduction

Place = str | Path


def run(
    method: "str | Method | Sequence[str | Method]",
    dataset: "str | Dataset | Sequence[str | Dataset]" = "glyphs",
    *,
    data_root: Place | None = None,
    download: bool = False,
    allow_partial: bool = False,
    backbone: str | None = None,
    features: Place | None = None,
    train_on: str | Sequence[str] | None = None,
    end_to_end: bool = False,
    protocol: str | None = None,
    shots: int | Sequence[int] | None = None,
    ways: int | None = None,
    queries: int | None = None,
    trials: int | None = None,
    episodes: int | None = None,
    split: Literal["test", "val"] = "test",
    seed: int | Sequence[int] = 0,
    settings: Mapping[str, Any] | None = None,
    plugins: Place | Sequence[Place] = (),
    device: str = "auto",
    precision: Literal["auto", "float32", "bfloat16"] = "auto",
    workers: int = 1,
    scheduler: str | None = None,
    threads: int | None = None,
    results: Place = "results",
    cache: Place | None = None,
    force: bool = False,
) -> pd.DataFrame:
    """Run methods on data sets, with the options of the `run` command. The frame has a row for each figure.

    If runs fail, the others are finished and stored before the first error is raised.
    """
    options = dict(locals())
    from benchmark.reporting.frames import long_frame
    from benchmark.running.sweep import sweep

    outcome = sweep(**options)
    if outcome.errors:
        raise outcome.errors[0]
    return long_frame(outcome.results)


def available(
    kind: Literal["methods", "hallucinators", "datasets", "backbones"] = "methods",
    *,
    plugins: Place | Sequence[Place] = (),
) -> pd.DataFrame:
    """What `list` shows, a row for each name."""
    from benchmark.plugins.inventory import inventory

    return pd.DataFrame(inventory(kind, _paths(plugins)))


def fit(
    method: "str | Method",
    examples: "Labelled",
    *,
    backbone: str | None = None,
    train_on: Place | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    plugins: Place | Sequence[Place] | None = None,
    data_root: Place | None = None,
    download: bool = False,
    device: str = "auto",
    cache: Place | None = None,
) -> "Predictor":
    """Fit a method to a folder of class folders, a table's file, or `(features, labels)`.

    `train_on` gives a meta-trained method its base classes: a data set's name, a folder or a table.
    """
    options = dict(locals())
    from benchmark.prediction.predictor import Predictor

    return Predictor(**options)


def rerun(
    result: Place,
    *,
    plugins: Place | Sequence[Place] = (),
    data_root: Place | None = None,
    features: Place | None = None,
    download: bool = False,
    device: str = "auto",
    cache: Place | None = None,
) -> "Reproduction":
    """Run a result file's job again. See `equal` and `differences` on what is returned."""
    options = dict(locals())
    from benchmark.running.rerun import reproduce

    return reproduce(Path(options.pop("result")).expanduser(), **options)


def check(
    method: "str | Method | Sequence[str | Method]" = (), *, plugins: Place | Sequence[Place] = ()
) -> pd.DataFrame:
    """Test methods, or all that `plugins` export, against the contract. `status` is passed, failed or skipped."""
    from benchmark.plugins.checking import findings

    found = findings(split_list(method), _paths(plugins))
    rows = [{"name": name} | asdict(finding) for name, each in found for finding in each]
    return pd.DataFrame(rows, columns=["name", "check", "status", "detail"])


def _paths(plugins: Place | Sequence[Place]) -> Sequence[Path]:
    return Job.checked(method="", dataset="", plugins=plugins).plugins
