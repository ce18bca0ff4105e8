"""SNAIL (Mishra et al. 2018): causal convolutions and attention over the support set, then the query.

The paper runs one sequence for each query. Every layer is causal, so the support set's part is the same in all
of them: here it is computed once, and each query is placed after it with no sight of the others.
"""

import math
from collections.abc import Callable
from typing import Annotated, ClassVar

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional

from benchmark.core.base import Base
from benchmark.core.bounds import Width
from benchmark.core.parts import Learner
from benchmark.core.stage import Stage
from benchmark.core.support import Classifier, Support
from benchmark.learners.layers import principal_axes
from benchmark.runtime.compute import reduced

Layer = Callable[[Tensor], Tensor]


class DenseBlock(nn.Module):
    """A gated, causal convolution of kernel 2."""

    def __init__(self, inputs: int, filters: int, dilation: int) -> None:
        super().__init__()
        self.dilation, self.outputs = dilation, filters
        self.now, self.before = nn.Linear(inputs, 2 * filters), nn.Linear(inputs, 2 * filters, bias=False)

    def _gated(self, x: Tensor, earlier: Tensor) -> Tensor:
        value, gate = (self.now(x) + earlier).chunk(2, dim=-1)
        gated: Tensor = value.tanh() * gate.sigmoid()
        return gated

    def forward(self, sequence: Tensor) -> tuple[Tensor, Layer]:
        """New channels for the sequence, and the function that gives them for queries that follow it."""
        length = sequence.shape[1]
        earlier = functional.pad(self.before(sequence), (0, 0, self.dilation, 0))
        return self._gated(sequence, earlier[:, :length]), lambda q: self._gated(q, earlier[:, length, None])


class AttentionBlock(nn.Module):
    """Each position reads from those before it."""

    def __init__(self, inputs: int, keys: int, values: int, embedded: int, ways: int) -> None:
        super().__init__()
        self.outputs = values
        self.query, self.key, self.value = (nn.Linear(inputs, size) for size in (keys, keys, values))
        # Starting as "find similar examples and read their labels" saves thousands of steps of chance accuracy.
        with torch.no_grad():
            shared = min(keys, embedded)
            for layer in (self.query, self.key):
                layer.weight.mul_(0.1)[:shared, ways : ways + shared] += torch.eye(shared)
            self.value.weight[:ways] = torch.eye(ways, inputs)

    def forward(self, sequence: Tensor) -> tuple[Tensor, Layer]:
        keys, values = self.key(sequence), self.value(sequence)
        attend = functional.scaled_dot_product_attention
        later = attend(self.query(sequence[:, 1:]), keys[:, :-1], values[:, :-1], is_causal=True)
        return functional.pad(later, (0, 0, 1, 0)), lambda queries: attend(self.query(queries), keys, values)


class Snail(Learner):
    stage = Stage("snail", 1)
    standardised = True
    fixed_ways: ClassVar[bool] = True

    #: Width of the linear embedding, which starts as the base classes' leading principal axes.
    embedding: Width = 128
    filters: Annotated[int, Field(ge=1, le=512)] = 32

    def build(self, base: Base) -> None:
        assert base.ways is not None
        assert base.shots is not None
        embedded = min(self.embedding, base.dim)
        self.rms = nn.Buffer(torch.tensor(base.rms))
        self.embed = nn.Linear(base.dim, embedded)
        self.blocks = nn.ModuleList()
        width, levels = base.ways + embedded, math.ceil(math.log2(base.ways * base.shots + 1))
        for place, (keys, values) in enumerate(((64, 32), (128, 64), (256, 128))):
            for level in range(levels if place else 0):
                self.blocks.append(DenseBlock(width, self.filters, 2**level))
                width += self.filters
            values = max(values, base.ways)
            self.blocks.append(AttentionBlock(width, keys, values, embedded, base.ways))
            width += values
        self.head = nn.Linear(width, base.ways)
        with torch.no_grad():
            self.head.weight.zero_()[:, width - values :][:, : base.ways] = 5 * torch.eye(base.ways)

    def prepare(self, base: Base, rng: torch.Generator) -> None:
        with torch.no_grad():
            self.embed.load_state_dict(principal_axes(base.sample.x[0] / self.rms, self.embed.out_features))

    def fit(self, support: Support) -> Classifier:
        # Classes take turns, so that none is always the one next to the query.
        turns = np.argsort(np.arange(len(support.y)) - support.starts.repeat(support.counts), kind="stable")
        labels = functional.one_hot(support.y, support.ways).expand(len(support.x), -1, -1)
        layers = []
        with reduced():
            embedded = self.embed(support.x / self.rms)
            sequence = torch.cat([labels.to(embedded.dtype), embedded], dim=-1)[:, support.on_device(turns)]
            for block in self.blocks:
                channels, layer = block(sequence)
                sequence = torch.cat([sequence, channels], dim=-1)
                layers.append(layer)

        def classify(queries: Tensor) -> Tensor:
            with reduced():
                x = functional.pad(self.embed(queries / self.rms), (support.ways, 0))
                for layer in layers:
                    x = torch.cat([x, layer(x)], dim=-1)
            scores: Tensor = self.head(x.float())
            return scores

        return classify
