import numpy as np
import pytest

import modfact as mf

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NOISES = {
    "normal": lambda rng, actions: rng.normal(size=len(actions)),
    "heavy": lambda rng, actions: rng.lognormal(sigma=2, size=len(actions)),
    "rare": lambda rng, actions: 100.0 * (rng.random(len(actions)) < 0.01),
    "uneven": lambda rng, actions: rng.normal(size=len(actions)) * 10.0 ** (actions[:, 0] == 0),
}


def additive(rng, actions):
    return rng.normal(size=(actions.shape[1], 3))[range(actions.shape[1]), actions].sum(axis=1)


@pytest.mark.parametrize("noise", NOISES)
def test_additive_payoffs_stay_within_the_rate(rng, scopes, noise):
    false = 0
    for _ in range(40):
        actions = rng.integers(3, size=(1000, 6))
        rewards = additive(rng, actions) + NOISES[noise](rng, actions)
        false += bool(scopes(mf.discover(actions, rewards, false_rate=0.1)))
    assert false <= 0.1 * 40


def test_steps_that_repeat_are_not_fresh_evidence(rng, scopes):
    for _ in range(5):
        actions = np.repeat(rng.integers(3, size=(200, 8)), 10, axis=0)
        rewards = additive(rng, actions) + np.repeat(rng.normal(size=200), 10)
        assert scopes(mf.discover(actions, rewards)) == set()


def test_a_follower_is_not_taken_for_a_member(rng, scopes):
    actions = rng.integers(3, size=(4000, 6))
    actions[:, 2] = np.where(rng.random(4000) < 0.9, actions[:, 1], actions[:, 2])
    rewards = additive(rng, actions) + 2 * (actions[:, 0] == actions[:, 1]) + rng.normal(size=4000)
    graph = mf.discover(actions, rewards)
    assert scopes(graph) == {(0, 1)}
    assert graph.edges[0].attrs["confident"]


@pytest.mark.parametrize("noise", [0, 1])
def test_an_exact_copy_cannot_be_told_from_a_member(rng, scopes, noise):
    actions = rng.integers(3, size=(2000, 4))[:, [0, 1, 1, 2, 3]]
    rewards = 2.0 * (actions[:, 0] == actions[:, 1]) + noise * rng.normal(size=2000)
    with pytest.warns(UserWarning, match=r"\['1', '2'\].* correlated"):
        graph = mf.discover(actions, rewards)
    assert scopes(graph) == set()
    assert "0" in graph.metadata["discovery"]["withheld"][0]["agents"]


@pytest.mark.parametrize("followers", [2, 3, 8])
def test_a_hidden_cause_is_not_taken_for_an_interaction(rng, scopes, followers):
    actions, cause = rng.integers(3, size=(4000, 10)), rng.binomial(2, 0.2, size=4000)
    follows = (rng.random(actions.shape) < 0.8) & (np.arange(10) < followers)
    actions = np.where(follows, cause[:, None], actions)
    rewards = 3 * cause**2 + 3 * (actions[:, 8] == actions[:, 9]) + rng.normal(size=4000)
    assert scopes(mf.discover(actions, rewards)) == {(8, 9)}
    assert scopes(mf.discover(actions, rewards, hidden_causes=False, max_order=3)) > {(8, 9)}


def test_a_correlated_pair_is_withheld_unless_hidden_causes_are_ruled_out(rng, scopes):
    actions = rng.integers(2, size=(2000, 4))
    actions[:, 1] = np.where(rng.random(2000) < 0.6, actions[:, 0], actions[:, 1])
    rewards = 3 * actions[:, 0] * actions[:, 1] + rng.normal(size=2000)
    graph = mf.discover(actions, rewards)
    assert [entry["agents"] for entry in graph.metadata["discovery"]["withheld"]] == [["0", "1"]]
    assert scopes(graph) == set()
    assert scopes(mf.discover(actions, rewards, hidden_causes=False)) == {(0, 1)}
