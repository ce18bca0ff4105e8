"""Jordan et al.'s Muon (2024), for convolutions: momentum whose singular values are all brought near 1.

`torch.optim.Muon` takes only matrices, and always works in bfloat16. Where that is emulated, it costs more
than the rest of a step.
"""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from benchmark.runtime.compute import current

_MOMENTUM = 0.9


class Muon(torch.optim.Optimizer):
    def __init__(self, kernels: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(kernels, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for kernel in group["params"]:
            if not self.state[kernel]:
                self.state[kernel]["momentum"] = torch.zeros_like(kernel)
            momentum = self.state[kernel]["momentum"].lerp_(kernel.grad, 1 - _MOMENTUM)
            ahead = kernel.grad.lerp(momentum, _MOMENTUM).movedim(1, -1)
            direction = _orthogonalised(ahead.flatten(1))
            rate = group["lr"] * math.sqrt(max(1, direction.shape[0] / direction.shape[1]))
            kernel.mul_(1 - group["lr"] * group["weight_decay"])
            kernel.movedim(1, -1).add_(direction.reshape(ahead.shape), alpha=-rate)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """By five steps of the quintic Newton-Schulz iteration."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    matrix = matrix.to(current().reduced_type)
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(5):
        square = matrix @ matrix.T
        matrix = matrix.addmm(square.addmm(square, square, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix
