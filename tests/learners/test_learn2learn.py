"""`tox -e learn2learn` runs these with learn2learn installed."""

import numpy as np
import pytest
import torch
from helpers import blobs, blobs_base, random_task, run_one, shaken
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

from benchmark import UserError
from benchmark.interop import learn2learn_dataset
from benchmark.learners.descent import Maml
from benchmark.learners.l2l import why_unavailable
from benchmark.plugins.contract import check_method
from benchmark.plugins.registry import Registry

installed = pytest.mark.skipif(bool(why_unavailable()), reason="learn2learn is not installed")


@pytest.mark.skipif(not why_unavailable(), reason="learn2learn is installed")
def test_without_it_its_methods_are_listed_with_the_install_line(cli):
    line = next(line for line in cli("list", "methods").stdout.splitlines() if line.startswith("meta_sgd"))
    assert "pip install --no-deps" in line
    with pytest.raises(UserError, match="pip install"):
        run_one("meta_sgd", blobs(), protocol="episodic")


@installed
@pytest.mark.parametrize("first_order", [False, True])
def test_our_maml_has_its_meta_gradient(first_order):
    from learn2learn.algorithms import MAML

    settings = {"inner_steps": 3, "inner_rate": 0.1, "inner_backbone_rate": 0.1, "first_order": first_order}
    ours = shaken(Maml(**settings).built(blobs_base(ways=3)))
    ours.gain.fill_(1)
    encoder, head = nn.Sequential(nn.Linear(16, 16), nn.Tanh()), nn.Linear(16, 3)
    head.weight, head.bias = ours.weight, ours.bias
    support, queries = random_task([2, 2, 2], episodes=1)
    theirs = MAML(nn.Sequential(encoder, head), lr=0.1, first_order=first_order).clone()
    for _ in range(3):
        theirs.adapt(F.cross_entropy(theirs(support.x[0]), support.y))
    labels, parameters = torch.tensor([0, 1, 2, 0]), [*encoder.parameters(), *head.parameters()]
    both = (ours.fit_images(encoder, support)(queries)[0], theirs(queries[0]))
    assert_close(*(torch.autograd.grad(F.cross_entropy(scores, labels), parameters) for scores in both))


@installed
@pytest.mark.parametrize("name", ["meta_sgd", "maml_learn2learn"])
def test_its_algorithms_train_and_keep_the_contract(name):
    result = run_one(name, blobs(spread=0.5), protocol="episodic", shots=1, episodes=20, settings={"steps": 5})
    assert np.mean(result.figures[0].scores) > 70
    assert len(result.validation[0]["scores"]) == 2
    assert not [finding for finding in check_method(Registry().method(name)) if finding.status == "failed"]


@installed
@pytest.mark.parametrize(("dataset", "shape"), [(blobs(), (16,)), ("glyphs", (1, 28, 28))])
def test_our_data_sets_feed_its_task_sampler(dataset, shape):
    from learn2learn.data import Taskset, transforms

    data = learn2learn_dataset(dataset, "test")
    steps = [transforms.NWays(data, 5), transforms.KShots(data, 2), transforms.LoadData(data)]
    x, y = Taskset(data, steps, num_tasks=3).sample()
    assert x.shape == (10, *shape)
    assert y.unique(return_counts=True)[1].tolist() == [2] * 5
