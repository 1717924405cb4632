"""An environment's spaces as JSON data, from which a saved policy can read and act."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

from modfact.documents import brief, located, plain
from modfact.envs.actions import MASK, Actions, find_mask
from modfact.envs.features import Features
from modfact.envs.frames import Frames, Team
from modfact.envs.protocol import Environment, Frame
from modfact.errors import ModfactError, unknown
from modfact.graphs import Agent
from modfact.graphs.formats.names import as_agent, stored_ids


def read_team(observations: Mapping[Agent, Any], actions: Mapping[Agent, Any]) -> Team:
    """The team that has these observation and action spaces."""
    features, choices = [], []
    for agent in observations:
        with located(f"Agent {agent!r}"):
            choices.append(Actions.of(actions[agent]))
            features.append(Features.of(observations[agent]))
    return Team(tuple(observations), features, choices)


def describe_spaces(environment: Environment) -> dict[str, Any]:
    """The agents, the different kinds of spaces among them, and each agent's kind."""
    team = read_team(environment.observation_spaces(), environment.action_spaces())
    kinds: dict[tuple[Features, Actions], int] = {}
    pairs = zip(team.features, team.actions, strict=True)
    kind_of = [kinds.setdefault(pair, len(kinds)) for pair in pairs]
    described = [
        {"observation": dataclasses.asdict(features), "action": dataclasses.asdict(actions)}
        for features, actions in kinds
    ]
    return {"agents": stored_ids(team.agents), "kinds": plain(described), "kind_of": kind_of}


class Codec:
    """Turns PettingZoo's dictionaries into a frame, and action indices into a dictionary.

    A Gymnasium environment's tuple of observations gives a tuple of actions.
    """

    def __init__(self, description: Mapping[str, Any]) -> None:
        try:
            kinds, kind_of = description["kinds"], description["kind_of"]
            features = [Features.from_data(kind["observation"]) for kind in kinds]
            actions = [Actions.from_data(kind["action"]) for kind in kinds]
            agents = list(map(as_agent, description["agents"]))
            self.team = Team(agents, [features[k] for k in kind_of], [actions[k] for k in kind_of])
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise ModfactError(f"The description of the spaces is damaged: {error}") from None
        self._positions = {agent: i for i, agent in enumerate(agents)}
        self._frames = Frames(self.team, 1)

    def encode_observations(self, observations: Any, infos: Any = None) -> Frame:
        """A batch of one. Agents without an observation count as having left."""
        if isinstance(observations, list | tuple):
            infos = split_info(infos or {}, self.team.agents)
        observations = self._by_agent(observations)
        present = self._present(observations)
        self._frames.keep(0, present)
        try:
            self._frames.write(0, present, observations, infos or {})
            return self._frames.frame()
        except ModfactError as error:
            raise ModfactError(f"{error}.") from None

    def decode_actions(self, indices: Sequence[int], observations: Any) -> Any:
        """An action for each agent in `observations`, from `indices` [agents]."""
        actions = self.team.decode(indices, self._present(self._by_agent(observations)))
        return actions if isinstance(observations, Mapping) else tuple(actions.values())

    def _by_agent(self, observations: Any) -> Mapping[Agent, Any]:
        if isinstance(observations, Mapping):
            return observations
        if not isinstance(observations, list | tuple) or len(observations) != len(self.team.agents):
            raise ModfactError(
                f"observations must map each agent to what it sees, got {brief(observations)}."
            )
        return dict(zip(self.team.agents, observations, strict=True))

    def _present(self, observations: Mapping[Agent, Any]) -> dict[Agent, int]:
        """Each observer's position, in order."""
        known, found, strangers = self._positions, {}, []
        for agent in observations:
            # An id that is neither text, a number nor a tuple was saved as its text.
            key = agent if agent in known else as_agent(stored_ids([agent])[0])
            if key in known:
                found[known[key]] = agent
            else:
                strangers.append(agent)
        # PettingZoo allows extra keys. In place of a missing agent, one is likelier a mistake.
        if strangers and len(found) < len(known):
            raise unknown("agent", strangers[0], known)
        return {found[i]: i for i in sorted(found)}


def split_info(info: Any, agents: Sequence[Agent]) -> dict[Agent, Any]:
    """Each agent's info, from a Gymnasium environment's one, which may list the agents' masks."""
    masks = find_mask(None, info)
    if masks is None:
        return {}
    if not hasattr(masks, "__len__") or len(masks) != len(agents):
        raise ModfactError(f"info[{MASK!r}] must hold one mask for each of {len(agents)} agents")
    return {agent: {MASK: mask} for agent, mask in zip(agents, masks, strict=True)}
