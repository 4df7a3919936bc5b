"""Drawing a figure to bytes, whatever the user's matplotlib settings, and leaving those alone."""

import contextlib
import io
import os
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from zwijn_agents._common.text import printable
from zwijn_agents._storage.files import Output, PathLike, read_path
from zwijn_env import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DRAWING = threading.Lock()  # matplotlib's settings belong to the whole process


def figure_output(kind: str, path: PathLike, overwrite: bool = False) -> Output:
    """An `Output` whose ending names a format."""
    if read_path(kind, path).suffix.lower() not in (".png", ".svg", ".pdf"):
        raise InputError(f"{path} must end in .png, .svg or .pdf")
    return Output(kind, path, overwrite)


def save_figure(
    output: Output, draw: Callable[["Figure"], object], inches: tuple[float, float]
) -> None:
    output.write(draw_figure(draw, inches, output.path.suffix[1:].lower()))


def short_label(name: str, width: int) -> str:
    """A name that leaves room for the plot. Paths mostly differ at their ends, so those stay."""
    text, head = printable(name), width // 3
    return text if len(text) <= width else f"{text[:head]}…{text[head + 1 - width :]}"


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
