import json
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from benchmark import UserError, api
from benchmark.data.dataset import Location
from benchmark.data.decode import decode
from benchmark.plugins.registry import Registry
from benchmark.storage.cache import Cache

TINY = {"backbone": "conv4", "settings": {"backbone.size": 16, "backbone.epochs": 1}}


def load(root, **options):
    dataset = Registry().dataset("folder")
    return dataset.load(Location(Path(root), Cache.at(), options={**dataset.options, **options}))


def sides(catalog):
    return [[catalog.classes[number] for number in side] for side in vars(catalog.split).values()]


def test_the_plain_command_works_and_a_conv4_can_be_asked_for(cli, make_photos):
    make_photos("photos", size=20)
    quick = ("--set", "backbone.size=16", "--set", "backbone.epochs=1", "--set", "steps=2", "--episodes", 10)
    done = cli(
        "run", "--method", "simpleshot,pn", "--dataset", "folder", "--data-root", "photos", "--backbone=conv4", *quick
    )
    assert done.returncode == 0, done.stderr
    assert all(text in done.stdout for text in ("folder:photos-", "simpleshot", "pn", "3 train, 2 val, 5 test"))
    assert Registry().dataset("folder").backbone == "dinov2_vit_s14"


@pytest.mark.parametrize(("protocol", "size"), [("lowshot", {"trials": 1}), ("variable", {"episodes": 5})])
def test_the_other_protocols_run(protocol, size, make_photos):
    frame = api.run("simpleshot", "folder", data_root=make_photos("photos"), protocol=protocol, **TINY, **size)
    assert set(frame["track"]) == {"clean"}


def test_ordinary_files_give_the_right_pixels(make_photos):
    root = make_photos("my photos", range(1))
    folder = root / unicodedata.normalize("NFD", "crème brûlée")
    (folder / "nested").mkdir(parents=True)
    red, white, grey = (255, 0, 0), (255, 255, 255), (128, 128, 128)
    plain = Image.new("RGB", (16, 16), red)
    turned, exif = Image.new("RGB", (16, 16), white), Image.Exif()
    turned.paste(red, (0, 8, 16, 16))
    exif[0x0112] = 3
    files = {
        "UPPER.PNG": (plain, {}, red),
        "cmyk.jpg": (plain.convert("CMYK"), {}, red),
        "grey.png": (Image.new("L", (16, 16), 128), {}, grey),
        "one bit.png": (Image.new("1", (16, 16), 1), {}, white),
        "palette.gif": (plain.convert("P"), {}, red),
        "clear.png": (Image.new("RGBA", (16, 16), (0, 0, 0, 0)), {}, white),
        "sixteen.png": (Image.fromarray(np.full((16, 16), 128 * 257, np.uint16)), {}, grey),
        "really a png.JPEG": (plain, {"format": "PNG"}, red),
        "nested/turned é.jpg": (turned, {"exif": exif, "quality": 100}, red),
    }
    for number, (name, (image, options, _)) in enumerate(files.items()):
        # Of several sizes, or those that look alike would count once.
        image.resize((16 + number,) * 2, Image.Resampling.NEAREST).save(folder / name, **options)
    (root / "__MACOSX").mkdir()
    for stray in (".DS_Store", "._UPPER.PNG", "Thumbs.db", "notes.txt"):
        (folder / stray).write_text("not an image")
    catalog = load(root)
    assert catalog.classes == ("c00", "crème brûlée")
    rows = {
        Path(catalog.examples.name(row)).relative_to(folder).as_posix(): row for row in range(8, sum(catalog.sizes))
    }
    assert set(rows) == set(files)
    for name, row in rows.items():
        assert np.allclose(decode(catalog.examples, row, 16, "crop", False)[0, 0], files[name][2], atol=4), name
    assert "notes.txt" in catalog.notes[-1]
    assert "Thumbs" not in catalog.notes[-1]


def test_damaged_and_oversized_images_are_named_before_any_training(cli, make_photos, monkeypatch):
    root = make_photos("photos")
    (root / "c01" / "page.jpg").write_text("<html>")
    (root / "c07" / "empty.png").touch()
    Image.new("1", (100, 100)).save(root / "c03" / "large.png")
    monkeypatch.setattr("benchmark.data.opening.MAX_PIXELS", 9999)
    done = cli("run", "--method", "simpleshot", "--dataset", "folder", "--data-root", root)
    assert done.returncode == 2
    assert all(
        text in done.stderr for text in ("c01/page.jpg", "c07/empty.png", "c03/large.png (100 × 100 is over the limit")
    )


def test_a_cut_off_image_is_named(make_photos):
    root = make_photos("photos")
    path = root / sides(load(root))[0][0] / "0.png"
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(UserError, match=str(path)):
        api.run("simpleshot", "folder", data_root=root, queries=2, **TINY)


def test_small_classes_are_named_with_their_counts_or_left_out_on_request(make_photos):
    root = make_photos("photos", range(5), size=20)
    make_photos(root, [5], size=3)
    with pytest.raises(UserError, match=r"needs 20 .* 'c05' has 3"):
        api.run("nearest_mean", "folder", data_root=root, **TINY)
    catalog = load(root, min_examples="20")
    assert "c05" not in sides(catalog)[2]
    assert "left out: c05" in catalog.notes[1]
    (root / "empty").mkdir()
    with pytest.raises(UserError, match="'empty' has 0"):
        load(root)


def test_too_few_test_classes_says_how_to_change_the_split(make_photos):
    with pytest.raises(UserError, match=r"5 test classes.*data\.split="):
        api.run("nearest_mean", "folder", data_root=make_photos("photos"), ways=6, **TINY)


def test_the_split_is_seeded_disjoint_and_the_same_for_a_copy(make_photos):
    root = make_photos("photos", range(20), size=2)
    first = load(root)
    assert list(map(len, sides(first))) == [10, 5, 5]
    assert sorted(name for side in sides(first) for name in side) == list(first.classes)
    assert load(shutil.copytree(root, "elsewhere/photos")).name == first.name
    assert sides(load(root, split_seed="1")) != sides(first)
    assert list(map(len, sides(load(root, split="4,3,2")))) == [4, 3, 2]
    assert load(make_photos("other/photos", range(20), size=2, draw=1)).name != first.name


def test_a_split_file_is_followed_and_checked(make_photos):
    root = make_photos("photos", range(4), size=2)

    def with_file(**given):
        Path("split.json").write_text(json.dumps(given))
        return sides(load(root, split="split.json"))

    assert with_file(train=["c03"], validation=["c00"], test=["c02"]) == [["c03"], ["c00"], ["c02"]]
    for given, message in [(["c00", "c00"], "twice"), (["cat"], "'cat' is not in the data"), ("c00", "another form")]:
        with pytest.raises(UserError, match=message):
            with_file(train=given)


def test_split_folders_are_followed_pooled_or_refused(make_photos):
    for side, classes in (("train", [0, 1]), ("Validation", [2]), ("test", [3])):
        make_photos(f"by_class/{side}", classes, size=2)
        make_photos(f"by_image/{side}", range(4), size=2, draw=len(side))
    assert sides(load("by_class")) == [["c00", "c01"], ["c02"], ["c03"]]
    assert load("by_image").sizes.tolist() == [6] * 4
    make_photos("by_class/test", [1], size=2)
    with pytest.raises(UserError, match="c01"):
        load("by_class")


def test_a_class_may_be_called_train(make_photos):
    root = make_photos("photos", range(2), size=2)
    (root / "c01").rename(root / "train")
    assert load(root).classes == ("c00", "train")
