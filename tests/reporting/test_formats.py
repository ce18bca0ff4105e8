import csv
import html
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from benchmark.reporting.api import leaderboard
from benchmark.reporting.meta_dataset import SOURCES
from benchmark.reporting.records import to_csv
from benchmark.reporting.terminal import summary

GOLDEN = Path(__file__).with_name("golden")


@pytest.fixture
def stored(runs):
    shots, note = (1, 2, 5, 10, 20), ["Made-up scores."]
    return [
        runs.lowshot("pn", 38, shots, notes=note),
        runs.lowshot("pn_g", 41, shots, notes=note),
        runs.lowshot("pn_g", 41.2, shots, notes=note, seed=1),
        runs.lowshot("logreg_analogies", 40, (1, 5), effects=(2, 1, 0, -1, -2), notes=note),
        runs.lowshot("pn", 39, shots, overrides={"training.steps": "500"}, notes=note),
        runs.lowshot("pn", 45, (1,), effects=(0,), split="val"),
        runs.kshot("zero_shot", 45, gain=0, effects=(0, 0, 0), uses=["class names"]),
        runs.kshot("gda", 45, uses=["class names"]),
        runs.episodic("pn", [40, 50, 60, 70]),
        runs.episodic("pn", [50, 55, 70, 85], end_to_end=True, environment={"device": "cuda"}),
        runs.episodic("tim", [45, 65, 60, 80], transductive=True),
    ]


@pytest.mark.parametrize(("format", "suffix"), [("table", "txt"), ("markdown", "md"), ("latex", "tex")])
def test_golden_table(stored, cli, format, suffix, request):
    output = Path("new/folder/board")
    assert cli("leaderboard", "--split", "test,val", "--format", format, "--output", output).returncode == 0
    if request.config.getoption("--record-golden"):
        shutil.copy(output, GOLDEN / f"leaderboard.{suffix}")
    assert output.read_text(encoding="utf-8") == (GOLDEN / f"leaderboard.{suffix}").read_text(encoding="utf-8")


def test_run_prints_the_same_table(stored, cli):
    assert summary(stored) + "\n" == cli("leaderboard", "--split", "test,val").stdout
    assert summary([]) == ""


def test_the_terminal_table_fits_80_columns(runs, cli):
    for level in (40, 99):
        runs.lowshot(f"{'long' * 30}{level}", level, range(1, 13), effects=(-30, 30), notes=["word " * 40])
    text = cli("leaderboard", "--published").stdout
    assert max(map(len, text.splitlines())) <= 80
    assert text.count("12-shot") == 3


def test_csv_json_and_frame_agree(stored, cli):
    lines = list(csv.DictReader(cli("leaderboard", "--format", "csv").stdout.splitlines()))
    records = json.loads(cli("leaderboard", "--format", "json").stdout)
    assert ",".join(lines[0]).startswith("dataset,backbone,track,protocol,method,ways,shots,metric,mean,ci95,")
    assert lines == [{name: "" if value is None else str(value) for name, value in r.items()} for r in records]
    assert leaderboard()["mean"].tolist() == [record["mean"] for record in records]
    assert "novel_top1" in {record["metric"] for record in records}


def test_names_stay_text(hostile, cli):
    def shown(format):
        return cli("leaderboard", "--format", format).stdout

    table = shown("table")
    rendered = MarkdownIt().enable("table").render(shown("markdown"))
    for name in hostile:
        assert f"\n{name}" in table
        assert f'<td style="text-align:left">{html.escape(name, quote=False)}</td>' in rendered
    assert {record["method"] for record in json.loads(shown("json"))} == set(hostile)
    methods = {line["method"] for line in csv.DictReader(shown("csv").splitlines())}
    assert methods == set(hostile) - {"=1+1"} | {"'=1+1"}


@pytest.mark.parametrize("format", ["table", "markdown", "csv", "latex"])
def test_control_characters_are_spelt_out(runs, cli, format):
    runs.lowshot("a\x1b[2J\nb", notes=["\x1b[31m"])
    text = cli("leaderboard", "--format", format).stdout
    assert "\x1b" not in text
    assert "x1b" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is absent")
@pytest.mark.parametrize("more", [["--published", "--times"], ["--summary"]])
def test_latex_compiles_and_fits_the_page(stored, hostile, runs, cli, more):
    for source in SOURCES:
        runs.variable("pn", source, 50, validation=[{"kept": 0}])
    for number in range(70):
        runs.kshot(f"a_method_with_a_long_name_{number}", 40, uses=["class names"])
    cli("leaderboard", "--format", "latex", "--output", "board.tex", *more)
    preamble = r"\documentclass{article}\usepackage{booktabs}\textwidth=6.5in\oddsidemargin=0pt"
    Path("paper.tex").write_text(preamble + r"\begin{document}\input{board}\end{document}")
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout
    assert not re.findall("Overfull.*|Float too large.*", done.stdout)
    assert all(text in Path("board.tex").read_text() for text in (r"b \& 100\%", r"\textless{}script"))


@pytest.mark.parametrize("text", ["-1", "+1", "-0.5", "+1e3", "-.5 ", "a=b"])
def test_a_plain_number_is_no_formula(text):
    assert to_csv([{"label": text}], ["label"]) == f"label\n{text}\n"


@pytest.mark.parametrize("text", ["-1+1", "+A1", "=1", "@x", " -2+3", "-", "-1-"])
def test_a_formula_is_disarmed_in_cells_and_headings(text):
    assert to_csv([{text: text}], [text]) == f"'{text}\n'{text}\n"
