"""Methods for pretrained backbones: on real CLIP features, and against direct calculations."""

import copy
import math
import tarfile
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import mean_of, run_one
from torch import nn
from torch.nn import functional as F
from torch.testing import assert_close

from benchmark.core.model import Model
from benchmark.core.settings import configured
from benchmark.core.support import Support
from benchmark.errors import Unsupported
from benchmark.learners import adapting
from benchmark.learners.adapting import Lora, Pmf
from benchmark.learners.alignment import Alignment
from benchmark.learners.named import Gda, Proker, TipAdapter, ZeroShot
from benchmark.learners.probes import Clap, LpPlusPlus
from benchmark.learners.transductive import AlphaTim
from benchmark.plugins.registry import Registry
from benchmark.runtime.compute import generator, seeded

SHOTS = (1, 2, 4, 8, 16)
# From an independent calculation in float64. With one shot GDA is the zero-shot classifier.
EXPECTED = {
    "caltech101": {
        "zero_shot": [91.40] * 5,
        "tip_adapter": [91.49, 91.79, 92.25, 92.77, 93.36],
        "gda": [91.40, 84.73, 91.08, 93.01, 94.32],
        "proker": [91.68, 92.89, 94.09, 94.78, 95.47],
    },
    "vgg_flower": {
        "zero_shot": [66.50] * 5,
        "tip_adapter": [68.51, 69.75, 72.38, 77.30, 81.91],
        "gda": [66.50, 81.09, 90.65, 94.67, 95.59],
        "proker": [75.83, 78.78, 81.05, 85.93, 90.39],
    },
}


@pytest.fixture
def on_clip(real_data, coop_root):
    features = real_data / "features" / "clip_vit_b32"
    return lambda method, dataset, **options: run_one(
        method, dataset, features=features, data_root=coop_root, protocol="kshot", **options
    )


@pytest.fixture(scope="session")
def coop_root(real_data, tmp_path_factory):
    root = tmp_path_factory.mktemp("coop")
    with tarfile.open(real_data / "splits" / "coop.tar.gz") as archive:
        archive.extractall(root / "splits" / "coop")
    return root


@pytest.mark.parametrize("dataset", EXPECTED)
def test_closed_forms_match_a_float64_calculation_on_clip_features(on_clip, dataset):
    for method, expected in EXPECTED[dataset].items():
        result = on_clip(method, dataset)
        assert [mean_of(result, "accuracy", shots) for shots in SHOTS] == pytest.approx(expected, abs=0.05), method


def task(shots=3, ways=4, dim=12, noise=0.6, text_noise=0.7):
    """Unit features, names that are only roughly right, and ten queries of each class."""
    rng = generator("foundation")
    centres = torch.randn(ways, 1, dim, generator=rng) + 2
    x = F.normalize(centres + noise * torch.randn(ways, shots + 10, dim, generator=rng), dim=-1)
    text = F.normalize(centres[:, 0] + text_noise * torch.randn(ways, dim, generator=rng), dim=-1)
    support = Support(x[:, :shots].flatten(0, 1)[None], np.full(ways, shots), text=text[None])
    return support, x[:, shots:].flatten(0, 1)[None], torch.arange(ways).repeat_interleave(10)


def accuracy(scores, labels):
    return (scores.argmax(-1) == labels).float().mean().item()


@pytest.mark.parametrize("learner", [ZeroShot(), TipAdapter(), Gda(), Proker(), LpPlusPlus(), Clap()], ids=repr)
def test_units_change_no_score(learner):
    support, queries, _ = task()
    clean = learner.fit(support)(queries)
    for factor in (2.0**10, 2.0**-45):
        assert_close(learner.fit(support.with_x(support.x * factor))(queries * factor), clean)


def test_views_are_averaged_by_tip_adapter_and_are_rows_for_gda():
    support, queries, _ = task(shots=2)
    viewed, averaged = replace(support, views=2), replace(support, x=support.class_means(), counts=np.ones(4, int))
    assert_close(TipAdapter().fit(viewed)(queries), TipAdapter().fit(averaged)(queries))
    assert_close(Gda().fit(viewed)(queries), Gda().fit(support)(queries))


def test_tip_adapter_searches_validation_labels_unless_its_settings_are_given():
    support, queries, labels = task(text_noise=2)
    told = replace(support, validation=Support(queries, np.full(4, 10)))
    plain = TipAdapter().fit(support)(queries)
    assert accuracy(TipAdapter().fit(told)(queries), labels) > accuracy(plain, labels) + 0.2
    assert_close(TipAdapter(alpha=1, beta=5.5).fit(told)(queries), plain)


def test_lp_plus_plus_takes_its_authors_steps():
    support, queries, _ = task()
    x, text = support.x[0], support.text[0]
    weight, bias = (3 * support.class_means()[0]).requires_grad_(), torch.zeros(4, requires_grad=True)
    shares = torch.full((4,), 250 * (x * text[support.y]).sum(1).mean(), requires_grad=True)
    optimiser = torch.optim.SGD([weight, bias], 4 * 12 / torch.linalg.matrix_norm(x, 2).item() ** 2, momentum=0.9)
    for step in range(1, 22):
        optimiser.zero_grad()
        F.cross_entropy(F.linear(x, weight, bias) + shares * (x @ text.T), support.y).backward()
        optimiser.step()
        if step % 10 == 0:
            shares.data -= 12 / 4 / (x @ text.T).square().sum(0).max() * shares.grad
    expected = F.linear(queries, weight, bias) + shares * (queries @ text.T)
    assert_close(LpPlusPlus(inner_steps=21).fit(support)(queries), expected, atol=1e-2, rtol=0)


def test_lp_plus_plus_stops_where_validation_labels_say():
    support, queries, _ = task(text_noise=2)
    first, last = (LpPlusPlus(inner_steps=steps).fit(support)(queries)[0].argmax(1) for steps in (1, 300))
    assert not first.equal(last)
    told = replace(support, validation=Support(queries[:, first.argsort()], first.bincount(minlength=4).numpy()))
    assert LpPlusPlus().fit(told)(queries)[0].argmax(1).equal(first)


def test_clap_descends_its_constrained_loss():
    support, queries, _ = task()
    support = replace(support, text_lengths=torch.tensor([[7.0, 8, 12, 9]]))
    x, start = support.x[0], support.text_lengths.T * support.text[0]
    confidence = (100 * x @ support.text[0].T).softmax(1)[torch.arange(12), support.y].view(4, 3).mean(1)
    weights = start.clone().requires_grad_()
    optimiser = torch.optim.SGD([weights], 1e-5, momentum=0.9)
    for epoch in range(20):
        optimiser.zero_grad()
        pull = (confidence * (weights - start).square().sum(1)).mean()
        (F.cross_entropy(100 * x @ F.normalize(weights, dim=1).T, support.y) + pull).backward()
        optimiser.step()
        optimiser.param_groups[0]["lr"] = 0.05 * (1 + math.cos(math.pi * epoch / 20))
    expected = 100 * queries @ F.normalize(weights, dim=1).T
    assert_close(Clap(inner_epochs=20).fit(support)(queries), expected, atol=1e-2, rtol=0)
    assert (expected - ZeroShot().fit(support)(queries)).abs().max() > 1


@pytest.mark.parametrize(("shots", "alpha"), [(1, 2), (3, 5), (5, 7)])
def test_alpha_tim_descends_tsallis_entropies(shots, alpha):
    support, queries, _ = task(shots)
    weights = support.class_means()[0].clone().requires_grad_()
    optimiser = torch.optim.Adam([weights], 1e-3)

    def scores(rows):
        return -7.5 * (rows[0, :, None] - weights).square().sum(-1)

    def entropy(chances):
        return ((1 - chances.pow(alpha).sum(-1)) / (alpha - 1)).mean()

    for _ in range(50):
        chances = scores(queries).softmax(1)
        optimiser.zero_grad()
        (F.cross_entropy(scores(support.x), support.y) - entropy(chances.mean(0)) + entropy(chances)).backward()
        optimiser.step()
    found = AlphaTim(inner_steps=50, inner_rate=1e-3).fit(support)(queries)[0]
    assert_close(found.softmax(1), scores(queries).softmax(1), atol=1e-4, rtol=0)


def test_alignment_learns_to_ignore_a_loud_feature():
    support, queries, labels = task(shots=8, noise=0.2)
    rng = generator("loud")
    x, asked = (torch.cat([x, torch.randn(*x.shape[:2], 1, generator=rng)], -1) for x in (support.x, queries))
    frozen, aligned = (Alignment(inner_steps=n).fit(support.with_x(x))(asked) for n in (0, 40))
    assert accuracy(aligned, labels) > accuracy(frozen, labels) + 0.2


class Tower(nn.Module):
    """A stand-in for attention, with a layer of its usual name."""

    def __init__(self, inputs):
        super().__init__()
        self.v_proj = nn.Linear(inputs, 12)

    def forward(self, x):
        if isinstance(x, list):
            x = F.one_hot(torch.tensor([int(sentence) for sentence in x]), 4).float()
        return self.v_proj(x)


class Backbone(nn.Module):
    """Its images are 1 × 1 pixels of 12 channels."""

    def __init__(self):
        super().__init__()
        with seeded("towers"):
            self.network, self.text = Tower(12), Tower(4)

    def forward(self, images):
        return self.network(images.flatten(-3))

    def augmented(self, images):
        return images + 0.01 * torch.randn_like(images)


def adapted(learner, backbone, named=False):
    support, queries, labels = task(shots=4, noise=0.4)
    sentences = np.array([[["0"], ["1"], ["2"], ["3"]]]) if named else None
    support = replace(support, x=support.x[..., None, None], sentences=sentences)
    with seeded("adapt"), torch.no_grad():
        scores = Model(learner, encoder=backbone).eval().fit_images(support, None)(queries[..., None, None])
    return scores, F.cross_entropy(scores[0], labels).item()


@pytest.mark.parametrize(
    ("learner", "named"),
    [(Pmf(inner_rate=1e-2), False), *((Lora(steps_per_shot=20, inner_rate=1e-2), named) for named in (True, False))],
    ids=["pmf", "lora", "lora without names"],
)
def test_adapting_helps_and_leaves_the_backbone_as_it_was(learner, named, golden):
    if isinstance(learner, Lora):
        pytest.importorskip("peft")
    backbone = Backbone().requires_grad_(False)
    before = copy.deepcopy(backbone.state_dict())
    (_, loss), (_, frozen) = (adapted(each, backbone, named) for each in (learner, replace(learner, inner_rate=0)))
    assert loss < frozen / 2
    assert_close(backbone.state_dict(), before, rtol=0, atol=0)
    if isinstance(learner, Lora):
        usual, _ = adapted(Lora(), backbone, named) if named else adapted(Lora(steps_per_shot=20), backbone)
        golden(Lora.stage, {f"{named=}": usual[0, ::10].flatten().tolist()}, tolerance=2e-2)


def test_pmf_gives_the_same_in_chunks(monkeypatch):
    whole, _ = adapted(Pmf(inner_steps=5, inner_rate=1e-2), Backbone())
    monkeypatch.setattr(adapting, "_PIXELS_AT_ONCE", 5)
    assert_close(adapted(Pmf(inner_steps=5, inner_rate=1e-2), Backbone())[0], whole, atol=1e-3, rtol=0)


def test_lora_is_skipped_without_attention():
    pytest.importorskip("peft")
    backbone = Backbone()
    backbone.network = nn.Linear(12, 12)
    with pytest.raises(Unsupported, match="needs a transformer"):
        adapted(Lora(), backbone)


def test_setting_the_rate_leaves_pmf_nothing_to_search():
    assert configured(Registry().method("pmf"), {"inner_rate": "0.001"}).candidates == ({},)


def test_ours_is_ahead_of_the_published_methods_on_clip_features(on_clip):
    options = {"dataset": "vgg_flower", "shots": (1, 4), "trials": 1}
    ours, *others = (on_clip(method, **options) for method in ("recommended", "lp_plus_plus", "clap", "gda"))
    assert ours.method == "blend"
    for shots in options["shots"]:
        assert mean_of(ours, "accuracy", shots) > max(mean_of(other, "accuracy", shots) for other in others)


def test_exported_text_features_keep_the_lengths_that_clap_needs(cli, real_data, coop_root):
    features = real_data / "features" / "clip_vit_b32"
    data = ("--dataset", "caltech101", "--features", features, "--data-root", coop_root, "--protocol", "kshot")
    done = cli("export", "features", *data, "--output", "out.npz")
    assert done.returncode == 0, done.stderr
    given, exported = (np.load(path)["text"].astype(float) for path in (features / "caltech101.npz", "out.npz"))
    assert sorted(np.linalg.norm(exported, axis=1)) == pytest.approx(sorted(np.linalg.norm(given, axis=1)), rel=1e-4)
