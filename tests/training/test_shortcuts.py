"""Every shortcut gives the gradient of the plain computation."""

import pytest
import torch

import modfact as mf
from modfact.kernels.distinct import number_rows
from modfact.kernels.gru import gru
from modfact.kernels.products import affine
from modfact.kernels.sparse import Layer
from modfact.mixers import MIXERS
from modfact.training import make_plan, train_seeds
from modfact.training.acting import Actor
from modfact.training.optimiser import Adam


def assert_merging_changes_nothing(trainer, sample):
    learner = trainer.learner
    learner.merge, sample = True, learner.scaled(sample)
    merged, merged_loss, _ = learner.gradient(sample)
    learner.merge = False
    plain, plain_loss, _ = learner.gradient(sample)
    assert plain.abs().max() > 1e-3
    torch.testing.assert_close(merged_loss, plain_loss, rtol=1e-4, atol=1e-6)
    torch.testing.assert_close(merged, plain, rtol=1e-3, atol=2e-5 * float(plain.abs().max()))


@pytest.mark.parametrize("mixer", MIXERS)
@pytest.mark.parametrize("recurrent", [False, True])
def test_merging_rows_with_masks_deaths_and_padding(started, ragged, mixer, recurrent):
    subteams = [["a", "b", "d"], ["c"], ["e"]]
    settings = {"mixer": mixer, "recurrent": recurrent, "subteams": subteams, "td_lambda": 0.5}
    trainer, sample = started(ragged, (0, 1), 128, **settings)
    assert trainer.model.agents.read(sample.frame, None, True).shares_outputs
    assert_merging_changes_nothing(trainer, sample)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"subteams": "global"},
        {"subteams": "global", "mixer": "qmix", "recurrent": True},
        {"subteams": "global", "mixer": "qmix", "window": 20, "agent_ids": True},
        {"share_weights": False},
        {"mixer_state": "whole"},
        {"mixer": "vdn", "transform": "exp"},
        {"mixer": "table", "subteam_rewards": True},
    ],
    ids=str,
)
def test_merging_rows_in_a_fleet(started, settings):
    env = mf.make_env("deadliest_catch", boats=16)
    assert_merging_changes_nothing(*started(env, **settings))


def test_splitting_a_batch_of_real_valued_observations(started):
    env = mf.make_env("firefighting_graph", agents=96, horizon=20, observe="noisy_levels")
    assert_merging_changes_nothing(*started(env, mixer="qmix", subteams="global", window=20))


@pytest.mark.parametrize("mixer", MIXERS)
@pytest.mark.parametrize(
    "settings",
    [
        {"observe": "noisy_levels", "agent_ids": True},
        {"observe": "levels", "subteams": "global"},
        {"observe": "noisy_levels", "recurrent": True, "hidden": 20},
        {"observe": "levels", "share_weights": False, "hidden": 96},
    ],
    ids=str,
)
def test_compiled_networks_give_the_plain_gradient(started, monkeypatch, mixer, settings):
    settings = dict(settings)
    env = mf.make_env("firefighting_graph", agents=7, horizon=9, observe=settings.pop("observe"))
    seeds = (0, 1) if settings.get("share_weights", True) else (0,)
    trainer, sample = started(env, seeds, mixer=mixer, **settings)
    sample, layers = trainer.learner.scaled(sample), []
    monkeypatch.setattr("modfact.kernels.layers._WORTH_COMPILING", 0)
    monkeypatch.setattr(
        Layer, "back", lambda *given, back=Layer.back: layers.append(0) or back(*given)
    )
    found = []
    # The loops are for one thread.
    for threads in 1, 2:
        layers.clear()
        monkeypatch.setattr(torch, "get_num_threads", lambda count=threads: count)
        found.append(trainer.learner.gradient(sample))
        assert bool(layers) == (threads == 1)
    torch.testing.assert_close(*found, rtol=1e-3, atol=2e-5 * float(found[1][0].abs().max()))


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize(("levels", "overflows"), [(2, False), (16, True)])
def test_acting_by_lookup_equals_the_plain_network(
    started, monkeypatch, recurrent, levels, overflows
):
    monkeypatch.setattr("modfact.kernels.gru._ROWS_AT_ONCE", 16)
    env = mf.make_env("firefighting_graph", agents=5, levels=levels, horizon=20, observe="levels")
    trainer, _ = started(env, (0, 1), recurrent=recurrent, agent_ids=True)
    agents, weights = trainer.model.agents, trainer.learner.weights
    looked_up, plain = Actor(agents, 2, 6, env.spec), Actor(agents, 2, 6)
    batch, generator = env.start([0, 1], 6), torch.Generator().manual_seed(0)
    frame = batch.reset()
    for step in range(20):
        if step % 4 == 0:
            weights.normal_(0, 0.2, generator=generator)
            looked_up.weights_changed()
        draws = torch.rand(12, 5, generator=generator).numpy()
        actions = looked_up.act(frame, 0.3, draws)
        assert torch.equal(actions, plain.act(frame, 0.3, draws))
        torch.testing.assert_close(looked_up.memory, plain.memory)
        frame = batch.step(actions).frame
    assert (looked_up.known.rows.count > looked_up.known.rows.limit) == overflows


def test_training_acts_on_its_latest_weights():
    runs = [
        mf.train("deadliest_catch", steps=1500, evaluations=0, epsilon_start=0.3, merge_rows=merge)
        for merge in (True, False)
    ]
    found, expected = (run.policy.agents.state_dict() for run in runs)
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-3)


@pytest.mark.parametrize("width", [1, 4, 8, 9, 16, 21])
def test_distinct_equals_unique(width):
    generator = torch.Generator().manual_seed(0)
    groups = torch.randint(3, (2, 900), generator=generator)
    table = (torch.rand(2, 900, width, generator=generator) < 0.1).to(torch.uint8) * 255
    first, numbers = map(torch.from_numpy, number_rows(groups.numpy(), table.numpy()))
    for copy in range(2):
        rows = torch.cat([groups[copy, :, None], table[copy]], 1)
        assert torch.equal(rows[first[copy]][numbers[copy]], rows)
        assert numbers[copy].max() + 1 == len(rows.unique(dim=0))


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("rows", [1, 5, 400])
def test_gru_equals_torchs(monkeypatch, rows, threads):
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    torch.manual_seed(0)
    reference = torch.nn.GRU(4, 64)
    inputs, index = torch.randn(6, 4), torch.randint(6, (7, rows))
    start, weights = torch.randn(1, rows, 64), torch.randn(7, rows, 64)
    table = torch.nn.functional.linear(inputs, reference.weight_ih_l0, reference.bias_ih_l0)
    own = reference.weight_hh_l0.T[None], reference.bias_hh_l0[None, None]
    ours, theirs = gru(table, index, start, *own)[0], reference(inputs[index], start)[0]
    torch.testing.assert_close(ours, theirs)
    found, expected = (
        torch.autograd.grad((states * weights).sum(), list(reference.parameters()))
        for states in (ours, theirs)
    )
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("onednn", {False, torch.backends.mkldnn.is_available()})
@pytest.mark.parametrize(("copies", "outputs"), [(1, 64), (1, 1), (2, 3)])
def test_large_products_equal_plain_ones(monkeypatch, onednn, copies, outputs):
    monkeypatch.setattr("modfact.kernels.products.ONEDNN", onednn)
    torch.manual_seed(0)
    shapes = (copies, 4000, 48), (copies, 48, outputs), (copies, 1, outputs)
    inputs, weight, bias = parts = [torch.randn(shape, requires_grad=True) for shape in shapes]
    found, expected = (
        (out, *torch.autograd.grad(out.sin().sum(), parts))
        for out in (affine(inputs, weight, bias), inputs @ weight + bias)
    )
    torch.testing.assert_close(found, expected, rtol=1e-3, atol=2e-3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64], ids=["compiled", "plain"])
def test_adam_equals_torchs_with_each_seed_clipped_alone(dtype):
    torch.manual_seed(0)
    ours = Adam(torch.randn(2, 30, dtype=dtype), max_norm=3)
    theirs = [row.clone().requires_grad_() for row in ours.weights]
    reference = torch.optim.Adam(theirs, lr=0.01)
    for count in range(1, 30):
        gradient = torch.randn(2, 30, dtype=dtype) * torch.tensor([[0.1], [count]])
        for weights, row in zip(theirs, gradient, strict=True):
            weights.grad = row.clone()
            torch.nn.utils.clip_grad_norm_(weights, 3)
        reference.step()
        ours.step(gradient, 0.01, count)
    torch.testing.assert_close(ours.weights, torch.stack(theirs).detach())


@pytest.mark.parametrize("settings", [{}, {"mixer": "qmix", "recurrent": True}], ids=str)
def test_seeds_in_one_batch_learn_what_they_would_alone(settings):
    plan = make_plan("deadliest_catch", steps=800, envs=8, evaluations=1, **settings)
    together = train_seeds(plan, [3, 4, 5])
    alone = train_seeds(plan, [4])[0]
    found, expected = together[1].policy.agents, alone.policy.agents
    torch.testing.assert_close(found.state_dict(), expected.state_dict(), rtol=0, atol=2e-4)
    assert together[1].history[0].mean_return == alone.history[0].mean_return
    assert not torch.equal(found.utilities.weight, together[0].policy.agents.utilities.weight)
