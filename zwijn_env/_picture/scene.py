"""What the picture tells, worked out from one seat's view. Nothing here draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from zwijn_env._cards import Card
from zwijn_env._config import GameConfig
from zwijn_env._core.moves import Kind, spoken_sum
from zwijn_env._core.rules import MOST_GRUNTS
from zwijn_env._view import LatestMove, View
from zwijn_env.notation._writing import (
    count_cards,
    drawn_for_grunt,
    format_move,
    name_answers,
    name_briefly,
)

_OINKS = ("No grunt", "Oink!", "Oink oink!")


def cut_middle(text: str, kept: int) -> str:
    """That many letters, from both ends: names of runs often differ only at the end."""
    return f"{text[: kept - kept // 2]}...{text[len(text) - kept // 2 :]}"


@dataclass(frozen=True)
class Grunt:
    words: str
    wrong: bool = False


@dataclass(frozen=True)
class Scene:
    """A table. A `place` counts seats from the observer on, as the view's tuples do."""

    view: View
    observer: int
    hands: Mapping[int, Sequence[Card]]
    """The open hands, by seat number."""
    names: Sequence[str]
    """By seat number."""
    config: GameConfig
    forfeiter: int | None = None
    """The seat whose illegal move ended the match."""

    @property
    def places(self) -> range:
        return range(len(self.names))

    @property
    def over(self) -> bool:
        return self.view.to_move is None

    @property
    def winners(self) -> list[int]:
        if not self.over or self.forfeiter is not None:
            return []
        scores = self.view.scores
        return [place for place in self.places if scores[place] == min(scores)]

    @property
    def last_mover(self) -> int | None:
        """None before a round's first turn, and after the match."""
        view = self.view
        if view.to_move is None:
            return None
        place = view.to_move if view.grunt_due else self._after(view.to_move, -1)
        return place if self.move_this_round(place) else None

    @property
    def freshly_dealt(self) -> bool:
        moved = any(self.move_this_round(place) for place in self.places)
        return not moved and set(self.view.hand_sizes) == {self.config.hand_size}

    @property
    def facing_demand(self) -> int | None:
        """Who must deal with the waiting farmer or boar. A grunt comes before that."""
        view = self.view
        if view.to_move is None or view.pending is None:
            return None
        return self._after(view.to_move, 1) if view.grunt_due else view.to_move

    def seat(self, place: int) -> int:
        return self._after(self.observer, place)

    def name(self, place: int) -> str:
        return self.names[self.seat(place)]

    def open_hand(self, place: int) -> Sequence[Card] | None:
        return self.hands.get(self.seat(place))

    def move_this_round(self, place: int) -> LatestMove | None:
        latest = self.view.latest_moves[place]
        return latest if latest and latest.this_round else None

    def move_in_words(self, place: int) -> str:
        """The latest turn, without its grunt."""
        latest = self.view.latest_moves[place]
        if latest is None:
            return ""
        turn = replace(latest, grunts=None, drew=latest.drew - drawn_for_grunt(latest))
        words = format_move(turn, self.seat(place), self.names)
        return words if latest.this_round else f"earlier round: {words}"

    def grunt(self, place: int) -> Grunt | None:
        """The grunt that followed the latest turn, or is about to."""
        if self.over:
            return None
        if self.view.grunt_due and place == self.view.to_move:
            return Grunt("A grunt is due...")
        latest = self.move_this_round(place)
        if latest is None:
            return None
        held = self.view.hand_sizes[place] - self._heaps_received_since_turn(place)
        if latest.grunts is None:  # nobody was asked, so the rule grunts
            return Grunt(_OINKS[held]) if 0 < held <= MOST_GRUNTS else None
        penalty = drawn_for_grunt(latest)
        if latest.grunts == held and not penalty:
            return Grunt(_OINKS[held])
        mistake = f"{_OINKS[latest.grunts]} Wrong" if latest.grunts else "Forgot to grunt"
        return Grunt(f"{mistake}: +{count_cards(penalty)}", wrong=True)

    def _after(self, place: int, further: int) -> int:
        return (place + further) % len(self.names)

    def _heaps_received_since_turn(self, place: int) -> int:
        heaps, giver = 0, place
        while self.last_mover not in (None, giver):
            giver = self._after(giver, 1)
            latest = self.move_this_round(giver)
            if latest and latest.move.target:
                heaps += self._after(giver, latest.move.target) == place
        return heaps


@dataclass(frozen=True)
class News:
    """What the blackboard says: what has just happened, or what is waiting."""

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
