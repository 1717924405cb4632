"""The manual's graph file reads as described."""

import re
from pathlib import Path

from modfact import load_graph


def test_the_graph_file(write):
    page = (Path(__file__).parents[2] / "docs" / "graphs.md").read_text(encoding="utf-8")
    graph = load_graph(write("g.yaml", *re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)))
    assert [edge.weight for edge in graph.edges] == [None, 0.5, 1, None]
    assert graph.edges[3].payoff[1, 1].tolist() == [-1, -1, 10]
