import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats as reference

from benchmark.reporting.stats import Design, Estimate, difference, estimate, ranks

score = st.integers(0, 1000).map(lambda tenths: tenths / 10)
scores = st.lists(score, min_size=2, max_size=12)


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
    found = [estimate(dict(enumerate(table.tolist())), Design.TRIALS) for table in tables]
    assert 0.92 <= np.mean([abs(each.mean) <= each.ci95 for each in found]) <= 0.98


def test_episodes_pair_within_a_seed_or_else_not_at_all():
    a = {0: [10.0, 50.0, 90.0], 1: [0.0, 0.0, 0.0]}
    assert difference(a, {0: [9.0, 49.0, 89.0]}, Design.EPISODES) == Estimate(1.0, 0.0, 3)
    unpaired = difference({0: a[0]}, {1: [9.0, 49.0, 89.0]}, Design.EPISODES)
    assert unpaired.ci95 == pytest.approx(2**0.5 * 1.96 * np.std(a[0]) / 3**0.5)


def test_the_official_rank_vector():
    figures = [(65.20, 1.00), (61.67, 0.95), (59.90, 1.02), (59.00, 1.00), (48.11, 1.14), (48.03, 0.99)]
    found = ranks({number: Estimate(*figure) for number, figure in enumerate(figures)})
    assert [found[number] for number in range(6)] == [1, 2, 3.5, 3.5, 5.5, 5.5]


def test_ties_do_not_chain():
    assert ranks({"c": Estimate(48, 1), "a": Estimate(50, 1), "b": Estimate(49, 1)}) == {"a": 1.5, "b": 1.5, "c": 3}


@given(st.lists(st.builds(Estimate, score, st.floats(0, 20)), max_size=9))
def test_ranks_share_out_the_places_in_order(estimates):
    found = ranks(dict(enumerate(estimates)))
    assert sum(found.values()) == len(estimates) * (len(estimates) + 1) / 2
    assert not found or found[max(found, key=lambda key: estimates[key].mean)] == min(found.values())
