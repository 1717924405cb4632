"""First partitions for refinement to improve: greedy merging, and METIS."""

import numpy as np

from modfact.partitioning.problem import Problem
from modfact.partitioning.terms import Floats, Ints, Terms, renumber

_WIDEST_CLIQUE = 16


def greedy(problem: Problem, weights: Floats, guide: Ints | None = None) -> Ints:
    """Labels [nodes] from merging each term's groups, heaviest first, whenever they fit.

    Terms that `guide` keeps whole go first, which repairs a guide that breaks a limit.
    Merging stops at `parts` groups, but may leave more.
    """
    terms = problem.terms
    order = np.argsort(-weights / (terms.sizes - 1), kind="stable")
    if guide is not None:
        order = order[np.argsort(terms.cut(guide)[order], kind="stable")]
    label = list(range(len(problem)))
    members = [[node] for node in label]
    loads, products = problem.sizes.tolist(), problem.actions.tolist()
    rivals, pins = problem.rivals_of(), terms.pins.tolist()
    spare = len(problem) - (problem.parts or 1)
    for start, size in zip(terms.starts[order].tolist(), terms.sizes[order].tolist(), strict=True):
        groups = {label[pin] for pin in pins[start : start + size]}
        if not 0 < len(groups) - 1 <= spare:
            continue
        load, product = 0, 1.0
        for group in groups:
            load, product = load + loads[group], product * products[group]
        if load > problem.max_size or product > problem.max_actions:
            continue
        *others, largest = sorted(groups, key=loads.__getitem__)
        if any(label[rival] in groups for group in others for rival in rivals[group]):
            continue
        for group in others:
            for node in members[group]:
                label[node] = largest
            members[largest] += members[group]
            rivals[largest] += rivals[group]
        loads[largest], products[largest] = load, product
        spare -= len(others)
    return renumber(np.array(label))


def metis(
    terms: Terms, weights: Floats, sizes: Ints, parts: int, seed: int, slack: float = 0.0
) -> Ints:
    """METIS's labels [nodes] for about `parts` groups. It keeps no cap.

    A group may exceed the mean size by about the share `slack`.
    """
    count = len(sizes)
    if parts <= 1 or not len(terms):
        return np.arange(count) * parts // count
    if parts >= count:
        return np.arange(count)
    import pymetis

    # METIS crashes on anything but a symmetric graph with positive whole weights.
    left, right, share = _pairs(terms, weights / weights.max())
    keys = np.concatenate([left * count + right, right * count + left])
    keys, link = np.unique(keys, return_inverse=True)
    merged = np.bincount(link, np.tile(share, 2))
    sources, targets = np.divmod(keys, count)
    # Rounding must agree in the two directions, whatever the order of the sums.
    merged = np.maximum(merged, merged[np.searchsorted(keys, targets * count + sources)])
    result = pymetis.part_graph(
        parts,
        pymetis.CSRAdjacency(np.searchsorted(sources, np.arange(count + 1)), targets),
        vweights=sizes,
        eweights=1 + (merged * (2**29 / merged.sum())).astype(np.int64),
        recursive=True,
        options=pymetis.Options(
            seed=int(np.random.default_rng(seed).integers(1, 2**31)),
            # The imbalance compounds over the levels of bisection.
            ufactor=int(np.clip(1000 * slack / np.ceil(np.log2(parts)), 1, 300)),
        ),
    )
    return np.array(result.vertex_part, dtype=np.int64)


def _pairs(terms: Terms, weights: Floats) -> tuple[Ints, Ints, Floats]:
    """Each term as a clique (a ring, if wide) where cutting off one pin costs its weight."""
    links = []
    for size in np.unique(terms.sizes).tolist():
        chosen = terms.sizes == size
        if size <= _WIDEST_CLIQUE:
            (a, b), degree = np.triu_indices(size, 1), size - 1
        else:
            a, b, degree = np.arange(size), np.roll(np.arange(size), 1), 2
        pins = terms.select(chosen).pins.reshape(-1, size)
        share = np.repeat(weights[chosen] / degree, len(a))
        links.append((pins[:, a].ravel(), pins[:, b].ravel(), share))
    left, right, share = map(np.concatenate, zip(*links, strict=True))
    return left, right, share
