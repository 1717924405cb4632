"""Figures as files."""

import io
import warnings
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from modfact.errors import ModfactError
from modfact.files import PathLike, atomic_path
from modfact.plots.curves import STYLE


def figure_kind(path: PathLike) -> str:
    """The format that a path's extension names."""
    kind = Path(path).suffix[1:].lower()
    if kind not in ("png", "pdf", "svg"):
        raise ModfactError(f"{path}: a plot's name must end in .png, .pdf or .svg.")
    return kind


def figure_bytes(figure: Figure, kind: str, dpi: int = 150) -> bytes:
    """A figure as a `png`, `pdf` or `svg` file."""
    content = io.BytesIO()
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        # A name in a script that the font lacks still shows in the tables.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(content, format=kind, dpi=dpi)
    return content.getvalue()


def save_figure(figure: Figure, path: PathLike, dpi: int = 150) -> None:
    """Save a figure atomically, in the format of the path's extension."""
    content = figure_bytes(figure, figure_kind(path), dpi)
    with atomic_path(path) as partial:
        partial.write_bytes(content)
