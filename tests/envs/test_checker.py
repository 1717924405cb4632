import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from gymnasium.spaces import Box, Text

import modfact as mf
from modfact.cli import main
from modfact.files import bundled

SHARED = np.random.default_rng(0)


@pytest.mark.parametrize(
    ("parts", "problem"),
    [
        ({"actions": lambda _: Box(0, 1)}, "'a'.*continuous"),
        ({"space": lambda _: Text(3)}, "'a'.*not supported"),
        ({"see": lambda *_: np.zeros(3)}, "'a'.*has 3 numbers"),
        ({"see": lambda env, _: np.float32([env.time * 3, 0])}, "holds 12 where .* -9 to 9"),
        ({"see": lambda env, _: [np.nan if env.time == 4 else 0, 0]}, "step 4.*'a' is not finite"),
        ({"see": lambda *_: SHARED.random(2)}, "differ in observations after 0 steps.*seed"),
        ({"pay": lambda *_: SHARED.random()}, "differ in rewards after 1 steps"),
        ({"pay": lambda *_: np.inf}, "reward of 'a' is not finite"),
        ({"pay": lambda env, _: env.prize}, "AttributeError.*prize.*test_checker.py"),
        ({"info": lambda *_: {"action_mask": [0, 0]}}, "no legal action"),
        ({"info": lambda *_: {"action_mask": [1, 1, 1]}}, "each of its 2 actions"),
        ({"state": lambda env: env.world}, r"state\(\) raised AttributeError"),
        ({"state": lambda _: [0], "state_space": Box(0, 1, (2,))}, r"state\(\) has 1 numbers"),
        ({"state": lambda _: [2], "state_space": Box(0, 1)}, "state is outside its space"),
        ({"state": lambda env: np.zeros(1 + env.time)}, "state has 2 numbers"),
        ({"reset": lambda: None}, "unexpected keyword argument 'seed'"),
    ],
)
def test_each_fault_is_reported_once(scripted, parts, problem):
    report = mf.check_env(scripted(**parts), steps=30)
    assert len(report.problems) == 1
    assert re.search(problem, str(report))


def test_a_global_generator_is_found_even_if_reset_seeds_it(scripted):
    class Global(type(scripted()())):
        def reset(self, seed=None, options=None):
            result = super().reset(seed)
            Global.rng = vars(self).pop("rng")
            return result

    assert "differ in observations after 1 steps" in str(mf.check_env(Global, steps=10))


def test_an_array_that_copies_share_is_found(scripted):
    buffer = np.zeros(2, np.float32)
    make = scripted(see=lambda env, agent: buffer.fill(env.luck) or buffer)
    assert "share nothing between copies" in str(mf.check_env(make, steps=10))


def test_several_faults_are_reported_together(scripted):
    report = mf.check_env(scripted(see=lambda *_: 20 + SHARED.random(2), pay=lambda *_: np.nan))
    assert len(report.problems) == 3


@pytest.mark.parametrize(
    ("parts", "note"),
    [
        ({}, "no usable state"),
        ({}, "set reward to 'shared'"),
        ({"length": 99, "see": lambda *_: [0, 0]}, "No episode ended in 30 steps"),
        ({"ends": lambda env, _: env.time == 3, "max_cycles": 3}, "time_limit to 'truncation'"),
        ({"ends": lambda env, agent: agent == "a"}, "absent for part"),
        ({"max_cycles": 3}, "still running after 4 steps"),
    ],
)
def test_choices_are_notes(scripted, parts, note):
    report = mf.check_env(scripted(**parts), steps=30)
    assert report.ok
    assert note in str(report)


@pytest.mark.parametrize(
    ("arguments", "status", "text"),
    [
        ("deadliest_catch -p boats=2 --param crew=2 --steps 30", 0, "4 agents with 3 actions"),
        ("mpe2:mpe/simple_spread-v4 -p continuous_actions=true", 2, "continuous"),
        ("two_step -p noise", 2, "KEY=VALUE"),
        ("two_step -p noise=1 -p noise=2", 2, "already given"),
        ("two_step --reward most", 2, "Unknown reward rule"),
    ],
)
def test_the_command(capsys, arguments, status, text):
    assert main(["check-env", *arguments.split()]) == status
    assert text in capsys.readouterr()[bool(status)]


def test_the_tutorial_runs_as_it_is_written(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs" / "own-environment.md").read_text()
    shutil.copytree(bundled("envs") / "movers", tmp_path / "movers")
    monkeypatch.chdir(tmp_path / "movers")
    monkeypatch.syspath_prepend(tmp_path / "movers")
    names, blocks = {}, re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)
    for kind, text in blocks:
        if kind == "sh":
            for line in text.splitlines():
                assert main(shlex.split(line, comments=True)[1:]) == 0
        elif kind == "python":
            exec(text, names)
        elif kind == "text":
            assert text in capsys.readouterr().out
        else:
            assert text in Path("graph.yaml").read_text()
    assert {kind for kind, _ in blocks} == {"sh", "python", "text", "yaml"}
    assert names["run"].partition.subteams == tuple(names["make_env"]().pairs)
    assert names["run"].evaluate(300) == pytest.approx(104, abs=2)
