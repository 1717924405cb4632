import pytest
import torch
from gymnasium.spaces import Box, Discrete

from modfact.envs import Batch, Environment, Frame, Spec, Step
from modfact.envs.streams import Streams
from modfact.training import make_plan
from modfact.training.trainer import Trainer


class Scripted(Environment):
    """Agents that see the time; `pay(actions, time)` gives the reward and whether it is the end."""

    def __init__(self, pay, horizon, counts=(2, 2), masks=None, alive=None):
        self.pay, self.masks, self.alive = pay, masks, alive
        self.spec = Spec(
            agents=tuple("abcdefgh"[: len(counts)]),
            action_counts=counts,
            observation_size=1,
            observation_dtype=torch.uint8,
            horizon=horizon,
            masked=masks is not None,
            mortal=alive is not None,
        )
        self.shows_time = True

    def start(self, seeds, copies, device="cpu", *, agent_rewards=False):
        return ScriptedBatch(self, len(seeds) * copies)

    def describe(self):
        return {"name": "scripted"}

    def observation_spaces(self):
        return dict.fromkeys(self.spec.agents, Box(0, 255, (1,), "uint8"))

    def action_spaces(self):
        return dict(zip(self.spec.agents, map(Discrete, self.spec.action_counts), strict=True))


class ScriptedBatch(Batch):
    def __init__(self, env, size):
        self.env, self.time = env, torch.zeros(size, dtype=torch.int64)

    def show(self):
        env, time = self.env, self.time
        seen = (time * env.shows_time).to(torch.uint8)[:, None, None]
        return Frame(
            seen.repeat(1, len(env.spec.agents), 1),
            available=env.masks and env.masks(time),
            alive=env.alive and env.alive(time),
        )

    def reset(self, where=None):
        self.time = self.time * 0 if where is None else self.time.masked_fill(where, 0)
        return self.show()

    def step(self, actions):
        reward, ended = self.env.pay(actions, self.time)
        self.time = self.time + 1
        reward = torch.as_tensor(reward, dtype=torch.float64).expand(len(actions))
        ended = torch.as_tensor(ended).expand(len(actions))
        return Step(self.show(), reward, ended, self.time >= self.env.spec.horizon)

    def state_dict(self):
        return {"time": self.time}

    def load_state_dict(self, saved):
        self.time = saved["time"]


@pytest.fixture
def scripted():
    return Scripted


@pytest.fixture
def ragged():
    """Unequal action counts, masks, an agent that dies, and episodes of unequal length."""

    def masks(time):
        exists = torch.arange(3) < torch.tensor([2, 3, 3, 2, 3])[:, None]
        return exists & (torch.arange(3) != (time % 4)[:, None, None])

    def alive(time):
        return time[:, None] < torch.tensor([9, 9, 9, 9, 2])

    def pay(actions, time):
        return (actions[:, 0] * actions[:, 1] - actions[:, 2]), (actions[:, 1] == 2) & (time > 0)

    return Scripted(pay, 5, (2, 3, 3, 2, 3), masks, alive)


@pytest.fixture
def started():
    """Makes a Trainer that has played 1,024 steps, and a sample from its replay."""

    def start(env, seeds=(0,), windows=32, **settings):
        plan = make_plan(env, steps=2000, warmup=960, envs=32, evaluations=0, **settings)
        trainer = Trainer(plan.environment, plan.subteam_indices, plan.config, seeds)
        while trainer.step < 1024:
            trainer.advance()
        draws = torch.from_numpy(Streams([0] * len(seeds), windows, "cpu").uniform())
        draws = draws.view(len(seeds), -1)
        trainer.replay.flush()
        return trainer, trainer.replay.sample(draws)

    return start
