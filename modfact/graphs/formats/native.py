"""modfact's own graph document, which YAML and JSON files hold."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modfact.documents import FORMAT_VERSION, brief, check_version, fields, located, plain
from modfact.errors import ModfactError, check_float, check_int
from modfact.graphs.formats.names import Names, as_agent, stored_ids
from modfact.graphs.hypergraph import Hypergraph
from modfact.graphs.tables import check_size

MAX_FILE_ENTRIES = 2**27
"""Entries that the compact tables of one file may expand to."""
SPARSE_FROM = 256
"""Smaller tables are always written in full."""

GRAPH_KEYS = ("version", "agents", "edges", "estimated", "metadata")
EDGE_KEYS = ("agents", "payoff", "weight", "name", "attrs")


def from_document(document: Any) -> Hypergraph:
    """The graph that a parsed file describes."""
    if isinstance(document, dict):
        check_version(document.get("version"))  # First, since a later version may have new keys.
    top = fields(document, "graph", GRAPH_KEYS)
    check_version(top.get("version"))
    if "agents" not in top:
        raise ModfactError("The graph needs the key 'agents', as in agents: {a: 2, b: 3}.")
    with located("agents"):
        graph = Hypergraph(_read_agents(top["agents"]))
    graph.estimated = _typed(top, "estimated", False, "true or false")
    graph.metadata = _typed(top, "metadata", {}, "a mapping")
    names, pending, entries, number = Names(graph.agents), [], 0, 0
    edges = _typed(top, "edges", [], "a list")
    try:
        # All sizes are added up before any compact table is expanded.
        for number, item in enumerate(edges):  # noqa: B007
            edge = fields({"agents": item} if type(item) is list else item, "hyperedge", EDGE_KEYS)
            edge["agents"] = list(map(names.find, _typed(edge, "agents", [], "a list")))
            if type(edge.get("name")) in (int, float):
                edge["name"] = str(edge["name"])
            if "payoff" in edge and edge["payoff"] is None:
                raise ModfactError("payoff is empty. Give a table, or remove the key.")
            shape = None
            if isinstance(edge.get("payoff"), dict):
                edge["payoff"] = fields(edge["payoff"], "payoff", ("default", "entries", "states"))
                shape = [graph.action_counts[graph.position(agent)] for agent in edge["agents"]]
                if "states" in edge["payoff"]:
                    shape.insert(0, check_int("states", edge["payoff"]["states"]))
                entries = check_total(entries + check_size(shape))
            pending.append((edge, shape))
        for number, (edge, shape) in enumerate(pending):  # noqa: B007
            payoff = edge.pop("payoff", None)
            graph.add_edge(**edge, payoff=payoff if shape is None else _expand(payoff, shape))
    except ModfactError as error:
        raise ModfactError(f"edges[{number}]: {error}") from None
    return graph


def check_total(entries: int) -> int:
    """`entries`, if one file's tables may hold that many."""
    if entries > MAX_FILE_ENTRIES:
        raise ModfactError(f"the tables are over the limit of {MAX_FILE_ENTRIES:,} entries in all.")
    return entries


def _typed(mapping: dict[str, Any], key: str, default: Any, kind: str) -> Any:
    value = mapping.get(key)
    if value is not None and type(value) is not type(default):
        raise ModfactError(f"{key} must be {kind}, got {brief(value)}.")
    return default if value is None else value


def _read_agents(given: Any) -> Any:
    if isinstance(given, dict):
        return {as_agent(agent): actions for agent, actions in given.items()}
    if not (isinstance(given, list) and all(isinstance(item, dict) for item in given)):
        return given  # Hypergraph says what it wants instead.
    agents = {}
    for item in given:
        entry = fields(item, "agent", ("name", "actions"))
        agent = as_agent(entry.get("name"))
        if agent in agents:
            raise ModfactError(f"Agent {brief(agent)} is listed twice. Remove or rename one.")
        agents[agent] = entry.get("actions")
    return agents


def _expand(sparse: dict[str, Any], shape: list[int]) -> NDArray[np.float64]:
    table = np.full(shape, check_float("default", sparse.get("default", 0)))
    seen = set()
    for number, entry in enumerate(_typed(sparse, "entries", [], "a list")):
        with located(f"entries[{number}]"):
            if not isinstance(entry, list) or len(entry) != len(shape) + 1:
                raise ModfactError(f"expected {len(shape)} indices and a payoff: {brief(entry)}.")
            place = tuple(check_int("An index", entry[i], 0, n - 1) for i, n in enumerate(shape))
            if place in seen:
                raise ModfactError(f"{list(place)} already has a payoff. Remove one.")
            seen.add(place)
            table[place] = check_float("The payoff", entry[-1])
    return table


def _shortest(table: NDArray[np.float64], members: int) -> Any:
    """Nested lists, or a default and its exceptions where that halves the numbers."""
    if table.size >= SPARSE_FROM:
        default = np.quantile(table, 0.5, method="lower")
        differs = table != default
        if 2 * np.count_nonzero(differs) * (table.ndim + 1) < table.size:
            pairs = zip(np.argwhere(differs).tolist(), table[differs].tolist(), strict=True)
            sparse = {"default": float(default), "entries": [[*at, value] for at, value in pairs]}
            return sparse if table.ndim == members else {"states": len(table), **sparse}
    return table.tolist()


def to_document(
    graph: Hypergraph, store: Callable[[NDArray[np.float64], int], Any] = _shortest
) -> dict[str, Any]:
    """The graph as plain data. `store(table, members)` gives what stands for each payoff."""
    ids = stored_ids(graph.agents)
    actions = [
        list(graph.action_names[agent]) if agent in graph.action_names else count
        for agent, count in zip(graph.agents, graph.action_counts, strict=True)
    ]
    document: dict[str, Any] = {"version": FORMAT_VERSION}
    if graph.estimated:
        document["estimated"] = True
    if graph.metadata:
        document["metadata"] = plain(graph.metadata)
    # JSON turns every key into text, and YAML limits a key's length.
    if all(isinstance(name, str) and len(name) < 100 for name in ids):
        document["agents"] = dict(zip(ids, actions, strict=True))
    else:
        document["agents"] = [{"name": i, "actions": n} for i, n in zip(ids, actions, strict=True)]
    edges = document["edges"] = []
    for edge in graph.edges:
        entry: dict[str, Any] = {} if edge.name is None else {"name": edge.name}
        entry["agents"] = [ids[i] for i in edge.indices]
        if edge.weight is not None:
            entry["weight"] = edge.weight
        if edge.attrs:
            entry["attrs"] = plain(edge.attrs)
        if edge.payoff is not None:
            entry["payoff"] = store(edge.payoff, len(edge.agents))
        edges.append(entry)
    return document
