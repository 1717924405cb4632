"""Each mixer against hand calculation."""

import itertools

import pytest
import torch

import modfact as mf
from modfact.mixers import MIXERS, Rows, Shape

SHAPE = Shape(members=2, actions=2, state=1, features=3)
JOINT = torch.tensor(list(itertools.product(range(2), repeat=2)))


def every_joint_action(utilities, **more):
    features = torch.linspace(-1, 1, 6).view(2, 3).expand(4, 2, 3)
    return Rows.of(utilities.expand(4, 2, 2), torch.ones(4, 1), JOINT, features=features, **more)


def set_output(network, values):
    *_, last = network.modules()
    with torch.no_grad():
        last.weight.zero_()
        last.bias.copy_(torch.as_tensor(values))


def test_vdn_adds():
    rows = every_joint_action(torch.tensor([[1.0, 2], [10, 20]]))
    assert MIXERS["vdn"](SHAPE)(rows).tolist() == [11, 21, 12, 22]


def test_qmix_takes_absolute_weights():
    mixer = MIXERS["qmix"](SHAPE, embedding=1)
    set_output(mixer.first_weights, [-2.0, 3.0])
    set_output(mixer.from_state, 1.0)
    set_output(mixer.second_weights, [-0.5])
    set_output(mixer.second_bias, [4.0])
    values = mixer(every_joint_action(torch.tensor([[1.0, -5], [2, 0]])))
    expected = 0.5 * torch.nn.functional.elu(torch.tensor([9.0, 3, -3, -9])) + 4
    torch.testing.assert_close(values, expected)


def test_qfix_rescales_the_advantage():
    mixer = MIXERS["qfix"](SHAPE)
    set_output(mixer.weight, [2.0])
    set_output(mixer.bias, [1.0])
    values = mixer(every_joint_action(torch.tensor([[1.0, 2], [10, 20]])))
    assert values.tolist() == [23 - 3 * 11, 23 - 3 * 1, 23 - 3 * 10, 23]


def test_qtran_penalties():
    mixer = MIXERS["qtran"](SHAPE, opt_weight=2.0, nopt_weight=0.5)
    set_output(mixer.head, [5.0])
    set_output(mixer.offset, [1.0])
    rows = every_joint_action(torch.tensor([[0.0, 3], [1, 4]]))
    # The sums with the offset are 2, 5, 5 and 8, against a critic of 5 everywhere.
    assert mixer.penalty(rows, mixer(rows)).tolist() == [18 + 4.5, 18, 18, 18]


def test_qtran_penalties_send_no_gradient_into_the_critic():
    mixer = MIXERS["qtran"](SHAPE)
    utilities = torch.tensor([[-3.0, 0], [-2, 1]], requires_grad=True)
    rows = every_joint_action(utilities)
    mixer.penalty(rows, mixer(rows)).sum().backward()
    critic = [*mixer.head.parameters(), *mixer.encoder.parameters()]
    assert all(weights.grad is None for weights in critic)
    assert utilities.grad.abs().min() > 0
    assert mixer.offset[-1].bias.grad != 0


@pytest.mark.parametrize(
    ("name", "weights"), [("ow-qmix", [0.1, 1, 1, 0.1]), ("cw-qmix", [0.1, 0.1, 1, 1])]
)
def test_weighted_qmix_weights(name, weights):
    mixer = MIXERS[name](SHAPE)
    rows = every_joint_action(torch.tensor([[0.0, 1], [0, 1]]))
    errors = torch.tensor([1.0, -2, -3, 4])
    rows.target = mixer.monotonic(rows).detach() - errors
    rows.lagged_best = rows.target + torch.tensor([1, 1, -1, 1])
    torch.testing.assert_close(mixer.penalty(rows, mixer(rows)), torch.tensor(weights) * errors**2)


def test_table_takes_the_exact_legal_maximum():
    torch.manual_seed(0)
    mixer = MIXERS["table"](SHAPE)
    set_output(mixer.critic, [0.0] * 5 + [5, 9, 7, 1])
    rows = every_joint_action(torch.zeros(2, 2))
    assert mixer(rows).tolist() == [5, 9, 7, 1]
    assert mixer.choose(rows).tolist() == [[0, 1]] * 4
    available = torch.tensor([[True, True], [True, False]]).expand(4, 2, 2)
    masked = every_joint_action(torch.zeros(2, 2), available=available)
    assert mixer.choose(masked).tolist() == [[1, 0]] * 4


def test_table_refuses_a_large_subteam_with_advice():
    with pytest.raises(mf.ModfactError, match=r"3\^48.*max_size"):
        MIXERS["table"](Shape(members=48, actions=3, state=1))


def test_a_mixer_trains_in_a_plain_torch_loop():
    torch.manual_seed(0)
    mixer, utilities = MIXERS["qmix"](SHAPE), torch.zeros(2, 2, requires_grad=True)
    payoff = torch.tensor([0.0, 1, 1, 8])
    optimiser = torch.optim.Adam([utilities, *mixer.parameters()], lr=0.01)
    for _ in range(400):
        optimiser.zero_grad()
        (mixer(every_joint_action(utilities)) - payoff).square().mean().backward()
        optimiser.step()
    torch.testing.assert_close(mixer(every_joint_action(utilities)), payoff, atol=0.1, rtol=0)
