import functools
import os
import pickle
import sys
import threading

import gymnasium
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Discrete, Tuple
from pettingzoo.utils import parallel_to_aec

import modfact as mf
from modfact.envs import as_environment
from modfact.files import bundled

MOVERS = f"{bundled('envs') / 'movers' / 'movers.py'}"
FORAGING = "lbforaging:Foraging-5x5-3p-2f-v3"


def episode(source, **options):
    env = as_environment(source, **options)
    batch = env.start([0], 1, agent_rewards=True)
    batch.reset()
    steps = []
    while not steps or not (steps[-1].terminated or steps[-1].truncated):
        steps.append(batch.step(torch.zeros(1, len(env.spec.agents), dtype=int)))
        assert steps[-1].agent_rewards.sum() == pytest.approx(steps[-1].reward.item())
    return steps


def last(env, agent):
    return env.time == 5


@pytest.mark.parametrize(
    ("parts", "options", "length", "terminated"),
    [
        ({}, {}, 5, False),
        ({"ends": last}, {}, 5, True),
        ({"ends": lambda env, agent: agent == "a" and env.time == 5}, {}, 5, False),
        ({}, {"time_limit": "termination"}, 5, True),
        ({"ends": last, "max_cycles": 5}, {"time_limit": "truncation"}, 5, False),
        ({"ends": last, "max_cycles": 6}, {"time_limit": "truncation"}, 5, True),
        ({"ends": last}, {"time_limit": "truncation", "max_episode_steps": 5}, 5, False),
        ({"ends": last}, {"max_episode_steps": 5}, 5, True),
        ({}, {"max_episode_steps": 3}, 3, False),
        ({}, {"max_episode_steps": 3, "time_limit": "termination"}, 3, True),
    ],
)
def test_how_an_episode_ends(scripted, parts, options, length, terminated):
    steps = episode(scripted(**parts), **options)
    assert (len(steps), steps[-1].terminated, steps[-1].truncated) == (
        length,
        terminated,
        not terminated,
    )
    assert steps[-1].frame.observations[0, 1, 0] == length


def test_an_endless_episode_is_cut_with_a_warning(scripted, monkeypatch):
    monkeypatch.setattr("modfact.envs.episodes.LONGEST_EPISODE", 30)
    with pytest.warns(UserWarning, match="Set max_episode_steps"):
        assert len(episode(scripted(length=np.inf))) == 30


@pytest.mark.parametrize(("rule", "expected"), [("sum", [9, 3]), ("mean", [3, 1.5])])
def test_a_mean_is_over_the_agents_that_acted(scripted, rule, expected):
    pay = {"a": 1, "b": np.float32(2), "c": np.array([6.0])}
    make = scripted("abc", pay=lambda env, agent: pay[agent], ends=lambda env, agent: agent == "c")
    assert [step.reward.item() for step in episode(make, reward=rule)[:2]] == expected


def test_an_agent_may_join_late(scripted):
    class Late(type(scripted()())):
        def reset(self, seed=None, options=None):
            super().reset(seed)
            self.agents = ["a"]
            return self.each(self.see), {}

        def step(self, actions):
            _, *rest = super().step(actions)
            self.agents += ["b"] * (self.time == 2)
            return self.each(self.see), *rest

    assert [step.frame.alive[0, 1].item() for step in episode(Late)] == [0, 1, 1, 1, 1]


def test_a_mask_may_first_appear_in_a_later_step(scripted):
    make = scripted(info=lambda env, agent: {"action_mask": [1, 0]} if env.time == 2 else {})
    assert [step.frame.available.all().item() for step in episode(make)] == [1, 0, 1, 1, 1]


def test_an_array_that_the_environment_reuses_is_copied(scripted):
    buffer = np.zeros(2, np.float32)
    steps = episode(scripted(see=lambda env, agent: buffer.fill(env.time) or buffer))
    assert [step.frame.observations[0, 0, 0] for step in steps] == [1, 2, 3, 4, 5]


def test_the_state_is_read_by_its_space(scripted):
    make = scripted(state=lambda env: [[env.time]], state_space=Box(0, 5, (1, 1), int))
    assert episode(make)[2].frame.state.equal(torch.tensor([[3]], dtype=torch.uint8))
    assert as_environment(make).describe()["state"] == "state()"


@pytest.mark.parametrize(
    ("parts", "options", "message"),
    [
        ({"pay": lambda env, agent: "no"}, {}, "step 1 .* reward of 'a' must be one number"),
        ({"pay": lambda env, agent: 1 / (3 - env.time)}, {}, "step 3 .*ZeroDiv.*test_adapters.py"),
        ({"pay": lambda env, agent: ord(agent)}, {"reward": "shared"}, "from 97 to 98"),
        ({"info": lambda *_: {"action_mask": [1]}}, {}, "'a' has the action mask"),
        ({"info": lambda *_: {"action_mask": [0, -1e9]}}, {}, "needs a 0 or 1"),
        ({"state": lambda env: [np.nan if env.time == 2 else 0]}, {}, "step 2 .*state is not fin"),
        ({"actions": lambda _: Box(0, 1)}, {}, "'a'.* is continuous"),
        ({"agents": "aa"}, {}, "each agent once"),
        ({"reset": lambda seed: {"a": 0, "b": 0}}, {}, r"reset\(\) must return"),
        ({"step": lambda actions: ({},) * 4}, {}, r"step\(\) must return"),
        ({"metadata": {"modfact": {"role": {}}}}, {}, "Did you mean 'roles'"),
        ({}, {"reward": "total"}, "Unknown reward rule 'total'"),
        ({}, {"time_limit": "truncation"}, "Set max_episode_steps"),
        ({}, {"max_episode_steps": 0}, "max_episode_steps must be at least 1"),
    ],
)
def test_faults_are_named(scripted, parts, options, message):
    with pytest.raises(mf.ModfactError, match=message):
        episode(scripted(**parts), **options)


class Pair(gymnasium.Env):
    observation_space = Tuple([Discrete(4), Box(0, 3, (1,), int)])
    action_space = Tuple([Discrete(2), Discrete(3)])

    def __init__(self, reward=(1, 2)):
        self.reward = reward

    def reset(self, seed=None, options=None):
        self.time = 0
        return (0, [0]), {"action_mask": ([0, 1], [0, 0, 1])}

    def step(self, actions):
        assert self.action_space.contains(actions)
        self.time += 1
        return (self.time, [self.time]), self.reward, [True, False], self.time == 3, {}


@pytest.mark.parametrize(
    ("paid", "rule", "total"), [((1, 2), "sum", 3), (5, "sum", 5), (5, "mean", 5)]
)
def test_gymnasium_tuples(paid, rule, total):
    steps = episode(functools.partial(Pair, reward=paid), reward=rule)
    assert [step.reward.item() for step in steps] == [total] * 3
    assert steps[-1].frame.observations.tolist() == [[[0, 0, 0, 0], [3, 0, 0, 0]]]
    assert steps[-1].truncated


def test_a_policy_answers_a_tuple_with_a_tuple():
    run = mf.train(Pair, subteams="global", steps=20, evaluations=0)
    assert run.policy.act(*Pair().reset()) == (1, 2)


def test_an_instance_is_copied_and_left_alone(scripted):
    instance = scripted()()
    for source in (instance, lambda: instance):
        batch = as_environment(source).start([0], 2)
        batch.reset()
        seen = batch.step(torch.zeros(2, 2, dtype=int)).frame.observations
        assert seen[:, 0, 0].tolist() == [1, 1]
    assert instance.played == []
    with pytest.raises(mf.ModfactError, match="Give a function"):
        as_environment(scripted(lock=threading.Lock())())


def test_a_view_that_has_been_played_can_be_given():
    view = mf.parallel_env("two_step")
    view.reset()
    assert episode(view)[-1].reward == episode(parallel_to_aec(view))[-1].reward == 7


def test_a_file_is_found_again_from_another_folder(tmp_path, monkeypatch):
    env = as_environment({"name": f"{os.path.relpath(MOVERS)}:make_env", "pairs": 2}, reward="mean")
    monkeypatch.chdir(tmp_path)
    again = pickle.loads(pickle.dumps(env))
    assert again.start([0], 1).reset().observations.shape == (1, 4, 2)
    assert again.describe().items() >= {"name": "movers.py:make_env", "reward": "mean"}.items()
    with pytest.raises(mf.ModfactError, match="Unknown environment"):
        mf.make_env(**again.describe())


def test_a_module_in_the_current_folder(tmp_path, monkeypatch):
    (tmp_path / "my_game.py").write_text(
        "import modfact\nmake = lambda: modfact.make_env('two_step')"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [each for each in sys.path if each])
    assert as_environment("my_game:make").optimum == 8


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (MOVERS, "Name the function"),
        (f"{MOVERS}:make_evn", "Did you mean 'make_env'"),
        ({"name": f"{MOVERS}:make_env", "trucks": 1}, "unexpected keyword argument 'trucks'"),
        ("absent.py:make", "no file .*absent.py"),
        ("absent_package:make", "No module named 'absent_package'"),
        ("Absent-v0", "Put the package that registers it first"),
        ("CartPole-v1", "needs Tuple"),
        ("os:getcwd", "Expected a PettingZoo"),
        ({"boats": 2}, "needs a `name`"),
        (7, "got 7"),
    ],
)
def test_bad_sources(source, message):
    with pytest.raises(mf.ModfactError, match=message):
        as_environment(source)


def test_a_built_in_refuses_the_adapters_options():
    with pytest.raises(mf.ModfactError, match="reward can be set only for PettingZoo"):
        as_environment("two_step", reward="mean")


def play(batch, start, stop):
    shown = []
    for time in range(start, stop):
        actions = torch.randint(6, (8, 3), generator=torch.Generator().manual_seed(time))
        step = batch.step(actions)
        shown += [step.reward, batch.reset(step.terminated | step.truncated).observations]
    return shown


@pytest.mark.filterwarnings("error::UserWarning")
def test_foraging_continues_exactly_though_its_resets_depend_on_the_last_episode():
    env = as_environment(FORAGING, max_episode_steps=4)
    first, second = env.start([0], 8), env.start([0], 8)
    first.reset(), second.reset()
    play(first, 0, 42)
    second.load_state_dict(first.state_dict())
    assert all(map(torch.equal, play(first, 42, 52), play(second, 42, 52), strict=True))


def test_an_environment_that_ignores_its_seed_resumes_with_a_warning(scripted):
    rng = np.random.default_rng(0)
    env = as_environment(scripted(see=lambda env, agent: [env.time, rng.random()]))
    first, second = env.start([0], 1), env.start([0], 1)
    first.reset()
    first.step(torch.zeros(1, 2, dtype=int))
    with pytest.warns(UserWarning, match="does not repeat"):
        second.load_state_dict(first.state_dict())
    assert second.step(torch.zeros(1, 2, dtype=int)).frame.observations[0, 0, 0] == 1


@pytest.mark.parametrize(
    ("source", "counts", "horizon"),
    [
        ("mpe2:mpe/simple_spread-v4", (5, 5, 5), 25),
        ("mpe2.simple_speaker_listener_v4:parallel_env", (3, 5), 25),
        ({"name": "sisl/pursuit-v6", "max_cycles": 6}, (5,) * 8, 6),
        ("lbforaging:Foraging-8x8-2p-2f-coop-v3", (6, 6), 50),
    ],
    ids=str,
)
def test_published_environments_train_as_they_are(source, counts, horizon):
    with pytest.warns(UserWarning, match="global mixer"):
        run = mf.train(source, steps=100, evaluations=1)
    spec = run.plan.environment.spec
    assert (spec.action_counts, spec.horizon) == (counts, horizon)
    assert run.updates > 0
    assert np.isfinite(run.history[-1].mean_return)
    assert mf.check_env(source, steps=10).problems == []
