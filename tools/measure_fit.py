"""How far `fit` can be trusted: fit on small draws from a labelled table, and test on the rows that were left out.

    python tools/measure_fit.py FEATURES.npz... [--draws 50]

Each file has `features` and `labels`. `docs/own-data.md` gives the results.
"""

import argparse
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

import benchmark

WAYS, SHOTS, BINS = 12, (5, 10), 10
SINGLE = "single: "


def one_draw(features: NDArray[np.float32], labels: NDArray[np.int64], seed: int) -> dict[str, Any]:
    """In percent. Accuracies are means over the classes, as that of `fit` is."""
    rng = np.random.default_rng(seed)
    classes = rng.permutation(labels.max() + 1)[:WAYS]
    rows = [rng.permutation(np.flatnonzero(labels == each))[: rng.integers(*SHOTS, endpoint=True)] for each in classes]
    given, drawn = np.concatenate(rows), np.isin(labels, classes)
    left = np.setdiff1d(np.flatnonzero(drawn), given)
    x, truth = features[left], labels[left].astype(str)

    def accuracy(predicted: Any) -> float:
        return 100 * float(pd.Series(np.asarray(predicted).astype(str) == truth).groupby(truth).mean().mean())

    fitted = benchmark.fit(features[given], labels[given])
    found, report = fitted.predict(x), fitted.report
    true, gaps = accuracy(found["label"]), found["confidence"] - (found["label"] == truth)
    bins = np.minimum(found["confidence"] * BINS, BINS - 1).astype(int)
    figures = {
        "true accuracy": true,
        "estimate": report["accuracy"],
        "width of the interval": report["high"] - report["low"],
        "interval holds the truth": 100 * (report["low"] <= true <= report["high"]),
        "calibration error": 100 * gaps.groupby(bins).sum().abs().sum() / len(gaps),
        "own classes known": 100 * found["known"].mean(),
        "other classes turned away": np.nan
        if drawn.all()
        else 100 * (~fitted.predict(features[~drawn])["known"]).mean(),
        "scikit-learn": accuracy(LogisticRegression().fit(features[given], labels[given]).predict(x)),
    }
    for entrant in fitted.findings.entrants:
        name = f"{entrant.candidate.method.name} {dict(entrant.variant) or ''}"
        scores = entrant.candidate.fitted()(torch.from_numpy(x))
        figures[SINGLE + name] = accuracy(np.array(fitted.classes)[scores.argmax(1).numpy()])
    return figures | {"chosen": report["method"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+")
    parser.add_argument("--draws", type=int, default=50)
    arguments = parser.parse_args()
    for path in arguments.tables:
        with np.load(path) as table:
            features, labels = table["features"].astype(np.float32), np.unique(table["labels"], return_inverse=True)[1]
        draws = pd.DataFrame(one_draw(features, labels, seed) for seed in range(arguments.draws))
        chosen, singles = draws.pop("chosen"), draws.filter(like=SINGLE)
        draws["best of each draw"] = singles.max(axis=1)
        draws["ahead of the best single"] = draws["true accuracy"] - singles[singles.mean().idxmax()]
        draws["ahead of scikit-learn"] = draws["true accuracy"] - draws["scikit-learn"]
        print(
            path,
            chosen.value_counts().to_dict(),
            draws.agg(["mean", "sem"]).T.round(2).to_string(),
            sep="\n",
            flush=True,
        )


if __name__ == "__main__":
    main()
