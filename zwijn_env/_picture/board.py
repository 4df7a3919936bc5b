"""The blackboard, which tells what has just happened and what is waiting."""

from dataclasses import dataclass

import pygame

from zwijn_env._picture import palette as p
from zwijn_env._picture.figures import figure
from zwijn_env._picture.lettering import write
from zwijn_env._picture.pen import draw_box
from zwijn_env._picture.scene import Scene
from zwijn_env.actions import Kind, spoken_sum


@dataclass(frozen=True)
class News:
    above: str
    headline: str
    below: str = ""
    figure: str | None = None


def tell_news(scene: Scene) -> News:
    view = scene.view
    if scene.forfeiter is not None:
        return News(scene.names[scene.forfeiter], "Forfeit", "an illegal move: no winner")
    if view.to_move is None:
        return _tell_result(scene)
    if (victim := scene.facing_demand) is not None:
        if view.pending == "boar":
            choice = f"draw {view.boar_cards}, or lay a boar"
            return News(f"waiting for {scene.name(victim)}", "Boar!", choice, "boar")
        choice = f"lay one {view.top}, or draw"
        return News(f"waiting for {scene.name(victim)}", "Farmer!", choice, "farmer")
    if scene.last_mover is not None:
        return _tell_turn(scene, scene.last_mover)
    if scene.freshly_dealt:
        begins = f"{scene.name(view.to_move)} begins"
        return News("the cards are dealt", f"Round {view.round + 1}", begins)
    return News("to move", scene.name(view.to_move))


def _tell_result(scene: Scene) -> News:
    names = [scene.name(place) for place in scene.winners]
    score = f"with a score of {min(scene.view.scores)}"
    if len(names) == 1:
        return News("the winner is", names[0], score, "crown")
    return News("the match is tied", f"{len(names)} winners", score, "crown")


def _tell_turn(scene: Scene, place: int) -> News:
    latest, name = scene.move_this_round(place), scene.name(place)
    assert latest is not None
    move = latest.move
    if move.kind == Kind.PAIR:
        pair = f"{move.under} under {'lucky' if move.lucky else move.value}"
        return News(name, spoken_sum(move.action, latest.top_before) or "Pair", pair)
    if move.kind == Kind.MATCH:
        match = "a lucky match" if move.lucky else "a match"
        return News(name, f"{move.value} = {latest.top_before}", match)
    if move.target:
        return News(name, "Dung!", f"for {scene.name(place + move.target)}", "dung")
    return News(name, scene.move_in_words(place))


def draw_board(frame: pygame.Surface, scene: Scene, area: pygame.Rect) -> None:
    news = tell_news(scene)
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
