"""The faces and the back of the cards. They are cached, so draw on none of them."""

from functools import cache

import pygame

from zwijn_env._cards import Card
from zwijn_env._picture import palette as p
from zwijn_env._picture.figures import figure
from zwijn_env._picture.lettering import write
from zwijn_env._picture.pen import Pen, Size

LARGE: Size = (102, 142)
MEDIUM: Size = (74, 104)
SMALL: Size = (38, 53)

_WIDTH, _HEIGHT = 100, 140  # in the pen's units


@cache
def face(card: Card, size: Size, stands_for: int | None = None) -> pygame.Surface:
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
def back(size: Size) -> pygame.Surface:
    pen = _blank(size, p.RED)
    for left in (16, 42, 68):  # the stripes of a fairground tent
        pen.box(p.PINK_DARK, (left + 2, 6, 12, _HEIGHT - 12), radius=0)
    pen.dot(p.CREAM, (_WIDTH / 2, _HEIGHT / 2), 29)
    sheet = pen.finish()
    snout = figure("snout", round(sheet.get_width() * 0.44))
    sheet.blit(snout, snout.get_rect(center=sheet.get_rect().center))
    return sheet


def _blank(size: Size, field: p.Colour) -> Pen:
    pen = Pen(size, units=_WIDTH)
    pixel = _WIDTH / size[0]
    for colour, edge, radius in (p.INK, 0, 10), (p.CREAM, pixel, 10 - pixel), (field, 5.5, 5):
        pen.box(colour, (edge, edge, _WIDTH - 2 * edge, size[1] * pixel - 2 * edge), radius)
    return pen
