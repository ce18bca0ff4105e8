"""The one meta-training loop, for frozen features and end to end."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmark.core.groups import Ints
from benchmark.core.method import Training
from benchmark.core.model import Model
from benchmark.core.support import Support
from benchmark.protocols.protocol import Protocol
from benchmark.runtime.compute import generator, seeded
from benchmark.runtime.digest import random_stream
from benchmark.runtime.progress import log, track
from benchmark.runtime.stopwatch import Stopwatch
from benchmark.storage.weights import Checkpoint, Weights
from benchmark.training.episodes import training_episodes

_GRADIENT_NORM = 10.0


def meta_train(
    model: Model,
    training: Training,
    protocol: Protocol,
    take: Callable[[Ints, torch.Generator], Tensor],
    validate: Callable[[], float],
    checkpoint_path: Path,
) -> Weights:
    """The weights that scored best on validation classes; those before the first step compete too.

    Every draw depends on the seed and the step alone, so a resumed run ends as an unbroken one does.
    """
    seed, optimiser = protocol.job.seed, _optimiser(model, training)
    checkpoint = Checkpoint(checkpoint_path, model, optimiser)
    saved = checkpoint.restore() or Weights({}, {"step": 0, "kept": 0, "scores": {}, "seconds": {}})
    best, notes, stopwatch = saved.tensors, dict(saved.notes), Stopwatch(**saved.notes["seconds"])
    scores: dict[str, float] = notes["scores"]
    checks = _validation_steps(training)
    for step in track(range(notes["step"], training.steps + 1), "meta-train (at most)"):
        if step in checks:
            model.eval()
            with torch.no_grad():
                score = round(validate(), 3)
            log.debug("step %d: validation %.2f", step, score)
            if score > max(scores.values(), default=-1):
                best, notes["kept"] = Weights.of(model).tensors, step
            scores[str(step)] = score
            if step == training.steps or checks.index(step) - checks.index(notes["kept"]) >= training.patience:
                break
        rng = random_stream("training", seed, step)
        episodes = training_episodes(protocol.training_rows, protocol.training_families, training, rng)
        noise = generator("training", seed, step)
        model.train()
        with seeded("layers", seed, step):
            support = Support(take(episodes.support, noise), episodes.counts, episodes.base_classes)
            logits = model.fit(support, noise)(take(episodes.queries, noise))
        optimiser.zero_grad()
        functional.cross_entropy(logits.flatten(0, 1), support.on_device(episodes.labels).flatten()).backward()
        nn.utils.clip_grad_norm_(model.parameters(), _GRADIENT_NORM, foreach=True)
        optimiser.step()
        checkpoint.save_if_due(Weights(best, notes | {"step": step + 1, "seconds": stopwatch.read().model_dump()}))
    return Weights(best, {"kept": notes["kept"], "scores": scores, "seconds": stopwatch.read().model_dump()})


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
