"""Partitions as files and as typed text."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from modfact.documents import (
    FORMAT_VERSION,
    brief,
    check_version,
    format_json,
    format_yaml,
    located,
    read_document,
    read_text,
)
from modfact.errors import ModfactError
from modfact.files import PathLike, write_text
from modfact.graphs.formats.names import Names, as_agent, stored_ids
from modfact.graphs.formats.tokens import content_lines, whole
from modfact.graphs.hypergraph import Agent, Hypergraph
from modfact.graphs.partition import Partition, as_partition

_DOCUMENTS = {".json": format_json, ".yaml": format_yaml, ".yml": format_yaml}
_HMETIS = re.compile(r"\.part(\.\d+)?$", re.IGNORECASE)


def load_partition(path: PathLike, agents: Hypergraph | Sequence[Agent] | None = None) -> Partition:
    """Read a partition file, and check it against `agents` where they are given.

    YAML and JSON files hold a list of subteams, bare or under the key `subteams`. Any other file
    is hMETIS's, with one subteam number for each of `agents` (default: 1, 2, ...), in order.
    """
    agents = agents.agents if isinstance(agents, Hypergraph) else agents
    if Path(path).suffix.lower() not in _DOCUMENTS:
        text = read_text(path)
        with located(path):
            return _from_labels(text, agents)
    document = read_document(path)
    with located(path):
        if isinstance(document, dict):
            document = {str(key).strip().lower(): value for key, value in document.items()}
            check_version(document.get("version"))
            document = document.get("subteams")
        if not (isinstance(document, list) and all(isinstance(item, list) for item in document)):
            raise ModfactError("expected a list of lists, as in subteams: [[a, b], [c]].")
        if agents is None:
            return Partition(map(as_agent, subteam) for subteam in document)
        return _named(document, agents)


def _named(subteams: list[list[Any]], agents: Sequence[Agent]) -> Partition:
    names = Names(agents)
    return as_partition([map(names.find, subteam) for subteam in subteams], agents)


def _from_labels(text: str, agents: Sequence[Agent] | None) -> Partition:
    labels = [
        whole(" ".join(words), line, "in an hMETIS partition file, each agent's subteam")
        for line, words in content_lines(text, "%")
    ]
    agents = range(1, len(labels) + 1) if agents is None else agents
    if len(labels) != len(agents):
        raise ModfactError(
            f"{len(labels):,} lines give a subteam, but there are {len(agents):,} agents. "
            "Give one line for each."
        )
    subteams: dict[int, list[Agent]] = {label: [] for label in sorted(set(labels))}
    for agent, label in zip(agents, labels, strict=True):
        subteams[label].append(agent)
    return Partition(subteams.values())


def save_partition(
    partition: Partition | Iterable[Iterable[Agent]],
    path: PathLike,
    *,
    agents: Sequence[Agent] | None = None,
    overwrite: bool = True,
) -> None:
    """Write a .json or .yaml file, or hMETIS's .part file, whose lines follow `agents`."""
    partition = Partition(partition)
    suffix = Path(path).suffix.lower()
    if suffix in _DOCUMENTS:
        subteams = [stored_ids(subteam) for subteam in partition]
        text = _DOCUMENTS[suffix]({"version": FORMAT_VERSION, "subteams": subteams})
    elif _HMETIS.search(Path(path).name):
        if agents is None:
            members: list[Any] = [agent for subteam in partition for agent in subteam]
            if not all(isinstance(agent, int) for agent in members):
                raise ModfactError(f"{path} lists agents by position. Pass agents=graph.agents.")
            agents = sorted(members)
        text = "".join(f"{label}\n" for label in partition.labels(agents).tolist())
    else:
        raise ModfactError(f"{path}: a partition file's name must end in .json, .yaml or .part.")
    write_text(path, text, overwrite=overwrite)


def parse_subteams(text: PathLike, agents: Sequence[Agent]) -> Partition:
    """A partition from a file's path, or from text: commas between agents, ";" between subteams.

    >>> parse_subteams("0, 2; 1", [0, 1, 2]).subteams
    ((0, 2), (1,))
    """
    if not isinstance(text, str) or (os.path.exists(text) and not os.path.isdir(text)):
        return load_partition(text, agents)
    is_path = Path(text).suffix.lower() in _DOCUMENTS or _HMETIS.search(text)
    if is_path and not re.search("[,;]", text) and text not in agents:
        raise ModfactError(f"There is no partition file {brief(text)}.")
    groups = [
        [name.strip() for name in part.split(",") if name.strip()] for part in text.split(";")
    ]
    return _named([group for group in groups if group], agents)
