"""What the picture tells, worked out from one seat's view. Nothing here draws."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from zwijn_env._cards import Card
from zwijn_env._config import GameConfig
from zwijn_env._core.rules import MOST_GRUNTS
from zwijn_env._view import LatestMove, View
from zwijn_env.notation._writing import count_cards, drawn_for_grunt, format_move

_OINKS = ("No grunt", "Oink!", "Oink oink!")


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
