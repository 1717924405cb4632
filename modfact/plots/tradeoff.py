"""The plot of distance against subteam size."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from modfact.partitioning import Step, cost_name
from modfact.plots.curves import Panel, Series, plot_panels


def plot_tradeoff(steps: Sequence[Step], tolerance: float | None = None) -> Figure:
    """The certified cost under each cap, with a bar down to its lower bound."""
    name = cost_name(steps)
    uppers = [step.upper for step in steps]
    exact = all(step.exact for step in steps)
    series = Series(
        name=f"exact {name}" if exact else "upper bound (bar: lower bound)",
        x=[step.max_size for step in steps],
        y=uppers,
        low=[step.lower for step in steps],
        high=uppers,
    )
    panel = Panel(
        title="What smaller subteams cost",
        x_label="most agents in a subteam",
        y_label=name,
        series=[series],
        levels={} if tolerance is None else {"tolerance": tolerance},
        kind="sizes",
    )
    figure = plot_panels([panel])
    figure.axes[0].set_ylim(bottom=-0.03 * max(uppers, default=0) or None)
    return figure
