"""What a partition cuts: the part of the payoffs that no sum over subteams holds already."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from modfact.distance.elimination import Factor, Floats, Scope
from modfact.errors import ModfactError
from modfact.graphs.hypergraph import Edge

ROUNDING = 2 * float(np.finfo(float).eps)
LARGEST_PAYOFF = 1e290
"""Sums and differences of payoffs up to this size cannot overflow."""


@dataclass(frozen=True, slots=True)
class Teams:
    """Each agent's number of actions and subteam, by index."""

    counts: Sequence[int]
    labels: Sequence[int]

    def arrange(self, agents: Sequence[int] | set[int]) -> Scope:
        """The agents that have a choice, by subteam and then by index."""
        choosers = sorted(agent for agent in agents if self.counts[agent] > 1)
        return tuple(sorted(choosers, key=self.labels.__getitem__))

    def members(self, factors: Sequence[Factor]) -> Scope:
        """The agents of some factors, arranged."""
        return self.arrange({agent for scope, _ in factors for agent in scope})

    def pieces(self, scope: Scope) -> list[Scope]:
        """An arranged scope, split by subteam."""
        return [tuple(piece) for _, piece in groupby(scope, self.labels.__getitem__)]

    def shape(self, scope: Scope) -> tuple[int, ...]:
        return tuple([self.counts[agent] for agent in scope])

    def size(self, scope: Scope | set[int]) -> int:
        return math.prod([self.counts[agent] for agent in scope])

    def fits(self, scope: Scope | set[int], limit: float) -> bool:
        """Whether an arranged scope has at most `limit` joint actions."""
        return len(scope) < 64 and self.size(scope) <= limit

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

    def sums(self, edges: Sequence[Edge]) -> dict[Scope, Floats]:
        """For each arranged scope among `edges`, the sum of its tables [states or 1, *actions]."""
        sums: dict[Scope, Floats] = {}
        for edge in edges:
            scope, tables = self.factor(edge)
            sums[scope] = sums[scope] + tables if scope in sums else tables
        return sums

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
    """

    def __init__(self, edges: Sequence[Edge], teams: Teams, states: int) -> None:
        self.teams = teams
        self.edges = [edge for edge in edges if teams.splits(edge.indices)]
        check_payoffs(
            self.edges,
            "is cut but has no payoff, so the distance is unknown. Give it a payoff, or keep its "
            "agents in one subteam.",
        )
        self.sums = teams.sums(self.edges)
        factors = [factor for factor in self.sums.items() if teams.splits(factor[0])]
        peaks = np.zeros((states, len(factors)))
        for positions, tables in teams.batches(factors):
            rest = interaction(tables)
            peaks[:, positions] = np.abs(rest).reshape(*rest.shape[:2], -1).max(axis=2).T
            for i, table in zip(positions, rest, strict=True):
                factors[i] = factors[i][0], table.reshape(factors[i][1].shape)
        kept = np.flatnonzero(peaks.any(axis=0))
        self.terms = [factors[i] for i in kept.tolist()]
        self.peaks = peaks[:, kept]

    def at(self, state: int) -> tuple[list[Factor], list[float]]:
        """The terms that are not zero in one state, with no state axis, and their peaks."""
        positions = np.flatnonzero(self.peaks[state])
        terms = map(self.terms.__getitem__, positions.tolist())
        peaks = self.peaks[state, positions].tolist()
        return [(scope, in_state(tables, state)) for scope, tables in terms], peaks

    def additive_part(self) -> dict[Scope, Floats]:
        """What `sums` hold beyond `terms`, as tables [states or 1, *actions] within subteams."""
        terms = dict(self.terms)
        found: dict[Scope, Floats] = {}
        for scope, tables in self.sums.items():
            pieces = self.teams.pieces(scope) or [()]
            rest = (tables - terms.get(scope, 0.0)).reshape(-1, *map(self.teams.size, pieces))
            # A sum over pieces is known from the lines through its first entry.
            for axis, piece in enumerate(pieces):
                line = rest.swapaxes(1, 1 + axis).reshape(len(rest), rest.shape[1 + axis], -1)[
                    ..., 0
                ]
                line = line - line[:, :1] if axis else line
                found[piece] = found.get(piece, 0.0) + line.reshape(-1, *self.teams.shape(piece))
        return found

    def marginal_bound(self) -> float:
        """The sum, over cut hyperedges and their pieces, of the furthest entry from its mean."""
        alike: dict[tuple[Scope, Scope], list[Floats]] = {}
        for edge in self.edges:
            labels, tables = [self.teams.labels[i] for i in edge.indices], edge.tables
            alike.setdefault((tables.shape, tuple(map(labels.index, labels))), []).append(tables)
        total = np.zeros(len(self.peaks))
        for (_, pieces), batch in alike.items():
            tables = np.array(batch)
            for piece in set(pieces):
                outside = tuple(axis for axis, other in enumerate(pieces, 2) if other != piece)
                gaps = np.abs(tables - tables.mean(outside, keepdims=True))
                total += gaps.reshape(*tables.shape[:2], -1).max(axis=2).sum(axis=0)
        return float(total.max())


def check_payoffs(edges: Sequence[Edge], if_missing: str) -> None:
    """Refuse a payoff that is missing, or so large that arithmetic on it could overflow."""
    if bare := next((edge for edge in edges if edge.payoff is None), None):
        raise ModfactError(f"Hyperedge {list(bare.agents)} {if_missing}")
    for start in range(0, len(edges), 256):
        batch = edges[start : start + 256]
        if np.abs(np.concatenate([edge.tables for edge in batch], None)).max() > LARGEST_PAYOFF:
            edge = max(batch, key=lambda edge: np.abs(edge.tables).max())
            raise ModfactError(
                f"Hyperedge {list(edge.agents)} has a payoff beyond ±{LARGEST_PAYOFF:g}, where "
                "sums overflow. Scale the payoffs down, or use a smaller penalty."
            )


def in_state(tables: Floats, state: int) -> Floats:
    """One state's table, from [states or 1, *actions]."""
    return tables[state if len(tables) > 1 else 0]
