import json

import pytest

from modfact import ModfactError
from modfact.experiments import bundled_experiments, load_experiment
from modfact.experiments.design import make_design

CLEAN = """\
env: {name: deadliest_catch, boats: 2}
steps: 1000
seeds: 2
learning_rate: 0.001
arms:
  no: {mixer: qtran, subteams: auto}
  global: {mixer: qmix, subteams: global}
"""
AS_JSON = {
    "env": {"name": "deadliest_catch", "boats": 2},
    "steps": 1e3,
    "seeds": [0, 1],
    "learning_rate": 0.001,
    "arms": [
        {"name": "no", "mixer": "qtran"},
        {"global": {"mixer": "qmix", "subteams": "global"}},
    ],
}
VARIATIONS = {
    "bom.yaml": "\ufeff" + CLEAN,
    "crlf.yaml": CLEAN.replace("\n", "\r\n"),
    "UPPER.YML": CLEAN.replace("steps", "Steps").replace("arms", "ARMS").replace("qmix", "QMIX"),
    "blank.yaml": "# My study\n\n---\n" + CLEAN.replace("\n", "  \n\n"),
    "numbers.yaml": CLEAN.replace("0.001", "1e-3").replace("1000", "1e3"),
    "grouped.yaml": CLEAN.replace("1000", "1_000").replace("learning_rate", "learning-rate"),
    "named.yaml": CLEAN.replace("name", "Name").replace("env", "Environment"),
    "lists.JSON": json.dumps(AS_JSON),
}


def identity(folder, name, text):
    (folder / name).write_bytes(text.encode())
    return make_design(load_experiment(folder / name)).identity()


@pytest.mark.parametrize("name", VARIATIONS)
def test_a_file_as_people_save_it_means_the_same(tmp_path, name):
    clean = identity(tmp_path, "clean.yaml", CLEAN)
    assert identity(tmp_path, name, VARIATIONS[name]) == clean
    assert list(clean["arms"]) == ["no on deadliest_catch", "global on deadliest_catch"]


@pytest.mark.parametrize(
    ("changes", "culprit"),
    [
        ({"arms": None}, "needs `arms`"),
        ({"stesp": 5}, "Did you mean 'steps'"),
        ({"steps": "1,000"}, "steps must be a whole number"),
        ({"learning_rate": "0,001"}, "learning_rate must be a finite number"),
        ({"seeds": 0}, "seeds"),
        ({"seeds": [1, 1]}, "Two seeds are both 1"),
        ({"seeds": 10**12}, "at most 100,000"),
        ({"seed": 1}, "takes `seeds`"),
        ({"version": 2}, "format version 2"),
        ({"arms": {"a": {"mixer": "qmx"}}}, "Arm 'a' on deadliest_catch: Unknown mixer 'qmx'"),
        ({"arms": ["vdn", "vdn"]}, "Two arms are both 'vdn'"),
        ({"arms": {"a": {}, "b": {"steps": 800}}}, "'a' has steps = 400 but arm 'b' has 800"),
        ({"arms": {"a": {}, "b": {"update_every": 8}}}, "update_every"),
        ({"arms": {"a": {}, "b": {"subteam_rewards": True}}}, "subteam_rewards"),
        ({"arms": {"a": {"reward": "mean"}}}, "`reward` must be the same for every arm"),
        ({"evaluations": 0}, "`evaluations` of at least 1"),
        ({"env": {"name": "deadliest_catch", "boats": [2, 4]}}, "sweep: {boats: [2, 4]}"),
        ({"env": {"name": "deadliest_catch", "Boats": 2}}, "Did you mean 'boats'"),
        ({"env": ["two_step", "two_step"]}, "its own `label`"),
        ({"sweep": {"boats": []}}, "combinations in `sweep`"),
        ({"sweep": {"boats": range(1, 300), "horizon": range(1, 300)}}, "100,000 runs"),
        ({"tune": {"steps": 100}}, "needs a setting to try"),
        ({"tune": {"update_every": [8, 16]}}, "cannot choose update_every"),
        ({"tune": {"mixer": ["vdn"]}}, "Arm 'modular' sets mixer"),
        ({"tune": {"gamma": [0.9], "on": "all"}}, "Choose from: each, first"),
        ({"target": "95%", "sweep": {"fog": [0.1]}}, "no known optimum"),
    ],
)
def test_a_mistake_is_named(tiny, changes, culprit):
    with pytest.raises(ModfactError) as error:
        make_design(load_experiment(tiny | changes))
    assert culprit in str(error.value)


def test_a_sweep_gives_every_combination_its_own_budget_and_target(tiny):
    entries = [
        {"name": "matrix_game", "sweep": {"copies": [1, 3], "game": ["M1"]}, "target": "50%"},
        {"env": "two_step", "label": "steps", "steps": 900, "gamma": 0.5, "target": 7.5},
    ]
    design = make_design(load_experiment(tiny, env=entries))
    labels = ["matrix_game copies=1 game=M1", "matrix_game copies=3 game=M1", "steps"]
    assert [case.label for case in design.cases] == labels
    assert [case.steps for case in design.cases] == [400, 400, 900]
    one = design.cases[0].optimum
    assert [case.target for case in design.cases] == [one / 2, 3 * one / 2, 7.5]
    assert design.cells[-1].plans[0].config.gamma == 0.5


def test_keywords_replace_even_an_environments_own_budget(tiny):
    tiny["env"]["steps"] = 900
    assert load_experiment(tiny, steps=50).cases[0].settings["steps"] == 50


def test_a_name_is_any_text_without_control_characters(tiny):
    name = "Zo\xeb\xa0\U0001f468\u200d\U0001f52c"
    assert list(load_experiment(tiny, arms={name: "vdn"}).arms) == [name]
    with pytest.raises(ModfactError, match="printable"):
        load_experiment(tiny, arms={"\x1b[2J": "vdn"})


def test_envs_is_the_number_of_parallel_environments(tiny):
    assert make_design(load_experiment(tiny, envs=3)).cells[0].plans[0].config.envs == 3


def test_files_are_found_beside_the_experiment(tmp_path):
    (tmp_path / "sea.yaml").write_text("name: matrix_game\ncopies: 2")
    (tmp_path / "study.yaml").write_text("env: sea.yaml\narms: [vdn]")
    (case,) = make_design(load_experiment(tmp_path / "study.yaml")).cases
    assert (case.label, len(case.agents)) == ("sea", 4)


def test_baseline_partitions_keep_the_cap_and_lie_further_off(tiny):
    arms = {name: {"subteams": name} for name in ("auto", "metis", "random", "worst")}
    tiny["env"] |= {"boats": 3, "tangle": 0.5}
    (case,) = make_design(load_experiment(tiny, arms=arms, max_size=3)).cases
    closest, metis, random, worst = (arm.distance for arm in case.arms)
    assert all(max(map(len, arm.subteams)) == 3 for arm in case.arms)
    assert closest["upper"] <= metis["upper"]
    assert closest["upper"] < min(random["lower"], worst["lower"])


@pytest.mark.parametrize("name", bundled_experiments())
def test_bundled_experiments_load_by_name(name):
    assert load_experiment(name).arms
