"""The closest partition."""

from modfact.graphs import Hypergraph, Partition
from modfact.partitioning.problem import make_problem
from modfact.partitioning.starts import greedy
from modfact.partitioning.terms import groups_of


def partition(
    graph: Hypergraph, max_size: int | None = None, parts: int | None = None, seed: int = 0
) -> Partition:
    """Split the agents into subteams."""
    problem = make_problem(graph, max_size, parts)
    labels = problem.agent_labels(greedy(problem, problem.terms.weights.mean(axis=1)))
    return Partition([graph.agents[i] for i in group] for group in groups_of(labels))
