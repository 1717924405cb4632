"""The TD target, the replay, and the faults that related tools have had in them."""

import pytest
import torch

import modfact as mf
from modfact.envs import Frame
from modfact.mixers import MIXERS
from modfact.mixers.rows import AgentOutputs
from modfact.training.acting import Actor
from modfact.training.returns import lambda_returns
from modfact.training.scaling import RewardScale


def row(*values):
    return torch.tensor([values])


@pytest.mark.parametrize(("lam", "expected"), [(0, [6, 2]), (1, [2, 2]), (0.5, [4, 2])])
def test_lambda_returns_at_the_end_of_an_episode(lam, expected):
    found = lambda_returns(row(1.0, 2), row(10.0, 99), row(False, True), row(True, True), 0.5, lam)
    assert found.tolist() == [expected]


def test_lambda_returns_bootstrap_at_a_time_limit_and_ignore_padding():
    ended, valid = row(False, False, False), row(True, True, False)
    found = lambda_returns(row(1.0, 2, torch.nan), row(10.0, 4, torch.nan), ended, valid, 0.5, 1)
    assert found[0, :2].tolist() == [3, 4]


def first_step_target(started, env, online, lagged, **settings):
    """The target of a first step, where the one agent's utilities at each time are as given."""
    trainer, sample = started(env, subteams="global", window=2, **settings)
    learner, seen = trainer.learner, []
    learner.merge, sample = False, sample._replace(reward=sample.reward.float())
    for model, table in (learner.model, online), (learner.lagged, lagged):
        model.level.zero_()
        utilities = torch.tensor(table)[sample.frame.observations.flatten(1).long()]
        features = torch.zeros(*utilities.shape[:2], 64)
        model.agents.forward = lambda inputs, u=utilities, f=features: AgentOutputs(
            u, f, inputs.available
        )
    targets = learner.targets
    learner.targets = lambda *args: seen.append(targets(*args)) or seen[0]
    learner.loss(learner._prepare(sample, sample.valid[..., None].float()))
    return float(seen[0][0, 0, 0])


@pytest.mark.parametrize("double_q", [True, False])
def test_the_bootstrap_respects_the_next_mask(started, scripted, double_q):
    def masks(time):
        return torch.stack([time >= 0, time != 1], 1)[:, None]

    env = scripted(lambda actions, time: (0, False), 2, (2,), masks)
    tables = [[[0.0, 0], [1, best], [0, 0]] for best in (100, -100)]
    settings = {"gamma": 0.9, "double_q": double_q}
    for mixer in MIXERS:
        found = [first_step_target(started, env, t, t, mixer=mixer, **settings) for t in tables]
        assert found[0] == found[1], mixer
        if mixer == "vdn":
            assert found[0] == pytest.approx(0.9)


@pytest.mark.parametrize(("double_q", "expected"), [(True, 2), (False, 7)])
def test_double_q_chooses_at_the_next_step(started, scripted, double_q, expected):
    env = scripted(lambda actions, time: (0, False), 2, (2,))
    online, lagged = [[5.0, 0], [0, 5], [0, 0]], [[0.0, 0], [7, 2], [0, 0]]
    settings = {"mixer": "vdn", "gamma": 1, "double_q": double_q}
    assert first_step_target(started, env, online, lagged, **settings) == expected


@pytest.mark.parametrize("mixer", MIXERS)
def test_what_lies_past_the_end_of_an_episode_changes_nothing(started, ragged, mixer):
    settings = {"mixer": mixer, "subteams": [["a", "b"], ["c", "d"], ["e"]], "td_lambda": 0.7}
    trainer, sample = started(ragged, recurrent=True, **settings)
    padding = torch.cat([sample.valid[:, :1] & False, ~sample.valid], 1)[..., None, None]
    assert padding.any()
    frame = sample.frame._replace(
        observations=sample.frame.observations.masked_fill(padding, 7),
        available=sample.frame.available & ~padding,
    )
    sample = trainer.learner.scaled(sample)
    spoiled = sample._replace(frame=frame, reward=sample.reward + 1e6 * ~sample.valid[..., None])
    expected = trainer.learner.gradient(sample)
    assert all(each.isfinite().all() for each in expected)
    torch.testing.assert_close(trainer.learner.gradient(spoiled), expected)


def test_memory_starts_afresh_and_acting_agrees_with_replay(started, ragged):
    trainer, sample = started(ragged, subteams="global", recurrent=True)
    agents, windows = trainer.model.agents, sample.valid.shape[2]
    last = torch.nn.functional.pad(sample.actions.long(), (0, 0, 0, 0, 1, 0), value=-1)
    replayed = agents(agents.read(sample.frame, last, True)).features.view(-1, windows, 5, 64)
    actor = Actor(agents, 1, windows)
    for _episode in range(2):
        for time in range(len(replayed) - 1):
            actor.act(Frame(*(each if each is None else each[0, time] for each in sample.frame)))
            actor.last_actions.copy_(sample.actions[0, time])
            torch.testing.assert_close(actor.memory[0], replayed[time].flatten(0, 1))
        actor.forget(torch.ones(windows, dtype=torch.bool))


@pytest.mark.parametrize("settings", [{}, {"window": 3}, {"recurrent": True}], ids=str)
def test_a_wrapped_replay_holds_real_steps(started, ragged, settings):
    _, sample = started(ragged, (0, 1), 500, subteams="global", buffer_size=300, **settings)
    valid, seen = sample.valid, sample.frame.observations[..., 0, 0].long()
    actions, time = sample.actions[valid].long(), sample.time[valid]
    reward, ended = ragged.pay(actions, time)
    assert torch.equal(seen[:, :-1][valid], time)
    assert torch.equal(seen[:, 1:][valid], time + 1)
    assert torch.equal(sample.reward[valid][:, 0], reward.double())
    assert torch.equal(sample.ended[valid], ended)
    assert ragged.masks(time).gather(-1, actions[..., None]).all()
    assert set(time.tolist()) == set(range(5))


@pytest.mark.parametrize("gamma", [0.9, 1])
def test_scaling_rewards_keeps_the_order_of_episodes_of_any_length(gamma):
    generator = torch.Generator().manual_seed(0)
    episodes = [100 + torch.randn(n, generator=generator).double() for n in (1, 2, 5, 9, 3)]
    times = [torch.arange(len(each)) for each in episodes]
    scale = RewardScale(1, gamma, "cpu")
    scale.fit(0, torch.cat(episodes), torch.cat(times), torch.cat([t == t[-1] for t in times]), 1)
    for reward, time in zip(episodes, times, strict=True):
        shaped = scale(
            reward.view(1, -1, 1, 1), *(t.view(1, -1, 1) for t in (time, time == time[-1]))
        )
        value = scale.restore(shaped.flatten().double() @ gamma ** time.double())
        assert float(value) == pytest.approx(float(reward @ gamma ** time.double()), rel=1e-5)


def test_every_arm_gets_the_same_steps_and_updates():
    arms = [(envs, subteams) for envs in (1, 8, 7) for subteams in ("auto", "global")]
    settings = {"steps": 500, "evaluations": 0}
    runs = [mf.train("deadliest_catch", envs=n, subteams=s, **settings) for n, s in arms]
    assert {(run.steps, run.updates) for run in runs} == {(500, (500 - 100) // 32)}
