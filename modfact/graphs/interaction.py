"""The part of a payoff that its agents cannot earn separately."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from modfact.graphs.hypergraph import Edge

_BATCH_ENTRIES = 2**16


def residual(tables: NDArray[np.float64], members: int) -> NDArray[np.float64]:
    """`tables` [..., *actions] less the least-squares sum of one term for each of the members."""
    axes = tuple(range(-members, 0))
    left = tables - tables.mean(axes, keepdims=True)
    for axis in axes:
        left -= left.mean(tuple(other for other in axes if other != axis), keepdims=True)
    return left


def strength(edge: Edge) -> float:
    """The stated weight, or else half the range of the payoff's residual in its widest state.

    >>> from modfact.graphs import Hypergraph
    >>> strength(Hypergraph({"a": 2, "b": 2}).add_edge(["a", "b"], [[0, 1], [1, 8]]))
    1.5
    """
    return strengths([edge])[0]


def strengths(edges: Sequence[Edge]) -> list[float]:
    """`strength` for many hyperedges, with tables of one shape worked on together."""
    found, alike = np.array([edge.weight or 0.0 for edge in edges]), defaultdict(list)
    for number, edge in enumerate(edges):
        if edge.weight is None:
            alike[edge.tables.shape].append(number)
    for shape, numbers in alike.items():
        step = max(1, _BATCH_ENTRIES // math.prod(shape))
        for batch in (numbers[at : at + step] for at in range(0, len(numbers), step)):
            left = residual(np.array([edges[number].tables for number in batch]), len(shape) - 1)
            found[batch] = np.ptp(left.reshape(len(batch), shape[0], -1), axis=2).max(axis=1) / 2
    return found.tolist()
