"""What the picture is made of: shapes, letters, figures and cards, all drawn in code."""

import math
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import pairwise
from pathlib import Path
from typing import TypeAlias

import pygame

from zwijn_env._cards import Card
from zwijn_env._picture import palette as p
from zwijn_env._picture.palette import Colour
from zwijn_env._picture.scene import cut_middle

Point: TypeAlias = tuple[float, float]
Area: TypeAlias = tuple[float, float, float, float]  # left, top, width and height
Size: TypeAlias = tuple[int, int]

# Shapes are drawn too large, and scaled down, to make them smooth. So are letters, or they would
# snap to whole pixels, which spaces them unevenly.
_OVERSAMPLING = 4
_OVAL_CORNERS = 48


class Pen:
    """Draws on a clear sheet of `size` pixels, which is `units` wide in the pen's coordinates."""

    def __init__(
        self, size: Size, units: float, outline: float = 0, fringe: Colour = p.INK
    ) -> None:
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
            self.line(p.INK, self._outline, *corners, corners[0])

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


# Text, in the font that comes with pygame.

_FONT = Path(pygame.__file__).with_name("freesansbold.ttf")
_MOST_SHRINKING = 0.7


def write(
    frame: pygame.Surface,
    text: str,
    size: int,
    colour: Colour,
    room: int | None = None,
    **anchor: tuple[int, int],
) -> pygame.Rect:
    """Write one line at an anchor such as `center=(x, y)`, and return where it went."""
    line = lettering(text, size, colour, room)
    place = line.get_rect(**anchor)
    frame.blit(line, place)
    return place


@lru_cache(maxsize=512)
def lettering(text: str, size: int, colour: Colour, room: int | None = None) -> pygame.Surface:
    """One line. If it is wider than `room`, it shrinks a little, and is then cut short."""
    # No font is kept, since anybody's pygame.quit() would spoil it.
    pygame.font.init()
    font = pygame.font.Font(_FONT, size * _OVERSAMPLING)
    width = font.size(text)[0] / _OVERSAMPLING
    if room is not None and width > room:
        shrunk = int(size * _OVERSAMPLING * max(room / width, _MOST_SHRINKING)) - 1
        font = pygame.font.Font(_FONT, shrunk)
        whole, kept = text, len(text)
        while font.size(text)[0] > room * _OVERSAMPLING and kept:
            kept -= 1
            text = cut_middle(whole, kept)
    has_width = font.size(text)[0] >= _OVERSAMPLING  # pygame refuses a lone accent, say
    line = font.render(text if has_width else " ", True, colour)
    return pygame.transform.smoothscale_by(line, 1 / _OVERSAMPLING)


# The figures. Each is drawn on a square of 100 by 100 units.

_MIDDLE = 50


@cache
def figure(name: str, side: int) -> pygame.Surface:
    """One of `_FIGURES`, `side` pixels square."""
    pen = Pen((side, side), units=100, outline=max(2.0, 90 / side))
    _FIGURES[name](pen)
    return pen.finish()


def _mirrored(*points: Point) -> tuple[list[Point], list[Point]]:
    return list(points), [(2 * _MIDDLE - x, y) for x, y in points]


def _eye(pen: Pen, centre: Point) -> None:
    x, y = centre
    pen.dot(p.INK, centre, 3.2)
    pen.dot(p.WHITE, (x + 1, y - 1.2), 1.1)


def _pig(pen: Pen) -> None:
    curl = [(86, 56), *arc((90, 45), (6, 7), 90, -200), *arc((91, 43), (7, 7), 170, 60)]
    pen.line(p.INK, 5.5, *curl)
    pen.line(p.PINK_DARK, 2.5, *curl)
    for x, colour in ((44, p.PINK_DARK), (63, p.PINK_DARK), (31, p.PINK), (73, p.PINK)):
        pen.shape(colour, (x - 1, 70), (x + 11, 70), (x + 9, 93), (x + 1, 93))
        pen.shape(p.BRISTLE_DARK, (x + 1, 90), (x + 9, 90), (x + 9, 94), (x + 1, 94))
    pen.oval(p.PINK, (56, 60), (33, 24))
    pen.oval(p.PINK_DARK, (74, 54), (6, 4.5), outlined=False)
    pen.dot(p.PINK_DARK, (70, 66), 2.8)
    pen.shape(p.PINK_DARK, (11, 38), (6, 24), (8, 16), (18, 18), (28, 27))
    pen.shape(p.PINK_DARK, (57, 38), (62, 24), (60, 16), (50, 18), (40, 27))
    pen.oval(p.PINK, (34, 49), (28, 25))
    pen.oval(p.PINK_DARK, (33, 55), (12, 8.5))
    for x in (29, 37):
        pen.oval(p.INK, (x, 55), (1.6, 2.8), outlined=False)
    for x in (21, 46):
        _eye(pen, (x, 42))
    pen.line(p.INK, 1.6, *arc((33, 62), (8, 6.5), 45, 135))


def _clover(pen: Pen, centre: Point = (50, 46), size: float = 42) -> None:
    middle = pygame.Vector2(centre)

    def at(along: float, aside: float, angle: float) -> Point:
        x, y = middle + pygame.Vector2(along, aside).rotate(angle) * size
        return x, y

    pen.line(p.INK, size * 0.18, centre, at(0.8, 0, 90), at(1.2, 0, 78))
    heart = [
        (0.0, 0.0),
        *arc((0.74, -0.24), (0.29, 0.27), -130, 60),
        *arc((0.74, 0.24), (0.29, 0.27), -60, 130),
    ]
    for angle in (45, 135, 225, 315):
        pen.shape(p.CLOVER, *(at(along, aside, angle) for along, aside in heart))


def _lucky_pig(pen: Pen) -> None:
    _pig(pen)
    _clover(pen, (73, 66), 23)


def _hat(pen: Pen, brim: float = 68) -> None:
    pen.oval(p.STRAW, (50, brim), (46, 9))
    pen.shape(p.STRAW, *arc((50, brim - 2), (24, 26), 180, 360))
    pen.shape(p.RED, (27.5, brim - 9), (72.5, brim - 9), (74, brim - 1), (26, brim - 1))


def _farmer(pen: Pen) -> None:
    pen.shape(p.RED, *arc((50, 98), (37, 27), 180, 360))
    pen.shape(
        p.BLUE, (31, 75), (38, 73), (39, 87), (61, 87), (62, 73), (69, 75), (69, 98), (31, 98)
    )
    for (button,) in _mirrored((36, 91)):
        pen.dot(p.GOLD, button, 2.2)
    for (ear,) in _mirrored((26, 55)):
        pen.oval(p.SKIN, ear, (5, 6))
    pen.oval(p.SKIN, (50, 55), (24, 25))
    for eye, cheek in _mirrored((40, 49), (33, 58)):
        _eye(pen, eye)
        pen.dot(p.PINK_DARK, cheek, 3.6)
    pen.line(p.INK, 1.8, *arc((50, 68), (6, 6), 40, 140))
    for moustache in _mirrored(
        (50, 60), (42, 60), (37, 65), (31, 65), (36, 69), (44, 69), (50, 66)
    ):
        pen.shape(p.WOOD_DARK, *moustache)
    pen.oval(p.PINK_DARK, (50, 57), (5.5, 4.8))
    _hat(pen, brim=31)


def _boar(pen: Pen) -> None:
    pen.shape(p.BRISTLE_DARK, (32, 30), (34, 10), (43, 18), (50, 3), (57, 18), (66, 10), (68, 30))
    for ear in _mirrored((16, 44), (7, 26), (8, 11), (23, 16), (35, 28)):
        pen.shape(p.BRISTLE_DARK, *ear)
    left, right = _mirrored(
        *((42, 22), (28, 27), (17, 39), (6, 52), (13, 55), (4, 68), (14, 69), (11, 82)),
        *((24, 81), (34, 91), (44, 95)),
    )
    pen.shape(p.BRISTLE, *left, *reversed(right))
    pen.shape(p.BRISTLE_DARK, (41, 23), (59, 23), (50, 44), outlined=False)
    for white, pupil, *brow in _mirrored((35, 50), (36.5, 51), (26, 40), (43, 47)):
        pen.oval(p.WHITE, white, (6, 5.5))
        pen.dot(p.INK, pupil, 3)
        pen.line(p.INK, 4.5, *brow)
    for tusk in _mirrored((38, 86), (27, 83), (21, 73), (22, 58), (28, 70), (36, 75)):
        pen.shape(p.CREAM, *tusk)
    pen.oval(p.MUZZLE, (50, 73), (17, 13))
    for (nostril,) in _mirrored((44, 73)):
        pen.oval(p.INK, nostril, (2.6, 4.6), outlined=False)


def _dung_heap(pen: Pen) -> None:
    for x, y in ((20, 44), (38, 24)):
        steam = [*arc((x, y), (4, 6), 90, 270), *arc((x, y - 12), (4, 6), 90, -90)]
        pen.line(p.CREAM, 3, *steam)
    pen.line(p.INK, 6.5, (62, 50), (80, 10))
    pen.line(p.WOOD, 3.2, (62, 50), (80, 10))
    pen.line(p.INK, 5, (73, 6), (88, 13))
    pen.shape(
        p.DUNG,
        *arc((19, 86), (15, 17), 150, 270),
        *arc((35, 68), (16, 17), 180, 265),
        *arc((51, 52), (17, 17), 185, 355),
        *arc((66, 68), (16, 17), 280, 360),
        *arc((82, 86), (15, 17), 275, 390),
    )
    for fold in ((36, 80), (58, 66), (68, 88)):
        pen.line(p.BRISTLE_DARK, 2.2, *arc(fold, (9, 6), 200, 330))
    for straw in (((15, 87), (25, 83)), ((42, 51), (50, 46)), ((44, 85), (53, 89))):
        pen.line(p.STRAW, 2.4, *straw)
    pen.line(p.STRAW, 2.4, (70, 69), (77, 75))
    for wing in ((86, 42), (93, 42)):
        pen.oval(p.WHITE, wing, (3.4, 4), outlined=False)
    pen.oval(p.INK, (89.5, 47), (4.2, 3.2), outlined=False)


def _snout(pen: Pen) -> None:
    pen.oval(p.PINK, (50, 50), (44, 34))
    for (nostril,) in _mirrored((35, 50)):
        pen.oval(p.INK, nostril, (6, 12), outlined=False)


def _crown(pen: Pen) -> None:
    pen.shape(p.GOLD, (16, 82), (6, 28), (32, 52), (50, 14), (68, 52), (94, 28), (84, 82))
    pen.dot(p.RED, (50, 63), 8)


def _arrow(pen: Pen) -> None:
    pen.shape(p.INK, (24, 18), (80, 50), (24, 82))


_FIGURES: dict[str, Callable[[Pen], None]] = {
    "pig": _pig,
    "lucky": _lucky_pig,
    "farmer": _farmer,
    "boar": _boar,
    "dung": _dung_heap,
    "clover": _clover,
    "snout": _snout,
    "crown": _crown,
    "arrow": _arrow,
}


# The cards. They are cached, so draw on none of them.

LARGE: Size = (102, 142)
MEDIUM: Size = (74, 104)
SMALL: Size = (38, 53)

_WIDTH, _HEIGHT = 100, 140  # in the pen's units


@cache
def card_face(card: Card, size: Size, stands_for: int | None = None) -> pygame.Surface:
    """The corner tells the card when the rest is covered. A laid lucky pig `stands_for` a value."""
    sheet = _blank(size, p.CARD_FIELDS[card]).finish()
    width, height = size
    small = size == SMALL
    name = "pig" if isinstance(card, int) else card
    number = card if isinstance(card, int) else stands_for

    picture = figure(name, round(width * (0.68 if small and number else 0.84)))
    if small and not number:
        sheet.blit(picture, picture.get_rect(center=sheet.get_rect().center))
        return sheet
    sheet.blit(picture, picture.get_rect(midbottom=(width // 2, round(height * 0.93))))

    margin = round(width * 0.08)
    if number is None:
        emblem = figure("clover" if card == "lucky" else name, round(width * 0.3))
        sheet.blit(emblem, (margin - 1, margin))
    elif size == MEDIUM:  # narrow enough for a close fan
        write(sheet, str(number), 25, p.INK, room=22, midleft=(margin, margin + 14))
    else:
        write(sheet, str(number), round(width * 0.44), p.INK, topleft=(margin + 1, margin))
    return sheet


@cache
def card_back(size: Size) -> pygame.Surface:
    pen = _blank(size, p.RED)
    for left in (16, 42, 68):  # the stripes of a fairground tent
        pen.box(p.PINK_DARK, (left + 2, 6, 12, _HEIGHT - 12), radius=0)
    pen.dot(p.CREAM, (_WIDTH / 2, _HEIGHT / 2), 29)
    sheet = pen.finish()
    snout = figure("snout", round(sheet.get_width() * 0.44))
    sheet.blit(snout, snout.get_rect(center=sheet.get_rect().center))
    return sheet


def _blank(size: Size, field: Colour) -> Pen:
    pen = Pen(size, units=_WIDTH)
    pixel = _WIDTH / size[0]
    for colour, edge, radius in (p.INK, 0, 10), (p.CREAM, pixel, 10 - pixel), (field, 5.5, 5):
        pen.box(colour, (edge, edge, _WIDTH - 2 * edge, size[1] * pixel - 2 * edge), radius)
    return pen
