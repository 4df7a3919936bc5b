"""The window of the "human" mode."""

import os
import sys
import time
import warnings
from typing import Any
from weakref import WeakSet

import pygame

_INVISIBLE_DRIVERS = ("offscreen", "dummy", "evdev")
_SIGNS_OF_A_SCREEN = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")
_SECONDS_BETWEEN_POLLS = 0.02

_EVENTS = (pygame.WINDOWCLOSE, pygame.WINDOWEXPOSED)

# A process has one queue of events, so whichever window reads it serves them all.
_windows: "WeakSet[Window]" = WeakSet()


class Window:
    """Shows frames at a steady pace. Without a screen, or once closed, it ignores them."""

    def __init__(self, size: tuple[int, int]) -> None:
        self._window: Any = None
        self._shown_until = 0.0
        try:
            _start_display()
            self._window = getattr(pygame, "Window", _PlainWindow)("Zwijntjeskermis", size)
        except pygame.error as error:
            # Not an error, since the checkers of PettingZoo and Gymnasium try every mode.
            warnings.warn(
                f"render_mode='human' shows nothing here: {error}. "
                "'rgb_array' and 'ansi' work without a screen.",
                stacklevel=4,
            )
        else:
            _windows.add(self)
            pygame.register_quit(_destroy_windows)

    @property
    def is_open(self) -> bool:
        return self._window is not None and pygame.display.get_init()

    def show(self, frame: pygame.Surface, fps: float) -> None:
        self._wait()
        if self._window is not None and self.is_open:
            self._window.get_surface().blit(frame, (0, 0))
            self._window.flip()
            self._shown_until = time.monotonic() + 1 / fps

    def close(self) -> None:
        """The last frame gets its time too."""
        self._wait()
        self._destroy()

    def _destroy(self) -> None:
        if self._window is not None and self.is_open:
            self._window.destroy()
            pygame.event.pump()  # some systems take a window away only then
        self._window = None
        _windows.discard(self)

    def _wait(self) -> None:
        while self.is_open:
            _serve_events()
            left = self._shown_until - time.monotonic()
            if left <= 0 or not self.is_open:
                return
            time.sleep(min(left, _SECONDS_BETWEEN_POLLS))

    def _take(self, event: pygame.event.Event) -> bool:
        """Act on the event, if it is for this window."""
        native = getattr(self._window, "native", self._window)
        if self._window is None or getattr(event, "window", None) is not native:
            return False
        if event.type == pygame.WINDOWCLOSE:
            self._destroy()
        else:
            self._window.get_surface()
            self._window.flip()
        return True


def _serve_events() -> None:
    """Take the events that ask something of our windows. All others are the program's."""
    for event in pygame.event.get(_EVENTS):
        if not any(window._take(event) for window in list(_windows)):
            pygame.event.post(event)


def _destroy_windows() -> None:
    """Other environments call pygame.quit() when they close, and that ends every window."""
    for window in list(_windows):
        window._destroy()


def _start_display() -> None:
    if not pygame.display.get_init():
        _destroy_windows()
        if sys.platform == "linux" and not any(map(os.environ.get, _SIGNS_OF_A_SCREEN)):
            raise pygame.error("no screen was found")  # SDL's search would print errors of its own
    # Otherwise SDL turns SIGTERM into an event, and the process would outlive a `kill`.
    os.environ.setdefault("SDL_NO_SIGNAL_HANDLERS", "1")
    pygame.display.init()
    # Without a screen SDL quietly draws into memory, which would look like a program that hangs.
    driver = pygame.display.get_driver()
    if driver in _INVISIBLE_DRIVERS and driver not in os.environ.get("SDL_VIDEODRIVER", "").lower():
        pygame.display.quit()
        raise pygame.error("no screen was found")


class _PlainWindow:
    """pygame-ce's `Window` for plain pygame, whose own has no surface to draw on."""

    def __init__(self, title: str, size: tuple[int, int]) -> None:
        from pygame._sdl2 import video

        self.native = video.Window(title, size)  # what events name
        self._surface = pygame.Surface(size, depth=32)
        self._painter = video.Renderer(self.native)
        self._texture = video.Texture.from_surface

    def get_surface(self) -> pygame.Surface:
        return self._surface

    def flip(self) -> None:
        self._texture(self._painter, self._surface).draw()
        self._painter.present()

    def destroy(self) -> None:
        del self._painter  # SDL wants it gone before its window
        self.native.destroy()
