"""Repeating, pausing and resuming runs, and what happens when one fails."""

import os
import shutil
import subprocess
import sys

import pytest
import torch
from filelock import FileLock

import modfact as mf
from modfact.training import TrainingFailed, storage

SHORT = {"steps": 1203, "envs": 8, "evaluations": 4, "eval_episodes": 8}


def assert_same(run, other):
    assert run.policy.to_bytes() == other.policy.to_bytes()
    assert [point[:3] for point in run.history] == [point[:3] for point in other.history]


@pytest.mark.parametrize(
    "settings", [{}, {"recurrent": True, "buffer_size": 300, "target_every": 7}], ids=str
)
@pytest.mark.parametrize("pause", [50, 650])
def test_a_moved_folder_resumes_to_identical_weights(tmp_path, settings, pause):
    settings = SHORT | settings
    paused = mf.train("deadliest_catch", out=tmp_path / "a", stop_after=pause, **settings)
    assert pause <= paused.steps < pause + 8
    shutil.move(tmp_path / "a", tmp_path / "b")
    taken = []
    resumed = mf.train("deadliest_catch", out=tmp_path / "b", on_progress=taken.append, **settings)
    assert taken[0] == paused.steps + 8
    assert_same(resumed, mf.train("deadliest_catch", **settings))


def test_a_finished_run_is_read_back_without_training(tmp_path):
    first = mf.train("deadliest_catch", out=tmp_path, **SHORT)
    files = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert_same(mf.train("deadliest_catch", out=tmp_path, on_progress=pytest.fail, **SHORT), first)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files


def test_evaluation_does_not_disturb_training():
    runs = [mf.train("deadliest_catch", **SHORT | {"evaluations": count}) for count in (0, 7)]
    assert runs[0].policy.to_bytes() == runs[1].policy.to_bytes()


def test_a_fresh_process_gives_the_same_trace(tmp_path):
    script = f"import modfact as mf; mf.train('tangled_fleet', out={str(tmp_path)!r}, **{SHORT})"
    subprocess.run(
        [sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": "7"}, check=True
    )
    saved = mf.train("tangled_fleet", out=tmp_path, on_progress=pytest.fail, **SHORT)
    assert_same(mf.train("tangled_fleet", **SHORT), saved)
    assert mf.train("tangled_fleet", seed=1, **SHORT).policy.to_bytes() != saved.policy.to_bytes()


def test_training_leaves_torchs_settings_and_random_state_alone():
    threads, state = torch.get_num_threads(), torch.get_rng_state()
    mf.train("deadliest_catch", **SHORT).evaluate(2)
    assert torch.get_num_threads() == threads
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("change", "culprit"), [({"subteams": "global"}, "subteams"), ({"seed": 1}, "seed was 0")]
)
def test_other_settings_are_refused(tmp_path, change, culprit):
    mf.train("deadliest_catch", out=tmp_path, stop_after=100, **SHORT)
    with pytest.raises(mf.ModfactError, match=culprit):
        mf.train("deadliest_catch", out=tmp_path, **SHORT | change)


def test_a_folder_in_use_or_with_other_files_is_refused(tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(mf.ModfactError, match="Another process"):
        mf.train("two_step", out=tmp_path)
    (tmp_path / "results.csv").write_text("mine")
    with pytest.raises(mf.ModfactError, match=r"results\.csv"):
        mf.train("two_step", out=tmp_path)
    assert (tmp_path / "results.csv").read_text() == "mine"


def test_a_damaged_checkpoint_is_named(tmp_path):
    mf.train("two_step", out=tmp_path, stop_after=100, **SHORT)
    path = tmp_path / "checkpoint.safetensors"
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(mf.ModfactError, match=r"checkpoint\.safetensors.*damaged"):
        mf.train("two_step", out=tmp_path, **SHORT)


def test_a_nan_reward_stops_the_run_and_keeps_its_checkpoint(tmp_path, scripted):
    calls = iter(range(10**6))
    env = scripted(lambda actions, time: (torch.nan if next(calls) == 70 else time, False), 1)
    with pytest.raises(TrainingFailed, match="A reward in the environments' step 69") as failure:
        mf.train(env, subteams="global", out=tmp_path, **SHORT)
    tensors, data = storage.load(tmp_path / "checkpoint.safetensors", "checkpoint")
    assert data["step"] == failure.value.history[-1].step == 304
    assert all(each.isfinite().all() for name, each in tensors.items() if "model" in name)


def test_a_loss_that_explodes_stops_the_run():
    class Exploding(mf.mixers.Mixer):
        def forward(self, rows):
            return rows.chosen.sum(-1) * 1e30

    with pytest.raises(TrainingFailed, match="The loss at update 1 is not finite"):
        mf.train("two_step", mixer=Exploding, **SHORT)


def test_a_live_agent_without_a_legal_action_is_named(scripted):
    def masks(time):
        return (time[:, None] != torch.tensor([-1, 2]))[..., None].expand(-1, -1, 2)

    env = scripted(lambda actions, time: (0, False), 5, masks=masks)
    with pytest.raises(TrainingFailed, match=r"Agent 'b' has no legal action .* step 2"):
        mf.train(env, subteams="global", steps=100, evaluations=0)


def test_a_replay_that_cannot_fit_is_refused(tmp_path):
    env = mf.make_env("deadliest_catch", boats=100)
    with pytest.raises(mf.ModfactError, match=r"needs [\d,.]+ GB.*buffer_size"):
        mf.train(env, steps=10**10, buffer_size=10**10, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
