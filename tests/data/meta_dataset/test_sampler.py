import numpy as np
import pytest
from helpers import blobs, blobs_catalog, run_one
from hypothesis import given
from hypothesis import strategies as st

from benchmark.data.catalog import ClassSplit
from benchmark.data.meta_dataset.source_catalog import Copy, SourceCatalog
from benchmark.data.meta_dataset.specs import Spec
from benchmark.errors import UserError
from benchmark.protocols import variable_sampler as steps
from benchmark.protocols.variable import Variable
from benchmark.protocols.variable_sampler import Sampler, pools_of
from benchmark.runtime.digest import digest

# Mean and standard deviation of the ways, the queries of a class and the support size, over 10,000 test episodes.
REFERENCE = {
    "ilsvrc_2012": [(14.9, 11.5), (10, 0), (378, 155)],
    "omniglot": [(19.0, 9.9), (10, 0), (92, 72)],
    "aircraft": [(10.0, 3.1), (10, 0), (341, 162)],
    "cu_birds": [(17.5, 7.5), (10, 0), (315, 167)],
    "dtd": [(6.0, 0.8), (10, 0), (282, 154)],
    "quickdraw": [(27.5, 13.2), (10, 0), (423, 127)],
    "fungi": [(27.5, 13.3), (4.0, 1.6), (362, 159)],
    "vgg_flower": [(10.5, 3.4), (10, 0), (291, 165)],
    "traffic_sign": [(24.1, 11.2), (10, 0), (418, 133)],
    "mscoco": [(22.5, 10.4), (10, 0), (413, 136)],
}


def official(spec, name):
    parsed = Spec.model_validate(spec(name))
    return Copy(parsed.classes(), parsed.sizes(), None, "").catalog(name)


def statistics(catalog, episodes):
    pools, rng, rows = pools_of(catalog, catalog.split.test), np.random.default_rng(0), []
    for _ in range(episodes):
        classes = steps.draw_classes(pools, catalog.name == "ilsvrc_2012", rng)
        shots, queries = steps.draw_shape(catalog.sizes[classes], rng)
        rows.append((len(classes), queries, shots.sum()))
    return np.mean(rows, 0), np.std(rows, 0)


def with_sizes(sizes, **fields):
    none, every = np.empty(0, np.int64), np.arange(len(sizes))
    names = tuple(f"class{number}" for number in every)
    return SourceCatalog("made-up", names, np.array(sizes), None, "", ClassSplit(none, none, every), **fields)


def classes_of(catalog, rows):
    return np.searchsorted(catalog.starts, rows[0], side="right") - 1


@pytest.mark.parametrize("name", REFERENCE)
def test_statistics_on_the_official_specs_match_the_reference(spec, name):
    means, deviations = statistics(official(spec, name), 4000)
    for mean, deviation, expected in zip(means, deviations, REFERENCE[name], strict=True):
        assert mean == pytest.approx(expected[0], abs=0.05 + 0.06 * expected[1])
        assert deviation == pytest.approx(expected[1], abs=0.05, rel=0.06)


def test_imagenet_has_the_published_eligible_nodes(spec):
    catalog = official(spec, "ilsvrc_2012")
    train, val, test = (pools_of(catalog, part) for part in vars(catalog.split).values())
    assert (len(train), len(val)) == (113, 18)
    assert sorted(map(len, test)) == [6, 7, 8, 8, 8, 8, 9, 11, 12, 12, 13, 16, 26, 28, 130]


def test_worked_example():
    sizes = np.full(5, 20)
    assert steps.query_count(sizes) == 10
    assert steps.support_budget(sizes - 10, 0.5) == 30
    assert steps.shot_counts(sizes, sizes - 10, 30, np.zeros(5)).tolist() == [6] * 5


def test_shots_follow_class_size_and_pass_the_budgets_cap_of_a_hundred():
    sizes = np.array([1000, 4, 4, 4, 4])
    assert steps.support_budget(sizes - 2, 0.999) == 108
    assert steps.shot_counts(sizes, sizes - 2, 108, np.zeros(5)).tolist() == [102, 1, 1, 1, 1]


@given(st.lists(st.integers(2, 30) | st.integers(2, 400_000), min_size=5, max_size=70), st.integers(0, 99))
def test_an_episode_keeps_the_limits_and_its_labels_are_true(sizes, number):
    catalog = with_sizes(sizes)
    episode = Sampler(catalog, "test").episode(0, number)
    by_label = classes_of(catalog, episode.support)[np.cumsum(episode.counts) - 1]
    assert 5 <= len(set(by_label)) == len(episode.counts) <= 50
    assert 1 <= episode.counts.min() <= episode.counts.sum() <= 500
    assert (classes_of(catalog, episode.support) == by_label.repeat(episode.counts)).all()
    assert (classes_of(catalog, episode.queries) == by_label[episode.labels[0]]).all()
    assert set(np.bincount(episode.labels[0])) == {min(10, catalog.sizes[by_label].min() // 2)}
    rows = np.hstack([episode.support, episode.queries])[0]
    assert len(set(rows)) == len(rows)


@pytest.mark.parametrize(("whole", "ways"), [(True, {7, 50}), (False, set(range(5, 51)))])
def test_an_episode_stays_within_a_family(whole, ways):
    catalog = with_sizes([2] * 70, families=tuple(np.split(np.arange(70), [3, 10])), whole_families=whole)
    sampler = Sampler(catalog, "test")
    drawn = [set(classes_of(catalog, sampler.episode(number).support)) for number in range(700)]
    assert all(any(classes <= set(family) for family in catalog.families[1:]) for classes in drawn)
    assert set(map(len, drawn)) == ways
    assert np.mean([max(classes) < 10 for classes in drawn]) == pytest.approx(0.5, abs=0.07)


def test_labels_do_not_follow_the_order_of_the_classes():
    catalog = with_sizes([2] * 5, families=(np.arange(5),), whole_families=True)
    sampler = Sampler(catalog, "test")
    firsts = [classes_of(catalog, sampler.episode(number).support)[0] for number in range(400)]
    assert np.bincount(firsts, minlength=5).min() > 55


def test_an_episode_depends_on_the_seed_and_its_number_alone():
    def digests(**options):
        return list(map(digest, Variable.on(blobs_catalog(), **options).tasks))

    many = digests()
    assert len(set(many)) == 600
    assert digests(episodes=3) == many[:3]
    assert not set(digests(episodes=3, seed=1)) & set(many)


@pytest.mark.parametrize(
    ("sizes", "message"), [([9] * 4, "has 4 test classes.*need 5"), ([9, 9, 1, 9, 9], "needs 2 .*'class2' has 1")]
)
def test_too_little_data_is_refused_by_name(sizes, message):
    with pytest.raises(UserError, match=message):
        Sampler(with_sizes(sizes), "test")


def test_a_run_meta_trains_and_gives_one_figure():
    result = run_one("pn", blobs(spread=0.3), protocol="variable", episodes=12, settings={"training.steps": 2})
    (figure,) = result.figures
    assert (figure.metric, figure.ways, figure.shots, len(figure.scores)) == ("accuracy", None, None, 12)
    assert np.mean(figure.scores) > 90
    assert result.validation


def test_ways_cannot_be_fixed():
    with pytest.raises(UserError, match="no --ways"):
        Variable.on(blobs_catalog(), ways=5)
