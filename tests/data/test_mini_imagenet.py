import os
import pickle

import numpy as np
import pandas as pd
import pytest
from helpers import load, save_image, value_of

from benchmark import UserError
from benchmark.data.formats.pickles import read_pickle

CLASSES = {"train": ["n01532829", "n13133613"], "val": ["n01855672"], "test": ["n01930112", "n07613480"]}
WNIDS = [wnid for part in CLASSES.values() for wnid in part]
PLACES = (2, 10, 11)
EXPECTED = [[20 * number + place for place in PLACES] for number in range(5)]


def name(wnid, place):
    return f"{wnid}{place:08d}.jpg"


def write_lists(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for part, wnids in CLASSES.items():
        rows = [f"{name(wnid, place)},{wnid}" for wnid in wnids for place in PLACES]
        (folder / f"{part}.csv").write_text("\n".join(["filename,label", *rows]))


def write_images(path_of):
    for number, wnid in enumerate(WNIDS):
        for place in PLACES:
            save_image(path_of(wnid, place), 20 * number + place)


def flat(root):
    write_lists(root)
    write_images(lambda wnid, place: root / "images" / name(wnid, place))
    save_image(root / "images" / name(WNIDS[0], 77), 255)


def folders(root):
    write_images(lambda wnid, place: root / wnid / name(wnid, place))


def unrelated_split(root):
    write_images(lambda wnid, place: root / ("val" if place == 10 else "train") / wnid / name(wnid, place))


def pickles(root, protocol=2):
    root.mkdir(exist_ok=True)
    for part, wnids in CLASSES.items():
        values = [20 * WNIDS.index(wnid) + place for wnid in reversed(wnids) for place in PLACES]
        pixels = np.array(values, np.uint8)[:, None, None, None] + np.zeros((16, 16, 3), np.uint8)
        rows = {wnid: list(np.arange(3) + 3 * number) for number, wnid in enumerate(reversed(wnids))}
        content = pickle.dumps({"image_data": pixels, "class_dict": rows}, protocol)
        (root / f"mini-imagenet-cache-{part}.pkl").write_bytes(content)


def category_pickles(root):
    root.mkdir()
    for part, wnids in CLASSES.items():
        values = [20 * WNIDS.index(wnid) + place for place in PLACES for wnid in wnids]
        pixels = np.array(values, np.uint8)[:, None, None, None] + np.zeros((16, 16, 3), np.uint8)
        labels = {wnid: WNIDS.index(wnid) for wnid in wnids}
        content = {"data": pixels, "labels": [value // 20 for value in values], "catname2label": labels}
        stem = "train_phase_train" if part == "train" else part
        (root / f"miniImageNet_category_split_{stem}.pickle").write_bytes(pickle.dumps(content, 2))
    (root / "miniImageNet_category_split_train_phase_val.pickle").write_text("other images of the training classes")


def ilsvrc(root):
    write_lists(root / "splits" / "mini_imagenet")
    save_image(filler := root / "filler.png", 255)
    for wnid in WNIDS:
        (root / "train" / wnid).mkdir(parents=True)
        for place in set(range(1, 605)) - set(PLACES):
            os.link(filler, root / "train" / wnid / f"{wnid}_{3 * place}.JPEG")
    write_images(lambda wnid, place: root / "train" / wnid / f"{wnid}_{3 * place}.JPEG")


@pytest.mark.parametrize("form", [flat, folders, unrelated_split, pickles, category_pickles, ilsvrc])
def test_every_form_gives_the_same_images_and_split(form, tmp_path):
    form(tmp_path / "copy")
    with pytest.raises(UserError, match="--allow-partial"):
        load("mini_imagenet", tmp_path / "copy")
    catalog = load("mini_imagenet", tmp_path / "copy", partial=True)
    assert catalog.name == "mini_imagenet-partial"
    assert np.sort([[value_of(catalog.examples, 3 * c + n) for n in range(3)] for c in range(5)]).tolist() == EXPECTED
    assert {part: [catalog.classes[n] for n in numbers] for part, numbers in vars(catalog.split).items()} == CLASSES
    assert "our own extension" in catalog.lowshot.note


def test_only_copies_that_differ_get_different_fingerprints(tmp_path):
    for copy, form in (("a", flat), ("b", unrelated_split), ("c", folders)):
        form(tmp_path / copy)
    save_image(tmp_path / "c" / WNIDS[0] / name(WNIDS[0], 2), 2, size=20)
    a, b, c = (load("mini_imagenet", tmp_path / copy, partial=True).fingerprint for copy in "abc")
    assert a == b != c


def test_lossless_files_and_pickles_of_the_same_pixels_are_the_same_data(tmp_path):
    write_images(lambda wnid, place: tmp_path / "a" / wnid / f"{99 - place}.png")
    pickles(tmp_path / "b")
    category_pickles(tmp_path / "c")
    assert len({load("mini_imagenet", tmp_path / copy, partial=True).fingerprint for copy in "abc"}) == 1


def test_the_built_in_split_is_ravi_and_larochelle_s(real_data, tmp_path):
    lists = {part: pd.read_csv(real_data / "splits" / "mini_imagenet" / f"{part}.csv") for part in CLASSES}
    for table in lists.values():
        for wnid in table.label.unique():
            save_image(tmp_path / wnid / "one.jpg", 0)
    catalog = load("mini_imagenet", tmp_path, partial=True)
    for part, table in lists.items():
        assert {catalog.classes[number] for number in getattr(catalog.split, part)} == set(table.label)


@pytest.mark.parametrize("protocol", range(6))
@pytest.mark.parametrize("order", "CF")
def test_pickled_arrays_come_back_under_every_protocol(protocol, order, tmp_path):
    array = np.arange(24, dtype=">i2").reshape(2, 3, 4).copy(order)
    (tmp_path / "a.pkl").write_bytes(pickle.dumps({"a": array, "n": [np.int64(3)]}, protocol))
    content = read_pickle(tmp_path / "a.pkl")
    assert (np.asarray(content["a"]).tolist(), content["n"]) == (array.tolist(), [3])


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("made",)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps({"image_data": MakesAFolder()}), "only plain arrays"),
        (pickle.dumps(np.array([None])), "arrays of objects"),
        (b"<!DOCTYPE html><html>Google Drive", "a web page"),
        (b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
        (pickle.dumps({"image_data": np.zeros(500)})[:300], "truncated"),
        (pickle.dumps([1, 2]), "must hold image_data"),
    ],
    ids=["code", "objects", "html", "lfs", "cut off", "other content"],
)
def test_a_bad_pickle_is_refused_runs_nothing_and_leaves_no_entry(content, message, tmp_path):
    pickles(tmp_path / "copy")
    (tmp_path / "copy" / "mini-imagenet-cache-val.pkl").write_bytes(content)
    with pytest.raises(UserError, match=f"cache-val.pkl.*{message}"):
        load("mini_imagenet", tmp_path / "copy", partial=True)
    assert not (tmp_path / "made").exists()
    assert not list((tmp_path / "cache").glob("*/*/"))
