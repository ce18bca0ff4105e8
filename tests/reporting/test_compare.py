import json

import pytest

from benchmark.errors import UserError
from benchmark.reporting.api import compare


def test_verdicts_on_each_board_with_both(runs, cli):
    for dataset, level, effects in [
        ("up", 41, (-2, -1, 0, 1, 2.5)),
        ("down", 30, (0, 0, 0, 0, 0)),
        ("flat", 40.5, (2, 1, 0, -1, -2)),
    ]:
        runs.lowshot("pn", dataset=dataset)
        runs.lowshot("pn_g", level, effects=effects, dataset=dataset)
    runs.lowshot("pn", dataset="alone")
    frame = compare("pn_g", "pn", metric="novel_top5", shots=1).set_index("dataset")
    assert frame.verdict.to_dict() == {"up": "A is better", "down": "B is better", "flat": "no clear difference"}
    assert frame.loc["up", ["difference", "ci95"]].tolist() == pytest.approx([1.1, 0.2776], abs=1e-4)
    assert set(compare("pn_g", "pn", metric="base_top5").verdict) == {"no interval"}
    for format, text in [("table", "+1.10 ±0.28"), ("markdown", "| +1.10 ±0.28 |"), ("csv", ",1.1,0.2776,A is better")]:
        assert text in cli("compare", "pn_g", "pn", "--format", format).stdout
    assert len(json.loads(cli("compare", "pn_g", "pn", "--format", "json", "--dataset", "up").stdout)) == 8


def test_rows_with_overrides_or_end_to_end_can_be_named(runs):
    runs.episodic("pn", [10, 10])
    runs.episodic("pn", [20, 20], end_to_end=True)
    runs.episodic("pn", [30, 30], end_to_end=True, overrides={"training.shots": "1,5"})
    runs.episodic("mn", [45, 45], overrides={"training.steps": "5"}, transductive=True)
    for name, lead in [("pn[end-to-end]", 10), ("pn [end to end]", 10), ("pn[training.shots=1,5]", 20), ("mn", 35)]:
        assert compare(name, "pn").difference.tolist() == [lead]
    runs.episodic("mn", [45, 45], overrides={"training.steps": "9"})
    with pytest.raises(UserError, match=r"several rows.*training.steps=9"):
        compare("mn", "pn")


def test_episodes_are_compared_on_shared_seeds(runs, cli):
    runs.episodic("a", [50, 70], seed=0)
    runs.episodic("a", [0, 0], seed=1)
    runs.episodic("b", [48, 68], seed=0)
    runs.episodic("c", [48, 68], seed=2)
    assert compare("a", "b")[["mean_a", "mean_b", "difference", "paired"]].iloc[0].tolist() == [60, 58, 2, True]
    assert not compare("b", "c").paired.any()
    assert "Unpaired" in cli("compare", "b", "c").stdout


@pytest.mark.parametrize(
    ("other", "message"), [("pn_gg", "Did you mean pn_g"), ("pn_g", "No board"), ("pn", "No board")]
)
def test_nothing_to_compare(runs, cli, other, message):
    runs.lowshot("pn")
    runs.lowshot("pn_g", data_fingerprint="other")
    done = cli("compare", "pn", other)
    assert done.returncode == 2
    assert message in done.stderr


def test_a_grid_on_validation_data_does_not_hide_test_rows(runs):
    for steps in ("5", "9"):
        runs.lowshot("mine", 50 + int(steps), split="val", overrides={"training.steps": steps})
    runs.lowshot("pn", 50, split="val")
    runs.lowshot("mine", 42, overrides={"training.steps": "9"})
    runs.lowshot("pn", 40)

    def leads(*names, **filters):
        return compare(*names, metric="novel_top5", shots=1, **filters)[["split", "difference"]].to_numpy().tolist()

    assert leads("mine", "pn") == [["test", 2]]
    assert leads("mine[training.steps=9]", "mine[training.steps=5]") == [["val", 4]]
    assert leads("mine[training.steps=9]", "pn", split="val") == [["val", 9]]


def test_tuned_rows_and_those_with_more_help_can_be_named(runs):
    runs.episodic("pn", [10, 10])
    runs.episodic("clip", [20, 20], uses=["class names"])
    runs.episodic("clip", [30, 30], uses=["class names", "10 views"])
    runs.episodic("clip", [40, 40], uses=["class names"], tuned={"learner.a": ["1", "2"]})
    for name, lead in [("clip", 10), ("clip[10 views]", 20), ("clip[tuned]", 30)]:
        assert compare(name, "pn").difference.tolist() == [lead]
