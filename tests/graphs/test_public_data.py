"""Files that other people published, with their known answers."""

import pytest

from modfact import ModfactError
from modfact.distance import best_action
from modfact.graphs import load_graph, load_partition

pytestmark = pytest.mark.filterwarnings("ignore:The UAI tables", "ignore:HIF edges with no nodes")


@pytest.mark.parametrize(
    ("name", "agents", "payoff"),
    [("Grids_12", 100, 695.824870), ("pdb1not", 11, -20.378205), ("water", 32, -7.958763)],
)
def test_uai_best_payoffs(public_data, name, agents, payoff):
    graph = load_graph(public_data / "uai" / f"{name}.uai")
    best = best_action(graph)
    assert (len(graph.agents), best.exact) == (agents, True)
    assert best.value == pytest.approx(payoff, abs=1e-6)
    assert graph.value(best.action) == pytest.approx(payoff, abs=1e-6)


def test_the_best_known_bisection_of_ibm01(public_data):
    graph = load_graph(public_data / "hmetis" / "ibm01.hgr")
    partition = load_partition(public_data / "hmetis" / "ibm01.k2.ub2.part", graph)
    labels = partition.labels(graph.agents)
    assert (len(graph.agents), len(graph.edges)) == (12_752, 14_111)
    assert sorted(map(len, partition)) == [6219, 6533]
    assert sum(e.weight for e in graph.edges if len(set(labels[list(e.indices)])) > 1) == 203


def test_les_miserables(public_data):
    graph = load_graph(public_data / "hif" / "lesmis.hif.json")
    incidences = sum(len(edge.agents) for edge in graph.edges)
    assert (len(graph.agents), len(graph.edges), incidences) == (80, 402, 862)


@pytest.mark.parametrize("format", [None, "hif"])
def test_valid_and_invalid_hif_files_are_told_apart(public_data, format):
    valid = [load_graph(f, format=format) for f in (public_data / "hif" / "compliant").iterdir()]
    invalid = list((public_data / "hif" / "non-compliant").iterdir())
    for path in invalid:
        with pytest.raises(ModfactError):
            load_graph(path, format=format)
    assert (len(valid), len(invalid)) == (15, 16)
