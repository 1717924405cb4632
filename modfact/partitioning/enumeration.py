"""Every allowed partition of a few nodes. A set of nodes is a bit mask here."""

import math

import numpy as np
from numpy.typing import NDArray

from modfact.partitioning.problem import Problem

MOST_NODES = 20
MOST_ROWS = 400_000

type Labels = NDArray[np.int8]


def every_partition(problem: Problem, ceiling: float = math.inf) -> Labels | None:
    """Labels [partitions, nodes] that include a closest one, or None if there are too many.

    Merging subteams never costs more, so without `parts` only partitions that allow no further
    merge are listed. Those whose flat prices alone reach `ceiling` are left out.
    """
    count, flat = len(problem), problem.flat
    allowed = _allowed(problem)
    parts = problem.parts or count
    last_pins = np.maximum.reduceat(flat.pins, flat.starts)
    labels, paid = np.zeros((1, count), np.int8), np.zeros(1)
    teams = np.zeros((1, parts), np.int32)
    for node in range(count):
        used = (teams > 0).sum(axis=1, keepdims=True)
        joins = allowed[teams | 1 << node] & (np.arange(parts) <= used)
        if problem.parts:
            joins &= np.maximum(used, np.arange(parts) + 1) + (count - node - 1) >= parts
        rows, joined = np.nonzero(joins)
        if len(rows) > MOST_ROWS:
            return None
        labels, teams, paid = labels[rows], teams[rows], paid[rows]
        labels[:, node] = joined
        teams[np.arange(len(rows)), joined] |= 1 << node
        if ceiling < math.inf:
            settled = flat.select(last_pins == node)
            paid += settled.cut(labels) @ settled.weights[:, 0]
            cheap = paid < ceiling
            labels, teams, paid = labels[cheap], teams[cheap], paid[cheap]
    for team in range(0 if problem.parts else count - 1):
        later = teams[:, team + 1 :]
        final = ~(allowed[teams[:, team, None] | later] & (later > 0)).any(axis=1)
        labels, teams = labels[final], teams[final]
    return labels


def _allowed(problem: Problem) -> NDArray[np.bool_]:
    """[2 ** nodes] which sets of nodes may form a subteam."""
    loads, products, peaceful = np.zeros(1, np.int64), np.ones(1), np.ones(1, bool)
    for node, rivals in enumerate(problem.rivals_of()):
        shunned = sum(1 << rival for rival in set(rivals))
        peaceful = np.append(peaceful, peaceful & (np.arange(1 << node) & shunned == 0))
        loads = np.append(loads, loads + problem.sizes[node])
        products = np.append(products, products * problem.actions[node])
    return peaceful & (loads <= problem.max_size) & (products <= problem.max_actions)
