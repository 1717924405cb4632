"""Choosing a transformation and its shape from the data alone.

A candidate is judged on the joint actions that it ranks highest: by what they really pay, less
its error about them. Its error elsewhere counts a little, so an exact fit always wins.
"""

import math
from collections.abc import Sequence

import numpy as np

from modfact.mixers.fitting_sums import Complete, Design, Floats, Ints, Sampled
from modfact.mixers.transforms import TRANSFORMS, Transform

REACH = 2.0
"""How far past the best payoff seen (1, when transformed) a fit follows its curve."""
_SHAPES = {
    "none": (1.0,),
    "log": (1e-3, 0.5, 2, 8, 50, 1e3, 1e5, 1e9),
    "asinh": (1e-3, 4, 25, 1e3, 1e6),
    "exp": (1e-3, 1, 2, 4, 8, 20, 50, 150, 500),
    "power": (0.05, 0.15, 1 / 3, 0.6, 1, 1.6, 3, 6, 20),
}
_CENTRES = (0.2, 0.5, 0.8)
"""Quantiles of the payoffs, which crowd where `asinh` should be steepest."""
_OVERALL_WEIGHT = 0.2
_FAVOURED_SHARE = 0.05
_FOLDS, _ENOUGH_CELLS, _CELLS_PER_COLUMN = 5, 500, 10
_BATCH_ENTRIES = 2**20
_NUDGE, _MOST_STEPS = 1e-6, 20


def choose(
    design: Design, payoffs: Floats, names: Sequence[str], rng: np.random.Generator
) -> Transform:
    """The best transformation among `names` for normalised payoffs [cells]."""
    if list(names) == ["none"]:
        return TRANSFORMS["none"]
    trial = _Trial(design, payoffs, rng)
    candidates, merits = [], []
    for name in names:
        centres = np.quantile(payoffs, _CENTRES).tolist() if name == "asinh" else [0.0]
        grid = [Transform(name, float(shape), c) for shape in _SHAPES[name] for c in centres]
        misfits, merit = trial.judge(grid)
        candidates += grid
        merits += merit
        if len(grid) > 1:
            # The shape that fits exactly, if there is one, lies between the grid's.
            candidates.append(_polish(trial, grid[int(np.argmin(misfits))]))
            merits += trial.judge(candidates[-1:])[1]
    return candidates[int(np.argmax(np.array(merits) >= max(merits) - 1e-9))]


class _Trial:
    """Predicts cells. A whole table is all there is; of samples, it predicts those held out."""

    def __init__(self, design: Design, payoffs: Floats, rng: np.random.Generator) -> None:
        self.folds: list[tuple[Design, Floats, Design]] = [(design, payoffs, design)]
        self.truth, self.favoured = payoffs, 1
        if isinstance(design, Complete) or design.cells < _FOLDS:
            return

        def part(cells: Ints) -> Sampled:
            return Sampled(design.sizes, design.choices(cells))

        plenty = max(_FOLDS * _ENOUGH_CELLS, _CELLS_PER_COLUMN * sum(design.sizes))
        cells = rng.permutation(design.cells)[:plenty]
        folds = np.array_split(cells, _FOLDS)
        folds = folds[: math.ceil(_ENOUGH_CELLS / len(folds[0]))]
        rests = [np.setdiff1d(cells, fold) for fold in folds]
        self.folds = [(part(r), payoffs[r], part(f)) for f, r in zip(folds, rests, strict=True)]
        self.truth = payoffs[np.concatenate(folds)]
        self.favoured = math.ceil(_FAVOURED_SHARE * len(self.truth))

    def fit(self, transforms: Sequence[Transform]) -> tuple[Floats, Floats]:
        """[transforms, cells] the sums that predict `truth`, and their residuals.

        Residuals are measured against the spread, so that flattening the payoffs gains nothing.
        """
        sums = []
        for seen, payoffs, tested in self.folds:
            targets = np.array([each.forward(payoffs) for each in transforms])
            sums.append(tested.add_up(seen.solve(targets)))
        spread = np.maximum(targets.std(axis=1, keepdims=True), 1e-9)
        if payoffs is not self.truth:
            targets = np.array([each.forward(self.truth) for each in transforms])
        joined = np.concatenate(sums, axis=1)
        return joined, (joined - targets) / spread

    def judge(self, transforms: Sequence[Transform]) -> tuple[list[float], list[float]]:
        """The length of each transformation's residuals, and its merit."""
        misfits, merits = [], []
        step = max(1, _BATCH_ENTRIES // len(self.truth))
        for at in range(0, len(transforms), step):
            sums, residuals = self.fit(batch := transforms[at : at + step])
            values = np.array([t.inverse(s, reach=REACH) for t, s in zip(batch, sums, strict=True)])
            misses = np.abs(values - self.truth)
            favoured = sums >= np.partition(sums, -self.favoured)[:, -self.favoured, None] - 1e-12
            earned = ((self.truth - misses) * favoured).sum(axis=1) / favoured.sum(axis=1)
            misfits += np.linalg.norm(residuals, axis=1).tolist()
            merits += (earned - _OVERALL_WEIGHT * np.sqrt((misses**2).mean(axis=1))).tolist()
        return misfits, merits


def _polish(trial: _Trial, best: Transform) -> Transform:
    """Damped Gauss-Newton steps on the shape (and centre), while the residuals shrink quickly."""
    for _ in range(_MOST_STEPS):
        # Nudging towards the middle stays within the bounds.
        nudges = np.diag(np.copysign(_NUDGE, [1 - best.shape, 0.5 - best.centre]))
        nudges = nudges[: 2 if best.name == "asinh" else 1]
        residuals = trial.fit([best, *(_moved(best, nudge) for nudge in nudges)])[1]
        move = np.linalg.lstsq((residuals[1:] - residuals[0]).T, -residuals[0])[0] @ nudges
        tried = [_moved(best, share * move / max(1, abs(move[0]) / 2)) for share in (1, 0.3)]
        before, after = np.linalg.norm(residuals[0]), np.linalg.norm(trial.fit(tried)[1], axis=1)
        if after.min() < before:
            best = tried[int(after.argmin())]
        if not 1e-13 < after.min() < 0.98 * before:
            break
    return best


def _moved(transform: Transform, move: Floats) -> Transform:
    """After a move [2] in the logarithm of the shape, and in the centre."""
    shapes = _SHAPES[transform.name]
    shape = min(max(transform.shape * math.exp(move[0]), shapes[0]), shapes[-1])
    return Transform(transform.name, shape, min(max(transform.centre + float(move[1]), 0.0), 1.0))
