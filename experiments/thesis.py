"""The experiments of Fraxanet (2021), "Learning Non-Linear Payoff Transformations in Multi-Agent
Systems", with its gradient-descent fits beside modfact's stable ones.

    python experiments/thesis.py --out runs/thesis

It prints the two-step tables and a summary of random games with 2 to 4 agents and actions, and
of fits to noisy samples. It writes every cell's figures and three plots. Errors and regrets are
shares of a payoff's range.
"""

import argparse
import csv
import io
from itertools import product
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from scipy.stats import rankdata

import modfact as mf
from modfact.files import write_text
from modfact.mixers.fitting_gradient import LINKS, descend, read_back
from modfact.mixers.fitting_sums import Complete
from modfact.mixers.transforms import TRANSFORMS, Transform
from modfact.plots.curves import COLOURS, STYLE
from modfact.plots.saving import save_figure

SIZES = list(product((2, 3, 4), repeat=2))
DISCOUNT = 0.99
STABLE = [*TRANSFORMS, "auto"]
GRADIENT = [f"thesis {name}" for name in LINKS]
# Equation 3.11 has the sign of the shift's gradient reversed. This follows it as printed.
PRINTED = {"thesis exp, printed sign": LINKS["exp"]._replace(slope=lambda x: -np.exp(x))}
ORACLE = "thesis best of four"
COLOUR = dict(zip(STABLE, COLOURS, strict=False))


def randlog(rng, size):
    # The thesis says "inverted" and no more. Here that is the largest draw minus each draw.
    draws = rng.logseries(0.8, size)
    return draws.max() - draws


def uni_var(rng, size):
    return rng.uniform(0, size, size)


def laplace(rng, size):
    draws = rng.laplace(size=size)
    return draws - draws.min()


def uniform(rng, size):
    draws = rng.uniform(0, 10, size)
    draws[rng.integers(size)] = 10
    return draws


GENERATORS = {generator.__name__: generator for generator in (randlog, uni_var, laplace, uniform)}


def draw(generator, rng, instances, size):
    """[instances, size] payoffs. A constant one has no range to measure by, and is drawn again."""
    games = []
    while len(games) < instances:
        if np.ptp(game := generator(rng, size)):
            games.append(game)
    return np.array(games, dtype=float)


def score(payoffs, values, sums):
    """Each measure [instances] of fitted values [instances, cells], which rank as `sums` do."""
    best, span = payoffs.max(axis=1), np.ptp(payoffs, axis=1)
    greedy = np.arange(len(payoffs)), sums.argmax(axis=1)
    failed = ~np.isfinite(values[greedy])
    ranks = [rankdata(each, axis=1) for each in (payoffs, sums.round(12))]
    left, right = (each - each.mean(axis=1, keepdims=True) for each in ranks)
    spread = np.sqrt((left**2).sum(axis=1) * (right**2).sum(axis=1))
    measures = {
        "max_error": np.abs(values[greedy] - best) / span,
        "regret": (best - payoffs[greedy]) / span,
        "rank_correlation": (left * right).sum(axis=1) / np.maximum(spread, 1e-12),
        "mean_error": np.abs(values - payoffs).mean(axis=1) / span,
    }
    measures = {name: np.where(failed, np.nan, each) for name, each in measures.items()}
    return measures | {"failed": failed, "undefined": ~np.isfinite(values).all(axis=1)}


def run_cell(payoffs, shape, rng):
    """Method -> measure -> [instances], for payoffs [instances, cells]."""
    results, design = {}, Complete(shape)
    for name in STABLE:
        values = [mf.fit_payoff(game.reshape(shape), name).values.ravel() for game in payoffs]
        results[name] = score(payoffs, np.array(values), np.array(values))
    for name, link in (dict(zip(GRADIENT, LINKS.values(), strict=True)) | PRINTED).items():
        utilities, shifts = descend(design, payoffs, link, rng)
        # A fit that diverged has no utilities worth adding.
        sums = design.add_up(np.where(np.abs(utilities) < 1e100, utilities, np.nan))
        results[name] = score(payoffs, read_back(link, shifts[:, None], sums), sums)
    # As in the thesis, the winner is picked by looking at the true maximum.
    winner = np.nanargmin([results[name]["max_error"] for name in GRADIENT], axis=0)
    results[ORACLE] = {
        measure: np.choose(winner, [results[name][measure] for name in GRADIENT])
        for measure in results["none"]
    }
    stable_winner = np.argmin([results[name]["max_error"].round(9) for name in TRANSFORMS], axis=0)
    for name in results:
        results[name]["wins"] = np.full(len(payoffs), np.nan)
    for names, winners in ((GRADIENT, winner), (TRANSFORMS, stable_winner)):
        for i, name in enumerate(names):
            results[name]["wins"] = winners == i
    return results


def mean(values):
    """The mean of what is defined."""
    values = np.asarray(values, dtype=float)
    defined = values[np.isfinite(values)]
    return float(defined.mean()) if defined.size else np.nan


def run_grid(instances, seed):
    """One row of means for each generator, size and method."""
    rows = []
    for number, (name, (agents, actions)) in enumerate(product(GENERATORS, SIZES)):
        rng = np.random.default_rng([seed, number])
        payoffs = draw(GENERATORS[name], rng, instances, actions**agents)
        for method, measures in run_cell(payoffs, (actions,) * agents, rng).items():
            cell = {"generator": name, "agents": agents, "actions": actions, "method": method}
            rows.append(cell | {measure: mean(each) for measure, each in measures.items()})
    return rows


def column(rows, measure, **where):
    return np.array([row[measure] for row in rows if where.items() <= row.items()])


def print_table(names, lines):
    for cells in (names, ["---"] * len(names), *lines):
        print("|", " | ".join(cells).replace("nan%", "-"), "|")
    print()


def print_two_step():
    """The risky branch pays [[0, 1], [1, 8]], and the sure one 7."""
    transforms = {"none": "none", "square root": Transform("power", 0.5)}
    transforms |= {name: name for name in ("power", "log", "asinh", "exp", "auto")}
    lines = []
    for label, transform in transforms.items():
        fit = mf.fit_payoff([[0, 1], [1, 8]], transform)
        sure = mf.fit_payoff(np.full((2, 2), 7), transform).max_value
        first = DISCOUNT * np.array([[sure] * 2, [fit.max_value] * 2])
        start = mf.fit_payoff(first, "none")
        branches = f"{start.values[0, 0]:.2f}, {start.values[1, 0]:.2f}"
        table = str((fit.values.round(3) + 0).tolist())
        lines.append([label, table, branches, str((7, 8)[start.action[0]])])
    print_table(
        ["Transformation", "Fitted risky branch", "First step: sure, risky", "Earns"], lines
    )


def print_summary(rows):
    lines = []
    for method in dict.fromkeys(row["method"] for row in rows):
        errors = [column(rows, "max_error", method=method, generator=g) for g in GENERATORS]
        lines.append(
            [
                method,
                *(f"{mean(each):.1%}" for each in errors),
                f"{np.nanmax(errors):.1%}",
                f"{mean(column(rows, 'regret', method=method)):.1%}",
                f"{mean(column(rows, 'rank_correlation', method=method)):.2f}",
                f"{mean(column(rows, 'mean_error', method=method)):.1%}",
                f"{column(rows, 'failed', method=method).max():.0%}",
            ]
        )
    errors = [f"Error of the maximum: {name}" for name in GENERATORS]
    others = ["Worst cell", "Regret", "Rank correlation", "Mean error", "Failures, worst cell"]
    print_table(["Method", *errors, *others], lines)


def print_samples(instances, seed):
    """Beyond the thesis: 6 agents with 3 actions, and 300 rewards with noise of 2% of the range."""
    shape, rng = (3,) * 6, np.random.default_rng(seed)
    design = Complete(shape)
    sums = design.add_up(rng.uniform(size=(instances, sum(shape))))
    sums -= sums.min(axis=1, keepdims=True)
    kinds = {"sum": sums, "product": np.exp(1.5 * sums), "saturating": np.log1p(10 * sums)}
    kinds["steep at both ends"] = np.sinh(2 * (sums - sums.mean(axis=1, keepdims=True)))
    kinds["unstructured"] = rng.laplace(size=sums.shape)
    lines = []
    for kind, payoffs in kinds.items():
        cells = rng.integers(design.cells, size=(instances, 300))
        noise = 0.02 * np.ptp(payoffs, axis=1, keepdims=True) * rng.normal(size=cells.shape)
        rewards = np.take_along_axis(payoffs, cells, axis=1) + noise
        lines.append([kind])
        for name in STABLE:
            fits = [
                mf.fit_payoff(paid, name, actions=design.choices(played).T, action_counts=shape)
                for played, paid in zip(cells, rewards, strict=True)
            ]
            values = np.array([fit.values.ravel() for fit in fits])
            found = score(payoffs, values, values)
            lines[-1].append(f"{mean(found['max_error']):.1%} / {mean(found['regret']):.1%}")
    print_table(["From samples: error of the maximum / regret", *STABLE], lines)


def plot(path, rows, panels):
    """A column for each generator, and a row for each (label, measure, methods, stacked)."""
    figure = Figure(figsize=(14, 0.6 + 2.9 * len(panels)), layout="constrained")
    grid = figure.subplots(len(panels), len(GENERATORS), sharey="row", squeeze=False)
    ticks = [f"{agents},{actions}" for agents, actions in SIZES]
    for line, (label, measure, methods, stacked) in zip(grid, panels, strict=True):
        for axes, generator in zip(line, GENERATORS, strict=True):
            base = np.zeros(len(SIZES))
            for method in methods:
                heights = column(rows, measure, generator=generator, method=method)
                heights = heights * (1 if measure == "rank_correlation" else 100)
                look = {"label": method, "color": COLOUR.get(method.split()[-1], COLOURS[-1])}
                if stacked:
                    axes.bar(ticks, heights, bottom=base, **look)
                    base += heights
                else:
                    axes.plot(ticks, heights, "o--" if "thesis" in method else "o-", ms=4, **look)
            axes.set(title=generator, xlabel="agents, actions")
        line[0].set_ylabel(label)
        line[-1].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    save_figure(figure, path, dpi=80)


def save(out, rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0])
    writer.writeheader()
    writer.writerows(rows)
    write_text(out / "cells.csv", text.getvalue())
    shown = ["none", "log", "exp", "auto", "thesis exp", ORACLE]
    figures = {
        "errors": [
            ("error of the maximum, %", "max_error", shown, False),
            ("greedy regret, %", "regret", shown, False),
            ("rank correlation", "rank_correlation", shown, False),
        ],
        "winners": [
            ("closest maximum, % of games", "wins", methods, True)
            for methods in (GRADIENT, list(TRANSFORMS))
        ],
        "failures": [
            ("no maximum, % of games", "failed", [*GRADIENT, *PRINTED, "exp"], False),
            ("some value undefined, % of games", "undefined", [*GRADIENT, *PRINTED, "exp"], False),
        ],
    }
    with matplotlib.rc_context(STYLE):
        for name, panels in figures.items():
            plot(out / f"{name}.png", rows, panels)
    print(f"Wrote cells.csv, {', '.join(f'{name}.png' for name in figures)} in {out}.")


def main():
    parser = argparse.ArgumentParser(description="The experiments of Fraxanet (2021).")
    parser.add_argument("--out", type=Path, default=Path("runs/thesis"))
    parser.add_argument("--instances", type=int, default=100, help="games in each cell")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--force", action="store_true", help="overwrite earlier results")
    args = parser.parse_args()
    if args.instances < 1 or args.seed < 0:
        parser.error("--instances must be at least 1, and --seed at least 0.")
    if args.out.exists() and any(args.out.iterdir()) and not args.force:
        parser.error(f"{args.out} is not empty. Choose another folder, or pass --force.")
    print_two_step()
    rows = run_grid(args.instances, args.seed)
    print_summary(rows)
    print_samples(max(1, args.instances // 5), args.seed)
    save(args.out, rows)


if __name__ == "__main__":
    main()
