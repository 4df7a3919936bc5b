"""An agent that reads its table as text, and answers in words."""

import warnings
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from zwijn_agents._numbers import read_integer
from zwijn_agents._players.answers import read_answer
from zwijn_env import CARDS, GameConfig, InputError, View, layout, notation
from zwijn_env._internal import DUNG, make_config, shown, view_with_mask

_MAX_RETRIES = 100
_QUOTED = 200  # characters of a bad answer
_OPENING = "You are playing the card game Zwijntjeskermis."
_QUESTION = (
    'Choose one of your legal moves. End your answer with a line that has "Move:" and then that '
    "move, as it is listed."
)


@dataclass
class Tally:
    """A count of answers."""

    answers: int = 0
    bad: int = 0

    def bad_rate(self, since: "Tally | None" = None) -> float | None:
        """Of the answers after an earlier count. None if there were none."""
        since = since or Tally()
        answers = self.answers - since.answers
        return (self.bad - since.bad) / answers if answers else None


# A `Runner` puts its game and its tally here while it asks for moves. So they also reach a
# TextAgent within a user's own agent, and one that plays in several games or places.
ASKED_IN: ContextVar[tuple[GameConfig, Tally] | None] = ContextVar("asked_in", default=None)


class TextAgent:
    """Plays through `reply`, a function from a prompt to an answer.

    An answer without a legal move is explained and asked again, up to `retries` times. After that
    the agent draws, or stays silent. `config` has the house rules for a loop of your own: an
    evaluation, or whatever else runs agents, gives those of its game.
    """

    answers: int
    """How many it has read since it was made."""
    bad_answers: int
    """How many of those held no legal move."""

    def __init__(
        self, reply: Callable[[str], str], retries: int = 2, config: GameConfig | None = None
    ) -> None:
        if not callable(reply):
            raise InputError(
                f"reply must be a function from a prompt to an answer, not {shown(reply)}"
            )
        self._reply = reply
        self._retries = read_integer("retries", retries, 0, _MAX_RETRIES)
        self._config = None if config is None else make_config(config, {})
        self.answers, self.bad_answers = 0, 0

    def act(self, observation: Mapping[str, Any]) -> int:
        """The action for PettingZoo's dict of "observation" and "action_mask"."""
        view = view_with_mask(observation)
        if not view.legal_moves:
            raise InputError("the mask allows no move: its seat is waiting, or its match over")
        config, tally = ASKED_IN.get() or (self._options_of(observation, view), Tally())
        if self._config and self._config.house_rules != config.house_rules:
            warnings.warn(
                f"a TextAgent's config has the house rules {self._config.house_rules}, and its "
                f"game has {config.house_rules}: the prompt gives the game's",
                stacklevel=1,
            )
        parts = [_OPENING, notation.rules(config), notation.describe(observation, config)]
        for _ in range(1 + self._retries):
            answer = self._reply("\n\n".join([*parts, _QUESTION]))
            if not isinstance(answer, str):
                raise InputError(f"reply must return the answer as text, not {shown(answer)}")
            self.answers += 1
            tally.answers += 1
            try:
                return read_answer(answer, view, config)
            except InputError as error:
                self.bad_answers += 1
                tally.bad += 1
                parts.append(f'You answered "{_shorten(answer)}". That was refused: {error}.')
        return notation.parse("stay silent" if view.grunt_due else "draw", view, config)

    def _options_of(self, observation: Mapping[str, Any], view: View) -> GameConfig:
        """An observation shows all that the prompt needs, except the house rules."""

        def read(name: str) -> Any:
            return layout.read(observation["observation"], name)

        deck = read("hand") + read("laid") + read("unseen")
        deck[DUNG] += sum(view.known_dung[1:])
        options = {
            "num_players": len(view.hand_sizes),
            "rounds": view.rounds,
            "grunt": "manual" if read("manual_grunt")[0] else "auto",
            "max_turns": read("max_turns")[0],
            "deck": dict(zip(CARDS, deck, strict=True)),
        }
        try:
            return make_config(self._config, options)
        except InputError as error:
            raise InputError(
                f"give the TextAgent this game's options as config, for its house rules: {error}"
            ) from None


def _shorten(answer: str) -> str:
    """Its end, where the move should be, on one line."""
    words = " ".join(answer.split())
    return words if len(words) <= _QUOTED else f"...{words[-_QUOTED:]}"
