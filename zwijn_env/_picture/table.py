"""The whole frame: where the seats, the piles and the blackboard go."""

from functools import cache
from itertools import cycle

import numpy as np
import pygame
from numpy.typing import NDArray

from zwijn_env._picture import palette as p
from zwijn_env._picture.board import draw_board
from zwijn_env._picture.figures import figure
from zwijn_env._picture.lettering import write
from zwijn_env._picture.pen import Pen, draw_box
from zwijn_env._picture.piles import draw_piles
from zwijn_env._picture.scene import Scene
from zwijn_env._picture.seats import draw_seat

WIDTH, HEIGHT = 960, 640

_MARGIN, _GAP = 18, 12
_PANEL_HEIGHT, _WIDEST_PANEL = 182, 720
_SIGN = pygame.Rect(24, 238, 200, 164)
_PILES = pygame.Rect(256, 230, 366, 180)
_BOARD = pygame.Rect(650, 242, 288, 156)


def draw_table(scene: Scene) -> pygame.Surface:
    frame, view = _empty_table().copy(), scene.view
    stage = "Match over" if scene.over else f"Round {view.round + 1} of {view.rounds}"
    write(frame, stage, 21, p.GOLD, _SIGN.width, midbottom=_SIGN.midbottom)
    draw_piles(frame, scene, _PILES)
    draw_board(frame, scene, _BOARD)
    for place, panel in _panels(len(scene.places)).items():
        draw_seat(frame, scene, place, panel)
    return frame


def as_array(frame: pygame.Surface) -> NDArray[np.uint8]:
    pixels = np.frombuffer(pygame.image.tobytes(frame, "RGB"), np.uint8)
    return pixels.reshape(HEIGHT, WIDTH, 3).copy()


def _panels(seats: int) -> dict[int, pygame.Rect]:
    """By place. The observer sits at the bottom left, and play goes clockwise."""
    far_side = range(1, (seats + 1) // 2 + 1)
    near_side = [0, *reversed(range(far_side.stop, seats))]
    panels = {}
    for row, top in ((far_side, _MARGIN), (near_side, HEIGHT - _MARGIN - _PANEL_HEIGHT)):
        step = min((WIDTH - 2 * _MARGIN + _GAP) // len(row), _WIDEST_PANEL + _GAP)
        left = (WIDTH - step * len(row) + _GAP) // 2
        for column, place in enumerate(row):
            panels[place] = pygame.Rect(left + column * step, top, step - _GAP, _PANEL_HEIGHT)
    return panels


@cache
def _empty_table() -> pygame.Surface:
    frame = pygame.Surface((WIDTH, HEIGHT), depth=32)
    frame.fill(p.WOOD)
    draw_box(frame, p.WOOD_DARK, frame.get_rect().inflate(-12, -12), radius=22)
    draw_box(frame, p.FELT, frame.get_rect().inflate(-16, -16), radius=20)
    frame.blit(_bunting(), _SIGN)
    pig = figure("pig", 84)
    frame.blit(pig, pig.get_rect(midtop=(_SIGN.centerx, _SIGN.top + 28)))
    write(frame, "Zwijntjeskermis", 23, p.CREAM, center=(_SIGN.centerx, _SIGN.top + 126))
    return frame


def _bunting() -> pygame.Surface:
    """A kermis is a fair."""
    width, flag, sag = _SIGN.width, 24, 12

    def string_at(x: float) -> tuple[float, float]:
        return x, 2 + sag * (1 - (2 * x / width - 1) ** 2)

    pen = Pen((width, 40), units=width, fringe=p.FELT)
    colours = cycle((p.RED, p.GOLD, p.CREAM, p.PINK_DARK))
    for left, colour in zip(range(5, width - flag + 1, flag), colours, strict=False):
        x, y = string_at(left + flag / 2 - 1)
        pen.shape(colour, string_at(left), string_at(left + flag - 2), (x, y + 21))
    pen.line(p.CREAM, 1.5, *map(string_at, range(1, width, 2)))
    return pen.finish()
