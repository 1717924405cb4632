"""Writing files safely, and finding the ones that ship with modfact."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from modfact.errors import ModfactError

type PathLike = str | os.PathLike[str]


def refuse_existing(*paths: Path | None, overwrite: bool) -> None:
    """Raise if writing to any of `paths` would replace a file unasked."""
    for path in paths:
        if path and not overwrite and path.exists():
            raise ModfactError(
                f"{path} already exists. Choose another name, or ask to overwrite it (--force)."
            )


@contextmanager
def atomic_path(path: PathLike, *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once the block has written it whole."""
    path = Path(path)
    refuse_existing(path, overwrite=overwrite)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:8]}{path.suffix}")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: PathLike, text: str, *, overwrite: bool = True) -> None:
    """Write UTF-8 text atomically."""
    with atomic_path(path, overwrite=overwrite) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def bundled(folder: str) -> Path:
    """The shipped `graphs`, `envs` or `experiments` folder, in a wheel or a checkout."""
    package = Path(__file__).parent
    installed = package / "_data"
    return (installed if installed.is_dir() else package.parent) / folder
