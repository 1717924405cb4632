"""Playing an environment at random. Importing this module loads torch."""

from contextlib import closing

import numpy as np
import torch
from numpy.typing import NDArray

from modfact.discovery.samples import Samples, check_room
from modfact.envs import Environment, Frame
from modfact.errors import ModfactError

_MOST_COPIES = 256
_STATE_CELLS = 2**28
"""Of a state too wide to record at every step, evenly spaced columns are kept."""


def play(environment: Environment, steps: int, horizon: int, rng: np.random.Generator) -> Samples:
    """At most `steps` steps in which each agent draws uniformly from its legal actions."""
    spec = environment.spec
    check_room(spec.action_counts, steps)
    # Each copy plays on for long enough to reach the late states of an episode.
    least = max(2 * (spec.horizon or 100), 20 * horizon)
    copies = min(max(steps // least, 1), _MOST_COPIES) if environment.vectorized else 1
    copies = next((n for n in range(copies, copies // 2, -1) if steps % n == 0), copies)
    length, counts = steps // copies, np.array(spec.action_counts)
    actions = np.empty((len(counts), copies, length), dtype=np.uint8)
    rewards, ends = np.empty((copies, length)), np.empty((copies, length), dtype=bool)
    with closing(environment.start([int(rng.integers(2**31))], copies)) as batch:
        frame = batch.reset()
        view = _view(frame)
        columns = np.arange(0, view.shape[1], view.shape[1] * steps // _STATE_CELLS + 1)
        states = np.empty((length, copies, len(columns)), dtype=view.dtype)
        for t in range(length):
            states[t] = _view(frame)[:, columns]
            chosen = _draw(frame, counts, rng)
            step = batch.step(torch.from_numpy(chosen))
            done = step.terminated | step.truncated
            actions[..., t], rewards[:, t], ends[:, t] = chosen.T, step.reward.numpy(), done.numpy()
            frame = batch.reset(done) if done.any() else step.frame
    if not (np.isfinite(rewards).all() and np.isfinite(states).all()):
        raise ModfactError("The environment gave a reward or a state that is not finite.")
    name = "observations" if frame.state is None else "state"
    by_column = np.ascontiguousarray(states.T).reshape(len(columns), rewards.size)
    return Samples(
        agents=dict(zip(spec.agents, counts.tolist(), strict=True)),
        actions=actions.reshape(len(counts), -1),
        rewards=rewards.ravel(),
        states={f"{name}[{i}]": column for i, column in zip(columns, by_column, strict=True)},
        ends=ends.ravel(),
        streams=copies,
        randomised=not spec.masked,
    )


def _view(frame: Frame) -> NDArray[np.generic]:
    return (frame.observations if frame.state is None else frame.state).flatten(1).numpy()


def _draw(frame: Frame, counts: NDArray[np.int64], rng: np.random.Generator) -> NDArray[np.int64]:
    """[copies, agents]. An agent that has left still draws, and so stays independent."""
    uniform = rng.random((len(frame.observations), len(counts)))
    free = (uniform * counts).astype(np.int64)
    if frame.available is None:
        return free
    ranks = frame.available.numpy().cumsum(axis=2)
    legal = (ranks > uniform[..., None] * ranks[..., -1:]).argmax(axis=2)
    return legal if frame.alive is None else np.where(frame.alive.numpy(), legal, free)
