"""Fair, resumable comparisons of arms, their statistics, and reports."""

from modfact.lazy import lazy_exports

_HOMES = {
    "Results": "results",
    "bundled_experiments": "config",
    "compare": "runner",
    "load_experiment": "config",
    "load_results": "store",
    "write_report": "report",
}

__all__ = list(_HOMES)
__getattr__ = lazy_exports(__name__, _HOMES)
