"""Reading a Gymnasium step directly gives what reading it by agent does."""

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete, Tuple

from modfact import ModfactError
from modfact.envs import as_environment
from modfact.envs.tuple_player import TuplePlayer


class Moody(gymnasium.Env):
    """Shows the actions that it got. Now and then it masks some, pays as one, or drops an agent."""

    observation_space = Tuple([Box(0, 99, (2,))] * 3)
    action_space = Tuple([Discrete(4)] * 3)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.gone = 0, np.zeros(3, bool)
        return tuple(np.zeros((3, 2), np.float32)), {}

    def step(self, actions):
        self.time += 1
        masks, pays_as_one, drops = self.np_random.random(3) < 0.2
        self.gone[self.np_random.integers(3)] |= drops
        seen = tuple(np.float32([self.time, sum(actions) + action]) for action in actions)
        info = {"action_mask": [[1, 0, 1, 1]] * 3} if masks else {}
        ended = self.gone.tolist() if self.gone.any() else False
        return seen, 7.0 if pays_as_one else list(actions), ended, False, info


def play(**rules):
    batch, seen = as_environment(Moody, max_episode_steps=6, **rules).start([0], 5), []
    batch.reset()
    for actions in torch.randint(4, (60, 5, 3), generator=torch.Generator().manual_seed(0)):
        step = batch.step(actions)
        seen.append([*step.frame, *step[1:], *batch.reset(step.terminated | step.truncated)])
    return type(batch.players[0]), seen


@pytest.mark.parametrize("reward", ["sum", "mean"])
def test_both_ways_agree(monkeypatch, reward):
    kind, found = play(reward=reward)
    monkeypatch.setattr(TuplePlayer, "suits", lambda env, frames: False)
    other, expected = play(reward=reward)
    assert kind is TuplePlayer is not other
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("part", "value", "message"),
    [
        (0, (np.zeros(2),) * 2, "observations must have an entry for each of 3"),
        (0, (np.zeros(3),) * 3, "has 3 numbers"),
        (1, [1, 2], "rewards must have an entry for each of 3"),
        (1, [1, np.nan, 2], "reward of 'agent_1' is not finite"),
    ],
)
def test_a_bad_step_is_still_explained(part, value, message):
    batch = as_environment(Moody).start([0], 1)
    batch.reset()
    result = [(np.zeros(2),) * 3, [0, 0, 0], False, False, {}]
    result[part] = value
    batch.players[0].env.env.step = lambda actions: result
    with pytest.raises(ModfactError, match=message):
        batch.step(torch.zeros(1, 3, dtype=torch.int64))
