"""The blackboard."""

import pygame

from zwijn_env._picture import palette as p
from zwijn_env._picture.figures import figure
from zwijn_env._picture.lettering import write
from zwijn_env._picture.news import format_news
from zwijn_env._picture.pen import draw_box
from zwijn_env._picture.scene import Scene


def draw_board(frame: pygame.Surface, scene: Scene, area: pygame.Rect) -> None:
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
