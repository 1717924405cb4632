"""Playing one outside environment: who is alive, what the team earned, and how it ended."""

import math
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from modfact.documents import brief
from modfact.envs.conversion import RESET, STEP, unpack
from modfact.envs.frames import Frames
from modfact.envs.sources import explain
from modfact.errors import ModfactError, check_int, unknown
from modfact.graphs import Agent

REWARD_RULES = ("sum", "mean", "shared")
TIME_LIMIT_RULES = ("reported", "truncation", "termination")
RUNNING, TERMINATED, TRUNCATED = range(3)
LONGEST_EPISODE = 10_000
"""Where an episode is cut if neither the environment nor the user gives a limit."""
# The usual types come first, since checking against an abstract class is slow.
_DICTIONARIES = (dict, Mapping)
_NUMBERS = (float, int, np.floating, np.integer)


@dataclass(frozen=True, kw_only=True)
class Rules:
    """How to read an outside environment. These are `train`'s options of the same names."""

    reward: str = "sum"
    """The team's reward is the agents' "sum", their "mean", or one that is "shared" by all."""
    max_episode_steps: int | None = None
    """Truncate episodes after this many steps."""
    time_limit: str = "reported"
    """An ending at the time limit is as "reported", or always a "truncation" or "termination"."""

    def __post_init__(self) -> None:
        for name, known in (("reward", REWARD_RULES), ("time_limit", TIME_LIMIT_RULES)):
            value = str(getattr(self, name)).strip().lower()
            if value not in known:
                raise unknown(f"{name} rule", getattr(self, name), known)
            object.__setattr__(self, name, value)
        if self.max_episode_steps is not None:
            steps = check_int("max_episode_steps", self.max_episode_steps, high=10**9)
            object.__setattr__(self, "max_episode_steps", steps)


class Player:
    """One environment, which shows itself in one row of `frames`."""

    def __init__(
        self, env: Any, rules: Rules, own_limit: int | None, frames: Frames, row: int
    ) -> None:
        """`own_limit` is the episode length that the environment declares."""
        self.env, self.rules, self.frames, self.row = env, rules, frames, row
        self.own_limit = own_limit
        self.limit = rules.max_episode_steps or max(2 * (own_limit or 0), LONGEST_EPISODE)
        self.earliest_limit = min(self.limit, own_limit or self.limit)
        self.adds, self.everyone = rules.reward == "sum", frozenset(frames.team.agents)
        self.steps, self.ending = 0, RUNNING
        self.positions: dict[Agent, int] = {}
        self.live: dict[Agent, int] = {}
        self.listed: list[Agent] | None = None
        """The environment's own list, while it agrees with `live`."""

    def reset(self, seed: int) -> None:
        self.steps, self.ending = 0, RUNNING
        try:
            observations, infos = unpack("reset", self.env.reset(seed=seed), RESET)
            _require_dictionaries(RESET, (observations, infos))
            self.positions = {agent: i for i, agent in enumerate(self.env.possible_agents)}
            if len(self.positions) != len(self.frames.team.agents):
                raise ModfactError("possible_agents changed, but must be the same in every episode")
            self.live = self.positions
            self._set_live(self._still_live(observations, {}, {}))
            if not self.live:
                raise ModfactError("The environment's `agents` list is empty")
            self._show(observations, infos)
        except Exception as error:
            raise failure(error, self.steps) from error

    def play(self, indices: list[int]) -> Any:
        """Step the environment with each agent's action number. Give the result to `read`."""
        actions = self.frames.team.decode(indices, self.live)
        self.steps += 1
        try:
            return self.env.step(actions)
        except Exception as error:
            raise failure(error, self.steps) from error

    def read(self, result: Any, shares: Any = None) -> float:
        """The team's reward. Each agent's part of it is added to `shares` [agents]."""
        try:
            observations, rewards, terminations, truncations, infos = unpack("step", result, STEP)
            if self.steps == 1:
                _require_dictionaries(STEP, (observations, {}, terminations, truncations, infos))
            reward = self._plain_sum(rewards) if self.adds and shares is None else math.nan
            if not math.isfinite(reward):
                reward = self._team_reward(rewards, shares)
            flagged = any(terminations.values()) or any(truncations.values())
            if flagged or self.steps >= self.earliest_limit or self.env.agents != self.listed:
                self._settle(observations, terminations, truncations, infos)
            else:
                self._show(observations, infos)
        except Exception as error:
            raise failure(error, self.steps) from error
        return reward

    def _settle(self, observations: Any, terminations: Any, truncations: Any, infos: Any) -> None:
        """Follow a step in which agents came or went, or time may have run out."""
        live = self._still_live(observations, terminations, truncations)
        if not live:
            cut = [a for a in self.live if truncations.get(a) and not terminations.get(a)]
            return self._finish(cut, observations, infos)
        self._set_live(live)
        if self.steps >= self.limit or self.steps - 1 == self.own_limit:
            self._warn_of_length()
        if self.steps >= self.limit:
            return self._finish(list(live), observations, infos)
        return self._show(observations, infos)

    def _still_live(
        self, observations: Any, terminations: Any, truncations: Any
    ) -> dict[Agent, int]:
        listed = set(self.env.agents)
        if strangers := listed - self.positions.keys():
            raise ModfactError(f"Agent {min(strangers, key=str)!r} is not in possible_agents")
        return {
            agent: i
            for agent, i in self.positions.items()
            if agent in listed
            and (agent in self.live or agent in observations)
            and not (terminations.get(agent) or truncations.get(agent))
        }

    def _set_live(self, live: dict[Agent, int]) -> None:
        self.live, listed = live, list(self.env.agents)
        self.listed = listed if len(listed) == len(live) else None
        self.frames.keep(self.row, live)

    def _show(self, observations: Any, infos: Any) -> None:
        if stuck := self.frames.write(self.row, self.live, observations, infos):
            raise ModfactError(f"Agent {stuck[0]!r} has no legal action: its mask is all zeros")
        if self.frames.state_features:
            self.frames.write_state(self.row, self.env.state())

    def _finish(self, cut: list[Agent], observations: Any, infos: Any) -> None:
        """End the episode, in which the `cut` agents only ran out of time."""
        rule = self.rules.time_limit
        if rule == "termination":
            cut = []
        elif rule == "truncation" and not cut and self.steps in (self.limit, self.own_limit):
            cut = list(self.live)
        if cut:
            self.frames.keep(self.row, {agent: self.positions[agent] for agent in cut})
        # What the environment no longer shows stays as it was in the step before.
        shown = {a: self.positions[a] for a in cut or self.live if observations.get(a) is not None}
        self.frames.write(self.row, shown, observations, infos)
        if cut and self.frames.state_features:
            # Some environments build the state from `agents`, which is empty by now.
            with suppress(Exception):
                self.frames.write_state(self.row, self.env.state())
        self.ending = TRUNCATED if cut else TERMINATED

    def _plain_sum(self, rewards: Any) -> float:
        """The usual case in one call; NaN leaves anything odd to `_team_reward`."""
        try:
            return math.fsum(rewards.values()) if self.everyone.issuperset(rewards) else math.nan
        except AttributeError, TypeError, ValueError:
            return math.nan

    def _team_reward(self, rewards: Any, shares: Any) -> float:
        if not isinstance(rewards, _DICTIONARIES):
            total = _reward(rewards, "team")
            if shares is not None:
                shares[list(self.live.values())] += total / len(self.live)
            return total
        rule = self.rules.reward
        # An agent that has left may still be paid, but its zeros must not dilute a mean.
        paid = [a for a in (self.positions if rule == "sum" else self.live) if a in rewards]
        values = [_reward(rewards[agent], agent) for agent in paid]
        if rewards and not paid and rewards.keys().isdisjoint(self.positions):
            raise ModfactError(f"The rewards {brief(rewards)} name none of the agents")
        if rule == "shared" and values and not math.isclose(min(values), max(values), rel_tol=1e-6):
            raise ModfactError(
                f"reward is 'shared', but the agents got from {min(values):g} to {max(values):g}. "
                "Use 'sum' or 'mean'"
            )
        count = 1 if rule == "sum" else max(len(values), 1)
        if shares is not None:
            shares[[self.positions[agent] for agent in paid]] += np.divide(values, count)
        return math.fsum(values) / count

    def _warn_of_length(self) -> None:
        if self.rules.max_episode_steps is None:
            warnings.warn(
                f"An episode was still running after {self.steps:,} steps, and modfact cuts it at "
                f"{self.limit:,}. Set max_episode_steps to say how long episodes should be.",
                stacklevel=1,
            )


def failure(error: Exception, step: int) -> ModfactError:
    """`error` with its place in the episode; step 0 is the reset."""
    place = f"In step {step} of an episode" if step else "At an episode's reset"
    if isinstance(error, ModfactError):
        return ModfactError(f"{place}: {str(error).rstrip('.')}.")
    return ModfactError(f"{place}, the environment raised {explain(error)}.")


def close(env: Any) -> None:
    """Release what `env` holds. Some fail to close a window that they never opened."""
    with suppress(AttributeError, NotImplementedError):
        env.close()


def _require_dictionaries(names: Sequence[str], parts: Sequence[Any]) -> None:
    for name, part in zip(names, parts, strict=True):
        if not isinstance(part, _DICTIONARIES):
            raise ModfactError(f"The {name} must be a dictionary by agent, got {brief(part)}")


def _reward(value: Any, agent: Agent) -> float:
    if not isinstance(value, _NUMBERS):
        if not hasattr(value, "item") or math.prod(value.shape) != 1:
            raise ModfactError(f"The reward of {agent!r} must be one number, got {brief(value)}")
        value = value.item()
    if not math.isfinite(value):
        raise ModfactError(f"The reward of {agent!r} is not finite: it is {value}")
    return float(value)
