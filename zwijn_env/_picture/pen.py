"""Smooth shapes: they are drawn too large, and scaled down."""

import math
from functools import lru_cache
from itertools import pairwise
from typing import TypeAlias

import pygame

from zwijn_env._picture.palette import INK, Colour

Point: TypeAlias = tuple[float, float]
Area: TypeAlias = tuple[float, float, float, float]  # left, top, width and height
Size: TypeAlias = tuple[int, int]

_OVERSAMPLING = 4
_OVAL_CORNERS = 48


class Pen:
    """Draws on a clear sheet of `size` pixels, which is `units` wide in the pen's coordinates."""

    def __init__(self, size: Size, units: float, outline: float = 0, fringe: Colour = INK) -> None:
        width, height = self._size = size
        self._sheet = pygame.Surface(
            (width * _OVERSAMPLING, height * _OVERSAMPLING), pygame.SRCALPHA
        )
        self._sheet.fill((*fringe, 0))  # scaling down mixes this colour into the edges
        self._scale = self._sheet.get_width() / units
        self._outline = outline

    def line(self, colour: Colour, width: float, *points: Point) -> None:
        """A line with round ends and corners."""
        radius = width * self._scale / 2
        spots = [pygame.Vector2(point) * self._scale for point in points]
        for spot in spots:
            pygame.draw.circle(self._sheet, colour, spot, radius)
        for start, end in pairwise(spots):
            if start != end:
                side = (end - start).normalize().rotate(90) * radius
                corners = [start + side, end + side, end - side, start - side]
                pygame.draw.polygon(self._sheet, colour, corners)

    def shape(self, colour: Colour, *corners: Point, outlined: bool = True) -> None:
        spots = [pygame.Vector2(corner) * self._scale for corner in corners]
        pygame.draw.polygon(self._sheet, colour, spots)
        if outlined and self._outline:
            self.line(INK, self._outline, *corners, corners[0])

    def oval(self, colour: Colour, centre: Point, radii: Point, outlined: bool = True) -> None:
        self.shape(colour, *arc(centre, radii, 0, 360), outlined=outlined)

    def dot(self, colour: Colour, centre: Point, radius: float) -> None:
        self.oval(colour, centre, (radius, radius), outlined=False)

    def box(self, colour: Colour, area: Area, radius: float) -> None:
        scaled = [round(number * self._scale) for number in area]
        pygame.draw.rect(self._sheet, colour, scaled, border_radius=round(radius * self._scale))

    def finish(self) -> pygame.Surface:
        return pygame.transform.smoothscale(self._sheet, self._size)


def arc(centre: Point, radii: Point, start: float, stop: float) -> list[Point]:
    """Points on an oval. The angles are in degrees, clockwise from three o'clock."""
    (x, y), (across, down) = centre, radii
    steps = range(_OVAL_CORNERS + 1)
    angles = [math.radians(start + (stop - start) * step / _OVAL_CORNERS) for step in steps]
    return [(x + across * math.cos(angle), y + down * math.sin(angle)) for angle in angles]


def placed(area: pygame.Rect, **anchor: int | tuple[int, int]) -> pygame.Rect:
    """A copy at an anchor such as `center=(x, y)`. Plain pygame lacks `Rect.move_to`."""
    moved = area.copy()
    for name, place in anchor.items():
        setattr(moved, name, place)
    return moved


def draw_box(frame: pygame.Surface, colour: Colour, area: pygame.Rect, radius: int) -> None:
    """A box with round corners. Only those need smoothing, so they are cut from a cached disc."""
    disc = _disc(colour, radius)
    for corner in ("topleft", "topright", "bottomleft", "bottomright"):
        quarter, place = pygame.Rect(0, 0, radius, radius), pygame.Rect(0, 0, radius, radius)
        setattr(quarter, corner, getattr(disc.get_rect(), corner))
        setattr(place, corner, getattr(area, corner))
        frame.blit(disc, place, quarter)
    frame.fill(colour, area.inflate(-2 * radius, 0))
    frame.fill(colour, area.inflate(0, -2 * radius))


@lru_cache(maxsize=128)
def _disc(colour: Colour, radius: int) -> pygame.Surface:
    pen = Pen((2 * radius, 2 * radius), units=2, fringe=colour)
    pen.box(colour, (0, 0, 2, 2), radius=1)
    return pen.finish()
