"""hMETIS hypergraph files, which hold structure and whole-number weights."""

import warnings

from modfact.errors import ModfactError
from modfact.graphs.formats.tokens import content_lines, whole
from modfact.graphs.hypergraph import DEFAULT_ACTIONS, MAX_AGENTS, Hypergraph
from modfact.graphs.interaction import strengths

MAX_TOTAL_WEIGHT = 2**30
"""Partitioners add weights up in 32-bit integers."""


def parse(text: str) -> Hypergraph:
    """A graph whose agents are the file's vertices, 1 to n.

    >>> [(edge.agents, edge.weight) for edge in parse("2 3 1\\n5 1 2\\n7 2 3").edges]
    [((1, 2), 5.0), ((2, 3), 7.0)]
    """
    lines = content_lines(text, "%")
    first, header = lines[0] if lines else (1, [])
    if len(header) not in (2, 3):
        raise ModfactError(f"line {first}: expected 'HYPEREDGES VERTICES' and an optional code.")
    edges = whole(header[0], first, "the number of hyperedges")
    vertices = whole(header[1], first, "the number of vertices", high=MAX_AGENTS)
    code = whole(header[2], first, "the format code") if len(header) == 3 else 0
    if code not in (0, 1, 10, 11):
        raise ModfactError(f"line {first}: the format code must be 0, 1, 10 or 11, got {code}.")
    expected = edges + vertices * (code >= 10)
    if len(lines) - 1 != expected:
        raise ModfactError(
            f"line {lines[: expected + 2][-1][0]}: the header promises {expected:,} lines after "
            f"it, but there are {len(lines) - 1:,}. Is the file cut short, or the header wrong?"
        )
    graph = Hypergraph(dict.fromkeys(range(1, vertices + 1), DEFAULT_ACTIONS))
    for line, words in lines[1 : edges + 1]:
        weight = whole(words.pop(0), line, "the weight") if code % 10 else 1
        members = [whole(word, line, "a vertex", 1, vertices) for word in words]
        try:
            graph.add_edge(members, weight=weight)
        except ModfactError as error:
            raise ModfactError(f"line {line}: {error}") from None
    if code >= 10:
        graph.metadata["vertex_weights"] = [
            whole(" ".join(words), line, "a vertex's weight") for line, words in lines[edges + 1 :]
        ]
    return graph


def render(graph: Hypergraph) -> str:
    """The graph with agents numbered from 1, and strengths scaled to whole numbers if need be."""
    weights = strengths(graph.edges)
    total = sum(weights)
    if total > MAX_TOTAL_WEIGHT or not all(weight.is_integer() for weight in weights):
        scale = min(1e6 / max(weights), MAX_TOTAL_WEIGHT / total)
        weights = [max(1, round(weight * scale)) for weight in weights]
        warnings.warn(f"hMETIS weights are whole numbers: scaled by {scale:g}.", stacklevel=3)
    weighted = any(weight != 1 for weight in weights)
    loads = graph.metadata.get("vertex_weights")
    if not (isinstance(loads, list) and len(loads) == len(graph.agents)):
        loads = []
    code = weighted + 10 * bool(loads)
    rows = [[len(graph.edges), len(graph.agents), *[code] * bool(code)]]
    for edge, weight in zip(graph.edges, weights, strict=True):
        rows.append([*[int(weight)] * weighted, *(i + 1 for i in edge.indices)])
    rows += [[load] for load in loads]
    return "".join(" ".join(map(str, row)) + "\n" for row in rows)
