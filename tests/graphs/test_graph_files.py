import itertools
import json
import subprocess
import sys

import numpy as np
import pytest

from modfact import ModfactError
from modfact.cli import main
from modfact.envs import make_env
from modfact.files import bundled
from modfact.graphs import Hypergraph, load_graph, save_graph

AB = "agents: {a: 2, b: 2}\n"


@pytest.mark.parametrize("extension", ["yaml", "YML", "json", "hif", "HIF.JSON", "npz", "NPZ"])
def test_a_round_trip_keeps_everything(awkward, contents, tmp_path, extension):
    save_graph(awkward, tmp_path / f"g.{extension}")
    assert contents(load_graph(tmp_path / f"g.{extension}")) == contents(awkward)


def test_a_file_as_typed_on_windows(write):
    text = (
        "\ufeff# fleet\r\nAgents: {no: [on, off], 007: 2, 3: 2}\r\n\r\nEDGES:\r\n"
        "  - {Agents: [no, 007], Payoff: [[1e-3, 1], [+2, .5]]}\r\n  - [no, '3']\r\n"
    )
    graph = load_graph(write("G.YAML", text))
    assert graph.agents == ("no", "007", 3)
    assert graph.action_names == {"no": ("on", "off")}
    assert graph.edges[0].payoff.tolist() == [[0.001, 1], [2, 0.5]]
    assert (graph.edges[1].agents, graph.edges[1].weight) == (("no", 3), 1)


def test_json_keys_match_numbered_members(write):
    text = json.dumps({"agents": {0: 2, 1: 2}, "edges": [{"agents": [1, 0]}]})
    assert load_graph(write("g.json", text)).edges[0].indices == (1, 0)


@pytest.mark.parametrize(
    ("text", "culprit"),
    [
        ("", "must be a mapping"),
        ("edges: []", "needs the key 'agents'"),
        (AB + "edge: []", "Did you mean 'edges'"),
        (AB + "version: 2\nnovelty: 1", "format version 2"),
        ("agents: {a: 2, a: 3}", "line 1: The key 'a' appears twice"),
        ("agents: [{name: a, actions: 2}, {name: a, actions: 2}]", "'a' is listed twice"),
        ("agents: {true: 2}", "Put quotes around"),
        (AB + "edges: [[a], [a, c]]", r"edges\[1\].*Unknown agent 'c'"),
        (AB + "edges: [{agents: [a], payof: [0, 1]}]", "Did you mean 'payoff'"),
        (AB + "edges: [{agents: [a], payoff: [0, .nan]}]", r"payoff\[1\] is nan"),
        (AB + "edges: [{agents: [a], payoff: }]", "payoff is empty"),
        (AB + "edges: [{agents: [a], weight: 0,5}]", "key 5"),
        (AB + "edges: [{agents: [a], payoff: {entries: [[2, 1]]}}]", r"entries\[0\].*at most 1"),
        (AB + "edges: [{agents: [a], payoff: {entries: [[0, 1], [0, 2]]}}]", "already has"),
        (AB + "edges:\n  - {agents: [a, b], payoff: [[0, 1],", r"line \d"),
    ],
)
def test_a_bad_file_is_named_with_its_line_or_field(write, text, culprit):
    with pytest.raises(ModfactError, match=rf"g\.yaml: .*{culprit}"):
        load_graph(write("g.yaml", text))


@pytest.mark.parametrize("extension", ["yaml", "json", "hif", "npz"])
def test_a_large_plain_table_makes_a_small_file(tmp_path, contents, extension):
    graph = Hypergraph(dict.fromkeys("abcdef", 6))
    graph.add_edge(
        ["a", "b", "c", "d", "e", "f"], lambda *u: 9 if len(set(u)) == 1 else -1, states=2
    )
    save_graph(graph, path := tmp_path / f"g.{extension}")
    assert path.stat().st_size < 4000
    assert contents(load_graph(path)) == contents(graph)


def test_hif_keeps_axis_order_when_another_program_reorders_it(tmp_path):
    graph = Hypergraph({"z": 2, "a": 3})
    graph.add_edge(["z", "a"], np.arange(6).reshape(2, 3))
    save_graph(graph, path := tmp_path / "g.hif.json")
    document = json.loads(path.read_text())
    for section in ("nodes", "incidences"):
        document[section].reverse()
    (other := tmp_path / "other.json").write_text(json.dumps(document))
    loaded = load_graph(other)
    assert loaded.agents == ("z", "a")
    for z, a in itertools.product(range(2), range(3)):
        assert loaded.value({"z": z, "a": a}) == 3 * z + a
    document["incidences"].pop()
    other.write_text(json.dumps(document))
    with pytest.raises(ModfactError, match="edge 0: its payoff is over"):
        load_graph(other)


def test_an_archive_with_pickles_is_refused(tmp_path):
    np.savez(tmp_path / "g.npz", graph=np.array([{}]), payoffs=np.zeros(1))
    with pytest.raises(ModfactError, match="Python objects"):
        load_graph(tmp_path / "g.npz")


@pytest.mark.parametrize("path", sorted(bundled("graphs").glob("*.*")), ids=lambda path: path.name)
def test_examples_load_by_name(path, contents):
    assert load_graph(path).edges
    assert contents(load_graph(path.stem)) == contents(load_graph(path))


@pytest.mark.parametrize(
    ("path", "culprit"),
    [("warehose", "Did you mean 'warehouse'"), ("none.yaml", "Cannot read"), ("g.xlsx", ".csv")],
)
def test_a_wrong_path_is_explained(path, culprit):
    with pytest.raises(ModfactError, match=culprit):
        load_graph(path)


def test_convert_overwrites_only_when_forced(tmp_path, contents, capsys):
    (out := tmp_path / "g.hif").write_text("mine")
    assert main(["convert", "warehouse", str(out)]) == 2
    assert "--force" in capsys.readouterr().err
    assert out.read_text() == "mine"
    assert main(["convert", "warehouse", str(out), "--force"]) == 0
    assert contents(load_graph(out)) == contents(load_graph("warehouse"))


def test_loading_a_graph_imports_nothing_heavy():
    code = "import sys, modfact; modfact.load_graph('warehouse'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "networkx", "scipy", "numba"} & set(loaded)


def test_the_tangled_fleet_is_its_environments_graph(contents):
    fleet = make_env("deadliest_catch", boats=4, tangle=1)
    assert contents(load_graph("tangled_fleet")) == contents(fleet.graph())
