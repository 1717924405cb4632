import json

import pytest

from modfact import load_partition
from modfact.cli import main

GRAPH = """
agents: {a: 2, b: 2, c: 2, 7: 2}
edges:
  - {agents: [a, b], payoff: [[0, 1], [1, 8]]}
  - {agents: [b, c], payoff: [[0, 100], [100, 202]]}
  - {agents: [c, 7], payoff: [[4, 0], [0, 4]]}
"""


@pytest.fixture
def modfact(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "g.yaml").write_text(GRAPH)

    def run(line, status=0):
        assert main(line.split()) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return run


def test_partition_prints_saves_and_draws(modfact, tmp_path):
    record = json.loads(modfact("partition g.yaml --max-size 2 --json --out p.yaml --plot p.svg"))
    assert (record["subteams"], record["proven"]) == ([["a", "b"], ["c", 7]], True)
    assert record["distance"]["upper"] == pytest.approx(0.5)
    assert load_partition("p.yaml").subteams == (("a", "b"), ("c", 7))
    assert "<svg" in (tmp_path / "p.svg").read_text()
    assert "  c, 7\n" in modfact("partition g.yaml --max-size 2")


@pytest.mark.parametrize(
    ("options", "subteams"),
    [
        ("--parts 3", [["a"], ["b"], ["c", 7]]),
        ("--max-joint-actions 4", [["a", "b"], ["c", 7]]),
        ("--max-size 2 --together a,7", [["a", 7], ["b", "c"]]),
        ("--apart a,b --apart b,c;a,7", [["a"], ["b"], ["c", 7]]),
        ("--tolerance 0.6", [["a", "b"], ["c", 7]]),
    ],
)
def test_every_limit_reaches_the_search(modfact, options, subteams):
    assert json.loads(modfact(f"partition g.yaml {options} --json"))["subteams"] == subteams


def test_weights_alone_have_no_distance(modfact):
    assert "distance is unknown" in modfact("partition junctions --max-size 2")
    assert "cut weight" in modfact("tradeoff junctions --sizes 1,2")


def test_files_are_overwritten_only_on_request(modfact, tmp_path):
    (tmp_path / "p.json").write_text("mine")
    assert "--force" in modfact("partition g.yaml --out p.json", 2)
    assert (tmp_path / "p.json").read_text() == "mine"
    modfact("partition g.yaml --max-size 1 --out p.json --force")
    assert len(load_partition("p.json")) == 4


@pytest.mark.parametrize(
    ("line", "culprit"),
    [
        ("partition g.yaml --max-size 0", "max_size"),
        ("partition g.yaml --together a,z", "'z'"),
        ("partition g.yaml --plot p.txt", "p.txt"),
        ("partition g.yaml --out p.txt", "p.txt"),
        ("partition missing.yaml", "missing.yaml"),
        ("tradeoff g.yaml --sizes 0,2", "sizes"),
        ("tradeoff g.yaml --tolerance -1", "tolerance"),
    ],
)
def test_bad_input_is_one_message(modfact, line, culprit):
    message = modfact(line, 2)
    assert culprit in message
    assert message.count("\n") == 1


def test_tradeoff_finds_the_smallest_size_within_a_tolerance(modfact, tmp_path):
    record = json.loads(modfact("tradeoff g.yaml --tolerance 0.6 --json --plot t.png"))
    assert [step["upper"] for step in record["steps"]][1:] == pytest.approx([0.5, 0.5, 0])
    assert record["meets_tolerance"] == 2
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")
    assert "not met" in modfact("tradeoff g.yaml --tolerance 0.1 --max-size 3")
