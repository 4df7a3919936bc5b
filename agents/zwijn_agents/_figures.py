"""Drawing a figure to bytes, whatever the user's matplotlib settings, and leaving those alone."""

import contextlib
import io
import os
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DRAWING = threading.Lock()  # matplotlib's settings belong to the whole process


def draw_figure(
    draw: Callable[["Figure"], object], inches: tuple[float, float], ending: str = "png"
) -> bytes:
    """The file, as "png", "svg" or "pdf", of what `draw` puts on an empty figure."""
    with _DRAWING:
        matplotlib = _import_matplotlib()
        from matplotlib.figure import Figure

        defaults = {k: v for k, v in matplotlib.rcParamsDefault.items() if k != "backend"}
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
