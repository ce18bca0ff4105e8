"""A run is clean only if nothing that chose its weights or settings saw a test class or a query."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import run_one
from pictures import CLASSES, SIZE, Patterns, patterns

from benchmark import api
from benchmark.data.catalog import ClassSplit
from benchmark.plugins.registry import Registry

FEW = {"shots": 1, "settings": {"backbone.epochs": 1}}
EPISODES = {"protocol": "episodic", "queries": 2, "episodes": 5} | FEW


class Shifted(Patterns):
    def __init__(self, by):
        super().__init__()
        self.by = by

    def open(self, row):
        return super().open(row + self.by)


def other(shift=CLASSES * SIZE, namespace="other", split=None):
    """A second data set, whose images are those of `patterns` from the row `shift` on."""
    catalog = patterns(Shifted(shift)).load(None)
    parts = catalog.split if split is None else ClassSplit(*map(np.array, split))
    catalog = replace(catalog, name="other", content=f"other {shift}", namespace=namespace, split=parts)
    return replace(patterns(), name="other", load=lambda _: catalog)


@pytest.fixture
def track(monkeypatch):
    def of(source, **options):
        monkeypatch.setattr(Registry, "datasets", {"patterns": patterns(), "other": source})
        return run_one("nearest_mean", "patterns", train_on="other", **options).track

    return of


def test_other_classes_and_other_images_are_clean(track):
    assert track(other(), **EPISODES) == track(other(), **FEW) == "clean"


def test_the_same_images_under_other_names_are_not(track):
    assert track(other(shift=10 * SIZE), **EPISODES) == "pretrained"


def test_checkpoints_chosen_on_the_test_classes_are_not(track):
    assert track(other(namespace="patterns"), **EPISODES) == "clean"
    swapped = range(6), range(11, 16), range(6, 11)
    assert track(other(namespace="patterns", split=swapped), **EPISODES) == "pretrained"


def test_base_classes_that_were_trained_on_whole_may_have_given_away_their_queries(track):
    assert track(other(namespace="patterns"), **FEW) == "pretrained"


def test_an_exported_backbone_keeps_its_board_and_its_track_on_any_data():
    first = run_one("nearest_mean", patterns(), **FEW)
    path = api.export("backbone", patterns(), output="mine.safetensors", **FEW)
    elsewhere = {"backbone": path, "results": "elsewhere", "cache": "empty"}
    again = run_one("nearest_mean", patterns(), shots=1, **elsewhere)
    assert (again.board, again.track, again.backbone, again.figures) == (first.board, "clean", "conv4", first.figures)
    leaky = other(shift=0, split=(range(11, 16), range(6, 11), range(6)))
    tracks = [run_one("nearest_mean", each, **EPISODES | elsewhere).track for each in (other(), leaky)]
    assert tracks == ["clean", "pretrained"]
