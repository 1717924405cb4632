"""Logged play, from a CSV or NPZ file."""

import re
import warnings
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from modfact.discovery.samples import Samples, from_arrays
from modfact.documents import Sheet, brief, fields, folded, heading, located, read_rows
from modfact.documents.arrays import read_arrays
from modfact.errors import ModfactError
from modfact.files import PathLike

ARRAYS = ("actions", "rewards", "states", "episodes", "agents")
_ROLES = {
    "reward": re.compile(r"((team|total|global|shared) )?(rewards?|payoffs?)( \(.*\))?"),
    "state": re.compile(r"(state|obs|observation)s?([ \d\[.:].*)?"),
    "episode": re.compile(r"episode( ?(id|number|index))?"),
    "done": re.compile(r"done|terminal|terminated|truncated"),
    "counter": re.compile(r"|t|(time ?)?step|time(stamp)?|date|index|id|row|sample|seed"),
    "outcome": re.compile(r"next .*|rewards?[ \d].*|.* rewards?"),
}
_ACTION = re.compile(r"actions?[\s_.:-]+(.+)|(.+?)[\s_.:-]+action", re.IGNORECASE)
_NUMBER = re.compile(r"[-+\N{MINUS SIGN}]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_FLAGS = {"0": False, "false": False, "no": False, "1": True, "true": True, "yes": True}


def is_log(source: object) -> bool:
    """Whether `source` is a log file's path or a mapping of its arrays."""
    if isinstance(source, Mapping):
        return "actions" in source and "name" not in source
    return str(source).lower().endswith((".csv", ".tsv", ".npz"))


def read_log(source: PathLike | Mapping[str, Any]) -> Samples:
    """The samples in a log."""
    if isinstance(source, Mapping):
        return _from_mapping(source)
    if str(source).lower().endswith(".npz"):
        arrays = read_arrays(source)
        with located(source):
            return _from_mapping(arrays)
    sheet = read_rows(source, _is_header, "a column for each agent, and one called 'reward'")
    with located(source):
        return _from_sheet(sheet)


def _from_mapping(arrays: Mapping[str, Any]) -> Samples:
    found = fields(dict(arrays), "log", ARRAYS)
    return from_arrays(*map(found.get, ARRAYS))


def _is_header(names: list[str]) -> bool:
    return len(names) > 1 and any(map(_ROLES["reward"].fullmatch, names))


def _from_sheet(sheet: Sheet) -> Samples:
    if not sheet.rows:
        raise ModfactError("there are no steps under the header.")
    name, times = Counter(filter(None, sheet.header)).most_common(1)[0]
    if times > 1:
        raise ModfactError(f"{times} columns are called {brief(name)}. Rename or remove one.")
    roles: dict[str, dict[str, int]] = {role: {} for role in (*_ROLES, "other")}
    for at, name in enumerate(sheet.header):
        matches = (role for role, pattern in _ROLES.items() if pattern.fullmatch(heading(name)))
        roles[next(matches, "other")][name] = at
    if len(roles["reward"]) > 1:
        raise ModfactError(f"the columns {list(roles['reward'])} all hold the reward. Keep one.")
    marked = {name: found for name in roles["other"] if (found := _ACTION.fullmatch(name))}
    agents = {found[1] or found[2]: roles["other"][name] for name, found in marked.items()}
    if len(agents) < len(marked):
        raise ModfactError(f"two of the columns {brief(list(marked))} name the same agent.")
    unused = [name for name in roles["other"] if marked and name not in marked]
    if unused := [*unused, *roles["outcome"], *filter(None, roles["counter"])]:
        warnings.warn(f"The columns {brief(unused)} were not used.", stacklevel=5)

    episodes = [[row[at] for row in sheet.rows] for at in roles["episode"].values()]
    episodes += [_episode_numbers(sheet, at) for at in roles["done"].values()]
    return from_arrays(
        {name: _column(sheet, at) for name, at in (agents or roles["other"]).items()},
        sheet.numbers(*roles["reward"].values()),
        {name: _column(sheet, at) for name, at in roles["state"].items()},
        np.transpose(episodes) if episodes else None,
    )


def _column(sheet: Sheet, at: int) -> NDArray[Any]:
    """Numbers if most cells are, so that a stray "n/a" is reported; otherwise labels."""
    cells = [row[at] for row in sheet.rows]
    times = Counter(cells)
    if "" in times:
        raise _bad_cell(sheet, at, cells.index(""), "is empty. Fill it in, or remove the row")
    if 2 * sum(n for cell, n in times.items() if _NUMBER.fullmatch(cell)) > len(cells):
        return np.array(sheet.numbers(at))
    spellings: dict[str, str] = {}
    labels = {cell: spellings.setdefault(folded(cell), cell) for cell in times}
    return np.array([labels[cell] for cell in cells])


def _episode_numbers(sheet: Sheet, at: int) -> list[str]:
    flags = [_FLAGS.get(row[at].lower().removesuffix(".0")) for row in sheet.rows]
    if None in flags:
        raise _bad_cell(sheet, at, flags.index(None), "must be 0, 1, true or false")
    return np.cumsum([False, *map(bool, flags[:-1])]).astype(str).tolist()


def _bad_cell(sheet: Sheet, at: int, row: int, fault: str) -> ModfactError:
    return ModfactError(f"line {sheet.lines[row]}, column {brief(sheet.header[at])} {fault}.")
