"""Fixtures that every test folder shares."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=30, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """No test reads or writes the user's cache, data or results."""
    monkeypatch.setenv("LOWSHOT_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("LOWSHOT_DATA", raising=False)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    """Real data that may not be redistributed; `docs/development.md` lists it."""
    folder = Path(os.environ.get("LOWSHOT_TEST_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not folder.is_dir():
        pytest.skip("the real test data is absent; set LOWSHOT_TEST_DATA")
    return folder.resolve()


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
