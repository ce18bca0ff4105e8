import csv
import json
import re

import pytest

from benchmark.reporting import names
from benchmark.reporting.api import leaderboard
from benchmark.result import About


def add(runs, method, dataset, mean, backbone="conv4", **fields):
    own = {"features_fingerprint": f"{backbone} {dataset}", "backbone_fingerprint": f"{backbone} {dataset}"}
    return runs.episodic(method, [mean - 5, mean + 5], dataset=dataset, backbone=backbone, **own | fields)


def standings(**filters):
    frame = leaderboard(summary=True, **filters).astype(object)
    return frame.where(frame.notna(), None)[["backbone", "method", "mean", "average_rank"]].to_numpy().tolist()


@pytest.fixture
def study(runs):
    notes = ["Classes: 6 / 2 / 2; --set data.split=TRAIN,VAL,TEST changes this.", "Part of it (see --allow-partial)."]
    for backbone, bonus in (("conv4", 0), ("resnet18", 10)):
        for dataset, pn, mine in (("omniglot", 80, 82), ("mini_imagenet", 50, 53), ("my_photos", 62, 60)):
            more = {"backbone": backbone, "notes": notes * (dataset == "my_photos")}
            add(runs, "pn", dataset, pn + bonus, about=About(title="Prototypical network"), **more)
            add(runs, "my_idea", dataset, mine + bonus, **more)
            add(runs, "tim", dataset, 85 + bonus, transductive=True, **more)


def test_means_and_ranks_go_by_backbone_and_kind(study, cli):
    assert standings() == [
        ["conv4", "my_idea", 65, 1.3333],
        ["conv4", "pn", 64, 1.6667],
        ["conv4", "tim", 85, 1],
        ["resnet18", "my_idea", 75, 1.3333],
        ["resnet18", "pn", 74, 1.6667],
        ["resnet18", "tim", 95, 1],
    ]
    assert leaderboard(summary=True).omniglot.tolist() == [82, 80, 85, 92, 90, 95]
    records = json.loads(cli("leaderboard", "--summary", "--format", "json").stdout)
    lines = list(csv.DictReader(cli("leaderboard", "--summary", "--format", "csv").stdout.splitlines()))
    assert lines == [{name: "" if value is None else str(value) for name, value in r.items()} for r in records]
    for format in ("table", "markdown", "latex", "html"):
        text = cli("leaderboard", "--summary", "--format", format).stdout
        assert all(part in text for part in ("75.00", "1.33", "verage rank", "transductive")), format


def test_its_latex_is_fit_to_paste(study, cli):
    text = cli("leaderboard", "--summary", "--format", "latex").stdout
    assert text.count(r"\begin{tabular}") == 1
    assert all(
        name in text for name in ("Prototypical network", "mini-ImageNet", "ResNet-18", "my idea", "Part of it.")
    )
    assert "Classes: 6 / 2 / 2." in text
    assert not re.search(r"\\_|-\{\}-|seconds|Times", text)
    assert "core-seconds" in cli("leaderboard", "--summary", "--format", "latex", "--times").stdout


def test_only_a_benchmark_gets_its_name():
    given = ["omniglot", "omniglot-partial", "custom:omniglot", "folder:Omniglot-1a2b3c", "features:my_cells-1a2b3c"]
    shown = ["Omniglot", "omniglot-partial", "custom: omniglot", "Omniglot (own data)", "my cells"]
    assert list(map(names.dataset, given)) == shown


def test_a_mean_is_never_over_fewer_data_sets(runs):
    add(runs, "whole", "a", 50)
    add(runs, "whole", "b", 60)
    add(runs, "short", "a", 90)
    add(runs, "whole", "a", 70, "resnet18")
    assert standings() == [["conv4", "whole", 55, 1], ["conv4", "short", None, None], ["resnet18", "whole", None, 1]]


def test_each_data_set_weighs_the_same(runs):
    for shots, dataset, mean in ((1, "a", 10), (5, "a", 30), (1, "b", 60)):
        add(runs, "pn", dataset, mean, shots=shots)
    assert standings() == [["conv4", "pn", 40, 1]]
    assert leaderboard(summary=True)[["a 1-shot", "a 5-shot", "b"]].to_numpy().tolist() == [[10, 30, 60]]
    assert standings(shots=1) == [["conv4", "pn", 35, 1]]


def test_rows_that_a_paired_test_cannot_tell_apart_share_places(runs):
    for method, scores in (("a", [40, 60, 50]), ("b", [60, 38, 50]), ("c", [39, 58, 48])):
        runs.episodic(method, scores)
    assert [row[1:4:2] for row in standings()] == [["a", 1.5], ["b", 1.5], ["c", 3]]


def test_versions_are_never_averaged(runs, cli):
    add(runs, "mine", "a", 50, method_fingerprint="first")
    add(runs, "mine", "b", 60, method_fingerprint="second")
    assert standings() == [["conv4", "mine", None, None]]
    assert "different versions" in cli("leaderboard", "--summary").stdout


def test_unlike_boards_never_share_a_cell(runs, cli):
    add(runs, "pn", "a", 50)
    add(runs, "mn", "a", 60, features_fingerprint="retrained")
    runs.lowshot("pn", dataset="a", shots=(1,))
    frame = leaderboard(summary=True)
    assert {"a (5-way episodic)", "a (lowshot)"} < set(frame)
    assert frame[["method", "a (5-way episodic)"]].dropna().to_numpy().tolist() == [["mn", 60], ["pn", 50]]
    assert re.search(r"-- conv4, clean track, board \w{6} --\npn ", cli("leaderboard", "--summary").stdout)


def test_one_backbone_stays_one_group_across_tracks_and_views(runs, cli):
    add(runs, "pn", "a", 50)
    add(runs, "pn", "b", 60, track="pretrained", views=6)
    assert standings() == [["conv4", "pn", 55, 1]]
    heading = "-- conv4, 6 views on b, clean track on a, pretrained track on b --"
    assert heading in cli("leaderboard", "--summary").stdout
