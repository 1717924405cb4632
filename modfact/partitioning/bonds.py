"""Agents too strongly linked for any good partition to part, which shrinks the exact search."""

import math
from collections import defaultdict
from itertools import combinations
from typing import Any

import numpy as np

from modfact.graphs import Edge
from modfact.partitioning.problem import Problem
from modfact.partitioning.terms import Ints, connect

_MOST_ENTRIES = 2**18
_MOST_PAIRS = 1000


def inseparable(problem: Problem, ceiling: float) -> Ints:
    """Labels [nodes] of groups that every partition cheaper than `ceiling` keeps whole."""
    node_of = {agent: node for node, agents in enumerate(problem.agents) for agent in agents}
    shared = defaultdict(list)
    for edge in problem.tabled:
        for pair in combinations(sorted(i for i in edge.indices if i in node_of), 2):
            shared[pair].append(edge)
    floors = np.zeros((len(problem), len(problem)))
    for (first, second), edges in list(shared.items())[:_MOST_PAIRS]:
        nodes = node_of[first], node_of[second]
        floors[nodes] = max(floors[nodes], _parting_cost(problem, first, second, edges))
    holds = np.zeros((len(problem.flat), len(problem)))
    holds[problem.flat.owners, problem.flat.pins] = 1
    floors += holds.T @ (holds * problem.flat.weights)
    return connect(len(problem), *np.nonzero(floors >= ceiling))


def _parting_cost(problem: Problem, first: int, second: int, edges: list[Edge]) -> float:
    """A lower bound on the distance of any partition that parts two agents.

    Whatever the others do, a sum over subteams gains as much from one agent's change of action
    under each action of the other. A quarter of the true gains' spread is thus an error.
    """
    scope = list(dict.fromkeys([first, second, *(i for edge in edges for i in edge.indices)]))
    counts = [problem.action_counts[i] for i in scope]
    if counts[0] * math.prod(counts) > _MOST_ENTRIES:
        return 0.0
    actions = dict(zip(scope, np.indices(counts, sparse=True), strict=True))
    states = _MOST_ENTRIES // (counts[0] * math.prod(counts))
    total = np.zeros([1, *counts])
    for edge in edges:
        where: tuple[Any, ...] = (slice(states), *(actions[i] for i in edge.indices))
        total = total + edge.tables[where]
    gains = total[:, None] - total[:, :, None]  # [states, first, first, second, ...]
    rounding = 2 * len(edges) * np.finfo(float).eps * sum(np.abs(e.tables).max() for e in edges)
    return max(0.0, float(np.ptp(gains, axis=3).max() / 4 - rounding))
