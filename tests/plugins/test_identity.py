"""A plugin is its code and what it takes from its folder. Built-in code is its version, and nothing else."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
from helpers import blobs, mean_of, run_one

import benchmark
from benchmark.core.code import source_digest
from benchmark.core.identity import differences
from benchmark.result import Result, result_files
from benchmark.storage.shipped import shipped

SIGNED = """
from benchmark import Method
from benchmark.learners.nearest import NearestMean
{head}
class Signed(NearestMean):
    def fit(self, support):
        classify = super().fit(support)
        {body}
        return lambda queries: SIGN * classify(queries)
METHODS = [Method("{name}", Signed())]
"""


def write(folder, head="", body="", name="mine", **files):
    Path(folder).mkdir(exist_ok=True)
    for file, text in files.items():
        Path(folder, file.replace("_", ".")).write_text(text)
    Path(folder, "plugin.py").write_text(SIGNED.format(head=head, body=body, name=name))
    return Path(folder, "plugin.py")


def is_right(name, *plugins, **options):
    result = run_one(name, blobs(spread=0.3), plugins=plugins, protocol="episodic", shots=1, episodes=5, **options)
    return mean_of(result, "accuracy", 1) > 50


@pytest.mark.parametrize(
    ("head", "body"),
    [
        ("from utils import SIGN", ""),
        ("try:\n    from utils import SIGN\nexcept ImportError:\n    SIGN = 0", ""),
        ("", "from utils import SIGN"),
        ("import importlib\nSIGN = importlib.import_module('uti' + 'ls').SIGN", ""),
        ("import pathlib\nSIGN = int(pathlib.Path(__file__).with_name('sign.' + 'dat').read_text())", ""),
        ("import json, pathlib", "SIGN = json.loads(pathlib.Path(__file__).with_name('sign.json').read_text())"),
    ],
)
def test_each_plugin_has_its_own_helpers_and_an_edit_to_one_is_never_answered_with_an_old_result(head, body):
    def plugin(folder, sign):
        return write(folder, head, body, folder, utils_py=f"SIGN = {sign}", sign_dat=sign, sign_json=sign)

    both = plugin("a", "1"), plugin("b", "-1")
    assert (is_right("a", *both), is_right("b", *both)) == (True, False)
    assert not is_right("a", plugin("a", "-1"))


def board(cli):
    rows = json.loads(cli("leaderboard", "--format", "json").stdout)
    return [(row["mean"] > 50, row["seeds"]) for row in rows]


def test_versions_of_a_plugin_are_never_pooled_and_the_board_shows_the_last_one_run(cli):
    for seed in (0, 1, 2):
        assert is_right("mine", write("a", "SIGN = 1"), seed=seed)
    assert not is_right("mine", write("a", "SIGN = -1"))
    assert board(cli) == [(False, 1)]
    assert is_right("mine", write("a", "SIGN = 1"))
    assert board(cli) == [(True, 3)]
    assert len(result_files(Path("results"))) == 4


def test_a_plugin_s_digest_ignores_comments_layout_and_the_version_of_python(tmp_path):
    """The value is pinned, so a Python whose syntax trees differ fails here."""
    code = 'def f(x, *, y=1):\n    return [f"{x!r:>{y}} {y}" for _ in (1, 2)]\nclass A(B, k=1):\n    z: int = 2\n'
    (tmp_path / "a.py").write_text(code)
    (tmp_path / "b.py").write_text('"""Words."""\n# More.\n' + code.replace("(1, 2)", "(\n1,\n2,\n)"))
    assert {source_digest(tmp_path / name, tmp_path) for name in ("a.py", "b.py")} == {"64308a3c6dd26146"}


def test_a_new_setting_at_its_default_changes_no_identity():
    @dataclass
    class Before:
        rate: float = 0.1

    @dataclass
    class After(Before):
        new: int = 3

    assert differences(Before(0.5)) == differences(After(0.5)) != differences(After(0.5, 4))


def test_renaming_a_module_and_a_class_and_adding_an_option_retrains_nothing_and_parts_no_board(make_photos):
    copy = Path("copy").resolve()
    shutil.copytree(Path(benchmark.__file__).parent, copy / "benchmark", ignore=shutil.ignore_patterns("_builtin"))
    for name in ("methods", "datasets"):
        shutil.copytree(shipped(name), copy / name)
    (copy / "benchmark/learners/prototypical.py").rename(copy / "benchmark/learners/renamed.py")
    (copy / "benchmark/backbones/pretrain.py").rename(copy / "benchmark/backbones/renamed.py")
    edits = {
        "learners.prototypical": "learners.renamed",
        "backbones.pretrain ": "backbones.renamed ",
        "ProtoNet": "Renamed",
        '    """What tasks.': '    novelty: int | None = None\n    """What tasks.',
    }
    for path in copy.rglob("*.py"):
        text = before = path.read_text()
        for old, new in edits.items():
            text = text.replace(old, new)
        if text != before:
            path.write_text(text)
    settings = {"backbone.size": 16, "backbone.epochs": 1, "steps": 2}
    options = {"shots": 1, "queries": 2, "episodes": 5, "backbone": "conv4"}
    first = run_one("pn", f"folder:{make_photos('photos')}", settings=settings, **options)
    command = [sys.executable, "-m", "benchmark", "run", "--method=pn", "--dataset=folder:photos", "--force"]
    command += [*(f"--{k}={v}" for k, v in options.items()), *(f"--set={k}={v}" for k, v in settings.items())]
    done = subprocess.run(command, env=os.environ | {"PYTHONPATH": str(copy)}, capture_output=True, text=True)
    assert (done.returncode, "raining" in done.stderr.replace("training,", "")) == (0, False), done.stderr
    (second,) = map(Result.load, result_files(Path("results")))
    assert second.settings["models"][0]["learner"]["class"] == "Renamed"
    assert (second.key, second.board, second.figures) == (first.key, first.board, first.figures)
