from collections import Counter

import networkx as nx
import pytest

from modfact import ModfactError
from modfact.graphs import generators, to_networkx


@pytest.mark.parametrize(
    ("graph", "expected"),
    [
        (generators.line(5), nx.path_graph(5)),
        (generators.ring(5), nx.cycle_graph(5)),
        (generators.grid(3, 4), nx.convert_node_labels_to_integers(nx.grid_2d_graph(3, 4))),
        (generators.benchmark_family("scale_free", 50, 3), nx.barabasi_albert_graph(50, 2, 3)),
    ],
)
def test_shapes_match_networkx(graph, expected):
    assert nx.utils.edges_equal(to_networkx(graph).edges, expected.edges)


@pytest.mark.parametrize("family", generators.FAMILIES)
def test_a_seed_fixes_a_family(family, contents):
    first, again, other = (generators.benchmark_family(family, 36, seed) for seed in (1, 1, 2))
    assert contents(first) == contents(again) != contents(other)
    assert first.action_counts == (3,) * 36


def test_random_scopes_are_uniform():
    counts = Counter(edge.agents for edge in generators.random(5, 5000, sizes=[3]).edges)
    assert len(counts) == 10
    assert all(420 < count < 580 for count in counts.values())


def test_local_hyperedges_fit_a_window_on_the_ring():
    graph = generators.benchmark_family("local", 100)
    spans = [min(max((a - b) % 100 for a in e.agents) for b in e.agents) for e in graph.edges]
    assert (len(spans), max(spans)) == (200, 11)


def test_planted_links_join_different_teams():
    graph = generators.planted_teams(4, 3, links=20)
    team = {agent: i for i, members in enumerate(graph.metadata["teams"]) for agent in members}
    assert [len({team[a] for a in edge.agents}) for edge in graph.edges] == [1] * 4 + [2] * 20


@pytest.mark.parametrize(
    "call",
    [
        lambda: generators.ring(2),
        lambda: generators.random(2, sizes=[3]),
        lambda: generators.planted_teams(2, 40),
        lambda: generators.planted_teams(1, 3, links=1),
        lambda: generators.benchmark_family("tree"),
    ],
)
def test_impossible_requests_are_refused(call):
    with pytest.raises(ModfactError):
        call()
