import ctypes
import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from importlib import metadata

import pytest
from helpers import blobs, mean_of, run_one

from benchmark import UserError, api
from benchmark.data.download import Download
from benchmark.plugins.registry import Registry
from benchmark.result import Result, result_files


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--method pnm_g", "Did you mean pn_g or pmn_g"),
        ("--method pn+gausian", "Did you mean gaussian"),
        ("--method pn --dataset omniglott", "Did you mean omniglot"),
        ("--method pn --protocol episodes", "Did you mean episodic"),
        ("--method pn --dataset imagenet_lowshot", r"(?s)image-net\.org.*data/imagenet.*--dataset glyphs"),
        ("--method pn --dataset omniglot", "--download"),
        ("--method pn --dataset imagenet_lowshot --features nowhere", "nowhere is not a folder"),
        ("--method pn --shots 1,x", "--shots x"),
        ("--method pn --shots 0", "greater than or equal to 1"),
        ("--method pn --set rate", "KEY=VALUE"),
        ("--method pn --set training.rte=1", r"Did you mean training\.rate"),
        ("--method pn --set training.rate=fast", "rate=fast is not valid"),
        ("--method pn --set rate=1 --set rate=2", "given twice"),
        ("--method pn --set rate=1 --set training.rate=2", "set twice"),
        ("--method pn --set =1", "KEY=VALUE"),
        ("--method pn+g+g", "has a hallucinator already"),
        ("--method pn --set batch=1000000000", "batch=1000000000 is not valid"),
        ("--method pn_g --set n_aug=1000000000", "n_aug=1000000000 is not valid"),
        ("--method pn --device meta", "Cannot use device 'meta'"),
        ("--method pn --imbalance 2", "no --imbalance"),
        ("--dataset glyphs", "at least one method"),
        ("--method pn --device abacus", "Cannot use device 'abacus'"),
        ("--method pn --shots 31", "needs 31 training examples"),
    ],
)
def test_a_mistake_gives_one_message_and_status_2(cli, arguments, message, tmp_path_factory):
    done = cli("run", *arguments.split(), "--cache", tmp_path_factory.getbasetemp() / "mistakes")
    assert (done.returncode, done.stdout, done.stderr.count("Error:")) == (2, "", 1)
    assert re.search(message, done.stderr)
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize(("kind", "name"), [("methods", "pmn_g"), ("datasets", "glyphs"), ("backbones", "resnet10")])
def test_list(cli, kind, name):
    assert name in [entry["name"] for entry in json.loads(cli("list", kind, "--json").stdout)]
    assert name in cli("list", kind).stdout


def test_named_groups_are_pinned():
    names = Registry().method_names
    assert names(["paper"]) == ["pmn_g", "pmn", "pn_g", "pn", "mn", "logreg", "logreg_analogies"]
    assert set(names(["talk"])) == {
        "finetune",
        "nearest_neighbor",
        "mn_plain",
        "mn",
        "pn",
        "meta_lstm",
        "maml",
        "snail",
    }
    assert len(names(["ablations"])) == 20


def test_every_data_set_gives_its_licence_and_source():
    registry = Registry()
    published = [
        dataset for dataset in registry.datasets.values() if dataset.name not in ("folder", "features", "tfds:NAME")
    ]
    assert all(dataset.licence and dataset.citation for dataset in published)
    assert registry.methods
    assert not registry.broken


def test_a_result_is_stored_whole_and_not_computed_twice(tmp_path):
    first = run_one("pn", blobs(), shots=1, settings={"steps": 2})
    assert [Result.load(path) for path in result_files(tmp_path / "results")] == [first]
    assert first.settings["models"][0]["training"]["steps"] == 2
    assert run_one("pn", blobs(), shots=1, settings={"steps": 2}) == first
    forced = run_one("pn", blobs(), shots=1, settings={"steps": 2}, force=True)
    assert forced.created > first.created
    assert forced.figures == first.figures


def test_the_quick_start_runs_from_any_folder(tmp_path):
    for name in ("datasets", "methods"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise SystemExit('the working directory was imported')")
        (tmp_path / name / "mine.py").write_text("raise SystemExit('the working directory was loaded')")
    command = [sys.executable, "-m", "benchmark", "run", "--method", "recommended,nearest_mean", "--dataset", "glyphs"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "working directory" not in done.stderr
    assert "two_covariance" in done.stdout
    assert "Training conv4" not in done.stderr
    plain, ours = (Result.load(path) for path in result_files(tmp_path / "results"))
    assert 40 < mean_of(plain, "joint_top5", 1) < mean_of(ours, "joint_top5", 1) < 97


def test_only_the_benchmark_package_is_installed():
    if "lowshot-bench" not in {each.name for each in metadata.distributions()}:
        pytest.skip("the project is not installed")
    owned = {name for name, owners in metadata.packages_distributions().items() if "lowshot-bench" in owners}
    assert owned == {"benchmark"}


def test_hugging_faces_datasets_lives_beside_our_plugin_folder():
    if "datasets" not in {each.name for each in metadata.distributions()}:
        pytest.skip("Hugging Face's datasets is not installed")
    script = (
        "from benchmark.plugins.registry import Registry; ours = Registry().datasets; import datasets; "
        "print('omniglot' in ours, len(datasets.Dataset.from_dict({'a': [1, 2]})))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["True", "2"]


def test_an_ascii_locale_prints_the_table(table):
    command = [sys.executable, "-m", "benchmark", "run", "--method", "nearest_mean", "--dataset", f"features:{table}"]
    done = subprocess.run(command, env=os.environ | {"PYTHONIOENCODING": "ascii"}, capture_output=True, text=True)
    assert (done.returncode, "nearest_mean" in done.stdout) == (0, True)


def test_the_library_leaves_its_host_s_allocator_alone(table, monkeypatch):
    loaded = []
    monkeypatch.setattr(ctypes, "CDLL", lambda *arguments, **_: loaded.append(arguments))
    assert len(api.run("nearest_mean", f"features:{table}", episodes=5))
    assert (None,) not in loaded


@pytest.fixture
def server(tmp_path):
    (tmp_path / "served").mkdir()
    (tmp_path / "served" / "split.json").write_bytes(b"[1]")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")) as http:
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{http.server_port}"
        http.shutdown()


def test_downloads_are_checked_and_files_already_there_are_kept(server, tmp_path):
    good = f"sha256:{hashlib.sha256(b'[1]').hexdigest()}"
    with pytest.raises(UserError, match="checksum"):
        Download(f"{server}/split.json", "sha256:" + "0" * 64).into(tmp_path / "data")
    with pytest.raises(UserError, match="Cannot download"):
        Download(f"{server}/absent.json", good).into(tmp_path / "data")
    assert not list((tmp_path / "data").iterdir())
    path = Download(f"{server}/split.json", good).into(tmp_path / "data")
    assert path.read_bytes() == b"[1]"
    path.write_bytes(b"mine")
    assert Download(f"{server}/split.json", good).into(tmp_path / "data").read_bytes() == b"mine"
