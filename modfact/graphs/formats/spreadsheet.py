"""A list of hyperedges as a person keeps it in a spreadsheet."""

import csv
import dataclasses
import io
import re
import warnings

from modfact.documents import Sheet, brief, folded, heading, located, read_rows
from modfact.errors import ModfactError
from modfact.files import PathLike
from modfact.graphs.hypergraph import DEFAULT_ACTIONS, Hypergraph
from modfact.graphs.interaction import strengths

_MEMBER = re.compile(r"(agent|member|node|vertex)( ?(\d+|id|name)| [a-z])?|source|target|from|to")
_MEMBERS = re.compile(r"(agents|members|nodes|vertices)( \(.*\))?")
_NAME = re.compile(r"(hyper ?)?edge( ?(id|name))?|name|id|label|group|team")
_WEIGHT = re.compile(r"((hyper ?)?edge )?(weight|strength)s?( \(.*\))?")
_TOTAL = re.compile(r"((grand )?totals?|sum):?")
_FORMULA = re.compile(r"'*[=+\-@]")


def _is_header(names: list[str]) -> bool:
    return any(_MEMBER.fullmatch(name) or _MEMBERS.fullmatch(name) for name in names)


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _guarded(cell: str) -> str:
    """A spreadsheet shows text after an apostrophe, and never runs it as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def read(path: PathLike) -> Hypergraph:
    """The graph in a CSV file. Agents come in order of first mention."""
    sheet = read_rows(path, _is_header, "the columns 'agents' (or 'agent 1', ...) and 'weight'")
    with located(path):
        graph = _from_sheet(_without_total(sheet))
    spellings: dict[str, str] = {}
    for agent in map(str, graph.agents):
        if (first := spellings.setdefault(folded(agent), agent)) != agent:
            warnings.warn(f"{path}: {first!a} and {agent!a} were read as two agents.", stacklevel=3)
            break
    return graph


def _without_total(sheet: Sheet) -> Sheet:
    """A last row of "Total" and one figure is the spreadsheet's sum, not a hyperedge."""
    cells = [cell for row in sheet.rows[-1:] for cell in row if cell]
    if not (len(cells) == 2 and _TOTAL.fullmatch(heading(cells[0])) and cells[1][-1].isdigit()):
        return sheet
    if any(cells[0] in row for row in sheet.rows[:-1]):
        return sheet
    warnings.warn(f"Line {sheet.lines[-1]} was taken for a total, and left out.", stacklevel=4)
    return dataclasses.replace(sheet, rows=sheet.rows[:-1], lines=sheet.lines[:-1])


def _from_sheet(sheet: Sheet) -> Hypergraph:
    member, lists, name, weight = (
        [i for i, cell in enumerate(sheet.header) if pattern.fullmatch(heading(cell))]
        for pattern in (_MEMBER, _MEMBERS, _NAME, _WEIGHT)
    )
    if len(weight) > 1 or len(lists) > 1 or (lists and member):
        clash = [sheet.header[i] for i in (weight if len(weight) > 1 else lists + member)]
        raise ModfactError(f"the columns {brief(clash)} say the same thing. Rename or remove one.")
    if not sheet.rows:
        raise ModfactError("there are no hyperedges under the header.")
    if len(member) == 1 and not name:
        raise ModfactError(
            f"the column {brief(sheet.header[member[0]])} holds one agent in each row. Add a "
            "'hyperedge' column that groups the rows, or call the column 'agents'."
        )
    name.sort(key=lambda i: "edge" not in heading(sheet.header[i]))
    used = {*member, *lists, *name[:1], *weight}
    others = {i: cell for i, cell in enumerate(sheet.header) if i not in used}
    unnamed = [i for i, cell in others.items() if not cell and any(row[i] for row in sheet.rows)]
    if spilled := [i for i in unnamed if i > min(member + lists)]:
        raise ModfactError(f"column {spilled[0] + 1} has cells but no heading. Give it one.")
    if others and not weight:
        warnings.warn(
            f"No column is called 'weight', so every hyperedge has weight 1. The columns "
            f"{brief(list(others.values()))} were kept as attributes only.",
            stacklevel=4,
        )
    if lists:
        scopes = _split([row[lists[0]] for row in sheet.rows], sheet.lines)
    else:
        scopes = [[row[i] for i in member if row[i]] for row in sheet.rows]
    scopes = [list(map(_unguarded, scope)) for scope in scopes]
    stated = [bool(weight and row[weight[0]]) for row in sheet.rows]
    values = sheet.numbers(weight[0], blank=1.0) if weight else [1.0] * len(stated)
    weights = [value if given else None for value, given in zip(values, stated, strict=True)]
    names = [(_unguarded(row[name[0]]) or None) if name else None for row in sheet.rows]
    firsts = _group(sheet, names, scopes, weights) if len(member) == 1 else range(len(scopes))
    if weight and (blank := [sheet.lines[i] for i in firsts if weights[i] is None]):
        warnings.warn(f"Lines {brief(blank)} have no weight, and so weigh 1.", stacklevel=4)
    graph = Hypergraph({agent: DEFAULT_ACTIONS for scope in scopes for agent in scope})
    for i in firsts:
        attrs = {key: sheet.rows[i][at] for at, key in others.items() if key and sheet.rows[i][at]}
        with located(f"line {sheet.lines[i]}"):
            graph.add_edge(scopes[i], weight=weights[i], name=names[i], attrs=attrs)
    return graph


def _split(cells: list[str], lines: list[int]) -> list[list[str]]:
    """The names in each cell. Spaces separate names only where no cell uses punctuation."""
    cells = [cell[1:-1] if cell[:1] + cell[-1:] in ("[]", "{}", "()") else cell for cell in cells]
    punctuation = re.compile(r"[,;|\n]|\s[+&]\s")
    if not any(map(punctuation.search, cells)):
        return [cell.split() for cell in cells]
    scopes = [[name for part in punctuation.split(c) if (name := part.strip())] for c in cells]
    names = {name for scope in scopes for name in scope}
    for line, scope in zip(lines, scopes, strict=True):
        words = scope[0].split() if len(scope) == 1 else []
        if len(words) > 1 and names.intersection(words):
            raise ModfactError(
                f"line {line}: {brief(scope[0])} could be one agent or several, since other rows "
                "put punctuation between agents. Separate them the same way in every row."
            )
    return scopes


def _group(
    sheet: Sheet, names: list[str | None], scopes: list[list[str]], weights: list[float | None]
) -> list[int]:
    """Merge rows of one agent each into their hyperedge's first row, and return those rows."""
    firsts: dict[str, int] = {}
    current = None
    for i, name in enumerate(names):
        current = name or current  # Merged cells leave the name in the first row alone.
        if current is None:
            raise ModfactError(f"line {sheet.lines[i]} names no hyperedge.")
        first = firsts.setdefault(current, i)
        if first != i:
            scopes[first] += scopes[i]
        if weights[first] is None:
            weights[first] = weights[i]
        elif weights[i] not in (None, weights[first]):
            raise ModfactError(
                f"line {sheet.lines[i]}: hyperedge {brief(current)} already has the weight "
                f"{weights[first]}. Give it one weight."
            )
    return list(firsts.values())


def render(graph: Hypergraph, delimiter: str) -> str:
    """One row for each hyperedge, and one of weight 0 for each agent that is in none."""
    names = [str(agent) for agent in graph.agents]
    if len(set(names)) < len(names) or any(not name or name != name.strip() for name in names):
        raise ModfactError("CSV needs distinct agents' names with no outer spaces. Use .yaml.")
    weighed = zip(graph.edges, strengths(graph.edges), strict=True)
    rows = [(edge.name or "", weight, edge.indices) for edge, weight in weighed]
    linked = {i for edge in graph.edges for i in edge.indices}
    rows += [("", 0.0, (i,)) for i in range(len(names)) if i not in linked]
    width = max([2, *(len(members) for _, _, members in rows)])
    out = io.StringIO()
    writer = csv.writer(out, delimiter=delimiter, lineterminator="\n")
    writer.writerow(["name", "weight", *(f"agent {i + 1}" for i in range(width))])
    for name, weight, members in rows:
        cells = [_guarded(names[i]) for i in members]
        writer.writerow([_guarded(name.strip()), weight, *cells, *[""] * (width - len(cells))])
    return out.getvalue()
