import itertools
import math

import numpy as np
import pytest

from modfact import ModfactError
from modfact.graphs import Hypergraph, generators, load_graph, save_graph


def weighted(graph):
    return [(edge.agents, edge.weight) for edge in graph.edges]


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("% title\r\n2 3\r\n1 2\r\n\r\n3\t2 % note\r\n", [1, 1]),
        ("2 3 1\n5 1 2\n7 3 2", [5, 7]),
        ("2 3 10\n1 2\n3 2\n4\n5\n6", [1, 1]),
        ("2 3 11\n5 1 2\n7 3 2\n4\n5\n6", [5, 7]),
    ],
)
def test_each_hmetis_code_reads_and_writes(write, tmp_path, contents, text, weights):
    graph = load_graph(write("g.hgr", text))
    assert weighted(graph) == list(zip([(1, 2), (3, 2)], weights, strict=True))
    save_graph(graph, tmp_path / "again.hgr")
    assert contents(load_graph(tmp_path / "again.hgr")) == contents(graph)


def test_hmetis_says_what_it_scales_and_drops(tmp_path):
    with pytest.warns(UserWarning, match="scaled|does not keep") as notes:
        save_graph(load_graph("three_agents"), tmp_path / "g.hgr")
    assert "payoffs or agents' names" in str(notes[1].message)
    assert [edge.weight for edge in load_graph(tmp_path / "g.hgr").edges] == [1e6, 333333, 1]


def test_uai_runs_its_last_variable_fastest(write):
    graph = load_graph(write("g.uai", "MARKOV 2 2 3 1\n2 1 0\n6 1 2 3\n4 5 6"))
    assert graph.edges[0].agents == (1, 0)
    np.testing.assert_allclose(np.exp(graph.edges[0].payoff), [[1, 2], [3, 4], [5, 6]])


def test_a_uai_zero_loses_to_any_allowed_action_and_is_written_back(write, tmp_path):
    tables = "2 1e-300 1e300\n2 1e-300 1e300\n4 1e-300 0 0 0"
    with pytest.warns(UserWarning, match="finite penalty"):
        graph = load_graph(write("g.uai", f"MARKOV 2 2 2 3\n1 0\n1 1\n2 0 1\n{tables}"))
    values = [graph.value(dict(enumerate(u))) for u in itertools.product((0, 1), repeat=2)]
    assert values[0] == pytest.approx(3 * math.log(1e-300))
    assert -math.inf < max(values[1:]) < values[0]
    save_graph(graph, tmp_path / "again.uai")
    assert (tmp_path / "again.uai").read_text().endswith(" 0.0 0.0 0.0\n")


def test_uai_keeps_payoffs_or_refuses(tmp_path):
    graph = generators.random(6, actions=3)
    save_graph(graph, path := tmp_path / "g.uai")
    for ours, read in zip(graph.edges, load_graph(path).edges, strict=True):
        np.testing.assert_allclose(read.payoff, ours.payoff, atol=1e-14)
    graph.add_edge([0], [0, 0, 1e4])
    with pytest.raises(ModfactError, match="Scale the payoffs down"):
        save_graph(graph, path)
    with pytest.raises(ModfactError, match="no states"):
        save_graph(load_graph("warehouse"), path)


@pytest.mark.parametrize(
    "text",
    [
        'agents,weight\n"no,b,c",1.5\n"c, d",1e-3\n',
        "\ufeffOur fleet, 2027\r\n\r\n AGENTS ;Weight;\r\nno b c;1,5;\r\n;;\r\nc d;0,001;\r\n",
        "sep=;\nmembers;weight\nno, b, c;1,5\nc + d;1E-03\n",
        "Agents in the fleet\nAgent 1\tAgent 2\tAgent_3\tweight\nno\tb\tc\t1.5\nc\td\t\t.001",
        'weight,notes,agent1,agent2,agent3\n"1,5",big,no,b,c\n"0,001",,c,d\n',
        "hyperedge,agent,weight\nx,no,1.5\n,b\ny,c,0.001\nx,c,1.5\ny,d,\n",
    ],
)
def test_spreadsheets_of_one_graph_agree(write, text):
    assert weighted(load_graph(write("g.CSV", text))) == [
        (("no", "b", "c"), 1.5),
        (("c", "d"), 1e-3),
    ]


@pytest.mark.parametrize("extension", ["csv", "tsv"])
def test_a_saved_spreadsheet_holds_no_formula_and_reads_back(tmp_path, extension):
    graph = Hypergraph(dict.fromkeys(["=1+1", "'@x", "a, b", "alone"], 2))
    graph.add_edge(["=1+1", "'@x", "a, b"], weight=1.234, name="-x")
    save_graph(graph, path := tmp_path / f"g.{extension}")
    assert "'=1+1" in path.read_text()
    loaded = load_graph(path)
    assert (loaded.agents, loaded.edges[0].name) == (graph.agents, "-x")
    assert weighted(loaded) == [*weighted(graph), (("alone",), 0)]


def test_a_misspelt_weight_column_is_mentioned(write):
    with pytest.warns(UserWarning, match="wieght"):
        load_graph(write("g.csv", "source,target,wieght\na,b,3"))


@pytest.mark.parametrize(
    ("name", "text", "culprit"),
    [
        ("g.hgr", "3 3\n1 2\n2 3", "line 3: the header promises 3 lines"),
        ("g.hgr", "1 3\n1 2\n2 3", "line 3: the header promises 1 lines"),
        ("g.hgr", "1 3\n0 1", "line 2: a vertex must be .* from 1 to 3"),
        ("g.hgr", "1 3\n1 1 2", "line 2: .*agent 1 is in it twice"),
        ("g.hgr", "1 3 2\n1 2", "format code"),
        ("g.uai", "MARKOV\n1\n2\n1\n1 0\n2\n0.5", "line 7: the file ends before entry 2"),
        ("g.uai", "MARKOV\n1\n2\n1\n1 0\n3\n1 1 1", "line 6: table 0 has length 3, but needs 2"),
        ("g.uai", "MARKOV\n1\n2\n1\n1 0\n2\n1 -1", "line 7: .*'-1'"),
        ("g.uai", "MARKOV\n1\n2\n1\n1 0\n2\n1 1\n1", "line 8: '1' follows the last table"),
        ("g.uai", "MARKOV\n1\n2\n1\n1 1\n2\n1 1", "line 5: a variable in scope 0"),
        ("g.uai", "MRF", "MARKOV or BAYES"),
        ("g.csv", "a,b,1\nb,c,2", "no header row"),
        ("g.csv", "agents,weight\na,b,1", "line 2 has more cells"),
        ("g.csv", "agents,weight\na b,heavy", "line 2, column 'weight': 'heavy'"),
        ("g.csv", "agents;weight\na b;1,234", "could be 1.234 or 1234"),
        ("g.csv", 'agents,weight\n"a,b",1\nb c,1', "line 3: 'b c' could be one agent or several"),
        ("g.csv", 'agents,weight\n"a,b",1\n"b,', "line 3: not valid CSV"),
        ("g.csv", "edge,agent,weight\nx,a,1\nx,b,2", "line 3: hyperedge 'x' already has"),
        ("g.csv", "agent,weight\na,1", "groups the rows"),
    ],
)
def test_a_truncated_or_inconsistent_file_is_named_with_its_line(write, name, text, culprit):
    with pytest.raises(ModfactError, match=culprit):
        load_graph(write(name, text))


@pytest.mark.parametrize(
    ("rows", "note", "edges"),
    [
        ("a,b,2\nTotal,,2\n", "Line 3 was taken for a total", [(("a", "b"), 2)]),
        ("a,b,2\nb,c,\n", r"Lines \[3\] have no weight", [(("a", "b"), 2), (("b", "c"), 1)]),
        ("a,b,2\nB,c,3\n```\n", "'b' and 'B'", [(("a", "b"), 2), (("B", "c"), 3)]),
    ],
)
def test_a_spreadsheets_doubtful_rows_are_mentioned(write, rows, note, edges):
    with pytest.warns(UserWarning, match=note):
        graph = load_graph(write("g.csv", f"agent 1,agent 2,weight\n{rows}"))
    assert [(edge.agents, edge.weight) for edge in graph.edges] == edges


@pytest.mark.parametrize("cell", ["1,250.25", "1.250,25", "1\N{NO-BREAK SPACE}250,25", "1'250.25"])
def test_thousands_are_read_beside_a_decimal_mark(write, cell):
    assert load_graph(write("g.csv", f"agents;weight\na b;{cell}\n")).edges[0].weight == 1250.25
