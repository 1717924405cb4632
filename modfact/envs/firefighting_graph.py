"""Sequential firefighting along a line of houses, as in the MADP toolbox."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from modfact.envs.arrays import Array, as_tensor, filled, join, joined_rows, library, look_up, whole
from modfact.envs.protocol import Frame, Spec
from modfact.envs.simulator import (
    MAX_AGENTS,
    MAX_CLOCK_COLUMNS,
    Outcome,
    Simulator,
    Term,
    columns,
    die_faces,
    numbered,
    one_hots,
    roll,
)
from modfact.errors import check_int, unknown

OBSERVE = ("flames", "levels", "noisy_levels")
FLAMES = (0.2, 0.5, 0.8)
"""The chance of seeing flames at level 0, 1, and 2 or more."""
SIGHT_NOISE = 0.05
FACES = 5
OPTIMA = {
    2: (-2.481481481481, -4.394251851852, -5.806353540741, -6.626554898963, -7.093974598767),
    3: (-3.051851851852, -5.213684938272, -6.654551071605, -7.472567667371, -7.880401000582),
    4: (-3.622222222222, -6.027318518519, -7.391423473251, -8.000276609622),
    5: (-4.192592592593, -6.846751604938),
}
"""Optimal values with three levels from horizon 1 up, by agents. From MADP's database."""
MORE_OPTIMA = {(6, 2): -7.666184691358} | {(2, h): -7.196444444444 for h in (6, 7, 8, 9, 10, 20)}


def house_moves(levels: int) -> NDArray[np.float64]:
    """The chances [level, burning neighbours, firefighters, next level] for one house."""
    moves = np.zeros((levels, 3, 3, levels))
    for level, neighbours in np.ndindex(levels, 3):
        rise = 0.8 if neighbours else 0.4 if level else 0.0
        fall = 0.6 if neighbours else 1.0
        alone, fought, drowned = moves[level, neighbours]
        alone[min(level + 1, levels - 1)] += rise
        alone[level] += 1 - rise
        fought[max(level - 1, 0)] += fall
        fought[level] += 1 - fall
        drowned[0] = 1
    return moves


@dataclass(kw_only=True, eq=False)
class FirefightingGraph(Simulator):
    """Firefighters in a line, each between two houses whose fires spread."""

    name = "firefighting_graph"
    action_names = ("left", "right")

    agents: int = 3
    levels: int = 3
    horizon: int = 3
    observe: str = "flames"
    """A noisy bit about the house just visited, or both houses' levels, exact or noisy."""

    def __post_init__(self) -> None:
        agents = self.agents = check_int("agents", self.agents, high=MAX_AGENTS)
        levels = self.levels = check_int("levels", self.levels, 2, 32)
        self.horizon = check_int("horizon", self.horizon, high=1000)
        if self.observe not in OBSERVE:
            raise unknown("observe setting", self.observe, OBSERVE)

        flames, noisy = self.observe == "flames", self.observe == "noisy_levels"
        # Where the horizon ends the problem, values depend on the time, so the state shows it.
        times = self.horizon if flames else 0
        check_int("agents times horizon", agents * times, 0, MAX_CLOCK_COLUMNS)
        clock = tuple(range(times))
        spec = Spec(
            agents=numbered(agents),
            action_counts=(2,) * agents,
            observation_size=2 if flames else 2 * levels,
            observation_dtype=torch.float32 if noisy else torch.uint8,
            state_size=times + (agents + 1) * levels,
            state_dtype=torch.uint8,
            state_columns=tuple(clock + columns([i, i + 1], levels, times) for i in range(agents)),
            horizon=self.horizon,
            needs_memory=flames,
            gamma=1.0 if flames else None,
        )
        noise = agents + 1 + (agents * 2 * levels if noisy else 0)
        self._declare(
            spec,
            [range(max(house - 1, 0), min(house + 1, agents)) for house in range(agents + 1)],
            reset_noise=noise,
            step_noise=noise + (agents if flames else 0),
            horizon_terminates=flames,
        )

        self.moves = torch.from_numpy(die_faces(house_moves(levels), FACES))
        self.costs = -torch.arange(levels, dtype=torch.float64) + 0.0
        # How far along `moves` a neighbour of each level carries a house.
        self.neighbour_strides = (torch.arange(levels) > 0) * 3 * FACES
        self.flame_chances = torch.tensor([FLAMES[min(level, 2)] for level in range(levels)])
        self.bits = one_hots(2)
        self.house_states = one_hots(levels)
        self.pair_sights = one_hots(levels, levels).to(spec.observation_dtype)
        self.times = torch.eye(times + 1, times, dtype=torch.uint8)

    def initial(self, noise: Array) -> tuple[Array, Frame]:
        """The world [batch, houses] is each house's level."""
        world = roll(noise[:, : self.agents + 1], self.levels)
        if self.observe != "flames":
            return world, self._show_levels(world, noise)
        nothing = look_up(self.bits * 0, filled(noise, self.agents, 0))
        return world, Frame(nothing, self._timed_state(world, filled(noise, 1, 0)[:, 0]))

    def advance(self, world: Array, actions: Array, noise: Array, clock: Array) -> Outcome:
        houses = self.agents + 1
        burning, going_right = self.neighbour_strides.take(world), actions * FACES
        case = roll(noise[:, :houses], FACES) + world * (9 * FACES)
        case[:, 1:] += burning[:, :-1] + going_right
        case[:, :-1] += burning[:, 1:] + (FACES - going_right)
        world = self.moves.take(case)
        if self.observe == "flames":
            visited = library(world).where(actions == 0, world[:, :-1], world[:, 1:])
            seen = whole(noise[:, houses:] < self.flame_chances.take(visited))
            frame = Frame(look_up(self.bits, seen), self._timed_state(world, clock))
        else:
            frame = self._show_levels(world, noise)
        return Outcome(world, frame, self.costs.take(world))

    def _timed_state(self, world: Array, clock: Array) -> Array:
        return join([look_up(self.times, clock), joined_rows(self.house_states, world)])

    def _show_levels(self, world: Array, noise: Array) -> Frame:
        sights = look_up(self.pair_sights, world[:, :-1] * self.levels + world[:, 1:])
        if self.observe == "noisy_levels":
            # Just inside (-1, 1), where the inverse error function is finite.
            errors = (noise[:, self.agents + 1 :] - 0.5) * (2 - 1e-6)
            as_tensor(errors).erfinv_()
            sights += errors.reshape(sights.shape) * (SIGHT_NOISE * math.sqrt(2))
        return Frame(sights, joined_rows(self.house_states, world))

    def terms(self, states: int, rng: np.random.Generator) -> tuple[list[Term], NDArray[Any]]:
        worlds = rng.integers(self.levels, size=(states, self.agents + 1))
        burning = np.pad(worlds > 0, ((0, 0), (1, 1))).astype(int)
        expected = house_moves(self.levels) @ self.costs.numpy()
        by_visitors = expected[worlds, burning[:, :-2] + burning[:, 2:]]
        # The agent on a house's left comes with action 1, and the one on its right with action 0.
        visitors = [[1, 0], *[[[1, 0], [2, 1]]] * (self.agents - 1), [0, 1]]
        return [
            Term(scope, by_visitors[:, house][:, np.array(visitors[house])])
            for house, scope in enumerate(self.scopes)
        ], worlds

    @property
    def optimum(self) -> float | None:
        if self.observe != "flames" or self.levels != 3:
            return None
        by_horizon = dict(enumerate(OPTIMA.get(self.agents, ()), start=1))
        return by_horizon.get(self.horizon, MORE_OPTIMA.get((self.agents, self.horizon)))
