"""QTRAN-alt (Son et al. 2019)."""

import torch
from torch import Tensor

from modfact.mixers.base import Mixer, Shape, mlp
from modfact.mixers.qtran import pool_scale
from modfact.mixers.rows import Rows


class QTRANAlt(Mixer):
    """A critic for each member, which values all its actions against the others' fixed ones."""

    def __init__(
        self, shape: Shape, hidden: int = 64, opt_weight: float = 1.0, nopt_weight: float = 1.0
    ) -> None:
        super().__init__(shape)
        self.encoder = mlp(shape.features + shape.actions, hidden, hidden)
        self.from_state = mlp(shape.state, hidden)
        self.from_member = mlp(shape.features + hidden, hidden)
        self.head = mlp(hidden, hidden, shape.actions)
        self.offset = mlp(shape.state, hidden, hidden, 1)
        self.opt_weight, self.nopt_weight = opt_weight, nopt_weight

    def counterfactuals(self, rows: Rows) -> Tensor:
        """[..., members, actions] the joint value if that member alone took that action."""

        def compute() -> Tensor:
            encoded = rows.encode(self.encoder)
            others = (encoded.sum(-2, keepdim=True) - encoded) * pool_scale(self.shape)
            own = self.from_member(torch.cat([rows.features, others], -1))
            return self.head((own + self.from_state(rows.state)[..., None, :]).relu())

        return rows.once((self, rows.actions), compute)

    def heads(self, rows: Rows) -> Tensor:
        """[..., members] each member's critic, at the joint action."""
        return self.counterfactuals(rows).gather(-1, rows.actions[..., None]).squeeze(-1)

    def forward(self, rows: Rows) -> Tensor:
        return _mean_over_members(rows, self.heads(rows))

    def penalty(self, rows: Rows, value: Tensor) -> Tensor:
        offset, chosen = self.offset(rows.state), rows.chosen
        # The heads' mean squared TD error is that of their mean, plus their variance.
        spread = (self.heads(rows) - value[..., None]).square()
        with torch.no_grad():
            greedy_heads = self.heads(rows.with_actions(rows.greedy))
        at_greedy = rows.best.sum(-1, keepdim=True) + offset - greedy_heads
        rest = chosen.sum(-1, keepdim=True) - chosen + offset
        gaps = rows.utilities + rest[..., None] - self.counterfactuals(rows).detach()
        least = torch.where(rows.available, gaps, torch.inf).amin(-1)
        losses = spread + self.opt_weight * at_greedy.square() + self.nopt_weight * least.square()
        return _mean_over_members(rows, losses)


def _mean_over_members(rows: Rows, values: Tensor) -> Tensor:
    return rows.mask(values).sum(-1) / rows.present.sum(-1).clamp(min=1)
