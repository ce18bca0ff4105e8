import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"),
    *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
]
# Uses the page as a reader would, and leaves what it saw in the document.
VISIT = """<script>
window.addEventListener("load", () => {
  const shown = (root) => [...root.querySelectorAll("tbody th")].filter((th) => th.checkVisibility())
    .map((th) => th.textContent);
  const set = (selector, value) => {
    const control = document.querySelector(selector);
    control.value = value;
    control.dispatchEvent(new Event("input", { bubbles: true }));
    return shown(document);
  };
  const board = document.querySelector("[data-protocol=episodic]");
  const click = (name) => {
    [...board.querySelectorAll("button")].find((button) => button.textContent === name).click();
    return shown(board);
  };
  const seen = { start: shown(document), down: click("5-shot"), up: click("5-shot"), names: click("method") };
  seen.images = [...document.images].map((image) => image.naturalWidth > 0);
  seen.scripts = document.scripts.length;
  seen.typed = set("#method", "MAML, =1");
  set("#method", "");
  seen.dataset = set("[name=dataset]", "a_b & 100%");
  set("[name=protocol]", "episodic");
  seen.nothing = document.getElementById("nothing").checkVisibility();
  document.title = JSON.stringify(seen);
});
</script>"""


@pytest.mark.filterwarnings("ignore:Glyph")
@pytest.mark.skipif(not CHROMIUM, reason="Chromium is absent")
def test_the_page_in_a_browser(runs, hostile, cli, tmp_path):
    for method, one_shot, five_shots in (("pn", 50, 9), ("maml", 40, 70), ("gap", 60, None)):
        for shots, score in ((1, one_shot), (5, five_shots)):
            if score:
                runs.episodic(method, [score, score + 1], shots)
    page = cli("leaderboard", "--format", "html").stdout
    assert set(re.findall(r'(?:src|href)="(.{5})', page)) == {"data:"}
    Path("page.html").write_text(page.replace("</body>", VISIT + "</body>"), encoding="utf-8")
    command = [
        CHROMIUM,
        *FLAGS,
        f"--user-data-dir={tmp_path / 'profile'}",
        "--dump-dom",
        (tmp_path / "page.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=180).stdout
    seen = json.loads(html.unescape(re.search("<title>(.*)</title>", dom)[1]))
    assert seen == {
        "start": [*reversed(hostile), "gap", "pn", "maml"],
        "down": ["maml", "pn", "gap"],
        "up": ["pn", "maml", "gap"],
        "names": ["gap", "maml", "pn"],
        "images": [True] * 6,
        "scripts": 2,
        "typed": ["=1+1", "maml"],
        "dataset": hostile[::-1],
        "nothing": True,
    }
