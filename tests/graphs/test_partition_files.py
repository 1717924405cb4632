import pytest

from modfact import ModfactError
from modfact.graphs import Partition, load_partition, parse_subteams, save_partition

AGENTS = ("no", 7, ("x", 1), "b")


@pytest.mark.parametrize("name", ["p.json", "p.YAML", "p.part", "g.hgr.part.2"])
def test_a_round_trip(tmp_path, name):
    partition = Partition([["no", ("x", 1)], [7, "b"]])
    save_partition(partition, tmp_path / name, agents=AGENTS)
    assert load_partition(tmp_path / name, AGENTS) == partition
    assert parse_subteams(str(tmp_path / name), AGENTS) == partition


@pytest.mark.parametrize("text", ['{"subteams": [["a"], [1]], "lower": 0}', '[["a"], ["1"]]'])
def test_other_keys_and_bare_lists_are_read(write, text):
    assert load_partition(write("p.json", text), ["a", 1]).subteams == (("a",), (1,))


def test_typed_subteams_forgive_spaces_and_may_be_long():
    assert parse_subteams(" a , b ; c; ", "abc").subteams == (("a", "b"), ("c",))
    assert len(parse_subteams(";".join(map(str, range(5000))), range(5000))) == 5000


@pytest.mark.parametrize(
    ("name", "text", "culprit"),
    [
        ("p.part", "0\n1\n", "2 lines give a subteam, but there are 3 agents"),
        ("p.part", "0\n-1\n1", "line 2"),
        ("p.yaml", "{version: 2, subteams: [[a, b, c]]}", "format version 2"),
        ("p.yaml", "subteams: [a, b, c]", "list of lists"),
        ("p.yaml", "subteams: [[a, b]]", "leave out"),
    ],
)
def test_bad_files_are_explained(write, name, text, culprit):
    with pytest.raises(ModfactError, match=culprit):
        load_partition(write(name, text), ["a", "b", "c"])


def test_a_missing_file_is_not_taken_for_an_agent():
    with pytest.raises(ModfactError, match="no partition file"):
        parse_subteams("missing.json", ["a"])
