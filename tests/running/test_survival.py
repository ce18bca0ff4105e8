"""Whatever stops or damages a run, the same command ends with the uninterrupted result."""

import errno
import itertools
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from benchmark.result import Result, result_files
from benchmark.running.sweep import sweep
from benchmark.storage.weights import Weights

SETTINGS = {
    "backbone.size": 16,
    "backbone.epochs": 3,
    "backbone.batch": 8,
    "steps": 6,
    "validate_every": 3,
    "rate": 0.01,
}
OPTIONS = {"method": "pn", "dataset": "folder", "backbone": "conv4", "shots": 1, "queries": 2, "episodes": 10}

# Counts the calls that each stage makes, and kills the process at one of them.
KILLER = """
    import os, signal
    from benchmark.backbones import features, pixels, pretrain
    from benchmark.protocols import protocol
    from benchmark.storage import rows, weights
    from benchmark.training import loop

    weights.CHECKPOINT_SECONDS, rows._CHUNK = 0, 8
    owner, name, fatal = {
        "decode": (pixels.Pixels, "_decode", 2),
        "backbone": (pretrain, "random_view", 5),
        "features": (features, "embed", 2),
        "meta-training": (loop, "training_episodes", 5),
        "evaluation": (protocol, "percentages", 1),
    }[os.environ["KILL_IN"]]
    plain, calls = getattr(owner, name), []

    def counted(*arguments):
        calls.append(1)
        if len(calls) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        return plain(*arguments)

    setattr(owner, name, counted)
    METHODS = []
"""


def outcome(folder):
    """Everything that a run leaves and that must not depend on how it got there."""
    (result,) = map(Result.load, result_files(folder / "results"))
    files = [*folder.glob("cache/*/*/weights.*"), *folder.glob("results/backbones/*.safetensors")]
    weights = {path.parent.name: Weights.load(path).fingerprint() for path in files}
    return result.key, result.figures, result.validation, weights


@pytest.fixture(scope="module")
def reference(tmp_path_factory, make_photos):
    folder = tmp_path_factory.mktemp("reference")
    places = {"data_root": make_photos(folder / "photos"), "cache": folder / "cache", "results": folder / "results"}
    assert not sweep(**OPTIONS, **places, settings=SETTINGS).errors
    return folder


@pytest.fixture
def arguments(reference):
    options = OPTIONS | {"data-root": reference / "photos", "threads": torch.get_num_threads()}
    return ["run", *(f"--{k}={v}" for k, v in options.items()), *(f"--set={k}={v}" for k, v in SETTINGS.items())]


def test_a_kill_in_each_stage_loses_nothing(arguments, reference, plugin, cli):
    left_behind = {
        "decode": "cache/pixels/*/manifest.json",
        "backbone": "results/backbones/.*.checkpoint",
        "features": "cache/features/*/manifest.json",
        "meta-training": "cache/methods/*/checkpoint.safetensors",
        "evaluation": "cache/methods/*/weights.safetensors",
    }
    for stage, pattern in left_behind.items():
        assert not list(Path().glob(pattern))
        command = [sys.executable, "-m", "benchmark", *arguments, "--plugin", plugin(KILLER)]
        killed = subprocess.run(command, env=os.environ | {"KILL_IN": stage}, capture_output=True, text=True)
        assert killed.returncode == -signal.SIGKILL, (stage, killed.stderr)
        assert list(Path().glob(pattern)), stage
    resumed = cli(*arguments)
    assert (resumed.returncode, "Meta-training" in resumed.stderr) == (0, False)
    assert outcome(Path()) == outcome(reference)
    assert cli("cache", "--clear").returncode == 0  # The killed runs do not count as running.


def test_a_disk_that_fills_at_each_write_loses_nothing(arguments, reference, cli, monkeypatch):
    """Each attempt has room for one more write than the one before, and the write that fails is cut short."""
    fsync, failures = os.fsync, 0
    monkeypatch.setattr("benchmark.storage.weights.CHECKPOINT_SECONDS", 0)
    for room in itertools.count():
        writes = itertools.count()

        def filling(descriptor, writes=writes, room=room):
            if next(writes) >= room:
                os.ftruncate(descriptor, os.fstat(descriptor).st_size - 1)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            fsync(descriptor)

        monkeypatch.setattr(os, "fsync", filling)
        done = cli(*arguments)
        if done.returncode == 0:
            break
        failures += 1
        assert (done.returncode, done.stderr.count("Error: "), "disk is full" in done.stderr) == (2, 1, True), (
            done.stderr
        )
    assert failures > 5
    assert outcome(Path()) == outcome(reference)
    assert not list(Path().rglob("*.partial"))


def test_a_full_disk_stops_a_sweep_with_one_message(run, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Result, "save", full)
    done = run("--method", "nearest_mean,simpleshot")
    assert (done.returncode, done.stderr.count("Running"), done.stderr.count("disk is full")) == (2, 1, 1)


@pytest.mark.parametrize("kind", ["index", "probes", "pixels", "marks", "features", "methods"])
@pytest.mark.parametrize("damage", [lambda b: b[: len(b) // 2], lambda b: b[:-9] + bytes([b[-9] ^ 0x40]) + b[-8:]])
def test_a_damaged_cache_entry_is_rebuilt(kind, damage, arguments, reference, cli):
    shutil.copytree(reference / "cache", "cache")
    path = max(Path("cache", kind).glob("*/*"), key=lambda path: path.stat().st_size)
    path.write_bytes(damaged := damage(path.read_bytes()))
    assert cli(*arguments).returncode == 0
    assert path.read_bytes() != damaged
    assert outcome(Path()) == outcome(reference)


def test_a_damaged_result_is_named_and_made_again(arguments, reference, cli):
    shutil.copytree(reference, ".", dirs_exist_ok=True)
    (path,) = result_files(Path("results"))
    path.write_bytes(path.read_bytes()[:100])
    assert str(path) in cli(*arguments).stderr
    assert outcome(Path()) == outcome(reference)


def test_two_commands_share_a_cache(arguments, reference, plugin):
    together = plugin("""
        import os, time
        from pathlib import Path
        Path(f"{os.getpid()}.ready").touch()
        for _ in range(6000):
            if len(list(Path().glob("*.ready"))) < 2:
                time.sleep(0.01)
        METHODS = []
    """)
    command = [sys.executable, "-m", "benchmark", *arguments, "--plugin", together]
    both = [subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    messages = "".join(process.communicate()[1] for process in both)
    assert [process.returncode for process in both] == [0, 0]
    assert (messages.count("Training conv4"), messages.count("Meta-training")) == (1, 1)
    assert outcome(Path()) == outcome(reference)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_loaded_weights_do_not_keep_their_file_mapped(tmp_path):
    Weights({"w": torch.ones(100_000)}).save(path := tmp_path / "weights")
    loaded = Weights.load(path)
    assert (float(loaded.tensors["w"].sum()), str(path) in Path("/proc/self/maps").read_text()) == (100_000, False)
