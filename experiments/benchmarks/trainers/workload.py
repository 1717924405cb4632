"""What every timed trainer shares: the cell to run, a stopwatch, and firefighting in NumPy.

This module runs in each peer's own virtualenv, so it needs only NumPy.
"""

import json
import os
import resource
import sys
import time
from dataclasses import dataclass

import numpy as np

HORIZON = 20
LEVELS = 3
ENVS = 32
BATCH_EPISODES = 32
REPLAY_EPISODES = 1024
HIDDEN = 64
EMBEDDING = 32
HYPERNETWORK = 64
TARGET_EVERY = 200
LEARNING_RATE = 5e-4
SIGHT_NOISE = 0.05


@dataclass(frozen=True)
class Cell:
    """One setting of the workload."""

    agents: int
    network: str
    """`feed-forward` or `gru`."""
    observations: str
    """`discrete`, or `real`: the same with noise, so that no two rows are equal."""
    episodes_per_update: int
    seconds: float

    @classmethod
    def from_arguments(cls) -> "Cell":
        return cls(**json.loads(sys.argv[1]))

    @property
    def recurrent(self) -> bool:
        return self.network == "gru"

    @property
    def noisy(self) -> bool:
        return self.observations == "real"

    @property
    def update_every(self) -> int:
        return self.episodes_per_update * HORIZON

    @property
    def updates_per_round(self) -> int:
        """The updates that follow one episode in each of the environments."""
        return ENVS // self.episodes_per_update


def finish(steps_per_second: float, **more: object) -> None:
    """Print the result as the process's last line, and exit past the trainer's handlers."""
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    print("\n" + json.dumps({"steps_per_second": steps_per_second, "peak_mb": megabytes, **more}))
    sys.stdout.flush()
    os._exit(0)


class Stopwatch:
    """Times a trainer that collects a round of episodes and then makes a burst of updates.

    With many agents one burst takes a minute, so it is cut short once enough time has been
    measured, and its remaining updates count at the mean time of those that were made.
    """

    WARM_UPDATES = 2

    def __init__(self, cell: Cell) -> None:
        self.cell = cell
        self.ticks: list[tuple[int, float]] = []

    @property
    def burst(self) -> int:
        """How many updates should follow the next round: one while warming up."""
        return 1 if len(self.ticks) < self.WARM_UPDATES else self.cell.updates_per_round

    def updated(self, steps: int) -> None:
        """Call after every update, with the environment steps taken so far."""
        self.ticks.append((steps, time.process_time()))
        timed = self.ticks[self.WARM_UPDATES - 1 :]
        if len(timed) < 4 or timed[-1][1] - timed[0][1] < self.cell.seconds:
            return
        new_steps, seconds = np.diff(timed, axis=0).T
        owed = round(new_steps.sum() / self.cell.update_every) - len(seconds)
        if not 0 <= owed < self.cell.updates_per_round:
            sys.exit(f"{len(seconds)} updates in {new_steps.sum()} steps is the wrong ratio.")
        rest = owed * seconds[new_steps == 0].mean() if owed else 0
        finish(new_steps.sum() / (seconds.sum() + rest), updates_timed=len(seconds))


def fire_moves() -> tuple[np.ndarray, np.ndarray]:
    """A house's likely next level and its chance, by [level, a neighbour burns, firefighters]."""
    levels = np.arange(LEVELS)[:, None]
    goal, chance = np.zeros((LEVELS, 2, 3), int), np.ones((LEVELS, 2, 3))
    goal[..., 0], goal[..., 1] = np.minimum(levels + 1, LEVELS - 1), np.maximum(levels - 1, 0)
    chance[:, 0, 0], chance[0, 0, 0], chance[:, 1, 0], chance[:, 1, 1] = 0.4, 0.0, 0.8, 0.6
    return goal, chance


class Firefighting:
    """`firefighting_graph` with visible levels, for `copies` teams at once."""

    def __init__(self, agents: int, copies: int, *, noisy: bool, seed: int = 0) -> None:
        self.agents, self.copies, self.noisy = agents, copies, noisy
        self.observation_size, self.state_size = 2 * LEVELS, (agents + 1) * LEVELS
        self.rng = np.random.default_rng(seed)
        self.goal, self.chance = (table.ravel() for table in fire_moves())
        self.one_hot = np.eye(LEVELS, dtype=np.float32)
        self.reset()

    def reset(self) -> None:
        self.levels = self.rng.integers(LEVELS, size=(self.copies, self.agents + 1))
        self.time = 0
        self._show()

    def step(self, actions: np.ndarray) -> np.ndarray:
        """Play [copies, agents], where 0 is the left house and 1 the right; return [copies]."""
        levels = self.levels
        threatened = np.zeros(levels.shape, bool)
        threatened[:, 1:] = levels[:, :-1]
        threatened[:, :-1] |= levels[:, 1:] > 0
        case = 6 * levels + 3 * threatened
        case[:, :-1] += 1 - actions
        case[:, 1:] += actions
        moves = self.rng.random(levels.shape) < self.chance.take(case)
        self.levels = np.where(moves, self.goal.take(case), levels)
        self.time += 1
        self._show()
        return -self.levels.sum(axis=1, dtype=np.float32)

    def _show(self) -> None:
        houses = self.one_hot.take(self.levels, axis=0)
        self.state = houses.reshape(self.copies, -1)
        self.observations = np.concatenate([houses[:, :-1], houses[:, 1:]], axis=2)
        if self.noisy:
            noise = self.rng.standard_normal(self.observations.shape, np.float32)
            self.observations += SIGHT_NOISE * noise
