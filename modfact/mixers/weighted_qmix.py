"""Weighted QMIX (Rashid et al. 2020)."""

import torch
from torch import Tensor

from modfact.mixers.base import Mixer, Shape, mlp
from modfact.mixers.qmix import QMIX
from modfact.mixers.rows import Rows


class WeightedQMIX(Mixer):
    """An unconstrained critic, and a QMIX that fits the promising joint actions most closely."""

    reads_targets = True

    def __init__(self, shape: Shape, hidden: int = 256, alpha: float = 0.1) -> None:
        super().__init__(shape)
        self.monotonic = QMIX(shape)
        self.own_utilities = mlp(shape.features, 64, shape.actions)
        self.critic = mlp(shape.state + shape.members, hidden, hidden, hidden, 1)
        self.state_value = mlp(shape.state, hidden, 1)
        self.alpha = alpha

    def forward(self, rows: Rows) -> Tensor:
        own = (self.own_utilities(rows.features) * rows.one_hot).sum(-1)
        joint = self.critic(torch.cat([rows.state, own], -1))
        return (joint + self.state_value(rows.state)).squeeze(-1)

    def penalty(self, rows: Rows, value: Tensor) -> Tensor:
        mixed = rows.each_step(self.monotonic(rows))
        weight = torch.where(self.matters(rows, mixed), 1.0, self.alpha)
        return weight * (mixed - rows.target).square()

    def matters(self, rows: Rows, mixed: Tensor) -> Tensor:
        """[...] bool: where the monotonic fit gets its full weight."""
        raise NotImplementedError


class OptimisticQMIX(WeightedQMIX):
    """Weighted QMIX that favours the joint actions it underestimates."""

    def matters(self, rows: Rows, mixed: Tensor) -> Tensor:
        return mixed < rows.target


class CentralQMIX(WeightedQMIX):
    """Weighted QMIX that favours the greedy joint action and those that beat it."""

    def matters(self, rows: Rows, mixed: Tensor) -> Tensor:
        is_greedy = ~rows.mask(rows.actions != rows.greedy).any(-1)
        return rows.each_step(is_greedy) | (rows.target > rows.lagged_best)
