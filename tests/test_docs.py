"""The examples in the docs: files are written, `sh` blocks are run, and so is other Python."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from benchmark import compare
from benchmark.result import Result, result_files

DOCS = Path(__file__).parents[1] / "docs"


def run_page(page, cli):
    commands = 0
    for language, code in re.findall(r"```(python|sh|toml)\n(.*?)```", (DOCS / page).read_text(), re.S):
        if named := re.match(r"# (\w+\.(?:py|toml))\n", code):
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


@pytest.mark.parametrize("page", ["plugins.md", "own-data.md", "sweeps.md"])
def test_examples_run(page, cli, make_frame, make_photos):
    make_frame().to_csv("embeddings.csv")
    make_frame(seed=1).to_csv("other.csv")
    make_frame(size=1, draw=1).drop(columns="label").to_csv("new.csv")
    if page == "plugins.md":
        Path("flat").mkdir()
        for path in make_photos("photos", size=20).glob("*/*"):
            shutil.copy(path, f"flat/{path.parent.name}_{path.name}")
    run_page(page, cli)


def test_a_new_method_gets_to_a_paper_s_table(cli, make_photos):
    for number, name in enumerate(("birds", "leaves", "tools")):
        make_photos(name, classes=range(15 * number, 15 * number + 15), noise=120)
    run_page("study.md", cli)
    results = [Result.load(path) for path in result_files(Path("results"))]
    assert len({(r.method, r.dataset, r.backbone, r.seed) for r in results}) == 3 * 3 * 2 * 3
    assert {len(r.validation[0]["candidates"]) for r in results if r.method != "nearest_mean"} == {4}
    table = Path("table.tex").read_text()
    assert all(word in table for word in ("Centred cosine", "birds", "leaves", "tools", "Conv-4", "ResNet-10"))


def test_links_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}

    broken = []
    for page in (*DOCS.glob("*.md"), DOCS.parent / "README.md", DOCS.parent / "CHANGELOG.md"):
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, file, anchor))
    assert not broken


def test_the_readme_s_plugin_joins_the_shipped_board(cli, real_data, monkeypatch):
    monkeypatch.setenv("LOWSHOT_DATA", str(real_data))
    run_page("../README.md", cli)
    assert not Path("results/backbones").exists()
    found = compare("mine", "pmn_g", reference=True, metric="joint_top5", shots=1)
    assert found[["paired", "verdict"]].values.tolist() == [[True, "B is better"]]
