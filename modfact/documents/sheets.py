"""CSV as spreadsheets save it and people type it."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

from modfact.documents.checks import brief, read_text
from modfact.errors import ModfactError
from modfact.files import PathLike

DELIMITERS = ",;\t|"
MAX_TITLE_ROWS = 30
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([.,'\s])\d{3}(\1\d{3})*(?!\1)[.,]\d+")
_DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def folded(text: str) -> str:
    """What spellings share that differ only in letter case or in how accents are encoded."""
    return unicodedata.normalize("NFKC", text).casefold()


def heading(cell: str) -> str:
    """A column's name without its letter case and separators.

    >>> heading(" Agent_1 ")
    'agent 1'
    """
    return " ".join(re.split(r"[\s_-]+", cell.casefold())).strip()


@dataclass(frozen=True)
class Sheet:
    """The rows under a header, each as wide as the header, with spaces trimmed."""

    header: list[str]
    rows: list[list[str]]
    lines: list[int]
    """The file's line number for each row."""
    delimiter: str

    def numbers(self, column: int, blank: float | None = None) -> list[float]:
        """A column's finite numbers, with a decimal point or comma. Empty cells give `blank`."""
        cells = [row[column] for row in self.rows]
        # 1,234 and 1.234 are read only where the file shows which mark is the decimal one.
        bare = {
            cell: cell.replace(found[1], "") if (found := _THOUSANDS.fullmatch(cell)) else cell
            for cell in dict.fromkeys(cells)
        }
        marks = {m for c in bare if not _GROUPED.fullmatch(c) for m in ".," if m in bare[c]}
        if not marks and self.delimiter != ";":
            marks = {"."}
        values: dict[str, float] = {}
        for cell, digits in bare.items():
            text = digits.replace("\N{MINUS SIGN}", "-").replace(",", ".")
            if not cell and blank is not None:
                values[cell] = blank
                continue
            if _GROUPED.fullmatch(cell) and marks != {cell[-4]}:
                fault = f"could be {text} or {text.replace('.', '')}. Write {text}0 or the latter"
            elif not _DECIMAL.fullmatch(text) or not math.isfinite(float(text)):
                fault = "is not a finite number. Write one such as 1234.5, with no units"
            else:
                values[cell] = float(text)
                continue
            line = self.lines[cells.index(cell)]
            raise ModfactError(
                f"line {line}, column {brief(self.header[column])}: {brief(cell)} {fault}."
            )
        return [values[cell] for cell in cells]


def _records(text: str, delimiter: str, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank or a pasted code fence, each with its first line's number."""
    reader = csv.reader(
        io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for record in reader:
            cells = list(map(str.strip, record))
            if any(cells) and not cells[0].startswith("```"):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise ModfactError(f"line {line}: not valid CSV ({error}). Check its quotes.") from None


def read_rows(
    path: PathLike,
    is_header: Callable[[list[str]], bool] = lambda names: len(names) > 1,
    expected: str = "the names of the columns",
) -> Sheet:
    """A CSV file's rows, below any title rows, split at commas, semicolons, tabs or bars.

    Args:
        is_header: whether a row's non-empty cells, each through `heading`, are the header.
        expected: what the header should hold, for the error when no row does.
    """
    text = read_text(path)
    candidates = []
    for delimiter in DELIMITERS:
        for line, cells in islice(_records(text[: 2**22], delimiter, False), MAX_TITLE_ROWS + 1):
            names = [heading(cell) for cell in cells if cell]
            if is_header(names):
                candidates.append((len(names), line, delimiter, cells))
                break
    if not candidates:
        raise ModfactError(f"{path}: found no header row. Add one with {expected}.")
    _, start, delimiter, header = max(candidates, key=lambda found: (found[0], -found[1]))
    while not header[-1]:
        header.pop()
    width, rows, lines = len(header), [], []
    if width * text.count("\n") > 10**7 + 20 * len(text):
        raise ModfactError(f"{path}: the header has {width:,} columns, far more than the rows.")
    try:
        for line, cells in _records(text, delimiter, True):
            if line <= start or cells[:width] == header:
                continue
            if any(cells[width:]):
                raise ModfactError(
                    f"line {line} has more cells than the header's {width}. Name every column, "
                    f"and put quotes around a cell that holds {delimiter!r}."
                )
            rows.append(cells[:width] + [""] * (width - len(cells)))
            lines.append(line)
    except ModfactError as error:
        raise ModfactError(f"{path}: {error}") from None
    return Sheet(header, rows, lines, delimiter)
