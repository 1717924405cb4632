"""QMIX (Rashid et al. 2018)."""

import torch
from torch import Tensor
from torch.nn.functional import elu

from modfact.mixers.base import Mixer, Shape, mlp
from modfact.mixers.monotonic import mix
from modfact.mixers.rows import Rows


class QMIX(Mixer):
    """A network that rises with every utility, whose weights come from the state."""

    consistent = True

    def __init__(self, shape: Shape, embedding: int = 32, hidden: int = 64) -> None:
        super().__init__(shape)
        self.first_weights = mlp(shape.state, hidden, shape.members * embedding)
        self.first_bias = mlp(shape.state, embedding)
        self.second_weights = mlp(shape.state, hidden, embedding)
        self.second_bias = mlp(shape.state, embedding, 1)

    def forward(self, rows: Rows) -> Tensor:
        state, chosen = rows.state, rows.chosen
        weights = self.first_weights(state).unflatten(-1, (chosen.shape[-1], -1))
        hidden = elu(mix(chosen, weights) + self.first_bias(state))
        mixed = torch.linalg.vecdot(hidden, self.second_weights(state).abs())
        return mixed + self.second_bias(state).squeeze(-1)
