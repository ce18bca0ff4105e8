import hashlib
import io
import json
import tarfile
import zipfile

import pytest
from data.meta_dataset import forms
from helpers import load

from benchmark.data.download import Download
from benchmark.data.meta_dataset import specs
from benchmark.errors import UserError

BAD = {
    "web page": lambda _: b"<!DOCTYPE html><html>Quota exceeded</html>",
    "Git LFS pointer": lambda _: b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
    "Cannot read": lambda content: content[: len(content) // 2 + 1],
}


@pytest.fixture(autouse=True)
def _no_files_of_coop(monkeypatch):
    monkeypatch.setattr("benchmark.data.coop.published", dict)


def archive(name, files, link=None):
    content = io.BytesIO()
    if name.endswith(".zip"):
        with zipfile.ZipFile(content, "w") as zipped:
            for path, data in files.items():
                zipped.writestr(path, data)
        return content.getvalue()
    with tarfile.open(fileobj=content, mode="w:gz") as tarred:
        if link:
            member = tarfile.TarInfo(link[0])
            member.type, member.linkname = tarfile.SYMTYPE, link[1]
            tarred.addfile(member)
        for path, data in files.items():
            member = tarfile.TarInfo(path)
            member.size = len(data)
            tarred.addfile(member, io.BytesIO(data))
    return content.getvalue()


def stand_in(monkeypatch, *served):
    """Each takes the place of the pinned download that unpacks to the same."""
    place, by_content = Download.place, {each.unpacks_to: each for each in served}
    monkeypatch.setattr(Download, "place", lambda self, folder: place(by_content[self.unpacks_to], folder))


def files_under(folder):
    return [path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock"]


def test_check_covers_every_benchmark_with_counts_and_advice(cli, root):
    forms.traffic_sign(root)
    forms.dtd(root)
    for path in (root / "dtd/images/chequered").iterdir():
        path.write_bytes(b"")
    done = cli("data", "check", "--data-root", root, "--json")
    found = {each["name"]: each for each in json.loads(done.stdout)}
    assert done.returncode == 0
    expected = {"glyphs": "ok", "traffic_sign": "partial", "dtd": "broken"}
    expected |= dict.fromkeys(["fungi", "omniglot", "imagenet_lowshot", "tiny_imagenet", "mini_imagenet"], "missing")
    assert {name: found[name]["status"] for name in expected} == expected
    assert "chequered/000" in found["dtd"]["notes"][0]
    done = cli("data", "check", "traffic_sign", "--data-root", root)
    assert done.returncode == 2
    assert "43 classes (0 / 0 / 43), 86 examples; official: 43 classes, 39,209 examples" in done.stdout


def test_check_can_decode_every_image(cli, root):
    forms.aircraft(root)
    (root / "fgvc-aircraft-2013b/data/images/0009999.jpg").write_bytes(b"")
    assert cli("data", "check", "aircraft", "--data-root", root).returncode == 0
    assert "0009999.jpg" in cli("data", "check", "aircraft", "--data-root", root, "--every-image").stdout


def test_download_unpacks_a_source_and_then_works_offline(cli, root, tmp_path, serve, monkeypatch):
    image = forms.coded(0, 0)
    files = {f"dtd/images/{name}/{index}.jpg": image for name in forms.DTD for index in range(120)}
    stand_in(monkeypatch, serve("dtd.zip", archive(".zip", files), "dtd"))
    done = cli("data", "download", "dtd", "--data-root", root)
    assert (done.returncode, done.stdout.split()[:2]) == (0, ["dtd", "ok"])
    assert [path.name for path in (root / "dtd").iterdir()] == ["dtd"]
    (tmp_path / "site/dtd.zip").unlink()
    assert cli("data", "download", "dtd", "--data-root", root).returncode == 0


def test_download_completes_an_interrupted_copy(root, serve, monkeypatch):
    forms.vgg_flower(root, 1)
    labels = root / "vgg_flower/imagelabels.mat"
    images = {f"jpg/{path.name}": path.read_bytes() for path in (root / "vgg_flower/jpg").iterdir()}
    downloads = [serve(labels.name, labels.read_bytes()), serve("flowers.tgz", archive(".tgz", images), "jpg")]
    stand_in(monkeypatch, *downloads)
    downloads[0].place(root / "other/vgg_flower")
    assert load("vgg_flower", root / "other", download=True, partial=True).sizes.sum() == 102


def test_download_says_how_to_get_what_it_cannot_fetch(cli, root):
    done = cli("data", "download", "fungi", "--data-root", root)
    assert done.returncode == 2
    assert "train.json and val.json" in done.stdout
    assert not root.exists()


@pytest.mark.parametrize("name", ["data.zip", "data.tgz"])
@pytest.mark.parametrize("message", BAD)
def test_a_bad_archive_is_refused_and_leaves_nothing(root, tmp_path, serve, name, message):
    content = archive(name, {f"top/{number}": hashlib.sha256(bytes(number)).digest() for number in range(99)})
    download = serve(name, content, "top")
    forms.write(tmp_path / "site" / name, BAD[message](content))
    with pytest.raises(UserError, match="checksum differs"):
        download.place(root)
    assert not files_under(root)
    forms.write(root / name, BAD[message](content))
    with pytest.raises(UserError, match=message):
        download.place(root)
    assert list(root.iterdir()) == [root / name]


@pytest.mark.parametrize(
    ("name", "path", "link"),
    [("a.tgz", "../../stray", None), ("a.tgz", "top/out/stray", ("top/out", "../../..")), ("a.zip", "../stray", None)],
)
def test_an_archive_writes_nothing_outside_its_folder(root, tmp_path, serve, name, path, link):
    with pytest.raises(UserError, match="Cannot read"):
        serve(name, archive(name, {path: b"x"}, link), "top").place(root)
    assert not list(tmp_path.rglob("stray"))


@pytest.mark.parametrize("message", BAD)
@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("aircraft", "variants.txt"),
        ("aircraft", "images_box.txt"),
        ("vgg_flower", "imagelabels.mat"),
        ("mscoco", "instances_train2017.json"),
        ("quickdraw", "cat.npy"),
        ("fungi", "train.json"),
        ("dtd", "dataset_spec.json"),
        ("dtd", "0.tfrecords"),
    ],
)
def test_a_file_that_is_not_the_data_is_refused_and_not_cached(root, tmp_path, name, file, message):
    if name == "dtd":
        forms.records(root, forms.flat_spec(name, (0, 0, 1), 1))
    elif name == "fungi":
        forms.write(root / "fungi/images/x", "")
        forms.write(root / "fungi/train.json", '{"images": [], "annotations": [], "categories": []}')
    else:
        getattr(forms, name)(root, 1)
    path = next(root.rglob(file))
    path.write_bytes(BAD[message](path.read_bytes()))
    with pytest.raises(UserError, match=message) as raised:
        load(name, root, partial=True)
    assert str(path) in str(raised.value)
    assert not files_under(tmp_path / "cache")


def test_the_pinned_checksums_are_those_of_the_published_files(real_data, samples):
    pinned = [(each, real_data / "splits/meta_dataset") for each in specs.DOWNLOADS]
    for download, folder in [*pinned, (forms.plugin("vgg_flower")._DOWNLOADS[0], samples / "vgg_flower")]:
        assert download.checksum == f"sha256:{hashlib.sha256((folder / download.name).read_bytes()).hexdigest()}"
