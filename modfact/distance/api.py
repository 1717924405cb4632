"""`distance` and `upper_bound`. `import modfact` loads this file, so NumPy waits for a call."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from modfact.distance.result import Distance
    from modfact.graphs import Agent, Hypergraph, Partition


def distance(
    graph: Hypergraph, partition: Partition | Iterable[Iterable[Agent]], budget: float = 1.0
) -> Distance:
    """The smallest worst-case error of any sum over the subteams, in the worst state.

    Args:
        partition: every hyperedge that it cuts needs a payoff.
        budget: scales the work allowed. It is counted, not timed, so results repeat. The interval
            is valid at any budget, and small problems are exact even at 0.

    >>> from modfact import Hypergraph
    >>> graph = Hypergraph({"a": 2, "b": 2})
    >>> _ = graph.add_edge(["a", "b"], payoff=[[0, 1], [1, 8]])
    >>> distance(graph, [["a"], ["b"]])
    Distance(lower=1.5, upper=1.5, exact=True, marginal_bound=7.0, estimated=False)
    """
    from modfact.distance.bounds import Bounds
    from modfact.distance.result import conclude

    return conclude(Bounds(graph, partition, budget))


def upper_bound(
    graph: Hypergraph, partition: Partition | Iterable[Iterable[Agent]], budget: float = 1.0
) -> float:
    """`distance(...).upper`, without the search for a lower bound, which is most of the work."""
    from modfact.distance.bounds import Bounds

    return Bounds(graph, partition, budget).upper
