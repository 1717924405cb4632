import pytest

from modfact import ModfactError
from modfact.graphs import Hypergraph, Partition, generators
from modfact.partitioning import measure, partition, tradeoff


def test_each_row_is_the_least_distance_under_its_cap(brute):
    graph, seen = brute.graph(0, 5), []
    steps = tradeoff(graph, on_step=seen.append)
    assert [step.max_size for step in steps] == [1, 2, 3, 4, 5]
    assert seen == steps
    for step in steps:
        least = brute.least(graph, max_size=step.max_size)
        assert (step.lower, step.upper) == pytest.approx((least, least), abs=1e-7)


def test_rows_stop_once_nothing_is_lost():
    graph = generators.planted_teams(3, 3, links=0)
    assert [step.max_size for step in tradeoff(graph)] == [1, 2, 3]
    assert [step.max_size for step in tradeoff(graph, max_size=2)] == [1, 2]
    assert [step.upper for step in tradeoff(graph, [50, 4])] == [0, 0]


def test_tolerance_takes_the_smallest_cap_that_meets_it(brute):
    graph = brute.graph(1, 6)
    for step in tradeoff(graph):
        assert max(map(len, partition(graph, tolerance=step.upper))) == step.max_size
    with pytest.raises(ModfactError, match=r"tolerance=0\.001: with subteams of up to 3"):
        partition(graph, 3, tolerance=1e-3)


def test_cost_adds_weights_to_the_distance():
    graph = Hypergraph(dict.fromkeys("abcd", 2))
    graph.add_edge(["a", "b"], [[0, 1], [1, 8]])
    graph.add_edge(["b", "c"], weight=0.25)
    graph.add_edge(["c", "d"], [[0, 1], [1, 8]], weight=7)
    mixed = measure(graph, Partition([["a"], ["b"], ["c", "d"]]))
    assert (mixed.upper, mixed.weight, mixed.cut_edges) == pytest.approx((1.75, 0.25, 2))
    assert not mixed.is_distance
    assert measure(graph, Partition([["a"], ["b", "c", "d"]])).is_distance
    assert measure(graph, Partition([["a", "b", "c"], ["d"]])).upper == 7


@pytest.mark.parametrize("sizes", [4, "1,2", [0], [2.5]])
def test_bad_sizes_are_refused(sizes):
    with pytest.raises(ModfactError, match="sizes"):
        tradeoff(generators.line(4), sizes)
