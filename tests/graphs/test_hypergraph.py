from fractions import Fraction

import numpy as np
import pytest

from modfact import ModfactError
from modfact.graphs import Hypergraph, Partition, as_partition
from modfact.graphs.interaction import residual, strength


@pytest.fixture
def graph():
    return Hypergraph({"a": 2, "b": 2, "c": ["left", "right", "wait"]})


@pytest.mark.parametrize(
    ("agents", "culprit"),
    [
        (["a", "b"], "must map each agent"),
        ({"a": 0}, "agent 'a' must be at least 1"),
        ({"a": 2.5}, "agent 'a' must be a whole number"),
        ({"a": True}, "agent 'a' must be a whole number"),
        ({"a": "left"}, "agent 'a' must be a whole number"),
        ({"a": []}, "agent 'a' must be at least 1"),
        ({"a": ["x", "y", "x"]}, "'x' twice"),
        ({"a": 10**12}, "at most 1,000,000"),
    ],
)
def test_bad_agents_are_named(agents, culprit):
    with pytest.raises(ModfactError, match=culprit):
        Hypergraph(agents)


@pytest.mark.parametrize(
    ("agents", "options", "culprit"),
    [
        (["a", "d"], {}, "Unknown agent 'd'"),
        (["a", ["b"]], {}, r"Unknown agent \['b'\]"),
        (["a", "a", "b"], {}, "agent 'a' is in it twice"),
        ([], {}, "at least one agent"),
        ("ab", {}, "must be a list"),
        ({"a", "b"}, {"payoff": np.eye(2)}, "no order"),
        (["c", "a"], {"payoff": np.ones((2, 3))}, r"shape \(2, 3\).*need \(3, 2\)"),
        (["a"], {"payoff": np.ones((0, 2))}, "shape"),
        (["a"], {"payoff": 3}, "shape"),
        (["a", "b"], {"payoff": [[0, 1], [1]]}, "equal length"),
        (["a", "b"], {"payoff": [[0, 1], [np.nan, 1]]}, r"payoff\[1, 0\] is nan"),
        (["a"], {"payoff": [0, -np.inf]}, r"payoff\[1\] is -inf"),
        (["a"], {"payoff": [0, "1"]}, r"payoff\[1\] is '1'"),
        (["a"], {"payoff": [None, 1]}, r"payoff\[0\] is None"),
        (["a"], {"payoff": [1, 1j]}, r"payoff\[1\] is 1j"),
        (["a"], {"payoff": [1, 10**400]}, r"payoff\[1\]"),
        (["a"], {"payoff": np.broadcast_to(0.0, (10**12, 2))}, "over the limit"),
        (["a"], {"payoff": lambda a: None}, r"payoff\[0\] is None"),
        (["a", "b"], {"payoff": lambda a, b, c: 0}, "take 2 arguments"),
        (["a"], {"payoff": lambda s, a: 0, "states": 10**12}, "over the limit"),
        (["a"], {"weight": -1}, "weight"),
        (["a"], {"weight": np.nan}, "weight"),
    ],
)
def test_bad_hyperedges_are_named_and_change_nothing(graph, agents, options, culprit):
    with pytest.raises(ModfactError, match=culprit):
        graph.add_edge(agents, **options)
    assert (graph.edges, graph.states) == ([], 1)


def test_state_axes_must_agree_unless_they_hold_one_state(graph):
    graph.add_edge(["a"], [[0, 1], [0, 2], [0, 3]])
    graph.add_edge(["b"], [[10, 20]])
    with pytest.raises(ModfactError, match="2 states, but earlier hyperedges have 3"):
        graph.add_edge(["b"], np.ones((2, 2)))
    assert graph.value({"a": 1, "b": 0, "c": "wait"}, state=2) == 13


def test_a_table_is_a_read_only_copy(graph):
    table = np.zeros(2)
    edge = graph.add_edge(["a"], table)
    table[0] = 1
    assert edge.payoff.tolist() == [0, 0]
    assert not edge.payoff.flags.writeable


@pytest.mark.parametrize(
    "function",
    [lambda c, a: 10 * c + a, lambda u: Fraction(10 * u[0] + u[1]), lambda *u: np.dot(u, [10, 1])],
)
def test_a_function_stands_in_for_a_table(graph, function):
    assert graph.add_edge(["c", "a"], function).payoff.tolist() == [[0, 1], [10, 11], [20, 21]]


def test_a_function_may_depend_on_the_state(graph):
    edge = graph.add_edge(["a"], lambda state, a: state * a, states=3)
    assert (edge.payoff.tolist(), graph.states) == ([[0, 0], [0, 1], [0, 2]], 3)


def test_any_hashable_names_an_agent():
    ids = [None, (1, 2), frozenset("a"), 2.5, object()]
    assert Hypergraph(dict.fromkeys(ids, 2)).add_edge(ids[::-1]).indices == (4, 3, 2, 1, 0)


def test_the_residual_is_what_least_squares_leaves():
    table = np.random.default_rng(0).normal(size=(2, 3, 4))
    places = np.indices(table.shape).reshape(3, -1)
    design = np.hstack([np.eye(n)[at] for n, at in zip(table.shape, places, strict=True)])
    fit = design @ np.linalg.lstsq(design, table.ravel())[0]
    np.testing.assert_allclose(residual(table, 3).ravel(), table.ravel() - fit, atol=1e-12)


def test_strength_ignores_additive_terms_and_takes_the_widest_state(graph):
    additive = np.add.outer([0, 100], [0, 50])
    assert strength(graph.add_edge(["a", "b"], additive)) == 0
    assert strength(graph.add_edge(["a", "b"], [additive, additive + 4 * np.eye(2)])) == 2


@pytest.mark.parametrize(
    ("subteams", "culprit"),
    [
        ([["a", "b"], ["b", "c"]], "'b' appears in subteams 0 and 1"),
        ([["a", "a"], ["b", "c"]], "'a' appears twice in subteam 0"),
        ([["a", "b"]], r"leave out 1 of the agents: \['c'\]"),
        ([["a", "b"], ["c", "d"]], "Unknown agent 'd'"),
        ([["a", "b", "c"], []], "Subteam 1 is empty"),
        (["a", "b", "c"], "A subteam must be a list"),
        ("a,b;c", "Subteams must be a list"),
        (None, "Subteams must be a list"),
        ([[["a"]]], "cannot name an agent"),
    ],
)
def test_bad_partitions_are_named(graph, subteams, culprit):
    with pytest.raises(ModfactError, match=culprit):
        as_partition(subteams, graph.agents)


def test_sets_of_agents_get_a_fixed_order():
    assert Partition([set("dcba")]).subteams == (("a", "b", "c", "d"),)
