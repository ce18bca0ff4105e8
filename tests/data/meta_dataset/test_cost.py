"""Episodes are uniform, and their cost follows what they draw, not the size of the source."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from data.meta_dataset import forms
from helpers import load, workbench

from benchmark.data import files
from benchmark.data.formats import records
from benchmark.protocols.variable_sampler import Sampler
from benchmark.running.sweep import sweep


@pytest.fixture
def unread(monkeypatch):
    """Blank drawings by the gigabyte need not be read for their fingerprint."""
    monkeypatch.setattr(files, "file_hashes", lambda paths, _: [path.stat().st_size for path in paths])


def peak(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("form", ["native", "records", "tfrecord", "array_record"])
def test_video_frames_fall_on_both_sides_as_often_as_by_chance(root, form):
    spec = forms.flat_spec("traffic_sign", (0, 0, 5), 90)
    if form == "native":
        for number, frame in np.ndindex(5, 90):
            path = f"GTSRB/Final_Training/Images/{number:05d}/{frame // 30:05d}_{frame % 30:05d}.ppm"
            forms.write(root / path, forms.coded(number, frame))
    else:
        forms.records(root, spec) if form == "records" else forms.built(root, spec, form)
    catalog = load("traffic_sign", root, partial=True)
    number, frame = np.concatenate(list(forms.codes(catalog).values())).T
    sampler = Sampler(catalog, "test")
    episodes = [sampler.episode(place) for place in range(150)]
    pairs = same_run = 0
    for episode in episodes:
        support, queries = episode.support.T, episode.queries
        same_class = number[support] == number[queries]
        pairs += same_class.sum()
        same_run += (same_class & (frame[support] // 30 == frame[queries] // 30)).sum()
    assert same_run / pairs == pytest.approx(29 / 89, abs=0.01)
    for side in ("support", "queries"):
        assert len(np.unique(np.hstack([getattr(episode, side) for episode in episodes]))) == 450


@pytest.mark.parametrize("protocol", ["variable", "episodic", "lowshot"])
@pytest.mark.usefixtures("unread")
def test_memory_does_not_grow_with_quickdraw(tmp_path, protocol):
    def peak_with(rows):
        forms.quickdraw(root := tmp_path / str(rows), rows)
        few = {"trials": 1} if protocol == "lowshot" else {"episodes": 20}
        bench = workbench("quickdraw", protocol=protocol, data_root=root, **few, **forms.TINY_OPTIONS)
        return peak(lambda: [bench.catalog.examples.open(row) for row in bench.protocol().rows()[-5:]])

    small, large = peak_with(15_000), peak_with(150_000)
    assert large < min(1.2 * small, 40e6)


def test_memory_is_flat_over_thousands_of_episodes(root):
    forms.records(root, forms.flat_spec("dtd", (0, 0, 5), 4))
    catalog = load("dtd", root)
    sampler = Sampler(catalog, "test")

    def read(episodes):
        for number in range(episodes):
            catalog.examples.open(sampler.episode(number).support[0, 0])

    read(20)
    assert peak(lambda: read(2000)) < 500_000


def test_two_thousand_classes_need_few_file_descriptors(root):
    forms.records(root, forms.flat_spec("fungi", (2, 0, 2000), 2))
    forms.built(root, forms.flat_spec("dtd", (2, 0, 98), 2), "array_record", shards=100)
    forms.quickdraw(root, 2)
    limited = (
        "import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)); "
        "from benchmark.cli.app import main; main()"
    )
    run = ["run", "--method", "nearest_mean", "--dataset", "fungi,dtd,quickdraw", "--episodes", "10", *forms.TINY]
    done = subprocess.run([sys.executable, "-c", limited, *run, "--data-root", root], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.usefixtures("unread")
def test_only_drawn_images_are_decoded_and_once_for_all_methods(root, decoded):
    forms.quickdraw(root, 120_000)
    options = {"data_root": root, "episodes": 1, **forms.TINY_OPTIONS}
    bench = workbench("quickdraw", **options)
    drawn = {bench.catalog.examples.name(row) for row in bench.protocol().rows()}
    assert not decoded
    assert len(sweep(method="nearest_mean", dataset="quickdraw", **options).results) == 1
    assert set(decoded) == drawn
    decoded.clear()
    assert len(sweep(method="nearest_neighbor", dataset="quickdraw", **options).results) == 1
    assert not decoded


def test_records_are_scanned_once(root, monkeypatch):
    forms.records(root, forms.flat_spec("dtd", (9, 0, 5), 4))
    scanned = []
    monkeypatch.setattr(records.RecordFile, "_check_count", lambda file, _: scanned.append(file.path.name))
    load("dtd", root).examples.open(41)
    assert len(set(scanned)) == 14
    scanned.clear()
    load("dtd", root).examples.open(41)
    assert not scanned


def test_cocos_annotations_are_parsed_once_unless_their_index_is_damaged(root, tmp_path, monkeypatch):
    forms.mscoco(root, 1)
    coco, parsed = forms.plugin("mscoco"), []
    index = coco._index
    monkeypatch.setattr(coco, "_index", lambda path: parsed.append(path) or index(path))
    first, second = (load("mscoco", root, partial=True).fingerprint for _ in range(2))
    assert len(parsed) == 1
    stored = next(path for path in tmp_path.rglob("arrays.npz") if b"crops" in path.read_bytes())
    content = bytearray(stored.read_bytes())
    content[len(content) // 2] ^= 1
    stored.write_bytes(content)
    assert first == second == load("mscoco", root, partial=True).fingerprint
    assert len(parsed) == 2
