import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

from modfact.graphs import Hypergraph


class Brute:
    """Slow, plain references that share no code with the partitioner."""

    @staticmethod
    def graph(seed, agents, *, actions=(2,), states=1, weighted=0.0, edges=None):
        """Random hyperedges of 2 or 3 agents; the share `weighted` have a weight and no payoff."""
        rng = np.random.default_rng(seed)
        graph = Hypergraph({f"a{i}": int(rng.choice(actions)) for i in range(agents)})
        for _ in range(edges or 2 * agents):
            scope = rng.choice(agents, rng.integers(2, 4), replace=False)
            members = [graph.agents[i] for i in scope]
            shape = [graph.action_counts[i] for i in scope]
            if rng.random() < weighted:
                graph.add_edge(members, weight=rng.lognormal())
            else:
                graph.add_edge(members, rng.normal(size=(states, *shape)) * rng.lognormal())
        return graph

    @staticmethod
    def partitions(agents):
        if not agents:
            yield []
            return
        for rest in Brute.partitions(agents[1:]):
            yield [[agents[0]], *rest]
            for i, subteam in enumerate(rest):
                yield [*rest[:i], [agents[0], *subteam], *rest[i + 1 :]]

    @staticmethod
    def cost(graph, subteams):
        """The distance by one dense programme a state, plus the weights that are cut."""
        weight = sum(
            edge.weight
            for edge in graph.edges
            if edge.payoff is None and not any(set(edge.agents) <= set(s) for s in subteams)
        )
        tabled = [edge for edge in graph.edges if edge.payoff is not None]
        if not tabled:
            return weight
        joint = np.array(list(itertools.product(*map(range, graph.action_counts))))
        columns = []
        for subteam in subteams:
            own = joint[:, [graph.index[agent] for agent in subteam]]
            index = np.unique(own, axis=0, return_inverse=True)[1].ravel()
            columns.append(np.eye(index.max() + 1)[index])
        design, ones = np.hstack(columns), np.ones((len(joint), 1))
        worst = 0.0
        for state in range(graph.states):
            total = sum(
                edge.tables[state % len(edge.tables)][tuple(joint[:, edge.indices].T)]
                for edge in tabled
            )
            fit = linprog(
                np.r_[np.zeros(design.shape[1]), 1],
                np.block([[design, -ones], [-design, -ones]]),
                np.r_[total, -total],
                bounds=(None, None),
            )
            worst = max(worst, fit.fun)
        return weight + worst

    @staticmethod
    def allowed(
        graph, subteams, max_size=None, parts=None, max_joint_actions=None, together=(), apart=()
    ):
        owner = {agent: i for i, subteam in enumerate(subteams) for agent in subteam}
        joint = [np.prod([float(graph.action_counts[graph.index[a]]) for a in s]) for s in subteams]
        return (
            sum(map(len, subteams)) == len(owner) == len(graph.agents)
            and max(map(len, subteams)) <= (max_size or np.inf)
            and parts in (None, len(subteams))
            and max(joint) <= (max_joint_actions or np.inf)
            and all(len({owner[agent] for agent in group}) == 1 for group in together)
            and all(len({owner[agent] for agent in group}) == len(group) for group in apart)
        )

    @staticmethod
    def least(graph, **limits):
        every = Brute.partitions(graph.agents)
        return min(Brute.cost(graph, s) for s in every if Brute.allowed(graph, s, **limits))


@pytest.fixture
def brute():
    return Brute
