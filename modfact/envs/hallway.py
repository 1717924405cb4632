"""Hallway, from the MACO benchmark: groups that must arrive together, one group at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from modfact.envs.arrays import Array, filled, join, joined_rows, library, look_up, tally, whole
from modfact.envs.protocol import Frame, Spec
from modfact.envs.simulator import (
    MAX_AGENTS,
    MAX_CLOCK_COLUMNS,
    MAX_GRAPH_ENTRIES,
    Outcome,
    Simulator,
    Term,
    columns,
    numbered,
    one_hots,
    roll,
)
from modfact.errors import ModfactError, check_float, check_int

OPEN, WON, FAILED, CLASHED = range(4)
STAY, FORWARD, BACK = range(3)


@dataclass(kw_only=True, eq=False)
class Hallway(Simulator):
    """Groups whose members must reach the goal together, but not with another group."""

    name = "hallway"
    action_names = ("stay", "forward", "back")

    groups: Sequence[int] = (2, 2, 2, 3, 3)
    """The size of each."""
    length: int = 4
    """The farthest position; the goal is at 0."""
    horizon: int = 14
    clash: float = 1.5
    """What each group pays when several win in one step."""

    def __post_init__(self) -> None:
        if not isinstance(self.groups, list | tuple) or not self.groups:
            raise ModfactError(f"groups must list sizes, such as [2, 2, 3]; got {self.groups!r}.")
        sizes = self.groups = [check_int("A group's size", n, high=32) for n in self.groups]
        agents = self.agents = check_int("The number of agents", sum(sizes), high=MAX_AGENTS)
        places = check_int("length", self.length, high=100) + 1
        times = self.horizon = check_int("horizon", self.horizon, high=1000)
        check_int("agents times horizon", agents * times, 0, MAX_CLOCK_COLUMNS)
        self.length, self.clash = places - 1, check_float("clash", self.clash, low=0)

        self.group_of = torch.arange(len(sizes)).repeat_interleave(torch.tensor(sizes))
        first_status = times + agents * places
        spec = Spec(
            agents=numbered(agents),
            action_counts=(3,) * agents,
            observation_size=places + 1,
            observation_dtype=torch.uint8,
            state_size=first_status + 4 * len(sizes),
            state_dtype=torch.uint8,
            state_columns=tuple(
                (*range(times), *columns([i], places, times), *columns([group], 4, first_status))
                for i, group in enumerate(self.group_of.tolist())
            ),
            horizon=times,
            needs_memory=True,
        )
        ends = np.cumsum(sizes).tolist()
        scopes = [range(end - size, end) for end, size in zip(ends, sizes, strict=True)]
        self._declare(spec, [*scopes, ()], reset_noise=agents, horizon_terminates=True)

        status, position, action = np.indices((4, places, 3))
        # After a clash the benchmark lets the members walk again, though they can never score.
        active = (status == OPEN) | (status == CLASHED)
        walked = position + active * np.choose(action, [0, -1, 1])
        self.moves = torch.from_numpy(walked.clip(0, self.length))
        self.place_states, self.group_states = one_hots(places), one_hots(4)
        flags = torch.from_numpy(active[..., 0].reshape(-1, 1)).byte()
        self.sights = torch.cat([self.place_states.repeat(4, 1), flags], 1)
        self.sizes = torch.tensor(sizes)
        self.prices = torch.tensor([*[1] * len(sizes), -self.clash], dtype=torch.float64)
        self.times = torch.eye(times + 1, times, dtype=torch.uint8)

    def initial(self, noise: Array) -> tuple[Array, Frame]:
        """The world [batch, agents + groups] is the positions, then each group's status."""
        position, status = roll(noise, self.length) + 1, filled(noise, len(self.groups), OPEN)
        return join([position, status]), self._show(position, status, filled(noise, 1, 0)[:, 0])

    def advance(self, world: Array, actions: Array, noise: Array, clock: Array) -> Outcome:
        position, status = world[:, : self.agents], world[:, self.agents :]
        position = self.moves.take(actions + 3 * self._cases(position, status))
        where, groups = library(world).where, len(self.groups)
        # Those still on their way count towards one more group.
        arrived = tally(where(position == 0, self.group_of, groups), groups + 1)[:, :groups]
        arrived = arrived * (status == OPEN)
        won = arrived == self.sizes
        winners = won.sum(1)[:, None]
        clashing = winners > 1
        status = where(arrived > 0, where(won, where(clashing, CLASHED, WON), FAILED), status)
        payoffs = join([whole(won), winners * clashing]) * self.prices
        ended = (status == WON).all(1) | (status == FAILED).all(1)
        frame = self._show(position, status, clock)
        return Outcome(join([position, status]), frame, payoffs, ended)

    def _cases(self, position: Array, status: Array) -> Array:
        return position + (status * (self.length + 1))[:, self.group_of]

    def _show(self, position: Array, status: Array, clock: Array) -> Frame:
        state = [
            look_up(self.times, clock),
            joined_rows(self.place_states, position),
            joined_rows(self.group_states, status),
        ]
        return Frame(look_up(self.sights, self._cases(position, status)), join(state))

    def terms(self, states: int, rng: np.random.Generator) -> tuple[list[Term], NDArray[Any]]:
        # The first state has everyone at the door, where every group can win.
        worlds = rng.integers(1, self.length + 1, size=(states, self.agents))
        worlds[0] = 1
        tabulated = states * sum(3**size for size in self.groups) <= MAX_GRAPH_ENTRIES
        terms = []
        for group in self.scopes[:-1]:
            table = np.zeros((states, *[3] * len(group))) if tabulated else None
            if table is not None:
                table.T[(FORWARD,) * len(group)] = (worlds[:, group] == 1).all(1)
            terms.append(Term(group, table, 1.0))
        # The penalty is no sum over pairs of groups, and its table would have 3 ** agents entries.
        if self.clash and len(self.groups) > 1:
            terms.append(Term(range(self.agents), None, self.clash))
        return terms, worlds

    @property
    def optimum(self) -> float | None:
        """Everyone walks to the door, and then the groups enter in turn, if there is time."""
        turns = len(self.groups) if self.clash else 1
        return float(len(self.groups)) if self.horizon >= self.length - 1 + turns else None
