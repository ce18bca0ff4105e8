import json
import sys
from pathlib import Path

import numpy as np
import pytest
from data.meta_dataset import forms
from helpers import load
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from benchmark.data.decode import decode
from benchmark.data.formats import records
from benchmark.data.meta_dataset.specs import Spec
from benchmark.errors import MissingData, UserError
from benchmark.plugins.registry import Registry
from benchmark.storage.cache import Cache

#: Flat 8 × 8 images of the colour (40 × class + 20, 60 × index + 10, 128), written by TensorFlow 2.22.
WRITTEN_BY_TENSORFLOW = Path(__file__).parent / "written_by_tensorflow"
KINDS = ["tfrecord", "array_record"]
SPEC = forms.flat_spec("dtd", (2, 2, 3), 4)


def colours(catalog):
    return np.array([decode(catalog.examples, row, 4, "aligned", False)[0, 0] for row in range(catalog.sizes.sum())])


def load_tfds(name, root, **options):
    return load(f"tfds:{name}", root, options=Registry().dataset(f"tfds:{name}").options | options)


def test_files_that_tensorflow_wrote_are_read():
    converted = colours(load("dtd", WRITTEN_BY_TENSORFLOW))
    assert (
        np.abs(
            np.sort(converted.reshape(2, 2, 3), 1).reshape(4, 3)
            - np.array([(r, g, 128) for r in (20, 60) for g in (10, 70)])
        ).max()
        <= 2
    )
    catalog = load_tfds("colours", WRITTEN_BY_TENSORFLOW)
    assert catalog.classes == ("red", "blue", "green")
    assert colours(catalog)[:, 0].tolist() == [20] * 3 + [60] * 3 + [100] * 3
    assert sorted(colours(catalog)[:3, 1]) == [10, 70, 130]


@pytest.mark.parametrize("kind", ["records", *KINDS])
def test_converted_classes_get_their_own_images(root, kind):
    folder = forms.records(root, SPEC) if kind == "records" else forms.built(root, SPEC, kind)
    catalog = load("dtd", root)
    assert forms.sorted_codes(catalog) == {f"class {n}": [(n, index) for index in range(4)] for n in range(7)}
    assert (catalog.name, catalog.split.test.tolist()) == ("custom:dtd", [4, 5, 6])
    assert load("dtd", folder).fingerprint == catalog.fingerprint
    with pytest.raises(MissingData):
        load("fungi", folder)


@pytest.mark.parametrize("name", ["ilsvrc_2012", "omniglot", "mscoco"])
def test_records_of_each_kind_of_official_spec_keep_their_split(root, spec, name):
    last = len(spec(name)["class_names"]) - 1
    forms.write(root / name / "dataset_spec.json", json.dumps(spec(name)))
    sizes = Spec.model_validate(spec(name)).sizes()
    for number in (0, last):
        every = [forms.example(forms.coded(number, 0), number)] * sizes[number]
        forms.write_records(root / name / f"{number}.tfrecords", every)
    with pytest.raises(UserError, match="incomplete"):
        load(name, root)
    catalog = load(name, root, partial=True)
    assert catalog.name == f"{name}-partial"
    assert catalog.classes == (spec(name)["class_names"]["0"], spec(name)["class_names"][str(last)])
    assert catalog.split.test.tolist() == [1]
    forms.write_records(root / name / "0.tfrecords", every[:1])
    with pytest.raises(UserError, match=r"0\.tfrecords: it holds 1 records, not the"):
        load(name, root, partial=True)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.binary(min_size=1, max_size=40), min_size=1, max_size=30), st.data())
def test_any_record_is_found_through_a_sparse_index_and_any_changed_byte_is_an_error(
    tmp_path, monkeypatch, images, data
):
    monkeypatch.setattr(records, "_MOST_OFFSETS", 4)
    path = tmp_path / f"{len(list(tmp_path.iterdir()))}.tfrecords"

    def read():
        file = records.TFRecordFile(path, len(images), ("image", "label"), Cache.at())
        return [file.example(place) for place in reversed(range(len(images)))][::-1]

    expected = [(image, label) for label, image in enumerate(images)]
    forms.write_records(path, [forms.example(*each) for each in expected])
    assert read() == expected
    content = bytearray(path.read_bytes())
    content[data.draw(st.integers(0, len(content) - 1))] ^= 0x10
    path.write_bytes(content)
    with pytest.raises(UserError, match=f"{path}: a record's checksum"):
        read()


def test_a_changed_byte_in_an_array_record_is_an_error(root):
    shard = next(forms.built(root, SPEC, "array_record").glob("*-00000-*"))
    content = bytearray(shard.read_bytes())
    content[150] ^= 0x10
    shard.write_bytes(content)
    with pytest.raises(UserError, match=shard.name):
        forms.codes(load("dtd", root))


def test_a_build_whose_classes_have_shifted_is_refused(root):
    folder = forms.built(root, SPEC)
    for changes, message in (({"0": 5, "1": 3}, "record 4 has the label 1, not 0"), ({"0": 5}, "28 records, not")):
        shifted = SPEC | {"images_per_class": SPEC["images_per_class"] | changes}
        forms.write(folder / "metadata.json", json.dumps({"dataset_specs": {"v1": shifted}}))
        with pytest.raises(UserError, match=message):
            forms.codes(load("dtd", root))


def test_a_prepared_set_is_the_same_in_any_order_and_format(tmp_path):
    names, found = ["crane", "crane", *"abcdefghij"], []
    for seed, kind in enumerate(KINDS):
        every = forms.shuffled_examples(12, 3, seed)
        splits = {"train": every, "small": every[:5], "test": [forms.example(forms.coded(0, 9), -1)] * 3}
        forms.prepared(tmp_path / kind / "birds/0.9.0", "birds", {"train": every[:3]}, names, kind)
        forms.prepared(tmp_path / kind / "birds/0.10.0", "birds", splits, names, kind)
        catalog = load_tfds("birds", tmp_path / kind)
        found.append((catalog.fingerprint, forms.codes(catalog)))
    assert found[0] == found[1]
    assert [sorted(codes) for codes in found[0][1].values()] == [[(n, 0), (n, 1), (n, 2)] for n in range(12)]


@pytest.mark.parametrize(
    ("name", "builder", "classes"),
    [("dtd", "dtd", forms.DTD), ("cu_birds", "caltech_birds2011", 200), ("vgg_flower", "oxford_flowers102", 102)],
)
def test_a_stock_builder_serves_as_its_source(root, tmp_path, name, builder, classes):
    count = len(getattr(forms, name)(tmp_path / "native", 1))
    folder = root / "tensorflow_datasets" / builder / "1.0.0"
    forms.prepared(folder, builder, {"train": forms.shuffled_examples(count, 2)}, classes)
    stock, native = load(name, root, partial=True), load(name, tmp_path / "native", partial=True)
    assert stock.name == f"{name}-partial"
    assert [codes[0][0] for codes in forms.codes(stock).values()] == [c[0][0] for c in forms.codes(native).values()]
    assert load_tfds(builder, root).identities(range(count)) == native.identities(range(count))


def test_a_prepared_set_keeps_its_sides(root):
    splits = {
        side: [forms.example(forms.coded(n, index), n) for n in range(3)]
        for index, side in enumerate(["test", "train"])
    }
    forms.prepared(root / "shapes/1.0.0", "shapes", splits, 3)
    catalog = load_tfds("shapes", root)
    codes = [code for each in forms.codes(catalog).values() for code in each]
    assert [codes[row] for row in catalog.sides.test] == [(0, 0), (1, 0), (2, 0)]


def test_a_prepared_set_runs_from_the_usual_folder(cli, tmp_path):
    for config in ("plain", "fancy"):
        folder = tmp_path / f"usual/shapes/{config}/1.0.0"
        forms.prepared(folder, "shapes", {"train": forms.shuffled_examples(20, 4)}, 20)
    run = ("run", "--method", "nearest_mean", "--shots", "1", *forms.TINY, "--dataset")
    assert "tfds:shapes/fancy, tfds:shapes/plain" in cli(*run, "tfds:shapes").stderr
    assert "No prepared other" in cli(*run, "tfds:other").stderr
    done = cli(*run, "tfds:shapes/plain")
    assert done.returncode == 0, done.stderr
    assert "tfds:shapes/plain" in done.stdout


def test_features_are_found_in_the_oldest_layout_and_must_be_unambiguous(root):
    folder = forms.prepared(root / "old/1.0.0", "old", {"train": forms.shuffled_examples(3, 2)}, 3)
    image, label = {"type": "f.Image", "content": {}}, {"type": "f.ClassLabel", "content": {"num_classes": 3}}

    def described(**features):
        forms.write(folder / "features.json", json.dumps({"type": "f.FeaturesDict", "content": features}))
        return load_tfds("old", root)

    assert described(image=image, label=label, coarse=label).sizes.tolist() == [2, 2, 2]
    with pytest.raises(UserError, match=r"data\.label=NAME, one of: fine, coarse"):
        described(image=image, fine=label, coarse=label)
    with pytest.raises(UserError, match="no ClassLabel feature"):
        described(image=image)


def test_without_the_extra_one_message_gives_the_install_line(root, monkeypatch, cli):
    forms.records(root, SPEC)
    monkeypatch.setitem(sys.modules, "crc32c", None)
    done = cli("run", "--method", "nearest_mean", "--dataset", "dtd", "--data-root", root)
    assert done.returncode == 2
    assert done.stderr.count("pip install 'lowshot-bench[tfds]'") == 1
