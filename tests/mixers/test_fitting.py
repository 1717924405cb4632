import itertools
import pickle
import runpy
import subprocess
import sys
import warnings

import numpy as np
import pytest

from modfact import ModfactError, fit_payoff
from modfact.files import bundled
from modfact.mixers.fitting_gradient import LINKS
from modfact.mixers.transforms import TRANSFORMS, Transform

NAMES = [*TRANSFORMS, "auto"]
TWO_STEP = np.array([[0.0, 1], [1, 8]])


def every_action(shape):
    return np.array(list(itertools.product(*map(range, shape))))


def additive(shape, seed=0):
    rng = np.random.default_rng(seed)
    table = sum(np.ix_(*(rng.uniform(size=count) for count in shape)))
    return table - table.min()


def least_squares(actions, rewards, subteams):
    columns = [np.unique(actions[:, team], axis=0, return_inverse=True)[1] for team in subteams]
    design = np.hstack([np.eye(each.max() + 1)[each.ravel()] for each in columns])
    return design @ np.linalg.lstsq(design, rewards)[0]


def test_the_two_step_tables():
    assert fit_payoff(TWO_STEP, "none").values.tolist() == [[-1.5, 2.5], [2.5, 6.5]]
    root = fit_payoff(TWO_STEP, Transform("power", 0.5)).values
    assert root.ravel() == pytest.approx([-0.043, 1.457, 1.457, 6.871], abs=5e-4)
    assert fit_payoff(TWO_STEP, "power").parameters == pytest.approx({"shape": 1 / 3})
    # log(r + 1/6) is log(1 + 48 r / 8), but for a constant.
    assert fit_payoff(TWO_STEP, "log").parameters == pytest.approx({"shape": 48})
    for name in NAMES[1:]:
        assert fit_payoff(TWO_STEP, name).max_value == pytest.approx(8, abs=0.05)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("name", "warp"),
    [
        ("none", lambda x: x),
        ("log", lambda x: np.exp(2 * x)),
        ("asinh", lambda x: np.sinh(3 * (x - 0.4 * x.max()))),
        ("exp", lambda x: np.log(0.1 + x)),
        ("power", lambda x: x**2.5),
    ],
)
def test_a_warped_sum_is_recovered_and_auto_finds_the_warp(name, warp, seed):
    table = 3 * warp(additive((3, 4, 3), seed)) - 20
    for transform in (name, "auto"):
        assert fit_payoff(table, transform).values == pytest.approx(table, abs=1e-6)


@pytest.mark.parametrize("subteams", [[[0], [1], [2], [3]], [[3, 0], [2], [1]], [[2, 1, 0, 3]]])
def test_plain_fits_equal_least_squares(subteams):
    rng = np.random.default_rng(0)
    table = rng.normal(size=(2, 3, 4, 3))
    actions, rewards = every_action(table.shape), table.ravel()
    whole = fit_payoff(table, "none", subteams=subteams)
    assert whole.values.ravel() == pytest.approx(least_squares(actions, rewards, subteams))
    some = rng.permutation(table.size)[:40]
    fit = fit_payoff(rewards[some], "none", actions=actions[some], subteams=subteams)
    expected = least_squares(actions[some], rewards[some], subteams)
    assert fit.predict(actions[some]) == pytest.approx(expected)
    assert fit.values[fit.action] == pytest.approx(fit.max_value) == fit.values.max()


def test_subteams_can_name_agents():
    table = TWO_STEP[:, None, :] + np.array([0, 5, 2])[:, None]
    fit = fit_payoff(table, subteams=[["c", "a"], ["b"]], agents="abc")
    assert (fit.transform, fit.action) == ("none", (1, 1, 1))
    assert [each.shape for each in fit.utilities] == [(2, 2), (3,)]
    assert pickle.loads(pickle.dumps(fit)).values == pytest.approx(table)


@pytest.mark.parametrize("name", NAMES)
def test_units_do_not_matter_and_the_action_has_the_largest_value(name):
    table = np.random.default_rng(1).laplace(size=(3, 2, 4))
    fit = fit_payoff(table, name)
    assert fit.values[fit.action] == pytest.approx(fit.max_value) == fit.values.max()
    for scale, offset in ((1e-9, 0), (1e12, -3e14)):
        other = fit_payoff(table * scale + offset, name)
        assert other.action == fit.action
        assert (other.max_value - offset) / scale == pytest.approx(fit.max_value, rel=1e-4)


@pytest.mark.parametrize(
    "table",
    [
        [[5.0]],
        [1, 3, 2],
        np.zeros((2, 3)),
        [[-1.7e308, 1.7e308], [1.7e308, 1.7e308]],
        [[0, 5e-324], [1e-320, 0]],
        [[1e-300, 1], [1, 1e300]],
        1e16 + 2 * TWO_STEP,
    ],
)
def test_no_finite_input_gives_nan_or_overflow(table):
    table = np.array(table, dtype=float)
    actions = every_action(table.shape)[[0, -1, -1]]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        warnings.filterwarnings("ignore", "Gradient descent")
        fits = [fit_payoff(table, name) for name in NAMES]
        fits += [fit_payoff(table[tuple(actions.T)], name, actions=actions) for name in NAMES]
        fits += [fit_payoff(table, name, method="gradient", steps=200) for name in LINKS]
        assert all(np.isfinite(fit.values).all() and np.isfinite(fit.max_value) for fit in fits)


@pytest.mark.parametrize("name", NAMES)
def test_samples_are_averaged_so_that_noise_earns_no_bonus(name):
    fit = fit_payoff([0, 1.8, 0, 1.8, 1], name, actions=[[0], [0], [0], [0], [1]])
    assert (fit.action, fit.max_value) == ((1,), pytest.approx(1))


def test_samples_predict_a_best_action_that_was_never_played():
    table = np.exp(additive((3,) * 7))
    actions = np.random.default_rng(0).integers(3, size=(150, 7))
    rewards = table[tuple(actions.T)]
    fit = fit_payoff(rewards, actions=actions)
    assert rewards.max() < 0.9 * table.max()
    assert (fit.max_value, table[fit.action]) == pytest.approx((table.max(),) * 2)


def test_a_large_team_needs_no_table():
    rng = np.random.default_rng(0)
    utilities, actions = rng.normal(size=(100, 3)), rng.integers(3, size=(2000, 100))
    fit = fit_payoff(utilities[np.arange(100), actions].sum(axis=1), "none", actions=actions)
    assert fit.action == tuple(utilities.argmax(axis=1))
    assert fit.max_value == pytest.approx(utilities.max(axis=1).sum())
    with pytest.raises(ModfactError, match="Use predict"):
        _ = fit.values


def test_an_untried_action_is_not_recommended():
    assert fit_payoff([-3, -3], actions=[[1], [2]], action_counts=[4]).action == (1,)


def test_gradient_descent_nears_least_squares_and_owns_up_to_diverging():
    plain = fit_payoff(TWO_STEP, "none", method="gradient", steps=20_000, rate=0.002)
    assert plain.values.ravel() == pytest.approx([-1.5, 2.5, 2.5, 6.5], abs=0.3)
    assert fit_payoff(TWO_STEP, "exp", method="gradient").max_value > 7
    with pytest.warns(UserWarning, match="diverged"):
        fit = fit_payoff(additive((2,) * 4), "none", method="gradient", rate=1)
    assert fit.values == pytest.approx(additive((2,) * 4))


@pytest.mark.parametrize("name", ["log", "asinh", "exp"])
def test_each_link_has_the_right_slope_and_inverse(name):
    link, x = LINKS[name], np.array([0.3, 2.0])
    assert link.slope(x) == pytest.approx((link.forward(x + 1e-7) - link.forward(x)) / 1e-7, 1e-5)
    assert link.inverse(link.forward(x)) == pytest.approx(x)


@pytest.mark.parametrize("generator", ["randlog", "uni_var", "laplace", "uniform"])
def test_exp_finds_the_maximum_of_the_thesis_games(generator):
    thesis = runpy.run_path(str(bundled("experiments") / "thesis.py"))
    rng, regrets = np.random.default_rng(5), {"exp": 0.0, "none": 0.0}
    for agents, actions in thesis["SIZES"]:
        games = thesis["draw"](thesis["GENERATORS"][generator], rng, 12, actions**agents)
        errors = []
        for game, name in itertools.product(games.reshape(-1, *[actions] * agents), regrets):
            fit = fit_payoff(game, name)
            regrets[name] += (game.max() - game[fit.action]) / np.ptp(game)
            errors += [abs(fit.max_value - game.max()) / np.ptp(game)] * (name == "exp")
        assert np.mean(errors) <= 0.07
    assert regrets["exp"] <= regrets["none"]


def test_fitting_loads_no_torch():
    script = (
        "import sys, modfact; modfact.fit_payoff([[0, 1], [1, 8]]); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


@pytest.mark.parametrize(
    ("payoffs", "options", "message"),
    [
        ([[0, np.nan]], {}, r"payoffs\[0, 1\] is nan"),
        ([[0, 1], [2]], {}, "rows of equal length"),
        (["a"], {}, "real numbers"),
        ([1j], {}, "real numbers"),
        ([], {}, "some entries"),
        (TWO_STEP, {"transform": "exq"}, "Did you mean 'exp'"),
        (TWO_STEP, {"transform": "power", "method": "gradient"}, "method='gradient'"),
        (TWO_STEP, {"method": "sgd"}, "Unknown method"),
        (TWO_STEP, {"subteams": [[0]]}, "leave out"),
        (TWO_STEP, {"agents": ["a", "a"]}, "2 different names"),
        (TWO_STEP, {"action_counts": [2, 2]}, "needs actions"),
        ([1, 2], {"actions": [[0, 0]]}, "must be 1 rewards"),
        ([1, 2], {"actions": [0, 1]}, r"\[samples, agents\]"),
        ([1], {"actions": [[0, 0.5]]}, r"actions\[0, 1\] is 0.5"),
        ([1], {"actions": [[0, 2]], "action_counts": [2, 2]}, "run from 0 to 1"),
        ([1], {"actions": [[1] * 40], "subteams": [range(40)]}, "smaller subteams"),
    ],
)
def test_bad_input_names_the_culprit(payoffs, options, message):
    with pytest.raises(ModfactError, match=message):
        fit_payoff(payoffs, **options)
