import numpy as np
import pytest
from scipy import stats

from modfact.discovery.design import make_design
from modfact.discovery.levels import critical
from modfact.discovery.model import Model
from modfact.discovery.scans import sweep

SINGLES = [(), (0,), (1,), (2,), (3,)]


@pytest.fixture
def design(rng):
    actions = rng.integers(3, size=(4, 500)).astype(np.uint8)
    actions[1, :300] = actions[0, :300]
    return make_design(actions, [3] * 4, {"x": rng.normal(size=500)}, np.arange(500))


def squared_error(design, terms, targets):
    columns = design.columns(design.factors(terms), slice(None)).T.astype(float)
    return np.linalg.lstsq(columns, targets)[1][0]


def test_adding_and_dropping_agree_with_a_fresh_fit(design, rng):
    targets, extra = rng.normal(size=500), [(0, 2), (1, 2, 4), (0, 1, 3)]
    model = Model(design, targets, 400)
    model.add(dict.fromkeys(SINGLES, 0))
    model.add(dict.fromkeys([(2, 3), *extra], 0))
    model.drop((2, 3))
    model.settle()
    model.use_all_rows()
    whole = squared_error(design, SINGLES + extra, targets)
    assert model.residuals @ model.residuals == pytest.approx(whole, rel=1e-5)
    without = squared_error(design, SINGLES + extra[1:], targets)
    assert model.loss_without((0, 2)) == pytest.approx(without - whole, rel=1e-3)


def test_a_rival_is_judged_as_by_two_fresh_fits(design, rng):
    targets = design.of(0)[0] * design.of(2)[0] + rng.normal(size=500)
    model = Model(design, targets, 500)
    model.add(dict.fromkeys([*SINGLES, (0, 2)], 0))
    rival = squared_error(design, [*SINGLES, (1, 2)], targets)
    both = squared_error(design, [*SINGLES, (1, 2), (0, 2)], targets)
    assert model.lead_over((0, 2), (1, 2)) == pytest.approx(rival - both, rel=0.01)


@pytest.mark.parametrize("term", [(0, 2, 3), (2, 3, 4), (0, 1, 2, 3), (0, 2, 3, 4)])
def test_a_sweep_ranks_the_true_term_first(design, term):
    model = Model(design, np.prod([design.of(v)[-1] for v in term], axis=0, dtype=float), 500)
    model.add({(): 0})
    assert sweep(model, len(design.scope(term)), 4 in term, 500)[0] == term


@pytest.mark.parametrize("level", [0.05, 1e-9, 1e-20])
def test_critical_values_follow_the_f_distribution(level):
    assert stats.f.sf(critical(4, 100, level) / 4, 4, 100) == pytest.approx(level, rel=1e-6, abs=0)
