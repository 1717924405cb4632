"""Other kinds of environment behind PettingZoo's parallel interface."""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import aec_to_parallel

from modfact.documents import brief
from modfact.envs.simulator import numbered
from modfact.envs.spaces import split_info
from modfact.errors import ModfactError
from modfact.graphs import Agent


def as_parallel(env: Any) -> Any:
    """`env` as a PettingZoo parallel environment."""
    if isinstance(env, AECEnv):
        if not env.metadata.get("is_parallelizable"):
            raise ModfactError(
                f"In {type(env.unwrapped).__name__} the agents take turns (it is an AEC "
                "environment), but modfact needs them to act together. Give a ParallelEnv."
            )
        return aec_to_parallel(env)
    if isinstance(env, gymnasium.Env) and not hasattr(env, "possible_agents"):
        return TupleTeam(env)
    if not all(hasattr(env, name) for name in ("reset", "step")):
        raise ModfactError(
            "Expected a PettingZoo parallel environment, or a Gymnasium one with tuple spaces, "
            f"but got {brief(env)}."
        )
    return env


class TupleTeam(ParallelEnv):
    """A Gymnasium environment whose spaces are tuples with one entry for each agent.

    A reward that is one number is the team's, and is passed on as it is.
    """

    def __init__(self, env: gymnasium.Env[Any, Any]) -> None:
        seen, done = env.observation_space, env.action_space
        tuples = gymnasium.spaces.Tuple
        if not (isinstance(seen, tuples) and isinstance(done, tuples) and len(seen) == len(done)):
            raise ModfactError(
                "A Gymnasium environment needs Tuple observation and action spaces with one entry "
                f"for each agent, but has {brief(seen)} and {brief(done)}."
            )
        self.env, self.metadata = env, env.metadata
        self.possible_agents: list[Agent] = list(numbered(len(done)))
        self.observation_spaces = dict(zip(self.possible_agents, seen, strict=True))
        self.action_spaces = dict(zip(self.possible_agents, done, strict=True))
        self._state = getattr(env.unwrapped, "state", None)
        self.state_space = getattr(env.unwrapped, "state_space", None)
        self.max_cycles = _time_limit(env)
        self._none_finished = dict.fromkeys(self.possible_agents, False)
        self._last: dict[Agent, Any] = {}

    def observation_space(self, agent: Agent) -> Any:
        return self.observation_spaces[agent]

    def action_space(self, agent: Agent) -> Any:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Any = None) -> Any:
        observations, info = unpack("reset", self.env.reset(seed=seed), RESET)
        self.agents = list(self.possible_agents)
        return self._each("observations", observations), split_info(info, self.agents)

    def step(self, actions: Mapping[Agent, Any]) -> Any:
        # The tuple has a place for agents that have finished too, so they repeat themselves.
        joint = {**self._last, **actions}
        return self.by_agent(joint, self.env.step(tuple(joint.values())))

    def by_agent(self, joint: dict[Agent, Any], result: Any) -> Any:
        """What `step` returns, from the environment's own `result` for this joint action."""
        self._last = joint
        observations, rewards, terminated, truncated, info = unpack("step", result, STEP)
        ended = cut = self._none_finished
        if not ((terminated is False or terminated is np.False_) and truncated is False):
            ended, cut = self._flags(terminated), self._flags(truncated)
            self.agents = _unflagged(self.agents, ended, cut)
        if is_list(rewards):
            rewards = self._each("rewards", rewards)
        infos = split_info(info, self.possible_agents) if info else {}
        return self._each("observations", observations), rewards, ended, cut, infos

    def state(self) -> Any:
        if not callable(self._state):
            raise NotImplementedError
        return self._state()

    def close(self) -> None:
        self.env.close()

    def _each(self, name: str, values: Any) -> dict[Agent, Any]:
        agents = self.possible_agents
        if isinstance(values, _LISTS) and len(values) == len(agents):
            return dict(zip(agents, values))  # noqa: B905 (strict= doubles the cost)
        if isinstance(values, np.ndarray) and values.ndim:
            return self._each(name, list(values))
        raise ModfactError(
            f"The {name} must have an entry for each of {len(agents)} agents, got {brief(values)}"
        )

    def _flags(self, flags: Any) -> dict[Agent, Any]:
        return self._each("flags", flags) if is_list(flags) else dict.fromkeys(self.agents, flags)


_LISTS = (tuple, list)
RESET = ("observations", "infos")
STEP = ("observations", "rewards", "terminations", "truncations", "infos")


def unpack(method: str, result: Any, parts: tuple[str, ...]) -> Any:
    """`result`, if it has the right number of parts."""
    if not isinstance(result, _LISTS) or len(result) != len(parts):
        raise ModfactError(f"{method}() must return ({', '.join(parts)}), got {brief(result)}")
    return result


def _unflagged(agents: list[Agent], *flags: dict[Agent, Any]) -> list[Agent]:
    return [agent for agent in agents if not any(each[agent] for each in flags)]


def is_list(value: Any) -> bool:
    return isinstance(value, _LISTS) or getattr(value, "ndim", 0) > 0


def _time_limit(env: gymnasium.Env[Any, Any]) -> Any:
    """From Gymnasium's TimeLimit, or from the parameter that an environment was registered with."""
    if env.spec is None:
        return None
    params = env.spec.kwargs
    return env.spec.max_episode_steps or params.get("max_episode_steps") or params.get("max_steps")
