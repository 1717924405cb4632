"""networkx graphs in and out."""

import itertools
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from modfact.documents import brief
from modfact.errors import ModfactError
from modfact.graphs.hypergraph import DEFAULT_ACTIONS, Hypergraph
from modfact.graphs.interaction import strengths

if TYPE_CHECKING:
    import networkx as nx

MAX_LINKS = 10_000_000
_OWN = ("agents", "payoff", "weight", "name", "attrs")


def to_networkx(graph: Hypergraph, *, bipartite: bool = False) -> nx.Graph:
    """A networkx graph whose nodes are the agents, each with its `actions`.

    A link joins every two agents that share a hyperedge. Its `hyperedges` describe those, and its
    `weight` adds up their strengths. With `bipartite`, hyperedge i is instead the node
    ("hyperedge", i), linked to its members. `from_networkx` restores either form.
    """
    import networkx as nx

    if not bipartite and sum(len(edge.agents) ** 2 for edge in graph.edges) > 2 * MAX_LINKS:
        raise ModfactError(f"The graph would have over {MAX_LINKS:,} links. Pass bipartite=True.")
    network = nx.Graph(estimated=graph.estimated, metadata=dict(graph.metadata))
    for agent, count in zip(graph.agents, graph.action_counts, strict=True):
        network.add_node(agent, actions=graph.action_names.get(agent, count))
    if bipartite:
        nx.set_node_attributes(network, 0, "bipartite")
    for number, (edge, weight) in enumerate(zip(graph.edges, strengths(graph.edges), strict=True)):
        record = {key: getattr(edge, key) for key in _OWN} | {"number": number, "strength": weight}
        if bipartite:
            node = ("hyperedge", number)
            if node in graph.index:
                raise ModfactError(f"The agent {node} has a hyperedge node's name. Rename it.")
            network.add_node(node, bipartite=1, hyperedges=[record])
            network.add_edges_from(((node, agent) for agent in edge.agents), weight=weight)
        elif len(edge.agents) == 1:
            network.nodes[edge.agents[0]].setdefault("hyperedges", []).append(record)
        else:
            for pair in itertools.combinations(edge.agents, 2):
                network.add_edge(*pair)
                link = network.edges[pair]
                link["weight"] = link.get("weight", 0.0) + weight
                link.setdefault("hyperedges", []).append(record)
    return network


def from_networkx(network: nx.Graph, actions: int = DEFAULT_ACTIONS) -> Hypergraph:
    """A hypergraph with an agent for each node and a pair for each link, in any kind of graph.

    A node's `actions` attribute overrides `actions`. A link may have a `weight` and a `payoff`,
    whose axes follow its `agents` attribute, or else source then target. A node's own `payoff`,
    or a loop, is a hyperedge of one agent.
    """
    import networkx as nx

    if not isinstance(network, nx.Graph):
        raise ModfactError(f"Expected a networkx graph, got {brief(network)}.")
    nodes = {
        node: data
        for node, data in network.nodes.items()
        if not (data.get("bipartite") == 1 and "hyperedges" in data)
    }
    graph = Hypergraph({node: data.get("actions", actions) for node, data in nodes.items()})
    graph.estimated = bool(network.graph.get("estimated", False))
    if isinstance(network.graph.get("metadata"), Mapping):
        graph.metadata = dict(network.graph["metadata"])
    links = [link for link in network.edges(data=True) if link[0] in nodes and link[1] in nodes]
    for record in _records(network, links):
        graph.add_edge(**{key: record[key] for key in _OWN})
    for node, data in nodes.items():
        if data.get("payoff") is not None:
            graph.add_edge([node], data["payoff"])
    for source, target, data in links:
        if "hyperedges" not in data:
            _add_link(graph, [*dict.fromkeys((source, target))], data, network.is_directed())
    return graph


def _add_link(graph: Hypergraph, ends: list[Any], data: dict[str, Any], directed: bool) -> None:
    edge = graph.add_edge(data.get("agents", ends), data.get("payoff"), data.get("weight"))
    if set(edge.agents) != set(ends):
        raise ModfactError(
            f"The link {brief(ends)} has agents={brief(edge.agents)}. List its ends."
        )
    if edge.payoff is not None and len(ends) == 2 and not directed and "agents" not in data:
        tables, swapped = edge.tables, edge.tables.swapaxes(1, 2)
        if tables.shape == swapped.shape and (tables != swapped).any():
            warnings.warn(
                "An undirected link does not keep the order of its ends, so a payoff's rows went "
                "to the node that was added first. To choose, set the link's `agents` attribute.",
                stacklevel=3,
            )


def _records(network: nx.Graph, links: list[Any]) -> list[dict[str, Any]]:
    """The hyperedges that `to_networkx` left on nodes and links, once each and in order."""
    found: dict[Any, dict[str, Any]] = {}
    linked: dict[Any, set[frozenset[Any]]] = {}
    for node, data in network.nodes.items():
        for record in data.get("hyperedges", ()):
            unary = len(record["agents"]) == 1 and data.get("bipartite") != 1
            record = record | {"agents": (node,)} if unary else record
            found[record["number"], record["agents"]] = record
    for source, target, data in links:
        records = data.get("hyperedges", ())
        for record in records:
            # A link that stands for one pair can be reweighted in networkx.
            if len(records) == 1 and len(record["agents"]) == 2:
                weight = data.get("weight", record["strength"])
                record = record if weight == record["strength"] else record | {"weight": weight}
            key = record["number"], record["agents"]
            found[key] = record
            linked.setdefault(key, set()).add(frozenset((source, target)))
    for (_, agents), pairs in linked.items():
        if pairs != set(map(frozenset, itertools.combinations(agents, 2))):
            raise ModfactError(
                f"Hyperedge {brief(agents)} has lost links, or its agents were renamed. Restore "
                "them, or delete the `hyperedges` attributes to read each link as a pair."
            )
    return [found[key] for key in sorted(found, key=lambda key: key[0])]
