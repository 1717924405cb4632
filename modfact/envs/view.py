"""A built-in environment as a PettingZoo parallel environment."""

import operator
import secrets
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Space
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from modfact.envs.protocol import HINTS, Batch, Frame
from modfact.envs.registry import make_env
from modfact.envs.simulator import Simulator
from modfact.errors import ModfactError, check_int
from modfact.files import PathLike
from modfact.graphs import Agent, Hypergraph

type ByAgent = dict[Agent, Any]


def parallel_env(source: PathLike | None = None, /, **params: Any) -> ParallelView:
    """What `make_env` makes, behind PettingZoo's parallel interface.

    >>> env = parallel_env("matrix_game")
    >>> observations, infos = env.reset(seed=0)
    >>> env.step({"agent_0": 0, "agent_1": 0})[1]
    {'agent_0': 4.0, 'agent_1': 4.0}
    """
    if params.pop("render_mode", None) is not None:
        raise ModfactError("The built-in environments do not render. Leave render_mode out.")
    return ParallelView(make_env(source, **params))


class ParallelView(ParallelEnv):
    """One episode at a time. The agents get equal shares of the team reward."""

    render_mode = None

    def __init__(self, rules: Simulator) -> None:
        spec = rules.spec
        self.rules, self.max_cycles = rules, spec.horizon
        self.possible_agents = list(spec.agents)
        self.agents: list[Agent] = []
        self.observation_spaces = dict(rules.observation_spaces())
        self.action_spaces = dict(rules.action_spaces())
        self.state_space = Box(0, 1, (spec.state_size,), np.uint8)
        hints: dict[str, Any] = {name: getattr(spec, name) for name in HINTS}
        for name in ("roles", "state_columns"):
            hints[name] = hints[name] and dict(zip(spec.agents, hints[name], strict=True))
        self.metadata = {"name": rules.name, "render_modes": [], "modfact": hints}
        self._batch: Batch | None = None
        self._frame: Frame | None = None
        self._counts, self._steps = np.array(spec.action_counts), 0

    def observation_space(self, agent: Agent) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: Agent) -> Space[Any]:
        return self.action_spaces[agent]

    def graph(self, states: int = 12, seed: int = 0) -> Hypergraph:
        """The hypergraph, with expected one-step payoffs for the states in its metadata."""
        return self.rules.graph(states, seed)

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[ByAgent, ByAgent]:
        if seed is not None or self._batch is None:
            seed = secrets.randbits(63) if seed is None else check_int("seed", seed, low=0)
            self._batch = self.rules.start([seed], 1)
        self.agents, self._steps = list(self.possible_agents), 0
        return self._show(self._batch.reset()), {agent: {} for agent in self.agents}

    def step(self, actions: Mapping[Agent, Any]) -> tuple[ByAgent, ...]:
        agents = self.agents
        if self._batch is None or not agents:
            raise ModfactError("No episode is running. Call reset first.")
        step = self._batch.step(torch.from_numpy(self._indices(actions)))
        self._steps += 1
        terminated = bool(step.terminated)
        late = self.max_cycles is not None and self._steps >= self.max_cycles
        truncated = bool(step.truncated) or (late and not terminated)
        if terminated or truncated:
            self.agents = []
        return (
            self._show(step.frame),
            dict.fromkeys(agents, float(step.reward) / len(agents)),
            dict.fromkeys(agents, terminated),
            dict.fromkeys(agents, truncated),
            {agent: {} for agent in agents},
        )

    def state(self) -> NDArray[np.uint8]:
        if self._frame is None or self._frame.state is None:
            raise ModfactError("There is no state before the first reset.")
        return self._frame.state.numpy()[0].copy()

    def render(self) -> None:
        """There is nothing to draw."""

    def _show(self, frame: Frame) -> ByAgent:
        self._frame = frame
        return dict(zip(self.possible_agents, frame.observations.numpy()[0].copy(), strict=True))

    def _indices(self, actions: Mapping[Agent, Any]) -> NDArray[np.int64]:
        with suppress(KeyError, TypeError, OverflowError):
            chosen = np.fromiter(
                map(operator.index, map(actions.__getitem__, self.agents)), np.int64
            )
            if ((chosen >= 0) & (chosen < self._counts)).all():
                return chosen[None]
        pairs = zip(self.agents, self._counts.tolist(), strict=True)
        agent, count = next((a, n) for a, n in pairs if not _is_action(actions.get(a), n))
        raise ModfactError(
            f"Agent {agent!r} needs an action from 0 to {count - 1}, got {actions.get(agent)!r}."
        )


def _is_action(action: Any, count: int) -> bool:
    try:
        return 0 <= operator.index(action) < count
    except TypeError:
        return False
