"""The part of a payoff that its agents cannot earn separately."""

import numpy as np
from numpy.typing import NDArray

from modfact.graphs.hypergraph import Edge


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
    if edge.weight is not None:
        return edge.weight
    left = residual(edge.tables, len(edge.agents))
    return float(np.ptp(left.reshape(len(left), -1), axis=1).max()) / 2
