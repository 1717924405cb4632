import numpy as np
import pytest
from matplotlib.collections import LineCollection

from modfact import Hypergraph, ModfactError, tradeoff
from modfact.graphs import generators
from modfact.plots.graph import plot_graph
from modfact.plots.placement import MARGIN, place
from modfact.plots.saving import figure_bytes
from modfact.plots.tradeoff import plot_tradeoff


@pytest.mark.parametrize(("teams", "links"), [(1, 5), (2, 1), (12, 0), (12, 3), (30, 400)])
def test_subteams_hold_their_members_and_never_overlap(teams, links):
    rng = np.random.default_rng(teams)
    labels = np.r_[np.arange(teams), rng.integers(teams, size=40)]
    points, centres, radii = place(labels, rng.integers(len(labels), size=(links, 2)))
    assert np.abs(points - centres[labels]) == pytest.approx(radii[labels] - MARGIN)
    first, second = np.triu_indices(teams, 1)
    assert (np.abs(centres[first] - centres[second]) > radii[first] + radii[second]).all()
    first, second = np.triu_indices(len(labels), 1)
    assert np.abs(points[first] - points[second]).min() >= 1


def test_the_picture_tells_cut_from_kept_and_leaves_names_as_text():
    names = [r"$\bad{$", "_b", "<c>", 4]
    graph = Hypergraph(dict.fromkeys(names, 2))
    graph.add_edge(names[:2], [[0, 1], [1, 8]])
    graph.add_edge(names[1:])
    figure = plot_graph(graph, [names[:2], names[2:]])
    axes = figure.axes[0]
    kept, cut = (each for each in axes.collections if isinstance(each, LineCollection))
    assert (len(kept.get_segments()), len(cut.get_segments())) == (1, 3)
    assert [text.get_text() for text in axes.texts] == list(map(str, names))
    assert figure_bytes(figure, "png").startswith(b"\x89PNG")


def test_a_lone_agent_is_drawn_and_a_crowd_is_refused():
    assert b"<svg" in figure_bytes(plot_graph(Hypergraph({"a": 2})), "svg")
    with pytest.raises(ModfactError, match="2,001"):
        plot_graph(Hypergraph(dict.fromkeys(range(2001), 2)))


def test_the_tradeoff_plot_shows_every_row():
    steps = tradeoff(generators.line(4))
    axes = plot_tradeoff(steps, 0.5).axes[0]
    assert axes.lines[0].get_xydata().tolist() == [[s.max_size, s.upper] for s in steps]
    assert axes.get_ylabel() == "distance"
