"""What cross-validation says about a user's examples: the content of `report.json`."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from benchmark.errors import Unsupported
from benchmark.prediction.calibration import Trial
from benchmark.prediction.candidates import plain_views
from benchmark.prediction.contest import Entrant
from benchmark.prediction.estimate import Estimate, estimate_of, worth
from benchmark.prediction.examples import Examples
from benchmark.prediction.folds import Folds, held_out, shuffled, splits
from benchmark.runtime.compute import on_device
from benchmark.runtime.progress import track

FORMAT_VERSION = 1
#: The further examples of a class whose worth is guessed at.
MORE = 5
# On photos, a class's errors fell about as this power of its examples.
_DECAY = 0.2
_SHOTS = (1, 2, 3, 5, 10, 20, 50, 100)
# A label is doubted where another class is this many times as likely, and more likely than not.
_DOUBT = 20

Record = dict[str, Any]


@dataclass(frozen=True)
class Findings:
    examples: Examples
    entrants: Sequence[Entrant]
    winner: Entrant
    folds: Folds
    notes: list[str]

    def report(self) -> Record:
        """Accuracies are in percent. Where nothing could be held out they are None, and the lists are empty."""
        trial, trials = self.winner.trial, [each.trial for each in self.entrants if each.trial]
        report: Record = {"format_version": FORMAT_VERSION, "accuracy": None, "low": None, "high": None}
        report |= _named(self.winner) | {"examples": len(self.examples.labels), "tested": len(held_out(self.folds))}
        report |= {"notes": self.notes, "classes": self._classes(trial)}
        report |= {name: [] for name in ("confusions", "mistakes", "learning_curve", "candidates")}
        if trial is None:
            return report
        ranked = sorted(zip(trials, self.entrants, strict=True), key=lambda pair: (pair[0] is not trial, pair[0].brier))
        candidates = [
            _named(entrant) | {"accuracy": round(100 * each.accuracy, 1), "brier": round(each.brier, 4)}
            for each, entrant in ranked
        ]
        report |= asdict(estimate_of(trials, self.winner.candidate.seed, self._taught))
        report |= {"confusions": self._confusions(trial), "mistakes": self._mistakes(trial)}
        return report | {"learning_curve": self._learning_curve(trial), "candidates": candidates}

    @property
    def _taught(self) -> float:
        """The share of the examples that a tested classifier was fitted to."""
        return 1 - float(np.mean([len(held) for held in self.folds])) / len(self.examples.labels)

    def _classes(self, trial: Trial | None) -> list[Record]:
        catalog = self.examples.catalog
        records: list[Record] = [
            {"name": name, "examples": size, "tested": 0} | dict.fromkeys(("accuracy", "low", "high", "gain"))
            for name, size in zip(catalog.classes, catalog.sizes.tolist(), strict=True)
        ]
        if trial is None:
            return records
        tested, right, missed = (np.bincount(trial.labels, each) for each in (None, trial.right, 1 - trial.given))
        for label in np.flatnonzero(tested).tolist():
            size, count = catalog.sizes[label], int(tested[label])
            # Probabilities, unlike the count of mistakes, also tell of the near misses.
            gain = missed[label] / count * (1 - (size / (size + MORE)) ** _DECAY)
            estimate = asdict(Estimate.of(float(right[label] / count), count))
            records[label] |= estimate | {"tested": count, "gain": round(100 * float(gain), 1)}
        return records

    def _confusions(self, trial: Trial) -> list[Record]:
        names, wrong = self.examples.catalog.classes, ~trial.right
        pairs = Counter(sorted(zip(trial.labels[wrong].tolist(), trial.predicted[wrong].tolist(), strict=True)))
        return [{"label": names[a], "predicted": names[b], "count": count} for (a, b), count in pairs.most_common()]

    def _mistakes(self, trial: Trial) -> list[Record]:
        """The surest first."""
        names, wrong = self.examples.catalog.classes, np.flatnonzero(~trial.right)
        return [
            {
                "id": self.examples.name(int(trial.rows[at])),
                "row": int(trial.rows[at]),
                "label": names[trial.labels[at]],
                "predicted": names[trial.predicted[at]],
                "confidence": round(float(trial.confidence[at]), 4),
                "likely_mislabelled": bool(trial.confidence[at] > max(0.5, _DOUBT * trial.given[at])),
            }
            for at in wrong[np.argsort(-trial.confidence[wrong], kind="stable")]
        ]

    def _learning_curve(self, trial: Trial) -> list[Record]:
        """The same examples are tested at every point, by classifiers that have at most so many of each class."""
        candidate, labels = self.winner.candidate, self.examples.labels
        x, count = plain_views(candidate.support), worth(trial)
        whole = self._taught * len(x) / candidate.support.ways
        points = []
        for shots in track([shots for shots in _SHOTS if shots < 0.85 * whole], "learning curve"):
            right, sizes = [], []
            try:
                for number, (kept, held) in enumerate(splits(self.folds, len(x))):
                    order, turns = shuffled(labels[kept], "curve", candidate.seed, number)
                    scores = candidate.fitted(few := np.sort(kept[order[turns < shots]]))(x[on_device(held)])
                    right.append(scores.argmax(1).cpu().numpy() == labels[held])
                    sizes.append(len(few) / candidate.support.ways)
            except Unsupported:  # It needs more examples.
                continue
            points.append((float(np.mean(sizes)), float(trial.weights @ np.concatenate(right))))
        points.append((whole, trial.accuracy))
        return [{"examples": round(size, 1)} | asdict(Estimate.of(share, count)) for size, share in points]


def _named(entrant: Entrant) -> Record:
    backbone, candidate = entrant.embedded.backbone, entrant.candidate
    return {
        "method": candidate.method.name,
        "settings": {key: str(value) for key, value in entrant.variant.items()},
        "backbone": backbone and backbone.name,
        "uses_names": candidate.support.text is not None,
    }
