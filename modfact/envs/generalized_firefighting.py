"""Generalized Firefighting (Oliehoek, Whiteson and Spaan, 2012), as in the MADP toolbox."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from modfact.envs.arrays import Array, for_each, joined_rows, look_up, tally
from modfact.envs.protocol import Frame, Spec
from modfact.envs.simulator import (
    MAX_GRAPH_ENTRIES,
    Outcome,
    Simulator,
    Term,
    columns,
    die_faces,
    legal_actions,
    numbered,
    one_hots,
    padded,
    roll,
)
from modfact.errors import ModfactError, check_int
from modfact.graphs import Hypergraph

DAMPING = 0.7
"""What each firefighter leaves of a fire."""
FACES = 10
MAX_FIREFIGHTERS, MAX_HOUSES, MAX_REACH = 10_000, 100_000, 32
MAX_SOLVED_CHOICES = 40
"""The optimum is sought where the agents have no more types than this between them."""


def reading_chances(levels: int) -> NDArray[np.float64]:
    """The chances [level, reading]."""
    if levels == 2:
        return np.array([[0.8, 0.2], [0.5, 0.5]])
    chances = 0.6 * np.eye(levels) + 0.2 * (np.eye(levels, k=1) + np.eye(levels, k=-1))
    chances[0, 0] = chances[-1, -1] = 0.8
    return chances


def random_layout(
    agents: int, houses: int, reach: int, per_house: int, seed: int
) -> list[list[int]]:
    """Each agent's houses, nearest first, among those that earlier agents have not filled."""
    rng = np.random.default_rng(seed)
    sites = rng.random((houses, 2)) @ [1, 1j]
    attached = np.zeros(houses, dtype=int)
    layout = []
    for agent, place in enumerate(rng.random((agents, 2)) @ [1, 1j]):
        free = np.flatnonzero(attached < per_house)
        if not len(free):
            raise ModfactError(
                f"No house is left for agent_{agent}. Raise houses or per_house, or lower reach."
            )
        distances = np.abs(sites[free] - place)
        nearest = np.argpartition(distances, min(reach, len(free)) - 1)[:reach]
        chosen = free[nearest[np.argsort(distances[nearest])]]
        attached[chosen] += 1
        layout.append(chosen.tolist())
    return layout


def _check_layout(layout: Any, houses: int) -> list[list[int]]:
    rows = layout.tolist() if isinstance(layout, np.ndarray) else layout
    if not isinstance(rows, list | tuple) or not 0 < len(rows) <= MAX_FIREFIGHTERS:
        raise ModfactError(
            f"layout must list the houses of 1 to {MAX_FIREFIGHTERS:,} agents, "
            "such as [[0, 1], [2, 1]]."
        )
    checked = []
    for agent, row in enumerate(rows):
        if not isinstance(row, list | tuple) or not 0 < len(row) <= MAX_REACH:
            raise ModfactError(f"layout must give agent_{agent} 1 to {MAX_REACH} houses.")
        checked.append([check_int(f"A house of agent_{agent}", h, 0, houses - 1) for h in row])
        if len(set(checked[-1])) < len(row):
            raise ModfactError(f"layout gives agent_{agent} a house twice: {list(row)}.")
    return checked


@dataclass(kw_only=True, eq=False)
class GeneralizedFirefighting(Simulator):
    """Firefighters on a map each pick one nearby house, from noisy readings."""

    name = "generalized_firefighting"

    agents: int | None = None
    """40, or as many as `layout` has."""
    houses: int | None = None
    """1.2 * reach * agents, or as many as `layout` names."""
    levels: int = 3
    reach: int = 3
    """How many houses an agent can go to."""
    observed: int | None = None
    """How many of its houses, from the first, an agent reads: 2, or 1 if it reaches one."""
    per_house: int = 2
    """The most agents that can reach one house."""
    seed: int = 0
    """Chooses the map."""
    layout: Sequence[Sequence[int]] | None = None
    """Each agent's houses, in place of a random map."""

    def __post_init__(self) -> None:
        levels = self.levels = check_int("levels", self.levels, 2, 32)
        self.reachable = self._lay_out()
        agents, houses = len(self.reachable), check_int("houses", self.houses)
        observed = min(2, self.reach) if self.observed is None else self.observed
        observed = self.observed = check_int("observed", observed, high=self.reach)

        counts = tuple(map(len, self.reachable))
        self.available = legal_actions(counts)
        spec = Spec(
            agents=numbered(agents),
            action_counts=counts,
            observation_size=observed * levels,
            observation_dtype=torch.uint8,
            state_size=houses * levels,
            state_dtype=torch.uint8,
            state_columns=tuple(columns(own, levels) for own in self.reachable),
            horizon=1,
            masked=self.available is not None,
        )
        scopes: list[list[int]] = [[] for _ in range(houses)]
        for agent, own in enumerate(self.reachable):
            for house in own:
                scopes[house].append(agent)
        noise = houses + agents * observed
        self._declare(spec, scopes, reset_noise=noise, horizon_terminates=True)

        self.targets = padded(self.reachable, 0)
        self.first_targets = torch.arange(agents) * self.targets.shape[1]
        self.watched = self.targets[:, :observed].flatten()
        self.real_sights = (torch.arange(observed) < torch.tensor(counts)[:, None]).view(-1, 1)
        self.readings = torch.from_numpy(die_faces(reading_chances(levels), FACES))
        self.house_states = one_hots(levels)
        visitors = np.arange(max(map(len, scopes)) + 1)
        self.costs = torch.from_numpy(np.outer(DAMPING**visitors, -np.arange(levels)))

    def _lay_out(self) -> list[list[int]]:
        """Resolve the sizes, and return each agent's houses."""
        self.reach = check_int("reach", self.reach, high=MAX_REACH)
        self.per_house = check_int("per_house", self.per_house)
        self.seed = check_int("seed", self.seed, low=0)
        if self.houses is not None:
            self.houses = check_int("houses", self.houses, high=MAX_HOUSES)
        if self.layout is None:
            agents = 40 if self.agents is None else self.agents
            self.agents = check_int("agents", agents, high=MAX_FIREFIGHTERS)
            self.houses = self.houses or math.ceil(6 * self.reach * self.agents / 5)
            return random_layout(self.agents, self.houses, self.reach, self.per_house, self.seed)
        layout = self.layout = _check_layout(self.layout, self.houses or MAX_HOUSES)
        if self.agents not in (None, len(layout)):
            raise ModfactError(f"agents is {self.agents!r}, but layout has {len(layout)} rows.")
        self.agents, self.reach = len(layout), max(map(len, layout))
        self.houses = self.houses or 1 + max(map(max, layout))
        return layout

    def initial(self, noise: Array) -> tuple[Array, Frame]:
        """The world [batch, houses] is each house's level."""
        world = roll(noise[:, : self.houses], self.levels)
        throws = roll(noise[:, self.houses :], FACES)
        readings = self.readings.take(throws + world[:, self.watched] * FACES)
        sights = look_up(self.house_states, readings)
        if self.available is not None:
            sights *= self.real_sights
        return world, Frame(
            sights.reshape(len(world), -1, self.spec.observation_size),
            joined_rows(self.house_states, world),
            for_each(self.available, world),
        )

    def advance(self, world: Array, actions: Array, noise: Array, clock: Array) -> Outcome:
        visitors = tally(self.targets.take(actions + self.first_targets), world.shape[1])
        return Outcome(world, None, self.costs.take(visitors * self.levels + world))

    def _left_burning(self, house: int) -> NDArray[np.float64]:
        """The share of a house's fire that each joint action of its agents leaves."""
        share = np.ones(())
        for agent in self.scopes[house]:
            goes = np.array(self.reachable[agent]) == house
            share = np.multiply.outer(share, np.where(goes, DAMPING, 1.0))
        return share

    def terms(self, states: int, rng: np.random.Generator) -> tuple[list[Term], NDArray[Any]]:
        worlds = rng.integers(self.levels, size=(states, len(self.scopes)))
        reached = [house for house, scope in enumerate(self.scopes) if scope]
        if states * sum(self.reach ** len(scope) for scope in self.scopes) > MAX_GRAPH_ENTRIES:
            return [Term(self.scopes[house], None) for house in reached], worlds
        tables = [np.multiply.outer(-worlds[:, h], self._left_burning(h)) for h in reached]
        # Houses out of reach cost the same whatever anyone does; the first table carries them.
        tables[0].T[...] -= np.delete(worlds, reached, axis=1).sum(1)
        return [Term(self.scopes[h], t) for h, t in zip(reached, tables, strict=True)], worlds

    def policy_graph(self) -> Hypergraph:
        """A graph whose joint actions are the team's policies, and payoffs their expected rewards.

        Its agents are (agent index, readings), so its best action is the best policy.
        """
        chances, levels = reading_chances(self.levels), np.arange(self.levels)
        watched = [own[: self.observed] for own in self.reachable]
        types = [list(np.ndindex(*[self.levels] * len(houses))) for houses in watched]
        counts = self.spec.action_counts
        graph = Hypergraph({(i, t): counts[i] for i, own in enumerate(types) for t in own})
        for house, scope in enumerate(self.scopes):
            # Any agent can carry the constant cost of a house that none reaches.
            members = scope or (0,)
            share = self._left_burning(house) if scope else np.ones(counts[0])
            for picks in np.ndindex(*[len(types[agent]) for agent in members]):
                nodes = [(i, types[i][pick]) for i, pick in zip(members, picks, strict=True)]
                # The chance of these readings times the house's mean level given them.
                factors: dict[int, NDArray[Any]] = {house: levels}
                for agent, readings in nodes:
                    for seen, reading in zip(watched[agent], readings, strict=True):
                        factors[seen] = factors.get(seen, 1) * chances[:, reading]
                graph.add_edge(nodes, -math.prod(f.mean() for f in factors.values()) * share)
        return graph

    @cached_property
    def optimum(self) -> float | None:
        """Solved exactly for hand-sized layouts."""
        from modfact.distance import best_action

        types = [self.levels ** len(own[: self.observed]) for own in self.reachable]
        edges = sum(math.prod(types[agent] for agent in scope) for scope in self.scopes)
        if sum(types) > MAX_SOLVED_CHOICES or edges > 2000 or max(map(len, self.scopes)) > 3:
            return None
        best = best_action(self.policy_graph())
        return float(best.value) if best.exact else None
