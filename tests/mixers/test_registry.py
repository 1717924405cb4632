"""What holds for every mixer."""

import itertools

import pytest
import torch

from modfact.mixers import MIXERS, Rows, Shape
from modfact.mixers.transformed import Transformed, TwoHeaded
from modfact.mixers.transforms import TRANSFORMS

SHAPE = Shape(members=3, actions=3, state=5, features=4)
BUILDERS = {
    **MIXERS,
    "transformed": lambda shape: Transformed(MIXERS["ow-qmix"](shape), TRANSFORMS["exp"]),
    "two-headed": lambda shape: TwoHeaded(MIXERS["vdn"](shape), TRANSFORMS["log"], 0.05),
}


def build(name, seed=0):
    torch.manual_seed(seed)
    mixer = BUILDERS[name](SHAPE)
    with torch.no_grad():
        for weights in mixer.parameters():
            weights.mul_(2)
    return mixer


def random_batch(*leading):
    available = torch.rand(*leading, 3, 3) < 0.7
    available[..., 1] |= ~available.any(-1)
    return {
        "utilities": torch.randn(*leading, 3, 3),
        "state": torch.randn(*leading, 5),
        "actions": (torch.rand(*leading, 3, 3) + available).argmax(-1),
        "features": torch.randn(*leading, 3, 4),
        "available": available,
        "present": torch.rand(*leading, 3) < 0.7,
    }


def everything(mixer, batch):
    """The value, bootstrap and penalty of each row."""
    rows = Rows.of(**batch)
    rows.target, rows.lagged_best = batch["state"][..., 0], batch["state"][..., 1]
    value = mixer(rows)
    penalty = mixer.penalty(rows, value)
    later = mixer.bootstrap(rows.with_actions(mixer.choose(rows)))
    return torch.stack([value, later, 0 * value if penalty is None else penalty], -1)


@pytest.mark.parametrize("name", [name for name, each in MIXERS.items() if each.consistent])
@pytest.mark.parametrize("seed", range(3))
def test_greedy_actions_maximise_the_mixed_value(name, seed):
    mixer, batch = build(name, seed), random_batch(200)
    rows = Rows.of(**batch | {"actions": None})
    best = torch.full((200,), -torch.inf)
    for joint in itertools.product(range(3), repeat=3):
        legal = batch["available"][:, range(3), joint].all(-1)
        value = mixer(rows.with_actions(torch.tensor(joint).expand(200, -1)))
        best = torch.where(legal, best.maximum(value), best)
    torch.testing.assert_close(mixer(rows), best)


def test_the_consistent_mixers_are_the_expected_ones():
    promised = {name for name, each in MIXERS.items() if each.consistent}
    assert promised == {"vdn", "iql", "qmix", "qplex", "qfix"}


@pytest.mark.parametrize("name", BUILDERS)
def test_absent_members_and_unavailable_actions_change_nothing(name):
    mixer, batch = build(name), random_batch(60)
    absent = ~batch["present"]
    hidden = absent[..., None] | ~batch["available"]
    other = batch | {
        "utilities": torch.where(hidden, 50 * torch.randn(60, 3, 3), batch["utilities"]),
        "features": torch.where(absent[..., None], 50.0, batch["features"]),
        "actions": torch.where(absent, 2 - batch["actions"], batch["actions"]),
        "available": batch["available"] & ~absent[..., None],
    }
    expected = everything(mixer, batch)
    assert expected.isfinite().all()
    torch.testing.assert_close(everything(mixer, other), expected)


@pytest.mark.parametrize("name", BUILDERS)
def test_chosen_actions_are_available(name):
    mixer, batch = build(name), random_batch(100)
    choice = mixer.choose(Rows.of(**batch))
    assert batch["available"].gather(-1, choice[..., None])[batch["present"]].all()


@pytest.mark.parametrize("name", BUILDERS)
def test_the_batched_call_equals_a_loop_over_subteams(name):
    mixer, batch = build(name), random_batch(7, 4)
    alone = [everything(mixer, {k: v[:, i] for k, v in batch.items()}) for i in range(4)]
    torch.testing.assert_close(
        everything(mixer, batch), torch.stack(alone, 1), rtol=1e-4, atol=1e-4
    )
