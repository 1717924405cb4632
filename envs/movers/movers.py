"""An example of your own environment. It uses PettingZoo alone, and nothing from modfact.

Pairs of movers empty a van. In each step a pair is handed a box or a piano, and each mover rests,
carries or lifts. Carrying a box earns 1. A piano earns 5 if both lift it, and costs 2 if only one
does. Neighbouring pairs share a staircase, where two carriers lose 0.2 by getting in the way.
"""

import numpy as np
from gymnasium.spaces import Discrete
from pettingzoo import ParallelEnv

REST, CARRY, LIFT = range(3)
BOX, PIANO = range(2)


class Movers(ParallelEnv):
    def __init__(self, pairs=3, max_cycles=10):
        self.metadata = {"name": "movers"}
        self.max_cycles = max_cycles
        self.pairs = [(f"front_{i}", f"back_{i}") for i in range(pairs)]
        self.possible_agents = [mover for pair in self.pairs for mover in pair]
        self.observation_spaces = {mover: Discrete(2) for mover in self.possible_agents}
        self.action_spaces = {mover: Discrete(3) for mover in self.possible_agents}
        self.rng = np.random.default_rng()

    def observation_space(self, agent):
        return self.observation_spaces[agent]

    def action_space(self, agent):
        return self.action_spaces[agent]

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.rng = np.random.default_rng(seed)
        self.agents, self.steps = list(self.possible_agents), 0
        return self._hand_out(), {mover: {} for mover in self.agents}

    def step(self, actions):
        rewards = {}
        for pair, load in zip(self.pairs, self.loads, strict=True):
            lifters = sum(actions[mover] == LIFT for mover in pair)
            for mover in pair:
                if load == BOX:
                    rewards[mover] = float(actions[mover] == CARRY)
                else:
                    rewards[mover] = (0.0, -1.0, 2.5)[lifters]
        for (_, back), (front, _) in zip(self.pairs, self.pairs[1:], strict=False):
            if actions[back] == actions[front] == CARRY:
                rewards[back] -= 0.2

        self.steps += 1
        out_of_time = self.steps >= self.max_cycles
        terminations = dict.fromkeys(self.agents, False)
        truncations = dict.fromkeys(self.agents, out_of_time)
        infos = {mover: {} for mover in self.agents}
        if out_of_time:
            self.agents = []
        return self._hand_out(), rewards, terminations, truncations, infos

    def _hand_out(self):
        self.loads = self.rng.integers(2, size=len(self.pairs)).tolist()
        return {mover: self.loads[i] for i, pair in enumerate(self.pairs) for mover in pair}


def make_env(pairs=3):
    return Movers(pairs)
