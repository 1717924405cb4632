"""The compiled QMIX equals the plain one."""

import pytest
import torch

from modfact.mixers import Rows, Shape
from modfact.mixers.qmix import QMIX
from modfact.training.stacking import stack


@pytest.mark.parametrize("learned_state", [False, True])
@pytest.mark.parametrize(
    ("copies", "members", "options"),
    [(1, 8, {}), (3, 3, {}), (2, 1, {"embedding": 5, "hidden": 7}), (1, 2, {"embedding": 1})],
)
def test_values_and_gradients(monkeypatch, copies, members, options, learned_state):
    torch.manual_seed(0)
    shape = Shape(members=members, actions=2, state=5)
    mixer = stack([QMIX(shape, **options) for _ in range(copies)])
    utilities = torch.randn(copies, 300, members, 2, requires_grad=True)
    # Few states, so that each is shared by many rows.
    state = torch.randint(2, (copies, 300, 5)).float().requires_grad_(learned_state)
    wanted = [utilities, *mixer.parameters(), *[state] * learned_state]
    found = []
    for threads in 1, 2:
        monkeypatch.setattr(torch, "get_num_threads", lambda count=threads: count)
        values = mixer(Rows.of(utilities, state))
        assert ("QMIX" in values.grad_fn.name()) == (threads == 1)
        found.append([values, *torch.autograd.grad(values.sin().sum(), wanted)])
    torch.testing.assert_close(*found, rtol=1e-4, atol=1e-4)
