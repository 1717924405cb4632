import pytest

from modfact.graphs import Hypergraph, generators
from modfact.partitioning import measure, partition
from modfact.partitioning.baselines import random_partition, unweighted_metis, worst_partition


@pytest.mark.parametrize("baseline", [unweighted_metis, random_partition, worst_partition])
@pytest.mark.parametrize(("agents", "cap"), [(3, 1), (3, 9), (48, 4), (101, 4), (100, 8)])
def test_baselines_keep_the_cap_and_repeat(brute, baseline, agents, cap):
    for graph in (generators.random(agents), Hypergraph(dict.fromkeys(range(agents), 2))):
        found = baseline(graph, cap, 1)
        assert brute.allowed(graph, found.subteams, cap)
        assert found == baseline(graph, cap, 1)


def test_baselines_rank_as_their_names_say():
    graph = Hypergraph(dict.fromkeys(range(36), 2))
    for i, edge in enumerate(generators.grid(6, 6).edges):
        graph.add_edge(edge.agents, weight=1 + i * i % 7)
    methods = [partition, unweighted_metis, random_partition, worst_partition]
    costs = [measure(graph, method(graph, 4, seed=0)).upper for method in methods]
    assert costs == sorted(set(costs))
