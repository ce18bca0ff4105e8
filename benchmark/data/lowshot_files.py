"""Hariharan and Girshick's split files: `label_idx.json` and `experiment_cfgs/splitfile_N.json`."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, NonNegativeInt

from benchmark.core.groups import Ints
from benchmark.data.catalog import LowShotSplit
from benchmark.data.dataset import Location
from benchmark.data.download import from_github
from benchmark.data.reading import read_json
from benchmark.errors import MissingData, UserError
from benchmark.runtime.digest import digest

_SOURCE = ("facebookresearch/low-shot-shrink-hallucinate", "1356595bc1551ee1f505e4764416416c7d5d4672")
_CHECKSUMS = {
    "label_idx.json": "45f182bc06778efd143941a9b785cf6d53eae7da11d6df2607e3725d032107d3",
    "experiment_cfgs/splitfile_1.json": "3d9b84023bb83432eaa1663594e0fbe1366a5ccb895955ebb3af11ac355ef6b1",
    "experiment_cfgs/splitfile_2.json": "b28ea0c4d7e1fd16ac83d357d11274e187565740320098c4fed44d8924aa4184",
    "experiment_cfgs/splitfile_3.json": "6f1fe6043ca6fbd3008e5245deeb8834c5a5169b130e26b598acdd8813ff14a6",
    "experiment_cfgs/splitfile_4.json": "33339d18c249881c0b6ecb4723e7bb9730f71e67efd7d466b6970c7100d31e13",
    "experiment_cfgs/splitfile_5.json": "f5b80b6dcfa7305d215b5f01ac35c80cee9f38a6443dbe104f25ef5efc02d2d9",
}
DOWNLOADS = [from_github(*_SOURCE, path, f"sha256:{checksum}") for path, checksum in _CHECKSUMS.items()]
# Of the parsed content, so that a copy with other line endings is still known as official.
_OFFICIAL_DIGEST = "0692a72e4955214c"
_FOLDERS = ("splits/imagenet_lowshot", "imagenet_lowshot", "splits")


class _Labels(BaseModel):
    label_names: list[str]
    base_classes_1: list[NonNegativeInt]
    base_classes_2: list[NonNegativeInt]
    novel_classes_1: list[NonNegativeInt]
    novel_classes_2: list[NonNegativeInt]


@dataclass(frozen=True)
class SplitFiles:
    folder: Path
    names: tuple[str, ...]
    #: Class numbers: base validation, base test, novel validation, novel test.
    parts: tuple[Ints, ...]
    #: [trials, classes, shots] rows of the whole training list.
    trials: Ints

    @property
    def official(self) -> bool:
        return digest(self.names, self.parts, self.trials) == _OFFICIAL_DIGEST

    def split(self, labels: Ints, held_out: Ints) -> LowShotSplit:
        """`labels` is the class of each row of the training list."""
        rows = self.trials.clip(max=len(labels) - 1)
        wrong = (self.trials != rows) | (labels[rows] != np.arange(len(self.names))[:, None])
        if wrong.any():
            trial, number, shot = np.argwhere(wrong)[0]
            raise UserError(
                f"Trial {trial + 1} in {self.folder} picks row {self.trials[trial, number, shot]:,} for class "
                f"{self.names[number]}, but that row of the {len(labels):,} training examples is not of that "
                "class. The trials need every training example, in the order of label_idx.json."
            )
        order = np.argsort(labels, kind="stable")
        positions = np.empty_like(order)
        positions[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
        base_val, base_test, novel_val, novel_test = self.parts
        return LowShotSplit(base_val, base_test, novel_val, novel_test, held_out, positions[self.trials])

    def subset(self, kept: Ints, held_out: Ints) -> LowShotSplit:
        """Some of the classes, each keeping its place in the split. Trials are then drawn afresh."""
        base_val, base_test, novel_val, novel_test = (np.flatnonzero(np.isin(kept, part)) for part in self.parts)
        return LowShotSplit(base_val, base_test, novel_val, novel_test, held_out)


def read_split_files(folder: Path) -> SplitFiles:
    labels = read_json(folder / "label_idx.json", _Labels)
    lists = (labels.base_classes_1, labels.base_classes_2, labels.novel_classes_1, labels.novel_classes_2)
    every = [number for part in lists for number in part]
    if len(set(every)) < len(every) or max(every, default=0) >= len(labels.label_names):
        raise UserError(f"{folder / 'label_idx.json'} lists a class twice, or one that label_names lacks.")
    paths = list(folder.glob("experiment_cfgs/splitfile_*.json")) or list(folder.glob("splitfile_*.json"))
    if not paths:
        raise MissingData(f"{folder} has label_idx.json but no experiment_cfgs/splitfile_1.json beside it.")
    paths.sort(key=lambda path: int(re.sub(r"\D", "", path.stem) or 0))
    trials = [read_json(path, list[list[NonNegativeInt]]) for path in paths]
    shots = len(trials[0][0]) if trials[0] else 0
    for path, trial in zip(paths, trials, strict=True):
        if len(trial) != len(labels.label_names) or any(len(row) != shots for row in trial):
            raise UserError(f"{path} must have {shots} rows for each of {len(labels.label_names)} classes.")
    parts = tuple(np.array(sorted(part), np.int64) for part in lists)
    return SplitFiles(folder, tuple(labels.label_names), parts, np.array(trials, np.int64))


def find_split_files(location: Location, beside: Path) -> SplitFiles:
    """Those in `beside` if it has any, else those under the data root, downloaded if that is allowed."""
    if (beside / "label_idx.json").exists():
        return read_split_files(beside)
    default = location.root / _FOLDERS[0]
    folder = location.find(_FOLDERS, "label_idx.json")
    if location.download and folder in (None, default):
        for download in DOWNLOADS:
            if not (default / "experiment_cfgs" / download.name).exists():
                download.into(default)
        folder = default
    if folder is None:
        raise MissingData(
            f"The low-shot split files are missing. Add --download to fetch them (850 kB, CC BY-NC 4.0), or put "
            f"label_idx.json and experiment_cfgs/ from github.com/{_SOURCE[0]} in {default}."
        )
    return read_split_files(folder)
