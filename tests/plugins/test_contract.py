import numpy as np
import pytest
import torch
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from torch import nn

from benchmark import Learner, Method, api
from benchmark.core.settings import configured
from benchmark.errors import Unsupported
from benchmark.learners.layers import nearness
from benchmark.learners.scikit import Scikit
from benchmark.plugins.contract import check_method
from benchmark.plugins.registry import Registry


def failures(method):
    return {finding.check: finding.detail for finding in check_method(method) if finding.status == "failed"}


@pytest.mark.parametrize("method", Registry().methods.values(), ids=lambda method: method.name)
def test_every_method_keeps_the_contract(method):
    findings = check_method(configured(method, {"inner_steps": 5, "inner_epochs": 5}))
    assert not [finding for finding in findings if finding.status == "failed"]
    # The made-up backbone has no attention for LoRA to adapt.
    assert method.unavailable or method.name == "lora" or sum(finding.status == "passed" for finding in findings) >= 9


class Sound(Learner):
    def fit(self, support):
        return lambda queries: self.scores(queries, support.class_means())

    def scores(self, queries, means):
        return nearness(queries, means)


class CentresQueries(Sound):
    def scores(self, queries, means):
        return nearness(queries - queries.mean(1, keepdim=True), means - means.mean(1, keepdim=True))


class LeaksBehindAGate(Sound):
    def build(self, base):
        self.gate = nn.Parameter(torch.zeros(base.dim))

    def scores(self, queries, means):
        return nearness(queries + self.gate * queries.mean(1, keepdim=True), means)


class MixesEpisodes(Sound):
    def scores(self, queries, means):
        return nearness(queries, means + means.mean(0))


class KeepsTheSupport(Learner):
    def fit(self, support):
        self.means = support.class_means()
        return lambda queries: nearness(queries, self.means)


class RemembersItsFirstTask(Sound):
    def scores(self, queries, means):
        return nearness(queries, means - vars(self).setdefault("first", means.mean((0, 1)).detach()))


class Counts(Sound):
    def build(self, base):
        self.seen = nn.Buffer(torch.zeros(()))

    def scores(self, queries, means):
        self.seen += 1
        return nearness(queries, means)


class Unseeded(Sound):
    def scores(self, queries, means):
        return nearness(queries, means) * np.random.default_rng().uniform(1, 2)


class WritesToQueries(Sound):
    def scores(self, queries, means):
        return nearness(queries.mul_(2), means * 2)


class GuessesFromPlace(Sound):
    def scores(self, queries, means):
        guesses = torch.arange(queries.shape[1]) * means.shape[1] // queries.shape[1]
        return 0 * nearness(queries, means) + torch.eye(means.shape[1])[guesses]


class Backwards(Sound):
    def scores(self, queries, means):
        return -nearness(queries, means)


class Transposed(Sound):
    def scores(self, queries, means):
        return nearness(queries, means).mT


class TakesRoots(Sound):
    def scores(self, queries, means):
        return nearness((queries + 1e-3).sqrt(), (means + 1e-3).sqrt())


class UsesNumpy(Sound):
    def scores(self, queries, means):
        return nearness(queries, torch.from_numpy(means.numpy()))


@pytest.mark.parametrize(
    ("learner", "check"),
    [
        (CentresQueries, "no leak between queries"),
        (LeaksBehindAGate, "no leak between queries"),
        (MixesEpisodes, "no leak between episodes"),
        (KeepsTheSupport, "no state between tasks"),
        (RemembersItsFirstTask, "no state between tasks"),
        (Counts, "model unchanged by a task"),
        (Unseeded, "deterministic"),
        (WritesToQueries, "inputs not modified"),
        (GuessesFromPlace, "chance on shuffled labels"),
        (Backwards, "higher is likelier"),
        (Transposed, "shapes and finite scores"),
        (TakesRoots, "signed features"),
        (UsesNumpy, "gradients"),
    ],
)
def test_each_breach_is_caught(learner, check):
    assert check in failures(Method("faulty", learner()))


def test_what_is_declared_or_refused_passes():
    class Transductive(CentresQueries):
        transductive = True

    class RefusesSigned(TakesRoots):
        def build(self, base):
            if base.signed:
                raise Unsupported("it takes roots")

    class NoGradients(UsesNumpy):
        differentiable = False

    for learner in (Sound, Transductive, RefusesSigned, NoGradients):
        assert not failures(Method("fine", learner()))


@pytest.mark.parametrize(
    "estimator",
    [make_pipeline(StandardScaler(copy=False), LinearSVC()), KNeighborsClassifier(1), RandomForestClassifier(2)],
)
def test_scikit_classifiers_keep_the_contract(estimator):
    assert not failures(Method("scikit", Scikit(estimator=estimator)))


def test_a_leaky_plugin_fails_the_command(cli, plugin):
    path = plugin("""
        class Leaky(NearestMean):
            def fit(self, support):
                classify = super().fit(support)
                return lambda queries: classify(queries - queries.mean(1, keepdim=True))
        METHODS = [Method("leaky", Leaky()), Method("sound", NearestMean())]
    """)
    done = cli("check", "--plugin", path)
    assert done.returncode == 1
    assert [line for line in done.stdout.splitlines() if line[0] != " "] == ["leaky: FAILED", "sound: ok"]
    frame = api.check(plugins=path)
    assert frame.query("status == 'failed'")[["name", "check"]].values.tolist() == [
        ["leaky", "no leak between queries"]
    ]


def test_check_fails_on_a_plugin_that_does_not_load(cli, plugin):
    done = cli("check", "--plugin", plugin("import no_such_module"))
    assert (done.returncode, "no_such_module" in done.stdout) == (1, True)
    assert cli("check").returncode == 2


class Adapts(Learner):
    needs = ("images",)

    def fit_images(self, backbone, support):
        optimiser = torch.optim.SGD(self.tuned(backbone).parameters(), 0.01)
        features = self.tuned(backbone)(support.x)
        nn.functional.cross_entropy(nearness(features, support.class_means(features))[0], support.y).backward()
        optimiser.step()
        backbone = self.tuned(backbone)
        means = support.class_means(backbone(support.x)).detach()
        return lambda queries: nearness(backbone(queries), means)

    def tuned(self, backbone):
        return backbone


class CarriesWeights(Adapts):
    def tuned(self, backbone):
        return vars(self).setdefault("kept", backbone)


class HasATypo(Adapts):
    def tuned(self, backbone):
        return backbon  # noqa: F821


def test_adapting_the_backbone_is_tried():
    assert not failures(Method("sound", Adapts()))
    assert "deterministic" in failures(Method("carries", CarriesWeights()))


def test_an_error_in_the_code_is_given_once_with_its_file_and_line():
    (detail,) = failures(Method("typo", HasATypo())).values()
    assert detail.startswith("NameError")
    assert f"{__file__}, line {HasATypo.tuned.__code__.co_firstlineno + 1}: return backbon" in detail


def test_a_learner_that_wants_names_must_do_without_them_too():
    class Named(Learner):
        needs = ("names",)

        def fit(self, support):
            return lambda queries: queries @ support.text.mT

    class Wanting(Named):
        needs, wants = (), ("names",)

    assert not failures(Method("named", Named()))
    assert list(failures(Method("wanting", Wanting()))) == ["works without class names"]
