"""From files to features: ours first, then a plain float32 torchvision loop with a DataLoader."""

import shutil

import numpy as np
import pytest
import torch
from torch.nn import functional as F
from torch.utils.data import DataLoader
from torchvision import transforms
from torchvision.datasets import ImageFolder
from torchvision.models.resnet import BasicBlock, ResNet
from workloads import write_photos

from benchmark import Recipe
from benchmark.backbones import architectures
from benchmark.backbones.encoder import Encoder
from benchmark.backbones.features import embed
from benchmark.backbones.pixels import Pixels
from benchmark.backbones.pretrain import pretrain
from benchmark.core.groups import Groups
from benchmark.data.files import ImageFiles, content_digest, list_folders, list_images
from benchmark.runtime.compute import current
from benchmark.storage.cache import Cache

pytestmark = pytest.mark.usefixtures("tuned")
# The files' size, how many there are of each of eight classes, and the recipe: Tiny ImageNet's and ImageNet's.
SIZES = {
    64: ((64, 64), 256, Recipe(size=64, epochs=2)),
    224: ((500, 375), 32, Recipe(size=224, centre=0.875, epochs=2, batch=64)),
}


@pytest.fixture(scope="module", params=SIZES)
def photos(request, tmp_path_factory):
    size, each, recipe = SIZES[request.param]
    return write_photos(tmp_path_factory.mktemp("photos") / "all", 8, each, size), 8 * each, recipe


def index(folder):
    return ImageFiles([list_images(each) for each in list_folders(folder)])


def fresh_pixels(folder, recipe, tmp_path):
    shutil.rmtree(tmp_path / "cache", ignore_errors=True)
    return Pixels(index(folder), "photos", recipe, Cache(tmp_path / "cache"))


def plain(folder, *steps, **options):
    data = ImageFolder(folder, transforms.Compose([*steps, transforms.ToTensor(), transforms.Normalize(0.45, 0.25)]))
    return DataLoader(data, **options), ResNet(BasicBlock, [1, 1, 1, 1], num_classes=8).to(current().device)


def test_index_a_file(measure, photos, tmp_path):
    folder, count, _ = photos
    assert measure(lambda: content_digest(index(folder).paths, Cache(tmp_path)), count, rounds=1, warm=False)


def test_decode_an_image(measure, photos, tmp_path):
    folder, count, recipe = photos
    assert len(measure(lambda: fresh_pixels(folder, recipe, tmp_path).take(np.arange(count)), count)) == count


@pytest.mark.parametrize("who", ["ours", "torchvision"])
def test_extract_with_resnet10(measure, photos, who, tmp_path):
    folder, count, recipe = photos
    encoder = Encoder(architectures.build("resnet10", recipe)[0], recipe).to(current().device).eval()
    loader, network = plain(folder, transforms.Resize(recipe.side), transforms.CenterCrop(recipe.size), batch_size=64)

    @torch.no_grad()
    def extract():
        if who == "ours":
            return embed(encoder, fresh_pixels(folder, recipe, tmp_path).take, np.arange(count)).cpu()
        return torch.cat([network.eval()(images.to(current().device)) for images, _ in loader]).cpu()

    assert len(measure(extract, count, group=f"extract {recipe.size}", rounds=2)) == count


@pytest.mark.parametrize("who", ["ours", "torchvision"])
def test_train_resnet10(measure, photos, who, tmp_path):
    """Two epochs, decoding included."""
    folder, count, recipe = photos

    def ours():
        groups = Groups(np.arange(count), np.full(8, count // 8))
        encoder = Encoder(architectures.build("resnet10", recipe)[0], recipe)
        return pretrain(encoder, 512, fresh_pixels(folder, recipe, tmp_path), groups, tmp_path / "saved")

    def torchvision():
        steps = (transforms.RandomResizedCrop(recipe.size), transforms.ColorJitter(0.25, 0, 0.3))
        loader, network = plain(
            folder, *steps, transforms.RandomHorizontalFlip(), batch_size=recipe.batch, shuffle=True
        )
        optimiser = torch.optim.SGD(network.parameters(), 0.1, momentum=0.9, weight_decay=5e-4)
        for images, labels in (batch for _ in range(recipe.epochs) for batch in loader):
            optimiser.zero_grad()
            F.cross_entropy(network(images.to(current().device)), labels.to(current().device)).backward()
            optimiser.step()
        return network

    work = ours if who == "ours" else torchvision
    assert measure(work, count * recipe.epochs, group=f"train {recipe.size}", rounds=1, warm=who == "ours")
