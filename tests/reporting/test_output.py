from pathlib import Path

import pytest

COMMANDS = [["leaderboard"], ["leaderboard", "--summary"], ["compare", "pn", "mn"]]


@pytest.fixture
def stored(runs):
    runs.episodic("mn", [30, 50])
    return runs.path(runs.episodic("pn", [40, 60]))


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_other_files_are_not_replaced(stored, table, cli, command):
    Path("notes.md").write_text("# Leaderboard\n\n## My notes\n")
    Path("readme").write_text("Notes\n=====\n")
    for path, more in [(stored, ["--force"]), (table, []), (Path("notes.md"), []), (Path("readme"), [])]:
        before = path.read_bytes()
        assert cli(*command, "--output", path, *more).returncode == 2
        assert path.read_bytes() == before
    assert cli(*command, "--output", stored.with_name("new.json")).returncode == 2
    assert cli(*command, "--output", "notes.md", "--force").returncode == 0
    assert "pn" in Path("notes.md").read_text()


@pytest.mark.parametrize("command", COMMANDS, ids=" ".join)
def test_earlier_output_is_replaced(stored, cli, command):
    formats = ["table", "markdown", "csv", "json", *["latex", "html"] * (command[0] == "leaderboard"), "table"]
    for format in formats:
        assert cli(*command, "--format", format, "--output", "out").returncode == 0, format
        assert Path("out").read_text(encoding="utf-8") == cli(*command, "--format", format).stdout


def test_a_failed_write_leaves_the_old_file(stored, cli, monkeypatch):
    cli("leaderboard", "--output", "out")
    before = Path("out").read_bytes()

    def fail(_):
        raise OSError("No space left on device")

    monkeypatch.setattr("os.fsync", fail)
    assert cli("leaderboard", "--format", "csv", "--output", "out").returncode == 2
    assert Path("out").read_bytes() == before


def test_a_figure_never_takes_the_place_of_a_result(stored, cli):
    figure = Path(cli("figures").stdout.splitlines()[0])
    figure.unlink()
    figure.symlink_to(stored)
    before = stored.read_bytes()
    assert cli("figures", "--force").returncode == 2
    assert stored.read_bytes() == before
