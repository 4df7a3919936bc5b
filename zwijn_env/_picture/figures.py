"""The pig, the farmer and the rest. Each is drawn on a square of 100 by 100 units."""

from collections.abc import Callable
from functools import cache

import pygame

from zwijn_env._picture import palette as p
from zwijn_env._picture.pen import Pen, Point, arc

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
