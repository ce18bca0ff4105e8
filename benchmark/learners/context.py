"""The contextual embeddings of matching networks; equations 7 and 8 of Wang et al. (2018).

Both add an LSTM's output to their input. The LSTMs' candidate gates start at zero, which makes that output
zero: an untrained network matches the features as they are.
"""

from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn import functional

from benchmark.learners.layers import Scale, lstm_step
from benchmark.runtime.compute import has_bfloat16, reduced


def _silence(lstm: nn.Module) -> None:
    with torch.no_grad():
        for parameter in lstm.parameters():
            parameter.chunk(4)[2].zero_()


class SupportContext(nn.Module):
    """g = x + forward output + backward output, over the whole support set as one sequence."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(dim, dim, batch_first=True, bidirectional=True)
        _silence(self.lstm)

    def forward(self, x: Tensor) -> Tensor:
        # On a CPU the LSTM's backward pass is slower in bfloat16 than in float32, on long sequences many times so.
        # A CPU that only emulates bfloat16 has no such LSTM at all.
        with nullcontext() if x.is_cpu and (torch.is_grad_enabled() or not has_bfloat16(x.device)) else reduced():
            forwards, backwards = self.lstm(x)[0].chunk(2, dim=-1)
        embedded: Tensor = x + forwards + backwards
        return embedded


class QueryContext(nn.Module):
    """The attention LSTM: read from the memory, feed [x, read-out] to the cell, add x; and again."""

    def __init__(self, dim: int, steps: int) -> None:
        super().__init__()
        self.steps = steps
        self.cell = nn.LSTMCell(2 * dim, dim)
        self.focus = Scale(dim**-0.5)
        _silence(self.cell)

    def forward(self, x: Tensor, memory: Tensor, log_weights: Tensor) -> Tensor:
        """A memory row with weight w is attended to as w copies of it would be."""
        from_query, from_read_out = self.cell.weight_ih.chunk(2, dim=1)
        with reduced():
            # The query's share of the gates is the same in every step.
            constant = functional.linear(x, from_query, self.cell.bias_ih + self.cell.bias_hh)
            recurrent = torch.cat([from_read_out, self.cell.weight_hh], dim=1).to(constant.dtype)
            # Centring the keys changes no softmax, and keeps the products small enough for bfloat16.
            keys = self.focus(memory - memory.mean(1, keepdim=True)).to(constant.dtype).mT
            values, hidden, cell = memory.to(constant.dtype), x, torch.zeros_like(x, dtype=constant.dtype)
            for _ in range(self.steps):
                state = hidden.to(constant.dtype)
                read_out = torch.baddbmm(log_weights, state, keys).softmax(-1) @ values
                gates = constant + functional.linear(torch.cat([read_out, state], dim=-1), recurrent)
                output, cell = lstm_step(gates, cell)
                hidden = x + output
        return hidden
