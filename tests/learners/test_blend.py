"""Our own head for pretrained backbones. `test_foundation.py` has its margin on real features."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from benchmark.core.support import Support
from benchmark.learners import blend
from benchmark.learners.blend import Blend
from benchmark.learners.nearest import NearestMean
from benchmark.runtime.compute import generator

DIM = 48


def episodes(counts, noise=2.0, count=30):
    """With names that are the classes' true means, and ten queries of each class."""
    rng, ways = generator("blend"), len(counts)
    centres, asked = torch.randn(count, ways, DIM, generator=rng), torch.arange(ways).repeat_interleave(10)
    labels = torch.arange(ways).repeat_interleave(torch.tensor(counts))
    x, queries = (centres[:, of] + noise * torch.randn(count, len(of), DIM, generator=rng) for of in (labels, asked))
    # As a two-tower model's, they have much in common, so that their cosines differ little.
    text = F.normalize(F.pad(centres, (0, 1), value=50), dim=-1)
    return Support(F.pad(x, (0, 1)), np.array(counts), text=text), F.pad(queries, (0, 1)), asked


def accuracy(learner, support, queries, labels):
    return (learner.fit(support)(queries).argmax(-1) == labels).float().mean().item()


def test_good_names_help_and_wrong_ones_do_little_harm():
    support, *asked = episodes([2] * 10)
    unheard = accuracy(Blend(text_weight=0), support, *asked)
    assert accuracy(Blend(), support, *asked) > unheard + 0.2
    assert accuracy(Blend(), replace(support, text=support.text.roll(1, 0)), *asked) > unheard - 0.03


def test_classes_of_few_examples_are_not_crowded_out():
    support, queries, _ = episodes([1, 1, 1, 20, 20, 20])
    support = replace(support, text=None)
    ours, plain = ((each.fit(support)(queries).argmax(-1) < 3).float().mean() for each in (Blend(), NearestMean()))
    assert plain < 0.1
    assert 0.25 < ours < 0.6


def test_views_that_repeat_an_example_count_once():
    support, queries, _ = episodes([1, 3, 2], count=2)
    repeated = replace(support, x=support.x.repeat_interleave(4, 1), counts=4 * support.counts, views=4)
    assert_close(Blend().fit(repeated)(queries), Blend().fit(support)(queries), atol=1e-2, rtol=0)


def test_past_the_kernel_s_limit_the_discriminant_still_sees_every_row(monkeypatch):
    support, *asked = episodes([100] * 3, noise=4, count=10)
    support = replace(support, text=None)
    monkeypatch.setattr(blend, "_KERNEL_ROWS", 48)
    assert accuracy(Blend(), support, *asked) > accuracy(Blend(), support.capped(16), *asked) + 0.03


@pytest.mark.parametrize("named", [False, True])
def test_identical_examples_give_finite_scores(named):
    support = Support(torch.ones(1, 3, 4), np.array([1, 2]), text=torch.full((1, 2, 4), 0.5) if named else None)
    assert Blend().fit(support)(torch.rand(1, 5, 4)).isfinite().all()
