"""A standard origin and unit for features, so that those in which they came decide nothing."""

from dataclasses import replace
from typing import Self

import torch
from torch import Tensor, nn

from benchmark.core.stage import Stage
from benchmark.core.support import Support

FRAME = Stage("standard frame", 1)
# The root mean square distance of examples from their mean. It is about that of a ResNet-10's features, for which
# the papers chose their penalties.
_SPREAD = 9.5
# Features have a floor if their least values are this much nearer to the mean than their greatest are.
_LOPSIDED = 0.7


class Frame(nn.Module):
    """Zero is each feature's floor, if features have floors as a ReLU's do, and otherwise its mean.

    So a ReLU's features keep the origin that cosines and powers rely on, and a constant column becomes zero.
    """

    def __init__(self, origin: Tensor, gain: Tensor, floored: Tensor) -> None:
        super().__init__()
        self.origin, self.gain, self.floored = nn.Buffer(origin), nn.Buffer(gain), nn.Buffer(floored)

    @classmethod
    def of(cls, examples: Tensor) -> Self:
        """From [rows, dim], or one for each episode from [episodes, rows, dim]."""
        least = examples.detach().amin(-2, keepdim=True)
        # Sums are taken with the offsets gone and at a size near one, where float32 loses nothing.
        heights = examples.detach() - least
        tops = heights.amax(-2, keepdim=True)
        size = tops.amax(-1, keepdim=True)
        size = torch.where(size > 0, size, 1)
        means = heights.div_(size).mean(-2, keepdim=True)
        spread = heights.sub_(means).square_().sum(-1, keepdim=True).mean(-2, keepdim=True).sqrt()
        floored = means.sum(-1, keepdim=True) < _LOPSIDED * (tops / size - means).sum(-1, keepdim=True)
        gain = torch.where(spread > 0, _SPREAD / (spread * size), 1)
        return cls(torch.where(floored, least, least + means * size), gain, floored)

    def forward(self, x: Tensor) -> Tensor:
        origin, gain = (self.origin, self.gain) if x.dim() > 1 else (self.origin[0], self.gain[0])
        return (x - origin).mul_(gain)

    def back(self, x: Tensor) -> Tensor:
        return x / self.gain + self.origin

    def around(self, support: Support) -> Support:
        validation = support.validation and self.around(support.validation)
        return replace(support, x=self(support.x), validation=validation)
