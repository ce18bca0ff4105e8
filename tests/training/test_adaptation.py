"""Learners that are given images and the backbone, or several views."""

import pytest
import torch
from helpers import blobs, run_one, runner_and_job
from pictures import patterns
from torch.testing import assert_close

from benchmark import Learner, Method
from benchmark.running.sweep import sweep

FEW = {"protocol": "episodic", "shots": 1, "queries": 2, "episodes": 4}


def test_each_task_gets_the_backbone_as_it_was_with_no_end_to_end():
    starts = []

    class Wrecks(Learner):
        needs = ("images",)

        def fit_images(self, backbone, support):
            first = next(backbone.parameters())
            starts.append(first.detach().clone())
            backbone(support.x).sum().backward()
            first.data -= first.grad
            return lambda queries: -torch.cdist(backbone(queries), backbone(support.x))

    runner, job = runner_and_job(Method("wrecks", Wrecks()), patterns(), **FEW)
    result = runner.run(job)
    assert (result.uses, result.end_to_end, result.validation) == (["adapts the backbone"], False, [])
    assert_close(starts, [next(runner.workbench(job.setup).backbone.encoder.parameters())] * 4)
    assert "needs images" in sweep(method=Method("wrecks", Wrecks()), dataset=blobs(), **FEW).skipped[0]


def test_support_views_are_rows_of_the_support_set_and_the_row_says_so():
    seen = []

    class Spy(Learner):
        def fit(self, support):
            seen.append(support)
            return lambda queries: -torch.cdist(queries, support.class_means())

    plain, viewed = (run_one(Method("spy", Spy()), patterns(), settings={"support_views": n}, **FEW) for n in (1, 3))
    assert (plain.uses, viewed.uses, plain.board) == ([], ["3 support views"], viewed.board)
    assert (seen[1].counts.tolist(), seen[1].views) == ([3] * 5, 3)
    assert_close(seen[1].x[:, ::3], seen[0].x)
    with pytest.raises(AssertionError):
        assert_close(seen[1].x[:, 1::3], seen[1].x[:, 2::3])
