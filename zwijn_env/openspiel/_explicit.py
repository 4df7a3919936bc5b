"""OpenSpiel's state under explicit chance."""

from typing import Any, NoReturn

import pyspiel

from zwijn_env._cards import CARDS
from zwijn_env._checks import InputError, check_integer, shown
from zwijn_env._illegal import IllegalActionError, illegal_action_message
from zwijn_env._position import write_position
from zwijn_env._view import View
from zwijn_env.actions import to_words
from zwijn_env.openspiel._recall import format_events
from zwijn_env.openspiel._tree import CHANCE, FIRST_STARTER, TERMINAL, Node, as_games


class ExplicitState(pyspiel.State):  # type: ignore[misc]
    """A match whose history is all there is to it: a clone holds no card that is yet to come."""

    def __init__(self, game: Any) -> None:
        super().__init__(game)
        self._node: Node = game._root

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        return self.clone()

    def __reduce__(self) -> tuple[Any, ...]:
        return read_state, (self.get_game(), self.serialize())

    def current_player(self) -> int:
        return self._node.player

    def is_terminal(self) -> bool:
        return self._node.player == TERMINAL

    def chance_outcomes(self) -> list[tuple[int, float]]:
        return list(self._node.outcomes())

    def rewards(self) -> list[float]:
        """Those of the latest move, with the cards that it drew."""
        return list(self._node.rewards)

    def returns(self) -> list[float]:
        return list(self._node.returns)

    def resample_from_infostate(self, player: int, sampler: Any) -> NoReturn:
        raise InputError("under explicit chance a state cannot be resampled; use chance='sampled'")

    def observe(self, player: int) -> dict[str, Any]:
        """PettingZoo's dict. It is all zero in a deal, and shows a draw once that is complete."""
        return self._node.observe(check_integer("player", player, 0, self.num_players() - 1))

    def get_position(self) -> dict[str, Any]:
        """The match as plain JSON data, with every hand. It leaves the cards to come open."""
        if self._node.table is None or self._node.player == CHANCE:
            raise InputError("there is no position while chance is naming cards")
        position = write_position(as_games(self._node.table)[0], self._node.config)
        del position["draw"], position["generator"]
        return position

    def _legal_actions(self, player: int) -> list[int]:
        return list(self._node.legal)

    def _apply_action(self, action: int) -> None:
        node = self._node
        if action not in node.legal and action not in dict(node.outcomes()):
            raise IllegalActionError(self._why_not(action))
        self._node = node.child(action)

    def _why_not(self, action: int) -> str:
        node = self._node
        if node.player == TERMINAL:
            return f"action {action} is illegal: the match is over"
        if node.player == CHANCE:
            return f"chance's outcomes here are {list(dict(node.outcomes()))}, not {shown(action)}"
        return illegal_action_message(action, View.of(self.observe(node.player)), node.config)

    def _action_to_string(self, player: int, action: int) -> str:
        if player != CHANCE:
            return to_words(action)
        if action < FIRST_STARTER:
            return f"card {CARDS[action]}"
        return f"player_{action - FIRST_STARTER} starts"

    def __str__(self) -> str:
        """The whole history, with every card."""
        return format_events(self._node.events, None)


def read_state(game: Any, text: str) -> Any:
    return game.deserialize_state(text)
