import pytest

from modfact.distance import distance


@pytest.mark.parametrize("seed", range(40))
def test_small_distances_equal_the_dense_programme(brute, seed):
    graph, subteams = brute.problem(seed, edges=2 + seed % 8, states=1 + seed % 3)
    found = distance(graph, subteams)
    assert found.exact
    assert found.lower == found.upper == pytest.approx(brute.distance(graph, subteams), abs=1e-8)
    assert found.upper <= found.marginal_bound + 1e-9
