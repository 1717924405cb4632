"""Loading and saving graphs, in the format that the file's extension names."""

from pathlib import Path

from modfact.documents import format_json, format_yaml, located, read_document
from modfact.files import PathLike, bundled, write_text
from modfact.graphs.formats import native
from modfact.graphs.hypergraph import Hypergraph


def load_graph(path: PathLike) -> Hypergraph:
    if not Path(path).exists() and (bundled("graphs") / f"{path}.yaml").exists():
        path = bundled("graphs") / f"{path}.yaml"
    document = read_document(path)
    with located(path):
        return native.from_document(document)


def save_graph(graph: Hypergraph, path: PathLike, *, overwrite: bool = True) -> None:
    write = format_json if Path(path).suffix.lower() == ".json" else format_yaml
    write_text(path, write(native.to_document(graph)), overwrite=overwrite)
