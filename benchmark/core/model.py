"""A method's parts, built and joined."""

from dataclasses import replace

import numpy as np
import torch
from torch import nn

from benchmark.core.parts import AdaptingLearner, Hallucinator, Learner
from benchmark.core.support import Classifier, Support


def augment(support: Support, hallucinator: Hallucinator, rng: torch.Generator) -> Support:
    """Top every class up to `n_aug` examples. Within a class the real ones come first."""
    missing = np.maximum(hallucinator.n_aug - support.counts, 0)
    if not missing.any():
        return support
    labels = np.arange(support.ways)
    order = np.argsort(np.concatenate([labels.repeat(support.counts), labels.repeat(missing)]), kind="stable")
    rows = torch.cat([support.x, hallucinator.generate(support, missing, rng)], dim=1)
    return replace(support, x=rows.index_select(1, support.on_device(order)), counts=support.counts + missing)


class Model(nn.Module):
    """The encoder is present only end to end."""

    def __init__(
        self, learner: Learner, hallucinator: Hallucinator | None = None, encoder: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.learner, self.hallucinator, self.encoder = learner, hallucinator, encoder

    def fit(self, support: Support, rng: torch.Generator) -> Classifier:
        """`support.x` holds features, or images if there is an encoder; queries must be of the same kind."""
        encoder = self.encoder
        if encoder is not None and support.x.dim() > 3:
            if isinstance(self.learner, AdaptingLearner):
                return self.learner.fit_images(encoder, support)
            classify = self.fit(support.with_x(encoder(support.x)), rng)
            return lambda images: classify(encoder(images))
        if self.hallucinator is not None:
            support = augment(support, self.hallucinator, rng)
        return self.learner.fit(support)
