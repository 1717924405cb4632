import json
import pickle

import pytest
import safetensors.torch
import torch

import modfact as mf
from modfact.training import storage


@pytest.fixture(scope="module", params=[False, True], ids=["feed-forward", "recurrent"])
def run(request):
    env = mf.make_env("deadliest_catch", boats=2, horizon=6)
    return mf.train(env, steps=3000, recurrent=request.param, evaluations=0)


def play(policy, seed):
    env, actions, total = mf.parallel_env("deadliest_catch", boats=2, horizon=6), [], 0
    observations, infos = env.reset(seed=seed)
    policy.reset()
    while env.agents:
        actions.append(policy.act(observations, infos))
        observations, rewards, _, _, infos = env.step(actions[-1])
        total += sum(rewards.values())
    return actions, total


def test_a_saved_policy_acts_as_the_trained_one(run, tmp_path):
    run.policy.save(tmp_path / "team.policy")
    loaded = mf.load_policy(tmp_path / "team.policy")
    assert [play(loaded, seed) for seed in (1, 2)] == [play(run.policy, seed) for seed in (1, 2)]
    assert loaded.evaluate(run.plan.environment, 50, seed=3) == run.evaluate(50, seed=3)
    assert (tmp_path / "team.policy").stat().st_size < 150_000


def test_playing_through_pettingzoo_earns_what_evaluate_says(run):
    totals = torch.tensor([play(run.policy, seed)[1] for seed in range(60)])
    assert abs(totals.mean() - run.evaluate(5000)) < 4 * totals.std() / 60**0.5


def test_an_agent_acts_on_its_own_observations_alone(run):
    env = mf.parallel_env("deadliest_catch", boats=2, horizon=6)
    for seed in range(10):
        observations, _ = env.reset(seed=seed)
        run.policy.reset()
        together = run.policy.act(observations)
        for agent, seen in observations.items():
            run.policy.reset()
            assert run.policy.act({agent: seen}) == {agent: together[agent]}


def test_a_mask_in_the_infos_is_obeyed(run):
    observations, _ = mf.parallel_env("deadliest_catch", boats=2).reset(seed=0)
    for action in range(3):
        infos = {agent: {"action_mask": [a == action for a in range(3)]} for agent in observations}
        assert set(run.policy.act(observations, infos).values()) == {action}


def test_another_environment_is_refused(run):
    with pytest.raises(mf.ModfactError, match="other agents or spaces"):
        run.policy.evaluate("deadliest_catch")


def test_files_that_are_not_policies_are_refused(run, tmp_path):
    path = tmp_path / "policy"
    with pytest.raises(mf.ModfactError, match="Could not read"):
        mf.load_policy(path)
    for contents in b"", pickle.dumps(print), run.policy.to_bytes()[:-1]:
        path.write_bytes(contents)
        with pytest.raises(mf.ModfactError, match="not a modfact policy"):
            mf.load_policy(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data.update(format_version=2), "format version 2"),
        (lambda data: data["architecture"].update(hidden=10**9), "damaged"),
        (lambda data: data["architecture"].update(roles=[-7, 1, 2, 0, 1, 2]), "damaged"),
        (lambda data: data["architecture"].update(roles=[0, 1, 2]), "damaged"),
        (lambda data: data["spaces"]["kinds"].clear(), "damaged"),
        (lambda data: data.pop("env"), "damaged"),
    ],
)
def test_an_inconsistent_policy_is_refused(run, tmp_path, change, message):
    run.policy.save(tmp_path / "policy")
    tensors, data = storage.load(tmp_path / "policy", "policy")
    change(data)
    safetensors.torch.save_file(tensors, tmp_path / "changed", {"modfact": json.dumps(data)})
    with pytest.raises(mf.ModfactError, match=message):
        mf.load_policy(tmp_path / "changed")
