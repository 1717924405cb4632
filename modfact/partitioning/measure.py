"""What a partition costs, on any mix of payoffs and weights."""

import copy
import math
from dataclasses import dataclass

from modfact.distance import distance
from modfact.graphs import Hypergraph, Partition


@dataclass(frozen=True)
class Cost:
    """The distance of the cut payoffs, plus the weight of the cut hyperedges that have none."""

    lower: float
    upper: float
    """The cost lies in [lower, upper]. It is infinite if the cut breaks up a forbidden action."""
    exact: bool
    cut_edges: int
    weight: float
    """The part that comes from weights."""
    is_distance: bool
    """Whether every cut hyperedge has a finite payoff, so that the cost is the distance."""


def measure(graph: Hypergraph, partition: Partition, budget: float = 1.0) -> Cost:
    """The cost of a partition, within the work `budget` of `distance`."""
    labels = partition.labels(graph.agents).tolist()
    cut = [edge for edge in graph.edges if len({labels[i] for i in edge.indices}) > 1]
    weight = math.fsum(edge.weight or 0.0 for edge in cut if edge.payoff is None)
    tabled = copy.copy(graph)
    tabled.edges = [edge for edge in cut if edge.payoff is not None]
    if any(edge.tables.min() == -math.inf for edge in tabled.edges):
        return Cost(math.inf, math.inf, True, len(cut), weight, False)
    found = distance(tabled, partition, budget=budget)
    lower, upper = weight + found.lower, weight + found.upper
    return Cost(lower, upper, found.exact, len(cut), weight, len(tabled.edges) == len(cut))
