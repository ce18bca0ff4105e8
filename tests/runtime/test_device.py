"""The accelerator path, as far as it can be checked without one.

Tensors on torch's `meta` device have no values. So a step fails there if it reads one back to the host, or
mixes in a tensor that was left on the CPU.
"""

from dataclasses import replace

import pytest
import torch
from helpers import blobs_base, random_task
from torch.nn import functional as F

from benchmark.core.model import Model
from benchmark.plugins.registry import Registry
from benchmark.runtime.compute import Compute

TRAINED = [
    method
    for method in Registry().methods.values()
    if method.learner.differentiable and method.retrain and not method.unavailable
]


@pytest.mark.parametrize("method", TRAINED, ids=lambda method: method.name)
def test_a_training_step_never_waits_for_a_value(method):
    base = blobs_base(ways=3, shots=2)
    hallucinator = method.hallucinator and method.hallucinator.built(base)
    model = Model(method.learner.built(base), hallucinator).to("meta")
    support, queries = random_task([2, 2, 2] if method.learner.fixed_ways else [1, 3, 2])
    x = support.x.to("meta").requires_grad_()
    with Compute(torch.device("meta")).active():
        scores = model.fit(replace(support, x=x, text=x[:, :3]), torch.Generator())(queries.to("meta"))
        F.cross_entropy(scores[0], torch.zeros(4, dtype=torch.long, device="meta")).backward()
    assert (scores.device.type, scores.shape) == ("meta", (2, 4, 3))
