"""What the blackboard says: what has just happened, and what is waiting."""

from dataclasses import dataclass

from zwijn_env._picture.scene import Scene
from zwijn_env.actions import Kind, spoken_sum
from zwijn_env.notation._writing import name_answers, name_briefly


@dataclass(frozen=True)
class News:
    above: str
    headline: str
    below: str = ""
    figure: str | None = None


def format_news(scene: Scene) -> News:
    view = scene.view
    if scene.forfeiter is not None:
        return News(scene.names[scene.forfeiter], "Forfeit", "an illegal move: no winner")
    if view.to_move is None:
        return _format_result(scene)
    if (victim := scene.facing_demand) is not None:
        headline, answers = f"{view.pending}!".title(), name_answers(view, scene.config)
        return News(f"waiting for {scene.name(victim)}", headline, answers, view.pending)
    if scene.last_mover is not None:
        return _format_turn(scene, scene.last_mover)
    if scene.freshly_dealt:
        starter = scene.name(view.to_move)
        begins = "you begin" if starter == "you" else f"{starter} begins"
        return News("the cards are dealt", f"Round {view.round + 1}", begins)
    return News("to move", scene.name(view.to_move))


def _format_result(scene: Scene) -> News:
    names = [scene.name(place) for place in scene.winners]
    score = f"with a score of {min(scene.view.scores)}"
    if len(names) == 1:
        return News("the winner is", names[0], score, "crown")
    return News("the match is tied", f"{len(names)} winners", score, "crown")


def _format_turn(scene: Scene, place: int) -> News:
    latest, name = scene.move_this_round(place), scene.name(place)
    assert latest is not None
    move, top = latest.move, latest.top_before
    words = name_briefly(move, top, [scene.name(place + further) for further in scene.places])
    if move.kind == Kind.PAIR:
        return News(name, spoken_sum(move.action, top) or "Pair", words)
    if move.kind == Kind.MATCH and move.value != top:
        return News(name, "Lucky!", words, "lucky")
    if move.kind == Kind.MATCH:
        return News(name, f"{top} = {top}", words)
    if move.target:
        return News(name, "Dung!", words, "dung")
    return News(name, scene.move_in_words(place))
