"""Playing a Gymnasium environment without dictionaries, for as long as nothing unusual happens."""

import math
from typing import Any

import numpy as np

from modfact.envs.actions import MASK
from modfact.envs.conversion import TupleTeam, is_list
from modfact.envs.episodes import Player, failure
from modfact.envs.frames import Frames


class TuplePlayer(Player):
    """Reads a step with all agents, no ending and no masks as it is. `Player` reads the rest."""

    env: TupleTeam
    joint: tuple[int, ...] = ()
    """The actions of the last step, if it went straight to the environment."""

    @staticmethod
    def suits(env: Any, frames: Frames) -> bool:
        plain = frames.team.alike and frames.team.takes_indices and not frames.state_features
        return plain and type(env) is TupleTeam

    def play(self, indices: list[int]) -> Any:
        if len(self.live) < len(indices):
            self.joint = ()
            return super().play(indices)
        self.joint, self.steps = tuple(indices), self.steps + 1
        try:
            return self.env.env.step(self.joint)
        except Exception as error:
            raise failure(error, self.steps) from error

    def read(self, result: Any, shares: Any = None) -> float:
        if not self.joint:
            return super().read(result, shares)
        try:
            observations, rewards, terminated, truncated, info = result
            usual = (
                (terminated is False or terminated is np.False_)
                and truncated is False
                and MASK not in info
                and self.steps < self.earliest_limit
                and self.adds
                and shares is None
                and is_list(rewards)
                and len(rewards) == len(self.joint)
            )
            reward = math.fsum(rewards) if usual else math.nan
            if math.isfinite(reward) and self.frames.write_arrays(self.row, observations):
                return reward
        except TypeError, ValueError, OverflowError:
            pass
        try:
            result = self.env.by_agent(dict(zip(self.live, self.joint, strict=True)), result)
        except Exception as error:
            raise failure(error, self.steps) from error
        return super().read(result, shares)
