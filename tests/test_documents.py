import pytest
from hypothesis import given
from hypothesis import strategies as st

from modfact import ModfactError
from modfact.documents import (
    format_json,
    format_yaml,
    parse_json,
    parse_yaml,
    read_document,
    read_rows,
)

DATA = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e300, 1e300) | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=8,
)


@given(st.dictionaries(st.text(), DATA, min_size=1, max_size=3))
def test_what_is_written_reads_back(document):
    assert parse_yaml(format_yaml(document)) == document
    assert parse_json(format_json(document)) == document


def test_yaml_scalars_follow_version_1_2():
    text = "[no, On, 1e-3, 1E5, -.5, 12:30, 2027-01-04, 1_2, 007, '1', !!str 2, ~, TRUE]"
    expected = ["no", "On", 0.001, 1e5, -0.5, "12:30", "2027-01-04", "1_2", "007", "1", "2"]
    assert parse_yaml(text) == [*expected, None, True]


def test_merged_mappings_give_way_to_own_and_earlier_keys():
    text = "a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}"
    assert parse_yaml(text)["c"] == {"x": 3, "y": 1, "z": 2}


@pytest.mark.parametrize(
    ("name", "data", "culprit"),
    [
        ("d.yaml", b"a: !!python/object/apply:os.getcwd []", "line 1: Tags"),
        ("d.yaml", b"a:\n\tb: 1", "line 2.*not tabs"),
        ("d.yaml", b"a: 1\n---\nb: 2", "several YAML documents"),
        ("d.yaml", b"{{a: 1}: 2}", "A key must be"),
        (
            "d.yaml",
            b"a: &a " + b"[" * 40 + b"]" * 40 + b"\nb: " + b"[" * 40 + b"*a" + b"]" * 40,
            "nest",
        ),
        ("d.yaml", "a: é".encode("latin-1"), "not UTF-8"),
        ("d.yaml", "a: 1".encode("utf-16-le"), "not UTF-8"),
        ("d.JSON", b'{"a": 1,\n}', "line [12], column"),
        ("d.json", b'{"a": 1, "a": 2}', "'a' appears twice"),
        ("d.json", b'"\\ud800"', "surrogate"),
        ("d.json", b"[" * 65 + b"]" * 65, "limit of 64"),
    ],
)
def test_bad_documents_are_explained(tmp_path, name, data, culprit):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(ModfactError, match=culprit):
        read_document(tmp_path / name)


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "d.yaml").open("wb") as file:
        file.truncate(2**28 + 1)
    with pytest.raises(ModfactError, match="256 MiB"):
        read_document(tmp_path / "d.yaml")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a,b\nx,1.234\nx,2", [1.234, 2]),
        ("Title\n\na;b\nx;1,234\n;\nx;\N{MINUS SIGN}0,5", [1.234, -0.5]),
        ("a;b\nx;1.234\nx;0.5", [1.234, 0.5]),
        ('a,b\nx,"1,234"\nx,0.5', "line 2.*could be"),
        ("a;b\nx;1.234\nx;0,5", "line 2.*could be"),
        ("a,b\nx,1\n\nx,", "line 4.*not a finite number"),
        ("a,b\nx,1e999", "not a finite number"),
    ],
)
def test_numbers_are_read_only_where_they_are_plain(tmp_path, text, expected):
    (tmp_path / "d.csv").write_bytes(text.encode())
    sheet = read_rows(tmp_path / "d.csv")
    if isinstance(expected, list):
        assert sheet.numbers(1) == expected
    else:
        with pytest.raises(ModfactError, match=expected):
            sheet.numbers(1)
