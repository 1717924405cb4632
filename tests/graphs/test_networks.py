import networkx as nx
import pytest

from modfact import ModfactError
from modfact.graphs import Hypergraph, from_networkx, to_networkx


@pytest.mark.parametrize("bipartite", [False, True])
def test_a_round_trip_keeps_everything(awkward, contents, bipartite):
    assert contents(from_networkx(to_networkx(awkward, bipartite=bipartite))) == contents(awkward)


def test_a_plain_graph_becomes_weighted_pairs():
    network = nx.MultiGraph([("a", "b", {"weight": 3}), ("a", "b"), ("c", "c")])
    network.add_node("d", actions=["x", "y"], payoff=[0, 1])
    graph = from_networkx(network, actions=3)
    assert graph.action_counts == (3, 3, 3, 2)
    assert [(e.agents, e.weight) for e in graph.edges] == [
        (("d",), None),
        (("a", "b"), 3),
        (("a", "b"), 1),
        (("c",), 1),
    ]


def test_the_axes_of_an_undirected_payoff_are_never_guessed_silently():
    network = nx.empty_graph(2)
    network.add_edge(1, 0, payoff=[[0, 5], [0, 0]])
    with pytest.warns(UserWarning, match="order of its ends"):
        from_networkx(network)
    network.edges[0, 1]["agents"] = (1, 0)
    assert from_networkx(network).value({1: 0, 0: 1}) == 5


def test_edits_in_networkx_count_or_are_refused():
    graph = Hypergraph(dict.fromkeys("abcd", 2))
    graph.add_edge(["a", "b", "c"], weight=2)
    graph.add_edge(["a", "b"], [[0, 1], [1, 8]])
    graph.add_edge(["c", "d"])
    network = to_networkx(graph)
    assert network.edges["a", "b"]["weight"] == 3.5
    network.edges["c", "d"]["weight"] = 9
    assert [edge.weight for edge in from_networkx(network).edges] == [2, None, 9]
    network.remove_edge("a", "c")
    with pytest.raises(ModfactError, match="lost links"):
        from_networkx(network)
