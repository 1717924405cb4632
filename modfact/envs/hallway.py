"""Hallway, from the MACO benchmark: groups that must arrive together, one group at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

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
        self.times = torch.eye(times + 1, times, dtype=torch.uint8)

    def initial(self, noise: Tensor) -> tuple[Tensor, Frame]:
        """The world [batch, agents + groups] is the positions, then each group's status."""
        position = roll(noise, self.length).add_(1)
        status = position.new_zeros(len(noise), len(self.groups))
        return torch.cat([position, status], 1), self._show(position, status, status[:, 0])

    def advance(self, world: Tensor, actions: Tensor, noise: Tensor, clock: Tensor) -> Outcome:
        position, status = world[:, : self.agents], world[:, self.agents :]
        position = self.moves.take(actions.add(self._cases(position, status), alpha=3))
        arrived = torch.zeros_like(status).index_add_(1, self.group_of, (position == 0).long())
        arrived *= status == OPEN
        won = arrived == self.sizes
        winners = won.sum(1, keepdim=True)
        clashing = winners > 1
        verdict = torch.where(won, torch.where(clashing, CLASHED, WON), FAILED)
        status = torch.where(arrived > 0, verdict, status)
        payoffs = torch.cat([won, winners * clashing], 1).double()
        payoffs[:, -1] *= -self.clash
        ended = (status == WON).all(1) | (status == FAILED).all(1)
        frame = self._show(position, status, clock)
        return Outcome(torch.cat([position, status], 1), frame, payoffs, ended)

    def _cases(self, position: Tensor, status: Tensor) -> Tensor:
        return position.add(status.index_select(1, self.group_of), alpha=self.length + 1)

    def _show(self, position: Tensor, status: Tensor, clock: Tensor) -> Frame:
        state = [
            torch.embedding(self.times, clock),
            torch.embedding(self.place_states, position).flatten(1),
            torch.embedding(self.group_states, status).flatten(1),
        ]
        sights = torch.embedding(self.sights, self._cases(position, status))
        return Frame(sights, torch.cat(state, 1))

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
