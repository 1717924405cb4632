"""The HiGHS linear programme solver, set up to be quiet, precise and repeatable."""

from typing import Any

SCALE = 1e3
"""HiGHS's tolerances are absolute, so it always gets payoffs of this size."""
NEGLIGIBLE = 1e-13
"""A probability that is the solver's rounding."""

_OPTIONS: dict[str, bool | float | str] = {
    "output_flag": False,
    "presolve": "off",
    "solver": "simplex",
    "primal_feasibility_tolerance": 1e-9,
    "dual_feasibility_tolerance": 1e-9,
}


def new_solver() -> Any:
    import highspy

    solver = highspy.Highs()
    for name, value in _OPTIONS.items():
        solver.setOptionValue(name, value)
    return solver


def solved(solver: Any) -> bool:
    """Run from the last basis, and say whether that reached the optimum."""
    import highspy

    solver.run()
    return bool(solver.getModelStatus() == highspy.HighsModelStatus.kOptimal)
