"""Upper bounds at any size, by dual decomposition.

Split the terms into groups. Then max(Q - f) + max(f - Q) is at most the sum of each group's own
maximum under each sign. Tables that add up to zero can be moved between groups and signs without
changing that, and what crosses from one sign to the other is the fit f. The moves are tuned until
the groups agree on how likely each shared action is, at a falling temperature.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from modfact.distance.component import Component
from modfact.distance.cut import Teams
from modfact.distance.elimination import Factor, Floats, Ints, Scope, add_up

HOT, COLD, MOMENTUM = 0.15, 0.003, 0.85
FEWEST_ROUNDS, MOST_ROUNDS = 10, 150
_CANDIDATES = 6
"""How many partners a group looks at in each list, so that hubs cost no more than others."""


def relax(components: Sequence[Component], teams: Teams, work: float, size: int = 0) -> float:
    """Offer fits from groups of up to `size` entries, if `work` allows. Returns the work left."""
    terms = [term for component in components for term in component.terms]
    entries = sum(table.size for _, table in terms)
    # Grouping is only worth its cost if the rounds after it can run their course.
    rounds = MOST_ROUNDS // 2 if size else FEWEST_ROUNDS
    setting_up = (3e-5 if size else 1e-5) * len(terms)
    if work < setting_up + rounds * 1e-8 * (entries + size * len(terms) / 20):
        return work
    groups = _group(terms, teams, size) if size else terms
    work -= setting_up
    if size and len(groups) == len(terms):
        return work
    relaxation = Relaxation(groups, teams)
    if work < rounds * relaxation.work:
        return work
    rounds = min(int(work / relaxation.work), MOST_ROUNDS)
    maxima, fit = relaxation.tune(rounds)

    home = {agent: i for i, component in enumerate(components) for agent in component.agents}
    homes = [home[scope[0]] for scope, _ in groups]
    highs, lows = (np.bincount(homes, side).tolist() for side in maxima)
    fits: list[list[Factor]] = [[] for _ in components]
    for factor in fit:
        fits[home[factor[0][0]]].append(factor)
    for component, high, low, own in zip(components, highs, lows, fits, strict=True):
        component.offer_fit(high, low, own)
    return work - rounds * relaxation.work


@dataclass(slots=True)
class _Group:
    agents: set[int]
    subteams: frozenset[int]
    weight: float
    terms: list[Factor]

    def absorb(self, other: _Group) -> None:
        self.agents |= other.agents
        self.subteams |= other.subteams
        self.weight += other.weight
        self.terms += other.terms


def _group(terms: Sequence[Factor], teams: Teams, limit: float) -> list[Factor]:
    """Terms added into tables of at most `limit` entries.

    A larger group is tighter only where it closes a cycle, through agents or through subteams,
    so such merges go first, starting with terms that join the very same subteams.
    """
    alike: dict[frozenset[int], list[_Group]] = {}
    for scope, table in terms:
        subteams = frozenset([teams.labels[agent] for agent in scope])
        new = _Group({*scope}, subteams, float(table.max()), [(scope, table)])
        earlier = alike.setdefault(subteams, [])
        for group in earlier[-_CANDIDATES:]:
            # Sharing an agent also keeps each group within one component.
            if group.agents & new.agents and teams.size(group.agents | new.agents) <= limit:
                group.absorb(new)
                break
        else:
            earlier.append(new)
    groups = [group for each in alike.values() for group in each]
    while len(merged := _merge_pairs(groups, teams, limit)) < len(groups):
        groups = merged
    arranged = [(teams.arrange(group.agents), group.terms) for group in groups]
    return [(scope, add_up(members, scope, teams.shape(scope))) for scope, members in arranged]


def _merge_pairs(groups: list[_Group], teams: Teams, limit: float) -> list[_Group]:
    """One round of merges between groups that share an agent and are near in weight."""
    groups = sorted(groups, key=lambda group: -group.weight)
    touching: dict[int, list[int]] = {}
    pairs = set()
    for j, group in enumerate(groups):
        for agent in group.agents:
            heavier = touching.setdefault(agent, [])
            pairs.update([(i, j) for i in heavier[-_CANDIDATES:]])
            heavier.append(j)
    offers = []
    for i, j in pairs:
        one, other = groups[i], groups[j]
        if teams.size(one.agents | other.agents) <= limit:
            cycles = len(one.agents & other.agents) + len(one.subteams & other.subteams) - 2
            offers.append((-(0.1 + cycles) * other.weight, i, j))
    free, merged = dict(enumerate(groups)), []
    for _, i, j in sorted(offers):
        if i in free and j in free:
            merged.append(free.pop(i))
            merged[-1].absorb(free.pop(j))
    return [*merged, *free.values()]


@dataclass(frozen=True)
class _Batch:
    """Groups of one shape. Each is a column of the working arrays, once under each sign."""

    columns: Ints
    """Each column's place among the signed groups."""
    tables: Floats
    """[entries, columns]"""
    links: list[tuple[slice, tuple[int, int, int, int]]]
    """For each agent or piece: its moves, and a shape that gives its actions the second axis."""

    def less(self, tables: NDArray, moves: NDArray) -> NDArray:
        """A copy of `tables` with the moves taken out."""
        tables = tables.copy()
        for span, shape in self.links:
            tables.reshape(shape)[...] -= moves[span].reshape(shape[1], 1, shape[3])
        return tables


class Relaxation:
    """Groups with no offset, and the moves that are possible among them.

    With the plus sign alone nothing crosses over, and the bound is one on the maximum of Q.

    Attributes:
        work: the work of one round.
    """

    def __init__(
        self, groups: Sequence[Factor], teams: Teams, signs: Sequence[int] = (1, -1)
    ) -> None:
        alike: dict[tuple[Scope, Scope], list[int]] = {}
        for i, (scope, table) in enumerate(groups):
            alike.setdefault((table.shape, tuple(map(len, teams.pieces(scope)))), []).append(i)
        self._teams, self._shape = teams, (len(signs), len(groups))
        self._starts: dict[Scope, int] = {}
        self._batches = []
        entries, owners, steps = [], [], []
        self._size = moves = 0
        for (shape, lengths), positions in alike.items():
            columns = (len(groups) * np.arange(len(signs))[:, None] + positions).ravel()
            spans = [(axis, axis + 1) for axis in range(len(shape))]
            ends = accumulate(lengths)
            spans += [(z - n, z) for z, n in zip(ends, lengths, strict=True) if n > 1]
            links = []
            for a, z in spans:
                size = math.prod(shape[a:z])
                firsts = [self._start(groups[i][0][a:z], size) for i in positions]
                entries.append((np.arange(size)[:, None] + firsts * len(signs)).ravel())
                owners.append(np.tile(columns, size))
                steps.append(np.full(size * len(columns), 1 / len(shape), np.float32))
                view = math.prod(shape[:a]), size, math.prod(shape[z:]), len(columns)
                links.append((slice(moves, moves := moves + size * len(columns)), view))
            tables = np.array([groups[i][1].ravel() for i in positions]).T.copy()
            self._batches.append(_Batch(columns, np.hstack([s * tables for s in signs]), links))
        # For each move: the entry of f that it belongs to, its signed group, and its step size.
        self._entries, self._owners = np.concatenate(entries), np.concatenate(owners)
        self._steps = np.concatenate(steps)
        self.work = 2e-5 + 6e-9 * moves
        for batch in self._batches:
            # NumPy is slow along the short last axis of a batch with few columns.
            entry = 4e-10 + 8e-9 / len(batch.columns)
            self.work += (3 + len(batch.links)) * (4e-6 + entry * batch.tables.size)

    def _start(self, scope: Scope, size: int) -> int:
        if scope not in self._starts:
            self._starts[scope] = self._size
            self._size += size
        return self._starts[scope]

    def tune(self, rounds: int) -> tuple[Floats, list[Factor]]:
        """Each group's maximum as [signs, groups], and the fit. Valid after any `rounds`."""
        # Each group works in units of its own peak, so that scales may differ without limit.
        peaks = np.zeros(math.prod(self._shape))
        for batch in self._batches:
            peaks[batch.columns] = np.maximum(np.abs(batch.tables).max(axis=0), 1e-300)
        units = [(b.tables / peaks[b.columns]).astype(np.float32) for b in self._batches]
        scales = peaks[self._owners]
        shares = scales * self._steps
        shares /= np.bincount(self._entries, shares)[self._entries]
        moves = scales * self._descend(units, shares, rounds)
        # The bound holds if the moves add up to zero, which single precision does not ensure.
        moves -= shares * np.bincount(self._entries, moves)[self._entries]
        maxima = np.zeros(len(peaks))
        for batch in self._batches:
            maxima[batch.columns] = batch.less(batch.tables, moves).max(axis=0)
        values: NDArray = np.bincount(self._entries, moves * (self._owners < self._shape[1]))
        parts = zip(self._starts, pairwise([*self._starts.values(), self._size]), strict=True)
        fit = [(scope, values[a:z].reshape(self._teams.shape(scope))) for scope, (a, z) in parts]
        return maxima.reshape(self._shape), fit

    def _descend(self, units: list[NDArray], shares: Floats, rounds: int) -> NDArray:
        moves, velocity, likely = np.zeros((3, len(self._entries)), np.float32)
        for temperature in np.geomspace(HOT, max(COLD, 0.3 / (rounds + 2)), rounds).tolist():
            velocity *= MOMENTUM
            ahead = moves + velocity
            for batch, unit in zip(self._batches, units, strict=True):
                table = batch.less(unit, ahead)
                table -= table.max(axis=0)
                table /= temperature
                np.exp(np.maximum(table, -20, out=table), out=table)
                table /= table.sum(axis=0)
                for span, shape in batch.links:
                    likely[span] = table.reshape(shape).sum(axis=(0, 2)).ravel()
            excess = np.log(likely + 1e-3)
            excess -= np.bincount(self._entries, excess * shares)[self._entries]
            velocity += temperature * self._steps * excess
            moves += velocity
        return moves
