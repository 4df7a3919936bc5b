"""Every render mode, for the PettingZoo environment and the adapters alike."""

import io
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from zwijn_env._checks import InputError, shown
from zwijn_env._picture.scene import Scene, cut_middle
from zwijn_env.notation._describe import table_text

if TYPE_CHECKING:
    from zwijn_env._picture.window import Window

Rendering: TypeAlias = str | NDArray[np.uint8] | None

_LONGEST_NAME = 40


class Renderer:
    """Owns the window. A copy opens a window of its own."""

    def __init__(self) -> None:
        self._window: Window | None = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_window": None}

    def render(self, mode: str, scene: Scene, fps: float) -> Rendering:
        if mode == "ansi":
            return table_text(scene.view, scene.observer, scene.hands, scene.names, scene.config)

        os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
        from zwijn_env._picture.table import HEIGHT, WIDTH, as_array, draw_table
        from zwijn_env._picture.window import Window

        if mode == "rgb_array":
            return as_array(draw_table(scene))
        if not fps > 0:
            raise InputError(f"metadata['render_fps'] must be above 0, not {shown(fps)}")
        if self._window is None:
            self._window = Window((WIDTH, HEIGHT))
        if self._window.is_open:
            self._window.show(draw_table(scene), fps)
        return None

    def close(self) -> None:
        window, self._window = self._window, None
        if window is not None:
            window.close()


def display_names(names: object, seats: int) -> tuple[str, ...]:
    """Each is one short printable line. An empty one gives way to the agent's name."""
    if names is None:
        names = [""] * seats
    if (
        isinstance(names, str)
        or not isinstance(names, Sequence)
        or len(names) != seats
        or not all(isinstance(name, str) for name in names)
    ):
        raise InputError(
            f"render_names must be a list of {seats} strings, one for each seat, not {shown(names)}"
        )
    return tuple(_tidy(name) or f"player_{seat}" for seat, name in enumerate(names))


def _tidy(name: str) -> str:
    name = " ".join(name.split())
    if len(name) > _LONGEST_NAME:
        name = cut_middle(name, _LONGEST_NAME - len("..."))
    return "".join(letter if letter.isprintable() else "?" for letter in name)


def figure_as_png(name: str, side: int) -> bytes:
    """One of the figures as a file, for a page."""
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
    import pygame

    from zwijn_env._picture.artwork import figure

    data = io.BytesIO()
    pygame.image.save(figure(name, side), data, "png")
    return data.getvalue()
