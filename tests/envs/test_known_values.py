"""Published and computed values, from the very tables and steps that training uses."""

import itertools

import numpy as np
import pytest
import torch

import modfact as mf
from modfact.envs import deadliest_catch, firefighting_graph, generalized_firefighting


def exact_model(env, worlds, noise):
    """Rewards [world, joint action] and moves [world, joint action, world] of `env.advance`.

    `noise` [draws, step_noise] lists equally likely draws that cover every outcome.
    """
    joint = list(itertools.product(*map(range, env.spec.action_counts)))
    w, a, n = np.indices((len(worlds), len(joint), len(noise))).reshape(3, -1)
    worlds = torch.tensor(worlds)
    clock = torch.ones(len(w), dtype=torch.int64)
    outcome = env.advance(worlds[w], torch.tensor(joint)[a], noise[n], clock)
    digits = (worlds.max() + 1) ** torch.arange(worlds.shape[1]).flip(0)
    moves = np.zeros((len(worlds), len(joint), len(worlds)))
    np.add.at(moves, (w, a, (outcome.world @ digits).numpy()), 1 / len(noise))
    return outcome.payoffs.sum(1).view(len(worlds), len(joint), -1).mean(2).numpy(), moves


def faces(count, dice):
    return (torch.tensor(list(np.ndindex(*[count] * dice))) + 0.5) / count


def induct(rewards, moves, steps, choose, gamma=1.0):
    values = np.zeros(len(rewards))
    for _ in range(steps):
        values = choose(rewards + gamma * moves @ values)
    return values


def best(q):
    return q.max(1)


def uniform(q):
    return q.mean(1)


@pytest.mark.parametrize(
    ("crew", "optimum", "discounted", "never_hauling", "random"),
    [
        (2, 29.270665, 28.590722, 11.777782, -12.746918),
        (3, 43.905998, 42.886083, 17.666674, -21.640114),
        (4, 58.541330, 57.181444, 23.555565, -27.622366),
    ],
)
def test_deadliest_catch(crew, optimum, discounted, never_hauling, random):
    env = mf.make_env("deadliest_catch", boats=1, crew=crew)
    model = exact_model(env, [[s] for s in range(12)], faces(deadliest_catch.FACES, 1))
    no_haul = [2 not in joint for joint in np.ndindex(*[3] * crew)]
    found = [best, lambda q: q[:, no_haul].max(1), uniform]
    values = [induct(*model, 20, choose).mean() for choose in found]
    assert values == pytest.approx([optimum, never_hauling, random], abs=1e-6)
    assert mf.make_env("deadliest_catch", boats=5, crew=crew).optimum == pytest.approx(5 * optimum)
    for gamma in (0.9, 0.99):
        policy = (model[0] + gamma * model[1] @ induct(*model, 2000, best, gamma)).argmax(1)
        earned = induct(*model, 20, lambda q, policy=policy: q[range(12), policy]).mean()
        assert earned == pytest.approx(discounted, abs=1e-6)


def test_a_fleet_at_random_earns_the_exact_value_of_each_boat(mean_return):
    mean, error = mean_return(mf.make_env("deadliest_catch", boats=3), episodes=4000)
    assert mean == pytest.approx(3 * -21.640114, abs=4 * error)


def test_fog_replaces_that_share_of_the_readings():
    frame = mf.make_env("deadliest_catch", boats=1, fog=0.3).start([0], 20_000).reset()
    wrong = (frame.observations[:, :, :3] != frame.state[:, None, :3]).any(2)
    assert wrong.float().mean() == pytest.approx(0.3 * 2 / 3, abs=0.01)
    assert (wrong[:, 0] & wrong[:, 1]).float().mean() == pytest.approx(0.04, abs=0.005)
    assert (frame.observations[:, :, 3:7] == frame.state[:, None, 3:]).all()


@pytest.mark.parametrize(("boats", "tangle"), [(2, 1.0), (5, 0.4)])
def test_tangle_sets_the_distance_of_the_partition_into_boats(boats, tangle):
    graph = mf.make_env("deadliest_catch", boats=boats, tangle=tangle).graph()
    found = mf.distance(graph, [graph.agents[i : i + 3] for i in range(0, 3 * boats, 3)])
    assert (found.lower, found.upper) == pytest.approx(((boats - 1) * tangle / 4,) * 2)


@pytest.mark.parametrize(
    ("scenario", "value"), [("hand_sized_one_house", -2.25), ("hand_sized_two_houses", -2.2116)]
)
def test_hand_sized_optimum_is_known_and_can_be_earned(scenario, value, mean_return):
    env = mf.make_env(scenario)
    assert env.optimum == pytest.approx(value, abs=5e-5)
    chosen = mf.best_action(env.policy_graph()).action
    tables = [torch.tensor([a for (i, _), a in chosen.items() if i == agent]) for agent in (0, 1)]

    def policy(frame, time):
        readings = frame.observations.unflatten(2, (-1, 3)).argmax(3)
        types = readings @ 3 ** torch.arange(env.observed).flip(0)
        return torch.stack([tables[agent][types[:, agent]] for agent in (0, 1)], 1)

    mean, error = mean_return(env, policy, episodes=200_000)
    assert mean == pytest.approx(value, abs=4 * error)


def test_hand_sized_fixed_actions():
    env = mf.make_env("hand_sized_two_houses")
    rewards, _ = exact_model(env, list(np.ndindex(3, 3, 3)), torch.zeros(1, 0))
    assert rewards.mean(0) == pytest.approx([-2.4, -2.4, -2.49, -2.4])


def test_readings_follow_the_toolbox():
    chances = generalized_firefighting.reading_chances
    assert chances(2).tolist() == [[0.8, 0.2], [0.5, 0.5]]
    assert chances(3).tolist() == [[0.8, 0.2, 0], [0.2, 0.6, 0.2], [0, 0.2, 0.8]]


def test_the_city_has_the_toolbox_sizes():
    env = mf.make_env("city_40")
    assert (len(env.spec.agents), env.houses, set(env.spec.action_counts)) == (40, 144, {3})
    assert max(map(len, env.scopes)) == 2
    assert env.describe() == mf.make_env("generalized_firefighting").describe()


def fire_model(agents):
    """Houses move independently, so one throw of the same face for all gives each one's chances."""
    env = mf.make_env("firefighting_graph", agents=agents, observe="levels")
    worlds, joint = (torch.tensor(list(np.ndindex(*s))) for s in ([3] * (agents + 1), [2] * agents))
    w, a, face = np.indices((len(worlds), len(joint), firefighting_graph.FACES)).reshape(3, -1)
    noise = faces(firefighting_graph.FACES, 1)[face].expand(-1, agents + 1)
    outcome = env.advance(worlds[w], joint[a], noise, torch.ones(len(w)))
    levels = np.eye(3)[outcome.world].reshape(len(worlds), len(joint), -1, agents + 1, 3).mean(2)
    moves = np.ones((len(worlds), len(joint), 1))
    for house in range(agents + 1):
        moves = (moves[..., None] * levels[:, :, house, None]).reshape(*moves.shape[:2], -1)
    return outcome.payoffs.sum(1).view(*moves.shape[:2], -1).mean(2).numpy(), moves


FULL_STATE_AND_RANDOM = {
    2: [
        (-2.088889, -2.568519),
        (-3.387319, -4.773174),
        (-4.096219, -6.684167),
        (-4.339201, -8.355523),
    ],
    3: [(-2.498765, -3.225926), (-3.867710, -5.886958), (-4.428594, -8.126927)],
    4: [(-2.908642, -3.883333), (-4.258597, -6.991982), (-4.643545, -9.545419)],
    5: [(-3.317147, -4.540741), (-4.744976, -8.097005)],
}


@pytest.mark.parametrize("agents", FULL_STATE_AND_RANDOM)
def test_firefighting_with_the_full_state_and_at_random(agents):
    model = fire_model(agents)
    for horizon, expected in enumerate(FULL_STATE_AND_RANDOM[agents], 1):
        found = [induct(*model, horizon, choose).mean() for choose in (best, uniform)]
        assert found == pytest.approx(expected, abs=1e-6)


def decentralised_optimum(agents, horizon):
    """Every policy tree of all agents but the last, against the last one's best response."""
    rewards, moves = fire_model(agents)
    worlds = np.array(list(np.ndindex(*[3] * (agents + 1))))
    joint = np.array(list(np.ndindex(*[2] * agents)))
    chances = mf.make_env("firefighting_graph").flame_chances.double().numpy().round(6)
    flames = chances[worlds[:, joint + np.arange(agents)]].transpose(1, 0, 2)[:, None]
    sights = np.where(joint[None, :, None], flames, 1 - flames).prod(3)  # [action, sight, world]
    # For each joint history of actions and sights, its chance times the next expected rewards.
    belief, gains = np.full(len(worlds), 1 / len(worlds)), []
    for time in range(horizon):
        gains.append(belief @ rewards)
        if time + 1 < horizon:
            belief = np.tensordot(belief, moves, 1)[..., None, :] * sights
    trees = np.array(list(np.ndindex(*[2] * (2**horizon - 1) * (agents - 1))))
    trees = trees.reshape(len(trees), agents - 1, -1)
    powers = 2 ** np.arange(agents - 1, 0, -1)

    def respond(time, branches):
        options = []
        for own in (0, 1):
            acted = [(n, p, trees[:, range(agents - 1), n] @ powers + own) for n, p in branches]
            value = sum(gains[time][(*past, action)] for _, past, action in acted)
            for seen in (0, 1) if time + 1 < horizon else ():
                later = [
                    (2 * nodes + 1 + others, (*past, action, others @ powers + seen))
                    for nodes, past, action in acted
                    for others in joint[::2, :-1]
                ]
                value = value + respond(time + 1, later)
            options.append(value)
        return np.maximum(*options)

    return respond(0, [(np.zeros(agents - 1, int), ())]).max()


@pytest.mark.parametrize(
    ("agents", "horizon", "published"),
    [
        (2, 1, -2.481481481481),
        (2, 2, -4.394251851852),
        (2, 3, -5.806353540741),
        (2, 4, -6.626554898963),
        (3, 1, -3.051851851852),
        (3, 2, -5.213684938272),
        (3, 3, -6.654551071605),
        (4, 1, -3.622222222222),
        (4, 2, -6.027318518519),
        (5, 1, -4.192592592593),
        (5, 2, -6.846751604938),
    ],
)
def test_firefighting_optimum_by_exhaustive_search(agents, horizon, published):
    assert decentralised_optimum(agents, horizon) == pytest.approx(published, abs=1e-10)
    assert mf.make_env("firefighting_graph", agents=agents, horizon=horizon).optimum == published


@pytest.mark.parametrize(
    ("agents", "horizon", "value"),
    [(2, 3, -5.816201), (2, 5, -7.095827), (2, 6, -7.196444), (3, 3, -6.682766), (4, 3, -7.391423)],
)
def test_firefighting_best_fixed_action_sequence(agents, horizon, value):
    rewards, moves = fire_model(agents)
    belief, earned = np.full(len(rewards), 1 / len(rewards)), np.zeros(())
    for _ in range(horizon):
        earned, belief = earned[..., None] + belief @ rewards, np.tensordot(belief, moves, 1)
    assert earned.max() == pytest.approx(value, abs=1e-6)


def test_flames_show_the_new_level_of_the_house_just_visited():
    env = mf.make_env("firefighting_graph")
    batch = env.start([0], 60_000)
    assert not batch.reset().observations.any()
    frame = batch.step(torch.tensor([0, 1, 1]).expand(60_000, -1)).frame
    levels = frame.state[:, env.horizon :].unflatten(1, (4, 3)).argmax(2)[:, [0, 2, 3]]
    seen = [frame.observations[..., 1][levels == level].float().mean() for level in range(3)]
    assert seen == pytest.approx([0.2, 0.5, 0.8], abs=0.015)


def test_eight_firefighters_at_random(mean_return):
    env = mf.make_env("firefighting_graph", agents=8, horizon=20, observe="levels")
    mean, error = mean_return(env)
    assert mean == pytest.approx(-32.0, abs=0.05 + 4 * error)


SYSADMIN = [
    ("A", 2, "ring", 5.572660, 1.869946, 1.476242),
    ("A", 3, "one_way_ring", 8.356944, 2.620353, 2.213118),
    ("A", 3, "ring", 8.353932, 2.629132, 2.213990),
    ("B", 2, "ring", 4.333246, 1.779669, 1.508728),
    ("B", 3, "one_way_ring", 6.501706, 2.626643, 2.262166),
    ("B", 3, "ring", 6.489799, 2.628255, 2.263001),
]


@pytest.mark.parametrize(("preset", "agents", "network", "optimal", "never", "random"), SYSADMIN)
def test_sysadmin(preset, agents, network, optimal, never, random, mean_return):
    env = mf.make_env("sysadmin", preset=preset, agents=agents, network=network, horizon=200)
    states, joint = (np.array(list(np.ndindex(*[n] * agents))) for n in (9, 2))
    views = states
    for side in (-1, 1) if network == "ring" else (-1,):
        views = 3 * views + np.roll(states // 3, -side, 1)
    case = (2 * views[:, None] + joint)[..., None]
    events = np.array(list(np.ndindex(*[4] * agents))).T
    chances = env.chances.double().numpy().round(6)[case]
    odds = np.where(np.stack([events // 2, events % 2], -1), chances, 1 - chances).prod((2, 4))
    following = np.einsum(
        "sani,n->sai", env.following.numpy().take(4 * case + events), 9 ** np.arange(agents)[::-1]
    )
    rewards = (odds * env.pay.numpy().take(4 * case + events).sum(2)).sum(2)
    gamma, found = env.spec.gamma, []
    for choose in (best, lambda q: q[:, 0], uniform):
        values = np.zeros(len(states))
        for _ in range(350 if preset == "A" else 170):
            values = choose(rewards + gamma * np.einsum("sai,sai->sa", odds, values[following]))
        found.append(values[0])
    assert found == pytest.approx([optimal, never, random], abs=2e-6)
    mean, error = mean_return(env, lambda *_: torch.zeros(agents, dtype=int), 3000, gamma)
    assert mean == pytest.approx(never, abs=4 * error)


def test_a_machine_sees_itself_and_its_neighbours():
    batch = mf.make_env("sysadmin", agents=5).start([0], 50)
    batch.reset()
    for _ in range(4):
        seen = batch.step(torch.zeros(50, 5, dtype=int)).frame.observations
    assert seen[..., 1:3].any()
    assert torch.equal(seen[..., 6:9], seen[..., :3].roll(1, 1))
    assert torch.equal(seen[..., 9:], seen[..., :3].roll(-1, 1))


def entering_at(times):
    times = torch.tensor(times).repeat_interleave(torch.tensor([2, 2, 2, 3, 3]))
    return lambda frame, time: ((frame.observations[..., 1] == 0) | (times == time)).long()


@pytest.mark.parametrize(
    ("times", "value"), [([3, 4, 5, 6, 7], 5), ([3] * 5, -2.5), ([3, 3, 4, 5, 6], 2)]
)
def test_hallway_plans(times, value, mean_return):
    assert mean_return(mf.make_env("hallway"), entering_at(times), 50) == (value, 0)


def test_hallway_at_random_and_at_best(mean_return):
    env = mf.make_env("hallway")
    mean, error = mean_return(env)
    assert mean == pytest.approx(0.068, abs=0.006 + 3 * error)
    assert env.optimum == 5


@pytest.mark.parametrize(
    ("actions", "reward", "active", "over"),
    [
        ([1, 1, 0, 0], 1, [0, 0, 1, 1], False),
        ([1, 0, 0, 1], 0, [0, 0, 0, 0], True),
        ([1, 1, 0, 1], 1, [0, 0, 0, 0], False),
        ([1, 1, 1, 1], -1, [1, 1, 1, 1], False),
    ],
)
def test_hallway_verdicts(actions, reward, active, over):
    batch = mf.make_env("hallway", groups=[2, 2], length=1).start([0], 1)
    batch.reset()
    step = batch.step(torch.tensor([actions]))
    assert (step.reward.item(), step.terminated.item()) == (reward, over)
    assert step.frame.observations[0, :, -1].tolist() == active
    assert batch.step(torch.tensor([actions])).reward == 0


@pytest.mark.parametrize(
    ("game", "table"),
    [
        ("M1", [[8, -12, -12], [-12, 0, 0], [-12, 0, 0]]),
        ("M2", [[8, -12, -12], [-12, 6, 0], [-12, 0, 6]]),
        ("M3", [[10.4, 0, 10], [0, 10, 10], [10, 10, 10]]),
    ],
)
def test_matrix_games(game, table):
    env = mf.make_env("matrix_game", game=game)
    batch = env.start([0], 9)
    batch.reset()
    step = batch.step(torch.tensor(list(np.ndindex(3, 3))))
    assert step.reward.view(3, 3).tolist() == table
    assert step.terminated.all()
    assert env.optimum == table[0][0]


def test_two_step_game():
    plans = torch.tensor(list(np.ndindex(2, 2, 2, 2)))
    batch = mf.make_env("two_step").start([0], 16)
    batch.reset()
    first, second = batch.step(plans[:, :2]), batch.step(plans[:, 2:])
    assert first.reward.tolist() == first.terminated.tolist() == [0] * 16
    assert second.reward.tolist() == [7] * 8 + [0, 1, 1, 8] * 2
    assert second.terminated.all()
