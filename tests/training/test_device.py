"""The path that a GPU takes, on torch's `meta` device.

A meta tensor has no values. Mixing one with a CPU tensor fails, and so does anything that would
make the host wait for a GPU, such as `.item()` or `if tensor`.
"""

import pytest
import torch

from modfact.envs import ENVIRONMENTS
from modfact.mixers import MIXERS
from modfact.training import make_plan
from modfact.training.trainer import Trainer

CASES = [
    *((name, {}) for name in ENVIRONMENTS),
    *(("deadliest_catch", {"mixer": name}) for name in MIXERS),
    ("deadliest_catch", {"recurrent": True, "td_lambda": 0.5, "subteam_rewards": True}),
    ({"name": "deadliest_catch", "boats": 64}, {"batch_size": 8}),  # A packed replay.
    ("two_step", {"transform": "exp", "two_headed": True}),
]


@pytest.mark.parametrize(("env", "settings"), CASES, ids=str)
def test_playing_and_updating_stay_on_the_device(monkeypatch, env, settings):
    def start_stream(self, seed, device):
        self.generator, self.device = None, device

    monkeypatch.setattr("modfact.envs.streams._Stream.__init__", start_stream)
    plan = make_plan(env, steps=80, envs=32, warmup=48, evaluations=0, **settings)
    object.__setattr__(plan.config, "device", "meta")
    trainer = Trainer(plan.environment, plan.subteam_indices, plan.config, [0, 1])
    # Learning the rewards' scale reads values, once.
    trainer.calibrate_at = torch.inf
    while not trainer.finished:
        trainer.advance()
    assert trainer.updates == 1
    assert trainer.loss.is_meta


@pytest.mark.parametrize(("boats", "together"), [(4, 10), (16, 10), (64, 1)])
def test_only_small_teams_share_a_batch_on_a_gpu(boats, together):
    plan = make_plan({"name": "deadliest_catch", "boats": boats}, device="cuda")
    assert plan.seeds_per_batch == together
