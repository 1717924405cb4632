"""Learning curves from a CSV file, whether modfact or another trainer wrote it."""

from pathlib import Path

from modfact.documents import heading, located, read_rows
from modfact.errors import ModfactError, check_int
from modfact.experiments.results import ArmResult, CaseResult, Point, Results, Trial

NEEDED = ("arm", "seed", "step", "return")
STATUSES = ("done", "short", "failed", "crashed", "missing")
FORMULA_STARTS = ("=", "+", "-", "@")
TOTALS = ("total", "totals", "grand total", "sum", "mean", "average")
_BLANK = float("inf")


def read_log(path: Path) -> Results:
    """Read the columns arm, seed, step and return, and env, updates, seconds and status if any."""
    sheet = read_rows(path, lambda names: set(NEEDED) <= set(names), ", ".join(NEEDED))
    header = [heading(name) for name in sheet.header]

    def texts(name: str, default: str) -> list[str]:
        cells = [row[header.index(name)] if name in header else "" for row in sheet.rows]
        # Undo the apostrophe that keeps a spreadsheet from running a name as a formula.
        quoted = tuple(f"'{start}" for start in FORMULA_STARTS)
        return [cell[1:] if cell.startswith(quoted) else cell or default for cell in cells]

    def numbers(name: str) -> list[float | None]:
        if name not in header:
            return [None] * len(sheet.rows)
        values = sheet.numbers(header.index(name), blank=_BLANK)
        return [None if value == _BLANK else value for value in values]

    runs: dict[str, dict[str, dict[int, dict[int, Point]]]] = {}
    statuses = {}
    with located(path):
        if not sheet.rows:
            raise ModfactError("there are no rows under the header.")
        for name in NEEDED:
            if header.count(name) > 1:
                raise ModfactError(f"two columns are called {name!r}. Rename one.")
        names = texts("env", path.stem), texts("arm", ""), texts("status", "done")
        *others, last = names[1]
        if heading(last) in TOTALS and last not in others:
            raise ModfactError(f"line {sheet.lines[-1]}: {last!r} sums up the rows. Remove it.")
        values = map(numbers, ("seed", "step", "return", "updates", "seconds"))
        for line, *cells in zip(sheet.lines, *names, *values, strict=True):
            env, arm, status, seed, step, value, updates, seconds = cells
            with located(f"line {line}"):
                if not arm or seed is None or (step is None) != (value is None):
                    raise ModfactError("a row needs an arm, a seed, a step and a return.")
                seed = check_int("seed", seed, low=0)
                points = runs.setdefault(env, {}).setdefault(arm, {}).setdefault(seed, {})
                statuses[env, arm, seed] = status.lower() if status.lower() in STATUSES else "done"
                if step is None:
                    continue
                step = check_int("step", step, low=0)
                if step in points:
                    raise ModfactError(
                        f"arm {arm!r}, seed {seed} has step {step} twice. Remove one, or tell "
                        "environments apart with an `env` column."
                    )
                updates = None if updates is None else check_int("updates", updates, low=0)
                points[step] = Point(step, updates, value, seconds)

    def trial(env: str, arm: str, seed: int) -> Trial:
        history = tuple(point for _, point in sorted(runs[env][arm][seed].items()))
        return Trial(seed=seed, status=statuses[env, arm, seed], history=history)

    cases = [
        CaseResult(
            label=env,
            family=env,
            arms=[
                ArmResult(name=arm, trials=[trial(env, arm, seed) for seed in sorted(seeds)])
                for arm, seeds in arms.items()
            ],
        )
        for env, arms in runs.items()
    ]
    return Results(name=path.stem, cases=cases, folder=path.parent)
