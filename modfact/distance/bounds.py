"""The distance between a graph and a partition."""

from collections.abc import Iterable
from dataclasses import dataclass

from modfact.distance.cut import Cut, Teams
from modfact.distance.programme import TOLERANCE, lay_out, solve
from modfact.graphs.hypergraph import Agent, Hypergraph
from modfact.graphs.partition import Partition, as_partition


@dataclass(frozen=True)
class Distance:
    """An interval that holds the true distance."""

    lower: float
    upper: float
    exact: bool
    marginal_bound: float
    estimated: bool


def distance(
    graph: Hypergraph, partition: Partition | Iterable[Iterable[Agent]], *, budget: float = 1.0
) -> Distance:
    """The smallest worst-case error of any sum over the subteams."""
    labels = as_partition(partition, graph.agents).labels(graph.agents).tolist()
    cut = Cut(graph.edges, Teams(graph.action_counts, labels), graph.states)
    lower = upper = 0.0
    work = 3.0 * budget
    for state in range(graph.states):
        low = high = 0.0
        for component in cut.components:
            peak = float(cut.peaks[state, component].sum())
            terms = cut.at(state, component)
            layout = lay_out([scope for scope, _ in terms], cut.teams, 2000) if peak else None
            found = solve(layout, terms, work) if layout and layout.work < work else None
            work -= found.work if found else 0
            low += found.lower if found else 0
            high += min(found.upper, peak) if found else peak
        lower, upper = max(lower, low), max(upper, high)
    exact = upper - lower <= TOLERANCE * upper + 1e-13 * float(cut.peaks.sum(axis=1).max())
    return Distance(upper if exact else lower, upper, exact, cut.marginal_bound(), graph.estimated)
