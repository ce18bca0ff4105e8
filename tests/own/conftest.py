"""Small data of a user's own, and ways to run on it."""

import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image


@pytest.fixture
def make_frame():
    def make(classes=15, size=20, dim=6, spread=1.0, seed=0, draw=0):
        """The classes depend on `seed`, and their examples on `draw` too."""
        labels = np.repeat(np.arange(classes), size)
        centres = np.random.default_rng(seed).normal(size=(classes, dim))
        values = centres[labels] + spread * np.random.default_rng([seed, draw, 1]).normal(size=(len(labels), dim))
        frame = pd.DataFrame(values.round(4), columns=[f"f{number}" for number in range(dim)])
        return frame.assign(label=[f"café {label:02d}" for label in labels])

    return make


@pytest.fixture
def table(make_frame):
    make_frame().to_csv("table.csv", index=False)
    return Path("table.csv")


@pytest.fixture(scope="session")
def make_photos():
    def make(root, classes=range(10), size=8, noise=60, draw=0):
        for number in classes:
            pattern = np.random.default_rng(number).integers(0, 255, (4, 4, 3))
            rng = np.random.default_rng([number, draw, 1])
            folder = Path(root) / f"c{number:02d}"
            folder.mkdir(parents=True)
            for index in range(size):
                pixels = (pattern + rng.normal(0, noise, pattern.shape)).clip(0, 255).astype(np.uint8)
                Image.fromarray(pixels).resize((16, 16)).save(folder / f"{index}.png")
        return Path(root)

    return make


@pytest.fixture
def plugin():
    def write(source, name="plugin.py"):
        head = (
            "import torch\nfrom benchmark import Learner, Method\nfrom benchmark.learners.nearest import NearestMean\n"
        )
        Path(name).write_text(head + textwrap.dedent(source))
        return Path(name)

    return write


@pytest.fixture
def run(cli, table):
    """`run` on the table, with few episodes."""
    return lambda *more: cli("run", "--dataset", "features", "--features", table, "--episodes", 20, "--shots", 1, *more)
