"""Trained backbones are the user's data."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import mean_of, run_one
from pictures import patterns

from benchmark import UserError
from benchmark.result import Result, result_files
from benchmark.storage.shipped import shipped

ONE_EPOCH = {"shots": 1, "settings": {"backbone.epochs": 1}}


def files():
    return sorted(Path("results/backbones").glob("*.safetensors"))


def test_clearing_the_cache_never_loses_a_backbone_and_no_machine_parts_a_board(cli, caplog):
    first = run_one("nearest_mean", patterns(), precision="bfloat16", threads=2, **ONE_EPOCH)
    (path,) = files()
    written = path.stat().st_mtime_ns
    assert cli("cache", "--clear").returncode == 0
    second = run_one("nearest_mean", patterns(), precision="float32", threads=1, **ONE_EPOCH)
    assert (files(), path.stat().st_mtime_ns) == ([path], written)
    assert first.board == second.board
    assert [(r.environment["precision"], r.environment["threads"]) for r in (first, second)] == [
        ("bfloat16", 2),
        ("float32", 1),
    ]


def test_a_damaged_backbone_is_named_and_never_replaced():
    run_one("nearest_mean", patterns(), **ONE_EPOCH)
    (path,) = files()
    path.write_bytes(damaged := path.read_bytes()[:-9] + b"123456789")
    for options in ({}, {"backbone": path}):
        with pytest.raises(UserError, match=f"{path.name} is damaged"):
            run_one("nearest_mean", patterns(), **ONE_EPOCH, **options)
    assert path.read_bytes() == damaged


def test_several_views_belong_to_the_data_set_s_own_backbone_alone(plugin):
    dataset = replace(patterns(), recipe=replace(patterns().recipe, views=3, epochs=0))
    path = plugin("from benchmark import Network\nBACKBONES = [Network('flat', torch.nn.Flatten, 16)]")

    def views(backbone, **settings):
        return run_one("nearest_mean", dataset, backbone=backbone, plugins=path, shots=1, settings=settings).views

    assert [views(None), views("resnet10"), views("flat"), views("flat", **{"backbone.views": 2})] == [3, 1, 1, 2]


@pytest.mark.parametrize("change", ["* 1e-8", "* 1e6", "+ 3000"])
def test_the_cache_keeps_features_of_any_size(change, plugin):
    source = """
        from benchmark import Network
        class Net(torch.nn.Module):
            def forward(self, x):
                return x[:, 0, ::4, ::4].flatten(1) {}
        BACKBONES = [Network("net", Net, 16)]
    """
    from helpers import workbench

    features = workbench(
        patterns(), backbone="net", plugins=plugin(source.format(change)), precision="float32"
    ).features
    rows = np.arange(30)
    exact = features.encoder(features.pixels.take(rows))
    assert torch.equal(features.take(rows), exact)


def test_the_shipped_files_are_small_and_a_new_run_joins_their_board():
    results = shipped("results")
    sizes = [path.stat().st_size for path in (*result_files(results), *results.glob("backbones/*.safetensors"))]
    assert sum(sizes) < 25e6
    (theirs,) = map(Result.load, results.glob("runs/glyphs/lowshot/nearest_mean-*.json"))
    mine = run_one("nearest_mean", "glyphs", shots=1, precision="float32")
    assert (mine.board, mine.method_fingerprint, files()) == (theirs.board, theirs.method_fingerprint, [])
    assert mean_of(mine, "novel_top5", 1) == pytest.approx(mean_of(theirs, "novel_top5", 1), abs=0.5)
