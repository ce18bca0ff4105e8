"""learn2learn's gradient-based algorithms as learners, over a linear head on frozen features."""

from importlib.util import find_spec
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmark.core.base import Base
from benchmark.core.bounds import Factor, Rate, UnrolledSteps
from benchmark.core.parts import Learner
from benchmark.core.stage import Stage
from benchmark.core.support import Classifier, Support

# Its own metadata cannot be installed on current Python and NumPy, so it cannot be an extra of ours.
INSTALL = (
    "pip install gym scipy requests tqdm && pip install --no-deps --use-pep517 learn2learn==0.2.0 "
    "--config-settings=--build-option=build_ext"
)


def why_unavailable() -> str:
    return "" if find_spec("learn2learn") else f"it needs learn2learn: {INSTALL}"


class Learn2Learn(Learner):
    stage = Stage("learn2learn", 1)
    standardised = True
    fixed_ways: ClassVar[bool] = True

    #: A class of `learn2learn.algorithms`.
    algorithm: Literal["MetaSGD", "MAML"] = "MetaSGD"
    inner_steps: UnrolledSteps = 1
    inner_rate: Rate = 0.5
    first_order: bool = False
    #: The typical length of the head's input, as in our own MAML.
    length: Factor = 10.0

    def build(self, base: Base) -> None:
        from learn2learn import algorithms

        assert base.ways is not None
        self.gain = nn.Buffer(torch.tensor(self.length / (base.rms * base.dim**0.5)))
        head = nn.Linear(base.dim, base.ways)
        nn.init.zeros_(head.weight)
        nn.init.zeros_(head.bias)
        self.meta = getattr(algorithms, self.algorithm)(head, lr=self.inner_rate, first_order=self.first_order)

    def _adapted(self, x: Tensor, y: Tensor) -> nn.Module:
        second_order = torch.is_grad_enabled() and not self.first_order
        with torch.enable_grad():
            head = self.meta.clone()
            for _ in range(self.inner_steps):
                head.adapt(functional.cross_entropy(head(x), y), first_order=not second_order)
        adapted: nn.Module = head
        return adapted

    def fit(self, support: Support) -> Classifier:
        # learn2learn adapts one copy of the module at a time.
        heads = [self._adapted(x * self.gain, support.y) for x in support.x]
        return lambda queries: torch.stack([head(x * self.gain) for head, x in zip(heads, queries, strict=True)])
