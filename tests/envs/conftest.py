import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv


class Scripted(ParallelEnv):
    """A parallel environment whose parts are functions of (environment, agent)."""

    def __init__(
        self,
        agents=("a", "b"),
        *,
        space=lambda agent: Box(-9, 9, (2,)),
        actions=lambda agent: Discrete(2),
        see=lambda env, agent: np.float32([env.time, env.luck]),
        pay=lambda env, agent: 1.0,
        ends=lambda env, agent: False,
        info=lambda env, agent: {},
        state=None,
        length=5,
        **attributes,
    ):
        self.possible_agents, self.metadata = list(agents), {}
        self.observation_space, self.action_space = space, actions
        self.see, self.pay, self.ends, self.info, self.length = see, pay, ends, info, length
        self.shown_state, self.played = state, []
        vars(self).update(attributes)

    def reset(self, seed=None, options=None):
        self.rng = np.random.default_rng(seed)
        self.agents, self.time, self.luck = list(self.possible_agents), 0, self.rng.random()
        return self.each(self.see), self.each(self.info)

    def step(self, actions):
        assert list(actions) == self.agents
        self.actions, self.time, self.luck = actions, self.time + 1, self.rng.random()
        self.played.append(actions)
        ended, late = self.each(self.ends), dict.fromkeys(self.agents, self.time >= self.length)
        result = self.each(self.see), self.each(self.pay), ended, late, self.each(self.info)
        self.agents = [agent for agent in self.agents if not (ended[agent] or late[agent])]
        return result

    def state(self):
        return self.shown_state(self) if self.shown_state else super().state()

    def each(self, part):
        return {agent: part(self, agent) for agent in self.agents}


@pytest.fixture
def scripted():
    """Gives a function that makes a `Scripted` environment with these parts."""
    return lambda *args, **parts: lambda: Scripted(*args, **parts)


@pytest.fixture
def mean_return():
    """Gives the mean return of `policy(frame, time)`, and its standard error."""

    def play(env, policy=None, episodes=20_000, gamma=1.0):
        batch = env.start([0], episodes)
        frame, total = batch.reset(), torch.zeros(episodes, dtype=torch.float64)
        running, counts = torch.ones(episodes, dtype=torch.bool), env.spec.action_counts
        generator = torch.Generator().manual_seed(1)
        for time in range(env.spec.horizon):
            draws = torch.rand(episodes, len(counts), generator=generator)
            actions = policy(frame, time) if policy else (draws * torch.tensor(counts)).long()
            step = batch.step(actions.expand(episodes, -1))
            total += step.reward * running * gamma**time
            frame, running = step.frame, running & ~(step.terminated | step.truncated)
        assert not running.any()
        return float(total.mean()), float(total.std()) / episodes**0.5

    return play
