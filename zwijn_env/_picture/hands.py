"""A hand of any size in a fixed area."""

from collections import Counter
from collections.abc import Sequence

import pygame

from zwijn_env._cards import Card
from zwijn_env._picture import cards
from zwijn_env._picture import palette as p
from zwijn_env._picture.lettering import lettering
from zwijn_env._picture.pen import draw_box, placed

_GAP = 4
_CORNER = 27  # how much of a covered card must show
_BACK_EDGE = 5


def draw_open_hand(frame: pygame.Surface, hand: Sequence[Card], area: pygame.Rect) -> None:
    """A fan. If that is too wide, equal cards are stacked, and if need be laid in two rows."""
    width, _ = cards.MEDIUM
    most = (area.width - width) // _CORNER + 1
    stacks = [(card, 1) for card in hand] if len(hand) <= most else list(Counter(hand).items())
    if len(stacks) <= most:
        size, rows = cards.MEDIUM, [(stacks, area.centery)]
    else:
        half, offset = (len(stacks) + 1) // 2, area.height // 4
        size = cards.SMALL
        rows = [(stacks[:half], area.centery - offset), (stacks[half:], area.centery + offset)]
    for row, y in rows:
        places = _spread(len(row), pygame.Rect((0, 0), size), area, y)
        for (card, copies), place in zip(row, places, strict=True):
            frame.blit(cards.face(card, size), place)
            if copies > 1:
                _draw_copies(frame, copies, place)


def draw_closed_hand(frame: pygame.Surface, size: int, known_dung: int, area: pygame.Rect) -> None:
    """Backs, and face up the heaps that everybody saw arrive."""
    card = pygame.Rect((0, 0), cards.MEDIUM)
    room = area.copy()
    room.width -= known_dung * _CORNER
    backs = min(size - known_dung, (room.width - card.width) // _BACK_EDGE + 1)
    places = _spread(backs, card, room, area.centery, widest_step=_CORNER)
    for place in places:
        frame.blit(cards.back(cards.MEDIUM), place)
    last = places[-1] if places else placed(card, center=room.center)
    for heap in range(1, known_dung + 1):
        frame.blit(cards.face("dung", cards.MEDIUM), last.move(heap * _CORNER, 0))


def _spread(
    count: int, card: pygame.Rect, area: pygame.Rect, y: int, widest_step: int | None = None
) -> list[pygame.Rect]:
    """The places of a centred row, whose cards overlap as far as they must."""
    gaps = max(count - 1, 1)
    step = min(widest_step or card.width + _GAP, (area.width - card.width) // gaps)
    first = area.centerx - step * (count - 1) // 2
    return [placed(card, center=(first + index * step, y)) for index in range(count)]


def _draw_copies(frame: pygame.Surface, copies: int, card: pygame.Rect) -> None:
    label = lettering(f"\N{MULTIPLICATION SIGN}{copies}", 13, p.WHITE)
    badge = placed(label.get_rect().inflate(4, 4), bottomleft=card.inflate(-8, -10).bottomleft)
    draw_box(frame, p.INK, badge, radius=6)
    frame.blit(label, label.get_rect(center=badge.center))
