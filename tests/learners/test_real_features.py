"""Real features of Tiny ImageNet, against values that were calculated independently."""

import pytest
from helpers import mean_of, run_one

SHOTS = (1, 2, 5, 10, 20)


@pytest.fixture
def run(real_data):
    features = real_data / "features" / "tiny_imagenet_resnet10"
    return lambda method, **options: run_one(method, "imagenet_lowshot", features=features, **options)


@pytest.mark.parametrize(
    ("method", "novel", "joint", "base"),
    [
        ("nearest_mean", [34.76, 45.44, 57.63, 63.76, 67.78], [39.07, 48.65, 58.57, 62.93, 65.54], 89.22),
        ("simpleshot", [39.41, 47.25, 58.01, 64.37, 68.32], [38.84, 48.62, 58.39, 63.35, 66.29], 89.67),
    ],
)
def test_baselines_match_a_float64_calculation(run, method, novel, joint, base):
    result = run(method)
    for metric, expected in (("novel_top5", novel), ("joint_top5", joint), ("base_top5", [base] * 5)):
        assert [mean_of(result, metric, shots) for shots in SHOTS] == pytest.approx(expected, abs=0.05)


def test_logistic_regression_matches_hariharan_and_girshick_s_code(run):
    result = run("logreg", shots="1,5,20", trials=1)
    for shots, expected in {1: [18.0, 87.8, 42.2], 5: [47.2, 79.9, 58.5], 20: [63.2, 75.9, 67.6]}.items():
        found = [mean_of(result, f"{name}_top5", shots) for name in ("novel_in_joint", "base_in_joint", "joint")]
        assert found == pytest.approx(expected, abs=1)


def test_hallucination_helps_prototypical_networks_at_one_shot(run):
    plain, with_g = run("pn", shots=1), run("pn_g", shots=1)
    assert mean_of(with_g, "novel_top5", 1) - mean_of(plain, "novel_top5", 1) > 1.5
    assert mean_of(with_g, "joint_top5", 1) - mean_of(plain, "joint_top5", 1) > 3


def test_bfloat16_does_not_move_accuracy(run):
    options = {"shots": 1, "trials": 1, "settings": {"steps": 30}}
    exact, reduced = (run("pn_g", precision=precision, **options) for precision in ("float32", "bfloat16"))
    assert (exact.environment["precision"], reduced.environment["precision"]) == ("float32", "bfloat16")
    for metric in ("novel_top5", "joint_top5"):
        assert mean_of(reduced, metric, 1) == pytest.approx(mean_of(exact, metric, 1), abs=0.5)
