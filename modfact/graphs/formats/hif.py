"""The Hypergraph Interchange Format.

Other programs treat members as sets, so whatever depends on order is kept in one attribute,
`modfact`, of the metadata, the nodes and the edges.
"""

import warnings
from typing import Any

from modfact.documents import brief, check_version, located
from modfact.errors import ModfactError, unknown
from modfact.graphs.formats import native
from modfact.graphs.formats.names import as_agent
from modfact.graphs.hypergraph import DEFAULT_ACTIONS, Hypergraph

OWN = "modfact"
_ID, _NUMBER, _OBJECT, _LIST = "text or a whole number", "a number", "an object", "a list"
_TYPES = {_ID: (str, int), _NUMBER: (int, float), _OBJECT: (dict,), _LIST: (list,)}
_TOP = {
    "incidences": _LIST,
    "network-type": ("undirected", "directed", "asc"),
    "metadata": _OBJECT,
    "nodes": _LIST,
    "edges": _LIST,
}
_EXTRAS = {"weight": _NUMBER, "attrs": _OBJECT}
_ENTRIES: dict[str, dict[str, Any]] = {
    "nodes": {"node": _ID, **_EXTRAS},
    "edges": {"edge": _ID, **_EXTRAS},
    "incidences": {"edge": _ID, "node": _ID, "direction": ("head", "tail"), **_EXTRAS},
}


def is_hif(document: Any) -> bool:
    """Whether a parsed file means to be HIF rather than modfact's own graph document."""
    marks = {"incidences", "network-type", "nodes"}
    return isinstance(document, dict) and "agents" not in document and bool(marks & set(document))


def _check(entry: Any, schema: dict[str, Any], required: list[str]) -> None:
    if not isinstance(entry, dict):
        raise ModfactError(f"expected an object, got {brief(entry)}.")
    for key, value in entry.items():
        if key not in schema:
            raise unknown("HIF key", key, schema)
        kind = schema[key]
        if kind is _ID and isinstance(value, float) and value.is_integer():
            entry[key] = int(value)  # JSON Schema counts 1.0 as an integer.
        elif isinstance(kind, tuple):
            if value not in kind:
                raise unknown(key, value, kind)
        elif type(value) not in _TYPES[kind]:
            raise ModfactError(f"{key} must be {kind}, got {brief(value)}.")
    for key in required:
        if key not in entry:
            raise ModfactError(f"HIF requires the key {key!r}.")


def _validate(document: Any) -> None:
    _check(document, _TOP, ["incidences"])
    for section, schema in _ENTRIES.items():
        required = [key for key, kind in schema.items() if kind is _ID]
        for number, entry in enumerate(document.get(section, ())):
            try:
                _check(entry, schema, required)
            except ModfactError as error:
                raise ModfactError(f"{section}[{number}]: {error}") from None


def _pop_own(attrs: dict[str, Any]) -> dict[str, Any]:
    own = attrs.pop(OWN, {})
    if not isinstance(own, dict):
        raise ModfactError(f"The attribute {OWN!r} must be an object, got {brief(own)}.")
    return own


def _merged(entries: list[dict[str, Any]], key: str) -> dict[Any, dict[str, Any]]:
    """Each id's attributes. HIF lets an id repeat, and `weight` stand in or beside `attrs`."""
    merged: dict[Any, dict[str, Any]] = {}
    for entry in entries:
        attrs = merged.setdefault(entry[key], {})
        attrs.update(entry.get("attrs", {}))
        if "weight" in entry:
            attrs["weight"] = entry["weight"]
    return merged


def from_document(document: Any) -> Hypergraph:
    """The graph in a parsed HIF file. Directions and the incidences' own data are dropped."""
    _validate(document)
    metadata = dict(document.get("metadata", {}))
    own = _pop_own(metadata)
    check_version(own.get("version"))
    nodes = _merged(document.get("nodes", []), "node")
    edges = _merged(document.get("edges", []), "edge")
    members: dict[Any, dict[Any, None]] = {edge: {} for edge in edges}
    for incidence in document["incidences"]:
        members.setdefault(incidence["edge"], {})[incidence["node"]] = None
        nodes.setdefault(incidence["node"], {})
    if empty := [edge for edge, scope in members.items() if not scope]:
        warnings.warn(f"HIF edges with no nodes were left out: {brief(empty)}.", stacklevel=3)
    agents = {}
    for node in _ordered(nodes, own, "agents"):
        stored = _pop_own(nodes[node])
        actions = stored.get("actions", nodes[node].get("actions", DEFAULT_ACTIONS))
        agents[node] = {"name": stored.get("name", node), "actions": actions}
    entries = []
    for edge in _ordered({edge: scope for edge, scope in members.items() if scope}, own, "edges"):
        with located(f"edge {brief(edge)}"):
            entry = _read_edge(edge, edges.get(edge, {}), members[edge])
        entries.append(entry | {"agents": [agents[node]["name"] for node in entry["agents"]]})
    return native.from_document(
        {
            "agents": list(agents.values()),
            "edges": entries,
            "estimated": own.get("estimated"),
            "metadata": metadata,
        }
    )


def _ids(stored: dict[str, Any], key: str) -> list[Any]:
    ids = stored.get(key, [])
    if not (isinstance(ids, list) and all(type(each) in _TYPES[_ID] for each in ids)):
        raise ModfactError(f"{OWN}.{key} must be a list of ids, got {brief(ids)}.")
    return ids


def _ordered(present: dict[Any, Any], stored: dict[str, Any], key: str) -> list[Any]:
    """The ids in their recorded order, and then any that another program has added."""
    return [*dict.fromkeys([*(each for each in _ids(stored, key) if each in present), *present])]


def _read_edge(edge: Any, attrs: dict[str, Any], members: dict[Any, None]) -> dict[str, Any]:
    stored = _pop_own(attrs)
    entry = {"name": None if stored else str(edge), "agents": list(members), **stored}
    shadowed = stored.get(
        "attrs", {}
    )  # The user's attributes whose names HIF or modfact has taken.
    if not isinstance(shadowed, dict):
        raise ModfactError(f"{OWN}.attrs must be an object, got {brief(shadowed)}.")
    if type(attrs.get("weight")) in _TYPES[_NUMBER]:
        # A negative weight is valid HIF; what it costs to cut is its size.
        entry["weight"] = abs(attrs.pop("weight"))
    if "payoff" in stored and set(_ids(entry, "agents")) != set(members):
        raise ModfactError(
            f"its payoff is over {brief(entry['agents'])}, but its incidences name "
            f"{brief(list(members))}. Make them agree."
        )
    if "payoff" not in stored:
        entry["agents"] = _ordered(members, stored, "agents")
    return entry | {"attrs": attrs | shadowed}


def to_document(graph: Hypergraph) -> dict[str, Any]:
    """The graph as HIF data."""
    source = native.to_document(graph)
    agents = source["agents"]
    if isinstance(agents, dict):
        agents = [{"name": name, "actions": actions} for name, actions in agents.items()]
    ids = [str(as_agent(a["name"])) if isinstance(a["name"], list) else a["name"] for a in agents]
    if len(set(ids)) < len(ids):
        raise ModfactError("Two agents would get the same HIF id. Rename one.")
    names = [edge.name for edge in graph.edges]
    edge_ids = list(range(len(names))) if None in names or len(set(names)) < len(names) else names
    edges, incidences = [], []
    for edge_id, edge, entry in zip(edge_ids, graph.edges, source["edges"], strict=True):
        entry["agents"] = [ids[i] for i in edge.indices]
        attrs = entry.pop("attrs", {})
        if clashing := {key: attrs.pop(key) for key in ("weight", OWN) if key in attrs}:
            entry["attrs"] = clashing
        weight = {} if edge.weight is None else {"weight": edge.weight}
        edges.append({"edge": edge_id, **weight, "attrs": {**attrs, OWN: entry}})
        incidences += [{"edge": edge_id, "node": node} for node in entry["agents"]]
    own = {"version": source["version"], "estimated": graph.estimated}
    return {
        "network-type": "undirected",
        "metadata": {**source.get("metadata", {}), OWN: {**own, "agents": ids, "edges": edge_ids}},
        "nodes": [{"node": i, "attrs": {OWN: a}} for i, a in zip(ids, agents, strict=True)],
        "edges": edges,
        "incidences": incidences,
    }
