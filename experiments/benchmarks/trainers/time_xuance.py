"""Time XuanCe's QMIX on one cell of the workload."""

from argparse import Namespace
from pathlib import Path

import numpy as np
import torch
import workload as w
import xuance
import yaml
from gymnasium.spaces import Box, Discrete
from xuance.environment import REGISTRY_MULTI_AGENT_ENV, RawMultiAgentEnv, make_envs
from xuance.torch.agents import QMIX_Agents

CELL = w.Cell.from_arguments()
WATCH = w.Stopwatch(CELL)


class Env(RawMultiAgentEnv):
    """One environment. All that never changes is built once."""

    def __init__(self, config):
        super().__init__()
        self.world = w.Firefighting(CELL.agents, 1, noisy=CELL.noisy, seed=config.env_seed)
        self.agents = [f"agent_{i}" for i in range(CELL.agents)]
        self.num_agents, self.max_episode_steps = CELL.agents, w.HORIZON
        self.state_space = Box(0, 1, (self.world.state_size,))
        sight = Box(-np.inf, np.inf, (self.world.observation_size,))
        self.observation_space = dict.fromkeys(self.agents, sight)
        self.action_space = dict.fromkeys(self.agents, Discrete(2))
        self.ended = dict.fromkeys(self.agents, False)
        self.alive, self.allowed = super().agent_mask(), super().avail_actions()

    def agent_mask(self):
        return self.alive

    def avail_actions(self):
        return self.allowed

    def state(self):
        return self.world.state[0]

    def _observations(self):
        return dict(zip(self.agents, self.world.observations[0], strict=True))

    def reset(self, **options):
        self.world.reset()
        return self._observations(), {}

    def step(self, actions):
        (reward,) = self.world.step(np.fromiter(actions.values(), int)[None]).tolist()
        rewards = dict.fromkeys(self.agents, reward)
        return self._observations(), rewards, self.ended, self.world.time == w.HORIZON, {}

    def render(self, *args, **options):
        pass

    def close(self):
        pass


class Timed(QMIX_Agents):
    def train_epochs(self, n_epochs=1):
        for _ in range(WATCH.burst):
            info = super().train_epochs(1)
            WATCH.updated(self.current_step)
        return info

    def log_infos(self, info, x_index):
        pass


def main():
    torch.set_num_threads(1)
    REGISTRY_MULTI_AGENT_ENV["firefighting"] = Env
    settings = {}
    for name in ("basic.yaml", "qmix/mpe/simple_spread_v3.yaml"):
        settings |= yaml.safe_load((Path(xuance.__file__).parent / "configs" / name).read_text())
    # With recurrent agents its replay counts episodes, and otherwise steps.
    unit = 1 if CELL.recurrent else w.HORIZON
    settings.update(
        env_name="firefighting",
        render=False,
        use_parameter_sharing=True,
        use_rnn=CELL.recurrent,
        representation="Basic_RNN" if CELL.recurrent else "Basic_MLP",
        representation_hidden_size=[w.HIDDEN],
        fc_hidden_sizes=[w.HIDDEN],
        recurrent_hidden_size=w.HIDDEN,
        q_hidden_size=[] if CELL.recurrent else [w.HIDDEN],
        hidden_dim_mixing_net=w.EMBEDDING,
        hidden_dim_hyper_net=w.HYPERNETWORK,
        parallels=w.ENVS,
        buffer_size=w.REPLAY_EPISODES * unit,
        batch_size=w.BATCH_EPISODES * unit,
        learning_rate=w.LEARNING_RATE,
        start_training=w.BATCH_EPISODES * w.HORIZON,
        training_frequency=w.ENVS * w.HORIZON,
        sync_frequency=w.TARGET_EVERY,
    )
    config = Namespace(**settings)
    Timed(config, make_envs(config)).train(10**6)


if __name__ == "__main__":
    main()
