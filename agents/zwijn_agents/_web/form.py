"""The form for a new match: what it offers, and reading it back in a player's words."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

from zwijn_agents._common.text import seat_names
from zwijn_agents._players.game import GAME_OPTIONS, checkpoint_of, read_option
from zwijn_agents._web.page import short_names
from zwijn_env import CARDS, GameConfig, InputError
from zwijn_env._internal import check_integer, check_keys, make_config, shown
from zwijn_env.notation import rules

# An option that has no label here is shown with its help.
_LABELS = {name: option.metadata["help"] for name, option in GAME_OPTIONS.items()} | {
    "rounds": "Rounds in a match",
    "grunt": "Grunting: done for you (auto), or up to you (manual)",
    "max_turns": "Turns after which a round ends",
    "deck": "Cards in the deck",
    "hand_size": "Cards dealt to each player",
    "lucky_alone": "A lucky pig laid alone must match the top, or becomes any top",
    "farmer_passes": "A farmer may answer a farmer",
    "boar_pig": "A boar goes with any pig, or only with one that matches the top",
    "three_dung_score": "Points for all three dung heaps in one hand",
}


class FieldError(InputError):
    field: str
    """The option beside which the page shows it."""


class Form:
    """A page picks among `agents` by number, so it can never name a file or a module."""

    def __init__(self, agents: Sequence[str], config: GameConfig) -> None:
        self._agents, self._config = agents, config
        self._runs = {agent: run for agent in agents if (run := checkpoint_of(agent))}

    def short_names(self, players: Sequence[str]) -> list[str]:
        return short_names(players, self._agents)

    def names(self, players: Sequence[str]) -> list[str]:
        """What the page calls them, on every screen."""
        return seat_names(self.short_names(players))

    def agent(self, number: object) -> str:
        return self._agents[check_integer("an agent", number, 0, len(self._agents) - 1)]

    def stand_in(self, name: str) -> str:
        """The agent of the list that has this name, or else the first."""
        return next((agent for agent in self._agents if agent == name), self._agents[0])

    def offer(self) -> dict[str, Any]:
        options = [
            {"name": name, "label": _LABELS[name], "choices": get_args(option.type) or None}
            for name, option in GAME_OPTIONS.items()
            if name != "deck"
        ]
        return {
            "agents": short_names(self._agents),
            "options": options,
            "cards": CARDS,
            "game": _values(self._config),
            "rules": rules(self._config),
        }

    def read(self, seats: object, options: object) -> tuple[list[str | None], GameConfig]:
        """`seats` has an agent's number for each seat, and first None if a person plays."""
        if not isinstance(seats, list) or not isinstance(options, Mapping):
            raise InputError(f"a match needs seats and options, not {shown([seats, options])}")
        check_keys("option", options, GAME_OPTIONS)
        with _in_the_forms_words():
            given = {name: read_option(name, value) for name, value in options.items()}
            config = make_config(self._config, given | {"num_players": len(seats)})
        return [None if (s, n) == (0, None) else self.agent(n) for s, n in enumerate(seats)], config

    def describe(self, seats: object, options: object) -> dict[str, Any]:
        """That game's rules, and the own game of each run at the table that never trained on it."""
        (agents, config), strangers = self.read(seats, options), []
        for agent, run in self._runs.items():
            games = {game.num_players: replace(game, reward=config.reward) for game in run.configs}
            own = games.get(config.num_players)
            if agent in agents and not (own and (own == config or run.variants)):
                what = "under these rules" if own else f"with {config.num_players} players"
                note = f"{self.names([agent])[0]} never trained {what}, so it may play worse."
                strangers.append({"note": note, "game": _values(own or games[min(games)])})
        return {"rules": rules(config), "strangers": strangers}


def _values(config: GameConfig) -> dict[str, Any]:
    """For the form's fields."""
    options = {name: getattr(config, name) for name in GAME_OPTIONS if name != "deck"}
    deck = dict(zip(map(str, CARDS), config.card_counts, strict=True))
    return {"players": config.num_players, **options, **deck}


@contextlib.contextmanager
def _in_the_forms_words() -> Iterator[None]:
    """A message about an option starts with its name."""
    try:
        yield
    except InputError as error:
        name, _, rest = str(error).partition(" ")
        if name in _LABELS and name != "deck":
            mistake = FieldError(f"“{_LABELS[name]}” {rest}")
        elif card := re.fullmatch(r"deck\['?(\w+)'?]", name):
            mistake, name = FieldError(f"this count {rest}"), card[1]
        else:
            mistake, name = FieldError(re.sub("^deck", "the deck", str(error))), "deck"
        mistake.field = name
        raise mistake from None
