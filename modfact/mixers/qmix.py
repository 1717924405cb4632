"""QMIX (Rashid et al. 2018)."""

import torch
from torch import Tensor
from torch.nn.functional import elu

from modfact.kernels.qmix import loops_fit, qmix
from modfact.mixers.base import Mixer, Shape, mlp, weights_of
from modfact.mixers.rows import Rows


class QMIX(Mixer):
    """A network that rises with every utility, whose weights come from the state."""

    consistent = True

    def __init__(self, shape: Shape, embedding: int = 32, hidden: int = 64) -> None:
        super().__init__(shape)
        # The first layers of the four hypernetworks, side by side. The last has no other.
        self.widths = [hidden, hidden, embedding, embedding]
        self.from_state = mlp(shape.state, sum(self.widths))
        self.first_weights = mlp(hidden, shape.members * embedding)
        self.second_weights = mlp(hidden, embedding)
        self.second_bias = mlp(embedding, 1)

    def forward(self, rows: Rows) -> Tensor:
        state, chosen = rows.state, rows.chosen
        layers = self.from_state, self.first_weights, self.second_weights, self.second_bias
        if loops_fit(chosen, state, self.widths, parameters := weights_of(layers)):
            return qmix(chosen, state, self.widths, parameters)
        first, second, last, first_bias = self.from_state(state).split(self.widths, -1)
        weights = self.first_weights(first.relu()).unflatten(-1, (self.shape.members, -1))
        hidden = elu((chosen[..., None] * weights.abs()).sum(-2) + first_bias)
        mixed = torch.linalg.vecdot(hidden, self.second_weights(second.relu()).abs())
        return mixed + self.second_bias(last.relu()).squeeze(-1)
