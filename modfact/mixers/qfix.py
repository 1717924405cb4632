"""Q+FIX (Baisero et al. 2025)."""

import torch
from torch import Tensor

from modfact.mixers.base import Mixer, Shape, mlp
from modfact.mixers.rows import Rows


class QFIX(Mixer):
    """VDN, with its advantage rescaled by a positive weight that sees the joint action."""

    consistent = True

    def __init__(self, shape: Shape, hidden: int = 64) -> None:
        super().__init__(shape)
        self.weight = mlp(shape.state + shape.members * shape.actions, hidden, 1)
        self.bias = mlp(shape.state, hidden, 1)

    def forward(self, rows: Rows) -> Tensor:
        total = rows.chosen.sum(-1)
        advantage = (total - rows.best.sum(-1)).detach()
        raw = self.weight(torch.cat([rows.state, rows.one_hot.flatten(-2)], -1)).squeeze(-1)
        weight = (raw + 1).abs() - 1 + 1e-10
        return total + weight * advantage + self.bias(rows.state).squeeze(-1)
