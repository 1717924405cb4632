"""Output folders that belong to one set of settings and one process at a time."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from modfact.documents import FORMAT_VERSION, brief, check_version, located, read_document
from modfact.errors import ModfactError
from modfact.files import PathLike, write_text

SETTINGS = "settings.json"


@contextmanager
def claim_folder(out: PathLike, settings: Mapping[str, Any]) -> Iterator[Path]:
    """Lock `out` and record `settings` there; refuse it if it holds anything else's files."""
    out = Path(out)
    record = out / SETTINGS
    if out.exists() and not out.is_dir():
        raise ModfactError(f"{out} is a file, but the output needs a folder.")
    out.mkdir(parents=True, exist_ok=True)
    others = sorted(each.name for each in out.iterdir() if not each.name.startswith("."))
    if others and not record.exists():
        raise ModfactError(
            f"{out} already holds other files, such as {others[0]}. Choose a new or empty folder."
        )
    lock = FileLock(out / ".lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise ModfactError(f"Another process is already writing to {out}.") from None
    try:
        if record.exists():
            _require_same(record, settings)
        else:
            document = {"version": FORMAT_VERSION, "settings": settings}
            write_text(record, json.dumps(document, indent=2) + "\n")
        for partial in out.rglob(".partial-*"):
            partial.unlink()
        yield out
    finally:
        lock.release()


def differences(before: Any, now: Any) -> str:
    """The first few ways in which two sets of JSON settings differ, in words; empty if none."""
    found = list(_differences(before, json.loads(json.dumps(now)), ""))
    return "; ".join(found[:5]) + ("; and more" if len(found) > 5 else "")


def _differences(before: Any, now: Any, path: str) -> Iterator[str]:
    if isinstance(before, dict) and isinstance(now, dict):
        for key in {**before, **now}:
            yield from _differences(before.get(key), now.get(key), f"{path}.{key}".lstrip("."))
    elif before != now:
        if isinstance(before, list) and isinstance(now, list) and len(before) == len(now):
            for i, pair in enumerate(zip(before, now, strict=True)):
                yield from _differences(*pair, f"{path}[{i}]")
        else:
            yield f"{path or 'everything'} was {brief(before)} and is now {brief(now)}"


def _require_same(record: Path, settings: Mapping[str, Any]) -> None:
    document = read_document(record)
    if not isinstance(document, dict) or "settings" not in document:
        raise ModfactError(f"{record} is not modfact's. Choose a new or empty folder.")
    with located(record):
        check_version(document.get("version"))
    changed = differences(document["settings"], settings)
    if changed:
        raise ModfactError(
            f"{record.parent} holds results with other settings ({changed}). Choose another folder."
        )
