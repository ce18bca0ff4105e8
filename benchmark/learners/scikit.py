"""Any scikit-learn classifier as a learner: `Method("svm", Scikit(estimator=LinearSVC()))`."""

import math
import re
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from benchmark.core.base import Base
from benchmark.core.code import code_of
from benchmark.core.parts import Learner
from benchmark.core.stage import Stage
from benchmark.core.support import Classifier, Support
from benchmark.errors import UserError

_SMALLEST_CHANCE = 1e-30


class Scikit(Learner):
    """Fits a fresh copy of the estimator to each episode, on the CPU."""

    stage = Stage("scikit", 1)

    differentiable: ClassVar[bool] = False

    estimator: Any

    def build(self, base: Base) -> None:
        if isinstance(self.estimator, type) or not hasattr(self.estimator, "get_params"):
            raise UserError(f"Scikit takes an instance of a classifier, such as LinearSVC(), not {self.estimator!r}.")

    def settings(self) -> dict[str, Any]:
        return super().settings() | {"estimator": _described(self.estimator)}

    def fit(self, support: Support) -> Classifier:
        labels = support.y.cpu().numpy()
        fitted = [self._fresh().fit(_array(rows), labels) for rows in support.x]

        def classify(queries: Tensor) -> Tensor:
            scores = [_scores(estimator, _array(rows)) for estimator, rows in zip(fitted, queries, strict=True)]
            return torch.from_numpy(np.stack(scores)).to(queries)

        return classify

    def _fresh(self) -> Any:
        """Seeds left open are fixed, since NumPy's global generator would make every run differ."""
        from sklearn.base import clone  # Slow to import.

        estimator = clone(self.estimator)
        unseeded = [k for k, v in estimator.get_params().items() if k.endswith("random_state") and v is None]
        return estimator.set_params(**dict.fromkeys(unseeded, 0))


def _array(rows: Tensor) -> NDArray[np.float64]:
    """A copy, since some estimators work in place."""
    return np.array(rows.detach().cpu().numpy(), np.float64)


def _scores(estimator: Any, queries: NDArray[np.float64]) -> Any:
    """[queries, ways]: margins or log chances if the estimator has them, else one for its single answer."""
    if hasattr(estimator, "decision_function"):
        margins = estimator.decision_function(queries)
        return margins if margins.ndim == 2 else np.stack([-margins, margins], axis=1) / 2
    if hasattr(estimator, "predict_proba"):
        return np.log(estimator.predict_proba(queries).clip(_SMALLEST_CHANCE))
    return (estimator.predict(queries)[:, None] == estimator.classes_).astype(np.float64)


def _described(value: Any) -> Any:
    """As JSON, in full: an estimator's own `repr` leaves out defaults and cuts long ones short."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if value is None or isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    if isinstance(value, list | tuple):
        return [_described(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): _described(item) for key, item in value.items()}
    if isinstance(value, np.random.RandomState):
        return _described(value.get_state())
    if hasattr(value, "__qualname__"):
        captured = [cell.cell_contents for cell in getattr(value, "__closure__", None) or ()]
        return {"function": value.__qualname__, "code": code_of(value), "with": list(map(_text, captured))}
    if hasattr(value, "get_params"):
        parameters = _described(value.get_params(deep=False))
        return {"class": type(value).__name__, "code": code_of(*type(value).__mro__), "parameters": parameters}
    return _text(value)


def _text(value: Any) -> str:
    """Without memory addresses, which differ in every process."""
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))
