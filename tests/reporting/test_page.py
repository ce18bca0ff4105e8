import html
import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from benchmark.reporting import svg
from benchmark.reporting.chart import Axis, Panel, Series
from benchmark.result import About

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"),
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
FLAGS += ["--allow-file-access-from-files", "--virtual-time-budget=20000", "--dump-dom"]


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is absent")
class TestInABrowser:
    @pytest.fixture
    def visit(self, cli, tmp_path):
        """Runs a script of `visit.js` on the page, as a reader would use it, and gives what it saw."""

        def run(name, width):
            page = cli("leaderboard", "--format", "html").stdout
            assert all(link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="(.*?)"', page))
            Path("page.html").write_text(page, encoding="utf-8")
            script = Path(__file__).with_name("visit.js").read_text()
            frame = f'<iframe width="{width}" height="700"></iframe><script>{script}; report({name})</script>'
            Path("visit.html").write_text(f'<!doctype html><meta charset="utf-8"><body>{frame}', encoding="utf-8")
            command = [CHROMIUM, *FLAGS, f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "visit.html").as_uri()]
            dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=180).stdout
            return json.loads(html.unescape(re.search("<title>(.*)</title>", dom)[1]))

        return run

    def test_sorting_filters_links_and_commands(self, runs, hostile, visit):
        about = About(description="Learns <b>fast</b>", citation="Finn et al. (2017)", groups=["meta"])
        for method, scores in (("pn", (50, 9)), ("maml", (40, 70)), ("pn_g", (60,)), ("tim", (99, 1))):
            more = {"about": about, "environment": {"device": "cuda"}} if method == "maml" else {}
            more |= {"job": {"method": method, "dataset": "it's </script>"}, "transductive": method == "tim"}
            for shots, score in zip((1, 5), scores, strict=False):
                runs.episodic(method, [score, score + 1], shots, dataset="omniglot", **more)
        for source in ("omniglot", "dtd"):
            runs.variable("finetune", source, 50)
        assert visit("use", 1200) == {
            "first": "summary",
            "contents": True,
            "scripts": 1,
            "down": ["maml", "pn", "pn_g", "tim [transductive]"],
            "up": ["pn", "maml", "pn_g", "tim [transductive]"],
            "wall": ["maml", "pn", "pn_g", "tim [transductive]"],
            "name": ["pn"],
            "wildcard": ["pn", "pn_g"],
            "group": ["=1+1", "maml"],
            "hostile": sorted(hostile),
            "omniglot": ["meta_dataset", "omniglot"],
            "published": ["Published figures: meta_dataset, variable"],
            "scrolled": True,
            "reloaded": ["meta_dataset", "omniglot"],
            "nothing": True,
            "linked": True,
            "about": "Learns <b>fast</b>. Finn et al. (2017). Group: meta.",
            "command": shlex.join(["lowshot-bench", "run", "--method", "maml", "--dataset", "it's </script>"]),
        }

    def test_it_can_be_read_on_a_phone(self, runs, visit):
        for number in range(30):
            runs.lowshot(f"a_method_with_a_long_name_{number}", number, shots=(1, 2, 5, 10, 20))
        assert visit("phone", 390) == {"overflows": False, "headings": True, "methods": True, "legible": True}


def test_a_picture_puts_points_where_its_axes_say():
    ticks = {0: "0", 10: "10"}
    picture = svg.panel(Panel("", Axis(ticks=ticks), Axis(ticks=ticks), [Series("line", [0, 10], [10, 0])]))
    root = ElementTree.fromstring(picture)
    left, right, bottom, top = (text.attrib for text in root.findall("text")[:4])
    line = [float(number) for number in root.find("g/path").get("d")[1:].split()]
    # A label's baseline is a little below its tick.
    assert line == pytest.approx([float(left["x"]), float(top["y"]) - 4, float(right["x"]), float(bottom["y"]) - 4])
