import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import astuple
from scipy import stats as reference

from benchmark.reporting.stats import Design, Estimate, differences, estimates

score = st.integers(0, 1000).map(lambda tenths: tenths / 10)
scores = st.lists(score, min_size=2, max_size=12)


def estimate(sample, design):
    return estimates([sample], design)[0]


def difference(a, b, design):
    return differences([a], [b], design)[0]


def half_width(values):
    return reference.t.ppf(0.975, len(values) - 1) * reference.sem(values)


@given(scores, st.integers(1, 4))
def test_trials_give_students_interval_however_often_a_seed_repeats_them(values, seeds):
    found = estimate(dict.fromkeys(range(seeds), values), Design.TRIALS)
    assert (found.mean, found.ci95) == pytest.approx((np.mean(values), half_width(values)), abs=1e-6)
    assert found.tasks == len(values)


@given(scores, scores)
def test_episodes_of_all_seeds_pool_with_the_population_sd(first, second):
    every = np.array(first + second)
    found = estimate({0: first, 1: second}, Design.EPISODES)
    assert (found.mean, found.ci95) == pytest.approx((every.mean(), 1.96 * every.std() / len(every) ** 0.5), abs=1e-9)


@given(st.lists(st.tuples(score, score), min_size=2, max_size=12))
def test_the_difference_is_that_of_a_paired_t_test(pairs):
    a, b = np.array(pairs).T
    found = difference({0: list(a)}, {3: list(b)}, Design.TRIALS)
    assert (found.mean, found.ci95) == pytest.approx(((a - b).mean(), half_width(a - b)), abs=1e-6)


@pytest.mark.parametrize("design", Design)
def test_one_task_has_no_interval(design):
    assert estimate({0: [50.0]}, design) == Estimate(50.0, None, 1)


def test_one_trial_has_no_interval_with_many_seeds_either():
    assert estimate({0: [50.0], 1: [52.0]}, Design.TRIALS).ci95 is None


def test_a_repeated_score_has_an_interval_over_seeds_only():
    assert estimate({0: [90.0] * 5}, Design.ONE_TASK).ci95 is None
    assert estimate({0: [90.1] * 5, 1: [90.1] * 5}, Design.ONE_TASK).ci95 is None
    seeds = {0: [90.0] * 5, 1: [91.0] * 5, 2: [93.0] * 5}
    assert estimate(seeds, Design.ONE_TASK).ci95 == pytest.approx(half_width([90, 91, 93]))
    assert difference(seeds, {0: [80.0] * 5}, Design.ONE_TASK).ci95 is None


@pytest.mark.parametrize(("trial_sd", "seed_sd"), [(2, 0), (1, 1), (0.2, 2)])
def test_crossed_intervals_cover_the_truth(trial_sd, seed_sd):
    """Taking the 4 × 5 scores as independent would cover it far too seldom."""
    rng = np.random.default_rng(0)
    tables = (
        rng.normal(0, trial_sd, (600, 1, 5)) + rng.normal(0, seed_sd, (600, 4, 1)) + rng.normal(0, 0.3, (600, 4, 5))
    )
    found = estimates([dict(enumerate(table.tolist())) for table in tables], Design.TRIALS)
    assert 0.92 <= np.mean([abs(each.mean) <= each.ci95 for each in found]) <= 0.98


def test_episodes_pair_within_a_seed_or_else_not_at_all():
    a = {0: [10.0, 50.0, 90.0], 1: [0.0, 0.0, 0.0]}
    assert difference(a, {0: [9.0, 49.0, 89.0]}, Design.EPISODES) == Estimate(1.0, 0.0, 3)
    unpaired = difference({0: a[0]}, {1: [9.0, 49.0, 89.0]}, Design.EPISODES)
    assert unpaired.ci95 == pytest.approx(2**0.5 * 1.96 * np.std(a[0]) / 3**0.5)


@pytest.mark.parametrize("design", Design)
@given(st.lists(st.dictionaries(st.integers(0, 3), st.lists(score, min_size=3, max_size=3), min_size=1), max_size=6))
def test_many_at_once_equal_each_alone(design, samples):
    together = [*estimates(samples, design), *differences(samples, samples[::-1], design)]
    alone = [estimate(sample, design) for sample in samples]
    alone += [difference(a, b, design) for a, b in zip(samples, samples[::-1], strict=True)]
    assert list(map(astuple, together)) == [pytest.approx(astuple(each)) for each in alone]
