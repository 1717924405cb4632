"""The examples in the pages on graphs and discovery run as printed."""

import re
from pathlib import Path

import pytest

from modfact import load_graph


def blocks(page, language):
    text = (Path(__file__).parents[2] / "docs" / page).read_text(encoding="utf-8")
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize("page", ["graphs.md", "discovery.md"])
def test_the_python_examples_pass_their_own_checks(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    code = "\n".join(blocks(page, "python"))
    assert "assert" in code
    exec(code, {})


def test_the_graph_file(write):
    graph = load_graph(write("g.yaml", *blocks("graphs.md", "yaml")))
    assert [edge.weight for edge in graph.edges] == [None, 0.5, 1, None]
    assert graph.edges[3].payoff[1, 1].tolist() == [-1, -1, 10]
