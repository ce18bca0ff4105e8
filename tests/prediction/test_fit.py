"""Choosing a method, and whether what is said of it can be believed."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

import benchmark
from benchmark import UserError
from benchmark.prediction.calibration import Trial
from benchmark.prediction.estimate import Estimate, best_of, estimate_of
from benchmark.prediction.folds import draw_folds, held_out, spare, splits


def test_every_way_to_call_fit_means_the_same(blobs):
    x, y = blobs([3, 4])
    calls = [
        benchmark.fit("logreg", (x, y)),
        benchmark.fit(["logreg"], examples=(x, y)),
        benchmark.fit((x, y), method="logreg"),
        benchmark.fit(x.tolist(), y.tolist(), method="logreg"),
        benchmark.fit(method="logreg", examples=(x, y)),
    ]
    assert all(each.probabilities(x).equals(calls[0].probabilities(x)) for each in calls)
    with pytest.raises(TypeError, match=r"fit\(examples\)"):
        benchmark.fit(method="logreg")


def test_methods_join_by_what_they_declare_and_refuse(plugin, blobs, caplog):
    source = """
        from benchmark.errors import Unsupported
        class Sign(Learner):
            def fit(self, support):
                means = support.class_means(support.x[..., :1].sign())
                return lambda queries: queries[..., :1].sign() @ means.mT
        class Together(Sign):
            transductive = True
        class Choosy(Learner):
            def fit(self, support):
                raise Unsupported("it likes other data")
        class Faulty(Learner):
            def fit(self, support):
                raise IndexError("a slip")
        METHODS = [Method(kind.__name__.lower(), kind()) for kind in (Sign, Together, Choosy, Faulty)]
        """
    x, y = blobs([8, 8], spread=30)
    x[:, 0] = y - 0.5
    report = benchmark.fit(x, y, plugins=plugin(source)).report
    tried = {each["method"] for each in report["candidates"]}
    assert report["method"] == "sign"
    assert {"logreg", "nearest_mean"} <= tried
    assert not tried & {"together", "choosy", "faulty", "pn", "tim", "zero_shot", "distribution_calibration"}
    assert "Skipped faulty: it failed (a slip)" in caplog.text


def test_backbones_and_settings_compete_too(make_photos, colours):
    photos = make_photos("photos", range(6), size=4)
    options = colours | {"backbone": "blind,colours", "tune": {"weight_decay": [0.01, 1]}}
    report = benchmark.fit("logreg", photos, **options).report
    assert report["backbone"] == "colours"
    tried = {(each["backbone"], *each["settings"].values()) for each in report["candidates"]}
    assert tried == {(name, value) for name in ("blind", "colours") for value in ("0.01", "1")}


def test_names_reach_the_methods_that_take_them_and_are_saved(plugin, blobs):
    source = """
        class Reader(Learner):
            needs = ("names",)
            def fit(self, support):
                return lambda queries: queries @ support.text.mT
        METHODS = [Method("reader", Reader())]
        """
    x, y = blobs([2] * 6, spread=1.5)
    np.savez("named.npz", features=x, labels=y, text=blobs([1] * 6, spread=0)[0])
    options = {"plugins": plugin(source)}
    report = benchmark.fit("reader,nearest_mean", "named.npz", output="model", **options).report
    assert (report["method"], report["uses_names"]) == ("reader", True)
    assert benchmark.load("model", **options).predict(blobs([1] * 6, 0.1)[0])["label"].tolist() == list("012345")
    with pytest.raises(UserError, match="needs the classes' names"):
        benchmark.fit("reader", (x, y), **options)


def test_two_examples_of_a_class_are_enough_and_one_is_left_out_of_the_estimate(blobs):
    fitted = benchmark.fit(blobs([2, 2, 1], spread=0.1))
    assert (fitted.report["tested"], fitted.report["accuracy"]) == (4, 100)
    assert fitted.report["low"] < 50
    assert "not in the estimate: 2" in fitted.report["notes"][-1]
    assert fitted.predict(blobs([1, 1, 1], 0.1, draw=1)[0])["label"].tolist() == ["0", "1", "2"]
    with pytest.raises(UserError, match="Every class has one example"):
        benchmark.fit(blobs([1, 1]))
    report = benchmark.fit("recommended", blobs([1, 1]), output="model").report
    assert (report["method"], report["accuracy"]) == ("blend", None)


@given(st.lists(st.integers(1, 40) | st.integers(1000, 3000), min_size=2, max_size=12), st.integers(1, 400))
def test_folds_test_an_example_once_and_leave_every_class_some(sizes, copies):
    sizes = sizes * (copies if max(sizes) <= 40 else 1)
    labels = np.repeat(np.arange(len(sizes)), sizes)
    for eligible in (None, spare(labels, 0)):
        folds = draw_folds(labels, 0, eligible)
        rows, testable = held_out(folds), np.flatnonzero(np.array(sizes)[labels] > 1) if eligible is None else eligible
        assert len(set(rows)) == len(rows) == min(len(testable), 2500)
        assert np.isin(rows, testable).all()
        for kept, held in splits(folds, len(labels)):
            assert len(held)
            assert len(set(labels[kept])) == len(sizes)


@given(st.integers(1, 500), st.floats(0, 1))
def test_the_interval_is_the_exact_binomial_one_and_never_a_point(count, share):
    right = round(share * count)
    found, exact = Estimate.of(right / count, count), binomtest(right, count).proportion_ci()
    assert found.low < found.high
    assert -1e-6 <= 100 * exact.low - found.low <= 0.1001
    assert -1e-6 <= found.high - 100 * exact.high <= 0.1001


def test_choosing_among_guessers_does_not_raise_the_estimate():
    rng, labels, raw, honest = np.random.default_rng(0), np.arange(40) % 2, [], []
    for seed in range(60):
        guesses = rng.integers(2, size=(20, 40))
        trials = [Trial(labels, labels, 1, each, labels, labels, 2.0 * (each != labels)) for each in guesses]
        winner = best_of(trials)
        raw.append(100 * trials[winner].accuracy)
        honest.append(estimate_of(trials, seed).accuracy)
    assert np.mean(raw) > 62
    assert np.mean(honest) == pytest.approx(50, abs=2)


def test_a_favourite_is_beaten_only_by_more_than_half_a_mistake():
    labels = np.arange(40) % 2
    for lead, winner in [(0.9, 1), (1.1, 0)]:
        rival, favourite = (np.where(np.arange(40) == 0, loss, 0.0) for loss in (0, lead))
        trials = [Trial(labels, labels, 1, *[labels] * 3, loss, loss is favourite) for loss in (rival, favourite)]
        assert best_of(trials) == winner


def test_the_interval_holds_the_truth_with_two_examples_of_a_class(blobs):
    held = []
    for seed in range(30):
        fitted = benchmark.fit("nearest_mean,imprinting", blobs([2] * 10, 1.5, seed=seed))
        x, y = blobs([100] * 10, 1.5, seed=seed, draw=1)
        true = 100 * (fitted.predict(x)["label"] == y.astype(str)).mean()
        held.append(fitted.report["low"] <= true <= fitted.report["high"])
    assert np.mean(held) >= 0.9


def test_on_noise_it_claims_no_more_than_chance():
    rng = np.random.default_rng(0)
    fitted = benchmark.fit(rng.normal(size=(80, 64)), np.arange(80) % 4)
    assert fitted.report["low"] < 25 < fitted.report["high"]
    assert fitted.predict(rng.normal(size=(500, 64)))["confidence"].mean() < 0.4


@pytest.mark.parametrize("method", ["nearest_mean", "simpleshot", "nearest_neighbor", "imprinting", "logreg"])
def test_confidence_and_known_mean_what_they_say(method, blobs):
    figures = []
    for seed in range(6):
        x, y = blobs([200] * 8, 2, seed=seed, draw=1)
        found = benchmark.fit(method, blobs([10] * 8, 2, seed=seed)).predict(x)
        figures.append([found["confidence"].mean(), (found["label"] == y.astype(str)).mean(), found["known"].mean()])
    confidence, accuracy, known = np.mean(figures, axis=0)
    assert 0.4 < accuracy < 0.9
    assert confidence == pytest.approx(accuracy, abs=0.05)
    assert known == pytest.approx(0.95, abs=0.03)


@pytest.mark.parametrize("shots", [1, 8])
def test_other_things_are_not_known(shots, blobs):
    predictor = benchmark.fit("logreg", blobs([shots] * 8, 0.5, dim=128))
    own = blobs([10] * 8, 0.5, dim=128, draw=1)[0]
    assert predictor.predict(own)["known"].mean() > 0.85
    assert predictor.predict(blobs([2] * 50, 0.5, dim=128, seed=1)[0])["known"].mean() < (0.6 if shots == 1 else 0.05)
    assert shots == 1 or not predictor.predict(own * 100)["known"].any()


@pytest.mark.parametrize(
    "change", [lambda x: x * 1000, lambda x: x * 1e-8, lambda x: x + 100, lambda x: np.c_[x, np.full(len(x), 1e5)]]
)
def test_units_and_offsets_change_nothing(change, blobs):
    (x, y), new = blobs([5] * 4, 2), blobs([20] * 4, 2, draw=1)[0]
    methods = "nearest_mean,logreg,finetune"
    plain, changed = benchmark.fit(methods, (x, y)).predict(new), benchmark.fit(methods, (change(x), y))
    found = changed.predict(change(new))
    assert found["label"].equals(plain["label"])
    assert found["known"].equals(plain["known"])
    assert np.allclose(found["confidence"], plain["confidence"], atol=0.02)
