"""The compiled layers equal torch's, whatever the sizes."""

from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from modfact.kernels.floats import exp
from modfact.kernels.layers import _Network, network
from modfact.kernels.sparse import Layer
from modfact.mixers import mlp
from modfact.training.stacking import stack

WIDTHS = st.sampled_from([1, 2, 6, 7, 31, 32, 33, 64, 65, 96, 130])


def plain(inputs, parameters, rectify):
    for start in range(0, len(parameters), 2):
        weight, bias = parameters[start : start + 2]
        inputs = inputs @ weight + bias.repeat(1, inputs.shape[1] // bias.shape[1], 1)
        inputs = inputs.relu() if rectify or start + 2 < len(parameters) else inputs
    return inputs


def whole_numbers(*shape):
    """Small, with many zeros. Their sums are exact in any order, so results must be identical."""
    return torch.randint(-1, 2, shape).float().requires_grad_()


@settings(max_examples=150)
@given(
    copies=st.integers(1, 3),
    teams=st.sampled_from([1, 9, 64, 90]),
    period=st.sampled_from([1, 3, 7]),
    widths=st.lists(WIDTHS, min_size=2, max_size=4),
    rectify=st.booleans(),
)
def test_values_and_gradients_equal_torchs(copies, teams, period, widths, rectify):
    torch.manual_seed(0)
    inputs, parameters = whole_numbers(copies, teams * period, widths[0]), []
    for depth, width in pairwise(widths):
        rows = 1 if parameters else period
        parameters += [whole_numbers(copies, depth, width), whole_numbers(copies, rows, width)]
    grad = whole_numbers(copies, teams * period, widths[-1])
    found, expected = (
        (out, *torch.autograd.grad(out, [inputs, *parameters], grad))
        for out in (
            _Network.apply(rectify, inputs, *parameters),
            plain(inputs, parameters, rectify),
        )
    )
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.parametrize("learning", [False, True])
def test_a_wide_dense_first_layer_goes_to_torch_and_the_rest_do_not(monkeypatch, learning):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 1)
    depths = []

    def spy(inputs, *others):
        depths.append(inputs.shape[-1])
        return Layer(inputs, *others)

    monkeypatch.setattr("modfact.kernels.layers.Layer", spy)
    inputs = torch.ones(1, 500, 200)
    parameters = [whole_numbers(1, *shape) for shape in [(200, 64), (1, 64), (64, 3), (1, 3)]]
    with torch.set_grad_enabled(learning):
        assert torch.equal(network(inputs, parameters), plain(inputs, parameters, False))
    assert depths == [64]


def test_a_nan_survives_a_relu():
    inputs = np.zeros((1, 3, 64), np.float32)
    inputs[0, 1, 5] = np.nan
    ones = np.ones((1, 64, 32), np.float32)
    out = Layer(inputs, ones, ones[:, :1], True).out
    assert np.isnan(out).all(-1).tolist() == [[False, True, False]]


@pytest.mark.parametrize("shape", [(1, 4, 63), (2, 4, 64)])
def test_inputs_of_another_size_never_reach_the_loops(shape):
    ones = np.ones((1, 64, 32), np.float32)
    with pytest.raises(RuntimeError, match="do not fit"):
        Layer(np.ones(shape, np.float32), ones, ones[:, :1], False)


def test_changing_a_saved_output_is_noticed():
    out = _Network.apply(
        True, whole_numbers(1, 4, 8), whole_numbers(1, 8, 8), whole_numbers(1, 1, 8)
    )
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        out.sub_(1).sum().backward()


def test_the_exponential():
    inputs = np.linspace(-10, 10, 999, dtype=np.float32)
    np.testing.assert_allclose([exp(x) for x in inputs], np.exp(inputs.astype(float)), rtol=1e-6)
    assert np.isnan(exp(np.float32("nan")))


@pytest.mark.parametrize(
    "change",
    [
        lambda layers: layers,
        lambda layers: layers[:-1],
        lambda layers: layers[:1] + torch.nn.Sequential(torch.nn.Tanh()) + layers[2:],
    ],
    ids=["whole", "ends on a ReLU", "another activation"],
)
def test_a_stacked_sequence_computes_what_it_did_before(change):
    torch.manual_seed(0)
    layers, inputs = change(mlp(5, 64, 64, 2)), torch.randn(1, 900, 5)
    expected = layers(inputs), layers[:2](inputs)
    stacked = stack([layers])
    torch.testing.assert_close((stacked(inputs), stacked[:2](inputs)), expected)
