"""The low-shot split files, ILSVRC trees and HDF5 features."""

import json
import shutil

import h5py
import numpy as np
import pytest
from helpers import load, run_one, save_image, value_of
from scipy.io import savemat

from benchmark import UserError
from benchmark.data.lowshot_files import DOWNLOADS, read_split_files

# As in the official file, not in sorted order.
NAMES = [f"n{number:08d}" for number in (7, 2, 5, 1, 8, 3, 6, 4)]
TRAIN, VAL = 4, 2


def write_split(folder):
    (folder / "experiment_cfgs").mkdir(parents=True)
    parts = {"base_classes_1": [0, 1], "base_classes_2": [2, 3], "novel_classes_1": [4, 5], "novel_classes_2": [6, 7]}
    (folder / "label_idx.json").write_text(json.dumps({"label_names": NAMES, **parts}))
    for trial, positions in enumerate(([2, 0], [1, 3]), 1):
        rows = [[number * TRAIN + position for position in positions] for number in range(8)]
        (folder / "experiment_cfgs" / f"splitfile_{trial}.json").write_text(json.dumps(rows))


def write_tree(tree, layout, names=NAMES):
    """An image's value is 10 × its class + its place in the class."""
    images = tree / "ILSVRC/Data/CLS-LOC" if layout == "kaggle" else tree
    labels = [number for _ in range(VAL) for number in range(len(names))]
    stems = [f"ILSVRC2012_val_{place:08d}" for place in range(1, len(labels) + 1)]
    for number, name in enumerate(names):
        for place in reversed(range(TRAIN)):
            save_image(images / "train" / name / f"{name}_{place}.JPEG", (10 * number + place) % 256)
    for place, (stem, number) in enumerate(zip(stems, labels, strict=True)):
        folder = images / "val" / (names[number] if layout == "folders" else "")
        save_image(folder / f"{stem}.JPEG", (10 * number + TRAIN + place // len(names)) % 256)
    if layout == "kaggle":
        lines = [f"{stem},{names[number]} 1 2 3 4 " for stem, number in zip(stems, labels, strict=True)]
        (tree / "LOC_val_solution.csv").write_text("\r\n".join(["ImageId,PredictionString", *reversed(lines)]))
    if layout == "devkit":
        (devkit := tree / "ILSVRC2012_devkit_t12" / "data").mkdir(parents=True)
        synsets = np.array([(8 - n, name) for n, name in enumerate(names)], [("ILSVRC2012_ID", "O"), ("WNID", "O")])
        savemat(devkit / "meta.mat", {"synsets": synsets})
        np.savetxt(devkit / "ILSVRC2012_validation_ground_truth.txt", [8 - number for number in labels], "%d")


def write_features(folder, change=lambda features, labels: None):
    write_split(folder)
    for name, size, start in (("train", TRAIN, 0), ("val", VAL, TRAIN)):
        labels = np.append(np.arange(8).repeat(size), [0, 0, 0])
        features = np.stack([labels, start + np.arange(len(labels)) % size], 1).astype("f")
        if name == "train":
            change(features, labels)
        with h5py.File(folder / f"{name}.hdf5", "w") as file:
            file.create_dataset("all_feats", data=features, compression="gzip")
            file["all_labels"], file["count"] = labels, [8 * size]


@pytest.mark.parametrize("layout", ["folders", "kaggle", "devkit"])
def test_every_layout_gives_the_same_images_and_trials(layout, tmp_path):
    write_tree(tmp_path / "imagenet", layout)
    write_split(tmp_path / "imagenet")
    for root in (tmp_path, tmp_path / "imagenet"):
        catalog = load("imagenet_lowshot", root)
        assert [value_of(catalog.examples, row) for row in range(48)] == [
            10 * c + p for c in range(8) for p in range(6)
        ]
        assert catalog.lowshot.trials[:, 5].tolist() == [[2, 0], [1, 3]]
        assert catalog.lowshot.held_out.tolist() == [VAL] * 8


def test_pmn_g_runs_from_pixels(tmp_path):
    write_tree(tmp_path, "folders")
    write_split(tmp_path)
    settings = {"backbone.size": 32, "backbone.epochs": 1, "steps": 1, "reads": 1}
    result = run_one("pmn_g", "imagenet_lowshot", data_root=tmp_path, backbone="conv4", settings=settings)
    assert result.track == "clean"
    assert {(figure.shots, len(figure.scores)) for figure in result.figures} == {(1, 2), (2, 2)}


def test_flat_validation_images_without_labels_are_explained(tmp_path):
    write_tree(tmp_path, "flat")
    write_split(tmp_path)
    with pytest.raises(UserError, match=r"LOC_val_solution\.csv"):
        load("imagenet_lowshot", tmp_path)


def test_a_missing_image_never_shifts_the_trials_silently(tmp_path):
    write_tree(tmp_path, "folders")
    write_split(tmp_path)
    next((tmp_path / "train" / NAMES[0]).iterdir()).unlink()
    with pytest.raises(UserError, match="is not of that class"):
        load("imagenet_lowshot", tmp_path)


def test_features_lose_their_padding_and_keep_their_rows(tmp_path):
    write_features(tmp_path / "mine")
    catalog = load("imagenet_lowshot", tmp_path, features=tmp_path / "mine")
    assert catalog.examples.read(np.arange(48)).tolist() == [[c, p] for c in range(8) for p in range(6)]
    assert catalog.name == "custom:mine"
    assert "not the official split" in catalog.notes[0]


def test_provenance_is_unknown_until_declared(tmp_path):
    write_features(tmp_path / "mine")

    def track(**settings):
        return run_one("nearest_mean", "imagenet_lowshot", features=tmp_path / "mine", settings=settings).track

    declared = [track(**{"data.trained_on": word}) for word in ("base", "outside")]
    assert [track(), *declared] == ["unknown", "clean", "pretrained"]


def nan_row(features, labels):
    features[13, 1] = np.nan


def shuffled_rows(features, labels):
    labels[:32] = np.random.default_rng(0).permutation(labels[:32])


def stray_label(features, labels):
    labels[3] = 99


@pytest.mark.parametrize(
    ("change", "message"),
    [(nan_row, "row 13 has non-finite"), (shuffled_rows, "is not of that class"), (stray_label, "label 99")],
)
def test_bad_features_give_one_message(change, message, tmp_path, cli):
    write_features(tmp_path / "mine", change)
    done = cli("run", "--method", "pn,mn", "--dataset", "imagenet_lowshot", "--features", "mine")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert message in done.stderr


@pytest.mark.parametrize("name", ["train.hdf5", "label_idx.json", "experiment_cfgs/splitfile_2.json"])
def test_a_web_page_in_place_of_a_file_is_named(name, tmp_path):
    write_features(tmp_path / "mine")
    (tmp_path / "mine" / name).write_text("<html>quota exceeded</html>")
    with pytest.raises(UserError, match=name):
        load("imagenet_lowshot", tmp_path, features=tmp_path / "mine")


def test_the_official_files_are_recognised_and_match_their_pins(real_data):
    import hashlib

    folder = real_data / "splits" / "imagenet_lowshot"
    files = read_split_files(folder)
    assert files.official
    assert [len(part) for part in files.parts] == [193, 196, 300, 311]
    for download in DOWNLOADS:
        assert download.checksum == f"sha256:{hashlib.sha256((folder / download.name).read_bytes()).hexdigest()}"


@pytest.mark.parametrize("dataset", ["imagenet_lowshot", "tiny_imagenet"])
def test_a_small_tree_runs_only_when_asked_and_keeps_its_classes_in_place(dataset, real_data, tmp_path):
    shutil.copytree(real_data / "splits" / "imagenet_lowshot", tmp_path / "splits" / "imagenet_lowshot")
    files = read_split_files(tmp_path / "splits" / "imagenet_lowshot")
    write_tree(tmp_path, "folders", [files.names[number] for part in files.parts for number in part[5:7]])
    with pytest.raises(UserError, match="--allow-partial"):
        load(dataset, tmp_path)
    catalog = load(dataset, tmp_path, partial=True)
    assert catalog.name == f"{dataset}-partial"
    assert [catalog.classes[n] for n in catalog.lowshot.novel_test] == [files.names[n] for n in files.parts[3][5:7]]
