"""YAML 1.2 and JSON as plain data. Nothing in a document is ever run."""

import json
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from modfact.documents.checks import MAX_DEPTH, brief, located, read_text, too_deep
from modfact.errors import ModfactError
from modfact.files import PathLike

MAX_ALIASED = 5_000_000
"""Values that YAML aliases may add, beside 50 for each character before them."""


def read_document(path: PathLike) -> Any:
    """The plain data in a JSON file (by its extension) or a YAML 1.2 file."""
    text = read_text(path)
    with located(path):
        return parse_json(text) if Path(path).suffix.lower() == ".json" else parse_yaml(text)


def _mapping(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        seen = set()
        for key, _ in pairs:
            if key in seen:
                raise ModfactError(f"The key {brief(key)} appears twice. Remove or rename one.")
            seen.add(key)
    return mapping


def _check_depth(documents: list[Any]) -> None:
    level: Iterable[Any] = [documents]
    for _ in range(MAX_DEPTH + 1):
        level = {
            id(child): child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is list or type(child) is dict
        }.values()
    if level:
        raise too_deep()


def parse_json(text: str) -> Any:
    """JSON, refusing repeated keys and deep nesting."""
    try:
        document = json.loads(text, object_pairs_hook=_mapping)
        if re.search(r"\\u[dD][89a-fA-F]", text):
            json.dumps(document, ensure_ascii=False).encode()  # Half a surrogate pair fails here.
    except json.JSONDecodeError as error:
        raise ModfactError(
            f"line {error.lineno}, column {error.colno}: not valid JSON ({error.msg})."
        ) from None
    except RecursionError:
        raise too_deep() from None
    except ValueError as error:
        raise ModfactError(str(error)) from None
    _check_depth([document])
    return document


_WORDS: dict[str, Any] = {"": None, "~": None, ".NaN": math.nan} | {
    spell(word): value
    for word, value in {
        "null": None, "true": True, "false": False, ".nan": math.nan,
        ".inf": math.inf, "+.inf": math.inf, "-.inf": -math.inf,
    }.items()
    for spell in (str.lower, str.upper, str.title)
}  # fmt: skip
_NUMBER = re.compile(
    r"[-+]?(?:(?P<whole>0|[1-9][0-9]{0,300}|[1-9][0-9]{0,2}(?:_[0-9]{3}){1,9})"
    r"|(?:[0-9]+\.[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|[0-9]+[eE][-+]?[0-9]+)"
)
_MERGE = object()


def _scalar(text: str) -> Any:
    """An unquoted YAML 1.2 value. Digits after a leading zero, such as 007, stay a name."""
    if number := _NUMBER.fullmatch(text):
        return int(text) if number["whole"] else float(text)
    return _MERGE if text == "<<" else _WORDS.get(text, text)


def _yaml_mapping(items: list[Any]) -> dict[Any, Any]:
    try:
        keys = [tuple(key) if type(key) is list else key for key in items[::2]]
        mapping = _mapping(list(zip(keys, items[1::2], strict=True)))
    except TypeError:
        raise ModfactError("A key must be a name or a number.") from None
    merged = mapping.pop(_MERGE, [])
    for defaults in merged if isinstance(merged, list) else [merged]:
        if not isinstance(defaults, dict):
            raise ModfactError("'<<' must be followed by a mapping, or a list of them.")
        mapping = defaults | mapping
    return mapping


def parse_yaml(text: str) -> Any:
    """YAML 1.2, built from the parser's events so that limits apply before memory is spent.

    >>> parse_yaml("{no: 1e-3, steps: 100_000}")
    {'no': 0.001, 'steps': 100000}
    """
    import yaml

    items: list[Any] = []
    open_nodes: list[tuple[Any, list[Any], int]] = []  # start event, parent's items, size before
    anchors: dict[str, tuple[Any, int]] = {}
    size = aliased = 0
    event: Any = None
    try:
        for event in yaml.parse(text, Loader=yaml.CBaseLoader):
            kind, before = type(event), size
            tag = getattr(event, "tag", None)
            if tag not in (None, "tag:yaml.org,2002:str"):
                raise ModfactError(f"Tags such as {brief(tag)} are not read. Give plain data.")
            if kind is yaml.ScalarEvent:
                value = event.value if event.style or tag else _scalar(event.value)
                if value is _MERGE and not (
                    open_nodes
                    and type(open_nodes[-1][0]) is yaml.MappingStartEvent
                    and len(items) % 2 == 0
                ):
                    value = event.value
                size += 1 + len(event.value) // 32
            elif kind is yaml.SequenceStartEvent or kind is yaml.MappingStartEvent:
                if len(open_nodes) == MAX_DEPTH:
                    raise too_deep()
                open_nodes.append((event, items, size))
                items, size = [], size + 1
                continue
            elif kind is yaml.SequenceEndEvent or kind is yaml.MappingEndEvent:
                children = items
                event, items, before = open_nodes.pop()
                value = children if kind is yaml.SequenceEndEvent else _yaml_mapping(children)
            elif kind is yaml.AliasEvent:
                if event.anchor not in anchors:
                    raise ModfactError(f"The alias *{event.anchor} has no finished anchor above.")
                value, added = anchors[event.anchor]
                size, aliased = size + added, aliased + added
                if aliased > MAX_ALIASED + 50 * event.start_mark.index:
                    raise ModfactError(f"Aliases expand past the limit of {MAX_ALIASED:,} values.")
            else:
                continue
            if event.anchor:
                anchors[event.anchor] = value, size - before
            items.append(value)
    except ModfactError as error:
        raise ModfactError(f"line {event.start_mark.line + 1}: {error}") from None
    except yaml.MarkedYAMLError as error:
        raise _yaml_error(error, text) from None
    except yaml.YAMLError as error:
        raise ModfactError(f"not valid YAML ({' '.join(str(error).split())}).") from None
    documents = [item for item in items if item is not None]
    if len(documents) > 1:
        raise ModfactError("The file holds several YAML documents. Remove the '---' between them.")
    if aliased:
        _check_depth(documents)
    return documents[0] if documents else None


def _yaml_error(error: Any, text: str) -> ModfactError:
    mark = error.problem_mark
    cause = error.problem
    if text[mark.index : mark.index + 1] == "\t":
        cause = "indent with spaces, not tabs"
    elif error.context_mark and error.context_mark.line != mark.line:
        cause += f", {error.context} from line {error.context_mark.line + 1}"
    return ModfactError(
        f"line {mark.line + 1}, column {mark.column + 1}: not valid YAML ({cause})."
    )
