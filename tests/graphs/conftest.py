import numpy as np
import pytest

from modfact.graphs import Hypergraph


@pytest.fixture
def contents():
    """Everything that a graph holds, as data that `==` can compare."""

    def describe(graph):
        edges = [
            (e.agents, e.payoff is None or e.payoff.tolist(), e.weight, e.name, e.attrs)
            for e in graph.edges
        ]
        actions = graph.action_counts, graph.action_names
        return graph.agents, actions, edges, graph.states, graph.estimated, graph.metadata

    return describe


@pytest.fixture
def awkward():
    """A graph with every feature, and names that formats tend to mangle."""
    graph = Hypergraph(
        {"z": 2, "a": ["on", "1e-3", "é, ü"], 7: 2, "7": 2, ("x", 1): 1, "null": 2, "idle": 4}
    )
    graph.add_edge(["z", "a"], [[1, 2, 3], [4e-9, 0.1, -6e17]], name="no: [x]")
    graph.add_edge([7, "7", ("x", 1)], np.arange(12).reshape(3, 2, 2, 1), attrs={"p": [0.5, None]})
    graph.add_edge(["null", "z"], weight=0.5, attrs={"weight": "heavy", "modfact": 1})
    graph.add_edge(["a", "z"], np.ones((3, 2)), weight=2)
    graph.add_edge(["null"], [0, 1])
    graph.estimated = True
    graph.metadata = {"note": "two\nlines \x85\u2028 🐟", "nested": {"no": True, "<<": "<<"}}
    return graph


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.write_bytes(text.encode())
        return path

    return write
