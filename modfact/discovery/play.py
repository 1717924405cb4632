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
        frame, restricted = batch.reset(), False
        view = _view(frame)
        stride = view.shape[1] * steps // _STATE_CELLS + 1
        columns = range(0, view.shape[1], stride)
        states = np.empty((length, copies, len(columns)), dtype=view.dtype)
        for t in range(length):
            states[t] = _view(frame)[:, ::stride]
            chosen = (rng.random((copies, len(counts))) * counts).astype(np.int64)
            restricted |= _redraw_illegal(frame, chosen, rng)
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
        randomised=not restricted,
    )


def _view(frame: Frame) -> NDArray[np.generic]:
    return (frame.observations if frame.state is None else frame.state).flatten(1).numpy()


def _redraw_illegal(frame: Frame, chosen: NDArray[np.int64], rng: np.random.Generator) -> bool:
    """Make `chosen` [copies, agents] legal and still uniform, and say whether it was not.

    An agent that has left keeps its draw, and so stays independent of the others.
    """
    if frame.available is None or (available := frame.available.numpy()).all():
        return False
    illegal = ~np.take_along_axis(available, chosen[..., None], axis=2)[..., 0]
    if frame.alive is not None:
        illegal &= frame.alive.numpy()
    if not illegal.any():
        return False
    ranks = available[illegal].cumsum(axis=1)
    chosen[illegal] = (ranks > rng.random((len(ranks), 1)) * ranks[:, -1:]).argmax(axis=1)
    return True
