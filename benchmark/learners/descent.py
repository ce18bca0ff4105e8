"""Learners that take gradient steps on each task: MAML (Finn et al. 2017) and its relatives.

On frozen features the steps change a linear head, for all episodes of a batch at once. End to end they
change the backbone too.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat
from torch import Tensor, nn
from torch.func import functional_call, grad_and_value, vmap
from torch.nn import functional

from benchmark.core.base import Base
from benchmark.core.parts import AdaptingLearner
from benchmark.core.support import Classifier, Support
from benchmark.learners.layers import CopyingMlp

#: The weights that the steps change: the head's, and end to end the backbone's.
Fast = dict[str, Tensor]
HEAD = WEIGHT, BIAS = "head weight", "head bias"


class GradientDescent(AdaptingLearner):
    """A new head, from zero, for each task. With no meta-training this is the fine-tuning baseline."""

    inner_steps: NonNegativeInt = 5
    inner_rate: NonNegativeFloat = 0.1
    #: End to end, for the backbone's weights.
    inner_backbone_rate: NonNegativeFloat = 0.01
    #: Treat the steps' gradients as constants during meta-training.
    first_order: bool = False
    #: Meta-trained layers between the features and the head. The steps leave them alone.
    layers: NonNegativeInt = 0
    #: The typical length of the head's input, whatever the backbone, so that one rate suits all.
    length: PositiveFloat = 10.0

    def build(self, base: Base) -> None:
        self.gain = nn.Buffer(torch.tensor(self.length / (base.rms * base.dim**0.5)))
        self.embedding = CopyingMlp(base.dim, self.layers, base.signed)

    def start(self, features: Callable[[], Tensor], support: Support) -> Fast:
        """One episode's head before any step. `features()` gives its support set's, [rows, dim]."""
        zeros = self.gain.new_zeros
        return {WEIGHT: zeros(support.ways, features().shape[-1]), BIAS: zeros(support.ways)}

    def step(self, weights: Fast, gradients: Fast, loss: Tensor, state: Any) -> tuple[Fast, Any]:
        """The next weights, and whatever the next step needs; `state` is None at first."""
        rates = {name: self.inner_rate if name in HEAD else self.inner_backbone_rate for name in weights}
        return {name: torch.sub(value, gradients[name], alpha=rates[name]) for name, value in weights.items()}, None

    def embed(self, features: Tensor) -> Tensor:
        embedded: Tensor = self.embedding(features * self.gain)
        return embedded

    def _descend(self, body: Callable[[Fast], Tensor], backbone: Fast, support: Support) -> Fast:
        """One episode. `body` gives the support set's features under the given weights."""

        def loss_of(weights: Fast) -> Tensor:
            scores = functional.linear(body(weights), weights[WEIGHT], weights[BIAS])
            return -(scores.log_softmax(-1) * targets).sum()

        targets = functional.one_hot(support.y, support.ways) * support.shares[:, None] / support.ways
        weights, state = backbone | self.start(lambda: body(backbone), support), None
        for _ in range(self.inner_steps):
            with torch.set_grad_enabled(torch.is_grad_enabled() and not self.first_order):
                gradients, loss = grad_and_value(loss_of)(weights)
            weights, state = self.step(weights, gradients, loss, state)
        return weights

    def fit(self, support: Support) -> Classifier:
        head = vmap(lambda x: self._descend(lambda _: x, {}, support))(self.embed(support.x))
        return lambda queries: torch.baddbmm(head[BIAS][:, None], self.embed(queries), head[WEIGHT].mT)

    def fit_images(self, encoder: nn.Module, support: Support) -> Classifier:
        """One episode after another: a batch of different convolutions is slower than a loop."""

        def features(weights: Fast, images: Tensor) -> Tensor:
            backbone = {name: value for name, value in weights.items() if name not in HEAD}
            return self.embed(functional_call(encoder, backbone, (images,)))

        def adapt(images: Tensor) -> Fast:
            return self._descend(lambda weights: features(weights, images), dict(encoder.named_parameters()), support)

        adapted = [adapt(images) for images in support.x]

        def classify(queries: Tensor) -> Tensor:
            pairs = zip(adapted, queries, strict=True)
            return torch.stack([functional.linear(features(w, q), w[WEIGHT], w[BIAS]) for w, q in pairs])

        return classify


class Maml(GradientDescent):
    """The head's starting point is meta-trained, and end to end the backbone's too."""

    fixed_ways: ClassVar[bool] = True

    def build(self, base: Base) -> None:
        super().build(base)
        assert base.ways is not None
        self.weight = nn.Parameter(torch.zeros(base.ways, base.dim))
        self.bias = nn.Parameter(torch.zeros(base.ways))

    def start(self, features: Callable[[], Tensor], support: Support) -> Fast:
        return {WEIGHT: self.weight, BIAS: self.bias}


class ProtoMaml(GradientDescent):
    """The head starts as the prototypical network's (Triantafillou et al. 2020), so any ways will do."""

    #: A factor on the prototypical network's scores.
    sharpness: PositiveFloat = 0.1

    def start(self, features: Callable[[], Tensor], support: Support) -> Fast:
        prototypes = support.class_means(features()[None])[0]
        return {WEIGHT: 2 * self.sharpness * prototypes, BIAS: -self.sharpness * prototypes.square().sum(-1)}
