"""A method built on made-up classes, with tasks to try it on."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Self, TypeVar

import numpy as np
import torch
from torch import Tensor

from benchmark.core.base import Base
from benchmark.core.groups import Groups, Ints
from benchmark.core.method import Method
from benchmark.core.model import Model
from benchmark.core.parts import Part
from benchmark.core.settings import changed, field_names
from benchmark.core.support import Classifier, Support
from benchmark.errors import Unsupported
from benchmark.protocols.protocol import checked_scores
from benchmark.runtime.compute import generator, seeded

P = TypeVar("P", bound=Part)

WAYS, _SHOTS, _QUERIES = 5, 2, 3
_DIM, _BASE_CLASSES, _BASE_SIZE = 16, 8, 12
_FEW_STEPS = 3


class _Rows:
    def __init__(self, values: Tensor) -> None:
        self._values = values

    def ensure(self, rows: Ints) -> None:
        """All are in memory."""

    def take(self, rows: Ints) -> Tensor:
        return self._values[torch.from_numpy(rows)]


class Rehearsal:
    def __init__(self, method: Method, signed: bool = False) -> None:
        if method.unavailable:
            raise Unsupported(method.unavailable)
        self.method, self._signed = method, signed
        sizes = np.full(_BASE_CLASSES, _BASE_SIZE)
        rows = _Rows(self.task(1, sizes.tolist(), draw=-1)[0].x[0])
        self._base = Base(rows, Groups(np.arange(sizes.sum()), sizes), _DIM, WAYS, _SHOTS)
        self.model = self._model()

    def _model(self) -> Model:
        method = self.method
        with seeded("rehearsal"):
            hallucinator = None if method.hallucinator is None else changed(method.hallucinator, method.at_test)
            model = Model(self._ready(method.learner), None if hallucinator is None else self._ready(hallucinator))
            # In place of training. Layers that start at zero would hide whatever leaks through them.
            for parameter in model.parameters():
                if parameter.requires_grad:
                    parameter.data += 0.05 * torch.randn_like(parameter)
        return model.eval()

    def _ready(self, part: P) -> P:
        """`prepare` may be a long training, so settings called `..._steps` or `..._epochs` are cut short."""
        if type(part).prepare is not Part.prepare:
            long = [name for name in field_names(part) if name.endswith(("_steps", "epochs"))]
            part = replace(part, **dict.fromkeys(long, _FEW_STEPS))
        built = part.built(self._base)
        with torch.enable_grad():
            built.prepare(self._base, generator("rehearsal"))
        return built

    def fresh(self) -> Self:
        """The same model, built again, so that it has met no task."""
        other = copy.copy(self)
        other.model = self._model()
        return other

    @property
    def is_meta_trained(self) -> bool:
        return any(parameter.requires_grad for parameter in self.model.parameters())

    def task(
        self, episodes: int = 3, counts: Sequence[int] = (_SHOTS,) * WAYS, draw: int = 0
    ) -> tuple[Support, Tensor, Tensor]:
        """The support set, the queries in class order and their labels, from well-separated Gaussian classes."""
        rng = generator("task", draw)
        centres = torch.randn(episodes, len(counts), _DIM, generator=rng)
        labels = torch.arange(len(counts))

        def examples(of: Tensor) -> Tensor:
            x = centres[:, of] + 0.4 * torch.randn(episodes, len(of), _DIM, generator=rng)
            return x if self._signed else (x + 1).relu()

        asked = labels.repeat_interleave(_QUERIES)
        return (
            Support(examples(labels.repeat_interleave(torch.tensor(counts))), np.array(counts)),
            examples(asked),
            asked,
        )

    def fit(self, support: Support) -> Classifier:
        with seeded("fit"):
            return self.model.fit(support.with_x(support.x.clone()), generator("fit"))

    def ask(self, classify: Classifier, queries: Tensor, ways: int) -> Tensor:
        with seeded("ask"):
            return checked_scores(classify, queries.clone(), ways)

    def scores(self, support: Support, queries: Tensor) -> Tensor:
        return self.ask(self.fit(support), queries, support.ways)
