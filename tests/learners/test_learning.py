"""Meta-training teaches each learner something that carries over to new classes."""

import numpy as np
import pytest
import torch
from helpers import Rows, blobs_base
from torch.nn import functional as F

from benchmark.core.base import Base
from benchmark.core.groups import Groups
from benchmark.core.model import Model
from benchmark.core.settings import configured
from benchmark.core.support import Support
from benchmark.plugins.registry import Registry
from benchmark.runtime.compute import generator, seeded

WAYS, SHOTS, DIM, TELLING = 3, 2, 8, 3


def examples(rng, classes, count):
    """[*classes, count, dim]. Only the first features tell classes apart, and the others are louder noise."""
    centres = F.pad(torch.randn(*classes, 1, TELLING, generator=rng), (0, DIM - TELLING))
    noise = torch.tensor([0.2] * TELLING + [2.0] * (DIM - TELLING))
    return centres + noise * torch.randn(*classes, count, DIM, generator=rng)


def scored(model, rng, episodes):
    x = examples(rng, (episodes, WAYS), SHOTS + 4)
    support = Support(x[:, :, :SHOTS].flatten(1, 2), np.full(WAYS, SHOTS))
    labels = torch.arange(WAYS).repeat_interleave(4).repeat(episodes)
    return model.fit(support, rng)(x[:, :, SHOTS:].flatten(1, 2)).flatten(0, 1), labels


def meta_trained_learners():
    base, found = blobs_base(ways=WAYS, shots=SHOTS), {}
    for method in Registry().methods.values():
        if method.hallucinator is None and not method.unavailable and not method.learner.needs:
            method = configured(method, method.presets.get("episodes", {}))
            # A temperature alone changes no answer, and without layers learn2learn's head sees every feature.
            has_weights = any(each.dim() for each in method.learner.built(base).parameters())
            if has_weights and "algorithm" not in method.learner.settings():
                found[method.name] = method.learner
    return found


LEARNERS = meta_trained_learners()


@pytest.mark.parametrize("name", LEARNERS)
def test_meta_training_learns_to_ignore_features_that_are_noise(name):
    rng = generator("learning")
    base = Base(Rows(examples(rng, (20,), 10).flatten(0, 1)), Groups(np.arange(200), np.full(20, 10)), DIM, WAYS, SHOTS)

    def accuracy():
        with torch.no_grad():
            scores, labels = scored(model.eval(), generator("held out"), 100)
        return (scores.argmax(1) == labels).float().mean()

    with seeded("learning"):
        learner = LEARNERS[name].built_for_run(base)
        learner.prepare(learner.base_for_run(base), rng)
        model = Model(learner)
        before, optimiser = accuracy(), torch.optim.Adam(model.parameters(), 3e-3 if name == "snail" else 2e-2)
        for _ in range(80):
            optimiser.zero_grad()
            F.cross_entropy(*scored(model.train(), rng, 16)).backward()
            optimiser.step()
    assert accuracy() > before + 0.1
