"""Small copies of each source in every form. An image's colour says which class it is of, and which of them."""

import io
import json
import struct

import crc32c
import numpy as np
from array_record.python.array_record_module import ArrayRecordWriter
from numpy.lib import format as npy
from PIL import Image
from scipy.io import savemat
from tensorflow_datasets.proto import tf_example_pb2

from benchmark.data.decode import decode
from benchmark.plugins.loading import load_built_in
from benchmark.storage.shipped import shipped

TINY = ("--backbone", "conv4", "--set", "backbone.size=16", "--set", "backbone.epochs=0", "--allow-partial")
TINY_OPTIONS = {"backbone": "conv4", "settings": {"backbone.size": 16, "backbone.epochs": 0}, "allow_partial": True}


def plugin(name):
    return load_built_in(shipped("datasets") / f"{name}.py")


DTD = plugin("dtd")._NAMES.split()
QUICKDRAW = list(plugin("quickdraw")._checksums())


def encoded(image, kind="PPM", **options):
    content = io.BytesIO()
    image.save(content, kind, **options)
    return content.getvalue()


def picture(number, index):
    return Image.new("RGB", (4, 4), (*divmod(number, 256), index))


def coded(number, index):
    return encoded(picture(number, index))


def codes(catalog):
    """For each class, the (number, index) of each of its images. A wrong crop is not of one colour."""
    found = {}
    for name, start, size in zip(catalog.classes, catalog.starts.tolist(), catalog.sizes.tolist(), strict=True):
        images = np.stack([decode(catalog.examples, row, 4, "aligned", False) for row in range(start, start + size)])
        assert (images == images[:, :1, :1]).all()
        found[name] = [(256 * red + green, blue) for red, green, blue in images[:, 0, 0].tolist()]
    return found


def sorted_codes(catalog):
    return {name: sorted(each) for name, each in codes(catalog).items()}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())


def _tree(folder, names, each, suffix=".jpg"):
    for number, name in enumerate(names):
        for index in reversed(range(each)):
            write(folder / name / f"{index:04d}{suffix}", coded(number, index))


def _framed(number, index):
    """`picture` at (8, 6) on white."""
    image = Image.new("RGB", (20, 16), "white")
    image.paste(picture(number, index), (8, 6))
    return encoded(image)


# Each of these writes a source's own layout, and returns the names of its classes by number.


def dtd(root, each=2):
    _tree(root / "dtd/images", DTD, each)
    write(root / "dtd/images/waffled/.directory", "[Dolphin]")
    return DTD


def cu_birds(root, each=2):
    names = [f"{number:03d}.Bird" for number in range(1, 201)]
    _tree(root / "CUB_200_2011/images", names, each)
    return names


def traffic_sign(root, each=2):
    _tree(root / "GTSRB/Final_Training/Images", [f"{number:05d}" for number in range(43)], each, ".ppm")
    write(root / "GTSRB/Final_Training/Images/00000/GT-00000.csv", "Filename;Width")
    return [f"{number:02d}" for number in range(43)]


def vgg_flower(root, each=2):
    order = np.random.default_rng(0).permutation(102).tolist()
    for place, number in enumerate(order * each):
        write(root / f"vgg_flower/jpg/image_{place + 1:05d}.jpg", coded(number, place // 102))
    savemat(root / "vgg_flower/imagelabels.mat", {"labels": np.array([order * each], np.uint8) + 1})
    return [f"{number:03d}" for number in range(1, 103)]


def aircraft(root, each=2, names=None):
    names = names or [f"F/A {number:02d}" for number in range(100)]
    folder, lines = root / "fgvc-aircraft-2013b/data", []
    for index in range(each):
        for number, name in enumerate(names):
            lines.append((f"{index:03d}{9999 - number}", name))
            write(folder / f"images/{lines[-1][0]}.jpg", _framed(number, index))
    write(folder / "variants.txt", "\n".join(reversed(names)))
    write(folder / "images_box.txt", "".join(f"{image} 8 6 12 10\n" for image, _ in lines))
    for part, share in (("trainval", lines[::2]), ("test", lines[1::2])):
        write(folder / f"images_variant_{part}.txt", "".join(f"{image} {name}\n" for image, name in share))
    return names


def fungi(root, each=2, species="Amanita"):
    """Ids are out of order, and names repeat."""
    order = np.random.default_rng(0).permutation(1394).tolist()
    categories = [{"id": number, "name": f"{species} {number % 3}"} for number in order]
    for part, indexes in (("train", range(1)), ("val", range(1, each))):
        images, annotations = [], []
        for number, index in ((number, index) for index in indexes for number in order):
            images.append({"id": 10_000 * index + 5000 - number, "file_name": f"images/x/{9 - index}_{number}.JPG"})
            annotations.insert(0, {"image_id": images[-1]["id"], "category_id": number})
            write(root / "fungi" / images[-1]["file_name"], coded(number, index))
        listed = {"images": images, "annotations": annotations, "categories": categories}
        write(root / f"fungi/{part}.json", json.dumps(listed))
    return [f"{number:04d}.{species} {number % 3}" for number in range(1394)]


def mscoco(root, each=2, names=None):
    names = names or [f"thing {number}" for number in range(80)]
    images, annotations = [], []
    for index in range(each):
        for number in range(80):
            images.append({"id": 9000 - len(images), "width": 20, "height": 16})
            box = {"bbox": [8.4, 6.4, 3, 3], "segmentation": [[1, 2]], "iscrowd": index % 2}
            annotations.append({"image_id": images[-1]["id"], "category_id": 2 * number + 1, **box})
            write(root / f"mscoco/train2017/{images[-1]['id']:012d}.jpg", _framed(number, index))
    categories = [{"id": 2 * number + 1, "name": name} for number, name in enumerate(names)][::-1]
    listed = {"images": images, "annotations": annotations, "categories": categories}
    write(root / "mscoco/annotations/instances_train2017.json", json.dumps(listed))
    return names


def quickdraw(root, rows):
    """Sparse files of blank drawings."""
    (root / "quickdraw").mkdir(parents=True)
    for name in QUICKDRAW:
        with (root / f"quickdraw/{name}.npy").open("wb") as file:
            count = rows[name] if isinstance(rows, dict) else rows
            npy.write_array_header_1_0(file, {"descr": "|u1", "fortran_order": False, "shape": (count, 784)})
            file.truncate(file.tell() + count * 784)
    return QUICKDRAW


def example(image, label):
    record = tf_example_pb2.Example()
    record.features.feature["image"].bytes_list.value.append(image)
    record.features.feature["label"].int64_list.value.append(label)
    return record.SerializeToString()


def write_records(path, records, kind="tfrecord"):
    def checked(content):
        crc = crc32c.crc32c(content)
        return content + struct.pack("<I", ((crc >> 15) + (crc << 17) + 0xA282EAD8) % 2**32)

    if kind == "tfrecord":
        write(path, b"".join(checked(struct.pack("<Q", len(record))) + checked(record) for record in records))
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = ArrayRecordWriter(str(path), "group_size:1")
    for record in records:
        writer.write(record)
    writer.close()


def flat_spec(name, counts, each):
    return {
        "name": name,
        "class_names": {str(number): f"class {number}" for number in reversed(range(sum(counts)))},
        "images_per_class": {str(number): each for number in range(sum(counts))},
        "classes_per_split": dict(zip(("TRAIN", "VALID", "TEST"), counts, strict=True)),
    }


def _class_records(spec, number):
    return [example(coded(number, index), number) for index in range(spec["images_per_class"][str(number)])]


def records(root, spec):
    folder = root / "records" / spec["name"]
    write(folder / "dataset_spec.json", json.dumps(spec))
    for number in range(len(spec["class_names"])):
        write_records(folder / f"{number}.tfrecords", _class_records(spec, number))
    return folder


def prepared(folder, name, splits, classes, kind="tfrecord", shards=3):
    """A tensorflow-datasets directory. `classes` is a list of names, or a count."""
    described = []
    for split, every in splits.items():
        parts = np.array_split(np.arange(len(every)), shards)
        for number, part in enumerate(parts):
            path = folder / f"{name}-{split}.{kind}-{number:05d}-of-{shards:05d}"
            write_records(path, [every[place] for place in part], kind)
        described.append({"name": split, "shardLengths": [str(len(part)) for part in parts]})
    write(folder / "dataset_info.json", json.dumps({"name": name, "fileFormat": kind, "splits": described}))
    if isinstance(classes, list):
        write(folder / "label.labels.txt", "\n".join(classes))
    label = {"pythonClassName": "features.ClassLabel", "classLabel": {"numClasses": str(classes)}}
    features = {"image": {"pythonClassName": "features.Image", "image": {}}, "label": label}
    write(folder / "features.json", json.dumps({"featuresDict": {"features": features}}))
    return folder


def built(root, spec, kind="tfrecord", shards=3):
    """What Meta-Dataset's own builder writes."""
    count = len(spec["class_names"])
    every = [record for number in range(count) for record in _class_records(spec, number)]
    folder = root / "meta_dataset" / spec["name"] / "1.0.0"
    write(folder / "metadata.json", json.dumps({"dataset_specs": {"v1": spec}}))
    return prepared(folder, "meta_dataset", {"all_classes": every}, count, kind, shards)


def shuffled_examples(classes, each, seed=0):
    every = [example(coded(number, index), number) for number in range(classes) for index in range(each)]
    return [every[place] for place in np.random.default_rng(seed).permutation(len(every))]
