"""Drawing a figure to bytes, whatever the user's matplotlib settings, and leaving those alone."""

import contextlib
import io
import os
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from zwijn_agents._storage.files import PathLike, check_output, read_path, write_atomically
from zwijn_env import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_OPENINGS = {".png": (b"\x89PNG",), ".svg": (b"<?xml", b"<svg"), ".pdf": (b"%PDF",)}
_DRAWING = threading.Lock()  # matplotlib's settings belong to the whole process


def check_figure(name: str, path: PathLike) -> Path:
    ending = read_path(name, path).suffix.lower()
    if ending not in _OPENINGS:
        raise InputError(f"{path} must end in .png, .svg or .pdf")
    return check_output(name, path, f"a picture in {ending[1:].upper()}", *_OPENINGS[ending])


def save_figure(
    name: str, path: PathLike, draw: Callable[["Figure"], object], inches: tuple[float, float]
) -> None:
    """In the format that the file's ending names. `name` is for messages."""
    file = check_figure(name, path)
    write_atomically(file, draw_figure(draw, inches, file.suffix[1:].lower()))


def draw_figure(
    draw: Callable[["Figure"], object], inches: tuple[float, float], ending: str = "png"
) -> bytes:
    """The file, as "png", "svg" or "pdf", of what `draw` puts on an empty figure."""
    with _DRAWING:
        matplotlib = _import_matplotlib()
        from matplotlib.figure import Figure

        defaults = {k: v for k, v in matplotlib.rcParamsDefault.items() if k != "backend"}
        defaults["pdf.fonttype"] = 42  # many publishers refuse the default, Type 3
        with matplotlib.rc_context(defaults):
            figure, data = Figure(figsize=inches, layout="constrained"), io.BytesIO()
            draw(figure)
            figure.savefig(data, format=ending, dpi=110)
    return data.getvalue()


def _import_matplotlib() -> Any:
    """The import fails on a backend that is not installed, though a file needs none."""
    backend = None if "matplotlib" in sys.modules else os.environ.pop("MPLBACKEND", None)
    try:
        import matplotlib
    finally:
        if backend is not None:
            os.environ["MPLBACKEND"] = backend
    if backend:
        with contextlib.suppress(ValueError):
            matplotlib.rcParams["backend"] = backend  # as the import would have, for the user
    return matplotlib
