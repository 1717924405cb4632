import itertools
import math

import numpy as np
import pytest
from scipy import stats

from modfact.experiments.results import ArmResult, CaseResult, Point, Trial, summarize
from modfact.experiments.statistics import (
    estimate_mean,
    interquartile_mean,
    probability_of_beating,
    return_at,
    share_of,
)


@pytest.mark.parametrize("seeds", [1, 2, 3, 4, 5, 7, 10, 33])
def test_the_interquartile_mean_is_scipys_trimmed_mean(seeds):
    values = np.random.default_rng(seeds).normal(size=(3, seeds))
    assert interquartile_mean(values) == pytest.approx(stats.trim_mean(values, 0.25, axis=1))


def test_the_interval_matches_every_possible_resample():
    values = [0.0, 1.0, 2.5, 4.0, 9.0]
    every = stats.trim_mean(list(itertools.product(values, repeat=5)), 0.25, axis=1)
    found = estimate_mean(values)
    assert found.value == 2.5
    assert (every < found.low).mean() < 0.035
    assert (every <= found.low).mean() > 0.015
    assert (every > found.high).mean() < 0.035
    assert (every >= found.high).mean() > 0.015
    assert estimate_mean(values[::-1]) == found


def test_the_chance_of_beating_is_the_mann_whitney_statistic():
    rng = np.random.default_rng(0)
    ours, theirs = rng.integers(5, size=9) + 1, rng.integers(5, size=6)
    found = probability_of_beating(ours, theirs)
    assert found.value == pytest.approx(stats.mannwhitneyu(ours, theirs).statistic / 54)
    assert found.low < found.value < found.high
    assert probability_of_beating([3, 4], [1, 2]) == pytest.approx((1, 1, 1))


@pytest.mark.parametrize(("optimum", "target"), [(200, 190), (-10, -10.5)])
def test_a_share_of_the_optimum_lies_below_it_whatever_its_sign(optimum, target):
    assert return_at(0.95, optimum) == pytest.approx(target)
    assert share_of(target, optimum) == pytest.approx(0.95)


def summary(*curves, statuses=None):
    trials = [
        Trial(
            seed=seed,
            status=statuses[seed] if statuses else "done",
            history=tuple(Point(100 * i, i, value, 2.0 * i) for i, value in enumerate(curve)),
        )
        for seed, curve in enumerate(curves)
    ]
    arm = ArmResult(name="a", trials=trials)
    return summarize(CaseResult(label="e", family="e", arms=[arm], target=5, optimum=10), arm)


def test_a_run_that_misses_the_target_counts_as_the_slowest():
    row = summary([0, 5, 6], [0, 1, 7], [0, 1, 2])
    assert (row["reached_target"], row["steps_to_target"], row["seconds_to_target"]) == (2, 200, 4)
    row = summary([0, 5, 6], [0, 1, 2], [0, 1, 2])
    assert (row["reached_target"], row["steps_to_target"]) == (1, None)


def test_failed_runs_stay_in_the_mean():
    row = summary([-1, 8, 9], [0, 4], [], statuses=["done", "failed", "crashed"])
    assert (row["runs"], row["finished"]) == (3, 1)
    assert math.isclose(row["return"], (9 + 4 - 1) / 3)
    assert math.isclose(row["share_of_optimum"], 0.4)
