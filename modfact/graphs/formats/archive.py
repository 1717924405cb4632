"""A compressed NumPy archive for large tables: the graph as JSON, and all payoffs as one array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from modfact.documents import brief, check_version, format_json, parse_json
from modfact.errors import ModfactError, check_int
from modfact.graphs.formats import native
from modfact.graphs.hypergraph import Hypergraph
from modfact.graphs.tables import check_size


def from_arrays(arrays: dict[str, NDArray[Any]]) -> Hypergraph:
    """The graph in an archive's arrays. Its document gives each payoff's shape."""
    if set(arrays) != {"graph", "payoffs"}:
        raise ModfactError(f"expected the arrays 'graph' and 'payoffs', got {brief(list(arrays))}.")
    document = parse_json(arrays["graph"].tobytes().decode(errors="replace"))
    if not (isinstance(document, dict) and isinstance(document.get("edges"), list)):
        raise ModfactError("the array 'graph' does not describe a graph.")
    check_version(document.get("version"))
    payoffs, start = arrays["payoffs"].ravel(), 0
    for number, edge in enumerate(document["edges"]):
        if isinstance(edge, dict) and isinstance(edge.get("payoff"), list):
            shape = [check_int(f"edges[{number}]: an axis's length", n) for n in edge["payoff"]]
            end = start + check_size(shape)
            if end > payoffs.size:
                raise ModfactError(f"edges[{number}]: the array 'payoffs' ends before this table.")
            edge["payoff"], start = payoffs[start:end].reshape(shape), end
    if start < payoffs.size:
        raise ModfactError("the array 'payoffs' is longer than the hyperedges' tables.")
    return native.from_document(document)


def to_arrays(graph: Hypergraph) -> dict[str, Any]:
    """What `from_arrays` reads."""
    tables = [edge.payoff.ravel() for edge in graph.edges if edge.payoff is not None]
    native.check_total(sum(map(len, tables)))
    text = format_json(native.to_document(graph, lambda table, _: list(table.shape)))
    return {
        "graph": np.frombuffer(text.encode(), dtype=np.uint8),
        "payoffs": np.concatenate([np.zeros(0), *tables]),
    }
