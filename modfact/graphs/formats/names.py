"""Agents' ids on their way into and out of files."""

from collections.abc import Sequence
from typing import Any

from modfact.documents import brief, plain
from modfact.errors import ModfactError
from modfact.graphs.hypergraph import Agent


def stored_ids(agents: Sequence[Agent]) -> list[Any]:
    """Each id as plain data: text, a whole number, or a list for a tuple. Others become text."""
    ids = [agent if type(agent) in (str, int) else _stored(plain(agent)) for agent in agents]
    if len(set(map(as_agent, ids))) < len(ids):
        raise ModfactError("Two agents would get the same name in the file. Rename one.")
    return ids


def _stored(value: Any) -> Any:
    if isinstance(value, list):
        return [_stored(item) for item in value]
    return value if type(value) in (str, int) else str(value)


def as_agent(value: Any) -> Agent:
    """The id that a file's value stands for."""
    if type(value) in (str, int):
        return value
    if isinstance(value, list | tuple):
        return tuple(map(as_agent, value))
    raise ModfactError(
        f"{brief(value)} cannot name an agent: use text or a whole number. "
        "Put quotes around a name such as true, null or 1.5."
    )


class Names:
    """Finds agents by what a file calls them. JSON keys and typed text turn 7 into "7"."""

    def __init__(self, agents: Sequence[Agent]) -> None:
        self.known: dict[Agent, Agent] = {str(agent): agent for agent in agents}
        self.known.update(zip(agents, agents, strict=True))

    def find(self, value: Any) -> Agent:
        """The agent, or else the value as an id, for the caller to refuse by name."""
        agent = as_agent(value)
        return self.known[agent] if agent in self.known else self.known.get(str(agent), agent)
