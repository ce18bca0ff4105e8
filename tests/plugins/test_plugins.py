import json
from pathlib import Path

import pytest
from helpers import load

from benchmark import api
from benchmark.running.sweep import sweep

SIGNED = """
class Signed(NearestMean):
    def fit(self, support):
        classify = super().fit(support)
        return lambda queries: {sign} * classify(queries)
METHODS = [Method("signed", Signed())]
"""


def result(method, table, **options):
    outcome = sweep(method=method, dataset="features", features=table, episodes=20, shots=1, **options)
    assert not outcome.errors
    return outcome.results[0]


def accuracy(found):
    return sum(found.figures[0].scores) / len(found.figures[0].scores)


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("import no_such_module", "no_such_module"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("x = 1", "exports none"),
        ("METHODS = Method('one', NearestMean())", "list of Method"),
        ("METHODS = [Method('cls', NearestMean)]", "instances"),
        ("METHODS = [Method('a,b', NearestMean())]", "cannot be a name"),
        ("METHODS = [Method('pn', NearestMean())]", "is taken"),
        ("class L(NearestMean):\n    f: object = print\nMETHODS = [Method('l', L())]", "JSON"),
        ("METHODS = [Method('m', NearestMean(), candidates=({'rte': 1},))]", "candidates: 'rte'"),
        ("METHODS = [Method('m', NearestMean(), presets={'episodes': {'rte': 1}})]", "presets: 'rte'"),
        ("METHODS = [Method('m', NearestMean(), presets={'episode': {}})]", "Did you mean episodes"),
        ("METHODS = [Method('m', NearestMean(), candidates=({'rate': 'fast'},))]", "rate=fast is not valid"),
        ("METHODS = [Method('m', NearestMean(), at_test={'noise': 0})]", "at_test"),
        ("class L(Learner):\n    fit_images = print\nMETHODS = [Method('l', L())]", "never be called"),
        ("class L(Learner):\n    needs = 'names'\nMETHODS = [Method('l', L())]", "must be a tuple"),
        ("METHODS = []\nHALLUCINATORS = [1]", None),
    ],
)
def test_a_broken_plugin_is_listed_and_stops_nothing(source, error, cli, run, plugin):
    path = plugin(source)
    listed = json.loads(cli("list", "methods" if error else "hallucinators", "--json", "--plugin", path).stdout)
    assert (error or "dict of") in next(entry["error"] for entry in listed if entry["name"] == "plugin.py")
    assert run("--method", "nearest_mean", "--plugin", path).returncode == 0


def test_editing_a_plugin_the_data_or_a_setting_gives_a_new_result(table, plugin, make_frame):
    first = result("signed", table, plugins=plugin(SIGNED.format(sign="+1")))
    assert result("signed", table, plugins=plugin("# A comment\n" + SIGNED.format(sign="+1"))).created == first.created
    assert accuracy(result("signed", table, plugins=plugin(SIGNED.format(sign="-1")))) < 20 < accuracy(first)
    path = plugin(SIGNED.format(sign="+1"))
    assert result("signed", table, plugins=path, settings={"data.split_seed": 1}).figures != first.figures
    make_frame(spread=0.01).to_csv(table, index=False)
    assert accuracy(result("signed", table, plugins=path)) == 100


def test_an_edit_during_a_run_does_not_claim_its_result(table, plugin):
    editor = plugin(
        """
        from dataclasses import replace
        from pathlib import Path
        from benchmark.plugins.registry import Registry
        plain = Registry().dataset("features")
        def load(location):
            Path("plugin.py").write_text(Path("plugin.py").read_text().replace("+1", "-1"))
            return plain.load(location)
        DATASETS = [replace(plain, name="editing", load=load)]
    """,
        "editor.py",
    )
    options = {"features": table, "episodes": 20, "plugins": [plugin(SIGNED.format(sign="+1")), editor]}
    before, after = (sweep(method="signed", dataset="editing", **options).results[0] for _ in range(2))
    assert accuracy(after) < 20 < accuracy(before)


def test_editing_a_data_set_plugin_misses_the_cache(plugin):
    source = """
        from dataclasses import replace
        from benchmark import Dataset
        from helpers import blobs_catalog
        DATASETS = [Dataset("mine", "", lambda _: replace(blobs_catalog(spread={}), content="fixed"), ("episodic",))]
    """
    noisy, clean = (
        sweep(method="nearest_mean", dataset="mine", plugins=plugin(source.format(spread)), episodes=20).results[0]
        for spread in (3, 0)
    )
    assert accuracy(noisy) < accuracy(clean) == 100


def test_scikit_settings_are_stored_and_in_the_key(table, plugin):
    source = """
        from sklearn.svm import LinearSVC
        from benchmark.learners.scikit import Scikit
        METHODS = [Method("one_line", Scikit(estimator=LinearSVC(C={})))]
    """
    first, second, again = (result("one_line", table, plugins=plugin(source.format(c))) for c in (1, 0.001, 1))
    assert second.settings["models"][0]["learner"]["estimator"]["parameters"]["C"] == 0.001
    assert first.key == again.key != second.key
    assert accuracy(first) > 40


def test_a_backbone_plugin_sets_the_track_and_the_fingerprint(plugin, make_photos):
    source = """
        from benchmark.network import Network
        class Net(torch.nn.Conv2d):
            def forward(self, x):
                return super().forward(x).flatten(1).{activation}()
        def build():
            network = Net(3, 4, 8, 8)
            network.weight.data += float(open("weights.txt").read())
            return network
        BACKBONES = [Network("mine", build, size=16, trained_on={seen})]
    """
    options = {"data_root": make_photos("photos"), "backbone": "mine", "episodes": 5, "queries": 2}

    def go(seen=None, activation="relu", weights="0"):
        Path("weights.txt").write_text(weights)
        path = plugin(source.format(seen=seen, activation=activation))
        return sweep(method="nearest_mean", dataset="folder", plugins=path, **options).results[0]

    every = [f"c{number:02d}" for number in range(10)]
    catalog = load("folder", Path("photos"))
    claims = None, [], [catalog.classes[number] for number in catalog.split.train], every, ["misspelt"]
    assert [go(seen).track for seen in claims] == ["pretrained", "unknown", "clean", "pretrained", "pretrained"]
    assert len({each.backbone_fingerprint for each in (go(), go(), go(activation="tanh"), go(weights="1"))}) == 3
    assert "mine" in set(api.available("backbones", plugins="plugin.py")["name"])


def test_list_sees_installed_packages(monkeypatch):
    site = Path("site").resolve()
    site.mkdir()
    # What an installer leaves for a package with an entry point.
    (info := site / "mine-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: mine\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[lowshot_bench.plugins]\nmine = my_package.plugin\n")
    (site / "my_package").mkdir()
    (site / "my_package" / "plugin.py").write_text(
        "from benchmark import Method\nfrom benchmark.learners.nearest import NearestMean\n"
        "METHODS = [Method('installed', NearestMean())]\n"
    )
    monkeypatch.syspath_prepend(site)
    assert api.available()["name"].iloc[-1] == "installed"


def test_list_sees_an_edited_plugin(plugin):
    for name in ("before", "after"):
        path = plugin(f"METHODS = [Method('{name}', NearestMean())]")
        assert api.available(plugins=path)["name"].iloc[-1] == name
