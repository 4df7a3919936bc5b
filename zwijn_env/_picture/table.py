"""Drawing a scene: the seats with their hands, the piles and the blackboard."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import cycle

import numpy as np
import pygame
from numpy.typing import NDArray

from zwijn_env._cards import Card
from zwijn_env._picture import palette as p
from zwijn_env._picture.artwork import (
    LARGE,
    MEDIUM,
    SMALL,
    Pen,
    card_back,
    card_face,
    draw_box,
    figure,
    lettering,
    placed,
    write,
)
from zwijn_env._picture.scene import Grunt, Scene, format_news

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
    _draw_piles(frame, scene, _PILES)
    _draw_board(frame, scene, _BOARD)
    for place, panel in _panels(len(scene.places)).items():
        _draw_seat(frame, scene, place, panel)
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


# A seat's panel: the name, the score, the hand, the latest move and the grunt.

_HEADER, _FOOTER, _PADDING, _RADIUS = 34, 30, 10, 12


def _draw_seat(frame: pygame.Surface, scene: Scene, place: int, panel: pygame.Rect) -> None:
    view = scene.view
    mark = "arrow" if place == view.to_move else "crown" if place in scene.winners else None
    if mark:
        draw_box(frame, p.GOLD, panel.inflate(6, 6), _RADIUS + 3)
    draw_box(frame, p.FELT_DARK, panel, _RADIUS)

    header = pygame.Rect(panel.topleft, (panel.width, _HEADER))
    footer = pygame.Rect(panel.left, panel.bottom - _FOOTER, panel.width, _FOOTER)
    middle = pygame.Rect(header.bottomleft, (panel.width, footer.top - header.bottom))
    _draw_header(frame, scene, place, header, mark)

    hand, area = scene.open_hand(place), middle.inflate(-2 * _PADDING, -8).move(0, 3)
    if hand is None:
        _draw_closed_hand(frame, view.hand_sizes[place], view.known_dung[place], area)
    elif hand:
        _draw_open_hand(frame, hand, area)
    else:
        write(frame, "Out!", 34, p.FELT_PALE, center=area.center)

    colour = p.CREAM if scene.move_this_round(place) else p.FELT_FADED
    if place == scene.last_mover:
        colour = p.GOLD
    words = scene.move_in_words(place)
    write(frame, words, 16, colour, footer.width - 2 * _PADDING, center=footer.center)

    if grunt := scene.grunt(place):
        _draw_grunt(frame, grunt, panel)


def _draw_header(
    frame: pygame.Surface, scene: Scene, place: int, header: pygame.Rect, mark: str | None
) -> None:
    fill, ink, faint = (p.GOLD, p.INK, p.WOOD_DARK)
    if not mark:
        fill, ink, faint = p.FELT_DARKEST, p.CREAM, p.FELT_PALE
    draw_box(frame, fill, header, _RADIUS)
    frame.fill(fill, (header.left, header.centery, header.width, _HEADER // 2))

    y, left = header.centery + 1, header.left + _PADDING
    if mark:
        icon = figure(mark, 24 if mark == "crown" else 16)
        left = frame.blit(icon, icon.get_rect(midleft=(left, header.centery))).right + 4
    points = str(scene.view.scores[place])
    score = write(frame, points, 21, ink, midright=(header.right - _PADDING, y))
    label = write(frame, "score", 12, faint, midright=(score.left - 4, y + 2))
    size = scene.view.hand_sizes[place]
    count = write(frame, str(size), 15, ink, midright=(label.left - 12, y + 1))
    little_card = placed(pygame.Rect(0, 0, 11, 15), midright=(count.left - 4, header.centery))
    draw_box(frame, faint, little_card, radius=2)
    write(frame, scene.name(place), 19, ink, little_card.left - left - 8, midleft=(left, y))


def _draw_grunt(frame: pygame.Surface, grunt: Grunt, panel: pygame.Rect) -> None:
    """A bubble on the side of the panel that faces the middle of the table."""
    fill, ink = (p.RED, p.WHITE) if grunt.wrong else (p.CREAM, p.INK)
    words, snout = lettering(grunt.words, 17, ink), figure("snout", 24)
    above = panel.centery > frame.get_rect().centery
    y = panel.top - 14 if above else panel.bottom + 14
    bubble = pygame.Rect(0, 0, snout.get_width() + words.get_width() + 26, 28)
    bubble.center = (panel.centerx, y)
    draw_box(frame, p.INK, bubble.inflate(4, 4), radius=16)
    draw_box(frame, fill, bubble, radius=14)
    frame.blit(snout, snout.get_rect(midleft=(bubble.left + 7, y)))
    frame.blit(words, words.get_rect(midright=(bubble.right - 12, y + 1)))


# A hand of any size in a fixed area.

_CARD_GAP = 4
_CORNER = 27  # how much of a covered card must show
_BACK_EDGE = 5


def _draw_open_hand(frame: pygame.Surface, hand: Sequence[Card], area: pygame.Rect) -> None:
    """A fan. If that is too wide, equal cards are stacked, and if need be laid in two rows."""
    width, _ = MEDIUM
    most = (area.width - width) // _CORNER + 1
    stacks = [(card, 1) for card in hand] if len(hand) <= most else list(Counter(hand).items())
    if len(stacks) <= most:
        size, rows = MEDIUM, [(stacks, area.centery)]
    else:
        half, offset = (len(stacks) + 1) // 2, area.height // 4
        size = SMALL
        rows = [(stacks[:half], area.centery - offset), (stacks[half:], area.centery + offset)]
    for row, y in rows:
        places = _spread(len(row), pygame.Rect((0, 0), size), area, y)
        for (card, copies), place in zip(row, places, strict=True):
            frame.blit(card_face(card, size), place)
            if copies > 1:
                _draw_copies(frame, copies, place)


def _draw_closed_hand(frame: pygame.Surface, size: int, known_dung: int, area: pygame.Rect) -> None:
    """Backs, and face up the heaps that everybody saw arrive."""
    card = pygame.Rect((0, 0), MEDIUM)
    room = area.copy()
    room.width -= known_dung * _CORNER
    backs = min(size - known_dung, (room.width - card.width) // _BACK_EDGE + 1)
    places = _spread(backs, card, room, area.centery, widest_step=_CORNER)
    for place in places:
        frame.blit(card_back(MEDIUM), place)
    last = places[-1] if places else placed(card, center=room.center)
    for heap in range(1, known_dung + 1):
        frame.blit(card_face("dung", MEDIUM), last.move(heap * _CORNER, 0))


def _spread(
    count: int, card: pygame.Rect, area: pygame.Rect, y: int, widest_step: int | None = None
) -> list[pygame.Rect]:
    """The places of a centred row, whose cards overlap as far as they must."""
    gaps = max(count - 1, 1)
    step = min(widest_step or card.width + _CARD_GAP, (area.width - card.width) // gaps)
    first = area.centerx - step * (count - 1) // 2
    return [placed(card, center=(first + index * step, y)) for index in range(count)]


def _draw_copies(frame: pygame.Surface, copies: int, card: pygame.Rect) -> None:
    label = lettering(f"\N{MULTIPLICATION SIGN}{copies}", 13, p.WHITE)
    badge = placed(label.get_rect().inflate(4, 4), bottomleft=card.inflate(-8, -10).bottomleft)
    draw_box(frame, p.INK, badge, radius=6)
    frame.blit(label, label.get_rect(center=badge.center))


# The middle of the table: the three piles, and the blackboard.

_CAPTION = 22
_CARDS_PER_LAYER, _MOST_LAYERS = 12, 4


def _draw_piles(frame: pygame.Surface, scene: Scene, area: pygame.Rect) -> None:
    view, y = scene.view, area.centery - _CAPTION // 2
    draw = placed(pygame.Rect((0, 0), MEDIUM), midleft=(area.left, y))
    specials = placed(draw, right=area.right)
    discard = placed(pygame.Rect((0, 0), LARGE), center=(area.centerx, y))

    _draw_stock(frame, view.draw_pile, draw)
    _draw_discards(frame, scene, discard)
    _draw_specials(frame, scene, specials)
    for pile, caption in (
        (draw, f"draw {view.draw_pile}"),
        (discard, f"discard {view.discard_pile}"),
        (specials, f"specials {view.specials_pile}"),
    ):
        write(frame, caption, 15, p.CREAM, midtop=(pile.centerx, pile.bottom + 8))


def _draw_stock(frame: pygame.Surface, size: int, place: pygame.Rect) -> None:
    draw_box(frame, p.FELT_DARK, place, radius=8)
    for layer, _ in zip(range(_MOST_LAYERS), range(0, size, _CARDS_PER_LAYER), strict=False):
        frame.blit(card_back(MEDIUM), place.move(-layer, -2 * layer))


def _draw_discards(frame: pygame.Surface, scene: Scene, place: pygame.Rect) -> None:
    """The top, and beside it the lower card of a pair that was just laid."""
    view, mover = scene.view, scene.last_mover
    latest = None if mover is None else scene.move_this_round(mover)
    # A wrong grunt's cards can cause a reshuffle, which takes the lower card away.
    if latest and latest.move.under and view.discard_pile > 1:
        frame.blit(card_face(latest.move.under, LARGE), place.move(-28, 0))
        place = place.move(28, 0)
    if view.top_is_lucky:
        frame.blit(card_face("lucky", LARGE, stands_for=view.top), place)
    else:
        frame.blit(card_face(view.top, LARGE), place)


def _draw_specials(frame: pygame.Surface, scene: Scene, place: pygame.Rect) -> None:
    """The card that is waiting, or else a sign: a view does not say which one lies on top."""
    if scene.view.pending and not scene.over:
        draw_box(frame, p.GOLD, place.inflate(8, 8), radius=11)
        frame.blit(card_face(scene.view.pending, MEDIUM), place)
        return
    draw_box(frame, p.FELT_DARK, place, radius=8)
    for name, offset in (("farmer", -24), ("boar", 24)):
        icon = figure(name, 42)
        frame.blit(icon, icon.get_rect(center=place.move(0, offset).center))


def _draw_board(frame: pygame.Surface, scene: Scene, area: pygame.Rect) -> None:
    news = format_news(scene)
    slate = area.inflate(-14, -14)
    draw_box(frame, p.WOOD, area, radius=12)
    draw_box(frame, p.SLATE, slate, radius=6)
    lines = slate.inflate(-20, -44)
    write(frame, news.above, 18, p.FELT_PALE, lines.width, center=lines.midtop)
    write(frame, news.below, 18, p.GOLD, lines.width, center=lines.midbottom)
    if news.figure:
        icon = figure(news.figure, 58)
        beside = frame.blit(icon, icon.get_rect(midleft=lines.midleft))
        lines = pygame.Rect(beside.right + 6, lines.top, lines.right - beside.right - 6, lines.h)
    write(frame, news.headline, 42, p.WHITE, lines.width, center=lines.move(0, 2).center)
