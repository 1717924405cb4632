import itertools
import pickle

import numpy as np
import pytest

from modfact import Hypergraph, ModfactError, Partition
from modfact.distance import distance, upper_bound
from modfact.graphs import generators

APART = [["a"], ["b"]]


def pair(payoff):
    graph = Hypergraph(dict(zip("ab", np.shape(payoff)[-2:], strict=True)))
    graph.add_edge(["a", "b"], payoff)
    return graph


def blocks(agents, size):
    return np.arange(agents).reshape(-1, size).tolist()


@pytest.mark.parametrize(
    ("payoff", "expected", "marginal"),
    [
        ([[0, 1], [1, 8]], 1.5, 7),
        ([[8, -12, -12], [-12, 0, 0], [-12, 0, 0]], 8, 80 / 3),
        (np.add.outer([0.1, 0.7], [0.3, 1.3, 2.3]), 0, 1.3),
    ],
)
def test_hand_calculations(payoff, expected, marginal):
    found = distance(pair(payoff), APART)
    assert found.exact
    assert found.lower == found.upper == pytest.approx(expected, abs=0, rel=1e-12)
    assert found.marginal_bound == pytest.approx(marginal)
    assert found.max_loss == 2 * found.upper


@pytest.mark.parametrize("off", [(), ("solve_small",)], ids=["dense", "generated rows"])
@pytest.mark.parametrize("seed", range(40))
def test_small_distances_equal_the_dense_programme(brute, check_evidence, without, seed, off):
    without(*off)
    graph, subteams = brute.problem(seed, edges=2 + seed % 8, states=1 + seed % 3)
    found = distance(graph, subteams, budget=0)
    assert found.exact
    assert found.lower == found.upper == pytest.approx(brute.distance(graph, subteams), abs=1e-8)
    assert found.upper <= found.marginal_bound + 1e-9
    check_evidence(graph, subteams, found)


@pytest.mark.parametrize("seed", range(30))
def test_the_interval_holds_the_distance_without_programmes(brute, check_evidence, without, seed):
    without("solve_small", "solve_large")
    graph, subteams = brute.problem(seed, agents=7, edges=4 + seed % 9, states=1 + seed % 3)
    found, truth = distance(graph, subteams, budget=seed % 3 / 20), brute.distance(graph, subteams)
    assert found.lower - 1e-8 <= truth <= found.upper + 1e-8
    check_evidence(graph, subteams, found)


@pytest.mark.parametrize("off", [(), ("solve_small",), ("solve_small", "solve_large")])
@pytest.mark.parametrize("scale", [1e-200, 1e-9, 1e12, 1e200])
def test_the_scale_of_payoffs_makes_no_difference(brute, without, scale, off):
    without(*off)
    plain, found = (distance(*brute.problem(4, edges=9, scale=s), budget=0.1) for s in (1, scale))
    assert plain.lower > 0
    assert found.exact == plain.exact
    assert found.upper / scale == pytest.approx(plain.upper, rel=1e-5)
    assert found.lower / scale == pytest.approx(plain.lower, rel=0.02)


def test_a_tiny_interaction_survives_huge_payoffs_that_cost_nothing():
    graph = Hypergraph(dict.fromkeys("abc", 2))
    graph.add_edge(["a", "b"], 1e-9 * np.array([[0, 1], [1, 8]]))
    graph.add_edge(["a", "c"], 1e12 * np.array([[0, 1], [1, 8]]))
    graph.add_edge(["b", "c"], 1e12 * np.add.outer([1, 2], [5, 3]))
    found = distance(graph, [["a", "c"], ["b"]])
    assert found.lower == found.upper == pytest.approx(1.5e-9, abs=0, rel=1e-9)


def test_an_offset_changes_nothing():
    assert distance(pair(1e12 + np.array([[0, 1], [1, 8]])), APART).upper == 1.5


def test_hyperedges_cancel_whatever_their_order_and_scope():
    table = np.random.default_rng(0).normal(size=(2, 3))
    graph = Hypergraph({"a": 2, "b": 3, "c": 2})
    graph.add_edge(["a", "b"], table)
    graph.add_edge(["b", "a"], table.T)
    graph.add_edge(["c", "a", "b"], [-2 * table] * 2)
    found = distance(graph, [["a"], ["b"], ["c"]])
    assert (found.lower, found.upper, found.exact) == (0, 0, True)


def test_the_worst_state_is_worst_for_the_sum_not_for_each_hyperedge():
    swap = np.array([[1, -1], [-1, 1]])
    graph = Hypergraph(dict.fromkeys("abcd", 2))
    graph.add_edge(["a", "b"], [3 * swap, 2 * swap, 0 * swap])
    graph.add_edge(["c", "d"], [0 * swap, 2 * swap, 3 * swap])
    found = distance(graph, [["a", "c"], ["b", "d"]])
    assert (found.lower, found.upper, found.state) == (4, 4, 1)


def test_the_marginal_bound_counts_a_piece_that_has_no_choice():
    found = distance(pair([[0, 4]]), APART)
    assert (found.upper, found.marginal_bound) == (0, 2)


@pytest.mark.parametrize("whole_tables", [False, True])
def test_a_dense_chain_of_32_agents_is_exact(check_evidence, whole_tables):
    rng, subteams = np.random.default_rng(1), blocks(32, 4)
    graph = Hypergraph(dict.fromkeys(range(32), 2))
    for left, right in itertools.pairwise(subteams):
        for scope in [left + right] if whole_tables else itertools.product(left, right):
            graph.add_edge(scope, rng.normal(size=[2] * len(scope)))
    found = distance(graph, subteams)
    assert found.exact
    check_evidence(graph, subteams, found)


def test_a_certificate_stays_true_along_hundreds_of_cliques(check_evidence):
    graph, subteams = generators.line(400, actions=3), blocks(400, 1)
    found = distance(graph, subteams)
    assert found.exact
    check_evidence(graph, subteams, found, slack=1e-6)


def test_a_lopsided_partition_is_exact_with_no_budget(check_evidence):
    rng, subteams = np.random.default_rng(0), [list(range(7)), [7]]
    graph = Hypergraph(dict.fromkeys(range(8), 3))
    for agent in range(7):
        graph.add_edge([agent, 7], rng.normal(size=(3, 3)))
    found = distance(graph, subteams, budget=0)
    assert found.exact
    check_evidence(graph, subteams, found)


def test_thousands_of_small_components_are_exact():
    graph = generators.line(6000, actions=3)
    found = distance(graph, blocks(6000, 2))
    assert found.exact
    assert len(found.certificate.parts) == found.cut_edges == 2999


def test_a_programme_that_runs_out_of_work_leaves_valid_bounds(check_evidence):
    graph, subteams = generators.random(20), blocks(20, 4)
    truth = distance(graph, subteams)
    assert truth.exact
    for budget in (0, 0.05, 0.1):
        found = distance(graph, subteams, budget)
        assert found.lower - 1e-8 <= truth.upper <= found.upper + 1e-8
        check_evidence(graph, subteams, found)


@pytest.mark.parametrize("family", generators.FAMILIES)
def test_large_graphs_get_tight_and_proven_bounds(check_evidence, family):
    graph, subteams = generators.benchmark_family(family, 256, seed=3), blocks(256, 4)
    found = distance(graph, subteams, budget=0.4)
    assert found.upper <= 1.35 * found.lower
    check_evidence(graph, subteams, found, slack=1e-6)


def test_results_repeat_and_a_budget_narrows_them():
    graph, subteams = generators.benchmark_family("random", 128), blocks(128, 4)
    rough, fine = distance(graph, subteams, 0), distance(graph, subteams, 0.2)
    assert fine == distance(graph, Partition(subteams), 0.2)
    assert fine.upper == upper_bound(graph, subteams, 0.2)
    assert 0 < rough.lower < fine.lower < fine.upper <= rough.upper


def test_groups_halve_the_bound_on_a_complete_graph(check_evidence):
    rng, graph = np.random.default_rng(0), Hypergraph(dict.fromkeys(range(40), 2))
    for scope in itertools.combinations(range(40), 2):
        graph.add_edge(scope, rng.normal(size=(2, 2)))
    found = distance(graph, blocks(40, 4), budget=0.2)
    assert found.upper < 0.5 * upper_bound(graph, blocks(40, 4), budget=0)
    check_evidence(graph, blocks(40, 4), found)


def test_components_that_share_subteams_are_bounded_apart(check_evidence, without):
    without("solve_small", "solve_large")
    rng, graph = np.random.default_rng(0), Hypergraph(dict.fromkeys(range(8), 2))
    for scope in itertools.product(range(4), range(4, 8)):
        if sum(scope) % 2:
            graph.add_edge(scope, rng.normal(size=(2, 2)))
    found = distance(graph, blocks(8, 4), budget=0.2)
    assert len(found.certificate.parts) == 2
    check_evidence(graph, blocks(8, 4), found)


@pytest.mark.parametrize("seed", range(15))
def test_scales_from_tiny_to_huge_in_one_graph(brute, check_evidence, seed):
    plain, subteams = brute.problem(seed, agents=8, edges=10, actions=(2, 3))
    graph = Hypergraph(dict(zip(plain.agents, plain.action_counts, strict=True)))
    for edge, scale in zip(plain.edges, np.geomspace(1e-9, 1e12, 10), strict=True):
        graph.add_edge(edge.agents, scale * edge.payoff)
    found = distance(graph, subteams)
    assert found.exact
    check_evidence(graph, subteams, found, slack=1e-9 * found.upper + 0.1)


def test_large_subteams_and_action_counts_get_bounds(check_evidence):
    rng = np.random.default_rng(0)
    graph = Hypergraph({agent: 200 if agent < 2 else 2 for agent in range(200)})
    pairs = [edge.agents for edge in generators.random(200, 600, sizes=[2]).edges]
    for scope in [(0, 101), (1, 100), *pairs]:
        graph.add_edge(scope, rng.normal(size=[graph.action_counts[i] for i in scope]))
    found = distance(graph, blocks(200, 100), budget=0.1)
    assert 0 < found.lower < found.upper
    check_evidence(graph, blocks(200, 100), found)
    with pytest.raises(ModfactError, match="Subteam 0 has too many joint actions"):
        found.subteam_payoff(0)


@pytest.mark.parametrize("states", [1, 3])
def test_subteam_payoffs_add_up_to_the_closest_fit(brute, states):
    graph, subteams = brute.problem(4, edges=9, states=states)
    subteams = [team[::-1] for team in subteams]
    found, total = (
        distance(graph, subteams),
        Hypergraph(dict(zip(graph.agents, graph.action_counts, strict=True))),
    )
    for i, team in enumerate(subteams):
        total.add_edge(team, found.subteam_payoff(i))
    assert np.abs(brute.values(graph) - brute.values(total)).max() == pytest.approx(found.upper)


def test_the_summary_names_the_costliest_hyperedges_and_marks_estimates():
    graph = Hypergraph(dict.fromkeys("abcd", 2))
    graph.add_edge(["a", "b"], [[100, 0], [102, 0]])
    graph.add_edge(["d", "c"], [[0, 1], [1, 8]], name="lift")
    graph.add_edge(["a", "c"], weight=2)
    subteams = [["a", "c"], ["b", "d"]]
    found = distance(graph, subteams)
    assert [(c.agents, c.cost) for c in found.costliest] == [(("d", "c"), 1.5), (("a", "b"), 0.5)]
    assert "75%  lift (d, c)" in found.summary()
    assert "a, b" not in found.summary(top=1)
    assert "not a certificate" not in found.summary()
    graph.estimated = True
    assert distance(graph, subteams).estimated
    assert "an estimate, not a certificate" in distance(graph, subteams).summary()


def test_a_result_outlives_changes_to_its_graph_and_pickling():
    graph = pair([[0, 1], [1, 8]])
    found = distance(graph, APART)
    graph.add_edge(["a"], [100, 0])
    assert pickle.loads(pickle.dumps(found)).regret().value == 8


@pytest.mark.parametrize("agents", [{}, {"a": 2}])
def test_nothing_to_cut(agents):
    found = distance(Hypergraph(agents), [[agent] for agent in agents])
    assert (found.lower, found.upper, found.exact, found.marginal_bound) == (0, 0, True, 0)
    assert found.costliest == found.certificate.parts == ()
    assert found.regret().upper == 0


@pytest.mark.parametrize(
    ("subteams", "budget", "message"),
    [
        ([["a"]], 1, r"leave out 1 of the agents: \['b'\]"),
        ([["a"], ["b", "z"]], 1, "Unknown agent 'z'"),
        ([["a", "b"], ["b"]], 1, "Agent 'b' appears"),
        (APART, -1, "budget must be between"),
        (APART, float("nan"), "budget must be a finite number"),
    ],
)
def test_bad_arguments_are_named(subteams, budget, message):
    with pytest.raises(ModfactError, match=message):
        distance(pair([[0, 1], [1, 8]]), subteams, budget)


def test_graphs_with_no_distance_are_refused():
    graph = Hypergraph({"a": 2, "b": 2})
    graph.add_edge(["a", "b"], weight=1)
    with pytest.raises(ModfactError, match=r"\['a', 'b'\] is cut but has no payoff"):
        distance(graph, APART)
    with pytest.raises(ModfactError, match=r"\['a', 'b'\] has a payoff beyond"):
        distance(pair([[1e308, -1e308], [0, 1e308]]), APART)
    with pytest.raises(ModfactError, match="graph must be a Hypergraph"):
        distance("graph.yaml", APART)
