"""QTRAN-base (Son et al. 2019)."""

import torch
from torch import Tensor, nn

from modfact.mixers.base import Mixer, Shape, mlp
from modfact.mixers.rows import Rows


def pool_scale(shape: Shape) -> float:
    """Keeps the summed encodings of a large subteam from swamping the state."""
    return min(1.0, 4 / shape.members)


def _amplify(network: nn.Module, columns: slice, active: int) -> None:
    """Start some inputs' weights as if the layer had only those, `active` of them nonzero.

    Otherwise they are lost among the features, and a large team may never learn a joint effect.
    """
    weight = next(network.parameters()).detach()
    weight[:, columns] *= (weight.shape[1] / max(active, 1)) ** 0.5


class JointCritic(Mixer):
    """An unconstrained value of the state and the members' pooled features and actions."""

    def __init__(self, shape: Shape, hidden: int = 64) -> None:
        super().__init__(shape)
        self.encoder = mlp(shape.features + shape.actions, hidden, hidden)
        self.head = mlp(shape.state + hidden, hidden, hidden, 1)
        _amplify(self.encoder, slice(shape.features, None), 1)
        _amplify(self.head, slice(shape.state), shape.state)

    def forward(self, rows: Rows) -> Tensor:
        pooled = rows.pool(self.encoder) * pool_scale(self.shape)
        return self.head(torch.cat([rows.state, pooled], -1)).squeeze(-1)


class QTRAN(JointCritic):
    """A joint critic, and two penalties that make the sum of utilities share its best action."""

    def __init__(
        self,
        shape: Shape,
        hidden: int = 64,
        opt_weight: float = 1.0,
        nopt_weight: float | None = None,
    ) -> None:
        super().__init__(shape, hidden)
        self.offset = mlp(shape.state, hidden, hidden, 1)
        if nopt_weight is None:
            # More weight leaves a local optimum sooner, but slows learning over longer episodes.
            nopt_weight = 20.0 if shape.one_step else 10.0
        self.opt_weight, self.nopt_weight = opt_weight, nopt_weight

    def penalty(self, rows: Rows, value: Tensor) -> Tensor:
        offset = self.offset(rows.state).squeeze(-1)
        with torch.no_grad():
            greedy_value = self(rows.with_actions(rows.greedy))
        at_greedy = rows.best.sum(-1) + offset - greedy_value
        below = (rows.chosen.sum(-1) + offset - value.detach()).clamp(max=0)
        return self.opt_weight * at_greedy.square() + self.nopt_weight * below.square()
