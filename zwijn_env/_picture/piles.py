"""The three piles in the middle of the table."""

import pygame

from zwijn_env._picture import cards
from zwijn_env._picture import palette as p
from zwijn_env._picture.figures import figure
from zwijn_env._picture.lettering import write
from zwijn_env._picture.pen import draw_box, placed
from zwijn_env._picture.scene import Scene

_CAPTION = 22
_CARDS_PER_LAYER, _MOST_LAYERS = 12, 4


def draw_piles(frame: pygame.Surface, scene: Scene, area: pygame.Rect) -> None:
    view, y = scene.view, area.centery - _CAPTION // 2
    draw = placed(pygame.Rect((0, 0), cards.MEDIUM), midleft=(area.left, y))
    specials = placed(draw, right=area.right)
    discard = placed(pygame.Rect((0, 0), cards.LARGE), center=(area.centerx, y))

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
        frame.blit(cards.back(cards.MEDIUM), place.move(-layer, -2 * layer))


def _draw_discards(frame: pygame.Surface, scene: Scene, place: pygame.Rect) -> None:
    """The top, and beside it the lower card of a pair that was just laid."""
    view, mover = scene.view, scene.last_mover
    latest = None if mover is None else scene.move_this_round(mover)
    # A wrong grunt's cards can cause a reshuffle, which takes the lower card away.
    if latest and latest.move.under and view.discard_pile > 1:
        frame.blit(cards.face(latest.move.under, cards.LARGE), place.move(-28, 0))
        place = place.move(28, 0)
    if view.top_is_lucky:
        frame.blit(cards.face("lucky", cards.LARGE, stands_for=view.top), place)
    else:
        frame.blit(cards.face(view.top, cards.LARGE), place)


def _draw_specials(frame: pygame.Surface, scene: Scene, place: pygame.Rect) -> None:
    """The card that is waiting, or else a sign: a view does not say which one lies on top."""
    if scene.view.pending and not scene.over:
        draw_box(frame, p.GOLD, place.inflate(8, 8), radius=11)
        frame.blit(cards.face(scene.view.pending, cards.MEDIUM), place)
        return
    draw_box(frame, p.FELT_DARK, place, radius=8)
    for name, offset in (("farmer", -24), ("boar", 24)):
        icon = figure(name, 42)
        frame.blit(icon, icon.get_rect(center=place.move(0, offset).center))
