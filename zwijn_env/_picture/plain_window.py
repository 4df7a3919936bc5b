"""pygame-ce's `Window` for plain pygame, whose own has no surface to draw on."""

import pygame
from pygame._sdl2 import video


class PlainWindow:
    def __init__(self, title: str, size: tuple[int, int]) -> None:
        self.native = video.Window(title, size)  # what events name
        self._surface = pygame.Surface(size, depth=32)
        self._painter = video.Renderer(self.native)

    def get_surface(self) -> pygame.Surface:
        return self._surface

    def flip(self) -> None:
        video.Texture.from_surface(self._painter, self._surface).draw()
        self._painter.present()

    def destroy(self) -> None:
        del self._painter  # SDL wants it gone before its window
        self.native.destroy()
