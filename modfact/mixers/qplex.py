"""QPLEX (Wang et al. 2021)."""

import torch
from torch import Tensor

from modfact.mixers.base import Mixer, Shape, mlp
from modfact.mixers.rows import Rows


class QPLEX(Mixer):
    """The members' best utilities, plus advantages whose weights see the joint action."""

    consistent = True

    def __init__(self, shape: Shape, hidden: int = 64, heads: int = 4) -> None:
        super().__init__(shape)
        joint = shape.state + shape.members * shape.actions
        self.weights = mlp(shape.state, hidden, shape.members)
        self.biases = mlp(shape.state, hidden, shape.members)
        self.keys = mlp(shape.state, hidden, heads)
        self.state_gates = mlp(shape.state, hidden, heads * shape.members)
        self.action_gates = mlp(joint, hidden, heads * shape.members)

    def forward(self, rows: Rows) -> Tensor:
        state, chosen = rows.state, rows.chosen
        weights = self.weights(state).abs() + 1e-10
        advantages = (weights * (chosen - rows.best)).detach()
        joint = torch.cat([state, rows.one_hot.flatten(-2)], -1)
        gates = self.state_gates(state).sigmoid() * self.action_gates(joint).sigmoid()
        keys = self.keys(state).abs() + 1e-10
        importance = (keys[..., None] * gates.unflatten(-1, (-1, self.shape.members))).sum(-2)
        values = weights * chosen + rows.mask(self.biases(state))
        return (values + (importance - 1) * advantages).sum(-1)
