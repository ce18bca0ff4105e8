"""Folders and image files as people have them give the clean folder's data, or say what was done."""

import json
import shutil
import struct
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pillow_heif
import pytest
from data.meta_dataset.forms import encoded, write
from data.test_folders import load
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps, PngImagePlugin

from benchmark import UserError
from benchmark.data.decode import decode
from benchmark.data.files import ImageFiles
from benchmark.data.opening import upright

CLASSES = ["cat", "dog", "owl", "test tube"]
PIXELS = np.random.default_rng(0).integers(0, 256, (16, 8, 8), np.uint8)
ROWS = [(row, CLASSES[row % 4], "test" if row >= 12 else "train") for row in range(16)]


def put(pattern, root="mine", change=lambda pixels: pixels):
    """Returns the table of what it wrote."""
    paths = [pattern.format(n=row, name=name, side=side, Name=name.title()) for row, name, side in ROWS]
    for path, pixels in zip(paths, PIXELS, strict=True):
        (Path(root) / path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(change(pixels)).save(Path(root) / path)
    return pd.DataFrame(ROWS, columns=["n", "label", "split"]).assign(path=paths)


@pytest.fixture
def clean():
    put("{name}/{n}.png", "clean")
    return load("clean")


def pixels_of(catalog):
    return sorted(decode(catalog.examples, row, 8, "stretch", True).tobytes() for row in range(catalog.sizes.sum()))


@pytest.mark.parametrize(
    "pattern",
    [
        "export/{name}/{n}.bmp",
        "a/b/c/{name}/images/{n}.TIF",
        "train/{name}/{n}.png",
        "export/{side}/{name}/{n}.png",
        "seg_{side}/seg_{side}/{name}/{n}.png",
        "{side} set/images/{name}/{n}.png",
        "{name}/{side}/{n}.png",
    ],
)
def test_wrapping_folders_formats_and_sides_change_nothing(pattern, clean):
    put(pattern)
    write(Path("mine/docs/README.md"), "Not a class")
    write(Path("mine/preview.png"), encoded(Image.new("L", (4, 4)), "PNG"))
    catalog = load("mine")
    assert catalog.fingerprint == clean.fingerprint
    assert "16 images of 4 classes: cat, dog, owl, test tube" in catalog.notes[1]
    assert (catalog.sides and len(catalog.sides.test)) == (4 if "side" in pattern else None)


def test_a_class_may_be_spelt_otherwise_on_the_test_side(clean):
    put("{side}/{name}/{n}.png")
    for folder in Path("mine/test").iterdir():
        folder.rename(folder.with_name(folder.name.upper()))
    assert load("mine").fingerprint == clean.fingerprint


@pytest.mark.parametrize("folder", ["test/images", "test", "test/test", "val/batch 1", "Testing/unknown"])
def test_images_with_no_class_are_left_out_with_a_note(folder, clean):
    put("train/{name}/{n}.png")
    put(folder + "/{n}.png", change=np.transpose)
    catalog = load("mine")
    assert catalog.fingerprint == clean.fingerprint
    assert "not in class folders" in catalog.notes[2]


def test_two_levels_say_what_was_merged_and_how_to_choose(clean):
    put("{side} photos x/{name}/{n}.png", "both")
    for side, name in (("train", "indoor"), ("test", "outdoor")):
        Path(f"both/{side} photos x").rename(f"both/{name}")
    outer = load("both")
    assert outer.classes == ("indoor", "outdoor")
    assert "indoor holds indoor/cat, indoor/dog" in outer.notes[-1]
    assert "data.level=both" in outer.notes[-1]
    assert load("both", level="inner").fingerprint == clean.fingerprint
    assert len(load("both", level="both", min_examples="2").classes) == 8
    assert "data.level" not in str(clean.notes)


def test_a_flat_folder_points_to_the_names_of_its_files(clean):
    put("{name} ({n}).png")
    with pytest.raises(UserError, match=r"data\.level=name"):
        load("mine")
    assert load("mine", level="name").fingerprint == clean.fingerprint


LISTS = {
    "labels.csv": lambda t, p: t[["path", "label"]].to_csv(p, index=False),
    "stems.csv": lambda t, p: t.rename(columns={"n": "id", "label": "breed"})[["id", "breed"]].to_csv(p),
    "excel.CSV": lambda t, p: t.assign(path="C:\\me\\" + t.path.str.replace("/", "\\").str.upper()).to_csv(p, sep=";"),
    "titled.csv": lambda t, p: p.write_text("My photos\n\n" + t.rename(columns={"label": "Class"}).to_csv()),
    "no header.tsv": lambda t, p: t[["label", "path"]].to_csv(p, sep="\t", header=False, index=False),
    "list.txt": lambda t, p: t[["path", "label"]].to_csv(p, sep=" ", header=False, index=False),
    "_classes.csv": lambda t, p: pd.get_dummies(t.set_index("path").label, dtype=int).to_csv(p),
    "metadata.jsonl": lambda t, p: t.rename(columns={"path": "file_name"}).to_json(p, orient="records", lines=True),
    "labels.json": lambda t, p: p.write_text(json.dumps(dict(zip(t.path, t.label, strict=True)))),
    "labels.parquet": lambda t, p: t.to_parquet(p),
}


@pytest.mark.parametrize("name", LISTS)
def test_a_table_beside_the_images_labels_them(name, clean):
    LISTS[name](put("images/{n}.png"), Path("mine", name))
    write(Path("mine/README.txt"), "These are my photos.\nSee images/0.png, for one.")
    assert load("mine").fingerprint == load(Path("mine", name)).fingerprint == clean.fingerprint


def test_a_table_for_each_side_finds_files_of_the_same_name(clean):
    table = put("{side}/{n}.png").assign(file=[f"{row % 12}.png" for row in range(16)])
    for side, part in table.groupby("split"):
        part[["file", "label"]].to_csv(f"mine/{side}.csv", index=False)
        for path, file in zip(part.path, part.file, strict=True):
            Path("mine", path).rename(Path("mine", side, file))
    part[["file"]].assign(label="cat").to_csv("mine/sample_submission.csv", index=False)
    catalog = load("mine")
    assert (catalog.fingerprint, len(catalog.sides.test)) == (clean.fingerprint, 4)


def test_a_doubtful_table_names_the_option():
    table = put("images/{n}.png").rename(columns={"label": "animal"})
    table.to_csv("mine/a.csv")
    with pytest.raises(UserError, match=r"'animal'.*data\.label=NAME"):
        load("mine")
    table.to_csv("mine/b.csv")
    with pytest.raises(UserError, match=r"a\.csv, b\.csv.*data\.list"):
        load("mine", label="animal")
    Path("mine/images/0.png").unlink()
    assert "lists 1 images that are not there" in load("mine", label="animal", list="b.csv").notes[3]


def test_copies_count_once_whatever_their_name_format_or_metadata(clean):
    shutil.copytree("clean", "mine/train")
    put("test/{name}/copy of {n}.bmp")
    catalog = load("mine")
    assert (catalog.fingerprint, catalog.sides) == (clean.fingerprint, None)
    assert "16 of 32 examples were left out" in catalog.notes[2]
    for name, about in (("a", {}), ("b", {"comment": "edited"})):
        Image.fromarray(PIXELS[0]).save(f"clean/cat/{name}.jpg", **about)
    shutil.copy("clean/cat/0.png", "clean/owl")
    catalog = load("clean")
    assert catalog.sizes.tolist() == [5, 4, 5, 4]
    assert "cat/0.png (cat) and owl/0.png (owl)" in catalog.notes[-1]


@pytest.mark.parametrize(
    "change",
    [
        *(lambda pixels, top=2**bits - 1: (pixels * (top / 255)).round().astype("u2") for bits in (8, 10, 12, 14, 16)),
        lambda pixels: pixels.astype("u2") * 4 + 30_000,
        lambda pixels: pixels.astype("i4") * 8 - 1000,
        lambda pixels: pixels.astype("f4") / 255,
        lambda pixels: pixels.astype("f4"),
    ],
)
def test_deep_pixels_share_one_range(change, clean):
    put("{name}/{n}.tif", change=change)
    Image.fromarray(change(np.full((8, 8), 20, np.uint8))).save("mine/cat/dark.tif")
    assert pixels_of(load("mine")) == sorted([*pixels_of(clean), bytes([20] * 64)])


def chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def test_twelve_bit_colour_keeps_its_low_bits(clean):
    for (row, name, _), pixels in zip(ROWS, PIXELS, strict=True):
        lines = (pixels * (4095 / 255)).round().repeat(3, 1).astype(">u2")
        data = zlib.compress(b"".join(b"\0" + line.tobytes() for line in lines))
        chunks = (
            chunk(b"IHDR", struct.pack(">IIBBBBB", 8, 8, 16, 2, 0, 0, 0)),
            chunk(b"IDAT", data),
            chunk(b"IEND", b""),
        )
        write(Path(f"mine/{name}/{row}.png"), b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
    assert pixels_of(load("mine")) == pixels_of(clean)


def broken_files():
    image, text = Image.fromarray(PIXELS[0]), PngImagePlugin.PngInfo()
    text.add_text("note", "x" * (2 << 20), zip=True)
    plain = encoded(image, "PNG")
    odd_tag = b"Exif\0\0II*\0\x08\0\0\0\x01\0\x12\x01\x02\0\x02\0\0\0x\0\0\0\0\0\0\0"
    return {
        "exif": encoded(image, "PNG", exif=b"Exif\0\0not a TIFF header"),
        "cut exif": encoded(image, "JPEG", quality=100, exif=b"Exif\0\0II*\0\x08\0\0\0\x09\0"),
        "text as orientation": encoded(image, "WEBP", lossless=True, exif=odd_tag),
        "checksum": plain[:33] + chunk(b"tEXt", b"a\0b")[:-1] + b"?" + plain[33:],
        "long text": encoded(image, "PNG", pnginfo=text),
    }


@pytest.mark.parametrize("fault", ["exif", "cut exif", "text as orientation", "checksum", "long text"])
def test_broken_metadata_does_not_stop_readable_pixels(fault):
    Path("odd.jpg").write_bytes(broken_files()[fault])
    assert np.allclose(decode(ImageFiles([["odd.jpg"]]), 0, 8, "stretch", True)[..., 0], PIXELS[0], atol=2)


@given(st.integers(1, 8))
def test_every_orientation_is_turned_as_pillow_turns_it(tag):
    image = Image.fromarray(PIXELS[0, :5])
    image.getexif()[0x0112] = tag
    assert upright(image).tobytes() == ImageOps.exif_transpose(image).tobytes()


def test_a_heic_photo_is_read(clean):
    pillow_heif.from_pillow(Image.new("RGB", (64, 64), (200, 30, 30))).save("clean/cat/IMG_1.HEIC")
    images = load("clean").examples
    row = next(row for row in range(17) if images.name(row).endswith("HEIC"))
    assert np.allclose(decode(images, row, 8, "crop", False), (200, 30, 30), atol=4)
