from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from benchmark.core.groups import Groups
from benchmark.core.method import Training
from benchmark.protocols.metrics import hits, standing
from benchmark.protocols.prior import PRIORS, standing_with_prior
from benchmark.protocols.sampling import draw_distinct, draw_episodes, draw_unequal_episodes
from benchmark.training.episodes import training_episodes

seeds = st.integers(0, 2**31)


@given(st.lists(st.integers(1, 12) | st.just(10**9), min_size=1, max_size=5), st.integers(1, 12), seeds)
def test_draws_are_distinct_in_range_and_nested(sizes, count, seed):
    draws, longer = (draw_distinct(np.array(sizes), n, np.random.default_rng(seed)) for n in (count, count + 3))
    assert np.array_equal(draws, longer[:, :count])
    for size, row in zip(sizes, draws.tolist(), strict=True):
        assert len(set(row[:size])) == min(size, count)
        assert all(0 <= number < size for number in row[:size])


def test_every_ordered_draw_is_equally_likely():
    counts = Counter(map(tuple, draw_distinct(np.full(12_000, 5), 3, np.random.default_rng(0)).tolist()))
    assert len(counts) == 60
    assert chisquare(list(counts.values())).pvalue > 0.001


@given(st.lists(st.integers(1, 5), min_size=2, max_size=5), st.integers(1, 4), seeds)
def test_episode_rows_are_disjoint_and_of_their_label_s_class(shots, queries, seed):
    shots = np.array(shots)
    starts = np.tile(np.arange(len(shots)) * 100, (3, 1))
    sizes = np.tile(shots + queries, (3, 1))
    support, query, labels = draw_episodes(starts, sizes, shots, queries, np.random.default_rng(seed))
    assert (support // 100 == np.arange(len(shots)).repeat(shots)).all()
    assert (query // 100 == labels).all()
    assert all(len({*s, *q}) == sizes[0].sum() for s, q in zip(support, query, strict=True))


@given(st.integers(2, 6), st.integers(1, 3), st.integers(1, 4), st.floats(0.02, 100), seeds)
def test_unequal_queries_keep_their_total_and_their_classes(ways, shots, queries, alpha, seed):
    starts, sizes = np.tile(np.arange(ways) * 100, (3, 1)), np.full((3, ways), shots + ways * queries)
    drawn = draw_unequal_episodes(starts, sizes, np.full(ways, shots), queries, np.random.default_rng(seed), alpha)
    support, query, labels = drawn
    assert (support // 100 == np.arange(ways).repeat(shots)).all()
    assert (query // 100 == labels).all()
    assert all(len({*s, *q}) == ways * (shots + queries) for s, q in zip(support, query, strict=True))


def test_unequal_queries_vary_as_a_dirichlet_draw_does():
    shape = np.zeros((4000, 5), int)
    *_, labels = draw_unequal_episodes(shape, shape + 100, np.ones(5, int), 15, np.random.default_rng(0), 2.0)
    shares = (labels[..., None] == np.arange(5)).mean(1)
    assert shares.mean(0) == pytest.approx(0.2, abs=0.008)
    assert shares.var(0) == pytest.approx(0.2 * 0.8 / (5 * 2 + 1), rel=0.1)


@given(st.lists(st.integers(2, 30), min_size=2, max_size=12), st.integers(2, 20), st.floats(0, 1), seeds)
def test_training_episodes_fit_any_classes(sizes, ways, share, seed):
    groups = Groups(np.arange(sum(sizes)) * 7, np.array(sizes))
    training = Training(ways=ways, shots=(1, 5), many_share=share, batch=2)
    episodes = training_episodes(groups, (), training, np.random.default_rng(seed))
    assert episodes.counts.min() >= 1
    for support, queries, labels in zip(episodes.support, episodes.queries, episodes.labels, strict=True):
        assert len({*support, *queries}) == len(support) + len(queries)
        classes = groups.labels[support // 7][episodes.counts.cumsum() - 1]
        assert (groups.labels[queries // 7] == classes[labels]).all()


@given(st.integers(2, 12), st.integers(1, 5), seeds)
def test_hits_are_top_k(ways, k, seed):
    rng = torch.Generator().manual_seed(seed)
    scores, labels = torch.randn(30, ways, generator=rng), torch.randint(ways, (30,), generator=rng)
    expected = (scores.topk(min(k, ways)).indices == labels[:, None]).any(1)
    assert torch.equal(hits(*standing(scores, labels), k), expected.float())


def test_a_method_that_scores_all_classes_alike_gets_chance():
    assert hits(*standing(torch.zeros(4, 20), torch.arange(4)), 5).tolist() == pytest.approx([0.25] * 4)


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([1, 5]), seeds)
def test_the_prior_is_equation_17(base, novel, k, seed):
    rng = torch.Generator().manual_seed(seed)
    is_novel = torch.randperm(base + novel, generator=rng) < novel
    scores = 3 * torch.randn(20, base + novel, generator=rng, dtype=torch.double)
    labels = torch.randint(base + novel, (20,), generator=rng)
    found = hits(*standing_with_prior(scores, labels, is_novel), k)
    for place in (0, 10, 30, 48):
        mu, e = PRIORS[place], scores.exp()
        p = sum(e * group / (e * group).sum(1, True) * share for group, share in ((~is_novel, 1 - mu), (is_novel, mu)))
        assert torch.equal(found[place] > 0, (p.topk(min(k, base + novel)).indices == labels[:, None]).any(1))
