"""Deadliest Catch: boats whose crews must haul together. The rules are our own."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from modfact.envs.arrays import Array, join, joined_rows, library, look_up, whole
from modfact.envs.protocol import Frame, Spec
from modfact.envs.simulator import (
    MAX_AGENTS,
    MAX_GRAPH_ENTRIES,
    MAX_HORIZON,
    Outcome,
    Simulator,
    Term,
    columns,
    die_faces,
    one_hots,
    roll,
)
from modfact.errors import check_float, check_int

SEAS, FILLS, STORM, HAUL = 3, 4, 2, 2
STATES = SEAS * FILLS
LINE = np.array([0.5, 0.25, -1.0])
POT = np.array([0.0, 2.0, 5.0, 9.0])
SEA_MOVES = np.array([[0.7, 0.3, 0.0], [0.3, 0.4, 0.3], [0.0, 0.6, 0.4]])
FACES = 50
"""Every probability of a boat's next state is a multiple of 1 / FACES."""


def boat_rules(crew: int) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """One boat's rewards [state, haulers, lines] and moves [state, haulers, lines, next state]."""
    sea, fill, haulers, lines = np.indices((SEAS, FILLS, crew + 1, crew + 1))
    together = haulers == crew
    pot = np.where(sea == STORM, -6.0, POT[fill] * crew / 3)
    rewards = lines * LINE[sea] + np.where(together, pot, -2.0 * (haulers > 0))
    level = np.eye(FILLS)
    grown = 0.4 * level[fill] + 0.6 * level[np.minimum(fill + 1, FILLS - 1)]
    pots = np.where(together[..., None], level[0], grown)
    moves = SEA_MOVES[sea][..., :, None] * pots[..., None, :]
    shape = (STATES, crew + 1, crew + 1)
    return rewards.reshape(shape), moves.reshape(*shape, STATES)


@dataclass(kw_only=True, eq=False)
class DeadliestCatch(Simulator):
    """A fishing fleet in which each crew must haul its pot together."""

    name = "deadliest_catch"
    action_names = ("shelter", "line", "haul")

    boats: int = 4
    crew: int = 3
    horizon: int = 20
    fog: float = 0.0
    """The chance that an agent's reading of the sea is a uniform draw."""
    tangle: float = 0.0
    """What it costs when the facing members of neighbouring boats both haul."""

    def __post_init__(self) -> None:
        crew = self.crew = check_int("crew", self.crew, high=32)
        boats = self.boats = check_int("boats", self.boats, high=MAX_AGENTS // crew)
        self.horizon = check_int("horizon", self.horizon, high=MAX_HORIZON)
        self.fog = check_float("fog", self.fog, 0, 1)
        self.tangle = check_float("tangle", self.tangle, low=0)

        width = SEAS + FILLS
        spec = Spec(
            agents=tuple(f"boat{b}_crew{c}" for b in range(boats) for c in range(crew)),
            action_counts=(3,) * (boats * crew),
            observation_size=width + crew,
            observation_dtype=torch.uint8,
            state_size=boats * width,
            state_dtype=torch.uint8,
            state_columns=tuple(columns([i // crew], width) for i in range(boats * crew)),
            roles=tuple(range(crew)) * boats,
            horizon=self.horizon,
            needs_memory=self.fog > 0,
        )
        scopes = [range(b * crew, (b + 1) * crew) for b in range(boats)]
        if self.tangle:
            scopes += [range(b * crew - 1, b * crew + 1) for b in range(1, boats)]
        noise = boats + (boats * crew if self.fog else 0)
        self._declare(spec, scopes, reset_noise=noise, step_noise=noise)

        rewards, moves = boat_rules(crew)
        self.tallies = torch.tensor([0, 1, crew + 1])
        self.rewards = torch.from_numpy(rewards)
        self.moves = torch.from_numpy(die_faces(moves, FACES))
        self.tangles = torch.tensor([0, 0, 0, 0, -self.tangle], dtype=torch.float64)
        self.agent_sights = one_hots(SEAS, FILLS, crew)
        self.crew_sights = self.agent_sights.view(STATES, -1)
        self.boat_states = one_hots(SEAS, FILLS)
        self.places = torch.arange(crew)

    def initial(self, noise: Array) -> tuple[Array, Frame]:
        """The world [batch, boats] is each boat's sea * FILLS + fill."""
        world = roll(noise[:, : self.boats], STATES)
        return world, self._show(world, noise)

    def advance(self, world: Array, actions: Array, noise: Array, clock: Array) -> Outcome:
        crew, tallies = self.crew, self.tallies.take(actions)
        case = world * (crew + 1) ** 2
        for place in range(crew):
            case += tallies[:, place::crew]
        payoffs = self.rewards.take(case)
        if self.tangle:
            facing = actions[:, crew - 1 : -1 : crew] + actions[:, crew::crew]
            payoffs = join([payoffs, self.tangles.take(facing)])
        world = self.moves.take(case * FACES + roll(noise[:, : self.boats], FACES))
        return Outcome(world, self._show(world, noise), payoffs)

    def _show(self, world: Array, noise: Array) -> Frame:
        if self.fog:
            draws = noise[:, self.boats :].reshape(-1, self.boats, self.crew)
            true = world[..., None]
            # A draw below `fog` is still uniform there, so it also picks the false reading.
            false = whole((draws * (SEAS / self.fog)).clip(max=SEAS - 1)) * FILLS + true % FILLS
            seen = library(world).where(draws < self.fog, false, true)
            sights = look_up(self.agent_sights, seen * self.crew + self.places)
        else:
            sights = look_up(self.crew_sights, world)
        return Frame(
            sights.reshape(-1, self.boats * self.crew, self.spec.observation_size),
            joined_rows(self.boat_states, world),
        )

    def terms(self, states: int, rng: np.random.Generator) -> tuple[list[Term], NDArray[Any]]:
        # Each boat goes through its states in an order of its own, so that 12 show them all.
        orders = rng.permuted(np.tile(np.arange(STATES), (self.boats, 1)), axis=1)
        worlds = orders[:, np.arange(states) % STATES].T
        boats, pairs = self.scopes[: self.boats], self.scopes[self.boats :]
        if states * self.boats * 3**self.crew > MAX_GRAPH_ENTRIES:
            terms = [Term(boat, None, 9.0 * self.crew / 3) for boat in boats]
        else:
            joint = np.indices((3,) * self.crew)
            tables = self.rewards.numpy()[:, (joint == HAUL).sum(0), (joint == 1).sum(0)]
            terms = [Term(boat, tables[worlds[:, b]]) for b, boat in enumerate(boats)]
        tangles = self.tangles.numpy()[np.add.outer(range(3), range(3))]
        return terms + [Term(pair, tangles) for pair in pairs], worlds

    @property
    def optimum(self) -> float | None:
        """For crews that know the time, by backward induction. Unknown with fog or tangle."""
        if self.fog or (self.tangle and self.boats > 1):
            return None
        rewards, moves = boat_rules(self.crew)
        possible = np.indices(rewards.shape[1:]).sum(0) <= self.crew
        rewards, moves = rewards[:, possible], moves[:, possible]
        values = np.zeros(STATES)
        for _ in range(self.horizon):
            values = (rewards + moves @ values).max(1)
        return self.boats * float(values.mean())
