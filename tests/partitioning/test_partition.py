import os
import subprocess
import sys

import numpy as np
import pytest

from modfact import ModfactError
from modfact.graphs import Hypergraph, Partition, generators, load_graph
from modfact.partitioning import partition
from modfact.partitioning.anneal import anneal
from modfact.partitioning.heuristic import recombine
from modfact.partitioning.problem import make_problem
from modfact.partitioning.starts import greedy

XOR = np.array([[1.0, -1], [-1, 1]])


def weighted(count, pairs):
    graph = Hypergraph(dict.fromkeys(range(count), 2))
    for pair in pairs:
        graph.add_edge(pair)
    return graph


def test_components_that_fit_are_the_subteams_in_the_graphs_order():
    graph = Hypergraph(dict.fromkeys("zyxwv", 2))
    graph.add_edge(["v", "y"], XOR)
    graph.add_edge(["w", "z"], weight=1e-12)
    for found in (partition(graph, 4), partition(graph)):
        assert found == Partition([["z", "w"], ["y", "v"], ["x"]]) == found
        assert (found.proven, found.cut_weight) == (True, 0)


@pytest.mark.parametrize("scale", [1e-9, 1, 1e12])
def test_only_interaction_binds_agents(scale):
    graph = Hypergraph(dict.fromkeys("abcdef", 2))
    graph.add_edge(["a", "b"], scale * np.add.outer([0.1, 1e6], [0.7, -3e5]))
    graph.add_edge(["b", "c"], scale * (1e9 + XOR))
    for share in (0.1, 0.2):
        graph.add_edge(["d", "e"], scale * share * np.array([[0, 3], [1, 8]]))
    graph.add_edge(["e", "d"], -scale * 0.3 * np.array([[0, 1], [3, 8]]))
    graph.add_edge(["e", "f"], weight=0)
    assert partition(graph, 4).subteams == (("a",), ("b", "c"), ("d",), ("e",), ("f",))


def test_a_wide_table_splits_along_its_own_structure():
    graph = Hypergraph(dict.fromkeys("abcdef", 2))
    graph.add_edge(list("abcdef"), lambda a, b, c, d, e, f: a * d + b * e * f + 9 * c)
    assert partition(graph).subteams == (("a", "d"), ("b", "e", "f"), ("c",))


def test_cut_weight_is_in_the_payoffs_units():
    graph = Hypergraph({"a": 3, "b": 3})
    graph.add_edge(["a", "b"], [[8, -12, -12], [-12, 0, 0], [-12, 0, 0]])
    assert partition(graph, 1).cut_weight == pytest.approx(8)


def test_a_stated_weight_outranks_the_payoff_beside_it():
    graph = Hypergraph(dict.fromkeys("abc", 2))
    graph.add_edge(["a", "b"], XOR)
    graph.add_edge(["b", "c"], 0 * XOR, weight=2)
    assert partition(graph, 2).subteams == (("a",), ("b", "c"))
    assert partition(graph, 1).cut_weight == 3


@pytest.mark.parametrize(
    ("graph", "limits"),
    [
        (generators.line(3), {"parts": 2}),
        (generators.ring(12), {"parts": 12}),
        (generators.ring(20), {"parts": 19}),
        (generators.ring(20), {"parts": 1}),
        (generators.ring(20), {"max_size": 1}),
        (generators.random(100), {"max_size": 4}),
        (generators.random(100), {"max_size": 4, "parts": 25}),
        (generators.random(100), {"max_size": 4, "parts": 60}),
        (generators.random(100), {"max_joint_actions": 16, "parts": 25}),
        (weighted(1, []), {"max_size": 4}),
        (weighted(30, []), {"max_size": 4, "parts": 8}),
        (weighted(90, [range(90)]), {"max_size": 4}),
        (weighted(90, [range(90)]), {"parts": 2}),
        (weighted(200, [(0, i) for i in range(1, 200)]), {"max_size": 8}),
    ],
)
def test_limits_hold_exactly(brute, graph, limits):
    assert brute.allowed(graph, partition(graph, **limits).subteams, **limits)


@pytest.mark.parametrize("seed", range(12))
def test_every_limit_holds_at_once(brute, seed):
    graph = brute.graph(seed, 70 + seed, actions=(2, 3), states=1 + seed % 2, weighted=0.3)
    agents = np.random.default_rng(seed).permutation(graph.agents).tolist()
    limits = {
        "max_size": 4,
        "parts": [None, 24, 40][seed % 3],
        "max_joint_actions": 36,
        "together": [agents[:3], agents[3:5], agents[5:7]],
        "apart": [
            agents[6:16],
            *(e.agents for e in graph.edges[:30] if {*e.agents}.isdisjoint(agents[:7])),
        ],
    }
    assert brute.allowed(graph, partition(graph, seed=seed, **limits).subteams, **limits)


def test_constant_and_wildly_scaled_tables_do_not_crash_metis(brute):
    rng = np.random.default_rng(0)
    graph, sizes = Hypergraph(dict.fromkeys(range(300), 2)), {}
    for i in range(600):
        pair = tuple(sorted(rng.choice(300, 2, replace=False).tolist()))
        size = i % 2 * 10 ** rng.uniform(-9, 9)
        graph.add_edge(pair, 5 * (1 - i % 2) + size * XOR)
        sizes[pair] = sizes.get(pair, 0) + size
    found = partition(graph, 4)
    assert brute.allowed(graph, found.subteams, 4)
    labels = found.labels(graph.agents)
    cut = [size for (a, b), size in sizes.items() if labels[a] != labels[b]]
    assert found.cut_weight == pytest.approx(sum(cut))
    assert max(cut) < max(sizes.values()) / 10


@pytest.mark.parametrize(("teams", "size"), [(3, 4), (12, 4), (100, 4), (20, 8)])
def test_planted_teams_are_found(teams, size):
    graph = generators.planted_teams(teams, size, coupling=0.02)
    planted = {frozenset(team) for team in graph.metadata["teams"]}
    assert set(map(frozenset, partition(graph, size))) == planted
    assert set(map(frozenset, partition(graph, size, teams))) == planted


def test_parts_alone_does_not_balance():
    cliques = [
        (a, b) for group in (range(10), range(10, 90)) for a in group for b in group if a < b
    ]
    found = partition(weighted(90, [*cliques, (0, 10)]), parts=2)
    assert (sorted(map(len, found)), found.cut_weight) == ([10, 80], 1)


def test_parts_packs_whole_components():
    sizes = [3, 3, 3, 3, 2, 2, 2, 2, 2, 2]
    graph = weighted(24, [range(e - n, e) for n, e in zip(sizes, np.cumsum(sizes), strict=True)])
    found = partition(graph, 6, 4)
    assert (found.cut_weight, found.proven) == (0, True)


def test_a_uniform_grid_is_tiled_almost_perfectly():
    graph = weighted(256, [edge.agents for edge in generators.grid(16, 16).edges])
    assert partition(graph, 4).cut_weight <= 1.05 * 224  # The tiling by squares cuts 224.


def test_compiled_annealing_agrees_with_python_and_beats_greedy(brute):
    problem = make_problem(brute.graph(0, 60), 4, apart=[["a0", "a1", "a2"]])
    weights = problem.terms.weights[:, 0]
    start, schedule = greedy(problem, weights), np.geomspace(1, 0.01, 300)
    fast, slow = (
        anneal(problem, weights, start, schedule, np.random.default_rng(0), compiled)
        for compiled in (True, False)
    )
    assert np.array_equal(fast, slow)
    assert problem.terms.cost(fast) < problem.terms.cost(start)


def test_recombination_takes_the_best_of_each_region():
    problem = make_problem(weighted(6, [(0, 1), (3, 4)]), 2)
    first, second = np.array([0, 0, 1, 2, 3, 3]), np.array([0, 1, 1, 2, 2, 3])
    assert recombine(problem, np.ones(2), first, second).tolist() == [0, 0, 1, 2, 2, 3]


def test_a_seed_repeats_in_a_fresh_process_without_numba_or_torch():
    script = (
        "import sys, modfact as mf; from modfact.graphs import generators as g\n"
        "print(mf.partition(g.random(40), 4, seed=3).subteams)\n"
        "mf.partition(g.planted_teams(200, 5, links=0), 4)\n"
        "assert not {'numba', 'torch'} & set(sys.modules)"
    )
    environment = {**os.environ, "PYTHONHASHSEED": "123"}
    printed = subprocess.check_output([sys.executable, "-c", script], text=True, env=environment)
    assert printed.strip() == str(partition(generators.random(40), 4, seed=3).subteams)


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"max_size": 0}, "max_size must be at least 1"),
        ({"max_size": 2.5}, "max_size must be a whole number"),
        ({"seed": -1}, "seed must be at least 0"),
        ({"parts": 13}, "parts=13 is too many for 12 agents"),
        ({"parts": 12, "together": [[0, 1]]}, "together joins into 11 groups"),
        ({"parts": 2, "max_size": 5}, "hold only 10 of the 12 agents"),
        ({"max_joint_actions": 1}, "Agent 0 has more actions"),
        ({"max_joint_actions": 8, "parts": 3}, "at least 4"),
        ({"max_size": 2, "together": [[0, 1], [1, 2]]}, "0, 1, 2 must stay together"),
        ({"together": [[0, 1], [1, 2]], "apart": [[0, 2]]}, "0, 2 must stay apart"),
        ({"parts": 2, "apart": [[0, 1, 2]]}, "0, 1, 2 must all stay apart"),
        ({"parts": 2, "apart": [[5, 6], [6, 7], [7, 5]]}, "no way .* 7 .kept apart from 6, 5"),
        (
            {"parts": 3, "max_size": 4, "together": [[0, 1, 2], [3, 4, 5], [6, 7, 8], [9, 10]]},
            "no way .* max_size=4 and together: no room is left for 9, 10",
        ),
        ({"together": [0, 1]}, "list of groups"),
        ({"apart": [[0, "nobody"]]}, "'nobody'"),
        ({"apart": [[3, 3]]}, "Agent 3 is twice"),
        ({"tolerance": -1}, "tolerance"),
        ({"tolerance": 1, "parts": 2}, "leave out parts"),
    ],
)
def test_impossible_requests_name_the_conflict(limits, message):
    with pytest.raises(ModfactError, match=message):
        partition(generators.ring(12), **limits)


def test_a_circuit_is_bisected_near_the_best_known_cut(public_data):
    graph = load_graph(public_data / "hmetis" / "ibm01.hgr")
    found = partition(graph, max_size=6631, parts=2)  # An imbalance of 2%; the best known is 203.
    assert max(map(len, found)) <= 6631
    assert found.cut_weight <= 1.4 * 203
