"""A request for subteams, checked and reduced to arrays."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from modfact.errors import ModfactError, check_int, unknown
from modfact.graphs import Agent, Edge, Hypergraph
from modfact.partitioning.terms import Floats, Ints, Terms, concatenate, connect, groups_of
from modfact.partitioning.weights import interaction_terms, split_edges

MOST_JOINT_ACTIONS = 10**15
"""Products up to here are exact in floating point."""
MOST_APART_PAIRS = 5_000_000

type Groups = Iterable[Iterable[Agent]]


@dataclass(frozen=True)
class Problem:
    """Nodes to group. A node is one agent, or several that must stay together."""

    agents: Sequence[Sequence[int]]
    """Each node's agents, as indices into the graph's."""
    sizes: Ints
    """[nodes] how many agents each node holds."""
    actions: Floats
    """[nodes] each node's joint actions; all 1 when they have no cap."""
    rivals: Ints
    """[pairs, 2] nodes that must stay apart."""
    terms: Terms
    """Everything that a cut costs, with each payoff's part of the distance estimated."""
    flat: Terms
    """The part of `terms` that is a stated price and no estimate."""
    tabled: Sequence[Edge]
    """The whole graph's hyperedges whose payoffs set the distance."""
    action_counts: Sequence[int]
    max_size: int
    max_actions: float
    parts: int | None

    def __len__(self) -> int:
        return len(self.sizes)

    @property
    def only_weights(self) -> bool:
        """Whether no payoffs interact, so that the cut weight is the whole cost."""
        same = len(self.terms) == len(self.flat)
        return same and bool((self.terms.weights == self.flat.weights).all())

    def _totals(self, labels: Ints) -> tuple[Ints, Floats]:
        """[groups] the agents and the joint actions in each group of labels [nodes]."""
        loads = np.bincount(labels, self.sizes).astype(np.int64)
        products = np.ones(len(loads))
        with np.errstate(over="ignore"):
            np.multiply.at(products, labels, self.actions)
        return loads, products

    def fits(self, labels: Ints) -> np.ndarray:
        """[groups] whether each group of labels [nodes] is an allowed subteam."""
        loads, products = self._totals(labels)
        allowed = (loads <= self.max_size) & (products <= self.max_actions)
        left, right = labels[self.rivals].T
        allowed[left[left == right]] = False
        return allowed

    def merge(self, labels: Ints) -> Problem:
        """The problem whose nodes are allowed groups, numbered in order of their first member."""
        sizes, actions = self._totals(labels)
        return replace(
            self,
            agents=[[a for n in group for a in self.agents[n]] for group in groups_of(labels)],
            sizes=sizes,
            actions=actions,
            rivals=labels[self.rivals],
            terms=self.terms.contract(labels),
            flat=self.flat.contract(labels),
        )

    def restrict(self, nodes: Ints) -> Problem:
        """The problem on some whole components."""
        renamed = np.full(len(self), -1)
        renamed[nodes] = np.arange(len(nodes))
        rivals = renamed[self.rivals]

        def inside(terms: Terms) -> Terms:
            terms = terms.select(renamed[terms.pins[terms.starts]] >= 0)
            return replace(terms, pins=renamed[terms.pins])

        return replace(
            self,
            agents=[self.agents[node] for node in nodes],
            sizes=self.sizes[nodes],
            actions=self.actions[nodes],
            rivals=rivals[(rivals >= 0).all(axis=1)],
            terms=inside(self.terms),
            flat=inside(self.flat),
        )

    def untangle(self, labels: Ints) -> Ints:
        """Split each group wherever no term that it keeps whole holds it together."""
        return self.terms.select(~self.terms.cut(labels)).components(len(self))

    def rivals_of(self) -> list[list[int]]:
        """For each node, the nodes that it must stay apart from."""
        rivals: list[list[int]] = [[] for _ in range(len(self))]
        for a, b in self.rivals.tolist():
            rivals[a].append(b)
            rivals[b].append(a)
        return rivals

    def agent_labels(self, labels: Ints) -> Ints:
        """Labels [nodes] as one label for each agent, in the graph's order."""
        order = np.argsort([agent for node in self.agents for agent in node])
        return np.repeat(labels, self.sizes, axis=-1)[..., order]


def make_problem(
    graph: Hypergraph,
    max_size: int | None = None,
    parts: int | None = None,
    max_joint_actions: int | None = None,
    together: Groups | None = None,
    apart: Groups | None = None,
) -> Problem:
    """Check a request, and raise an error that names any plain conflict in it."""
    if not isinstance(graph, Hypergraph):
        raise ModfactError(
            f"Expected a Hypergraph, got {type(graph).__name__}. "
            "Make one with load_graph or from_networkx."
        )
    count = len(graph.agents)
    if not count:
        raise ModfactError("The graph has no agents, so there is nothing to partition.")
    max_size = count if max_size is None else min(check_int("max_size", max_size), count)
    links = [(group[0], i) for group in _indices(graph, "together", together) for i in group]
    node_of = connect(count, *np.array(links, dtype=np.int64).reshape(-1, 2).T)
    agents = groups_of(node_of)

    actions, max_actions = [1] * len(agents), 1
    if max_joint_actions is not None:
        max_actions = check_int("max_joint_actions", max_joint_actions, 1, MOST_JOINT_ACTIONS)
        actions = [math.prod(graph.action_counts[i] for i in node) for node in agents]
    for node, joint in zip(agents, actions, strict=True):
        if len(node) > max_size:
            raise ModfactError(
                f"The {len(node)} agents {list_names(graph, node)} must stay together, but "
                f"max_size is {max_size}. Raise it, or shorten the groups in together."
            )
        if joint > max_actions:
            who = "Agent {} has" if len(node) == 1 else "Agents {} must stay together and have"
            raise ModfactError(
                f"{who.format(list_names(graph, node))} more actions than max_joint_actions "
                f"({max_actions:,}) allows. Raise max_joint_actions."
            )
    if parts is not None:
        parts = check_int("parts", parts)
        _check_parts(parts, count, len(agents), max_size)
        needed = sum(map(math.log, actions)) / math.log(max(max_actions, 2))
        if needed > parts + 1e-6:
            raise ModfactError(
                f"parts={parts} subteams of at most max_joint_actions={max_actions:,} cannot hold "
                f"every agent: that takes at least {math.ceil(needed - 1e-6)}. Raise one of them."
            )
    rivals = _rivals(graph, _indices(graph, "apart", apart), node_of, parts)
    tabled, flat = split_edges(graph.edges)
    terms = concatenate([interaction_terms(tabled), flat])
    with np.errstate(over="ignore"):
        if not np.isfinite(terms.weights.sum()):
            raise ModfactError("The payoffs and weights add up to over 1e308. Scale them down.")
    return Problem(
        agents=agents,
        sizes=np.bincount(node_of),
        actions=np.array(actions, dtype=np.float64),
        rivals=rivals,
        terms=terms.contract(node_of),
        flat=flat.contract(node_of),
        tabled=tabled,
        action_counts=graph.action_counts,
        max_size=max_size,
        max_actions=float(max_actions),
        parts=parts,
    )


def _check_parts(parts: int, agents: int, nodes: int, max_size: int) -> None:
    if parts > nodes:
        joined = f", which together joins into {nodes} groups" if nodes < agents else ""
        raise ModfactError(
            f"parts={parts} is too many for {agents} agents{joined}: no subteam may be empty. "
            f"Ask for at most {nodes}."
        )
    if parts * max_size < agents:
        raise ModfactError(
            f"parts={parts} subteams of max_size={max_size} hold only {parts * max_size} of the "
            f"{agents} agents. Raise parts to {-(-agents // max_size)}, or max_size to "
            f"{-(-agents // parts)}."
        )


def _rivals(graph: Hypergraph, groups: list[list[int]], node_of: Ints, parts: int | None) -> Ints:
    if sum(math.comb(len(group), 2) for group in groups) > MOST_APART_PAIRS:
        raise ModfactError(f"apart may separate at most {MOST_APART_PAIRS:,} pairs of agents.")
    for group in groups:
        if parts is not None and len(group) > parts:
            raise ModfactError(
                f"The {len(group)} agents {list_names(graph, group)} must all stay apart, but "
                f"parts is {parts}. Raise parts, or shorten that group in apart."
            )
    pairs = np.array([p for group in groups for p in combinations(group, 2)], dtype=np.int64)
    pairs = pairs.reshape(-1, 2)
    rivals = node_of[pairs]
    if (torn := pairs[rivals[:, 0] == rivals[:, 1]]).size:
        raise ModfactError(
            f"Agents {list_names(graph, torn[0].tolist())} must stay apart, but together joins "
            "them. Remove one of them from together or from apart."
        )
    return rivals


def _indices(graph: Hypergraph, setting: str, groups: Any) -> list[list[int]]:
    """The groups of a `together` or `apart` setting, as indices of agents."""
    found = []
    for group in _listed(setting, [] if groups is None else groups):
        members: dict[int, None] = {}
        for agent in _listed(setting, group):
            try:
                index = graph.index[agent]
            except KeyError, TypeError:
                raise unknown(f"agent in {setting}:", agent, graph.agents) from None
            if index in members:
                raise ModfactError(f"Agent {agent!r} is twice in a group of {setting}. Remove one.")
            members[index] = None
        found.append(list(members))
    return found


def _listed(setting: str, value: Any) -> Iterable[Any]:
    if isinstance(value, str | bytes | dict) or not isinstance(value, Iterable):
        raise ModfactError(
            f"{setting} must be a list of groups of agents, such as [['a', 'b']], "
            f"but {value!r} is not a list."
        )
    return value


def list_names(graph: Hypergraph, agents: Sequence[int]) -> str:
    """The first few of some agents, for a message."""
    return ", ".join(repr(graph.agents[i]) for i in agents[:8]) + (", ..." if agents[8:] else "")
