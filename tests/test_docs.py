"""The examples in the docs: files are written, `sh` blocks are run, and so is other Python."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[1] / "docs"


@pytest.mark.parametrize("page", ["plugins.md", "own-data.md", "sweeps.md"])
def test_examples_run(page, cli, make_frame, make_photos):
    make_frame().to_csv("embeddings.csv")
    make_frame(seed=1).to_csv("other.csv")
    make_frame(size=1, draw=1).drop(columns="label").to_csv("new.csv")
    if page == "plugins.md":
        Path("flat").mkdir()
        for path in make_photos("photos", size=20).glob("*/*"):
            shutil.copy(path, f"flat/{path.parent.name}_{path.name}")
    commands = 0
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", (DOCS / page).read_text(), re.S):
        if named := re.match(r"# (\w+\.py)\n", code):
            Path(named[1]).write_text(code)
        elif language == "python":
            exec(code, {})
        else:
            for line in code.splitlines():
                done = cli(*shlex.split(line.removeprefix("python -m benchmark ")))
                assert done.returncode == 0, (line, done.stdout, done.stderr)
                assert "Skipped" not in done.stderr
                commands += 1
    assert commands
