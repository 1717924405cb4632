"""The two-step game of the QMIX paper, with its tables as parameters."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from modfact.envs.arrays import Array, filled, join, joined_rows, look_up
from modfact.envs.matrix_game import check_table
from modfact.envs.protocol import Frame, Spec
from modfact.envs.simulator import Outcome, Simulator, Term, numbered, one_hots, roll
from modfact.errors import ModfactError, check_float

FIRST, SAFE, RISKY = range(3)


@dataclass(kw_only=True, eq=False)
class TwoStep(Simulator):
    """The first agent picks a safe or a risky table, then both agents play it."""

    name = "two_step"

    safe: Any = ((7, 7), (7, 7))
    risky: Any = ((0, 1), (1, 8))
    noise: float = 0.0
    """The risky table pays this much more or less, on a fair coin."""

    def __post_init__(self) -> None:
        self.safe, self.risky = _two_by_two("safe", self.safe), _two_by_two("risky", self.risky)
        self.noise = check_float("noise", self.noise, low=0)
        spec = Spec(
            agents=numbered(2),
            action_counts=(2, 2),
            observation_size=3,
            observation_dtype=torch.uint8,
            state_size=3,
            state_dtype=torch.uint8,
            state_columns=((0, 1, 2),) * 2,
            horizon=2,
            gamma=0.99,
            full_exploration=True,
        )
        self._declare(spec, [(0, 1)], step_noise=int(self.noise > 0), horizon_terminates=True)

        self.tables = torch.tensor([[[0, 0], [0, 0]], self.safe, self.risky], dtype=torch.float64)
        self.moves = torch.tensor([[SAFE, RISKY], [SAFE, SAFE], [RISKY, RISKY]])
        self.luck = torch.tensor([[0, 0], [0, 0], [-self.noise, self.noise]], dtype=torch.float64)
        self.sights = one_hots(3)

    def initial(self, noise: Array) -> tuple[Array, Frame]:
        """The world [batch, 1] is FIRST, SAFE or RISKY."""
        world = filled(noise, 1, FIRST)
        return world, self._show(world)

    def advance(self, world: Array, actions: Array, noise: Array, clock: Array) -> Outcome:
        row = 2 * world + actions[:, :1]
        payoffs = self.tables.take(2 * row + actions[:, 1:])
        if self.noise:
            payoffs += self.luck.take(2 * world + roll(noise, 2))
        world = self.moves.take(row)
        return Outcome(world, self._show(world), payoffs)

    def _show(self, world: Array) -> Frame:
        return Frame(look_up(self.sights, join([world, world])), joined_rows(self.sights, world))

    def terms(self, states: int, rng: np.random.Generator) -> tuple[list[Term], NDArray[Any]]:
        return [Term((0, 1), self.tables.numpy())], np.arange(3)

    @property
    def optimum(self) -> float:
        return float(self.tables[SAFE:].max())


def _two_by_two(name: str, value: Any) -> list[list[float]]:
    table = check_table(name, value)
    if table.shape != (2, 2):
        raise ModfactError(f"{name} must be a 2 x 2 table, got shape {table.shape}.")
    return table.tolist()
