"""Playing an environment at random to find out what is wrong with it."""

import re
import warnings
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import flatten, flatten_space

from modfact.envs.actions import Actions, find_mask
from modfact.envs.conversion import as_parallel
from modfact.envs.episodes import Player, Rules, close, failure
from modfact.envs.features import Features
from modfact.envs.outside import Outside, read_spaces
from modfact.envs.protocol import Environment, Frame
from modfact.envs.resolve import as_environment, find_environment, given_options
from modfact.envs.simulator import Simulator
from modfact.envs.sources import Source
from modfact.envs.view import ParallelView
from modfact.errors import ModfactError, check_int
from modfact.graphs import Agent


@dataclass
class Report:
    """What `check_env` found. Print it."""

    name: str
    problems: list[str] = field(default_factory=list)
    """What would stop training, corrupt it, or keep it from repeating."""
    notes: list[str] = field(default_factory=list)
    """How modfact reads the environment, and choices that are the user's to make."""

    @property
    def ok(self) -> bool:
        return not self.problems

    def __str__(self) -> str:
        count = len(self.problems)
        verdict = "no problems found" if self.ok else f"{count} problem{'s' * (count > 1)}"
        lines = [f"  problem: {each}" for each in self.problems]
        lines += [f"  note: {each}" for each in self.notes]
        return "\n".join([f"{self.name}: {verdict}", *lines])

    def add(self, problem: str) -> None:
        """Record a problem, unless it differs from a known one only by agent or number."""
        if _pattern(problem) not in map(_pattern, self.problems):
            self.problems.append(problem)

    @contextmanager
    def collecting(self, subject: str = "") -> Iterator[None]:
        """Record a ModfactError from the block as a problem, and go on."""
        try:
            yield
        except ModfactError as error:
            self.add(f"{subject}{error}")


def check_env(env: Any, *, steps: int = 500, seed: int = 0, **options: Any) -> Report:
    """Check the spaces, seeding, masks, state and values of anything that `train` takes.

    Args:
        steps: how many random steps to play. A fault that they do not reach is not found.
        **options: `reward`, `max_episode_steps` and `time_limit`, as for `train`.

    >>> check_env("two_step").ok
    True
    """
    steps, seed = check_int("steps", steps, high=10**8), check_int("seed", seed, low=0)
    name, source = _source(env)
    rules = Rules(**given_options(options))
    report = Report(name)
    sample = source()
    if isinstance(sample, Environment):
        return check_env(sample, steps=steps, seed=seed, **options)
    with report.collecting(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if _spaces_fit(as_parallel(sample), report):
            outside = as_environment(source, **vars(rules))
            assert isinstance(outside, Outside)
            if outside.state_fault:
                report.add(outside.state_fault)
            _watch_play(outside, steps, seed, report)
            _check_seeding(outside, min(steps, 100), seed, report)
    ours = {str(w.message): None for w in caught if "modfact" in w.filename}
    report.notes += [text for text in ours if text not in report.problems]
    return report


def _source(env: Any) -> tuple[str, Source]:
    found = find_environment(env)
    if isinstance(found, Simulator):
        return found.name, Source(ParallelView, {"rules": found})
    if isinstance(found, Outside):
        return found.source.name, found.source
    if isinstance(found, Source):
        return found.name, found
    raise ModfactError("check_env takes built-in, PettingZoo and Gymnasium environments.")


def _spaces_fit(env: Any, report: Report) -> bool:
    try:
        env.reset(seed=0)
    except Exception as error:
        raise failure(error, 0) from error
    seen, done = read_spaces(env)
    close(env)
    for agent in seen:
        for read, space in ((Actions.of, done[agent]), (Features.of, seen[agent])):
            with report.collecting(f"Agent {agent!r}: "):
                read(space)
    return report.ok


class _Watched:
    """Stands in for an environment, and notices what the adapter would put up with."""

    def __init__(self, env: Any, outside: Outside, report: Report) -> None:
        self.env, self.report = env, report
        spaces = outside.observation_spaces()
        self.spaces = {
            a: spaces[known] for a, known in zip(env.possible_agents, spaces, strict=False)
        }
        self.masks = self.equal_rewards = self.unequal_rewards = False

    def __getattr__(self, name: str) -> Any:
        return getattr(self.env, name)

    def reset(self, seed: int) -> Any:
        result = self.env.reset(seed=seed)
        with suppress(*_MALFORMED):
            self._look(*result)
        return result

    def step(self, actions: dict[Agent, Any]) -> Any:
        result = self.env.step(actions)
        with suppress(*_MALFORMED):
            observations, rewards, terminations, truncations, infos = result
            self._look(observations, infos)
            for agent in actions:
                if agent not in rewards:
                    self.report.add(f"Agent {agent!r} acted, but has no entry in the rewards.")
                if agent in self.env.agents and (terminations[agent] or truncations[agent]):
                    self.report.add(f"Agent {agent!r} has finished, but is still in `agents`.")
            values = [float(rewards[agent]) for agent in actions]
            self.unequal_rewards |= min(values) != max(values)
            self.equal_rewards |= len(values) > 1 and min(values) == max(values) != 0
        return result

    def state(self) -> Any:
        state = self.env.state()
        self._check_bounds("The state", getattr(self.env, "state_space", None), state)
        return state

    def _look(self, observations: Any, infos: Any) -> None:
        for agent, space in self.spaces.items():
            if agent in observations:
                self.masks |= find_mask(observations[agent], infos.get(agent)) is not None
                self._check_bounds(f"An observation of agent {agent!r}", space, observations[agent])

    def _check_bounds(self, name: str, space: Any, value: Any) -> None:
        with suppress(*_MALFORMED):
            box: Any = flatten_space(space)
            row: Any = flatten(space, value)
            for i in np.flatnonzero(((row < box.low) | (row > box.high)) & np.isfinite(row))[:1]:
                self.report.add(
                    f"{name} is outside its space: it holds {row[i]:g} where the space allows "
                    f"{box.low[i]:g} to {box.high[i]:g}."
                )


# The adapter explains a malformed value itself, just after the stand-in has seen it.
_MALFORMED = (AttributeError, LookupError, NotImplementedError, TypeError, ValueError)


def _watch_play(outside: Outside, steps: int, seed: int, report: Report) -> None:
    rng, spec = np.random.default_rng(seed), outside.spec
    endings: list[tuple[int, bool]] = []
    left, early = steps, False
    with closing(outside.start([seed], 1)) as batch:
        (own,) = batch.players
        watched = _Watched(own.env, outside, report)
        player = batch.players[0] = Player(watched, own.rules, own.own_limit, own.frames, 0)
        while left > 0:
            with report.collecting():
                frame = batch.reset()
                while player.steps < left and not player.ending:
                    early |= len(player.live) < len(spec.agents)
                    step = batch.step(_random_actions(frame, [rng]))
                    frame = step.frame
                if player.ending:
                    endings.append((player.steps, bool(step.terminated)))
            left -= max(player.steps, 1)

    counts, rule = sorted(set(spec.action_counts)), outside.rules.reward
    state = f"the state has {spec.state_size}" if spec.state_size else "there is no usable state()"
    notes = {
        f"{len(spec.agents)} agents with {' or '.join(map(str, counts))} actions. An observation "
        f"has {spec.observation_size} columns of {str(spec.observation_dtype)[6:]}; {state}"
        f"{'' if spec.state_size else ', so the mixers read the observations'}.": True,
        "Action masks were found.": watched.masks,
        "Some agents were absent for part of an episode, and are masked there.": early,
        f"The team's reward is the agents' {'common one' if rule == 'shared' else rule}.": True,
        "All agents always got the same reward. If that is the whole team's, set reward to "
        "'shared', or it is counted once for each agent.": (
            rule == "sum" and watched.equal_rewards and not watched.unequal_rewards
        ),
        f"No episode ended in {steps:,} steps. If none ever does, set max_episode_steps.": (
            not endings and spec.horizon is None and report.ok
        ),
        f"Episodes were reported as terminated at their limit of {spec.horizon} steps. If time "
        "merely ran out, set time_limit to 'truncation'.": (
            (spec.horizon, True) in endings and outside.rules.time_limit == "reported"
        ),
    }
    report.notes += [text for text, applies in notes.items() if applies]


def _check_seeding(outside: Outside, steps: int, seed: int, report: Report) -> None:
    """Play a seed alone and beside another, which also shows anything that copies share."""
    with report.collecting():
        alone, beside = (_trace(outside, seeds, steps) for seeds in ([seed], [seed, seed + 1]))
        for (time, one), (_, other) in zip(alone, beside, strict=True):
            if differ := [name for name in one if not torch.equal(one[name], other[name])]:
                raise ModfactError(
                    f"Two copies with one seed and equal actions differ in {_WORDS[differ[0]]} "
                    f"after {time} steps, so runs cannot be repeated. Draw all randomness from a "
                    "generator that reset(seed=...) seeds, and share nothing between copies."
                )


def _trace(
    outside: Outside, seeds: list[int], steps: int
) -> Iterator[tuple[int, dict[str, torch.Tensor]]]:
    """The first seed's step in its episode and what it shows, under random actions."""
    rngs = [np.random.default_rng(seed) for seed in seeds]
    with closing(outside.start(seeds, 1)) as batch:
        frame = batch.reset()
        outcome: dict[str, Any] = {}
        for _ in range(steps + 1):
            shown = frame._asdict() | outcome
            yield batch.players[0].steps, {k: v[0] for k, v in shown.items() if v is not None}
            frame = batch.reset(torch.tensor([bool(player.ending) for player in batch.players]))
            step = batch.step(_random_actions(frame, rngs))
            frame, outcome = step.frame, dict(zip(step._fields[1:], step[1:], strict=True))


_WORDS = {
    "observations": "observations",
    "state": "state",
    "available": "action masks",
    "alive": "agents",
    "reward": "rewards",
    "terminated": "endings",
    "truncated": "endings",
}


def _random_actions(frame: Frame, rngs: list[np.random.Generator]) -> torch.Tensor:
    """Legal actions, each row's from its own generator."""
    assert frame.available is not None
    draws = np.stack([1 + rng.random(frame.available.shape[1:]) for rng in rngs])
    return (torch.from_numpy(draws) * frame.available).argmax(-1)


def _pattern(problem: str) -> str:
    return re.sub(r"^.*? episode('s reset)?|'[^']*'|-?\d[\d.e+-]*", "", problem)
