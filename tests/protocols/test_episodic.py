import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import blobs, blobs_catalog, run_one
from scipy.stats import chisquare
from torch.nn import functional as F

from benchmark import Learner, Method, UserError
from benchmark.protocols.episodic import Episodic
from benchmark.running.sweep import sweep
from benchmark.runtime.digest import digest

SIZE = 28


def drawn(classes=(12, 8, 20), **options):
    """Support rows and query rows of every episode."""
    blocks = Episodic.on(blobs_catalog(classes), shots=[1], **options).tasks
    return [np.concatenate([getattr(block, name) for block in blocks]) for name in ("support", "queries")]


def test_classes_are_uniform_and_successive_episodes_overlap_by_chance():
    classes = drawn()[0] // SIZE
    assert set(classes.flat) == set(range(20, 40))
    assert chisquare(np.bincount(classes.ravel())[20:]).pvalue > 0.001
    overlap = (classes[1:, :, None] == classes[:-1, None, :]).sum((1, 2)).mean()
    assert overlap == pytest.approx(5 * 5 / 20, abs=0.08)


def test_with_exactly_as_many_classes_as_ways_every_image_is_still_drawn_on_both_sides():
    support, queries = drawn(classes=(5, 5, 5), episodes=400)
    assert len(np.unique(np.sort(support), axis=0)) > 390
    assert len(np.unique(support)) == len(np.unique(queries)) == 5 * SIZE


class ByPosition(Learner):
    def fit(self, support):
        def classify(queries):
            guess = torch.arange(queries.shape[1]) * support.ways // queries.shape[1]
            return F.one_hot(guess, support.ways).float().expand(len(queries), -1, -1)

        return classify


class ByIdentity(Learner):
    """Knows every class, and bets that labels follow their order."""

    def fit(self, support):
        centres = torch.from_numpy(blobs_catalog(spread=0).examples.values[20 * SIZE :: SIZE])
        rank = torch.arange(8) * support.ways // 8
        return lambda queries: F.one_hot(rank[torch.cdist(queries, centres).argmin(-1)], support.ways).float()


@pytest.mark.parametrize("cheat", [ByPosition, ByIdentity])
@pytest.mark.parametrize("protocol", ["episodic", "lowshot", "variable"])
def test_ignoring_the_support_set_scores_chance(cheat, protocol):
    options = {"lowshot": {"shots": 1, "trials": 40}, "episodic": {"shots": 1}, "variable": {"episodes": 150}}[protocol]
    result = run_one(Method("cheat", cheat()), blobs(spread=0.1), protocol=protocol, **options)
    scores = next(figure.scores for figure in result.figures if figure.metric in ("accuracy", "novel_top1"))
    chance = {"lowshot": 100 / 8, "episodic": 20, "variable": np.mean(100 / np.arange(5, 9))}[protocol]
    assert np.mean(scores) == pytest.approx(chance, abs=4 * np.std(scores) / len(scores) ** 0.5)


def test_episode_i_depends_on_the_seed_and_i_alone():
    assert np.array_equal(drawn(episodes=450)[1][:230], drawn(episodes=230)[1])
    assert not np.array_equal(drawn(seed=1)[0], drawn()[0])
    code = "from test_episodic import digest, drawn; print(digest(drawn()))"
    environment = os.environ | {
        "PYTHONHASHSEED": "7",
        "PYTHONPATH": os.pathsep.join([*map(str, Path(__file__).parents[:2]), os.environ.get("PYTHONPATH", "")]),
    }
    elsewhere = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)
    assert elsewhere.stdout.strip() == digest(drawn())


def test_the_order_of_methods_changes_nothing(tmp_path):
    def figures(methods, name):
        options = {"cache": tmp_path / name, "results": tmp_path / name, "settings": {"steps": 3}}
        outcome = sweep(method=methods, dataset=blobs(), protocol="episodic", shots=1, episodes=20, **options)
        return {result.method: result.figures for result in outcome.results}

    first = figures("pn_g,snail,maml", "a")
    assert len(first) == 3
    assert first == figures("maml,snail,pn_g", "b")


def test_batched_scores_equal_one_episode_at_a_time():
    values = blobs_catalog((12, 8, 20), spread=2).examples.values
    result = run_one("nearest_mean", blobs(classes=(12, 8, 20), spread=2), protocol="episodic", shots=1, episodes=30)
    expected = [
        100 * np.mean(s[np.square(values[q, None] - values[s]).sum(-1).argmin(1)] // SIZE == q // SIZE)
        for s, q in zip(*drawn(episodes=30), strict=True)
    ]
    assert result.figures[0].scores == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shots": 20}, r"needs 35 examples \(shots \+ queries\), but 'class20' has 28"),
        ({"ways": 9}, "has 8 test classes, but 9-way episodes need 9"),
        ({"trials": 3}, "no --trials"),
    ],
)
def test_impossible_episodes_fail_before_any_work(options, message, tmp_path):
    with pytest.raises(UserError, match=message):
        run_one("pn", blobs(), protocol="episodic", **options)
    assert not (tmp_path / "cache" / "features").exists()


def test_a_method_of_fixed_ways_says_so_and_the_sweep_goes_on():
    outcome = sweep(method="maml,nearest_mean", dataset=blobs(), shots=1)
    assert [result.method for result in outcome.results] == ["nearest_mean"]
    assert "fixed number of ways" in outcome.skipped[0]
    assert not outcome.errors
