"""A GPU gives what the CPU gives. These skip without one."""

from dataclasses import replace

import pytest
import torch
from helpers import blobs, mean_of, run_one

from benchmark.plugins.registry import Registry

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
METHODS = [method for method in Registry().methods.values() if not method.unavailable]


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_every_method_scores_as_on_the_cpu(method):
    """Not exactly: the two devices draw different noise from one seed."""
    method = replace(method, name="tested", training=replace(method.training, steps=min(method.training.steps, 5)))
    options = {"protocol": "episodic", "shots": 1, "episodes": 100, "precision": "float32", "force": True}
    runs = [run_one(method, blobs(), device=device, cache=device, **options) for device in ("cpu", "cuda")]
    assert [run.environment["device"] for run in runs] == ["cpu", "cuda"]
    on_cpu, on_gpu = (mean_of(run, "accuracy", 1) for run in runs)
    assert on_gpu == pytest.approx(on_cpu, abs=2 if method.hallucinator else 0.5)
