import json

import pytest

import modfact as mf
from modfact.cli import main

TRAIN = ["train", "deadliest_catch", "-p", "boats=2", "--steps", "1e3", "--set", "evaluations=2"]


def test_train_then_evaluate(tmp_path, capsys):
    assert main([*TRAIN, "--mixer", "vdn", "--seed", "3", "--out", str(tmp_path), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    env = mf.make_env("deadliest_catch", boats=2)
    run = mf.train(env, mixer="vdn", steps=1000, evaluations=2, seed=3)
    assert printed["return"] == run.history[-1].mean_return
    rows = (tmp_path / "results.csv").read_text().splitlines()
    assert rows[-1] == f"3,1000,{printed['return']},{run.updates}"

    assert main(["evaluate", str(tmp_path), "--episodes", "20", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["return"] == run.evaluate(20, seed=0)


def test_a_saved_policy_never_chooses_code_to_run(tmp_path, capsys):
    spread = "mpe2:mpe/simple_spread-v4"
    assert main(["train", spread, "--steps", "50", "--reward", "mean", "--out", str(tmp_path)]) == 0
    assert "modfact: note: No graph" in capsys.readouterr().err
    assert main(["evaluate", str(tmp_path)]) == 2
    assert "Name the environment" in capsys.readouterr().err
    found = []
    for rule in [], ["--reward", "sum"]:
        assert main(["evaluate", str(tmp_path), spread, "--episodes", "1", "--json", *rule]) == 0
        found.append(json.loads(capsys.readouterr().out)["return"])
    assert found[1] == pytest.approx(3 * found[0])


@pytest.mark.parametrize(
    ("more", "culprit"),
    [
        (["--mixer", "nope"], "nope"),
        (["--set", "steps=5"], "steps is given twice"),
        (["--set", "gamma"], "KEY=VALUE"),
        (["--subteams", "boat0_crew0;x"], "'x'"),
        (["--graph", "missing.yaml"], "missing.yaml"),
        (["--seed", "-1"], "seed"),
    ],
)
def test_bad_input_is_one_message_and_writes_nothing(tmp_path, capsys, more, culprit):
    assert main([*TRAIN, "--out", str(tmp_path / "out"), *more]) == 2
    message = capsys.readouterr().err
    assert culprit in message
    assert message.count("\n") == 1
    assert not (tmp_path / "out").exists()


def test_list(capsys):
    assert main(["list", "--json"]) == 0
    lists = json.loads(capsys.readouterr().out)
    assert list(lists["mixers"]) == list(mf.mixers.MIXERS)
    assert "boats" in lists["environments"]["deadliest_catch"]
    assert "demo" in lists["experiments"]
