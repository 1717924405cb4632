"""Results and progress as text. The same tables go to the terminal and into the report."""

import io
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from modfact.distance.result import interval
from modfact.experiments.results import ArmResult, CaseResult, Results, Trial, summarize
from modfact.experiments.statistics import probability_of_beating

if TYPE_CHECKING:
    from modfact.experiments.jobs import Job

SHOWN_SUBTEAMS = 8
SHOWN_PROBLEMS = 20


class TextTable(NamedTuple):
    """A table whose cells are ready to show."""

    header: list[str]
    rows: list[list[str]]


def number(value: float | None) -> str:
    """Four significant digits, without an exponent at everyday sizes.

    >>> [number(x) for x in (175.6239, -9.5, 123456.7, 2e-9, None)]
    ['175.6', '-9.5', '123,457', '2e-09', '-']
    """
    if value is None:
        return "-"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"


def describe_case(case: CaseResult) -> str:
    """A case's size, budget, optimum and target."""
    facts = [
        case.agents and f"{len(case.agents):,} agents",
        case.steps and f"{case.steps:,} steps a run",
        case.optimum is not None and f"optimum {number(case.optimum)}",
        case.target is not None and f"target {number(case.target)}",
    ]
    return ", ".join(fact for fact in facts if isinstance(fact, str))


def describe_partition(arm: ArmResult) -> str:
    """An arm's subteams and their distance, in a line."""
    if not arm.subteams:
        return "subteams discovered by each run"
    if len(arm.subteams) == 1:
        return "one global team"
    small, large = min(map(len, arm.subteams)), max(map(len, arm.subteams))
    text = f"{len(arm.subteams):,} subteams of {small}" + (f" to {large}" if large > small else "")
    if not arm.distance:
        return text
    upper = arm.distance["upper"]
    lower = upper if arm.distance.get("exact") else arm.distance["lower"]
    text += f", distance {interval(lower, upper)}"
    if arm.distance.get("estimated"):
        return text + " (an estimate)"
    return text + (" (exact)" if arm.distance.get("exact") else "")


def by_partition(case: CaseResult) -> list[list[ArmResult]]:
    """The arms, grouped by their subteams."""
    groups: dict[str, list[ArmResult]] = {}
    for arm in case.arms:
        groups.setdefault(repr(arm.subteams), []).append(arm)
    return list(groups.values())


def partitions_text(cases: Sequence[CaseResult]) -> str:
    """Each case's partitions; with one small case, their members too."""
    lines = []
    for case in cases:
        lines.append(f"{case.label}: {describe_case(case)}")
        for arms in by_partition(case):
            lines.append(f"  {', '.join(arm.name for arm in arms)}: {describe_partition(arms[0])}")
            subteams = arms[0].subteams or []
            if len(cases) == 1 and len(subteams) > 1:
                for subteam in subteams[:SHOWN_SUBTEAMS]:
                    lines.append("    " + ", ".join(case.agents[i] for i in subteam))
                if len(subteams) > SHOWN_SUBTEAMS:
                    lines.append(f"    and {len(subteams) - SHOWN_SUBTEAMS:,} more")
    return "\n".join(map(printable, lines))


def summary_table(case: CaseResult) -> TextTable:
    """One row per arm. Columns that do not apply to the case are left out."""
    first = case.finals(case.arms[0])
    rows = []
    for arm in case.arms:
        row, finals = summarize(case, arm), case.finals(arm)
        cells = {
            "arm": arm.name,
            "finished": f"{row['finished']}/{row['runs']}",
            "return": number(row["return"]),
            "95% interval": f"{number(row['return_low'])} to {number(row['return_high'])}"
            if finals.size > 1
            else "-",
        }
        if case.optimum:
            cells["of optimum"] = f"{row['share_of_optimum']:.1%}" if finals.size else "-"
        if len(case.arms) > 1:
            comparable = arm is not case.arms[0] and first.size and finals.size
            chance = f"{probability_of_beating(first, finals).value:.2f}" if comparable else "-"
            cells["P(first beats it)"] = chance
        if case.target is not None:
            seconds = row["seconds_to_target"]
            cells["met target"] = f"{row['reached_target'] or 0}/{row['runs']}"
            cells["steps to target"] = number(row["steps_to_target"])
            cells["seconds to target"] = "-" if seconds is None else f"{seconds:,.1f}"
        rows.append(cells)
    return TextTable(list(rows[0]), [list(cells.values()) for cells in rows])


def printable(text: str) -> str:
    """`text` with control characters made harmless to a terminal."""
    return "".join(char if char.isprintable() else " " for char in text)


def print_results(results: Results, console: Console) -> None:
    """Print each case's table, then the runs that did not finish."""
    for case in results.cases:
        header, rows = summary_table(case)
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
        for i, title in enumerate(header):
            # Headers wrap between words so that the cells need not.
            cells = [*title.split(), *(row[i] for row in rows)]
            width = min(max(map(len, cells)), 40)
            table.add_column(title, justify="right" if i else "left", width=width, overflow="fold")
        for row in rows:
            table.add_row(*(Text(printable(cell)) for cell in row))
        updates = {summarize(case, arm)["updates"] for arm in case.arms} - {None}
        facts = [describe_case(case), *(f"{n:,} updates" for n in updates if len(updates) == 1)]
        title = f"{case.label}: {', '.join(facts)}".rstrip(": ")
        console.print(Text(printable(title), style="bold"), soft_wrap=True)
        console.print(table, crop=False)
        console.print()
    console.print("Return is the interquartile mean over seeds, at the last evaluation.")
    problems = results.problems()
    for problem in problems[:SHOWN_PROBLEMS]:
        line = "{status}: {arm} on {env}, seed {seed}. {cause}".format(**problem)
        console.print(Text(printable(line), style="yellow"), soft_wrap=True)
    if len(problems) > SHOWN_PROBLEMS:
        console.print(f"{len(problems):,} runs did not finish; `modfact report` lists them all.")


def stdout_console() -> Console:
    """A console that wraps in a terminal, and leaves piped output whole."""
    console = Console(highlight=False)
    return console if console.is_terminal else Console(highlight=False, width=200)


def results_text(results: Results) -> str:
    """What `print_results` prints, as plain text."""
    text = io.StringIO()
    print_results(results, Console(file=text, width=200, force_jupyter=False, color_system=None))
    return text.getvalue().rstrip()


class Meter:
    """Progress on standard error: bars in a terminal, and a line per finished job elsewhere."""

    def __init__(
        self, title: str, jobs: Sequence[Job], todo: Sequence[Job], *, shown: bool
    ) -> None:
        self.console = Console(stderr=True, quiet=not shown)
        self.live = shown and (self.console.is_terminal or self.console.is_jupyter)
        self.bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeRemainingColumn(),
            console=self.console,
            disable=not self.live,
            transient=True,
            refresh_per_second=4,
        )
        self.title = title
        self.runs = sum(len(job.seeds) for job in jobs)
        self.done = self.runs - sum(len(job.seeds) for job in todo)
        self.steps = dict.fromkeys(todo, 0)
        self.tasks: dict[Job, progress.TaskID] = {}
        self.whole = self.bars.add_task(self._heading(), total=sum(job.steps for job in todo))

    def _heading(self) -> str:
        return f"{self.title}: {self.done} of {self.runs} runs"

    def __enter__(self) -> Self:
        if self.live:
            self.bars.start()
        return self

    def __exit__(self, *error: Any) -> None:
        if self.live:
            self.bars.stop()

    def update(self, job: Job, steps: int) -> None:
        """Show that `job` has taken `steps` steps over all its seeds."""
        if job not in self.steps:
            return
        if job not in self.tasks:
            self.tasks[job] = self.bars.add_task(f"  {job.title}"[:48], total=job.steps)
        self.bars.update(self.tasks[job], completed=steps)
        self.bars.advance(self.whole, steps - self.steps[job])
        self.steps[job] = steps

    def finish(self, job: Job, trials: Sequence[Trial]) -> None:
        """Show that `job` has ended."""
        self.done += len(trials)
        self.bars.update(self.whole, advance=job.steps - self.steps.pop(job))
        self.bars.update(self.whole, description=self._heading())
        if job in self.tasks:
            self.bars.remove_task(self.tasks[job])
        bad = [f"seed {t.seed} {t.status}: {t.cause}" for t in trials if t.status != "done"]
        if bad or not self.live:
            line = "; ".join([f"{self._heading()} ({job.title})", *bad[:1]])
            self.console.print(Text(printable(line)), soft_wrap=True)
