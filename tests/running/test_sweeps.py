import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from helpers import blobs

from benchmark import UserError, api
from benchmark.protocols.episodic import Episodic
from benchmark.result import result_files
from benchmark.running.sweep import sweep
from benchmark.runtime.compute import choose
from benchmark.storage.cache import Cache

TROUBLE = """
    import os, signal, time
    from pathlib import Path

    class Mine(Exception):
        pass

    class Trouble(NearestMean):
        does: str

        def fit(self, support):
            if self.does == "raise":
                raise Mine("my own fault")
            if self.does == "exit":
                raise SystemExit(0)
            if self.does == "interrupt":
                raise KeyboardInterrupt
            if self.does == "ctrl_c":
                os.killpg(0, signal.SIGINT)
                time.sleep(600)
            if self.does == "die_once" and Path("armed").exists():
                Path("armed").unlink()
                os.kill(os.getpid(), signal.SIGKILL)
            if self.does == "die":
                os.kill(os.getpid(), signal.SIGKILL)
            return super().fit(support)

    class Fixed(NearestMean):
        fixed_ways = True

    METHODS = [Method(does, Trouble(does=does)) for does in ("raise", "exit", "interrupt", "ctrl_c", "die_once", "die")]
    METHODS += [Method("fixed", Fixed())]
"""


def test_a_failed_run_sets_the_status_and_ends_no_other(run, plugin):
    done = run("--method", "raise,exit,nearest_mean", "--plugin", plugin(TROUBLE))
    assert done.returncode == 1
    assert "nearest_mean" in done.stdout
    assert all(text in done.stderr for text in ("my own fault", "while running raise on features", "tried to exit"))


@pytest.mark.parametrize(
    "mistake",
    [("--seed", "0,x"), ("--workers", 0), ("--threads", 0), ("--set", "nope=1"), ("--workers", 2, "--scheduler", "a")],
)
def test_a_mistake_is_one_line_and_status_2(mistake, run):
    done = run("--method", "nearest_mean", *mistake)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)


def test_unfit_methods_are_reported_before_any_work(cli, table, plugin):
    options = ("--dataset", "features", "--features", table, "--protocol", "lowshot", "--trials", 1)
    done = cli("run", "--method", "nearest_mean,fixed", "--plugin", plugin(TROUBLE), *options)
    assert done.returncode == 0
    assert done.stderr.startswith("Skipped: fixed cannot run")


def test_a_sweep_in_which_nothing_can_run_is_one_error(cli):
    done = cli("run", "--method", "nearest_mean", "--dataset", "meta_dataset")
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)


def test_what_is_done_is_skipped(run):
    assert run("--method", "nearest_mean", "--seed", "0,1").stderr.count("Running") == 2
    assert run("--method", "nearest_mean,simpleshot", "--seed", "0,1,01").stderr.count("Running") == 2
    assert len(result_files(Path("results"))) == 4


def test_an_interrupt_is_one_line_and_keeps_finished_runs(run, plugin):
    done = run("--method", "nearest_mean,interrupt", "--plugin", plugin(TROUBLE))
    assert done.returncode == 130
    assert done.stderr.splitlines()[-1].startswith("Interrupted.")
    assert len(result_files(Path("results"))) == 1


def test_objects_cannot_go_to_workers():
    with pytest.raises(UserError, match="plugin file"):
        api.run("nearest_mean", blobs(), workers=2)


@pytest.fixture
def against_serial(table, plugin):
    """A sweep in which one worker is killed and one method fails must give the serial run's figures."""

    def compare(**where):
        options = {"features": table, "episodes": 20, "shots": 1, "plugins": plugin(TROUBLE)}
        options |= {"method": "nearest_mean,die_once,raise,pn", "dataset": "features", "seed": [0, 1]}
        options |= {"settings": {"steps": 4, "validate_every": 2}}
        with choose("cpu", threads=2).active():  # Not the number that a worker would choose for itself.
            serial = sweep(**options, cache="serial", results="serial")
            Path("armed").touch()
            spread = sweep(**options, **where)
        assert {result.environment["threads"] for result in spread.results} == {2}
        assert not Path("armed").exists()
        assert len(serial.results) == 6
        assert [(r.key, r.figures, r.validation) for r in spread.results] == [
            (r.key, r.figures, r.validation) for r in serial.results
        ]
        assert ["my own fault" in str(error) for error in spread.errors] == [True, True]
        assert len(result_files(Path("results"))) == 6

    return compare


def test_local_workers_give_the_serial_figures_though_one_is_killed(against_serial):
    against_serial(workers=2)


def test_a_dask_cluster_gives_the_serial_figures_though_a_worker_is_killed(against_serial, monkeypatch):
    distributed = pytest.importorskip("distributed")
    (elsewhere := Path("elsewhere").resolve()).mkdir()
    loopback = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    monkeypatch.chdir(elsewhere)  # Workers start in another folder than the command's.
    with distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs=loopback,
    ) as cluster:
        monkeypatch.chdir(elsewhere.parent)
        against_serial(scheduler=cluster.scheduler_address)


def test_a_scheduler_that_does_not_answer_is_a_users_error(run, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("benchmark.running.parallel._CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = run("--method", "nearest_mean", "--scheduler", f"127.0.0.1:{deaf.getsockname()[1]}")
    assert (done.returncode, done.stderr.startswith("Error: Cannot reach")) == (2, True)


def test_a_job_that_always_kills_its_worker_is_given_up(run, plugin):
    done = run("--method", "die,nearest_mean", "--plugin", plugin(TROUBLE), "--workers", 2)
    assert (done.returncode, done.stderr.count("trying again"), "nearest_mean" in done.stdout) == (1, 2, True)


@pytest.mark.skipif(os.name != "posix", reason="uses process groups")
def test_ctrl_c_ends_the_workers_too(table, plugin):
    arguments = ["--method", "ctrl_c", "--dataset", "features", "--features", table, "--plugin", plugin(TROUBLE)]
    # The output ends only when every process that holds it has gone.
    done = subprocess.run(
        [sys.executable, "-m", "benchmark", "run", "--workers", "2", *arguments],
        capture_output=True,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        timeout=300,
    )
    assert done.returncode == 130
    assert [line.split()[0] for line in done.stderr.splitlines()] == ["Running", "Interrupted."]


def stored(edit=lambda _: None):
    (path,) = result_files(Path("results"))
    content = json.loads(path.read_text())
    edit(content)
    path.write_text(json.dumps(content))
    return path


def test_rerun_reproduces_from_an_empty_cache_and_writes_nothing(cli, run):
    run("--method", "pn", "--set", "steps=3", "--set", "rate=0.01", "--shots", "1,2")
    before = stored().read_bytes()
    done = cli("rerun", stored(), "--cache", "empty")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "The scores are equal to the stored ones.")
    assert stored().read_bytes() == before


def test_rerun_says_that_the_data_changed(cli, run, table, make_frame):
    run("--method", "nearest_mean")
    make_frame(draw=1).to_csv(table)
    done = cli("rerun", stored())
    assert (done.returncode, "  data: " in done.stdout) == (1, True)


POWER = """
    from pathlib import Path
    Path("loaded").touch()
    class Power(NearestMean):
        power: float = {}
        def fit(self, support):
            classify = super().fit(support.with_x(support.x.abs() ** self.power))
            return lambda queries: {} * classify(queries.abs() ** self.power)
    METHODS = [Method("power", Power())]
"""


def test_rerun_restores_defaults_and_notices_changed_code(table, plugin, monkeypatch):
    monkeypatch.setitem(Episodic.__init__.__kwdefaults__, "episodes", 20)
    api.run("power", "features", features=table, plugins=plugin(POWER.format(1, 1)))
    found = api.rerun(stored(), plugins=plugin(POWER.format(1, -1)))
    assert (found.equal, [text.split(":")[0] for text in found.differences]) == (False, ["code"])
    monkeypatch.setitem(Episodic.__init__.__kwdefaults__, "episodes", 30)
    monkeypatch.setitem(Episodic.__init__.__kwdefaults__, "shots", (2,))
    found = api.rerun(stored(), plugins=plugin(POWER.format(3, 1)))
    assert found.equal
    assert [text.split()[1] for text in found.differences] == ["learner.power"]


def test_a_result_file_never_causes_a_plugin_to_run(cli, run, plugin):
    run("--method", "power", "--plugin", plugin(POWER.format(1, 1)))
    Path("loaded").unlink()
    plugin(POWER.format(1.0, 1))
    done = cli("rerun", stored())
    assert (done.returncode, "pass --plugin again" in done.stderr, Path("loaded").exists()) == (2, True, False)


@pytest.mark.parametrize(
    "edit",
    [
        lambda result: result.update(resolved={}),
        lambda result: result["resolved"].update(nonsense="x"),
        lambda result: result["resolved"].update(settings=3),
        lambda result: result["resolved"].update(method=[]),
        lambda result: result.update(figures=None),
    ],
)
def test_rerun_refuses_a_damaged_result(edit, cli, run):
    run("--method", "nearest_mean")
    done = cli("rerun", stored(edit))
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)


def test_cache_frees_only_its_own_idle_entries(cli, run):
    first = run("--method", "nearest_mean")
    foreign = [Path("cache/features/notes.txt"), Path("cache/photos/0123456789abcdef/a.png")]
    for path in foreign:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("the user's")
    (values,) = Path("cache").glob("features/*/values.bin")
    Cache.at().memo("index", "0" * 16, lambda: 1)
    index = Path("cache/index", "0" * 16, "value.json")
    assert ["features", "1"] in [line.split()[:2] for line in cli("cache").stdout.splitlines()]
    cli("cache", "--clear", "--older-than", 1)
    assert values.exists()
    with FileLock(index.parent.with_suffix(".lock")):
        assert "kept: 1" in cli("cache", "--clear").stdout
    assert [path.exists() for path in (values, index, *foreign)] == [False, True, True, True]
    assert run("--method", "nearest_mean", "--force").stdout.splitlines()[0] == first.stdout.splitlines()[0]


def test_cache_is_not_cleared_under_a_run(run, plugin):
    path = plugin("""
        from benchmark.storage.cache import Cache
        from benchmark.storage.usage import entries, free
        class Clears(NearestMean):
            def fit(self, support):
                free(Cache.at(), entries(Cache.at()))
        METHODS = [Method("clears", Clears())]
    """)
    assert "A run is using the cache" in run("--method", "clears", "--plugin", path).stderr
    assert list(Path("cache").glob("features/*/values.bin"))


def test_cache_finds_its_entries_where_lock_files_vanish(cli, run):
    run("--method", "nearest_mean")
    for lock in Path("cache").rglob("*.lock"):
        lock.unlink()
    assert cli("cache", "--clear").returncode == 0
    assert not list(Path("cache").glob("features/*/values.bin"))
