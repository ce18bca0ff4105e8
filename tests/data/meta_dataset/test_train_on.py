from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from data.meta_dataset import forms
from helpers import load, run_one

from benchmark.core.method import Training
from benchmark.data.dataset import Dataset
from benchmark.errors import UserError
from benchmark.plugins.registry import Registry
from benchmark.protocols.transfer import training_classes_of
from benchmark.running.planning import setups_of
from benchmark.running.study import Study
from benchmark.running.sweep import sweep
from benchmark.training.episodes import training_episodes

PRETRAINED = """
from torch import nn
from benchmark.network import Network
BACKBONES = [Network("outside", nn.Flatten, size=16)]
"""


@pytest.fixture
def options(root):
    for name, counts in (("dtd", (6, 5, 5)), ("fungi", (7, 5, 5)), ("mscoco", (0, 5, 5))):
        forms.records(root, forms.flat_spec(name, counts, 4))
    forms.traffic_sign(root)
    return {"data_root": root, "episodes": 2, **forms.TINY_OPTIONS}


def entries(tmp_path, kind):
    return [path for path in (tmp_path / "cache" / kind).iterdir() if path.is_dir()]


@pytest.mark.parametrize("task", [{"protocol": "variable"}, {"protocol": "episodic", "shots": 1, "queries": 1}])
def test_one_backbone_and_one_model_serve_every_tested_source(options, tmp_path, task):
    options["settings"] = options["settings"] | {"backbone.epochs": 1, "training.steps": 1}
    outcome = sweep(method="pn", dataset="dtd,traffic_sign,mscoco", train_on="meta_dataset", **options, **task)
    assert not outcome.errors
    assert [(r.trained_on, r.track) for r in outcome.results] == [(["custom:dtd", "custom:fungi"], "clean")] * 3
    assert len(list(tmp_path.glob("results/backbones/*.safetensors"))) == len(entries(tmp_path, "methods")) == 1


def test_training_reads_only_training_and_validation_classes_of_its_sources(options, decoded):
    options["settings"] = options["settings"] | {"backbone.epochs": 1, "training.steps": 1}
    run_one("pn", "traffic_sign", train_on="fungi,dtd", **options)
    files = {name.partition("records/")[2].partition(".")[0] for name in decoded if "records/" in name}
    assert files == {f"dtd/{n}" for n in range(11)} | {f"fungi/{n}" for n in range(12)}


def test_a_training_episode_stays_within_a_source_and_sources_are_equally_likely(root, options):
    dtd, fungi = load("dtd", root), load("fungi", root)
    fungi = replace(fungi, families=(np.arange(5), np.arange(1, 6), np.arange(2, 7)))
    transfer = training_classes_of([dtd, fungi], seed=0)
    assert transfer.catalog.name == "custom:dtd+custom:fungi"
    rng, training, shapes = np.random.default_rng(0), Training(**transfer.defaults), Counter()
    for _ in range(300):
        episode = training_episodes(transfer.rows, transfer.families, training, rng)
        rows = np.hstack([episode.support, episode.queries])[0]
        (source,) = {transfer.catalog.examples.name(row).split("/")[-2] for row in rows}
        shapes[source, len(episode.counts)] += 1
    assert set(shapes) == {("dtd", 6), ("fungi", 5)}
    assert shapes["dtd", 6] == pytest.approx(150, abs=30)


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"train_on": "traffic_sign"}, "only ever tested on"),
        ({"train_on": "dtd,mscoco"}, "only ever tested on"),
        ({"train_on": "aircraft"}, "aircraft is not under"),
        ({"train_on": "dtd,fungi", "protocol": "lowshot", "episodes": None}, "leave dtd out"),
    ],
)
def test_what_cannot_be_trained_on_is_refused(options, more, message):
    with pytest.raises(UserError, match=message):
        run_one("nearest_mean", "dtd", **options | more)


def test_a_source_without_training_classes_needs_a_pretrained_backbone_and_a_plain_method(options, tmp_path):
    with pytest.raises(UserError, match=r"no training classes.*--train-on"):
        run_one("nearest_mean", "traffic_sign", **options)
    forms.write(tmp_path / "outside.py", PRETRAINED)
    outcome = sweep(
        method="nearest_mean,pn", dataset="traffic_sign", **options | {"backbone": "outside", "plugins": "outside.py"}
    )
    assert [(result.method, result.track) for result in outcome.results] == [("nearest_mean", "pretrained")]
    assert "needs base classes" in outcome.skipped[0]


def test_a_pretrained_backbone_decodes_nothing_of_the_training_sources(options, tmp_path, decoded):
    forms.write(tmp_path / "outside.py", PRETRAINED)
    options |= {"backbone": "outside", "plugins": "outside.py", "train_on": "meta_dataset"}
    run_one("nearest_mean", "traffic_sign", **options)
    assert decoded
    assert all("GTSRB" in name for name in decoded)


@pytest.mark.parametrize(("shift", "track"), [(0, "clean"), (6, "pretrained")])
def test_the_track_sees_classes_that_another_benchmark_trains_on(root, options, shift, track):
    dtd = load("dtd", root)
    other = replace(dtd, name="other", classes=tuple(np.roll(dtd.classes, shift).tolist()))
    tested = Dataset("other", "", lambda _: other, protocols=("variable",))
    assert run_one("nearest_mean", tested, train_on="fungi,dtd", **options).track == track


def test_the_recipe_is_the_training_datas(options):
    options["settings"] = {"backbone.epochs": 0}
    result = run_one("nearest_mean", "dtd", train_on="glyphs", **options)
    recipe = Registry().dataset("glyphs").recipe
    assert {key: result.settings["backbone"][key] for key in ("size", "grey")} == {"size": recipe.size, "grey": True}


@pytest.mark.parametrize(
    ("asked", "given", "expected"),
    [
        ("meta_dataset", {}, ("variable", ("meta_dataset",))),
        ("meta_dataset", {"train_on": "ilsvrc_2012"}, ("variable", ("ilsvrc_2012",))),
        ("meta_dataset", {"protocol": "lowshot"}, ("lowshot", ())),
        ("omniglot", {}, (None, ())),
    ],
)
def test_the_group_means_the_variable_protocol_trained_on_all(asked, given, expected):
    setup = next(each for each in setups_of(Study.of(dataset=asked, **given), Registry()) if each.dataset == "omniglot")
    assert (setup.tasks.protocol, setup.data.train_on) == expected


def test_the_group_runs_what_is_here_and_names_what_is_not(options):
    outcome = sweep(method="nearest_mean", dataset="meta_dataset", **options)
    assert not outcome.errors
    assert [(r.protocol, r.trained_on) for r in outcome.results] == [("variable", ["custom:dtd", "custom:fungi"])] * 4
    assert len([reason for reason in outcome.skipped if "is not here" in reason]) == 6


def test_lowshot_runs_on_the_first_rows_of_a_large_source(root):
    quickdraw = forms.plugin("quickdraw")
    source = quickdraw.DATASETS[0].load.__self__
    few = replace(source, official=replace(source.official, most_rows=3)).dataset("", "", "", version=1)
    forms.quickdraw(root, 50)
    result = run_one("nearest_mean", few, protocol="lowshot", shots=1, trials=1, data_root=root, **forms.TINY_OPTIONS)
    assert {"novel_top5", "base_top5", "joint_top5"} <= {figure.metric for figure in result.figures}
    assert "Only the first 3 examples of each class are used." in result.notes


def test_a_backbone_is_trained_end_to_end_on_other_sources(options):
    options["settings"] = options["settings"] | {"training.steps": 1}
    result = run_one("pn", "traffic_sign", train_on="dtd,fungi", end_to_end=True, **options)
    assert list(result.validation[0]["scores"]) == ["0", "1"]
