"""What cutting a hyperedge costs: its interaction, not the size of its payoffs."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations

import numpy as np

from modfact.graphs import Edge
from modfact.partitioning.terms import Floats, Ints, Terms, concatenate

_ROUNDING = 4 * np.finfo(float).eps
"""An interaction this small beside the payoffs that it came from is rounding error."""
_BATCH_ENTRIES = 2**21
_MOST_TERMS = 15
"""How many of a table's interactions get a term of their own. The rest share one."""
_WIDEST_FOLD = 5

type Scope = tuple[int, ...]


def split_edges(edges: Iterable[Edge]) -> tuple[list[Edge], Terms]:
    """The hyperedges whose payoffs set the distance, and terms for those with a stated weight.

    A stated weight stands even beside a payoff: it can speak for what one step does not show.
    """
    shared = [edge for edge in edges if len(edge.indices) > 1]
    stated = [edge for edge in shared if edge.weight is not None]
    weights = np.array([edge.weight for edge in stated], dtype=np.float64)
    flat = Terms.of([edge.indices for edge in stated], weights[:, None])
    return [edge for edge in shared if edge.weight is None], flat


def interaction_terms(edges: Iterable[Edge]) -> Terms:
    """The payoffs as terms whose cut weight estimates the distance.

    A table is worth its distance from the nearest sum of one-agent payoffs. That worth is
    shared among the subsets of its agents by the variance of their joint effects, so
    `f(a, b) + g(c, d)` becomes two terms, and keeping two agents of three together earns a part.
    """
    alike = defaultdict(list)
    for scope, tables in _fold(edges).items():
        total = sum(tables[1:], tables[0])
        magnitude = sum(np.abs(table).max() for table in tables) if tables[1:] else 0.0
        alike[total.shape].append((scope, total, magnitude))
    parts = []
    for members in alike.values():
        step = max(1, _BATCH_ENTRIES // members[0][1].size)
        for at in range(0, len(members), step):
            scopes, totals, magnitudes = map(np.array, zip(*members[at : at + step], strict=True))
            parts.append(_weigh(scopes, totals, magnitudes))
    return concatenate(parts)


def _fold(edges: Iterable[Edge]) -> dict[Scope, list[Floats]]:
    """Gather each table under a scope that holds its own, since tables can cancel."""
    scopes = defaultdict(list)
    for edge in edges:
        tables, scope = edge.tables, tuple(sorted(edge.indices))
        if scope != edge.indices:
            tables = tables.transpose(0, *[1 + edge.indices.index(i) for i in scope])
        scopes[scope].append(tables)
    for scope in sorted((s for s in scopes if 2 < len(s) <= _WIDEST_FOLD), key=len):
        for size in range(2, len(scope)):
            for inner in combinations(scope, size):
                if inner in scopes:
                    absent = tuple(1 + axis for axis, i in enumerate(scope) if i not in inner)
                    scopes[scope] += [np.expand_dims(t, absent) for t in scopes.pop(inner)]
    return scopes


def _weigh(scopes: Ints, tables: Floats, magnitudes: Floats) -> Terms:
    """Terms for scopes [tables, agents] with payoffs [tables, states, *actions]."""
    count, arity = scopes.shape
    scale = np.maximum(np.abs(tables).reshape(count, -1).max(axis=1), magnitudes)
    scale = np.ldexp(0.5, np.frexp(scale)[1])  # A power of two divides without rounding.
    # With the tables along the last axis, NumPy's inner loops are long.
    unit = np.ascontiguousarray(np.moveaxis(tables, (0, 1), (-1, -2))) / scale
    unit -= unit[(0,) * arity].copy()
    axes = [axis for axis in range(arity) if unit.shape[axis] > 1]
    if len(axes) < 2:
        return concatenate([])
    unit, scopes = unit.reshape(*(unit.shape[a] for a in axes), -1, count), scopes[:, axes]

    subsets, variance = _joint_effects(unit)
    variance[variance < (_ROUNDING * arity) ** 2] = 0
    share = variance / np.maximum(variance.sum(axis=0), np.finfo(float).tiny)
    # A worst case falls more slowly than a variance while the effect of all the agents stays cut.
    unearned = share[:-1] * share[-1]
    share[:-1] -= unearned
    share[-1] += unearned.sum(axis=0)
    weights = (share * _additive_error(unit) * scale).transpose(2, 0, 1)  # [tables, subsets, s]

    members = (subsets[:, None] >> np.arange(len(axes))[::-1] & 1).astype(bool)
    members = np.broadcast_to(members, (count, *members.shape))
    if len(subsets) > _MOST_TERMS:
        order = np.argsort(-weights.sum(axis=2), axis=1, kind="stable")[..., None]
        weights = np.take_along_axis(weights, order, axis=1)
        members = np.take_along_axis(members, order, axis=1) & weights.any(axis=2, keepdims=True)
        weights = np.add.reduceat(weights, np.arange(_MOST_TERMS), axis=1)
        members = np.logical_or.reduceat(members, np.arange(_MOST_TERMS), axis=1)
    pins = np.broadcast_to(scopes[:, None], members.shape)[members]
    terms = Terms(members.sum(axis=2).ravel(), pins, weights.reshape(-1, weights.shape[2]))
    return terms.select(terms.weights.sum(axis=1) > 0)


def _joint_effects(tables: Floats) -> tuple[Ints, Floats]:
    """The analysis of variance of tables [*actions, states, tables].

    Returns:
        Each subset of two or more axes as a bit mask (the first axis is the highest bit),
        and the variance of its effect, [subsets, states, tables].
    """
    axes = range(tables.ndim - 2)
    for axis in axes:
        # An orthogonal change of basis that puts the mean first and contrasts after it.
        rows = np.moveaxis(tables, axis, 0)
        mean, root = rows.mean(axis=0), np.sqrt(len(rows))
        contrasts = (rows[1:] - mean - (rows[0] - mean) / (1 + root)) / root
        tables = np.moveaxis(np.concatenate([mean[None], contrasts]), 0, axis)
    variance = tables**2
    for axis in axes:
        variance = np.add.reduceat(variance, [0, 1], axis=axis)
    masks = np.arange(2 ** len(axes))
    joint = np.bitwise_count(masks) > 1
    return masks[joint], variance.reshape(len(masks), *tables.shape[-2:])[joint]


def _additive_error(tables: Floats) -> Floats:
    """[states, tables] the worst error of an additive fit to [*actions, states, tables]."""
    axes = tuple(range(tables.ndim - 2))
    others = [axes[:axis] + axes[axis + 1 :] for axis in axes]
    for rest in others:
        tables = tables - tables.mean(axis=rest, keepdims=True)
    # Centring each slice on its midrange leads from least squares towards the minimax fit.
    for rest in others * 2:
        tables -= (tables.max(axis=rest, keepdims=True) + tables.min(axis=rest, keepdims=True)) / 2
    return np.abs(tables).max(axis=axes)
