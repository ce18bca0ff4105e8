"""FEAT (Ye et al. 2020): prototypes adapt to one another by self-attention.

It is trained with cross-entropy alone, without the paper's auxiliary contrastive loss.
"""

from pydantic import PositiveFloat
from torch import nn
from torch.nn import functional

from benchmark.core.base import Base
from benchmark.core.parts import Learner
from benchmark.core.stage import Stage
from benchmark.core.support import Classifier, Support
from benchmark.learners.layers import Scale, nearness


class Feat(Learner):
    stage = Stage("feat", 1)
    #: Where the learned scale starts, as in `ProtoNet`.
    sharpness: PositiveFloat = 3.0

    def build(self, base: Base) -> None:
        self.attention = nn.MultiheadAttention(base.dim, 1, batch_first=True)
        nn.init.zeros_(self.attention.out_proj.weight)
        self.norm = nn.LayerNorm(base.dim)
        self.scale = Scale(self.sharpness / base.scatter)

    def fit(self, support: Support) -> Classifier:
        # The block ends in a layer norm, so frozen features get one too; otherwise they could not be compared.
        shape = support.x.shape[-1:]
        prototypes = support.class_means(functional.layer_norm(support.x, shape))
        adapted = self.norm(prototypes + self.attention(prototypes, prototypes, prototypes, need_weights=False)[0])
        return lambda queries: self.scale(nearness(functional.layer_norm(queries, shape), adapted))
