"""Plain data as YAML or JSON that is easy to read and to compare line by line."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from modfact.documents.checks import MAX_DEPTH, too_deep


def plain(value: Any, depth: int = 0) -> Any:
    """`value` as lists, dictionaries with text keys, and scalars; anything else as its text."""
    if depth > MAX_DEPTH - 8:
        raise too_deep()
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): plain(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item, depth + 1) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None  # JSON has no such numbers.
    return value if value is None or type(value) in (str, int, float, bool) else str(value)


# Words that YAML 1.1 programs read as booleans are quoted too.
_BARE = re.compile(r"(?!(?i:y|n|yes|no|on|off|true|false|null)\Z)[A-Za-z_][A-Za-z0-9_.-]*")


def _flow(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    if isinstance(value, float):
        return repr(value).removesuffix(".0") if value else "0"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, str):
        if _BARE.fullmatch(value):
            return value
        quoted = json.dumps(value, ensure_ascii=False)
        return "".join(c if c.isprintable() else f"\\U{ord(c):08x}" for c in quoted)
    return json.dumps(value)


def format_yaml(document: Mapping[str, Any]) -> str:
    """A mapping of plain data as YAML, with one line for each item of its lists and mappings."""
    lines = []
    for key, value in document.items():
        if value and isinstance(value, list):
            lines += [f"{_flow(key)}:", *(f"  - {_flow(item)}" for item in value)]
        elif value and isinstance(value, dict):
            lines += [f"{_flow(key)}:", *(f"  {_flow(k)}: {_flow(v)}" for k, v in value.items())]
        else:
            lines.append(f"{_flow(key)}: {_flow(value)}")
    return "\n".join(lines) + "\n"


def format_json(document: Mapping[str, Any]) -> str:
    """A mapping of plain data as JSON, with one line for each item of its lists."""
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    entries = [
        f"  {encode(key)}: [\n    " + ",\n    ".join(map(encode, value)) + "\n  ]"
        if value and isinstance(value, list)
        else f"  {encode(key)}: {encode(value)}"
        for key, value in document.items()
    ]
    return "{\n" + ",\n".join(entries) + "\n}\n"
