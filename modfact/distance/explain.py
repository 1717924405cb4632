"""The evidence behind a distance, in the user's terms: agents by name, and whole payoffs."""

from dataclasses import dataclass

import numpy as np

from modfact.distance.bounds import Bounds
from modfact.distance.elimination import Floats, Ints, Scope
from modfact.graphs import Agent, Edge, Hypergraph


@dataclass(frozen=True, eq=False)
class Part:
    """Two distributions over some agents' joint actions, which agree on every subteam."""

    agents: tuple[Agent, ...]
    actions: Ints
    """[rows, agents] action indices."""
    weights: Floats
    """[rows] one distribution's probabilities, and the other's negated."""


@dataclass(frozen=True)
class Certificate:
    """Proof of a lower bound: half the difference between two expectations of the payoff.

    On each side the parts, which share no agent, are drawn independently. Agents in no part act
    alike on both sides, so no sum over subteams can tell the sides apart.
    """

    state: int
    parts: tuple[Part, ...]


@dataclass(frozen=True)
class CutCost:
    """What the cut hyperedges over one set of agents add to the lower bound."""

    agents: tuple[Agent, ...]
    cost: float
    edges: tuple[Edge, ...]

    @property
    def label(self) -> str:
        """The agents, after the hyperedges' names if they have any."""
        names = ", ".join(edge.name for edge in self.edges if edge.name)
        agents = ", ".join(map(str, self.agents))
        return f"{names} ({agents})" if names else agents


def certificate(bounds: Bounds, state: int) -> Certificate:
    names = bounds.graph.agents
    witnesses = filter(None, (component.witness for component in bounds.components(state)))
    parts = [
        Part(tuple(names[i] for i in w.agents), w.actions.astype(np.int64), w.weights.copy())
        for w in witnesses
    ]
    return Certificate(state, tuple(parts))


def costs(bounds: Bounds, state: int) -> tuple[CutCost, ...]:
    """Each term's share of the lower bound in `state`, largest first."""
    edges: dict[Scope, list[Edge]] = {}
    for edge in bounds.cut.edges:
        edges.setdefault(bounds.cut.teams.arrange(edge.indices), []).append(edge)
    found = []
    for component in bounds.components(state):
        if witness := component.witness:
            for (scope, _), cost in zip(
                component.terms, witness.shares(component.terms), strict=True
            ):
                found.append(CutCost(edges[scope][0].agents, cost, tuple(edges[scope])))
    return tuple(sorted(found, key=lambda each: -each.cost))


def fitted_graph(bounds: Bounds) -> Hypergraph:
    """The uncut hyperedges, and tables within subteams that stand in for the cut ones."""
    graph = bounds.graph
    tables = bounds.cut.additive_part()
    for state, components in bounds.all_fits().items():
        for scope, table in (factor for component in components for factor in component.fit):
            if scope not in tables or len(tables[scope]) < graph.states:
                tables[scope] = tables.get(scope, 0.0) + np.zeros((graph.states, *table.shape))
            tables[scope][state] += table
    counts = dict(zip(graph.agents, graph.action_counts, strict=True))
    fit = Hypergraph(counts | graph.action_names)
    cut = set(bounds.cut.edges)
    fit.edges = [edge for edge in graph.edges if edge not in cut]
    fit.states, fit.estimated = graph.states, graph.estimated
    for scope, payoff in tables.items():
        # A constant has no scope, and rides on the first agent.
        agents = [graph.agents[i] for i in scope or [0]]
        payoff = payoff if scope else np.repeat(payoff[:, None], graph.action_counts[0], axis=1)
        fit.add_edge(agents, payoff if len(payoff) > 1 else payoff[0])
    return fit
