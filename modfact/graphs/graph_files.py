"""Loading and saving graphs, in the format that the file's extension names."""

import os
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np

from modfact.documents import (
    brief,
    format_json,
    format_yaml,
    located,
    parse_json,
    parse_yaml,
    read_text,
)
from modfact.documents.arrays import read_arrays
from modfact.documents.checks import MAX_FILE_BYTES
from modfact.errors import ModfactError, unknown
from modfact.files import PathLike, atomic_path, bundled, write_text
from modfact.graphs.formats import archive, hif, hmetis, native, spreadsheet, uai
from modfact.graphs.hypergraph import Hypergraph

EXTENSIONS = {
    ".hif.json": "hif",
    ".hif": "hif",
    ".yaml": "yaml",
    ".yml": "yaml",
    ".json": "json",
    ".npz": "npz",
    ".hgr": "hmetis",
    ".hmetis": "hmetis",
    ".uai": "uai",
    ".csv": "csv",
    ".tsv": "tsv",
}
FORMATS = tuple(dict.fromkeys(EXTENSIONS.values()))
_PARSERS: dict[str, Callable[[str], Hypergraph]] = {
    "yaml": lambda text: native.from_document(parse_yaml(text)),
    "json": lambda text: _from_json(parse_json(text)),
    "hif": lambda text: hif.from_document(parse_json(text)),
    "hmetis": hmetis.parse,
    "uai": uai.parse,
}
_RENDERERS: dict[str, Callable[[Hypergraph], str]] = {
    "yaml": lambda graph: format_yaml(native.to_document(graph)),
    "json": lambda graph: format_json(native.to_document(graph)),
    "hif": lambda graph: format_json(hif.to_document(graph)),
    "hmetis": hmetis.render,
    "uai": uai.render,
    "csv": lambda graph: spreadsheet.render(graph, ","),
    "tsv": lambda graph: spreadsheet.render(graph, "\t"),
}


def _from_json(document: object) -> Hypergraph:
    return (hif if hif.is_hif(document) else native).from_document(document)


def graph_format(path: PathLike, format: str | None = None) -> str:
    """`format` if it is given and known, or else the one that the path's extension names."""
    if format is not None:
        if format not in FORMATS:
            raise unknown("format", format, FORMATS)
        return format
    for extension, name in EXTENSIONS.items():
        if str(path).lower().endswith(extension):
            return name
    raise ModfactError(f"{path}: a graph file's name must end in one of {', '.join(EXTENSIONS)}.")


def load_graph(path: PathLike, *, format: str | None = None) -> Hypergraph:
    """Read a graph file, or a bundled example by its name, such as "tangled_fleet".

    The extension names the format, unless `format` is one of FORMATS.
    """
    if not isinstance(path, str | os.PathLike):
        raise ModfactError(f"Expected a graph file's path, got {brief(path)}.")
    if not os.path.isfile(path) and not Path(path).suffix and format is None:
        examples = {file.stem: file for file in sorted(bundled("graphs").glob("*.*"))}
        if str(path) not in examples:
            raise unknown("graph file or example", str(path), examples)
        path = examples[str(path)]
    format = graph_format(path, format)
    if format in ("csv", "tsv"):
        return spreadsheet.read(path)
    if format == "npz":
        arrays = read_arrays(path)
        with located(path):
            return archive.from_arrays(arrays)
    text = read_text(path)
    with located(path):
        return _PARSERS[format](text)


def save_graph(
    graph: Hypergraph, path: PathLike, *, format: str | None = None, overwrite: bool = True
) -> None:
    """Write a graph, whole or not at all. A format that drops payoffs or names warns of it."""
    if not isinstance(graph, Hypergraph):
        raise ModfactError(f"save_graph takes a Hypergraph and then a path, got {brief(graph)}.")
    format = graph_format(path, format)
    if format == "npz":
        with atomic_path(path, overwrite=overwrite) as partial, partial.open("wb") as file:
            np.savez_compressed(file, **archive.to_arrays(graph))
        return
    text = _RENDERERS[format](graph)
    if len(text.encode()) > MAX_FILE_BYTES:
        raise ModfactError(f"{path} would be too large to read back as text. Save it as .npz.")
    write_text(path, text, overwrite=overwrite)
    if lost := _lost(graph, format):
        warnings.warn(f"{path} does not keep the graph's {' or '.join(lost)}.", stacklevel=2)


def _lost(graph: Hypergraph, format: str) -> list[str]:
    if format not in ("hmetis", "uai", "csv", "tsv"):
        return []
    first = {"hmetis": 1, "uai": 0}.get(format)
    lost = {
        "payoffs": format != "uai" and any(edge.payoff is not None for edge in graph.edges),
        "agents' names": first is not None
        and graph.agents != tuple(range(first, first + len(graph.agents))),
        "mark as an estimate": format == "uai" and graph.estimated,
    }
    return [what for what, gone in lost.items() if gone]
