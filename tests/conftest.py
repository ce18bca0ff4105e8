"""Fixtures that every test folder shares."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from PIL import Image

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """No test reads or writes the user's cache, data or results."""
    monkeypatch.setenv("LOWSHOT_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("LOWSHOT_DATA", raising=False)
    monkeypatch.chdir(tmp_path)


class _RealData(type(Path())):
    """Skips a test that reaches for one of the two parts which have no public address, where that is absent."""

    def __truediv__(self, name):
        part = Path(name).parts[0]
        if part in ("features", "native_samples.tar.gz") and not Path(self, part).exists():
            pytest.skip(f"the real test data has no {part}")
        return Path(self, name)


@pytest.fixture(scope="session")
def real_data():
    """Real data that may not be redistributed; `docs/development.md` lists it."""
    folder = Path(os.environ.get("LOWSHOT_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        pytest.skip("the real test data is absent; set LOWSHOT_TEST_DATA and run tools/fetch_test_data.py")
    return _RealData(folder.resolve())


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the command line in this process, which saves importing torch again."""
    from benchmark.cli.app import main

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["lowshot-bench", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_:
            main()
        return subprocess.CompletedProcess(arguments, exit_.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture
def make_frame():
    def make(classes=15, size=20, dim=6, spread=1.0, seed=0, draw=0):
        """The classes depend on `seed`, and their examples on `draw` too."""
        labels = np.repeat(np.arange(classes), size)
        centres = np.random.default_rng(seed).normal(size=(classes, dim))
        values = centres[labels] + spread * np.random.default_rng([seed, draw, 1]).normal(size=(len(labels), dim))
        frame = pd.DataFrame(values.round(4), columns=[f"f{number}" for number in range(dim)])
        return frame.assign(label=[f"café {label:02d}" for label in labels])

    return make


@pytest.fixture
def table(make_frame):
    make_frame().to_csv("table.csv", index=False)
    return Path("table.csv")


@pytest.fixture(scope="session")
def make_photos():
    def make(root, classes=range(10), size=8, noise=60, draw=0):
        for number in classes:
            pattern = np.random.default_rng(number).integers(0, 255, (4, 4, 3))
            rng = np.random.default_rng([number, draw, 1])
            folder = Path(root) / f"c{number:02d}"
            folder.mkdir(parents=True)
            for index in range(size):
                pixels = (pattern + rng.normal(0, noise, pattern.shape)).clip(0, 255).astype(np.uint8)
                Image.fromarray(pixels).resize((16, 16)).save(folder / f"{index}.png")
        return Path(root)

    return make


@pytest.fixture
def plugin():
    def write(source, name="plugin.py"):
        head = (
            "import torch\nfrom benchmark import Learner, Method\nfrom benchmark.learners.nearest import NearestMean\n"
        )
        Path(name).write_text(head + textwrap.dedent(source))
        return Path(name)

    return write


@pytest.fixture
def run(cli, table):
    """`run` on the table, with few episodes."""
    return lambda *more: cli("run", "--dataset", "features", "--features", table, "--episodes", 20, "--shots", 1, *more)


def pytest_addoption(parser):
    parser.addoption("--record-golden", action="store_true", help="Store the outputs of new and raised stages.")


@pytest.fixture
def golden(request):
    """Hold a stage to its version: `golden(stage, output)`, where `output` is a flat dict of numbers or texts.

    A stored output is replaced only once the version has been raised. New keys may be added at any time.
    """

    def hold(stage, output, tolerance=1e-4):
        path = Path(__file__).with_name("golden") / f"{stage.name.replace(' ', '_').replace(':', '_')}.json"
        stored = json.loads(path.read_text()) if path.exists() else {"version": 0, "output": {}}
        output = json.loads(json.dumps(output))
        assert stage.version >= stored["version"], f"The version of {stage.name} must not go down."
        if request.config.getoption("--record-golden"):
            kept = stored["output"] if stored["version"] == stage.version else {}
            stored = {"version": stage.version, "output": output | kept}
            path.parent.mkdir(exist_ok=True)
            path.write_text(json.dumps(stored) + "\n")
        recorded = stored["version"] == stage.version and output.keys() <= stored["output"].keys()
        assert recorded, f"{stage.name} has no stored output at this version: run pytest --record-golden."
        for key, value in output.items():
            expected = stored["output"][key]
            if tolerance is not None:
                expected = pytest.approx(expected, rel=tolerance, abs=tolerance)
            assert value == expected, f"The output of {stage.name} ({key}) changed: raise its version."

    return hold
