"""Variable elimination: the exact maximum of a sum of small tables."""

import heapq
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

type Scope = tuple[int, ...]
type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Factor = tuple[Scope, Floats]
"""Agents by index, and a table with one axis for each."""

_GRID = 2.0**43
"""Probabilities are rounded to this, so that equal ones leave no slivers between them."""


@dataclass(frozen=True, slots=True)
class Clique:
    """One step of an elimination: maximise over `own`, for each joint action of `shared`."""

    shared: Scope
    own: Scope

    @property
    def scope(self) -> Scope:
        return self.shared + self.own


class Tree:
    """Cliques in elimination order, so that each comes before its parent."""

    def __init__(self, cliques: Sequence[Clique], counts: Sequence[int]) -> None:
        self.cliques = cliques
        self.shapes = [tuple(counts[agent] for agent in clique.scope) for clique in cliques]
        self.sizes = [math.prod(shape) for shape in self.shapes]
        self.widths = [math.prod(counts[agent] for agent in clique.shared) for clique in cliques]
        self._step = {agent: i for i, clique in enumerate(cliques) for agent in clique.own}

    def home(self, scope: Scope) -> int:
        """The first clique that holds all of a non-empty `scope`."""
        return min(self._step[agent] for agent in scope)

    def maximise(self, factors: Iterable[Factor]) -> tuple[float, dict[int, int]]:
        """The largest sum of the factors, and the action of each agent that reaches it."""
        inbox: list[list[Factor]] = [[] for _ in self.cliques]
        for factor in factors:
            inbox[self.home(factor[0])].append(factor)
        value, choices = 0.0, []
        for i, clique in enumerate(self.cliques):
            table = add_up(inbox[i], clique.scope, self.shapes[i]).reshape(self.widths[i], -1)
            inbox[i] = []
            choice = table.argmax(axis=1)
            best = table[np.arange(len(table)), choice]
            shape = self.shapes[i][: len(clique.shared)]
            choices.append(choice.astype(np.min_scalar_type(table.shape[1])).reshape(shape))
            if clique.shared:
                inbox[self.home(clique.shared)].append((clique.shared, best.reshape(shape)))
            else:
                value += float(best[0])
        action: dict[int, int] = {}
        for i in reversed(range(len(self.cliques))):
            clique = self.cliques[i]
            entry = choices[i][tuple(action[agent] for agent in clique.shared)]
            own = np.unravel_index(entry, self.shapes[i][len(clique.shared) :])
            action.update(zip(clique.own, map(int, own), strict=True))
        return value, action

    def glue(self, marginals: Sequence[tuple[Ints, Floats]], agents: Scope) -> tuple[Ints, Floats]:
        """A distribution with the given marginals: actions [rows, agents] and probabilities [rows].

        Args:
            marginals: for each clique, some entries and their probabilities. Cliques must agree
                on the agents that they share.
        """
        column = {agent: i for i, agent in enumerate(agents)}
        narrow = np.min_scalar_type(max(map(max, self.shapes)))
        actions, weights = np.zeros((1, len(agents)), narrow), np.ones(1)
        for i in reversed(range(len(self.cliques))):
            clique, (entries, chances) = self.cliques[i], marginals[i]
            keys = np.zeros(len(actions), np.int64)
            for agent, count in zip(clique.shared, self.shapes[i], strict=False):
                keys = keys * count + actions[:, column[agent]]
            shared = entries // (self.sizes[i] // self.widths[i])
            old, new, weights = _couple(keys, weights, shared, chances)
            actions = actions[old]
            digits = np.unravel_index(entries[new], self.shapes[i])
            actions[:, [column[agent] for agent in clique.scope]] = np.transpose(digits)
        return actions, weights


def _couple(
    keys: Ints, weights: Floats, other_keys: Ints, other_weights: Floats
) -> tuple[Ints, Ints, Floats]:
    """Pair rows that have equal keys, in few pairs: their positions, and each pair's weight.

    Each key keeps its total in `weights`, so rounding in the other totals cannot build up.
    """
    common = np.intersect1d(keys, other_keys)

    def lay(keys: Ints, weights: Floats) -> tuple[Ints, Floats, Floats]:
        """Rows end to end, with the nth key's filling [n, n + 1]; and each key's total."""
        rows = np.flatnonzero(np.isin(keys, common))
        rows = rows[np.argsort(keys[rows], kind="stable")]
        ranks = common.searchsorted(keys[rows])
        totals = np.bincount(ranks, weights[rows])
        ends = np.round((weights[rows] / totals[ranks]).cumsum() * _GRID) / _GRID
        ends[np.diff(ranks, append=len(common)) > 0] = np.arange(len(common)) + 1
        return rows, np.minimum(ends, ranks + 1), np.asarray(totals, float)

    rows, ends, totals = lay(keys, weights)
    other_rows, other_ends, _ = lay(other_keys, other_weights)
    cuts = np.union1d([0], np.r_[ends, other_ends])
    paired = rows[ends.searchsorted(cuts[1:])], other_rows[other_ends.searchsorted(cuts[1:])]
    return *paired, np.diff(cuts) * totals[cuts[:-1].astype(int)]


def spread(table: NDArray, scope: Scope, target: Scope) -> NDArray:
    """A view of `table` that broadcasts over `target`'s axes. Leading axes are kept.

    >>> spread(np.zeros((2, 3)), (7, 4), (4, 5, 7)).shape
    (3, 1, 2)
    """
    lead = table.ndim - len(scope)
    order = [lead + scope.index(agent) for agent in target if agent in scope]
    axes = tuple(slice(None) if agent in scope else None for agent in target)
    return table.transpose(*range(lead), *order)[(..., *axes)]


def add_up(factors: Iterable[Factor], target: Scope, shape: Sequence[int]) -> Floats:
    """The sum of the factors, as one table of `shape` whose last axes are `target`'s."""
    total = np.zeros(shape)
    for scope, table in factors:
        total += spread(table, scope, target)
    return total


def components(scopes: Sequence[Scope]) -> list[list[int]]:
    """The positions of the scopes, in groups that are joined by shared agents.

    >>> components([(0, 1), (5, 6), (1, 2)])
    [[0, 2], [1]]
    """
    leader: dict[int, int] = {}

    def find(agent: int) -> int:
        while (above := leader.setdefault(agent, agent)) != agent:
            leader[agent] = leader[above]
            agent = leader[agent]
        return agent

    for scope in scopes:
        first = find(scope[0])
        for agent in scope[1:]:
            leader[find(agent)] = first
    groups: dict[int, list[int]] = {}
    for position, scope in enumerate(scopes):
        groups.setdefault(find(scope[0]), []).append(position)
    return list(groups.values())


def plan(
    scopes: Sequence[Scope], counts: Sequence[int], limit: float, total: float
) -> list[Clique] | None:
    """An elimination with at most `limit` entries in a table and `total` in all, if one is found.

    It takes the agent that adds the fewest links first. Where that is dear it also tries the
    agents' own order, which is far better on a grid.
    """
    best = None
    for in_order in (False, True):
        if found := _eliminate(scopes, counts, limit, total, in_order):
            best, total = found
            if total <= 1000 * len(best):
                break
    return best


def _eliminate(
    scopes: Sequence[Scope], counts: Sequence[int], limit: float, total: float, in_order: bool
) -> tuple[list[Clique], int] | None:
    around: dict[int, set[int]] = {}
    for scope in scopes:
        for agent in scope:
            around.setdefault(agent, set()).update(scope)

    def price(agent: int) -> tuple[float, int, int]:
        near = around[agent]
        if len(near) > 40 or (size := math.prod([counts[other] for other in near])) > limit:
            return math.inf, 0, agent
        return agent if in_order else sum([len(near - around[x]) for x in near]), size, agent

    prices = {agent: price(agent) for agent in around}
    queue = sorted(prices.values())
    cliques, entries = [], 0
    while around:
        entry = heapq.heappop(queue)
        agent = entry[2]
        if agent not in around or entry != prices[agent]:
            continue
        entries += entry[1]
        if entry[0] == math.inf or entries > total:
            return None
        near = around.pop(agent) - {agent}
        cliques.append(Clique(tuple(sorted(near)), (agent,)))
        for other in near:
            around[other] |= near
            around[other].discard(agent)
        for other in near:
            prices[other] = price(other)
            heapq.heappush(queue, prices[other])
    return cliques, entries
