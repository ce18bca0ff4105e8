"""Made-up results, so that no reporting test has to train."""

from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from benchmark.result import About, Cloud, Figure, PriorCurve, Result, Scoring, result_path
from benchmark.runtime.stopwatch import Seconds

TRIAL_EFFECTS = (-2.0, -1.0, 0.0, 1.0, 2.0)

GROUPS = {
    "pn": ["paper", "ablations"],
    "pn_g": ["paper", "ablations"],
    "pn_dropout": ["ablations"],
    "pn_gaussian": ["ablations"],
}


class Runs:
    """Each call stores one result under ./results, newer than the last, and returns it."""

    _numbers = count()

    def __init__(self, folder):
        self.folder = folder

    def add(self, method, figures, **fields):
        number = next(self._numbers)
        dataset = fields.get("dataset", "toy")
        now = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(minutes=number)
        defaults = {
            "key": f"{number:016x}",
            "created": now,
            "ran": now,
            "method_fingerprint": "version",
            "about": About(groups=GROUPS.get(method, [])),
            "backbone_origin": f"trained on the base classes of {dataset}",
            "dataset": dataset,
            "data_fingerprint": "data",
            "backbone": "conv4",
            "features_fingerprint": "features",
            "backbone_fingerprint": "weights",
            "trained_on": [dataset],
            "track": "clean",
            "seed": 0,
            "training_seconds": Seconds(wall=60, cpu=120),
            "evaluation_seconds": Seconds(wall=2, cpu=4),
            "environment": {"device": "cpu", "hardware": "a CPU", "precision": "float32", "threads": 2},
        }
        result = Result(method=method, figures=figures, **defaults | fields)
        result.save(self.path(result))
        return result

    def path(self, result):
        return result_path(self.folder, result.dataset, result.protocol, result.method, result.key)

    def lowshot(self, method, level=40.0, shots=(1, 5), effects=TRIAL_EFFECTS, split="test", **fields):
        """At one shot, novel_top5 is `level` plus each trial's effect."""
        figures = []
        for n in shots:
            for metric, offset in (("novel_top5", 0), ("joint_top5", 5), ("joint_prior_top5", 7), ("novel_top1", -20)):
                scores = [level + offset + n - 1 + effect for effect in effects]
                figures.append(Figure(metric=metric, ways=20, shots=n, scores=scores))
            figures.append(Figure(metric="base_top5", ways=10, shots=n, scores=[80 + level / 10] * len(effects)))
        curve = {"chosen": 0.5, "priors": [0.1, 0.5, 0.9], "novel": [9, 30, 40], "base": [90, 80, 50]}
        curves = [PriorCurve(shots=n, joint=[40, 50, 45], **curve) for n in shots]
        settings = {"split": split, "trials": len(effects)}
        headline = ["novel_top5", "base_top5", "joint_top5", "joint_prior_top5"]
        scoring = Scoring(
            version=1, title="lowshot", headline=headline, interval="trials", tasks=len(effects), constant=["base_top5"]
        )
        return self.add(
            method,
            figures,
            protocol="lowshot",
            protocol_settings=settings,
            prior_curves=curves,
            **{"scoring": scoring} | fields,
        )

    def episodic(self, method, scores, shots=1, fixed=False, **fields):
        settings = {"split": "test", "ways": 5, "queries": 15, "episodes": len(scores)}
        settings |= {"fixed": True} if fixed else {}
        figures = [Figure(metric="accuracy", ways=5, shots=shots, scores=scores)]
        scoring = _scoring("5-way episodic", "fixed episodes" if fixed else "episodes", len(scores))
        return self.add(method, figures, protocol="episodic", protocol_settings=settings, scoring=scoring, **fields)

    def kshot(self, method, level, gain=2.0, effects=(-1.0, 0.0, 1.0), ways=10, **fields):
        figures = [
            Figure(metric="accuracy", ways=ways, shots=2**n, scores=[level + gain * n + effect for effect in effects])
            for n in range(5)
        ]
        own = {"backbone": "clip_vit_b32", "backbone_origin": "trained elsewhere", "track": "pretrained"}
        own["protocol_settings"] = {"split": "test", "trials": 3, "validation": "none"}
        own["scoring"] = _scoring("kshot, no validation labels", "trials", 3)
        return self.add(method, figures, protocol="kshot", **own | fields)

    def variable(self, method, dataset, mean, ci95=1.0, **fields):
        scores = [mean + sign * ci95 * 2 / 1.96 for sign in (1, -1, 1, -1)]
        figures = [Figure(metric="accuracy", ways=None, shots=None, scores=scores)]
        own = {"trained_on": ["ilsvrc_2012"], "data_fingerprint": dataset, "features_fingerprint": dataset}
        own |= {"protocol": "variable", "protocol_settings": {"split": "test", "episodes": 4}}
        own["scoring"] = _scoring("variable", "episodes", 4)
        return self.add(method, figures, dataset=dataset, **own | fields)

    @staticmethod
    def clouds(names):
        return [
            Cloud(name=name, kind=kind, seeds=seeds, points=[[90 * place + i, 7 * i * i, shift] for i in range(size)])
            for place, name in enumerate(names)
            for kind, seeds, size, shift in (("real", None, 4, 0), ("seed", 1, 1, 0), ("hallucinated", 1, 3, 5))
        ]


def _scoring(title, interval, tasks):
    return Scoring(
        version=1, title=title, headline=["accuracy"], interval=interval, tasks=tasks, model_for_each_shots=True
    )


@pytest.fixture
def runs(tmp_path):
    return Runs(tmp_path / "results")


@pytest.fixture
def ours(tmp_path, monkeypatch):
    """In place of the runs that ship with the package."""
    monkeypatch.setattr("benchmark.reporting.selection.shipped", lambda _: tmp_path / "shipped")
    return Runs(tmp_path / "shipped")


@pytest.fixture
def hostile(runs):
    """Names that are markup in some format, as methods, data sets, notes and classes."""
    names = ["<script>", "=1+1", "a_b & 100%", "[red]x[/red] | *y* `z`", r"_$\oops{$ #~^", "é字"]
    for number, name in enumerate(names):
        runs.lowshot(name, 40 + number, shots=(1,), dataset=names[2], notes=names, clouds=runs.clouds(names))
    return names
