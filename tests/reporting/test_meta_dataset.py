import pytest

from benchmark.reporting.api import leaderboard
from benchmark.reporting.meta_dataset import SOURCES


def by_method(metric):
    frame = leaderboard()
    return frame[frame.metric == metric].set_index("method")["mean"].to_dict()


def everywhere(runs, method, mean, sources=SOURCES, **fields):
    for source in sources:
        runs.variable(method, source, mean, **fields)


def test_mean_and_average_rank(runs, cli):
    everywhere(runs, "steady", 60)
    everywhere(runs, "uneven", 59, SOURCES[:6])
    everywhere(runs, "uneven", 70, SOURCES[6:])
    assert by_method("mean_accuracy") == pytest.approx({"steady": 60, "uneven": 63.4})
    assert by_method("average_rank") == pytest.approx({"steady": 1.7, "uneven": 1.3})
    text = cli("leaderboard", "--dataset", "meta_dataset").stdout
    assert text.count("track") == 1
    assert all(name in text for name in (*SOURCES, "average rank", "63.40", "1.30", "59.00 ±1.00~"))
    assert max(map(len, text.splitlines())) <= 80


def test_a_missing_source_is_a_gap_with_no_mean_and_no_place(runs, cli):
    everywhere(runs, "whole", 50)
    everywhere(runs, "short", 90, SOURCES[:-1])
    assert by_method("average_rank") == {"whole": 1}
    assert by_method("mean_accuracy") == {"whole": 50}
    assert "**90.00** ±1.00 | – | – | – |" in cli("leaderboard", "--format", "markdown").stdout


def test_sources_that_nobody_ran_are_named_and_have_no_columns(runs, cli):
    everywhere(runs, "pn", 50, SOURCES[:8])
    text = cli("leaderboard", "--format", "markdown").stdout
    assert "Not run: traffic_sign, mscoco." in text
    assert "<br>mscoco" not in text
    assert "<br>mean" not in text


def test_one_source_alone_is_a_plain_board(runs, cli):
    runs.variable("pn", "omniglot", 50)
    assert cli("leaderboard", "--dataset", "meta_dataset").stdout.startswith("omniglot, conv4 backbone")


def test_partial_data_never_fills_the_official_column(runs, cli):
    everywhere(runs, "pn", 50, SOURCES[:-1])
    runs.variable("pn", "mscoco-partial", 50, job={"dataset": "mscoco"})
    assert by_method("average_rank") == {}
    assert "## mscoco-partial" in cli("leaderboard", "--format", "markdown").stdout


def test_two_copies_of_a_source_are_never_ranked_together(runs, cli):
    everywhere(runs, "pn", 50)
    everywhere(runs, "mn", 40)
    everywhere(runs, "other_copy", 90, SOURCES[:-1])
    runs.variable("other_copy", "mscoco", 90, data_fingerprint="other")
    assert by_method("average_rank") == {"pn": 1, "mn": 2}
    text = cli("leaderboard", "--format", "markdown").stdout
    assert "## mscoco" in text
    assert "other copies" in text


@pytest.mark.parametrize("change", [{"backbone_fingerprint": "x"}, {"trained_on": ["dtd"]}, {"track": "pretrained"}])
def test_sources_join_only_for_one_model(runs, cli, change):
    everywhere(runs, "pn", 50, SOURCES[:5])
    everywhere(runs, "pn", 50, SOURCES[5:], **change)
    assert by_method("mean_accuracy") == {}
    lines = cli("leaderboard", "--format", "markdown").stdout.splitlines()
    assert len({line for line in lines if line.startswith("## meta_dataset")}) == 2
