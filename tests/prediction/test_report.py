import base64
import io
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
from PIL import Image

import benchmark


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(Path(folder, "report.html").read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_a_wrong_label_is_shown_with_its_picture_and_names_stay_text(make_photos, colours):
    photos, odd_class, odd_file = make_photos("<u>", range(4), size=8, noise=20), "<i>&amp;", '"><s a="{{ 1 }}.png'
    shutil.move(photos / "c00", photos / odd_class)
    shutil.move(photos / "c01" / "0.png", stray := photos / odd_class / odd_file)
    report = benchmark.fit("simpleshot", photos, output="model", **colours).report
    (mistake,) = report["mistakes"]
    assert (mistake["id"], mistake["predicted"]) == (f"{odd_class}/{odd_file}", "c01")
    assert mistake["likely_mislabelled"]
    assert report["confusions"] == [{"label": odd_class, "predicted": "c01", "count": 1}]
    assert [each["accuracy"] for each in report["classes"]] == [88.9, 100, 100, 100]
    page = Page("model")
    assert all(name in page.text for name in ("<u>", odd_class, odd_file))
    assert not {tag for tag, _ in page.tags} & {"u", "i", "s", "script", "link", "a"}
    pictures = {found["alt"]: found["src"] for tag, found in page.tags if tag == "img"}
    assert all(source.startswith("data:image/jpeg;base64,") for source in pictures.values())
    shown = Image.open(io.BytesIO(base64.b64decode(pictures[mistake["id"]].partition(",")[2]))).resize((16, 16))
    assert np.abs(np.asarray(shown, float) - np.asarray(Image.open(stray))).mean() < 10


def test_the_curve_rises_and_the_small_hard_classes_need_examples_most(blobs):
    x, y = blobs([30, 30, 30, 30, 4, 4], spread=1.5)
    x[y == 5] += x[y == 4].mean(0) - x[y == 5].mean(0) + 0.3
    report = benchmark.fit("nearest_mean", (x, y), output="model").report
    curve = report["learning_curve"]
    assert [point["examples"] for point in curve[:3]] == [1, 2, 3]
    assert curve[0]["accuracy"] < curve[-1]["accuracy"] == report["accuracy"]
    assert {each["name"] for each in sorted(report["classes"], key=lambda each: -each["gain"])[:2]} == {"4", "5"}
    # Every class counts the same, however many examples it has.
    assert abs(report["accuracy"] - np.mean([each["accuracy"] for each in report["classes"]])) < 0.1


def test_the_page_stays_short_for_many_classes(blobs):
    report = benchmark.fit("nearest_mean", blobs([3] * 600, spread=1.5), output="model").report
    assert len(report["classes"]) == 600
    assert "The first 200 of 600" in Page("model").text
    assert Path("model/report.html").stat().st_size < 200_000
