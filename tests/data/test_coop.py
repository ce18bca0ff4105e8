import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pytest
from data.meta_dataset import forms
from helpers import load
from timm.data import ImageNetInfo

from benchmark import UserError
from benchmark.data import coop
from benchmark.data.names import readable
from benchmark.plugins.registry import Registry

SETS = {dataset.name: dataset.load.__self__ for dataset in forms.plugin("coop").DATASETS}
SPLIT_BY_FILE = [name for name, each in SETS.items() if isinstance(each.lists, str)]


def write(name, root):
    """Three classes, each with two training images, one for validation and one for testing; and 1-shot trials."""
    each, lists = SETS[name], {"train": [], "val": [], "test": []}
    forms.write(root / each.folders[0] / each.marker.replace("*", "0"), "")
    for label, (index, side) in ((n, pair) for n in range(3) for pair in enumerate(["test", "train", "val", "train"])):
        lists[side].append([f"c{label}/{index}.jpg", label, f"kind_{'cab'[label]}"])
        forms.write(root / each.folders[0] / lists[side][-1][0], forms.coded(label, index))
    forms.write(root / f"splits/coop/splits/split_zhou_{each.lists}.json", json.dumps(lists))
    for seed in (1, 2, 3):
        parts = {"train": lists["train"][seed % 2 :: 2], "val": lists["val"]}
        trial = {s: {"data": [{"impath": f"./x/{p}", "classname": n} for p, _, n in part]} for s, part in parts.items()}
        forms.write(root / f"splits/coop/indices/{name}/shot_1-seed_{seed}.json", json.dumps(trial))


def write_aircraft(root):
    forms.aircraft(root, 3)
    folder = root / "fgvc-aircraft-2013b/data"
    lines = (folder / "images_variant_trainval.txt").read_text().splitlines(keepends=True)
    forms.write(folder / "images_variant_train.txt", "".join(lines[:100]))
    forms.write(folder / "images_variant_val.txt", "".join(lines[100:]))


@pytest.fixture(scope="module")
def splits(real_data, tmp_path_factory):
    root = tmp_path_factory.mktemp("coop")
    with tarfile.open(real_data / "splits/coop.tar.gz") as archive:
        for member in (member for member in archive if member.isfile()):
            forms.write(
                root / "splits/coop" / member.name,
                archive.extractfile(member).read(),
            )
    return root


def test_the_group_has_eleven_and_those_of_meta_dataset_keep_their_protocol():
    registry = Registry()
    defaults = {name: registry.dataset(name).protocols[0] for name in registry.dataset_names(["coop"])}
    assert defaults == dict.fromkeys(SETS, "kshot") | dict.fromkeys(["dtd", "vgg_flower"], "variable")
    assert len(defaults) == 11


def test_sides_and_trials_point_at_their_images(tmp_path):
    write("eurosat", tmp_path)
    catalog = load("eurosat", tmp_path)
    codes = [code for each in forms.codes(catalog).values() for code in each]
    assert (catalog.name, catalog.status, catalog.names) == ("custom:eurosat", "custom", ("kind c", "kind a", "kind b"))
    assert [codes[row] for row in catalog.sides.test] == [(0, 0), (1, 0), (2, 0)]
    trials = catalog.sides.trials[1]
    assert [[codes[row] for row in trial.support] for trial in trials] == [
        [(n, i) for n in range(3)] for i in (3, 1, 3)
    ]
    assert [codes[row] for row in trials[0].validation] == [(0, 2), (1, 2), (2, 2)]
    assert catalog.split.test.tolist() == [0, 1, 2]


def test_a_missing_image_is_refused_or_costs_the_name_and_the_trials(tmp_path):
    write("eurosat", tmp_path)
    (tmp_path / "eurosat/2750/c1/3.jpg").unlink()
    with pytest.raises(UserError, match=r"11 images, not 12.*--allow-partial"):
        load("eurosat", tmp_path)
    catalog = load("eurosat", tmp_path, partial=True)
    assert (catalog.status, catalog.sides.trials) == ("partial", {})


def test_download_fetches_a_set_s_split_and_trials(tmp_path, serve, monkeypatch):
    write("eurosat", tmp_path)
    folder = tmp_path / "splits/coop"
    files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.json")}
    monkeypatch.setattr(coop, "published", lambda: {path: serve(path, content) for path, content in files.items()})
    shutil.rmtree(folder)
    with pytest.raises(UserError, match="Add --download"):
        load("eurosat", tmp_path)
    assert len(load("eurosat", tmp_path, download=True).sides.trials[1]) == 3


@pytest.mark.parametrize("name", ["caltech101", "eurosat", "oxford_pets", "stanford_cars", "ucf101", "dtd"])
def test_the_real_split_files_give_the_published_sides(name, splits, tmp_path, monkeypatch):
    each = SETS.get(name) or forms.plugin("dtd")._COOP
    lists = json.loads((splits / f"splits/coop/splits/split_zhou_{each.lists}.json").read_text())
    shutil.copytree(splits / "splits", tmp_path / "splits", ignore=lambda at, _: [n for n in SETS if n != name])
    if name == "dtd":
        for path, _, _ in (entry for side in lists.values() for entry in side):
            forms.write(tmp_path / "dtd/images" / path, path)
    else:  # As if every listed image were there.
        forms.write(tmp_path / each.folders[0] / each.marker.replace("*", "0"), "")
        monkeypatch.setattr(coop, "_present", lambda *_: bool)
        monkeypatch.setattr(coop, "content_digest", lambda *_: "")
    catalog = load(name, tmp_path)
    sides = catalog.sides
    assert (catalog.name, len(catalog.names)) == (name, each.classes)
    for rows, listed in zip((sides.train, sides.val, sides.test), lists.values(), strict=True):
        found = zip(map(catalog.examples.name, rows), catalog.classes_of(rows), strict=True)
        parts = listed[0][0].count("/") + 1
        ours = {("/".join(path.split("/")[-parts:]), catalog.names[number]) for path, number in found}
        assert ours == {(path, called.replace("_", " ")) for path, _, called in listed}
    assert list(sides.trials) == ([] if name in ("stanford_cars", "ucf101") else [1, 2, 4, 8, 16])
    for shots, trials in sides.trials.items():
        assert all(np.bincount(catalog.classes_of(t.support)).tolist() == [shots] * each.classes for t in trials)


@pytest.mark.parametrize(
    ("name", "file", "accuracy"), [("caltech101", "caltech101.npz", 91.40), ("vgg_flower", "oxford_flowers.npz", 66.50)]
)
def test_real_features_come_with_their_text_sides_and_trials(name, file, accuracy, splits, real_data):
    folder = real_data / "features/clip_vit_b32"
    official, as_file = (load(name, splits, features=path) for path in (folder, folder / file))
    assert (official.name, official.fingerprint, list(official.sides.trials)) == (
        name,
        as_file.fingerprint,
        [1, 2, 4, 8, 16],
    )
    for catalog in (official, load("features", splits, features=folder / file)):
        text, rows = catalog.examples.text, catalog.sides.test
        guesses = (catalog.examples.read(rows) @ (text.T / np.linalg.norm(text, axis=1))).argmax(1)
        assert 100 * np.mean(guesses == catalog.classes_of(rows)) == pytest.approx(accuracy, abs=0.05)
        assert set(catalog.names) == set(official.names)


def test_features_need_the_whole_test_side_and_its_ids(splits, real_data):
    whole = dict(np.load(real_data / "features/clip_vit_b32/caltech101.npz"))
    np.savez("cut.npz", **{key: value[:-1] if len(value) > 100 else value for key, value in whole.items()})
    with pytest.raises(UserError, match="2,464 test images, not 2,465"):
        load("caltech101", splits, features=Path("cut.npz"))
    with pytest.raises(UserError, match="not images of eurosat"):
        load("eurosat", splits, features=Path("cut.npz"))


def test_names_are_words_or_none():
    info = ImageNetInfo()
    assert readable(info.label_names()) == tuple(name.partition(",")[0] for name in info.label_descriptions())
    assert readable(["001.Blue_Jay", "n02085620-Chihuahua", "737-300"]) == ("Blue Jay", "Chihuahua", "737-300")
    assert [readable(each) for each in (["0", "-1"], ["class_1", "Class 2"], ["c00", "c01"])] == [None] * 3
