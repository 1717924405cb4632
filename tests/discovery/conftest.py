import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def scopes():
    """A function from a graph to its hyperedges of two or more agents."""
    return lambda graph: {edge.agents for edge in graph.edges if len(edge.agents) > 1}
