"""One self-contained page, with PDF figures and tidy CSV beside it."""

import base64
import json
from collections.abc import Iterator, Sequence
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from matplotlib.figure import Figure

from modfact import __version__
from modfact.errors import ModfactError
from modfact.experiments import display, figures
from modfact.experiments.display import TextTable, number
from modfact.experiments.results import CaseResult, Results, Row
from modfact.experiments.store import csv_text, load_results, slug
from modfact.files import PathLike, atomic_path
from modfact.plots.saving import figure_bytes

PAGE = "index.html"
_SIGNATURE = b'<meta name="generator" content="modfact'


def write_report(
    results: Results | PathLike, out: PathLike | None = None, *, overwrite: bool = False
) -> Path:
    """Write the report into the folder `out` (`report` in the results' folder); return its page.

    An earlier report is replaced. Anyone else's files are only replaced with `overwrite`.
    """
    if not isinstance(results, Results):
        results = load_results(results)
    if out is None:
        if results.folder is None:
            raise ModfactError("These results have no folder. Say where the report should go.")
        out = results.folder / "report"
    page = Path(out).expanduser() / PAGE
    report = _Report(results)
    ours = page.is_file() and _SIGNATURE in page.read_bytes()
    for name in report.files:
        if (page.parent / name).exists() and not (ours or overwrite):
            raise ModfactError(
                f"{page.parent / name} already exists, and is not part of a report. "
                "Choose another folder, or ask to overwrite it (--force)."
            )
    for name, content in report.files.items():
        if not content:  # A table without rows, which an earlier report may have had.
            (page.parent / name).unlink(missing_ok=True)
            continue
        with atomic_path(page.parent / name) as partial:
            partial.write_bytes(content)
    return page


class _Report:
    """The report's files by name, the page first."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self.files = {PAGE: b""}
        self.comparisons = results.comparisons()
        tables = {
            "curves": results.rows(seconds=True),
            "summary": results.summary(),
            "comparisons": self.comparisons,
            "tuning": results.tuning,
            "unfinished": results.problems(),
        }
        self.files |= {f"{name}.csv": csv_text(rows).encode() for name, rows in tables.items()}
        template = Template(files("modfact.experiments").joinpath("report.html").read_text("utf-8"))
        body = "\n".join(self._body())
        page = template.substitute(title=escape(results.name), version=__version__, body=body)
        self.files[PAGE] = page.encode(errors="replace")

    def _body(self) -> Iterator[str]:
        results = self.results
        if results.description:
            yield f"<p class=lead>{escape(results.description)}</p>"
        problems, runs = results.problems(), len(results.trials())
        if problems:
            yield "<section class=warning>"
            yield f"<h2>{len(problems):,} of {runs:,} runs did not finish</h2>"
            yield _rows_table(problems) + "</section>"
        else:
            yield f"<p>All {runs:,} runs finished.</p>"
        if len(results.cases) > 1:
            links = (
                f'<a href="#{slug(case.label)}">{escape(case.label)}</a>' for case in results.cases
            )
            yield f"<nav>{' '.join(links)}</nav>"
        for name, title, figure in (
            ("sweep", "Final return across the sweep", figures.sweep_figure(results.cases)),
            ("distance", "Lost return against distance", figures.distance_figure(results.cases)),
        ):
            if figure is not None:
                yield f"<h2>{title}</h2>" + self._figure(figure, name, title)
        for case in results.cases:
            yield from self._case(case)

    def _case(self, case: CaseResult) -> Iterator[str]:
        name = slug(case.label)
        yield f'<h2 id="{name}">{escape(case.label)}</h2>'
        yield f"<p class=note>{escape(display.describe_case(case))}</p>"
        yield _table(display.summary_table(case))
        title = f"Learning curves on {case.label}"
        yield self._figure(figures.curves_figure([case]), f"curves-{name}", title)
        if chances := [row for row in self.comparisons if row["env"] == case.label]:
            yield "<h3>The probability that the row's arm beats the column's</h3>"
            yield _table(_chances_table(chances))
        if case.agents:
            yield "<h3>Partitions</h3><div class=grid>"
            for arms in display.by_partition(case):
                names = ", ".join(arm.name for arm in arms)
                text = display.describe_partition(arms[0])
                yield f"<div><p><b>{escape(names)}</b>: {escape(text)}</p>"
                if (figure := figures.partition_figure(case, arms[0])) is not None:
                    yield self._figure(figure, f"partition-{name}-{slug(arms[0].name)}", text)
                yield "</div>"
            yield "</div>"
        if tuning := [row for row in self.results.tuning if row.get("env") == case.label]:
            rows = [{key: row[key] for key in row if key != "env"} for row in tuning]
            yield _details("Tuning", _rows_table(rows))
        yield _details("Every run", _rows_table(_runs(case)))
        if any(arm.settings for arm in case.arms):
            yield _details("Settings and versions", _table(_settings_table(case), "text"))

    def _figure(self, figure: Figure, name: str, description: str) -> str:
        self.files[f"figures/{name}.pdf"] = figure_bytes(figure, "pdf")
        # As an image, a drawing can run no script and clash with no other's ids.
        image = base64.b64encode(figure_bytes(figure, "svg")).decode()
        return f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{image}">'


def _details(summary: str, content: str) -> str:
    return f"<details><summary>{summary}</summary>{content}</details>"


def _table(table: TextTable, kind: str = "numbers") -> str:
    def row(tag: str, cells: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "\n".join(row("td", cells) for cells in table.rows)
    head = f"<thead>{row('th', table.header)}</thead>"
    return f"<div class=scroll><table class={kind}>{head}<tbody>{body}</tbody></table></div>"


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if value is None or isinstance(value, float):
        return number(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 400 else text[:400] + " ..."


def _rows_table(rows: Sequence[Row]) -> str:
    header = [key.replace("_", " ") for key in rows[0]] if rows else []
    return _table(TextTable(header, [list(map(_cell, row.values())) for row in rows]), "text")


def _chances_table(chances: Sequence[Row]) -> TextTable:
    cells = {
        (row["arm"], row["other"]): "{probability:.2f} ({low:.2f} to {high:.2f})".format(**row)
        for row in chances
    }
    arms = list(dict.fromkeys(arm for arm, _ in cells))
    rows = [[arm, *(cells.get((arm, other), "") for other in arms)] for arm in arms]
    return TextTable(["", *arms], rows)


def _runs(case: CaseResult) -> list[Row]:
    columns = ("steps", "updates", "final return", "seconds")
    return [
        {"arm": arm.name, "seed": trial.seed, "status": trial.status}
        | dict(zip(columns, trial.history[-1] if trial.history else [None] * 4, strict=True))
        for arm in case.arms
        for trial in arm.trials
    ]


def _flatten(data: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in data.items():
        if isinstance(value, dict) and not prefix:
            yield from _flatten(value, f"{key}: ")
        else:
            yield f"{prefix}{key}", _cell(value)


def _settings_table(case: CaseResult) -> TextTable:
    """A row per setting. Those on which the arms differ come first, one arm at a time."""
    values: dict[str, dict[str, list[str]]] = {}
    for arm in case.arms:
        versions = [{"version": trial.record.get("versions", {})} for trial in arm.trials]
        for key, value in dict.fromkeys(p for d in [arm.settings, *versions] for p in _flatten(d)):
            values.setdefault(key, {}).setdefault(value, []).append(arm.name)
    rows = [
        [key, value, "all" if len(arms) == len(case.arms) else ", ".join(arms)]
        for key, each in sorted(values.items(), key=lambda item: len(item[1]) == 1)
        for value, arms in each.items()
    ]
    return TextTable(["setting", "value", "arms"], rows)
