"""Who must coordinate with whom, and for what payoff."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from modfact.documents import brief
from modfact.errors import ModfactError, check_float, check_int, unknown
from modfact.graphs.tables import as_table, tabulate

Agent = Hashable

MAX_AGENTS = 2_000_000
MAX_ACTIONS = 1_000_000
DEFAULT_ACTIONS = 2
"""What an agent gets from a source that holds structure alone."""


@dataclass(frozen=True, slots=True, eq=False)
class Edge:
    """A hyperedge: agents whose actions earn something together."""

    agents: tuple[Agent, ...]
    indices: tuple[int, ...]
    """Where each of `agents` stands in the graph's `agents`."""
    payoff: NDArray[np.float64] | None
    """Read-only; one axis per agent, after an optional leading axis of states."""
    weight: float | None
    """The cost of cutting this hyperedge, where stated; 1 if there is no payoff either."""
    name: str | None = None
    attrs: dict[str, Any] = field(default_factory=dict)
    """Plain data that travels with the hyperedge, such as an estimate's uncertainty."""

    @property
    def tables(self) -> NDArray[np.float64]:
        """The payoff as [states or 1, *actions]."""
        if self.payoff is None:
            raise ModfactError(f"Hyperedge {list(self.agents)} has no payoff.")
        return self.payoff if self.payoff.ndim > len(self.agents) else self.payoff[None]


class Hypergraph:
    """Agents with discrete actions, and the hyperedges whose payoffs add up to the team's.

    >>> graph = Hypergraph({"a": 2, "b": 2, "c": ["left", "right", "wait"]})
    >>> _ = graph.add_edge(["a", "b"], payoff=[[0, 1], [1, 8]])
    >>> _ = graph.add_edge(["b", "c"], payoff=lambda b, c: b * c)
    >>> graph.value({"a": 1, "b": 1, "c": "wait"})
    10.0
    """

    def __init__(self, agents: Mapping[Any, int | Sequence[str]]) -> None:
        if not isinstance(agents, Mapping):
            raise ModfactError(
                "agents must map each agent to its number of actions or their names, such as "
                f"{{'a': 2, 'b': ['left', 'right']}}; got {brief(agents)}."
            )
        check_int("The number of agents", len(agents), 0, MAX_AGENTS)
        self.agents: tuple[Agent, ...] = tuple(agents)
        self.index: dict[Agent, int] = {agent: i for i, agent in enumerate(self.agents)}
        self.action_names: dict[Agent, tuple[str, ...]] = {}
        self.action_counts: tuple[int, ...] = tuple(
            n if type(n) is int and 0 < n <= MAX_ACTIONS else self._count_actions(agent, n)
            for agent, n in agents.items()
        )
        self.edges: list[Edge] = []
        self.states = 1
        """The length of the state axis, in the payoffs that have one."""
        self.estimated = False
        """Whether the payoffs are estimates, so that a distance is no certificate."""
        self.metadata: dict[str, Any] = {}

    def __repr__(self) -> str:
        states = f", {self.states} states" if self.states > 1 else ""
        estimated = ", estimated" if self.estimated else ""
        sizes = f"{len(self.agents)} agents, {len(self.edges)} hyperedges"
        return f"<Hypergraph: {sizes}{states}{estimated}>"

    def _count_actions(self, agent: Agent, actions: Any) -> int:
        what = f"The number of actions of agent {brief(agent)}"
        if isinstance(actions, np.ndarray):
            actions = actions.tolist()
        if isinstance(actions, str | bytes) or not isinstance(actions, Sequence):
            return check_int(what, actions, 1, MAX_ACTIONS)
        check_int(what, len(actions), 1, MAX_ACTIONS)
        if any(name is None or isinstance(name, list | dict) for name in actions):
            raise ModfactError(f"Agent {brief(agent)}: {brief(actions)} is not a list of names.")
        names = self.action_names[agent] = tuple(map(str, actions))
        if len(set(names)) < len(names):
            raise ModfactError(
                f"Agent {brief(agent)} has the action {brief(_repeated(names))} twice. Rename one."
            )
        return len(names)

    def position(self, agent: Agent) -> int:
        """Where `agent` stands in `agents`."""
        try:
            return self.index[agent]
        except KeyError, TypeError:
            raise unknown("agent", agent, self.agents) from None

    def add_edge(
        self,
        agents: Iterable[Agent],
        payoff: ArrayLike | Callable[..., float] | None = None,
        weight: float | None = None,
        *,
        states: int | None = None,
        name: str | None = None,
        attrs: Mapping[str, Any] | None = None,
    ) -> Edge:
        """Add a hyperedge and return it. A refused one leaves the graph as it was.

        Args:
            agents: its members, each once.
            payoff: a table with one axis per member, in order, after an optional axis of states;
                or a function of the members' action indices, which is tabulated at once.
            weight: the cost of cutting it, where the payoff is not known.
            states: for a payoff function, how many states there are. The state's index is then
                its first argument.
        """
        if type(agents) not in (list, tuple):
            _check_members(agents, ordered=payoff is not None)
        members = tuple(agents)
        try:
            indices = tuple(map(self.position, members))
            if not indices:
                raise ModfactError("a hyperedge needs at least one agent.")
            if len(set(indices)) < len(indices):
                raise ModfactError(f"agent {brief(_repeated(members))} is in it twice. Remove one.")
            table = None if payoff is None else self._table(payoff, indices, states)
            if weight is not None:
                weight = check_float("weight", weight, low=0)
            elif table is None:
                weight = 1.0
            if name is not None and not isinstance(name, str):
                raise ModfactError(f"name must be text, got {brief(name)}.")
            if attrs is not None and not isinstance(attrs, Mapping):
                raise ModfactError(f"attrs must be a mapping, got {brief(attrs)}.")
        except ModfactError as error:
            raise ModfactError(f"Hyperedge {brief(list(members))}: {error}") from None
        if table is not None and table.ndim > len(members):
            self.states = max(self.states, len(table))
        members = tuple(map(self.agents.__getitem__, indices))  # The graph's own: 1, not 1.0.
        edge = Edge(members, indices, table, weight, name, dict(attrs) if attrs else {})
        self.edges.append(edge)
        return edge

    def _table(
        self, payoff: Any, indices: tuple[int, ...], states: int | None
    ) -> NDArray[np.float64]:
        counts = tuple(map(self.action_counts.__getitem__, indices))
        if callable(payoff):
            shape = counts if states is None else (check_int("states", states), *counts)
            payoff = tabulate(payoff, shape)
        elif states is not None:
            raise ModfactError("states is for payoff functions; a table has its own state axis.")
        table = as_table(payoff, counts)
        if table.ndim > len(counts) and self.states > 1 and len(table) not in (1, self.states):
            raise ModfactError(
                f"the payoff has {len(table)} states, but earlier hyperedges have {self.states}. "
                "All state axes must list the same states."
            )
        return table

    def value(self, action: Mapping[Any, int | str], state: int = 0) -> float:
        """The team's payoff for a joint action, given as agent -> action index or name."""
        state = check_int("state", state, 0, self.states - 1)
        chosen = []
        for agent, count in zip(self.agents, self.action_counts, strict=True):
            if agent not in action:
                raise ModfactError(f"The joint action has no action for agent {brief(agent)}.")
            choice, names = action[agent], self.action_names.get(agent, ())
            choice = names.index(choice) if choice in names else choice
            chosen.append(check_int(f"The action of agent {brief(agent)}", choice, 0, count - 1))
        return math.fsum(
            edge.tables[(state % len(edge.tables), *(chosen[i] for i in edge.indices))]
            for edge in self.edges
        )


def _check_members(agents: Any, *, ordered: bool) -> None:
    if isinstance(agents, str | bytes) or not isinstance(agents, Iterable):
        raise ModfactError(
            f"A hyperedge's agents must be a list, such as ['a', 'b']; got {brief(agents)}."
        )
    if ordered and isinstance(agents, set | frozenset) and len(agents) > 1:
        raise ModfactError(
            f"Hyperedge {brief(agents)} is a set, so its payoff's axes have no order. Give a list."
        )


def _repeated(items: Iterable[Hashable]) -> Hashable:
    return Counter(items).most_common(1)[0][0]
