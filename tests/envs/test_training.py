"""Faults that users of related tools have met, from the environment through `train`."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary

import modfact as mf

QUICK = {"subteams": "global", "evaluations": 0, "batch_size": 32, "hidden": 16}
CONVERGED = QUICK | {"mixer": "vdn", "gamma": 0.9, "update_every": 4, "target_every": 5}
ONE_STATE = {"space": lambda _: Discrete(1), "see": lambda *_: 0}


@pytest.mark.parametrize(
    ("parts", "options", "value"),
    [
        ({"length": 3}, {}, 10),
        ({"ends": lambda *_: True}, {}, 1),
        ({"length": 1, "ends": lambda *_: True}, {}, 1),
        ({"length": 1}, {"time_limit": "termination"}, 1),
        ({"length": 1}, {"finite_horizon": True}, 1),
        ({"max_cycles": 1, "ends": lambda *_: True}, {"time_limit": "truncation"}, 10),
    ],
)
def test_a_time_limit_is_not_a_termination(scripted, parts, options, value):
    # Rewards that never differ would be answered by their mean alone, with nothing learnt.
    make = scripted("a", pay=lambda env, _: 0.9 + 0.2 * env.luck, **ONE_STATE, **parts)
    run = mf.train(make, steps=800, **CONVERGED, **options)
    assert run.estimate(4) == pytest.approx(value, rel=0.05)


@pytest.mark.parametrize("place", ["observation", "info"])
def test_a_masked_action_is_never_played_or_counted_on(scripted, place):
    """Action 1 pays 10, but is legal only in the first step."""

    def mask(env):
        return {"action_mask": np.int8([1, env.time == 0])}

    def pay(env, agent):
        assert env.time == 1 or env.actions[agent] == 0
        return 10 * env.actions[agent]

    parts = {"see": lambda env, _: env.time, "info": lambda env, _: mask(env)}
    space = Discrete(3)
    if place == "observation":
        parts = {"see": lambda env, _: {"observation": env.time} | mask(env)}
        space = Dict(observation=space, action_mask=MultiBinary(2))
    make = scripted("a", space=lambda _: space, pay=pay, ends=lambda env, _: env.time == 2, **parts)
    run = mf.train(make, steps=1200, learning_rate=5e-3, **CONVERGED)
    assert run.evaluate(2) == 10
    assert run.estimate(2) == pytest.approx(10, abs=0.5)
    env = make()
    observations, _, _, _, infos = env.step(run.policy.act(*env.reset()))
    assert run.policy.act(observations, infos) == {"a": 0}


def test_a_live_agent_without_a_legal_action_is_named(scripted):
    def masks(step):
        return lambda env, agent: {"action_mask": [(agent, env.time) != ("b", step)] * 2}

    with pytest.raises(mf.ModfactError, match=r"step 3 .*'b' has no legal action"):
        mf.train(scripted(info=masks(3)), steps=100, **QUICK)
    assert np.isfinite(mf.train(scripted(info=masks(5)), steps=200, **QUICK).estimate(2))


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("mixer", ["vdn", "qmix", "qtran"])
def test_a_subteam_may_die_while_the_episode_goes_on(scripted, mixer, recurrent):
    make = scripted("abc", ends=lambda env, agent: agent == "c" and env.time == 2)
    settings = QUICK | {"subteams": [["a", "b"], ["c"]], "mixer": mixer, "recurrent": recurrent}
    run = mf.train(make, steps=200, **settings)
    assert run.evaluate(2) == 5 + 5 + 2
    assert np.isfinite(run.estimate(2))
    assert list(run.policy.act({"a": [3, 0], "b": [3, 0]})) == ["a", "b"]


@pytest.mark.parametrize("share_weights", [True, False])
def test_unequal_spaces(scripted, share_weights):
    sizes, counts = {"a": 3, "b": 11}, {"a": 3, "b": 5}
    make = scripted(
        space=lambda agent: Box(0, 1, (sizes[agent],)),
        actions=lambda agent: Discrete(counts[agent]),
        see=lambda env, agent: np.full(sizes[agent], env.luck),
        pay=lambda env, agent: range(counts[agent])[env.actions[agent]],
        length=1,
    )
    settings = CONVERGED | {"subteams": [["a"], ["b"]], "mixer": "qmix", "gamma": 0}
    run = mf.train(make, steps=800, learning_rate=5e-3, share_weights=share_weights, **settings)
    assert run.policy.act(make().reset(seed=0)[0]) == {"a": 2, "b": 4}


@pytest.mark.parametrize(("rule", "total"), [(None, 8), ("sum", 8), ("mean", 2), ("shared", 2)])
def test_the_reward_rule_is_explicit_and_recorded(scripted, rule, total):
    run = mf.train(scripted("abcd", pay=lambda *_: 2, length=1), steps=20, reward=rule, **QUICK)
    assert run.evaluate(2) == total
    assert run.record()["settings"]["env"]["reward"] == (rule or "sum")


def test_without_a_state_the_mixer_reads_observations_and_says_so(scripted):
    make = scripted("ba", see=lambda env, agent: [agent == "a", 5])
    run = mf.train(make, mixer="qmix", steps=100, **QUICK)
    assert run.record()["settings"]["env"]["state"] == "observations"
    frame = run.plan.environment.start([0], 1).reset()
    assert run._learner.model.layout.local_state(frame).flatten().tolist() == [0, 5, 1, 5]


def test_a_reward_that_is_not_finite_stops_training_and_spares_the_checkpoint(scripted, tmp_path):
    make = scripted(pay=lambda env, agent: np.nan if (agent, env.time) == ("b", 7) else 1, length=9)
    settings = QUICK | {"steps": 50, "envs": 1, "out": tmp_path}
    mf.train(make, stop_after=5, **settings)
    saved = (tmp_path / "checkpoint.safetensors").read_bytes()
    with pytest.raises(mf.ModfactError, match=r"step 7 .*reward of 'b' is not finite"):
        mf.train(make, **settings)
    assert (tmp_path / "checkpoint.safetensors").read_bytes() == saved


@pytest.mark.parametrize("recurrent", [False, True])
def test_a_paused_run_ends_with_the_same_weights(scripted, tmp_path, recurrent):
    make = scripted(
        pay=lambda env, agent: env.luck * env.actions[agent],
        ends=lambda env, agent: agent == "b" and env.luck < 0.3,
        length=7,
    )
    settings = QUICK | {"steps": 200, "envs": 3, "update_every": 8, "recurrent": recurrent}
    whole = mf.train(make, **settings)
    mf.train(make, out=tmp_path / "first", stop_after=100, **settings)
    resumed = mf.train(make, out=(tmp_path / "first").rename(tmp_path / "moved"), **settings)
    assert resumed.policy.to_bytes() == whole.policy.to_bytes()


def test_a_replay_that_cannot_fit_is_refused_before_it_is_allocated(scripted):
    make = scripted(range(100), space=lambda _: Box(0, 1, (500,)), see=lambda *_: np.zeros(500))
    with pytest.raises(mf.ModfactError, match=r"needs [\d,.]+ GB"):
        mf.train(make, steps=10**9, buffer_size=10**9, **QUICK)


@pytest.mark.parametrize("envs", [1, 8])
def test_the_budget_counts_the_teams_steps(scripted, envs):
    paid = []
    run = mf.train(scripted("a", pay=lambda *_: paid.append(1) or 1), steps=400, envs=envs, **QUICK)
    assert (len(paid), run.steps, run.updates) == (400, 400, 10)


def test_a_graph_of_other_agents_gets_the_difference(scripted):
    with pytest.raises(mf.ModfactError, match=r"environment: 'b'.*graph: 'c'"):
        mf.train(scripted(), graph=mf.Hypergraph({"a": 2, "c": 2}))


@pytest.mark.parametrize("mixer", ["qmix", "qtran"])
def test_a_view_with_its_graph_learns_as_the_built_in_does(mixer):
    """This game has no chance in it, so the two runs meet the same experience."""
    params = {"game": "M2", "copies": 2, "shuffle": True}
    built_in = mf.make_env("matrix_game", **params)
    settings = {"mixer": mixer, "steps": 600, "envs": 8, "evaluations": 0}
    own = mf.train(built_in, **settings)
    viewed = mf.train(mf.parallel_env("matrix_game", **params), graph=built_in.graph(), **settings)
    assert viewed.partition == own.partition
    assert viewed.estimate(2) == pytest.approx(own.estimate(2), rel=1e-3)
    assert viewed.evaluate(2) == viewed.policy.evaluate(built_in, 2) == own.evaluate(2)
