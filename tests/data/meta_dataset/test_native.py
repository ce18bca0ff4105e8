import json
import os
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from data.meta_dataset import forms
from helpers import load
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from benchmark.data.decode import decode
from benchmark.data.meta_dataset.source_catalog import class_key
from benchmark.data.meta_dataset.specs import Spec
from benchmark.errors import MissingData, UserError
from benchmark.plugins.registry import Registry

FILE_SOURCES = ["aircraft", "cu_birds", "dtd", "fungi", "mscoco", "traffic_sign", "vgg_flower"]


def sides(names, parts):
    return [[class_key(names[number]) for number in part] for part in parts]


def official_sides(spec):
    classes = Spec.model_validate(spec).classes()
    return sides(classes.names, classes.parts)


def sides_of(catalog):
    return sides(catalog.classes, vars(catalog.split).values())


def imagenet(root, real_data, files):
    shutil.copytree(real_data / "splits/meta_dataset", root / "splits/meta_dataset", copy_function=shutil.copyfile)
    for name, content in files.items():
        forms.write(root / "imagenet/train" / name.partition("_")[0] / name, content)


@pytest.mark.parametrize("name", FILE_SOURCES)
def test_every_class_gets_its_own_images_however_folders_are_listed(root, name, monkeypatch):
    names = getattr(forms, name)(root)
    catalog = load(name, root, partial=True)
    assert forms.sorted_codes(catalog) == {each: [(number, 0), (number, 1)] for number, each in enumerate(names)}
    assert sorted(np.concatenate(list(vars(catalog.split).values()))) == list(range(len(names)))

    scandir = os.scandir

    @contextmanager
    def backwards(folder):
        with scandir(folder) as entries:
            yield list(entries)[::-1]

    monkeypatch.setattr(os, "scandir", backwards)
    again = load(name, root, partial=True)
    monkeypatch.setattr(os, "scandir", scandir)
    assert again.fingerprint == catalog.fingerprint


@pytest.mark.parametrize("name", [*FILE_SOURCES, "quickdraw", "ilsvrc_2012", "omniglot"])
def test_the_split_equals_the_official_spec(root, name, spec, samples, real_data):
    if name == "aircraft":
        forms.aircraft(root, 1, (samples / "fgvc-aircraft-2013b/data/variants.txt").read_text().splitlines())
    elif name == "mscoco":
        listed = json.loads((samples / "mscoco/annotations/instances_train2017.json").read_text())
        forms.mscoco(root, 1, [category["name"] for category in listed["categories"]])
    elif name == "ilsvrc_2012":
        imagenet(root, real_data, {f"{wnid}_0.JPEG": b"" for wnid in spec(name)["class_names"].values()})
    elif name == "omniglot":
        root = real_data
    else:
        getattr(forms, name)(root, 1)
    catalog, published = load(name, root, partial=True), Spec.model_validate(spec(name))
    assert sides_of(catalog) == official_sides(spec(name))
    assert catalog.name == (name if name == "omniglot" else f"{name}-partial")
    assert list(map(list, catalog.families)) == list(map(list, published.classes().families))
    assert Registry().dataset(name).counts == (len(published.sizes()), published.sizes().sum())
    assert forms.plugin(name)._OFFICIAL.split_digest == published.classes().split_digest


@pytest.mark.parametrize(
    ("name", "folder", "classes", "images"),
    [
        ("cu_birds", "CUB_200_2011", 6, 36),
        ("dtd", "dtd", 10, 40),
        ("vgg_flower", "vgg_flower", 6, 36),
        ("traffic_sign", "GTSRB", 43, 344),
        ("quickdraw", "quickdraw", 6, 600),
        ("mscoco", "mscoco", 29, 142),
    ],
)
def test_real_samples_are_read_and_keep_their_official_sides(samples, spec, name, folder, classes, images):
    catalog = load(name, samples, partial=True)
    assert (catalog.name, len(catalog.classes), catalog.sizes.sum()) == (f"{name}-partial", classes, images)
    for ours, official in zip(sides_of(catalog), official_sides(spec(name)), strict=True):
        assert set(ours) <= set(official)
    assert all(decode(catalog.examples, row, 16, "aligned", False).shape == (16, 16, 3) for row in range(images))
    assert load(name, samples / folder, partial=True).fingerprint == catalog.fingerprint
    for other in {*FILE_SOURCES, "quickdraw"} - {name}:
        with pytest.raises(MissingData, match="is not under"):
            load(other, samples / folder, partial=True)


def test_real_aircraft_lists_label_the_images(root, samples):
    folder = shutil.copytree(samples / "fgvc-aircraft-2013b", root / "aircraft") / "data"
    lines = [line.split(" ", 1) for line in (folder / "images_variant_val.txt").read_text().splitlines()[::30]]
    for place, (image, _) in enumerate(lines):
        forms.write(folder / f"images/{image}.jpg", forms.coded(place, 0))
    forms.write(folder / "images_box.txt", "".join(f"{image} 0 0 4 4\n" for image, _ in lines))
    found = forms.codes(load("aircraft", root, partial=True))
    assert len(found) == 100
    assert all(lines[place][1] == name for name, codes in found.items() for place, _ in codes)


def test_real_imagenet_images_are_read_without_the_duplicates(root, samples, real_data):
    files = {path.name: path.read_bytes() for path in (samples / "imagenet_images").iterdir()}
    duplicates = ["n01531178_12730.JPEG", "n04552348_16200.JPEG", "n04090263_2592.JPEG"]
    imagenet(root, real_data, files | dict.fromkeys(duplicates, b""))
    catalog = load("ilsvrc_2012", root, partial=True)
    assert sorted(catalog.classes) == sorted(name.partition("_")[0] for name in files)
    assert all(decode(catalog.examples, row, 16, "aligned", False).std() > 0 for row in range(len(files)))
    assert "wordnet/n02672831" in catalog.identities(catalog.split.test)
    assert len(forms.plugin("ilsvrc_2012")._duplicates(list(root.glob("splits/*/*duplicates.txt")))) == 403


def test_quickdraw_rows_are_the_files_rows_and_not_inverted(samples):
    catalog = load("quickdraw", samples, partial=True)
    for name, start in zip(catalog.classes, catalog.starts, strict=True):
        expected = np.load(samples / f"quickdraw/{name}.npy")[[0, 99]].reshape(2, 28, 28)
        assert np.array_equal([catalog.examples.open(start), catalog.examples.open(start + 99)], expected)


@given(st.lists(st.integers(0, 2400).map(lambda n: n / 4), min_size=4, max_size=4))
def test_a_coco_box_grows_by_a_fifth_within_its_image(box):
    expected = []
    for start, size, side in ((box[0], box[2], 640), (box[1], box[3], 480)):
        start, size = start - 0.5 * size * (1.2 - 1), size * 1.2
        expected.append((max(round(start - 0.5), 0), min(round(start + size - 0.5) + 1, side)))
    found = forms.plugin("mscoco")._enlarged(np.array([box]), np.array([[640, 480]]))
    assert found.reshape(2, 2).T.tolist() == list(map(list, expected))


def test_coco_takes_its_annotations_from_the_root_and_skips_empty_crops(root):
    forms.mscoco(root)
    path = root / "mscoco/annotations/instances_train2017.json"
    listed = json.loads(path.read_text())
    listed["annotations"][0]["bbox"] = [30, 30, 2, 2]
    path.unlink()
    forms.write(root / "mscoco/instances_train2017.json", json.dumps(listed))
    assert forms.codes(load("mscoco", root, partial=True))["thing 0"] == [(0, 1)]


def test_a_changed_box_changes_the_fingerprint(root):
    forms.aircraft(root, 1)
    before, boxes = load("aircraft", root, partial=True).content, root / "fgvc-aircraft-2013b/data/images_box.txt"
    boxes.write_text(boxes.read_text().replace(" 8 6", " 7 6", 1))
    assert load("aircraft", root, partial=True).content != before


def test_fungi_is_matched_by_id_when_its_names_differ(root):
    forms.fungi(root, 1, species="Renamed")
    catalog = load("fungi", root, partial=True)
    assert catalog.name == "fungi-partial"
    assert sides_of(catalog)[2][:3] == ["0008", "0009", "0019"]


def test_only_a_whole_copy_with_the_official_classes_has_the_sources_name(root):
    forms.dtd(root, 120)
    assert load("dtd", root).name == "dtd"
    (root / "dtd/images/woven/0003.jpg").unlink()
    with pytest.raises(UserError, match=r"5,639 images of 47 classes, not 5,640 of 47.*--allow-partial"):
        load("dtd", root)
    forms.aircraft(root, 1)
    assert load("aircraft", root).name == "custom:aircraft"


@pytest.mark.parametrize("name", [*FILE_SOURCES, "quickdraw", "ilsvrc_2012"])
def test_a_missing_source_gives_its_layout(root, name):
    with pytest.raises(MissingData, match=rf"unpack it so that .*{name} holds .*records/{name}"):
        load(name, root)


def odd_images():
    red = Image.new("RGB", (8, 8), (255, 0, 0))
    return [
        (forms.encoded(red.convert("CMYK"), "JPEG"), (255, 0, 0)),
        (forms.encoded(Image.new("L", (8, 8), 90), "JPEG"), (90, 90, 90)),
        (forms.encoded(Image.new("1", (8, 8), 1), "PNG"), (255, 255, 255)),
        (forms.encoded(red.convert("P"), "PNG"), (255, 0, 0)),
        (forms.encoded(red.convert("RGBA"), "PNG"), (255, 0, 0)),
        (forms.encoded(red, "PPM"), (255, 0, 0)),
    ]


@pytest.mark.parametrize("form", ["files", "crops", "records"])
def test_any_mode_gives_rgb_and_a_truncated_image_is_reported_by_path(root, form):
    noise = Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8))
    contents = [content for content, _ in odd_images()] + [forms.encoded(noise, "JPEG")[:1500]]
    if form == "records":
        folder = forms.records(root, forms.flat_spec("dtd", (0, 0, 1), 7))
        forms.write_records(folder / "0.tfrecords", [forms.example(content, 0) for content in contents])
    else:
        folder = root / ("dtd/images/banded" if form == "files" else "aircraft/images")
        for index, content in enumerate(contents):
            forms.write(folder / f"{index}.jpg", content)
    if form == "crops":
        forms.write(root / "aircraft/variants.txt", "\n".join(map(str, range(100))))
        forms.write(root / "aircraft/images_variant_test.txt", "".join(f"{index} 0\n" for index in range(7)))
        forms.write(root / "aircraft/images_box.txt", "".join(f"{index} 1 1 7 7\n" for index in range(7)))
    images = load("aircraft" if form == "crops" else "dtd", root, partial=True).examples
    rows = sorted(range(7), key=images.name)
    for row, (_, colour) in zip(rows, odd_images(), strict=False):
        assert np.abs(decode(images, row, 4, "aligned", False) - np.array(colour)).max() <= 2
    with pytest.raises(UserError, match=f"{folder}/(6.jpg|0.tfrecords record 6)"):
        decode(images, rows[6], 4, "aligned", False)


def test_a_cameras_orientation_tag_is_ignored(root):
    image, exif = Image.new("RGB", (16, 16)), Image.Exif()
    image.paste("white", (0, 0, 16, 8))
    exif[0x0112] = 3
    forms.write(root / "dtd/images/banded/0.jpg", forms.encoded(image, "JPEG", exif=exif))
    assert decode(load("dtd", root, partial=True).examples, 0, 16, "aligned", True)[0, 0] > 200
