"""What every reader shares: limits, text, keys, versions and the place of an error."""

import reprlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from modfact.errors import ModfactError, check_int, unknown
from modfact.files import PathLike

FORMAT_VERSION = 1
MAX_FILE_BYTES = 2**28
MAX_DEPTH = 64

_brief = reprlib.Repr()
_brief.maxlevel, _brief.maxlist, _brief.maxtuple, _brief.maxstring = 2, 12, 12, 80
brief = _brief.repr
"""`repr`, cut short enough for a message."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put a file, line or field before the message of any ModfactError in the block."""
    try:
        yield
    except ModfactError as error:
        raise ModfactError(f"{place}: {error}") from None


def read_text(path: PathLike) -> str:
    """A UTF-8 file's text, without its byte-order mark and with plain line ends."""
    try:
        with open(path, encoding="utf-8-sig") as file:
            too_large = Path(path).stat().st_size > MAX_FILE_BYTES
            text = "" if too_large else file.read(MAX_FILE_BYTES + 1)
    except UnicodeDecodeError:
        raise ModfactError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise ModfactError(f"Cannot read {path}: {error.strerror}.") from None
    if too_large or len(text) > MAX_FILE_BYTES:
        raise ModfactError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB for text.")
    if "\0" in text:
        raise ModfactError(f"{path} holds zero bytes, so is not UTF-8 text. Save it as UTF-8.")
    return text


def fields(value: Any, what: str, known: Iterable[str]) -> dict[str, Any]:
    """A mapping whose keys, in any letter case, are all among `known`."""
    known = tuple(known)
    if not isinstance(value, dict):
        raise ModfactError(
            f"The {what} must be a mapping with keys among {', '.join(known)}; got {brief(value)}."
        )
    found = {}
    for key, item in value.items():
        name = key if key in known else str(key).strip().lower()
        if name not in known:
            raise unknown(f"{what} key", key, known)
        if name in found:
            raise ModfactError(f"The {what} has the key {name!r} twice. Remove one.")
        found[name] = item
    return found


def check_version(version: Any) -> None:
    """Refuse a file from a later modfact. None means that the file does not say."""
    if version is not None and check_int("version", version) > FORMAT_VERSION:
        raise ModfactError(
            f"The file has format version {version}, and this modfact reads up to "
            f"{FORMAT_VERSION}. Upgrade modfact."
        )


def too_deep() -> ModfactError:
    return ModfactError(f"Lists and mappings nest deeper than the limit of {MAX_DEPTH}.")
