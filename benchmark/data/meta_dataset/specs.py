"""Meta-Dataset's `dataset_spec.json`, and the official files that no rule can replace."""

from functools import cache
from pathlib import Path

import numpy as np
from pydantic import BaseModel, NonNegativeInt

from benchmark.core.groups import Ints
from benchmark.data.dataset import Location
from benchmark.data.download import from_github
from benchmark.data.meta_dataset.source_catalog import Classes
from benchmark.errors import MissingData

SOURCE = ("google-research/meta-dataset", "167609505780a3dc604f50206253d65839093be9")
_CHECKSUMS = {
    "dataset_specs/ilsvrc_2012_dataset_spec.json": "b505af07a7fc838e2ec04a3bcc180b020dce9a2a64b397dd45809fb9f081feef",
    "ImageNet_Caltech101_duplicates.txt": "9349135e1155fa767e14151744a3cceb345027e7e49caeb8684ad998ba7c6216",
    "ImageNet_Caltech256_duplicates.txt": "24b9fd68069fb1009fc69b5bbfcd40caab9b287acf0a96fad4683b0c4b638cb4",
    "ImageNet_CUBirds_duplicates.txt": "4cb029e33acd1bfc227cd84144ce5b5bd5e085b1c980836fa1c2f1e3e9e4555f",
}
#: ImageNet's spec, then its lists of duplicates.
DOWNLOADS = [
    from_github(*SOURCE, f"meta_dataset/dataset_conversion/{path}", f"sha256:{checksum}")
    for path, checksum in _CHECKSUMS.items()
]
_SPLITS = ("TRAIN", "VALID", "TEST")
_FEWEST_LEAVES, _MOST_LEAVES = 5, 392


def imagenet_files(location: Location) -> list[Path]:
    """The paths of `DOWNLOADS`."""
    folder = location.root / "splits" / "meta_dataset"
    if not location.download and (absent := [each.url for each in DOWNLOADS if not (folder / each.name).exists()]):
        raise MissingData(
            "ilsvrc_2012 needs Meta-Dataset's class graph and lists of duplicates (under 1 MB, Apache-2.0). "
            f"Add --download, or put these in {folder}:\n  " + "\n  ".join(absent)
        )
    return [each.into(folder) for each in DOWNLOADS]


class _Node(BaseModel):
    wn_id: str
    children_ids: list[str]


class Spec(BaseModel):
    """Any of the three kinds: flat, with alphabets, or with ImageNet's graph. Its `path` is never used."""

    name: str
    class_names: dict[int, str]
    images_per_class: dict[int, NonNegativeInt] | dict[str, dict[str, NonNegativeInt]]
    classes_per_split: dict[str, NonNegativeInt] = {}
    superclasses_per_split: dict[str, NonNegativeInt] = {}
    classes_per_superclass: dict[int, NonNegativeInt] = {}
    split_subgraphs: dict[str, list[_Node]] = {}

    def _names(self) -> tuple[str, ...]:
        return tuple(self.class_names[number] for number in range(len(self.class_names)))

    def classes(self) -> Classes:
        names, families = self._names(), []
        if self.split_subgraphs:
            graphs = [self.split_subgraphs[split] for split in _SPLITS]
            counts = [sum(not node.children_ids for node in graph) for graph in graphs]
            numbers = {name: number for number, name in enumerate(names)}
            families = [np.sort([numbers[leaf] for leaf in leaves]) for graph in graphs for leaves in _eligible(graph)]
        elif self.classes_per_superclass:
            lengths = [self.classes_per_superclass[number] for number in range(len(self.classes_per_superclass))]
            ends = np.cumsum([self.superclasses_per_split[split] for split in _SPLITS])
            counts = [int(part.sum()) for part in np.split(np.array(lengths), ends[:-1])]
            families = np.split(np.arange(len(names)), np.cumsum(lengths)[:-1])
        else:
            counts = [self.classes_per_split[split] for split in _SPLITS]
        if sum(counts) != len(names):
            raise ValueError(f"it names {len(names)} classes, but its splits have {sum(counts)}")
        return Classes(names, (counts[0], counts[1], counts[2]), tuple(families))

    def sizes(self) -> Ints:
        """ImageNet's are kept by split and WordNet id, and the others' by class number."""
        sizes: dict[int | str, int] = {}
        for key, value in self.images_per_class.items():
            sizes.update(value.items() if isinstance(value, dict) else [(key, value)])
        keys = self._names() if self.split_subgraphs else range(len(self.class_names))
        return np.array([sizes[key] for key in keys], np.int64)


def _eligible(graph: list[_Node]) -> list[frozenset[str]]:
    """The leaves under each node that an episode may be drawn from, in the order of the nodes' ids."""
    children = {node.wn_id: node.children_ids for node in graph}

    @cache
    def leaves(node: str) -> frozenset[str]:
        # A set, because a node can have several parents.
        return frozenset().union(*map(leaves, children[node])) or frozenset([node])

    return [leaves(node) for node in sorted(children) if _FEWEST_LEAVES <= len(leaves(node)) <= _MOST_LEAVES]
