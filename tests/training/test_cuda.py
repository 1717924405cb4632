"""Training on a real GPU, against the CPU. Without one, only `test_device.py` runs."""

import csv
import dataclasses

import pytest
import torch

import modfact as mf
from modfact.envs import ENVIRONMENTS
from modfact.files import bundled
from modfact.mixers import MIXERS
from modfact.mixers.vdn import VDN
from modfact.training import TrainingFailed, make_plan, train_seeds
from modfact.training.learner import Learner
from modfact.training.model import Model
from modfact.training.trainer import Trainer

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

MOVERS = f"{bundled('envs') / 'movers' / 'movers.py'}:make_env"
OPTIONS = [
    {"recurrent": True, "td_lambda": 0.5, "subteam_rewards": True},
    {"transform": "exp"},
    {"transform": "log", "two_headed": True},
    {"subteams": "global", "mixer_state": "whole", "double_q": False},
]


def assert_updates_agree(trainer, sample, subteams):
    """From equal weights, each of several updates finds the CPU's loss and gradient."""
    config, cpu = dataclasses.replace(trainer.config, device="cuda"), trainer.learner
    gpu = Learner(Model(trainer.environment.spec, subteams, config, trainer.seeds).cuda(), config)
    # The last part is shorter, so it needs a recording of its own.
    for count, part in enumerate(cpu.scaled(sample).split(12), config.target_every - 1):
        gpu.model.load_state_dict(cpu.model.state_dict())
        gpu.lagged.load_state_dict(cpu.lagged.state_dict())
        for learner in cpu, gpu:
            learner.optimiser.mean.zero_()
        loss = gpu.update(part.map(torch.Tensor.cuda), 0.01, count).cpu()
        torch.testing.assert_close(loss, cpu.update(part, 0.01, count), rtol=1e-4, atol=1e-6)
        # Adam's mean now holds a tenth of the gradient.
        wanted, found = cpu.optimiser.mean, gpu.optimiser.mean.cpu()
        assert (found - wanted).norm() < 1e-3 * wanted.norm()
    assert gpu.recording is not None


@pytest.mark.parametrize("mixer", MIXERS)
@pytest.mark.parametrize("recurrent", [False, True])
def test_every_mixer_agrees_with_the_cpu(started, ragged, mixer, recurrent):
    subteams = [["a", "b", "d"], ["c"], ["e"]]
    settings = {"mixer": mixer, "recurrent": recurrent, "subteams": subteams, "td_lambda": 0.5}
    assert_updates_agree(*started(ragged, (0, 1), **settings), [[0, 1, 3], [2], [4]])


@pytest.mark.parametrize("settings", [*OPTIONS, {"share_weights": False}], ids=str)
def test_options_agree_with_the_cpu(started, settings):
    subteams = make_plan("deadliest_catch", **settings).subteam_indices
    assert_updates_agree(*started("deadliest_catch", **settings), subteams)


@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
@pytest.mark.parametrize(
    ("env", "settings"),
    [*((name, {}) for name in ENVIRONMENTS), *(("deadliest_catch", each) for each in OPTIONS)],
    ids=str,
)
def test_steps_and_updates_never_wait(env, settings):
    plan = make_plan(env, steps=4000, envs=32, evaluations=0, device="cuda", **settings)
    trainer = Trainer(plan.environment, plan.subteam_indices, plan.config, [0, 1])
    while not (trainer.updates and all(trainer.learner.scale.settled)) and trainer.step < 2000:
        trainer.advance()
    trainer.calibrate_at, before = torch.inf, trainer.updates
    torch.cuda.set_sync_debug_mode("error")
    try:
        while not trainer.finished:
            trainer.advance()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert trainer.updates > before
    trainer.check()


@pytest.mark.parametrize(("mixer", "earned"), [("vdn", 7), ("qmix", 8)])
def test_the_two_step_game(mixer, earned):
    run = mf.train("two_step", mixer=mixer, subteams="global", steps=30_000, device="cuda")
    assert run.evaluate(10) == earned


def test_seeds_in_one_batch_learn_a_fleet():
    plan = make_plan("deadliest_catch", steps=60_000, evaluations=2, device="cuda")
    shares = [run.evaluate(2000) / plan.environment.optimum for run in train_seeds(plan, range(5))]
    assert sorted(shares)[2] > 0.95


def test_a_users_mixer_may_look_at_values():
    seen = []

    class Looking(VDN):
        def forward(self, rows):
            seen.append(float(rows.chosen.detach().sum()))
            return super().forward(rows)

    run = mf.train("two_step", mixer=Looking, steps=1000, device="cuda")
    assert len(seen) >= run.updates > 0


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("env", ["deadliest_catch", MOVERS], ids=["built-in", "outside"])
def test_pausing_resuming_and_playing_on_the_cpu(tmp_path, env, recurrent):
    settings = {"steps": 1203, "envs": 8, "evaluations": 2, "subteams": "global"}
    settings |= {"device": "cuda", "recurrent": recurrent, "mixer": "vdn"}
    mf.train(env, out=tmp_path, stop_after=650, **settings)
    resumed, unbroken = mf.train(env, out=tmp_path, **settings), mf.train(env, **settings)
    weights = mf.load_policy(tmp_path).agents.state_dict()
    # A GPU adds in no fixed order, so the two differ by rounding.
    torch.testing.assert_close(weights, unbroken.policy.agents.state_dict(), rtol=0, atol=1e-3)
    assert resumed.estimate(8) == pytest.approx(unbroken.estimate(8), rel=0.01)


def test_a_loss_that_is_not_finite_stops_the_run():
    class Exploding(VDN):
        def forward(self, rows):
            return super().forward(rows) * 1e30

    with pytest.raises(TrainingFailed, match="not finite"):
        mf.train("two_step", mixer=Exploding, steps=1000, device="cuda")


def test_a_missing_gpu_is_named():
    with pytest.raises(mf.ModfactError, match="no such GPU"):
        mf.train("two_step", device=f"cuda:{torch.cuda.device_count()}")


def test_a_comparison_runs_in_workers(tmp_path):
    experiment = {"env": "two_step", "steps": 30_000, "seeds": 3, "subteams": "global"}
    experiment |= {"arms": ["vdn", "qmix"], "evaluations": 1, "device": "cuda"}
    mf.compare(experiment, out=tmp_path, progress=False)
    with (tmp_path / "results.csv").open() as file:
        ends = [row for row in csv.DictReader(file) if row["step"] == "30000"]
    assert [float(row["return"]) for row in ends] == [7, 7, 7, 8, 8, 8]
