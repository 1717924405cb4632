"""Time BenchMARL's QMIX on one cell of the workload."""

import torch
import workload as w
from benchmarl.algorithms import Qmix, QmixConfig
from benchmarl.environments import TaskClass
from benchmarl.experiment import Experiment, ExperimentConfig
from benchmarl.experiment.callback import Callback
from benchmarl.models import GruConfig, MlpConfig, SequenceModelConfig
from tensordict import TensorDict
from torch import nn
from torchrl.data import Categorical, Composite, Unbounded
from torchrl.envs import EnvBase

CELL = w.Cell.from_arguments()
WATCH = w.Stopwatch(CELL)


class Env(EnvBase):
    """All environments step in one call, which is BenchMARL's fastest kind."""

    def __init__(self, copies):
        super().__init__(batch_size=[copies])
        self.world = w.Firefighting(CELL.agents, copies, noisy=CELL.noisy)
        self.team = (copies, CELL.agents)

        def group(**specs):
            return Composite(agents=Composite(specs, shape=self.team), shape=[copies])

        observations = group(observation=Unbounded((*self.team, self.world.observation_size)))
        observations["state"] = Unbounded((copies, self.world.state_size))
        self.observation_spec = observations
        self.action_spec = group(action=Categorical(2, self.team))
        self.reward_spec = group(reward=Unbounded((*self.team, 1)))
        flag = Categorical(2, (copies, 1), dtype=torch.bool)
        self.done_spec = Composite(done=flag, terminated=flag.clone(), shape=[copies])

    def _frame(self, **members):
        members["observation"] = torch.from_numpy(self.world.observations)
        frame = {
            "agents": TensorDict(members, self.team),
            "state": torch.from_numpy(self.world.state),
            "done": torch.full((*self.batch_size, 1), self.world.time == w.HORIZON),
            "terminated": torch.full((*self.batch_size, 1), False),
        }
        return TensorDict(frame, self.batch_size)

    def _reset(self, tensordict=None, **options):
        self.world.reset()
        return self._frame()

    def _step(self, tensordict):
        reward = torch.from_numpy(self.world.step(tensordict["agents", "action"].numpy()))
        return self._frame(reward=reward[:, None, None].expand(*self.team, 1))

    def _set_seed(self, seed):
        pass


class Task(TaskClass):
    def get_env_fun(self, num_envs, continuous_actions, seed, device):
        return lambda: Env(num_envs)

    def supports_continuous_actions(self):
        return False

    def supports_discrete_actions(self):
        return True

    def max_steps(self, env):
        return w.HORIZON

    def has_render(self, env):
        return False

    def group_map(self, env):
        return {"agents": [f"agent_{i}" for i in range(CELL.agents)]}

    def observation_spec(self, env):
        return Composite(agents=env.full_observation_spec_unbatched["agents"])

    def state_spec(self, env):
        return Composite(state=env.full_observation_spec_unbatched["state"])

    def action_spec(self, env):
        return env.full_action_spec_unbatched

    def info_spec(self, env):
        return None

    def action_mask_spec(self, env):
        return None

    @staticmethod
    def env_name():
        return "firefighting"


class TwoLayerQmix(Qmix):
    """QMIX with the others' two-layer hypernetworks; its own one layer costs more when large."""

    def get_mixer(self, group):
        wrapped = super().get_mixer(group)
        for name in ("hyper_w_1", "hyper_w_final"):
            layer = getattr(wrapped.module, name)
            first = nn.Linear(layer.in_features, w.HYPERNETWORK)
            second = nn.Linear(w.HYPERNETWORK, layer.out_features)
            setattr(wrapped.module, name, nn.Sequential(first, nn.ReLU(), second))
        return wrapped


class TwoLayerQmixConfig(QmixConfig):
    @staticmethod
    def associated_class():
        return TwoLayerQmix


class Timer(Callback):
    def on_batch_collected(self, batch):
        self.experiment.config.off_policy_n_optimizer_steps = WATCH.burst

    def on_train_step(self, batch, group):
        WATCH.updated(self.experiment.total_frames)


def agent_network():
    layers = {"layer_class": nn.Linear, "activation_class": nn.ReLU}
    if not CELL.recurrent:
        return MlpConfig(num_cells=[w.HIDDEN, w.HIDDEN], **layers)
    gru = GruConfig.get_from_yaml()
    gru.hidden_size, gru.mlp_num_cells = w.HIDDEN, []
    first = MlpConfig(num_cells=[], **layers)
    return SequenceModelConfig(model_configs=[first, gru], intermediate_sizes=[w.HIDDEN])


def main():
    torch.set_num_threads(1)
    config = ExperimentConfig.get_from_yaml()
    vars(config).update(
        lr=w.LEARNING_RATE,
        soft_target_update=False,
        hard_target_update_frequency=w.TARGET_EVERY,
        max_n_frames=w.ENVS * w.HORIZON * 10**5,
        off_policy_n_envs_per_worker=w.ENVS,
        off_policy_collected_frames_per_batch=w.ENVS * w.HORIZON,
        off_policy_train_batch_size=w.BATCH_EPISODES * w.HORIZON,
        off_policy_memory_size=w.REPLAY_EPISODES * w.HORIZON,
        evaluation=False,
        render=False,
        loggers=[],
        create_json=False,
    )
    qmix = TwoLayerQmixConfig(mixing_embed_dim=w.EMBEDDING, delay_value=True, loss_function="l2")
    task = Task("firefighting", {})
    Experiment(task, qmix, agent_network(), seed=0, config=config, callbacks=[Timer()]).run()


if __name__ == "__main__":
    main()
