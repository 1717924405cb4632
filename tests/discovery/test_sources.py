import json
import subprocess
import sys

import numpy as np
import pytest
from gymnasium.spaces import Discrete
from pettingzoo import ParallelEnv

import modfact as mf
from modfact.cli import main
from modfact.discovery.logs import read_log
from modfact.discovery.samples import from_arrays


class Anonymous(ParallelEnv):
    """Agents 9 and 2 earn together. Agent 4 may be barred from its last action."""

    def __init__(self, masked=False):
        self.metadata, self.possible_agents, self.masked = {}, [4, 9, 0, 2], masked

    def observation_space(self, agent):
        return Discrete(1)

    def action_space(self, agent):
        return Discrete(3)

    def reset(self, seed=None, options=None):
        self.agents = self.possible_agents[:]
        masks = {a: np.array([1, 1, a != 4 or not self.masked], np.int8) for a in self.agents}
        return dict.fromkeys(masks, 0), {a: {"action_mask": mask} for a, mask in masks.items()}

    def step(self, actions):
        assert not (self.masked and actions[4] == 2)
        self.agents, values = [], (0, float(actions[9] == actions[2]), True, False, {})
        return tuple(dict.fromkeys(actions, value) for value in values)


@pytest.mark.filterwarnings("ignore:Agents .'4'. kept to one action")
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(("reward", "size"), [("sum", 4), ("shared", 1)])
def test_a_pettingzoo_environment(masked, reward, size):
    (edge,) = mf.discover(lambda: Anonymous(masked), samples=600, reward=reward).edges
    assert edge.agents == (9, 2)
    assert edge.payoff == pytest.approx(size * np.eye(3), abs=1e-4)


def test_the_crews_and_tangles_of_a_fleet(scopes):
    env = mf.make_env("deadliest_catch", boats=4, tangle=1.5)
    graph, again = (mf.discover(env, samples=5000, seed=3) for _ in range(2))
    assert scopes(graph) == scopes(env.graph())
    assert all(
        map(np.array_equal, *([e.payoff for e in g.edges] for g in (graph, again)), strict=True)
    )
    boats = mf.partition(graph, max_size=3)
    assert mf.distance(graph, boats).upper == pytest.approx(3 * 1.5 / 4, rel=0.15)


@pytest.mark.parametrize(("samples", "played"), [(3000, 3000), (1009, 1000)])
def test_play_never_exceeds_its_budget(samples, played):
    graph = mf.discover(mf.make_env("deadliest_catch", boats=1), samples=samples)
    assert graph.metadata["discovery"]["samples"] == played


def test_returns_stop_at_an_episodes_end_and_drop_an_unfinished_window():
    actions, rewards = np.zeros((5, 1)), [1, 2, 4, 8, 16]
    steps, returns = from_arrays(actions, rewards, episodes=list("aabbb")).returns(2)
    assert (steps.tolist(), returns.round(9).tolist()) == ([0, 1, 2, 3, 4], [3, 2, 12, 24, 16])
    steps, returns = from_arrays(actions, rewards).returns(3)
    assert (steps.tolist(), returns.round(9).tolist()) == ([0, 1, 2], [7, 14, 28])


@pytest.mark.parametrize(
    "text",
    [
        "a,b,state,episode,reward\n0,left,7,1,1.5\n1,right,8,1,-2\n1,left,7,2,1e-3\n",
        "\ufeffRun 3\r\n\r\na;b;State;Episode;Reward\r\n0;left;7;1;1,5\r\n1;right;8;1;-2\r\n"
        ";;;;\r\n1;Left;7;2;0,001\r\n",
        ",action_a,b action,obs_0,done,team reward\n0,0.0,left,7,False,1.5\n"
        "1,1.0,right,8,True,-2\n2,1.0,left,7,False,.001\n",
    ],
)
def test_logs_as_people_save_them(tmp_path, text):
    (tmp_path / "LOG.CSV").write_bytes(text.encode())
    log = read_log(tmp_path / "LOG.CSV")
    assert log.agents == {"a": 2, "b": ["left", "right"]}
    assert log.actions.tolist() == [[0, 1, 1], [0, 1, 0]]
    assert log.rewards.tolist() == [1.5, -2, 0.001]
    assert [column.tolist() for column in log.states.values()] == [[7, 8, 7]]
    assert log.ends.tolist() == [False, True, True]


@pytest.mark.parametrize(
    ("text", "culprit"),
    [
        ("a,b\n0,1\n", "one called 'reward'"),
        ("a,b,reward\n", "no steps"),
        ("a,a,reward\n0,1,2\n", "2 columns are called 'a'"),
        ("a,b,reward\n0,1,2\n0,,2\n", "line 3, column 'b' is empty"),
        ("a,b,reward\n0,1,2\n0,1,2\nn/a,1,2\n", "line 4, column 'a'"),
        ("a,b,reward\n0,1,nan\n", "line 2, column 'reward'"),
        ("a,b,reward\n0,0.5,1\n", "Agent 'b' has the action 0.5"),
        ("a,done,reward\n0,maybe,1\n", "line 2, column 'done'"),
    ],
)
def test_a_bad_log_is_explained(tmp_path, text, culprit):
    (tmp_path / "log.csv").write_text(text)
    with pytest.raises(mf.ModfactError, match=culprit):
        mf.discover(tmp_path / "log.csv")


@pytest.mark.parametrize(
    ("options", "culprit"),
    [
        ({"rewards": [1, 2, 3]}, r"rewards has shape \(3,\)"),
        ({"rewards": [1, np.nan]}, r"rewards\[1\] is nan"),
        ({"rewards": None}, "both actions"),
        ({"actions": [[0, 1], [0]]}, "equal length"),
        ({"actions": [0, 1]}, r"shape \(2,\)"),
        ({"actions": [[0, None], [0, 1]]}, "none missing"),
        ({"agents": ["a", "a"]}, "2 different names"),
        ({"agents": 2}, "2 different names"),
        ({"state": [0, 1]}, "Did you mean 'states'"),
        ({"false_rate": 5}, "false_rate"),
        ({"horizon": 0}, "horizon"),
    ],
)
def test_bad_arrays_are_explained(options, culprit):
    with pytest.raises(mf.ModfactError, match=culprit):
        mf.discover(**{"actions": [[0, 1], [1, 0]], "rewards": [1, 2], **options})


def test_too_many_steps_are_refused_unplayed():
    with pytest.raises(mf.ModfactError, match="samples must be at most"):
        mf.discover("deadliest_catch", samples=10**12)


def test_the_command_saves_a_graph_and_overwrites_nothing(tmp_path, rng, capsys, scopes):
    actions, log, out = rng.integers(2, size=(500, 3)), tmp_path / "log.npz", tmp_path / "g.yaml"
    np.savez(log, actions=actions, rewards=actions[:, 0] * actions[:, 2], agents=list("xyz"))
    assert main(["discover", str(log), "--out", str(out)]) == 0
    assert "Explained: 100.0%" in capsys.readouterr().out
    assert scopes(mf.load_graph(out)) == {("x", "z")}
    assert main(["discover", str(log), "--out", str(out)]) == 2
    assert main(["discover", str(log), "--out", str(log), "--force"]) == 2
    assert main(["discover", str(log), "--json", "--samples", "4e2"]) == 0
    assert json.loads(capsys.readouterr().out)["metadata"]["discovery"]["samples"] == 400


def test_logs_need_no_torch():
    code = "import sys, modfact.cli.discover; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
