"""Train a backbone as an ordinary classifier of the base classes."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmark.backbones.augment import random_view
from benchmark.backbones.encoder import Encoder
from benchmark.backbones.optimisers import Descent
from benchmark.backbones.pixels import Pixels
from benchmark.core.groups import Groups
from benchmark.runtime.compute import current, generator, on_device, seeded
from benchmark.runtime.digest import random_stream
from benchmark.runtime.progress import track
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
            # Turning only a share of the batch brings most of the gain.
            copies = recipe.turn == "copies"
            upright, chosen = (images, images[: max(count // 4, 1)]) if copies else images.chunk(2)
            parts = chosen.tensor_split(4)
            images = torch.cat([upright, *(part.rot90(turn, (2, 3)) for turn, part in enumerate(parts))])
        encoded = self.encoder(images)
        features = encoded[:count]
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
            guesses = self.turns(scale * encoded[len(upright) :])
            loss = loss + recipe.rotation * functional.cross_entropy(guesses, turns)
        return loss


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
    descent = Descent(objective.parameters(), recipe)
    checkpoint = Checkpoint(checkpoint_path, objective, *descent.optimisers)
    restored = checkpoint.restore()
    first = restored.notes["step"] if restored else 0
    batch = min(recipe.batch, len(groups.rows))
    per_epoch = len(groups.rows) // batch
    steps = recipe.epochs * per_epoch
    stages = [replace(recipe, size=size) for size in recipe.train_sizes or [recipe.size]]
    if steps:
        pixels.ensure(groups.rows)
    for step in track(range(first, steps), "backbone"):
        epoch, place = divmod(step, per_epoch)
        if place == 0 or step == first:
            order = random_stream("backbone order", recipe.seed, epoch).permutation(len(groups.rows))
        chosen = order[place * batch : (place + 1) * batch]
        encoder.recipe = stage = stages[step * len(stages) // steps]
        images = random_view(pixels.take(groups.rows[chosen]), stage, generator("view", recipe.seed, step))
        objective.zero_grad()
        objective(images, on_device(groups.labels[chosen])).backward()
        descent.step(step / steps)
        checkpoint.save_if_due(Weights({}, {"step": step + 1}))
        on_step(steps - step - 1)
    encoder.recipe = recipe
    return Weights.of(encoder)
