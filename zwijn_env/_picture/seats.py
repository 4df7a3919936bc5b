"""One player's panel: the name, the score, the hand, the latest move and the grunt."""

import pygame

from zwijn_env._picture import palette as p
from zwijn_env._picture.figures import figure
from zwijn_env._picture.hands import draw_closed_hand, draw_open_hand
from zwijn_env._picture.lettering import lettering, write
from zwijn_env._picture.pen import draw_box, placed
from zwijn_env._picture.scene import Grunt, Scene

_HEADER, _FOOTER, _PADDING, _RADIUS = 34, 30, 10, 12


def draw_seat(frame: pygame.Surface, scene: Scene, place: int, panel: pygame.Rect) -> None:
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
        draw_closed_hand(frame, view.hand_sizes[place], view.known_dung[place], area)
    elif hand:
        draw_open_hand(frame, hand, area)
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
