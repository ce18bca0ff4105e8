import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from benchmark.errors import UserError
from benchmark.storage.output import write_output
from benchmark.storage.shipped import shipped


def written(name, content=b"label,f0\n"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content)
    return Path(name)


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize(
    ("name", "message"),
    [("result", "stored result"), ("backbone", "weights"), ("best.pth", "weights")]
    + [(name, "one of the inputs") for name in ("table.csv", "photos/cat/1.png", "elsewhere/2.png")],
)
def test_results_backbones_and_inputs_survive_force_and_links(name, message, link):
    shutil.copy(next(shipped("results").glob("runs/*/*/*.json")), "result")
    save_file({"weight": np.zeros(3)}, "backbone")
    with zipfile.ZipFile("best.pth", "w") as archive:
        archive.writestr("best/data.pkl", b"")
    for other in ("table.csv", "photos/cat/1.png", "elsewhere/2.png"):
        written(other)
    Path("photos/dog").symlink_to("../elsewhere")
    Path("photos/loop").symlink_to(".")
    before = Path(name).read_bytes()
    if link:
        link(name, "link")
    with pytest.raises(UserError, match=message):
        write_output(Path("link" if link else name), b"new", inputs=[Path("table.csv"), Path("photos")], force=True)
    assert Path(name).read_bytes() == before


def test_an_unrelated_file_needs_force_but_earlier_output_and_an_empty_file_do_not():
    table = written("table.csv")
    with pytest.raises(UserError, match="--force"):
        write_output(table, b"id,label\n1", own=b"id,label")
    assert table.read_bytes() == b"label,f0\n"
    write_output(table, b"id,label\n1", force=True)
    write_output(table, [b"id,label\n", b"2"], own=b"id,label", inputs=[Path()])
    assert table.read_bytes() == b"id,label\n2"
    write_output(written("empty", b""), b"new")
    assert Path("empty").read_bytes() == b"new"


def test_a_failed_write_leaves_the_old_file_and_nothing_else():
    def chunks():
        yield b"half"
        raise OSError(28, "No space left on device")

    old = written("out/old")
    with pytest.raises(UserError, match=r"Cannot write out.old.*No space"):
        write_output(old, chunks(), force=True)
    assert old.read_bytes() == b"label,f0\n"
    assert list(old.parent.iterdir()) == [old]


def test_links_modes_and_pipes_stay_what_they_are():
    written("private").chmod(0o600)
    Path("link").symlink_to("private")
    write_output(Path("link"), b"new", force=True)
    assert Path("link").is_symlink()
    assert (Path("private").read_bytes(), Path("private").stat().st_mode & 0o777) == (b"new", 0o600)
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_output(Path("pipe"), b"new")
        assert reader.read() == b"new"
    with pytest.raises(UserError, match="is a folder"):
        write_output(Path(), b"new", force=True)
