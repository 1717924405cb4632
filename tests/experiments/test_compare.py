import errno
import json
import math
import subprocess
import sys
from pathlib import Path

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import modfact as mf
from modfact import training
from modfact.cli import main
from modfact.envs.matrix_game import MatrixGame
from modfact.envs.streams import derive_seed
from modfact.experiments import load_results, store
from modfact.training import run as training_run

ROOT = Path(__file__).parents[2]


def compare(experiment, out=None, **changes):
    return mf.compare(experiment, out, workers=1, progress=False, **changes)


@pytest.fixture
def trained(monkeypatch):
    """The seeds of each batch that is trained."""
    calls, train_seeds = [], training.train_seeds

    def watched(plan, seeds, **options):
        calls.append(seeds)
        return train_seeds(plan, seeds, **options)

    monkeypatch.setattr(training, "train_seeds", watched)
    return calls


def test_the_command_prints_a_table_and_writes_rows_curves_and_policies(tiny, tmp_path, capsys):
    (tmp_path / "tiny.json").write_text(json.dumps(tiny))
    out = tmp_path / "out"
    assert main(["compare", str(tmp_path / "tiny.json"), "--out", str(out), "--workers", "1"]) == 0
    printed = capsys.readouterr().out
    assert "modular: 2 subteams of 3, distance 0 (exact)" in printed
    assert str(out / "curves.png") in printed
    assert (out / "curves.png").read_bytes().startswith(b"\x89PNG")
    header, *lines = (out / "results.csv").read_text().splitlines()
    assert header.startswith("arm,seed,step,return,")
    assert [line.split(",")[:3] for line in lines] == [
        [arm, seed, step] for arm in tiny["arms"] for seed in "01" for step in ("0", "200", "400")
    ]
    trial = load_results(out).cases[0].arms[0].trials[1]
    assert trial.record["settings"]["gamma"] is not None
    assert trial.record["distance"]["upper"] == 0
    assert trial.record["versions"]["modfact"] == mf.__version__
    assert trial.record["partition"][1] == ["boat1_crew0", "boat1_crew1", "boat1_crew2"]
    (policy,) = out.glob("runs/*/modular/seed-1.safetensors")
    again = mf.load_policy(policy).evaluate(tiny["env"], 16, derive_seed(1, "evaluation"))
    assert again == pytest.approx(trial.history[-1].mean_return)


def test_arms_get_equal_steps_and_updates_however_many_environments(tiny):
    arms = {
        f"{subteams} {envs}": {"subteams": subteams, "envs": envs}
        for subteams in ("auto", "global")
        for envs in (1, 8)
    }
    rows = compare(tiny, arms=arms, seeds=1, steps=203, warmup=43).summary()
    assert [(row["steps"], row["updates"]) for row in rows] == [(203, 5)] * 4


def test_evaluation_does_not_disturb_training(tiny):
    rarely, often = (compare(tiny, evaluations=n, seeds=1).rows() for n in (1, 8))
    assert len(rarely) < len(often)
    assert all(row in often for row in rarely)


def test_tuning_gives_each_arm_the_same_runs_on_other_seeds(tiny, tmp_path, trained):
    game = {"name": "matrix_game", "payoff": [[0, 0, 0], [0, 1, 2], [0, 2, 4]], "shuffle": True}
    results = compare(
        tiny,
        tmp_path,
        env=game | {"sweep": {"copies": [2, 3]}},
        arms=["vdn", "qmix"],
        update_every=8,
        tune={"learning_rate": [0, 0.02], "seeds": 2, "steps": 300, "on": "first"},
    )
    assert trained == [[1_000_000, 1_000_001]] * 4 + [[0, 1]] * 4
    assert [(row["arm"], row["steps"], row["chosen"]) for row in results.tuning] == [
        (arm, 300, chosen) for arm in ("vdn", "qmix") for chosen in (False, True)
    ]
    rates = {trial.record["settings"]["learning_rate"] for _, _, trial in results.trials()}
    assert rates == {0.02}


def test_running_again_trains_only_what_is_missing(tiny, tmp_path, trained):
    rows = compare(tiny, tmp_path).rows()
    assert trained == [[0, 1], [0, 1]]
    next(tmp_path.glob("runs/*/global/seed-1.json")).write_text('{"version": 1, "sta')
    assert [row["status"] for row in load_results(tmp_path).problems()] == ["missing"]
    assert compare(tiny, tmp_path, target=3).rows() == rows
    assert len(trained) == 3
    assert not list(tmp_path.rglob("*.checkpoint"))


def test_other_settings_another_process_and_other_files_are_refused(tiny, tmp_path):
    tiny |= {"arms": ["vdn"], "seeds": 1}
    compare(tiny, tmp_path / "out")
    before = (tmp_path / "out/results.csv").read_bytes()
    with pytest.raises(mf.ModfactError, match=r"gamma was .* and is now 0.5"):
        compare(tiny, tmp_path / "out", gamma=0.5)
    settings = json.loads((tmp_path / "out/settings.json").read_text())["settings"]
    held = training.claim_folder(tmp_path / "out", settings)
    with held, pytest.raises(mf.ModfactError, match="Another process"):
        compare(tiny, tmp_path / "out")
    with pytest.raises(mf.ModfactError, match="already holds other files"):
        compare(tiny, tmp_path)
    assert (tmp_path / "out/results.csv").read_bytes() == before


def test_a_replay_that_cannot_fit_is_refused_before_anything_is_written(tiny, tmp_path):
    with pytest.raises(mf.ModfactError, match="replay buffer needs"):
        compare(tiny, tmp_path / "out", steps=10**12, buffer_size=10**12)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("stop", [KeyboardInterrupt(), OSError(errno.ENOSPC, "full")])
def test_ctrl_c_and_a_full_disk_lose_no_finished_run(tiny, tmp_path, monkeypatch, trained, stop):
    expected = compare(tiny).rows()
    save_trial = store.save_trial

    def failing(folder, trial, policy):
        if folder.name == "global":
            raise stop
        save_trial(folder, trial, policy)

    with monkeypatch.context() as patch:
        patch.setattr(store, "save_trial", failing)
        with pytest.raises(type(stop)):
            compare(tiny, tmp_path)
    assert [row["finished"] for row in load_results(tmp_path).summary()] == [2, 0]
    trained.clear()
    assert compare(tiny, tmp_path).rows() == expected
    assert trained == [[0, 1]]


class Poisoned(MatrixGame):
    """Pays seed 1 a NaN at its 60th step."""

    def start(self, seeds, copies, *args, **options):
        batch = super().start(seeds, copies, *args, **options)
        victim, step, taken = derive_seed(1, "training"), batch.step, iter(range(10**6))

        def poisoned(actions):
            result = step(actions)
            if victim in seeds and next(taken) == 60:
                result.reward[seeds.index(victim) * copies] = math.nan
            return result

        batch.step = poisoned
        return batch


def test_a_failed_seed_is_shown_with_its_cause_and_spares_the_others(
    tiny, tmp_path, monkeypatch, trained
):
    monkeypatch.setattr(training_run, "CHECKPOINT_SECONDS", 0)
    tiny |= {"env": Poisoned(), "arms": ["vdn"], "seeds": 3, "envs": 4}
    results = compare(tiny, tmp_path)
    (problem,) = results.problems()
    assert (problem["seed"], problem["status"], problem["last_step"]) == (1, "failed", 200)
    assert "A reward" in problem["cause"]
    assert problem["cause"] in repr(results)
    assert ",failed" in (tmp_path / "results.csv").read_text()
    assert [path.name for path in tmp_path.rglob("*.checkpoint")] == ["seed-1.checkpoint"]
    trained.clear()
    assert compare(tiny, tmp_path).problems() == [problem]
    assert trained == []


def test_a_crash_is_shown_and_tried_again(tiny, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(MatrixGame, "advance", lambda *args: 1 / 0)
        problems = compare(tiny, tmp_path, env="matrix_game").problems()
    assert [row["cause"] for row in problems] == ["ZeroDivisionError: division by zero"] * 4
    assert compare(tiny, tmp_path, env="matrix_game").problems() == []


def test_tensorboard_holds_each_curve_once(tiny, tmp_path):
    for _ in range(2):
        results = compare(tiny, tmp_path, arms=["vdn"], seeds=1, tensorboard=True)
    (folder,) = tmp_path.glob("tensorboard/**/seed-0")
    events = EventAccumulator(str(folder)).Reload().Scalars("return")
    assert [event.step for event in events] == [0, 200, 400]
    assert [e.value for e in events] == pytest.approx([row["return"] for row in results.rows()])


SCRIPT = """
import json, os, sys
import modfact as mf
from modfact.envs.deadliest_catch import DeadliestCatch

class Fatal(DeadliestCatch):
    def advance(self, *args):
        if not os.path.exists("died"):
            open("died", "w").close()
            os._exit(9)
        print("chatter", end="")
        return super().advance(*args)

experiment = json.loads(sys.argv[1]) | {"env": Fatal(boats=2, horizon=5)}
print(json.dumps(mf.compare(experiment, workers=2).rows()))
"""


def test_a_script_needs_no_main_guard_and_outlives_a_worker(tiny, tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, "script.py", json.dumps(tiny)]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "died").exists()
    assert json.loads(done.stdout) == compare(tiny).rows()


def test_a_killed_comparison_gives_the_same_rows():
    command = [sys.executable, ROOT / "experiments/benchmarks/kill_and_resume.py", "--kills", "3"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert "The same rows and policies 3 times of 3." in done.stdout, done.stdout + done.stderr
