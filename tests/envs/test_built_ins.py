"""What every built-in environment promises."""

import json
import pickle

import numpy as np
import pytest
import torch
from pettingzoo.test import parallel_api_test, parallel_seed_test

import modfact as mf
from modfact.envs import ENVIRONMENTS, as_environment, bundled_scenarios
from modfact.files import bundled

VARIANTS = [
    *({"name": name} for name in (*ENVIRONMENTS, *bundled_scenarios())),
    {"name": "deadliest_catch", "fog": 0.2, "tangle": 0.5, "crew": 2},
    {"name": "deadliest_catch", "crew": 1, "tangle": 0.5},
    {"name": "firefighting_graph", "observe": "noisy_levels", "agents": 1},
    {"name": "generalized_firefighting", "layout": [[0], [2, 0, 1]], "houses": 4},
    {"name": "matrix_game", "payoff": [[1, 2, 3], [6, 5, 4]], "copies": 2, "shuffle": True},
    {"name": "sysadmin", "network": "one_way_ring", "preset": "B", "horizon": 4},
    {"name": "hallway", "groups": [1, 2], "length": 2, "clash": 0},
    {"name": "two_step", "noise": 1},
]
pytestmark = pytest.mark.filterwarnings("error", "ignore:Synchronization debug mode")


@pytest.fixture(params=VARIANTS, ids=lambda params: "-".join(map(str, params.values())))
def env(request):
    return mf.make_env(**request.param)


def play(batch, env, steps, rows, start=0):
    """Everything shown, under actions that differ by time and agent but not by seed."""
    counts, shown = torch.tensor(env.spec.action_counts), []
    for time in range(start, start + steps):
        draws = torch.rand(4, len(counts), generator=torch.Generator().manual_seed(time))
        step = batch.step((draws * counts).long().repeat(rows // 4, 1))
        frame = batch.reset(step.terminated | step.truncated)
        shown += [*step.frame[:2], *step[1:4], *frame[:2]]
    return shown


def test_whole_numbers_are_bits_as_declared(env):
    batch = env.start([0], 8)
    batch.reset()
    shown = [each for each in play(batch, env, 30, 8) if each.dtype == torch.uint8]
    assert max(each.max() for each in shown) == 1


def test_frames_match_the_spec(env):
    spec, batch = env.spec, env.start([0], 4, agent_rewards=True)
    first = batch.reset()
    before = first.observations.clone()
    step = batch.step(torch.zeros(4, len(spec.agents), dtype=int))
    for frame in (first, step.frame):
        assert frame.observations.shape == (4, len(spec.agents), spec.observation_size)
        assert frame.state.shape == (4, spec.state_size)
        assert (frame.observations.dtype, frame.state.dtype) == (
            spec.observation_dtype,
            torch.uint8,
        )
        assert (frame.available is not None) == spec.masked
    assert torch.equal(first.observations, before)
    assert torch.allclose(step.agent_rewards.sum(1), step.reward)
    assert max(map(max, spec.state_columns)) < spec.state_size


def test_a_seed_does_not_depend_on_the_others(env):
    alone, together = env.start([7], 4), env.start([3, 7], 4)
    alone.reset(), together.reset()
    for one, both in zip(play(alone, env, 25, 4), play(together, env, 25, 8), strict=True):
        assert torch.equal(one, both[4:])


def test_a_saved_batch_continues_exactly(env):
    first, second = env.start([1], 4), env.start([1], 4)
    first.reset()
    play(first, env, 7, 4)
    second.load_state_dict(first.state_dict())
    assert all(
        map(torch.equal, play(first, env, 20, 4, 7), play(second, env, 20, 4, 7), strict=True)
    )


def test_the_description_makes_it_again(env):
    again = pickle.loads(pickle.dumps(mf.make_env(**json.loads(json.dumps(env.describe())))))
    assert (again.describe(), again.spec) == (env.describe(), env.spec)


def test_the_rules_never_read_a_value_on_the_host(env):
    """Tensors on the meta device have no values, so anything that would wait for a GPU fails."""
    rules = env.to("meta")
    with torch.device("meta"):
        world, _ = rules.initial(torch.zeros(4, env.reset_noise))
        actions, clock = torch.zeros(4, len(env.spec.agents), dtype=int), torch.ones(4, dtype=int)
        noise = torch.zeros(4, env.step_noise)
    assert rules.advance(world, actions, noise, clock).payoffs.is_meta


def test_the_rules_are_the_same_on_arrays_and_tensors(env):
    def play(rules, convert):
        generator = torch.Generator().manual_seed(0)
        counts = torch.tensor(env.spec.action_counts)

        def draw(width):
            return torch.rand(50, width, generator=generator)

        world, frame = rules.initial(convert(draw(env.reset_noise)))
        seen = [world, *frame]
        for time in range(1, min(env.spec.horizon, 12) + 1):
            given = (
                (draw(len(counts)) * counts).long(),
                draw(env.step_noise),
                torch.full([50], time),
            )
            world, frame, *rest = rules.advance(world, *map(convert, given))
            seen += [world, *(frame or ()), *rest]
        return [each for each in seen if each is not None]

    arrays = play(env.to("cpu"), torch.Tensor.numpy)
    torch.testing.assert_close(list(map(torch.from_numpy, arrays)), play(env, torch.clone))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_batch_on_a_gpu_never_waits(env):
    batch = env.start([0, 1], 4, "cuda", agent_rewards=True)
    actions = torch.zeros(8, len(env.spec.agents), dtype=int, device="cuda")
    torch.cuda.set_sync_debug_mode("error")
    try:
        batch.reset()
        step = batch.step(actions)
        frame = batch.reset(step.terminated | step.truncated)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert frame.observations.is_cuda


def test_the_view_passes_pettingzoos_tests_and_ours(env):
    parallel_api_test(mf.parallel_env(**env.describe()), num_cycles=60)
    parallel_seed_test(lambda: mf.parallel_env(**env.describe()), num_cycles=60)
    assert mf.check_env(env, steps=25).problems == []


def test_the_view_shows_the_same_episode_and_pays_equal_shares(env):
    view, batch, spec = mf.parallel_env(**env.describe()), env.start([5], 1), env.spec
    view.reset(seed=5), batch.reset()
    last = [count - 1 for count in spec.action_counts]
    while view.agents:
        seen, rewards, *ends, _ = view.step(dict(zip(spec.agents, np.array(last), strict=True)))
        step = batch.step(torch.tensor([last]))
        assert np.array_equal(list(seen.values()), step.frame.observations[0])
        assert np.array_equal(view.state(), step.frame.state[0])
        assert set(rewards.values()) == {step.reward.item() / len(last)}
        assert [set(each.values()) for each in ends] == [{flag.item()} for flag in step[2:4]]


def test_the_adapter_learns_the_whole_spec_from_the_view(env):
    adapted = as_environment(lambda: mf.parallel_env(**env.describe()))
    assert vars(adapted.spec) == vars(env.spec) | {"masked": True, "mortal": True}
    assert adapted.graph() is None


@pytest.mark.parametrize(
    "params", [each for each in VARIANTS if each["name"] != "hallway" or "clash" in each], ids=str
)
def test_the_graph_holds_the_expected_reward_of_one_step(params):
    env, rng, draws = mf.make_env(**params), np.random.default_rng(0), 2000
    graph, agents = env.graph(states=4, seed=1), env.spec.agents
    worlds = torch.tensor(graph.metadata["states"]).view(graph.states, -1)
    if env.name == "sysadmin":
        worlds = worlds * env.views
    elif env.name == "hallway":
        worlds = torch.nn.functional.pad(worlds, (0, len(env.groups)))
    noise = torch.rand(draws, env.step_noise, generator=torch.Generator().manual_seed(0))
    for state in list(range(graph.states)) * 3:
        action = rng.integers(env.spec.action_counts)
        inputs = worlds[state].repeat(draws, 1), torch.tensor(action).repeat(draws, 1)
        rewards = env.advance(*inputs, noise, torch.ones(draws, dtype=int)).payoffs.sum(1).numpy()
        value = graph.value(dict(zip(agents, action.tolist(), strict=True)), state)
        assert value == pytest.approx(rewards.mean(), abs=4 * rewards.std() / draws**0.5 + 1e-9)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [("deadliest_catch", [3] * 4), ("hallway", [2, 2, 2, 3, 3]), ("sysadmin", [4, 4])],
)
def test_the_graph_gives_the_natural_subteams(name, sizes):
    graph = mf.make_env(name).graph()
    subteams = mf.partition(graph, max_size=4).subteams
    assert sorted(map(len, subteams)) == sizes
    inside = [any(set(e.agents) <= set(subteam) for subteam in subteams) for e in graph.edges]
    assert inside.count(False) == {"deadliest_catch": 0, "hallway": 1, "sysadmin": 2}[name]


def test_the_tangled_fleets_graph_file_is_its_scenarios():
    made = mf.make_env("tangled_fleet").graph()
    saved = mf.load_graph(bundled("graphs") / "tangled_fleet.yaml")
    for one, other in zip(made.edges, saved.edges, strict=True):
        assert one.agents == other.agents
        assert np.array_equal(one.payoff, other.payoff)


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("deadliest_cach", {}, "Did you mean 'deadliest_catch'"),
        ("deadliest_catch", {"boat": 3}, "Did you mean 'boats'"),
        ("deadliest_catch", {"boats": 10**9}, "boats must be at most"),
        ("deadliest_catch", {"fog": float("nan")}, "fog must be a finite"),
        ("firefighting_graph", {"observe": "smoke"}, "observe setting 'smoke'"),
        ("generalized_firefighting", {"agents": 9, "houses": 2}, "No house is left for agent_2"),
        ("generalized_firefighting", {"layout": [[0, 0]]}, "agent_0 a house twice"),
        ("matrix_game", {"payoff": [[1, 2], [3]]}, "rows of equal length"),
        ("two_step", {"risky": [1, 2]}, "risky must be a 2 x 2"),
        ("sysadmin", {"fail_base": 0.9}, "exceeds 1"),
        ("sysadmin", {"network": ["ring"]}, "Unknown network"),
        ("hallway", {"groups": 3}, "groups must list sizes"),
        ("firefighting_graph", {"agents": 10**5, "horizon": 1000}, "agents times horizon"),
        ("missing.yaml", {}, "no scenario file missing.yaml"),
    ],
)
def test_bad_parameters_are_named(name, params, message):
    with pytest.raises(mf.ModfactError, match=message):
        mf.make_env(name, **params)


def test_a_scenario_file_as_people_save_it(tmp_path):
    path = tmp_path / "Fleet.YML"
    path.write_bytes(b"\xef\xbb\xbfName: deadliest_catch\r\n\r\nBoats: 1e1\r\ntangle: 1e-3\r\n")
    expected = mf.make_env("deadliest_catch", boats=10, tangle=0.001, crew=2)
    assert mf.make_env(path, crew=2).describe() == expected.describe()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name: os:getcwd", "Unknown built-in environment 'os:getcwd'"),
        ("agents: {a: 2}", "is not a scenario"),
        ("{name: two_step, version: 99}", "format version 99"),
        ("{name: two_step, noise: 1, Noise: 2}", "a key twice"),
    ],
)
def test_bad_scenario_files(tmp_path, text, message):
    (tmp_path / "bad.yaml").write_text(text)
    with pytest.raises(mf.ModfactError, match=f"bad.yaml.*{message}"):
        as_environment(tmp_path / "bad.yaml")


@pytest.mark.parametrize("second", [{}, {"agent_1": 2}, {"agent_1": -1}, {"agent_1": 0.5}])
def test_the_view_refuses_a_bad_action(second):
    view = mf.parallel_env("two_step")
    view.reset()
    with pytest.raises(mf.ModfactError, match="'agent_1' needs an action from 0 to 1"):
        view.step({"agent_0": 0} | second)
