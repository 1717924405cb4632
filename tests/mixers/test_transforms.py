import numpy as np
import pytest

from modfact import ModfactError
from modfact.mixers.transforms import TRANSFORMS, Transform

EVERY = [*TRANSFORMS.values(), Transform("asinh", 9, 0.4), Transform("power", 3)]


@pytest.mark.parametrize("transform", EVERY, ids=str)
def test_increases_keeps_the_ends_and_inverts(transform):
    z = np.linspace(-1, 2, 61)
    y = transform.forward(z)
    assert (np.diff(y) > 0).all()
    assert transform.forward(np.array([0.0, 1.0])) == pytest.approx([0, 1])
    assert transform.inverse(y) == pytest.approx(z, abs=1e-9)
    assert (np.diff(transform.inverse(np.linspace(-3, 4, 701), reach=2)) > 0).all()


def test_reach_follows_the_curve_past_both_ends():
    y = np.array([-0.5, 1.5])
    assert Transform("log", 3).inverse(y, reach=2) == pytest.approx((4**y - 1) / 3)


@pytest.mark.parametrize("name", TRANSFORMS)
@pytest.mark.parametrize("shape", [1e-3, 1e9])
def test_extreme_shapes_stay_finite(name, shape):
    transform, x = Transform(name, shape), np.array([-1e9, -1, 0, 1e-300, 0.5, 1, 1.9, 1e9])
    assert np.isfinite([transform.forward(x), transform.inverse(x, reach=2)]).all()


@pytest.mark.parametrize("transform", EVERY, ids=str)
def test_torch_agrees_with_numpy(transform):
    import torch

    x = np.linspace(-0.5, 1.5, 21)
    for method in (transform.forward, transform.inverse):
        assert method(torch.tensor(x), xp=torch).numpy() == pytest.approx(method(x))


@pytest.mark.parametrize("bad", [("expo", 1), ("exp", 0), ("log", np.nan), ("asinh", 1, 2)])
def test_bad_transforms_are_refused(bad):
    with pytest.raises(ModfactError, match=bad[0]):
        Transform(*bad)
