"""The `table` mixer: a critic that lists every joint action of a small subteam."""

import torch
from torch import Tensor

from modfact.errors import ModfactError
from modfact.mixers.base import Mixer, Shape, mlp
from modfact.mixers.rows import Rows, best_available

MAX_JOINT_ACTIONS = 4096


def joint_actions(shape: Shape) -> Tensor:
    """[actions ** members, members] every joint action, the last member changing fastest."""
    choices = torch.cartesian_prod(*[torch.arange(shape.actions)] * shape.members)
    return choices.view(-1, shape.members)


class Table(Mixer):
    """Takes the exact maximum over a subteam's joint actions, and teaches it to the members."""

    joint: Tensor
    place: Tensor
    holds: Tensor

    def __init__(self, shape: Shape, hidden: int = 64) -> None:
        super().__init__(shape)
        if shape.actions**shape.members > MAX_JOINT_ACTIONS:
            raise ModfactError(
                f"The table mixer lists at most {MAX_JOINT_ACTIONS:,} joint actions, but a subteam "
                f"of {shape.members} agents with up to {shape.actions} actions has "
                f"{shape.actions}^{shape.members}. Lower max_size, or use mixer='qtran'."
            )
        joint = joint_actions(shape)
        holds = torch.nn.functional.one_hot(joint, shape.actions).flatten(1).T.float()
        place = shape.actions ** torch.arange(shape.members - 1, -1, -1)
        self.register_buffer("joint", joint, persistent=False)
        self.register_buffer("place", place, persistent=False)
        self.register_buffer("holds", holds, persistent=False)
        inputs = shape.state + shape.members * shape.features
        # Outputs: a state value, a term for each member's action, and one for each joint action.
        # The first two let a joint action that is seldom tried learn from its neighbours.
        self.critic = mlp(inputs, hidden, hidden, 1 + sum(holds.shape))

    def table(self, rows: Rows) -> Tensor:
        """[..., joint actions] the critic's values."""

        def compute() -> Tensor:
            outputs = self.critic(torch.cat([rows.state, rows.features.flatten(-2)], -1))
            base, single, joint = outputs.split([1, *self.holds.shape], -1)
            return base + single @ self.holds + joint

        return rows.once(self, compute)

    def forward(self, rows: Rows) -> Tensor:
        place = (rows.mask(rows.actions).long() * self.place).sum(-1, keepdim=True)
        return self.table(rows).gather(-1, place).squeeze(-1)

    def choose(self, rows: Rows) -> Tensor:
        legal = rows.available.flatten(-2).float() @ self.holds == self.shape.members
        return self.joint[best_available(self.table(rows).detach(), legal)]

    def penalty(self, rows: Rows, value: Tensor) -> Tensor:
        """Each utility learns what its action costs while the others play the best joint action."""
        best = self.choose(rows)
        centre = (best * self.place).sum(-1, keepdim=True)
        moves = torch.arange(self.shape.actions, device=best.device) - best[..., None]
        places = centre[..., None] + moves * self.place[:, None]
        table = self.table(rows).detach()
        costs = table.gather(-1, places.flatten(-2)) - table.gather(-1, centre)
        errors = (rows.utilities - costs.view(places.shape)).square() * rows.available
        return errors.sum((-2, -1)) / self.shape.actions
