"""A pretrained model's pixels are those of torchvision's transforms, for any shape of picture."""

import io
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision.transforms import functional

from benchmark.core.recipe import Resize
from benchmark.data.decode import decode, resized


def noise(width, height):
    return Image.fromarray(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))


def by_torchvision(picture, side, fitted):
    return np.asarray(functional.center_crop(functional.resize(picture, fitted, Image.Resampling.BICUBIC), side), int)


@given(st.integers(2, 120), st.integers(2, 120), st.integers(16, 24), st.integers(0, 5))
def test_a_crop_is_exact(width, height, side, border):
    picture = noise(width, height)
    ours = resized(picture, side, "crop", side + border, Resize("bicubic"))
    assert (np.asarray(ours) == by_torchvision(picture, side, side + border)).all()


@pytest.mark.parametrize("size", [(2, 700), (701, 3)])
def test_a_thin_strip_is_not_enlarged_whole_but_gives_the_same_square(size):
    ours = resized(noise(*size), 16, "crop", 18, Resize("bicubic"))
    assert np.abs(np.asarray(ours) - by_torchvision(noise(*size), 16, 18)).mean() < 1


@pytest.mark.parametrize("size", [(1003, 757), (1008, 760), (1800, 2400)])
def test_a_large_jpeg_is_within_a_grey_level(size):
    noise(20, 20).resize(size, Image.Resampling.BICUBIC).save(file := io.BytesIO(), "JPEG")
    ours = decode(SimpleNamespace(open=lambda _: Image.open(file)), 0, 64, "crop", False, (72, Resize("bicubic")))
    assert np.abs(ours - by_torchvision(Image.open(file), 64, 72)).mean() < 1
