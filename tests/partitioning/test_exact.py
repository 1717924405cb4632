import numpy as np
import pytest

from modfact.graphs import Hypergraph, Partition, load_graph
from modfact.partitioning import partition
from modfact.partitioning.bonds import inseparable
from modfact.partitioning.exchange import ExchangeBounds
from modfact.partitioning.problem import make_problem

XOR = np.array([[1.0, -1], [-1, 1]])
LIMITS = [
    {"max_size": 2},
    {"max_size": 3},
    {"parts": 2},
    {"parts": 3, "max_size": 2},
    {"max_joint_actions": 8},
    {"max_size": 3, "together": [["a0", "a4"]], "apart": [["a0", "a1", "a2"]]},
]


@pytest.mark.parametrize("limits", LIMITS, ids=str)
@pytest.mark.parametrize(
    "kind", [{}, {"actions": (1, 2, 3)}, {"states": 3}, {"weighted": 0.4}, {"edges": 3}], ids=str
)
def test_is_the_closest_of_all(brute, kind, limits):
    graph = brute.graph(len(str(kind)) + LIMITS.index(limits), 5, **kind)
    if "together" in limits or "max_joint_actions" in limits:
        assert any(brute.allowed(graph, s, **limits) for s in brute.partitions(graph.agents))
    found = partition(graph, **limits)
    assert brute.allowed(graph, found.subteams, **limits)
    assert brute.cost(graph, found) == pytest.approx(brute.least(graph, **limits), abs=1e-7)
    assert found.proven


@pytest.mark.parametrize(("seed", "cap"), [(0, 4), (1, 3), (2, 2)])
def test_is_the_closest_at_eight_agents(brute, seed, cap):
    graph = brute.graph(seed, 8)
    # Merging never raises the distance, so partitions that allow a merge need no programme.
    rivals = [
        subteams
        for subteams in brute.partitions(graph.agents)
        if (sizes := sorted(map(len, subteams)))[-1] <= cap < sum(sizes[:2])
    ]
    found = partition(graph, cap)
    assert found.proven
    assert brute.cost(graph, found) == pytest.approx(min(brute.cost(graph, s) for s in rivals))


@pytest.mark.parametrize("limits", LIMITS[:3] + LIMITS[4:], ids=str)
def test_weights_alone_minimise_the_cut(brute, limits):
    graph = brute.graph(7, 8, weighted=1)
    found = partition(graph, **limits)
    assert found.proven
    assert found.cut_weight == pytest.approx(brute.least(graph, **limits))
    assert found.cut_weight == pytest.approx(brute.cost(graph, found))


def test_a_weighted_ring_of_sixteen_is_proven():
    graph = Hypergraph(dict.fromkeys(range(16), 2))
    for i in range(16):
        graph.add_edge([i, (i + 1) % 16], weight=1 if i % 4 == 1 else 3)
    found = partition(graph, 4)
    assert (found.proven, found.cut_weight) == (True, 4)


def test_components_share_the_worst_state():
    # Alone, each chain would keep its second link; the best pair of choices mixes them.
    graph = Hypergraph(dict.fromkeys("abcxyz", 2))
    for first, middle, last in ("abc", "xyz"):
        graph.add_edge([first, middle], [3 * XOR, 0 * XOR])
        graph.add_edge([middle, last], [0 * XOR, 4 * XOR])
    found = partition(graph, 2)
    assert (found.proven, found.cut_weight) == (True, 4)


def test_overlapping_tables_that_cancel_are_cut():
    graph = Hypergraph(dict.fromkeys("abcd", 2))
    graph.add_edge(["a", "b", "c"], 50 * XOR[:, :, None] + XOR[:, None, :])
    graph.add_edge(["a", "b", "d"], -50 * XOR[:, :, None] + XOR[None])
    assert partition(graph, 2).subteams == (("a", "c"), ("b", "d"))


def test_no_proof_is_claimed_when_work_runs_out(brute):
    graph = brute.graph(0, 10, actions=(3,), states=4)
    found = partition(graph, 4, effort=0.01)
    assert brute.allowed(graph, found.subteams, 4)
    assert not found.proven


@pytest.mark.parametrize("seed", range(5))
def test_exchange_bounds_hold_and_are_close(brute, seed):
    graph = brute.graph(seed, 5, actions=(2, 3))
    bounds = ExchangeBounds(graph)
    for labels in ([0, 0, 1, 1, 1], [0, 1, 2, 0, 1], [0, 1, 2, 3, 4]):
        subteams = [
            [a for a, k in zip(graph.agents, labels, strict=True) if k == t] for t in {*labels}
        ]
        true = brute.cost(graph, subteams)
        assert bounds.exceeds(np.array(labels), 0.6 * true)
        assert not bounds.exceeds(np.array(labels), true + 1e-7)


@pytest.mark.parametrize("kind", [{}, {"states": 2}, {"weighted": 0.5}], ids=str)
def test_no_partition_parts_agents_that_are_inseparable_at_its_cost(brute, kind):
    graph = brute.graph(3, 5, actions=(2, 3), **kind)
    problem = make_problem(graph)
    for subteams in brute.partitions(graph.agents):
        bound = inseparable(problem, brute.cost(graph, subteams) + 1e-7)
        labels = Partition(subteams).labels(graph.agents)
        assert len(set(zip(bound, labels, strict=True))) == len(set(bound))
    assert not inseparable(problem, 1e-3).any()


@pytest.mark.parametrize(
    ("limits", "cost"), [({"max_size": 4}, 0.75), ({"max_size": 6}, 0.25), ({"parts": 3}, 0.5)]
)
def test_strong_subteams_are_proven_beyond_enumeration(limits, cost):
    found = partition(load_graph("tangled_fleet"), **limits)
    assert (found.proven, found.cut_weight) == (True, pytest.approx(cost))


def test_eight_agents_with_more_actions_are_proven(brute):
    assert partition(brute.graph(1, 8, actions=(4,)), 4).proven


@pytest.mark.parametrize("limits", LIMITS[1:4], ids=str)
def test_proofs_that_rest_on_inseparable_agents_are_true(brute, monkeypatch, limits):
    monkeypatch.setattr("modfact.partitioning.search._ENUMERATED_NODES", 5)
    proofs = 0
    for seed in range(5):
        graph = brute.graph(seed, 6, weighted=0.2, edges=6, states=1 + seed % 2)
        found = partition(graph, **limits)
        if found.proven:
            proofs += 1
            least = brute.least(graph, **limits)
            assert brute.cost(graph, found) == pytest.approx(least, abs=1e-7)
    assert proofs
