"""Train a backbone as an ordinary classifier of the base classes."""

import math
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmark.backbones.augment import random_view
from benchmark.backbones.encoder import Encoder
from benchmark.backbones.pixels import Pixels
from benchmark.backbones.recipe import Recipe
from benchmark.compute import current, generator, on_device, seeded
from benchmark.data.catalog import Groups
from benchmark.progress import track
from benchmark.storage.digest import random_stream
from benchmark.storage.weights import Checkpoint, Weights


class _Objective(nn.Module):
    def __init__(self, encoder: Encoder, dim: int, classes: int) -> None:
        super().__init__()
        self.encoder, self.recipe = encoder, encoder.recipe
        self.head = nn.Linear(dim, classes)
        self.turns = nn.Linear(dim, 4)
        self.log_scale = nn.Parameter(torch.tensor(10.0).log())

    def forward(self, images: Tensor, labels: Tensor) -> Tensor:
        recipe, count = self.recipe, len(images)
        if recipe.rotation:
            # A quarter of the batch again, in turned copies: most of the gain for a quarter more work.
            parts = images[: max(count // 4, 1)].tensor_split(4)
            images = torch.cat([images, *(part.rot90(turn, (2, 3)) for turn, part in enumerate(parts))])
        features, turned = self.encoder(images).tensor_split([count])
        if recipe.head == "cosine":
            scores = self.log_scale.exp() * features @ functional.normalize(self.head.weight, dim=1).T
        else:
            scores = self.head(features)
        loss = functional.cross_entropy(scores, labels)
        if recipe.sgm or recipe.l2:
            # SGM is the squared gradient of the classifier's weights for one example: |p - y|² |x|².
            misfit = (scores.softmax(1) - functional.one_hot(labels, scores.shape[1])).square().sum(1)
            loss = loss + ((recipe.sgm * misfit + recipe.l2) * features.square().sum(1)).mean()
        if recipe.rotation:
            turns = torch.cat([labels.new_full([len(part)], turn) for turn, part in enumerate(parts)])
            scale = self.log_scale.exp() if recipe.head == "cosine" else 1.0
            loss = loss + recipe.rotation * functional.cross_entropy(self.turns(scale * turned), turns)
        return loss


def _rate(recipe: Recipe, done: float) -> float:
    """The learning rate when the share `done` of training is over."""
    if recipe.schedule == "steps":
        return recipe.rate * 0.1 ** int(3 * done)
    return recipe.rate * min(1, 0.1 + done * 30) * (1 + math.cos(math.pi * done)) / 2


def pretrain(
    encoder: Encoder,
    dim: int,
    pixels: Pixels,
    groups: Groups,
    checkpoint_path: Path,
    on_step: Callable[[int], None],
) -> Weights:
    """Every draw depends on the seed and the step alone, so a resumed run ends as an unbroken one does.

    `on_step` is told how many steps remain.
    """
    recipe, device = encoder.recipe, current().device
    with seeded("backbone head", recipe.seed):
        objective = _Objective(encoder, dim, len(groups.sizes)).to(device).train()
    decayed = [value for value in objective.parameters() if value is not objective.log_scale]
    optimiser = torch.optim.SGD(decayed, recipe.rate, momentum=0.9, weight_decay=recipe.weight_decay, nesterov=True)
    optimiser.add_param_group({"params": [objective.log_scale], "weight_decay": 0.0})
    checkpoint = Checkpoint(checkpoint_path, objective, optimiser)
    restored = checkpoint.restore()
    first = restored.notes["step"] if restored else 0
    batch = min(recipe.batch, len(groups.rows))
    per_epoch = len(groups.rows) // batch
    steps = recipe.epochs * per_epoch
    if steps:
        pixels.ensure(groups.rows)
    for step in track(range(first, steps), "backbone"):
        epoch, place = divmod(step, per_epoch)
        if place == 0 or step == first:
            order = random_stream("backbone order", recipe.seed, epoch).permutation(len(groups.rows))
        chosen = order[place * batch : (place + 1) * batch]
        images = random_view(pixels.take(groups.rows[chosen]), recipe, generator("view", recipe.seed, step))
        for group in optimiser.param_groups:
            group["lr"] = _rate(recipe, step / steps)
        optimiser.zero_grad()
        objective(images, on_device(groups.labels[chosen])).backward()
        optimiser.step()
        checkpoint.save_if_due(Weights({}, {"step": step + 1}))
        on_step(steps - step - 1)
    return Weights.of(encoder)
