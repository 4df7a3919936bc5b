"""Text, in the font that comes with pygame."""

from functools import lru_cache
from pathlib import Path

import pygame

from zwijn_env._picture.palette import Colour
from zwijn_env._text import cut_middle

_FONT = Path(pygame.__file__).with_name("freesansbold.ttf")
_MOST_SHRINKING = 0.7
_OVERSAMPLING = 4  # or the letters snap to whole pixels, which spaces them unevenly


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
