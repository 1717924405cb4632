"""Small random problems, and answers to them that share no code with modfact."""

import itertools
import math
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import linprog

from modfact.distance import bounds
from modfact.graphs import Hypergraph


def joint_actions(graph):
    return np.array(list(itertools.product(*map(range, graph.action_counts))))


def values(graph, actions=None):
    """The payoff of each joint action, as [states, joint actions]."""
    actions = joint_actions(graph) if actions is None else actions
    total = np.zeros((graph.states, len(actions)))
    for edge in graph.edges:
        total += edge.tables[(slice(None), *actions[:, edge.indices].T)]
    return total


def true_distance(graph, subteams):
    """One dense Chebyshev fit for each state, over all joint actions and all hyperedges."""
    actions = joint_actions(graph)
    blocks = []
    for subteam in subteams:
        members = [graph.index[agent] for agent in subteam]
        shape = [graph.action_counts[i] for i in members]
        blocks.append(np.eye(math.prod(shape))[np.ravel_multi_index(actions[:, members].T, shape)])
    design, ones = np.hstack(blocks), np.ones((len(actions), 1))
    rows = np.block([[design, -ones], [-design, -ones]])
    cost = np.eye(rows.shape[1])[-1]
    return max(linprog(cost, rows, np.r_[q, -q], bounds=(None, None)).fun for q in values(graph))


def problem(seed, agents=6, edges=7, actions=(1, 2, 2, 3), states=1, scale=1.0):
    """A graph and subteams, with repeated scopes, lone agents and unequal action counts."""
    rng = np.random.default_rng(seed)
    counts = rng.choice(actions, agents)
    graph = Hypergraph({f"a{i}": int(count) for i, count in enumerate(counts)})
    for _ in range(edges):
        scope = rng.choice(agents, rng.choice([1, 2, 2, 2, 3, 3]), replace=False)
        lead = [states] if states > 1 and rng.random() < 0.7 else []
        table = rng.normal(size=[*lead, *counts[scope]]) * rng.lognormal()
        graph.add_edge([f"a{i}" for i in scope], scale * (table.round() if seed % 2 else table))
    labels = rng.permutation(agents) % rng.integers(max(2, agents // 4), agents + 1)
    return graph, [[f"a{i}" for i in np.flatnonzero(labels == b)] for b in range(labels.max() + 1)]


@pytest.fixture
def brute():
    return SimpleNamespace(problem=problem, distance=true_distance, values=values)


@pytest.fixture(scope="session")
def certified():
    """The check that docs/distance.md gives its readers."""
    page = (Path(__file__).parents[2] / "docs" / "distance.md").read_text(encoding="utf-8")
    names = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    return names["certified"]


@pytest.fixture
def check_evidence(certified):
    """Assert that the certificate proves the lower bound, and that the fit proves the upper."""

    def check(graph, subteams, found, slack=1e-8):
        assert certified(graph, subteams, found.certificate) == pytest.approx(
            found.lower, abs=slack
        )
        assert sum(each.cost for each in found.costliest) == pytest.approx(found.lower, abs=slack)
        assert all(any({*e.agents} <= {*team} for team in subteams) for e in found.fit.edges)
        counts = graph.action_counts
        sample = np.random.default_rng(0).integers(counts, size=(2000, len(counts)))
        actions = joint_actions(graph) if math.prod(counts) <= 2**16 else sample
        error = np.abs(values(graph, actions) - values(found.fit, actions)).max()
        assert error <= found.upper + slack

    return check


@pytest.fixture
def without(monkeypatch):
    """Turn exact methods off, so that small problems reach the ones meant for large."""

    def turn_off(*methods):
        for method in methods:
            monkeypatch.setattr(bounds, method, lambda components, teams, work: work)

    return turn_off
