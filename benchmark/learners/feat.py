"""FEAT (Ye et al. 2020): prototypes adapt to one another by self-attention.

The block is the authors'. Unlike theirs, its output layer starts at zero, the temperature is learned, and it is
trained with cross-entropy alone, without their auxiliary contrastive loss.
"""

import torch
from torch import nn
from torch.nn import functional

from benchmark.core.base import Base
from benchmark.core.bounds import Factor, PartShare
from benchmark.core.parts import Learner
from benchmark.core.stage import Stage
from benchmark.core.support import Classifier, Support
from benchmark.learners.layers import Scale, nearness

_ATTENTION_DROPOUT = 0.1


class Feat(Learner):
    stage = Stage("feat", 1)
    standardised = True
    #: Where the learned scale starts, as in `ProtoNet`.
    sharpness: Factor = 3.0
    #: In training, of the block's output.
    dropout: PartShare = 0.5

    def build(self, base: Base) -> None:
        self.rms = nn.Buffer(torch.tensor(base.rms))
        self.project, self.output = nn.Linear(base.dim, 3 * base.dim, bias=False), nn.Linear(base.dim, base.dim)
        nn.init.normal_(self.project.weight, std=base.dim**-0.5)
        nn.init.zeros_(self.output.weight)
        nn.init.zeros_(self.output.bias)
        self.norm = nn.LayerNorm(base.dim)
        self.scale = Scale(self.sharpness / base.scatter)

    def fit(self, support: Support) -> Classifier:
        prototypes = support.class_means() / self.rms
        queries, keys, values = self.project(prototypes).chunk(3, dim=-1)
        attention = (queries @ keys.mT / keys.shape[-1] ** 0.5).softmax(-1)
        read = functional.dropout(attention, _ATTENTION_DROPOUT, self.training) @ values
        adapted = self.norm(prototypes + functional.dropout(self.output(read), self.dropout, self.training))
        return lambda queries: self.scale(nearness(queries / self.rms, adapted))
