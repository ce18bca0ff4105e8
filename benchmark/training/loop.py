"""The one meta-training loop, for frozen features and end to end."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmark.core.method import Training
from benchmark.core.model import Model
from benchmark.core.stage import Stage
from benchmark.errors import UserError
from benchmark.protocols.curriculum import Curriculum
from benchmark.protocols.episodes import Episodes
from benchmark.runtime.compute import current, generator, on_device, seeded
from benchmark.runtime.digest import random_stream
from benchmark.runtime.progress import bar
from benchmark.runtime.stopwatch import Stopwatch
from benchmark.storage.weights import Checkpoint, Weights
from benchmark.training.episodes import training_episodes

META_TRAINING = Stage("meta-training", 1)
_GRADIENT_NORM = 10.0
_LOSS = "summed loss"


def meta_train(
    model: Model,
    training: Training,
    curriculum: Curriculum,
    scores_of: Callable[[Episodes, torch.Generator], Tensor],
    validate: Callable[[], float],
    checkpoint_path: Path,
) -> Weights:
    """The weights that scored best on validation classes; those before the first step compete too.

    Every draw depends on the seed and the step alone, so a resumed run ends as an unbroken one does.
    """
    seed, optimiser = curriculum.seed, _optimiser(model, training)
    checkpoint = Checkpoint(checkpoint_path, model, optimiser)
    start = {"step": 0, "kept": 0, "scores": {}, "losses": {}, "seconds": {}}
    saved = checkpoint.restore() or Weights({_LOSS: torch.zeros(())}, start)
    best, notes, stopwatch = dict(saved.tensors), dict(saved.notes), Stopwatch(**saved.notes["seconds"])
    # Summed on the device, so that no step waits for its loss.
    summed_loss, checks = best.pop(_LOSS).to(current().device), _validation_steps(training)
    scores, losses = notes["scores"], notes["losses"]

    def end() -> int:
        """Where training stops unless validation improves. The bar runs to there, not to the far upper bound."""
        return checks[min(checks.index(notes["kept"]) + training.patience, len(checks) - 1)]

    with bar("meta-train, if it improves no more", end(), "steps", notes["step"]) as progress:
        for step in range(notes["step"], training.steps + 1):
            if step in checks:
                score = validate()
                if score > max(scores.values(), default=-1):
                    best, notes["kept"] = Weights.of(model).tensors, step
                scores[str(step)] = score
                if step:
                    loss = float(summed_loss) / (step - checks[checks.index(step) - 1])
                    if not math.isfinite(loss):
                        raise UserError(f"Its loss is not finite by step {step}. Lower training.rate.")
                    losses[str(step)], summed_loss = round(loss, 4), torch.zeros_like(summed_loss)
                    progress.total = end()
                    progress.set_postfix_str(f"loss {loss:.3f}, validation {score:.1f}", refresh=False)
                else:
                    # The first validation also reads its features, which says nothing of the steps' pace.
                    progress.unpause()
                if step == end():
                    break
            rng = random_stream("training", seed, step)
            episodes = training_episodes(curriculum.rows, curriculum.families, training, rng)
            model.train()
            with seeded("layers", seed, step):
                logits = scores_of(episodes, generator("training", seed, step))
            objective = functional.cross_entropy(logits.flatten(0, 1), on_device(episodes.labels).flatten())
            optimiser.zero_grad()
            objective.backward()
            nn.utils.clip_grad_norm_(model.parameters(), _GRADIENT_NORM)
            optimiser.step()
            summed_loss += objective.detach()
            notes |= {"step": step + 1, "seconds": stopwatch.read().model_dump()}
            checkpoint.save_if_due(Weights(best | {_LOSS: summed_loss}, notes))
            progress.update()
    return Weights(best, notes | {"seconds": stopwatch.read().model_dump()})


def _validation_steps(training: Training) -> list[int]:
    """The gaps widen, so that a long training is not stopped by a short plateau or slowed by validating."""
    steps = [0]
    while steps[-1] < training.steps:
        steps.append(min(steps[-1] + max(training.validate_every, steps[-1] // 8), training.steps))
    return steps


def _optimiser(model: Model, training: Training) -> torch.optim.Optimizer:
    groups: dict[str, dict[str, Any]] = {
        "encoder": {"params": [], "lr": training.backbone_rate},
        "learner": {"params": [], "lr": training.rate},
        "hallucinator": {"params": [], "lr": training.hallucinator_rate},
        "scalars": {"params": [], "lr": training.scalar_rate, "weight_decay": 0.0},
    }
    for name, parameter in model.named_parameters():
        if parameter.requires_grad:
            groups[name.partition(".")[0] if parameter.dim() else "scalars"]["params"].append(parameter)
    return torch.optim.AdamW(list(groups.values()), weight_decay=training.weight_decay, fused=True)
