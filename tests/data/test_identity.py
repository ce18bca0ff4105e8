"""What identifies data: its pixels and a reader's version, and never its packing."""

import io
import json
import os
import shutil
import zipfile
from functools import partial

import numpy as np
import pytest
from data import test_coop, test_imagenet, test_mini_imagenet, test_small_images
from data.meta_dataset import forms
from helpers import load
from PIL import Image

from benchmark.core.stage import Stage
from benchmark.data import hashes
from benchmark.data.catalog import Images
from benchmark.data.decode import DECODING, decode
from benchmark.data.files import ImageFiles, content_digest
from benchmark.plugins.registry import Registry
from benchmark.runtime.digest import digest
from benchmark.storage.cache import Cache


def omniglot(root, kind="PNG", mode="1"):
    rng = np.random.default_rng(0)
    parts = {"images_background": ("Greek", "Tagalog", "Latin"), "images_evaluation": ("Angelic", "Ge_ez")}
    for part, alphabets in parts.items():
        for alphabet in alphabets:
            for character, drawing in np.ndindex(2, 3):
                content = forms.encoded(Image.fromarray(rng.random((5, 5)) > 0.3).convert(mode), kind)
                forms.write(root / part / alphabet / f"character{character}" / f"{drawing}.png", content)


def omniglot_runs(root):
    omniglot(root)
    pairs = [(f"run01/test/item{n * 7 % 20:02d}.png", f"run01/training/class{n:02d}.png") for n in range(20)]
    for number, pair in enumerate(pairs):
        for index, path in enumerate(pair):
            forms.write(root / "all_runs" / path, forms.encoded(Image.new("L", (4, 4), 10 * number + index)))
    forms.write(root / "all_runs/run01/class_labels.txt", "\n".join(map(" ".join, pairs)))


def imagenet(root):
    test_imagenet.write_tree(root, "kaggle")
    test_imagenet.write_split(root)
    for path in root.rglob("*.JPEG"):  # A compressed file's bytes depend on the library's version.
        path.write_bytes(forms.encoded(Image.open(io.BytesIO(path.read_bytes()))))


def ilsvrc_2012(root):
    graph = [{"wn_id": name, "children_ids": []} for name in test_imagenet.NAMES]
    sides = {"TRAIN": graph[:4], "VALID": graph[4:6], "TEST": graph[6:]}
    spec = {"name": "", "class_names": dict(enumerate(test_imagenet.NAMES)), "images_per_class": {}}
    imagenet(root)
    folder = root / "splits/meta_dataset"
    forms.write(folder / "ilsvrc_2012_dataset_spec.json", json.dumps(spec | {"split_subgraphs": sides}))
    for name in ("Caltech101", "Caltech256", "CUBirds"):
        forms.write(folder / f"ImageNet_{name}_duplicates.txt", "n00000007/n00000007_1.JPEG")


def quickdraw(root):
    (root / "quickdraw").mkdir(parents=True)
    for number, name in enumerate(forms.QUICKDRAW[::30]):
        np.save(root / "quickdraw" / f"{name}.npy", (np.arange(3 * 784).reshape(3, 784) + number).astype(np.uint8))


def folder(root):
    for number, index in np.ndindex(10, 4):
        forms.write(root / f"class {number}" / f"{index}.ppm", forms.coded(number, index))


def features(root):
    root.mkdir()
    np.savez(root / "table.npz", features=np.arange(120.0).reshape(40, 3), labels=np.arange(40) % 10)
    return {"features": root / "table.npz"}


def tfds(root):
    forms.prepared(root / "shapes/1.0.0", "shapes", {"train": forms.shuffled_examples(10, 3)}, 10)


WRITERS = {
    **{name: getattr(forms, name) for name in ("aircraft", "cu_birds", "dtd", "fungi", "mscoco", "traffic_sign")},
    **{write.__name__: write for write in (omniglot, omniglot_runs, ilsvrc_2012, quickdraw, folder, features)},
    "vgg_flower": forms.vgg_flower,
    "glyphs": lambda root: None,
    "imagenet_lowshot": imagenet,
    "tiny_imagenet": imagenet,
    "mini_imagenet": test_mini_imagenet.pickles,
    "tfds:NAME": tfds,
    **{name: partial(test_coop.write, name) for name in test_coop.SPLIT_BY_FILE},
    "fgvc_aircraft": test_coop.write_aircraft,
    "imagenet": imagenet,
    **dict.fromkeys(("cifar10", "cifar100", "cifar_fs", "fc100"), test_small_images.write_cifar),
    "mnist": test_small_images.write_mnist,
    "tiered_imagenet": test_small_images.write_tiered,
}


@pytest.mark.parametrize("name", [name for name, each in Registry().datasets.items() if each.version])
def test_a_reader_keeps_its_output_or_raises_its_version(name, golden, tmp_path):
    written, asked = WRITERS[name](tmp_path / "data"), name.replace("NAME", "shapes")
    catalog = load(asked, tmp_path / "data", partial=True, **(written if isinstance(written, dict) else {}))
    rows, examples = np.arange(0, catalog.sizes.sum(), catalog.sizes.sum() // 200 + 1), catalog.examples
    values = [np.asarray(examples.open(row)) for row in rows] if isinstance(examples, Images) else examples.read(rows)
    output = {"fingerprint": catalog.fingerprint, "examples": digest(values)}
    sides = catalog.sides and (*vars(catalog.sides).values(),)
    output |= {"sides": digest(sides), "names": digest(catalog.names, catalog.prompts)}
    golden(Stage(f"dataset {name}", Registry().dataset(asked).version), output, tolerance=None)


def test_every_built_in_data_set_has_a_version():
    assert [name for name, each in Registry().datasets.items() if not each.version] == []


def test_decoding_keeps_its_output_or_raises_its_version(golden, tmp_path):
    pixels = (np.arange(13 * 9 * 4).reshape(13, 9, 4) * 37 % 256).astype(np.uint8)
    turned = Image.Exif()
    turned[0x0112] = 6
    Image.fromarray(pixels[..., :3]).save("colour.png", exif=turned)
    Image.fromarray(pixels).save("clear.png")
    Image.fromarray(pixels[..., 0] * np.uint16(257)).save("deep.png")
    images = ImageFiles([["colour.png", "clear.png", "deep.png"]])
    forms_ = [(fit, grey) for fit in ("crop", "stretch", "aligned") for grey in (False, True)]
    output = {f"{row} {form}": decode(images, row, 3, *form).ravel().tolist() for row in range(3) for form in forms_}
    golden(DECODING, output)


def test_omniglot_is_the_same_data_however_its_drawings_are_saved_and_packed(tmp_path):
    omniglot(tmp_path / "folders")
    omniglot(tmp_path / "other", "BMP", "L")
    for part in ("images_background", "images_evaluation"):
        with zipfile.ZipFile(tmp_path / f"{part}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
            for path in sorted((tmp_path / "other" / part).rglob("*.png"), reverse=True):
                archive.write(path, path.relative_to(tmp_path))
    assert len({load("omniglot", tmp_path / form, partial=True).fingerprint for form in ("folders", "other", "")}) == 1
    before = load("omniglot", tmp_path / "other", partial=True).content
    Image.new("L", (5, 5)).save(path, "BMP")
    assert load("omniglot", tmp_path / "other", partial=True).content != before


def test_a_source_is_the_same_data_as_files_and_as_records_of_any_kind(tmp_path):
    forms.dtd(tmp_path / "files", 3)
    native = load("dtd", tmp_path / "files", partial=True)
    spec = forms.flat_spec("dtd", (33, 7, 7), 3) | {"class_names": dict(enumerate(native.classes))}
    forms.write(tmp_path / "records/dtd/dataset_spec.json", json.dumps(spec))
    for label, name in enumerate(native.classes):
        records = [forms.example(forms.coded(forms.DTD.index(name), index), label) for index in range(3)]
        forms.write_records(tmp_path / f"records/dtd/{label}.tfrecords", records)
    forms.prepared(tmp_path / "stock/dtd/1.0.0", "dtd", {"train": forms.shuffled_examples(47, 3)}, forms.DTD)
    for form in ("records", "stock"):
        other = load("dtd", tmp_path / form, partial=True)
        assert (other.fingerprint, forms.codes(other)) == (native.fingerprint, forms.codes(native))


@pytest.mark.parametrize("size", [10, 3 << 20])
def test_any_changed_byte_and_any_swap_change_the_content(size, tmp_path):
    paths = [tmp_path / f"{number}.tif" for number in range(3)]
    for number, path in enumerate(paths):
        path.write_bytes(bytes(size - 1) + bytes([number]))
    seen = [content_digest(paths, Cache.at())]
    shutil.copytree(tmp_path, tmp_path / "copy")
    assert content_digest([tmp_path / "copy" / path.name for path in paths], Cache.at()) == seen[0]
    times = paths[1].stat()
    paths[1].write_bytes(bytes(size - 1) + b"x")
    os.utime(paths[1], ns=(times.st_atime_ns, times.st_mtime_ns))
    seen.append(content_digest(paths, Cache.at()))
    for source, target in ((paths[0], "aside"), (paths[2], paths[0]), ("aside", paths[2])):
        shutil.move(source, target)
    assert len({*seen, content_digest(paths, Cache.at())}) == 3


def test_only_new_and_changed_files_are_read_again_even_after_an_interruption(tmp_path):
    paths, read = [tmp_path / f"{number}.png" for number in range(5)], []
    for path in paths:
        path.write_text(path.name)

    def measure(path):
        read.append(path)
        if len(read) == 3:
            raise KeyboardInterrupt
        return hashes.hash_file(path)

    with pytest.raises(KeyboardInterrupt):
        hashes.file_hashes(paths[:4], Cache.at(), measure)
    paths[0].write_text("other")
    for _ in range(2):
        assert hashes.file_hashes(paths, Cache.at(), measure).tolist() == list(map(hashes.hash_file, paths))
    assert read[3:] == [paths[0], *paths[2:]]
