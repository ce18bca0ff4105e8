"""Ours first, then the peer, on the same features. Drawing the episodes is timed on both sides."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.data import DataLoader, Sampler, TensorDataset
from workloads import Stage, generated

from benchmark.protocols.episodic import Episodic

pytestmark = pytest.mark.usefixtures("tuned")


def stage(method, tmp_path, **options):
    return Stage(method, generated("small", 512), tmp_path / "cache", protocol="episodic", shots=5, **options)


def examples(at, classes):
    groups = at.protocol.catalog.groups(classes)
    return at.features.take(groups.rows).cpu(), groups.labels


@pytest.mark.parametrize("who", ["ours", "easyfsl"])
@pytest.mark.parametrize(
    ("method", "peer", "ours", "theirs"),
    [("nearest_mean", "PrototypicalNetworks", 10_000, 2000), ("finetune", "Finetune", 2000, 100)],
)
def test_episodes(measure, method, peer, ours, theirs, who, tmp_path, monkeypatch):
    at = stage(method, tmp_path, episodes=ours)
    if who == "ours":
        at.features.ensure(at.protocol.rows())

        @torch.no_grad()
        def accuracy():
            return np.mean(
                Episodic.on(at.protocol.catalog, **at.protocol.options).evaluate(at.solver).figures[0].scores
            )

    else:
        pytest.importorskip("easyfsl")
        from easyfsl import datasets, methods, samplers, utils

        features, labels = examples(at, at.protocol.catalog.split.test)
        data = datasets.FeaturesDataset(labels.tolist(), features, list(map(str, range(labels.max() + 1))))
        # easyfsl 1.5.0 passes its sampler's base class an argument that torch has since removed.
        monkeypatch.setattr(Sampler, "__init__", lambda self, data_source=None: None)
        sampler = samplers.TaskSampler(data, n_way=5, n_shot=5, n_query=15, n_tasks=theirs)
        loader = DataLoader(data, batch_sampler=sampler, collate_fn=sampler.episodic_collate_fn)

        def accuracy():
            return 100 * utils.evaluate(getattr(methods, peer)(), loader, device="cpu", use_tqdm=False)

    found = measure(accuracy, ours if who == "ours" else theirs, group=method, rounds=2, warm=who == "ours")
    print(f"\n{method}, {who}: {found:.1f}% right")
    assert found > 30


@pytest.mark.parametrize("who", ["ours", "learn2learn"])
def test_maml_step_on_features(measure, who, tmp_path):
    """Four episodes of five ways, shots and queries; five second-order inner steps on a linear head."""
    at, steps = stage("maml", tmp_path, settings={"steps": 100, "layers": 0}), 100
    if who == "ours":
        train = at.training(steps, tmp_path / "saved")
    else:
        l2l = pytest.importorskip("learn2learn")
        features, labels = examples(at, at.curriculum.classes)
        data = l2l.data.MetaDataset(TensorDataset(features, torch.from_numpy(labels)))
        make = l2l.data.transforms
        stages = [make.FusedNWaysKShots(data, 5, 10), make.LoadData(data), make.RemapLabels(data)]
        tasks = l2l.data.Taskset(data, [*stages, make.ConsecutiveLabels(data)])
        maml = l2l.algorithms.MAML(nn.Linear(512, 5), lr=0.1)
        optimiser = torch.optim.AdamW(maml.parameters())

        def train():
            for _ in range(steps):
                optimiser.zero_grad()
                for _ in range(4):
                    (x, y), head = tasks.sample(), maml.clone()
                    for _ in range(5):
                        head.adapt(F.cross_entropy(head(x[::2]), y[::2]))
                    F.cross_entropy(head(x[1::2]), y[1::2]).backward()
                optimiser.step()
            return maml

    assert measure(train, steps, group="maml")
