"""What a partition costs, on any mix of payoffs and weights."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass

from modfact.distance import distance, upper_bound
from modfact.graphs import Edge, Hypergraph, Partition


@dataclass(frozen=True)
class Cost:
    """The stated weights of the cut hyperedges, plus the distance of the other cut payoffs."""

    lower: float
    upper: float
    """The cost lies in [lower, upper]."""
    exact: bool
    cut_edges: int
    weight: float
    """The part that comes from stated weights."""
    is_distance: bool
    """Whether no cut hyperedge has a stated weight, so that the cost is the distance."""


def cut_edges(graph: Hypergraph, partition: Partition) -> list[Edge]:
    """The hyperedges that no one subteam holds."""
    labels = partition.labels(graph.agents).tolist()
    return [edge for edge in graph.edges if len({labels[i] for i in edge.indices}) > 1]


def measure(graph: Hypergraph, partition: Partition, budget: float = 1.0) -> Cost:
    """The cost of a partition, within the work `budget` of `distance`."""
    cut = cut_edges(graph, partition)
    weight, tabled = _split(graph, cut)
    found = distance(tabled, partition, budget)
    lower, upper = weight + found.lower, weight + found.upper
    return Cost(lower, upper, found.exact, len(cut), weight, len(tabled.edges) == len(cut))


def most_cost(graph: Hypergraph, partition: Partition, budget: float = 1.0) -> float:
    """`measure(...).upper`, without the search for a lower bound."""
    weight, tabled = _split(graph, cut_edges(graph, partition))
    return weight + upper_bound(tabled, partition, budget)


def _split(graph: Hypergraph, cut: list[Edge]) -> tuple[float, Hypergraph]:
    """The total of the stated weights in `cut`, and a graph of its other hyperedges."""
    tabled = copy.copy(graph)
    tabled.edges = [edge for edge in cut if edge.weight is None]
    return math.fsum(edge.weight or 0.0 for edge in cut), tabled


def cost_name(costs: Sequence[Cost]) -> str:
    """What to call some costs in a heading."""
    if all(cost.is_distance for cost in costs):
        return "distance"
    if all(cost.upper == cost.weight for cost in costs):
        return "cut weight"
    return "distance + cut weight"
