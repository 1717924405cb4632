"""Anyone's PettingZoo or Gymnasium environment, behind the batched protocol."""

import dataclasses
import warnings
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box, Space

from modfact.documents import brief, fields, located
from modfact.envs.conversion import as_parallel
from modfact.envs.episodes import LONGEST_EPISODE, Player, Rules, close, failure
from modfact.envs.features import Features
from modfact.envs.frames import Frames
from modfact.envs.outside_batch import OutsideBatch
from modfact.envs.protocol import HINTS, Environment, Spec
from modfact.envs.sources import Source, explain
from modfact.envs.spaces import read_team
from modfact.envs.tuple_player import TuplePlayer
from modfact.errors import ModfactError, check_float, check_int
from modfact.graphs import Agent


class Outside(Environment):
    """Learns the spaces from one reset of `sample`, which `source` made. Nothing is stepped."""

    vectorized = False

    def __init__(self, source: Source, sample: Any, rules: Rules) -> None:
        self.source, self.rules = source, rules
        env = as_parallel(sample)
        try:
            env.reset(seed=0)
            self._observation_spaces, self._action_spaces = read_spaces(env)
            self.state, self.state_fault = _read_state(env)
            self.own_limit = _read_limit(env)
            hints = getattr(env, "metadata", {}).get("modfact", {})
        except ModfactError:
            raise
        except Exception as error:
            raise failure(error, 0) from error
        finally:
            close(env)
        team = self.team = read_team(self._observation_spaces, self._action_spaces)
        horizon = rules.max_episode_steps or self.own_limit
        if rules.time_limit == "truncation" and horizon is None:
            raise ModfactError(
                "time_limit is 'truncation', but the environment does not say how long its "
                "episodes are. Set max_episode_steps to that length."
            )
        parts = {"observations": team, "state": self.state}
        # An agent may leave, or a mask appear, long after the reset, so frames always carry both.
        self.spec = Spec(
            agents=team.agents,
            action_counts=team.counts,
            observation_size=team.width,
            observation_dtype=team.dtype,
            state_size=self.state.width if self.state else 0,
            state_dtype=self.state.dtype if self.state else torch.float32,
            binary=tuple(name for name, part in parts.items() if part and part.binary),
            horizon=horizon if horizon and horizon <= LONGEST_EPISODE else None,
            masked=True,
            mortal=True,
        )
        with located("The environment's metadata['modfact']"):
            self.spec = _with_hints(self.spec, fields(hints, "hint", HINTS))

    def start(
        self,
        seeds: Sequence[int],
        copies: int,
        device: torch.device | str = "cpu",
        *,
        agent_rewards: bool = False,
    ) -> OutsideBatch:
        frames = Frames(self.team, len(seeds) * copies, self.state)

        def new_player(row: int) -> Player:
            env = as_parallel(self.source())
            kind = TuplePlayer if TuplePlayer.suits(env, frames) else Player
            return kind(env, self.rules, self.own_limit, frames, row)

        return OutsideBatch(new_player, frames, seeds, copies, torch.device(device), agent_rewards)

    def describe(self) -> dict[str, Any]:
        return {
            **self.source.describe(),
            **dataclasses.asdict(self.rules),
            "agents": len(self.spec.agents),
            "observation_size": self.spec.observation_size,
            "state": "state()" if self.state else "observations",
        }

    def observation_spaces(self) -> Mapping[Agent, Space[Any]]:
        return self._observation_spaces

    def action_spaces(self) -> Mapping[Agent, Space[Any]]:
        return self._action_spaces


def read_spaces(env: Any) -> tuple[dict[Agent, Any], dict[Agent, Any]]:
    """Each agent's observation space and action space."""
    agents = list(getattr(env, "possible_agents", ()))
    if not agents or len(set(agents)) < len(agents):
        raise ModfactError(f"possible_agents must list each agent once, got {brief(agents)}.")
    try:
        return {a: env.observation_space(a) for a in agents}, {
            a: env.action_space(a) for a in agents
        }
    except Exception as error:
        raise ModfactError(
            "observation_space(agent) and action_space(agent) must give each agent's spaces, but "
            f"raised {explain(error)}."
        ) from error


def _read_state(env: Any) -> tuple[Features | None, str | None]:
    """How to read the state, or else what is wrong with it; neither if there is just none."""
    if not callable(getattr(env, "state", None)):
        return None, None
    try:
        state = env.state()
        space = getattr(env, "state_space", None)
        if not isinstance(space, Space):
            space = Box(-np.inf, np.inf, np.shape(state))
        features = Features.of(space)
        features.write(state, np.empty(features.width, np.float32))
    except NotImplementedError:
        return None, None
    except Exception as error:
        fault = str(error) if isinstance(error, ModfactError) else f"raised {explain(error)}"
        fault = f"state() {fault.rstrip('.')}, so the mixers read the observations instead."
        warnings.warn(fault, stacklevel=1)
        return None, fault
    return features if features.width else None, None


def _read_limit(env: Any) -> int | None:
    """PettingZoo's convention is an attribute `max_cycles`; some keep it one level down."""
    inner = getattr(env, "unwrapped", env)
    for holder in (env, inner, getattr(inner, "env", None)):
        limit = getattr(holder, "max_cycles", None)
        if isinstance(limit, Integral) and int(limit) > 0:
            return int(limit)
    return None


def _with_hints(spec: Spec, hints: Mapping[str, Any]) -> Spec:
    changes: dict[str, Any] = {
        name: bool(hints.get(name)) for name in ("needs_memory", "full_exploration")
    }
    if hints.get("gamma") is not None:
        changes["gamma"] = check_float("gamma", hints["gamma"], 0, 1)
    if roles := _by_agent(spec, hints, "roles"):
        numbers: dict[str, int] = {}
        changes["roles"] = tuple(numbers.setdefault(repr(role), len(numbers)) for role in roles)
    if spec.state_size and (parts := _by_agent(spec, hints, "state_columns")):
        last = spec.state_size - 1
        changes["state_columns"] = tuple(
            tuple(check_int("A state column", c, 0, last) for c in np.ravel(part).tolist())
            for part in parts
        )
    return dataclasses.replace(spec, **changes)


def _by_agent(spec: Spec, hints: Mapping[str, Any], name: str) -> list[Any] | None:
    given = hints.get(name)
    if given is None:
        return None
    if isinstance(given, Mapping) and all(agent in given for agent in spec.agents):
        return [given[agent] for agent in spec.agents]
    # A wrapper that renames the agents passes on metadata that no longer fits.
    warnings.warn(f"The hint {name!r} is ignored: it needs an entry for each agent.", stacklevel=1)
    return None
