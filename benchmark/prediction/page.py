"""The report as one HTML file that needs no other."""

from base64 import b64encode
from collections.abc import Mapping
from functools import cache
from io import BytesIO
from typing import Any

import numpy as np
from PIL import Image

from benchmark.data.catalog import Images
from benchmark.data.decode import decode
from benchmark.prediction.findings import MORE, Findings
from benchmark.reporting.page import environment

#: Past these the page would be too long to read. `report.json` has everything.
_LIMITS = {"pictures": 48, "classes": 200, "matrix": 30, "pairs": 15, "advice": 5}
_SIDE = 200
# A smaller gain, in points, is not worth a trip with the camera.
_WORTH_IT = 1.0


def render(report: Mapping[str, Any], findings: Findings) -> str:
    catalog, classes = findings.examples.catalog, report["classes"]
    number = {name: place for place, name in enumerate(catalog.classes)}

    @cache
    def picture(row: int) -> str:
        assert isinstance(catalog.examples, Images)
        file = BytesIO()
        Image.fromarray(decode(catalog.examples, row, _SIDE, "crop", False)).save(file, "JPEG", quality=80)
        return "data:image/jpeg;base64," + b64encode(file.getvalue()).decode()

    def typical(name: str) -> int:
        """The row that was most surely put in its own class, or else the first."""
        trial, label = findings.winner.trial, number[name]
        if trial is None or not len(own := np.flatnonzero(trial.labels == label)):
            return int(catalog.starts[label])
        return int(trial.rows[own[trial.given[own].argmax()]])

    method = findings.winner.candidate.method
    page = environment("benchmark.prediction").get_template("report.html.jinja")
    return page.render(
        report=report,
        title=findings.examples.path.resolve().name if findings.examples.path else "your examples",
        noun="photo" if findings.examples.are_images else "example",
        has_pictures=findings.examples.are_images,
        description=method.description,
        worst_first=sorted(classes, key=lambda each: (each["accuracy"] or 0, -(each["gain"] or 0))),
        advice=advice(report),
        number=number,
        confused={(each["label"], each["predicted"]): each["count"] for each in report["confusions"]},
        picture=picture,
        typical=typical,
        limits=_LIMITS,
        more=MORE,
        **_axes(report["learning_curve"]),
    )


def advice(report: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The classes that most need more examples: those with one, then by what they would gain."""
    needy = [each for each in report["classes"] if each["examples"] == 1 or (each["gain"] or 0) >= _WORTH_IT]
    return sorted(needy, key=lambda each: (each["examples"] > 1, -(each["gain"] or 0)))[: _LIMITS["advice"]]


def _axes(curve: list[Mapping[str, float]]) -> dict[str, Any]:
    """Places in the chart's 360 × 220 box. The number of examples is on a logarithmic scale."""
    least = min((point["low"] for point in curve), default=0)
    step = next(step for step in (1, 2, 5, 10, 20, 25) if 100 - least <= 5 * step)
    floor, most = min(least // step * step, 100 - step), max([2.0, *(point["examples"] for point in curve)])
    return {
        "ticks": range(int(floor), 101, step),
        "x": lambda examples: round(58 + 280 * float(np.log(examples) / np.log(most)), 1),
        "y": lambda accuracy: round(180 - 160 * (accuracy - floor) / (100 - floor), 1),
    }
