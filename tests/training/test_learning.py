"""Short runs whose right answer is known."""

import statistics

import pytest
import torch

import modfact as mf
from modfact.mixers import Mixer, mlp
from modfact.training import make_plan, train_seeds


def returns(env, seeds=3, episodes=200, **settings):
    runs = train_seeds(make_plan(env, evaluations=0, **settings), range(seeds))
    return [run.evaluate(episodes) for run in runs]


@pytest.mark.parametrize(
    ("terminates", "horizon", "settings", "expected"),
    [
        (False, 3, {}, 10),
        (True, 3, {}, 1),
        (True, 1, {}, 1),
        (False, 1, {"finite_horizon": True}, 1),
    ],
)
def test_a_time_limit_is_not_the_end(scripted, terminates, horizon, settings, expected):
    # The reward has a mean of 1 whatever is done, and must vary for there to be a scale to learn.
    generator = torch.Generator().manual_seed(0)

    def pay(actions, time):
        return 0.9 + 0.2 * torch.rand(len(actions), generator=generator), terminates

    env = scripted(pay, horizon)
    env.shows_time = False
    run = mf.train(env, subteams="global", gamma=0.9, steps=8000, evaluations=0, **settings)
    assert run.estimate() == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize(("reward", "length"), [(1000, 4), (-1000, 1)])
def test_removing_the_offset_keeps_the_wish_to_end_an_episode(scripted, reward, length):
    env = scripted(lambda actions, time: (reward, actions[:, 0] == 1), 4)
    assert returns(env, 2, 1, subteams="global", steps=8000) == [reward * length] * 2


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"mixer": "vdn"}, 7),
        ({"mixer": "qmix"}, 8),
        ({"mixer": "vdn", "transform": "exp"}, 8),
        ({"mixer": "vdn", "transform": "exp", "two_headed": True}, 8),
    ],
    ids=str,
)
def test_the_two_step_game(settings, expected):
    assert returns("two_step", steps=30_000, **settings) == [expected] * 3


def test_a_transformation_does_not_seek_risk():
    env = mf.make_env("two_step", risky=[[6, 6], [6, 6]], noise=5)
    assert returns(env, mixer="vdn", transform="exp", steps=30_000) == [7] * 3


@pytest.mark.parametrize("mixer", ["qtran", "table"])
def test_the_hard_matrix_game_as_four_shuffled_copies(mixer):
    env = mf.make_env("matrix_game", game="M2", copies=4, shuffle=True, seed=5)
    assert returns(env, episodes=1, mixer=mixer) == [32] * 3


def test_qtran_values_the_best_joint_action():
    run = mf.train("matrix_game", mixer="qtran", epsilon_end=1, steps=30_000, evaluations=0)
    assert run.evaluate(1) == 8
    assert run.estimate() == pytest.approx(8, abs=0.3)


@pytest.mark.parametrize(("scale", "offset"), [(1e6, 0), (1e-9, 0), (1, -1e7)])
def test_the_scale_and_offset_of_rewards_change_nothing(scale, offset):
    def trained(scale, offset):
        table = torch.tensor([[1.0, 0, 3], [2, 5, 0]], dtype=torch.float64) * scale + offset
        return mf.train(mf.make_env("matrix_game", payoff=table.tolist()), steps=1500).policy

    found, expected = trained(scale, offset).agents, trained(1, 0).agents
    torch.testing.assert_close(found.state_dict(), expected.state_dict(), rtol=0, atol=1e-3)


def test_modular_qtran_nears_the_optimum_of_a_fleet():
    env = mf.make_env("deadliest_catch", boats=4)
    assert statistics.median(returns(env, mixer="qtran")) > 0.95 * 4 * 43.905998


def test_the_hand_sized_firefighting_optimum():
    found = returns("hand_sized_two_houses", 1, 400_000)
    assert found == pytest.approx([-2.2116], rel=0.005)


def test_the_published_optimum_of_three_firefighters():
    found = returns("firefighting_graph", 1, 400_000)
    assert found == pytest.approx([-6.654551], rel=0.005)


class Scaled(Mixer):
    """A mixer with a layer that copies of it cannot share a batch through."""

    def __init__(self, shape):
        super().__init__(shape)
        self.norm, self.bias = torch.nn.LayerNorm(8), mlp(shape.state, 8)
        self.scale = torch.nn.Parameter(torch.zeros(()))

    def forward(self, rows):
        return self.scale.exp() * rows.chosen.sum(-1) + self.norm(self.bias(rows.state)).mean(-1)


def test_a_users_own_mixer():
    env = mf.make_env("matrix_game", payoff=[[0, 1], [2, 5]], copies=3)
    run = mf.train(env, mixer=Scaled, steps=4000)
    assert run.evaluate(1) == 15
    assert run.record()["settings"]["mixer"].endswith("Scaled")
    with pytest.raises(mf.ModfactError, match=r"share_weights=False.*Scaled"):
        mf.train(env, mixer=Scaled, share_weights=False)


def test_discovering_subteams_spends_part_of_the_budget():
    env = mf.make_env("deadliest_catch", boats=2)
    run = mf.train(env, subteams="discover", steps=6000, discovery_steps=4000, evaluations=1)
    assert run.partition.subteams == (env.spec.agents[:3], env.spec.agents[3:])
    assert (run.steps, run.history[0].step) == (6000, 4000)
    assert run.record()["distance"]["estimated"]
