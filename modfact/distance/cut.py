"""What a partition cuts: the part of the payoffs that no sum over subteams holds already."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from modfact.distance.elimination import Factor, Floats, Scope, components
from modfact.errors import ModfactError
from modfact.graphs.hypergraph import Edge

ROUNDING = 2 * float(np.finfo(float).eps)


@dataclass(frozen=True, slots=True)
class Teams:
    """Each agent's number of actions and subteam, by index."""

    counts: Sequence[int]
    labels: Sequence[int]

    def arrange(self, agents: Sequence[int] | set[int]) -> Scope:
        """The agents that have a choice, by subteam and then by index."""
        choosers = sorted(agent for agent in agents if self.counts[agent] > 1)
        return tuple(sorted(choosers, key=self.labels.__getitem__))

    def pieces(self, scope: Scope) -> list[Scope]:
        """An arranged scope, split by subteam."""
        return [tuple(piece) for _, piece in groupby(scope, self.labels.__getitem__)]

    def shape(self, scope: Scope) -> tuple[int, ...]:
        return tuple([self.counts[agent] for agent in scope])

    def size(self, scope: Scope | set[int]) -> int:
        return math.prod([self.counts[agent] for agent in scope])

    def splits(self, scope: Scope) -> bool:
        return len({self.labels[agent] for agent in scope}) > 1

    def factor(self, edge: Edge) -> Factor:
        """The hyperedge over its arranged scope, with a table of [states or 1, *actions]."""
        scope = self.arrange(edge.indices)
        tables = edge.tables
        if scope == edge.indices:
            return scope, tables
        axes = [1 + edge.indices.index(agent) for agent in scope]
        idle = [axis for axis in range(1, tables.ndim) if axis not in axes]
        return scope, tables.transpose(0, *axes, *idle).reshape(len(tables), *self.shape(scope))

    def batches(self, factors: Sequence[Factor]) -> Iterator[tuple[list[int], Floats]]:
        """Factors alike in shape: their positions, and [factors, states or 1, *pieces]."""
        alike: dict[tuple[int, ...], list[int]] = {}
        for position, (scope, tables) in enumerate(factors):
            shape = (len(tables), *map(self.size, self.pieces(scope)))
            alike.setdefault(shape, []).append(position)
        for shape, positions in alike.items():
            yield positions, np.array([factors[i][1].reshape(shape) for i in positions])


def piece_means(tables: Floats) -> list[Floats]:
    """For each piece of [factors, states, *pieces], the mean over the other pieces."""
    axes = range(2, tables.ndim)
    return [tables.mean(tuple(a for a in axes if a != axis), keepdims=True) for axis in axes]


def interaction(tables: Floats) -> Floats:
    """[factors, states, *pieces] less the least-squares sum over pieces, centred on zero.

    >>> interaction(np.array([[[[0.0, 1], [1, 8]]]]))[0, 0].tolist()
    [[1.5, -1.5], [-1.5, 1.5]]
    """
    axes = tuple(range(2, tables.ndim))
    rest = tables
    # Differences come first: they take out a huge offset exactly, where a mean would round.
    for axis in axes:
        rest = rest - rest[(..., *(slice(None if a == axis else 1) for a in axes))]
    rest = rest - sum(piece_means(rest))
    rest -= (rest.max(axes, keepdims=True) + rest.min(axes, keepdims=True)) / 2
    noise = ROUNDING * len(axes) * np.abs(tables).max(axes, keepdims=True)
    return np.where(rest.max(axes, keepdims=True) > noise, rest, 0.0)


class Cut:
    """The cut hyperedges as terms: added up where they share a scope, and made pure interaction.

    Attributes:
        edges: the hyperedges that the partition cuts.
        sums: for each scope among them, the sum of its tables as [states or 1, *actions].
        terms: the interaction of each of `sums` that has any, in the same shape.
        peaks: [states, terms] the largest absolute entry of each term.
        components: positions of terms, joined by shared agents. Sharing a subteam joins nothing:
            independent certificates multiply, and the product's marginals still agree.
    """

    def __init__(self, edges: Sequence[Edge], teams: Teams, states: int) -> None:
        self.teams = teams
        self.edges = [edge for edge in edges if teams.splits(edge.indices)]
        self.sums: dict[Scope, Floats] = {}
        for edge in self.edges:
            if edge.payoff is None:
                raise ModfactError(
                    f"Hyperedge {list(edge.agents)} is cut but has no payoff, so the distance is "
                    "unknown. Give it a payoff, or keep its agents in one subteam."
                )
            scope, tables = teams.factor(edge)
            self.sums[scope] = self.sums[scope] + tables if scope in self.sums else tables
        factors = [factor for factor in self.sums.items() if teams.splits(factor[0])]
        peaks = np.zeros((states, len(factors)))
        for positions, tables in teams.batches(factors):
            if not np.isfinite(tables).all():
                raise self._infinite()
            rest = interaction(tables)
            peaks[:, positions] = rest.reshape(*rest.shape[:2], -1).max(axis=2).T
            for i, table in zip(positions, rest, strict=True):
                factors[i] = factors[i][0], table.reshape(factors[i][1].shape)
        kept = np.flatnonzero(peaks.any(axis=0))
        self.terms = [factors[i] for i in kept]
        self.peaks = peaks[:, kept]
        self.components = components([scope for scope, _ in self.terms])

    def at(self, state: int, positions: Sequence[int]) -> list[Factor]:
        """Some terms in one state, with no state axis."""
        return [(self.terms[i][0], in_state(self.terms[i][1], state)) for i in positions]

    def marginal_bound(self) -> float:
        """The sum, over cut hyperedges and their pieces, of the furthest entry from its mean."""
        total = np.zeros(len(self.peaks))
        factors = [self.teams.factor(edge) for edge in self.edges]
        for _, tables in self.teams.batches([f for f in factors if self.teams.splits(f[0])]):
            for mean in piece_means(tables):
                total += np.abs(tables - mean).reshape(*tables.shape[:2], -1).max(2).sum(0)
        return float(total.max())

    def _infinite(self) -> ModfactError:
        edge = max(self.edges, key=lambda edge: np.abs(edge.tables).max())
        return ModfactError(
            f"Hyperedge {list(edge.agents)} is cut but has an infinite payoff (a forbidden joint "
            "action), which no sum over subteams can approach. Use a finite penalty, or keep its "
            "agents in one subteam."
        )


def in_state(tables: Floats, state: int) -> Floats:
    """One state's table, from [states or 1, *actions]."""
    return tables[state if len(tables) > 1 else 0]
