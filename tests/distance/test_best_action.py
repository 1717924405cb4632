import itertools

import numpy as np
import pytest

from modfact import Hypergraph, ModfactError
from modfact.distance import best, best_action, distance
from modfact.distance.cut import Teams
from modfact.distance.max_plus import max_plus
from modfact.graphs import generators


@pytest.fixture
def no_elimination(monkeypatch):
    return lambda: monkeypatch.setattr(best, "plan", lambda *_: None)


@pytest.mark.parametrize("seed", range(30))
def test_elimination_equals_enumeration(brute, seed):
    graph, _ = brute.problem(seed, agents=8, edges=3 + seed % 12, states=1 + seed % 3)
    for state, values in enumerate(brute.values(graph)):
        found = best_action(graph, state)
        assert (found.exact, found.method, found.state) == (True, "variable elimination", state)
        assert found.value == found.upper == pytest.approx(values.max())
        assert graph.value(found.action, state) == found.value


@pytest.mark.parametrize("seed", range(15))
def test_max_plus_with_local_search_solves_small_graphs(brute, no_elimination, seed):
    no_elimination()
    graph, _ = brute.problem(seed, agents=8, edges=14, scale=10.0 ** (seed * 3 % 22 - 9))
    found, truth = best_action(graph, budget=0.2), brute.values(graph).max()
    assert found.method == "max-plus with local search"
    assert found.value == pytest.approx(truth, abs=0, rel=1e-9)
    assert found.upper >= found.value


def test_max_plus_alone_is_exact_on_a_tree():
    graph = generators.line(12, actions=4)
    terms = [(edge.indices, edge.payoff) for edge in graph.edges]
    actions = max_plus(terms, graph.agents, Teams(graph.action_counts, range(12)), rounds=80)
    assert actions.tolist() == list(best_action(graph).action.values())


def test_the_upper_bound_holds_when_the_search_falls_short(no_elimination):
    graph = generators.grid(8, 30, actions=3)
    truth = best_action(graph)
    no_elimination()
    rough, found = best_action(graph, budget=0), best_action(graph)
    assert truth.exact
    assert not rough.exact
    assert rough.value < truth.value <= min(rough.upper, found.upper) + 1e-9
    assert found.value >= 0.99 * truth.value


def test_large_penalties_do_not_blind_the_search(no_elimination):
    rng, graph = np.random.default_rng(0), generators.grid(6, 12, actions=3)
    for edge in graph.edges[::3]:
        graph.add_edge(edge.agents, -1e9 * (rng.permutation(9).reshape(3, 3) == 0))
    truth = best_action(graph).value
    no_elimination()
    assert best_action(graph).value >= 0.97 * truth > 0


def test_a_graph_too_tangled_to_eliminate_says_so():
    rng, graph = np.random.default_rng(0), Hypergraph(dict.fromkeys(range(45), 2))
    for pair in itertools.combinations(range(45), 2):
        graph.add_edge(pair, rng.normal(size=(2, 2)))
    found = best_action(graph, budget=0.3)
    assert (found.exact, found.method) == (False, "max-plus with local search")
    assert found == best_action(graph, budget=0.3)
    for agent, action in found.action.items():
        assert graph.value(found.action | {agent: 1 - action}) <= found.value


def test_a_wide_grid_is_eliminated_row_by_row():
    assert best_action(generators.grid(17, 17)).method == "variable elimination"


@pytest.mark.parametrize("seed", range(25))
def test_regret_is_the_loss_of_greedy_subteams_and_within_the_guarantee(brute, seed):
    graph, subteams = brute.problem(2 * seed, edges=9, states=1 + seed % 3)
    found = distance(graph, subteams)
    for state, values in enumerate(brute.values(graph)):
        regret = found.regret(state)
        fitted = brute.values(found.fit)[state].max()
        assert found.fit.value(regret.action, state) == pytest.approx(fitted)
        assert regret.exact
        assert regret.upper == pytest.approx(values.max() - graph.value(regret.action, state))
        assert regret.upper <= found.max_loss + 1e-9


def test_regret_is_an_interval_without_a_proven_best_action(no_elimination):
    graph = generators.random(30, 90)
    found = distance(graph, np.arange(30).reshape(-1, 3).tolist(), budget=0.02)
    truth = best_action(graph).value
    no_elimination()
    regret = found.regret()
    assert not regret.exact
    assert regret.lower - 1e-9 <= truth - regret.value <= regret.upper


def test_bad_requests_are_named():
    graph = Hypergraph({"a": 2, "b": 2})
    with pytest.raises(ModfactError, match="state must be at most 0"):
        best_action(graph, state=1)
    graph.add_edge(["a", "b"], weight=1)
    with pytest.raises(ModfactError, match=r"\['a', 'b'\] has no payoff, so the best action"):
        best_action(graph)
