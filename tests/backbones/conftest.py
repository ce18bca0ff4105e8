"""Pictures of awkward shapes, and tiny models saved as each library saves them."""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from helpers import shaken
from PIL import Image

from benchmark.backbones.features import Extracted
from benchmark.backbones.pretrained import load_pretrained
from benchmark.core.recipe import Recipe
from benchmark.data.catalog import Catalog, Images
from benchmark.storage.cache import Cache


class _Files(Images):
    def __init__(self, paths):
        self.paths = paths

    def name(self, row):
        return str(self.paths[row])

    def open(self, row):
        return Image.open(self.paths[row])


@pytest.fixture(scope="session")
def picture_files(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("pictures"), np.random.default_rng(0)
    for number, size in enumerate([(701, 500), (333, 517), (64, 64), (257, 230)]):
        coarse = Image.fromarray(rng.integers(0, 256, (30, 30, 3), np.uint8))
        coarse.resize(size, Image.Resampling.BICUBIC).save(folder / f"{number}.jpg")
    return sorted(folder.iterdir())


@pytest.fixture(scope="session")
def pictures(picture_files):
    return [Image.open(path).convert("RGB") for path in picture_files]


@pytest.fixture
def pretrained():
    return lambda name, recipe=None, **given: load_pretrained(str(name), recipe or Recipe(), given, Cache.at())


@pytest.fixture
def features_of(picture_files):
    """From the files, through the cache, as a run gets them."""

    def features(backbone):
        catalog = Catalog("pictures", ("a",), np.array([len(picture_files)]), _Files(picture_files), "pictures")
        return Extracted(catalog, backbone, Cache.at()).take(np.arange(len(picture_files)))

    return features


@pytest.fixture
def timm_folder():
    def save(architecture="test_resnet", arguments=None, **published):
        import timm

        torch.manual_seed(0)
        network = shaken(timm.create_model(architecture, **arguments or {}), 0.02).eval()
        network.pretrained_cfg |= published
        timm.models.save_for_hf(network, "timm model", safe_serialization=True)
        # Recent versions spell out their defaults, which the published models leave open.
        config = Path("timm model/config.json")
        config.write_text(json.dumps(json.loads(config.read_text()) | {"model_args": arguments or {}}))
        return config.parent, network

    return save


@pytest.fixture
def clip_folder():
    def save(vision=None, **preparation):
        open_clip = pytest.importorskip("open_clip")
        design = {
            "embed_dim": 8,
            "quick_gelu": True,
            "vision_cfg": {"image_size": 32, "layers": 2, "width": 16, "head_width": 8, "patch_size": 8}
            | (vision or {}),
            "text_cfg": {"context_length": 16, "vocab_size": 49408, "width": 8, "heads": 2, "layers": 2},
        }
        torch.manual_seed(0)
        (folder := Path("clip model")).mkdir()
        (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": design, "preprocess_cfg": preparation}))
        state = shaken(open_clip.CLIP(**design)).state_dict()
        safetensors.torch.save_file(state, folder / "open_clip_model.safetensors")
        return folder

    return save
