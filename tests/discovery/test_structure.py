import itertools

import numpy as np
import pytest

import modfact as mf
from modfact.discovery import summary
from modfact.graphs import generators


def team_rewards(graph, actions):
    return sum(edge.payoff[tuple(actions[:, edge.indices].T)] for edge in graph.edges)


def test_planted_hyperedges_of_two_to_four(rng, scopes):
    truth = generators.random(20, 10, sizes=(2, 3, 4), actions=3, seed=1)
    actions = rng.integers(3, size=(3000, 20))
    graph = mf.discover(actions, team_rewards(truth, actions) + rng.normal(size=3000))
    wanted = scopes(truth)
    assert scopes(graph) == {s for s in wanted if not any(set(s) < set(t) for t in wanted)}
    assert graph.metadata["discovery"]["enough_samples"]


@pytest.mark.parametrize("members", [(2, 11, 17), (0, 5, 6, 19)])
@pytest.mark.parametrize("choices", [2, 3])
def test_a_parity_that_no_subset_reveals(rng, scopes, members, choices):
    actions = rng.integers(choices, size=(3000, 20))
    rewards = (actions[:, members].sum(axis=1) % choices == 0) + 0.5 * rng.normal(size=3000)
    assert scopes(mf.discover(actions, rewards)) == {members}


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-200, 0), (1e200, 0), (1, 1e7)])
def test_without_noise_the_tables_give_every_payoff(rng, scopes, scale, offset):
    truth = mf.Hypergraph({"a": 2, "b": 3, "c": 4, "d": 2, "e": 3})
    for members, shape in [("abc", (2, 3, 4)), ("cd", (4, 2)), ("e", (3,))]:
        truth.add_edge(list(members), rng.normal(size=shape))
    actions = (rng.random((2000, 5)) ** 2 * truth.action_counts).astype(int)
    graph = mf.discover(actions, team_rewards(truth, actions) * scale + offset, agents="abcde")
    assert scopes(graph) == {tuple("abc"), tuple("cd")}
    every = np.array(list(itertools.product(*map(range, truth.action_counts))))
    found = (team_rewards(graph, every) - offset) / scale
    assert found == pytest.approx(team_rewards(truth, every), abs=1e-4)


def test_a_faint_interaction_beside_huge_single_effects(rng, scopes):
    actions = rng.integers(2, size=(2000, 8))
    rewards = 1000 * actions @ rng.normal(size=8) + actions[:, 1] * actions[:, 6]
    assert scopes(mf.discover(actions, rewards)) == {(1, 6)}


def test_a_triangle_stays_three_pairs_and_four_triples_become_one(rng, scopes):
    actions = rng.integers(2, size=(2000, 7))
    signs = 2 * actions - 1
    parts = [*itertools.combinations(range(3), 2), *itertools.combinations(range(3, 7), 3)]
    rewards = sum(signs[:, part].prod(axis=1) for part in parts)
    assert scopes(mf.discover(actions, rewards)) == {(0, 1), (0, 2), (1, 2), (3, 4, 5, 6)}
    assert scopes(mf.discover(actions, rewards, max_order=3)) == set(parts)


def test_an_interaction_whose_sign_follows_the_state(rng, scopes):
    actions, states = rng.integers(2, size=(3000, 10)), rng.integers(2, size=(3000, 3))
    rewards = (2 * states[:, 1] - 1) * (actions[:, 2] ^ actions[:, 7])
    with pytest.warns(UserWarning, match="no better than their mean"):
        assert scopes(mf.discover(actions, rewards - states[:, 1] + 0.5)) == set()
    graph = mf.discover(actions, rewards, states=states)
    (edge,) = graph.edges
    assert (edge.agents, edge.attrs["state"]) == ((2, 7), ["state[1]"])
    assert graph.metadata["states"] == {"state[1]": [0, 1]}
    assert edge.payoff == pytest.approx(np.multiply.outer([-1, 1], [[0, 1], [1, 0]]), abs=1e-4)


def test_a_continuous_state_scales_an_interaction(rng):
    actions, wind = rng.integers(2, size=(3000, 6)), rng.normal(size=3000)
    graph = mf.discover(actions, wind * (actions[:, 0] ^ actions[:, 4]), states={"wind": wind})
    (edge,) = graph.edges
    assert edge.payoff[:, 0, 1] == pytest.approx(graph.metadata["states"]["wind"], abs=1e-3)


def test_a_horizon_counts_delayed_rewards_within_the_episode(rng, scopes):
    actions, rewards = rng.integers(2, size=(600, 5, 6)), np.zeros((600, 5))
    rewards[:, 2:] = actions[:, :3, 1] ^ actions[:, :3, 3]
    rewards[1:, 0] = actions[:-1, 4, 0] ^ actions[:-1, 4, 5]
    assert scopes(mf.discover(actions, rewards, horizon=3)) == {(1, 3)}
    assert scopes(mf.discover(actions, rewards, horizon=2)) == set()


def test_strengths_errors_and_the_explained_share_are_calibrated():
    misses, errors, shares = [], [], []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        actions = rng.integers(2, size=(1000, 4))
        rewards = 2.0 * (actions[:, 0] ^ actions[:, 1]) + rng.normal(size=1000)
        graph = mf.discover(actions, rewards, false_rate=1e-4)
        misses.append(graph.edges[0].attrs["strength"] - 1)
        errors.append(graph.edges[0].attrs["error"])
        shares.append(graph.metadata["discovery"]["explained"])
    assert np.mean(errors) == pytest.approx(1000**-0.5, rel=0.05)
    assert np.sqrt(np.mean(np.square(misses))) == pytest.approx(1000**-0.5, rel=0.3)
    assert np.mean(shares) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("steps", [1, 20, 80, 200])
def test_too_few_samples_are_reported(rng, steps):
    truth = generators.ring(20, seed=0)
    actions = rng.integers(2, size=(steps, 20))
    with pytest.warns(UserWarning, match="Too few samples to tell"):
        graph = mf.discover(actions, team_rewards(truth, actions) + rng.normal(size=steps))
    assert not graph.metadata["discovery"]["enough_samples"]


def test_a_constant_reward_and_an_idle_agent_are_reported(rng, scopes):
    actions = rng.integers(2, size=(500, 3)) * [1, 0, 1]
    with pytest.warns(UserWarning, match="never changed"):
        assert not mf.discover(actions, np.full(500, 0.1)).edges
    with pytest.warns(UserWarning, match=r"\['1'\] kept to one action"):
        assert scopes(mf.discover(actions, actions[:, 0] * actions[:, 2])) == {(0, 2)}


def test_the_result_is_an_ordinary_graph_whose_distance_is_an_estimate(rng, tmp_path):
    actions = rng.integers(2, size=(1000, 3))
    graph = mf.discover(actions, np.array([[0, 1], [1, 8]])[actions[:, 0], actions[:, 2]])
    mf.save_graph(graph, tmp_path / "found.yaml")
    loaded = mf.load_graph(tmp_path / "found.yaml")
    assert summary(loaded) == summary(graph)
    assert mf.partition(loaded, max_size=2).subteams == ((0, 2), (1,))
    apart = mf.distance(loaded, [[0], [1], [2]])
    assert apart.estimated
    assert apart.upper == pytest.approx(1.5, abs=1e-4)
