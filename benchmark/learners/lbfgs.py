"""L-BFGS for a batch of separate convex problems.

torch's own treats the batch as one problem, so each episode's answer would depend on the others.
"""

from collections.abc import Callable

import torch
from torch import Tensor

_HISTORY = 8
_LEAST_STEP = 1e-2
# How far rounding in reduced precision may move a loss.
_LOSS_NOISE = 1e-3


def _dot(a: Tensor, b: Tensor) -> Tensor:
    products: Tensor = torch.linalg.vecdot(a.flatten(1), b.flatten(1))
    return products[:, None, None]


def minimise(
    objective: Callable[[Tensor], tuple[Tensor, Tensor]], start: Tensor, most: int, tolerance: float
) -> Tensor:
    """`objective` maps [problems, m, n] to losses [problems, 1, 1] and gradients; it is called `most` times at most.

    A problem is left alone once its next step promises to gain less than `tolerance`.
    """
    position, (loss, gradient) = start, objective(start)
    history: list[tuple[Tensor, Tensor, Tensor]] = []
    size, scale, done = torch.ones_like(loss), torch.ones_like(loss), torch.zeros_like(loss, dtype=torch.bool)
    for _ in range(most):
        direction, weights = -gradient, []
        for moved, turned, inverse in reversed(history):
            weights.append(inverse * _dot(moved, direction))
            direction.addcmul_(weights[-1], turned, value=-1)
        direction *= scale
        for (moved, turned, inverse), weight in zip(history, reversed(weights), strict=True):
            direction.addcmul_(weight - inverse * _dot(turned, direction), moved)
        done |= (-_dot(gradient, direction) < 2 * tolerance) | (size < _LEAST_STEP)
        if done.all():
            break
        moved = direction * (size * ~done)
        new_loss, new_gradient = objective(position + moved)
        # A step that is refused still shows the curvature along it, so there is no separate line search.
        turned = new_gradient - gradient
        curvature = _dot(moved, turned)
        usable = curvature > 0
        history = [*history[1 - _HISTORY :], (moved, turned, torch.where(usable, 1 / curvature, 0))]
        scale = torch.where(usable, curvature / _dot(turned, turned), scale)
        # Near the minimum a step gains less than rounding hides, but the slopes at its ends still show the gain.
        downhill = _dot(gradient + new_gradient, moved) < 0
        better = torch.where((new_loss - loss).abs() < _LOSS_NOISE, downhill, new_loss < loss)
        position = position + moved * better
        loss, gradient = torch.where(better, new_loss, loss), gradient + turned * better
        size = torch.where(better, 1, size / 2)
    return position
