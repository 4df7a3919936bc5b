"""The game's options."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, NoReturn, get_args

from zwijn_env._cards import (
    CARDS,
    DUNG,
    MAX_COPIES,
    MAX_DUNG,
    NUM_VALUES,
    PENALTIES,
    STANDARD_DECK,
    Card,
    card_index,
)
from zwijn_env._checks import (
    InputError,
    check_boolean,
    check_choice,
    check_integer,
    check_keys,
    shown,
)

ENV_VERSION = 0
MIN_PLAYERS, MAX_PLAYERS = 2, 6
MAX_ROUNDS = 100
MAX_TURNS = 10_000
MAX_HAND_SIZE = 12
THREE_DUNG_SCORE = -30  # Ruling 14
POINTS_PER_REWARD = 100


class _Deck(dict[Card, int]):
    """The copies of every card. It is immutable and can be hashed, and as a dict it suits JSON."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self.values()))

    def __reduce__(self) -> tuple[Any, ...]:
        return _Deck, (dict(self),)

    def _refuse(self, *args: object, **keywords: object) -> NoReturn:
        raise TypeError("a GameConfig's deck cannot change")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse


def _read_deck(changes: object) -> _Deck:
    if not isinstance(changes, Mapping):
        raise InputError(f"deck must map cards to counts, as {{10: 6}}, not {shown(changes)}")
    counts: dict[int, int] = {}
    for card, count in changes.items():
        index = card_index(card)
        if index in counts:
            raise InputError(f"deck names the card {CARDS[index]!r} twice")
        most = MAX_DUNG if index == DUNG else MAX_COPIES
        counts[index] = check_integer(f"deck[{CARDS[index]!r}]", count, 0, most)
    return _Deck({card: counts.get(i, STANDARD_DECK[i]) for i, card in enumerate(CARDS)})


def _about(text: str, *bounds: int) -> dict[str, Any]:
    """What the flags, the settings and the manual say of an option, and an integer's bounds."""
    return {"help": text, "bounds": bounds}


@dataclass(frozen=True)
class GameConfig:
    """The options of a match, checked when made.

    `deck` takes counts that replace the standard ones, and afterwards holds every card's count.
    The options after it are the house rules, which no observation shows.
    """

    num_players: int = field(default=4, metadata=_about("the seats", MIN_PLAYERS, MAX_PLAYERS))
    rounds: int = field(default=4, metadata=_about("rounds in a match", 1, MAX_ROUNDS))
    grunt: Literal["auto", "manual"] = field(
        default="auto", metadata=_about("auto or manual; a policy always grunts correctly")
    )
    reward: Literal["win", "points"] = field(
        default="win", metadata=_about("points: each round's points; win: the match")
    )
    max_turns: int = field(
        default=1000, metadata=_about("turns after which a round ends", 1, MAX_TURNS)
    )
    deck: Mapping[Any, int] | None = field(
        default=None, metadata=_about("card counts that replace the standard ones, as boar=0,10=6")
    )
    hand_size: int = field(
        default=7, metadata=_about("cards dealt to each player", 1, MAX_HAND_SIZE)
    )
    lucky_alone: Literal["match", "any"] = field(
        default="match",
        metadata=_about("match: a lucky pig laid alone takes the top's value; any: it names one"),
    )
    farmer_passes: bool = field(
        default=False,
        metadata=_about("a farmer may answer a farmer, and the next player then faces it"),
    )
    boar_pig: Literal["any", "match"] = field(
        default="any",
        metadata=_about("any: every pig may go with a boar; match: only one of the top's value"),
    )
    three_dung_score: int = field(
        default=THREE_DUNG_SCORE,
        metadata=_about(
            "what three dung heaps in one hand count together, from -30 to 45",
            THREE_DUNG_SCORE,
            MAX_DUNG * int(PENALTIES[DUNG]),
        ),
    )

    def __post_init__(self) -> None:
        for option in fields(self):
            name, value = option.name, getattr(self, option.name)
            if option.type is int:
                value = check_integer(name, value, *option.metadata["bounds"])
            elif option.type is bool:
                value = check_boolean(name, value)
            elif name != "deck":
                check_choice(name, value, get_args(option.type))
            object.__setattr__(self, name, value)
        object.__setattr__(self, "deck", _read_deck({} if self.deck is None else self.deck))
        pigs = sum(self.card_counts[:NUM_VALUES])
        if pigs <= self.hand_size * self.num_players:  # a pig must be left to turn up
            raise InputError(
                f"deck has {pigs} numbered pigs, and {self.num_players} players need more than "
                f"{self.hand_size * self.num_players} for hands of {self.hand_size}"
            )
        if self.hand_size <= (heaps := self.card_counts[DUNG]):
            raise InputError(
                f"hand_size must exceed the deck's number of dung heaps, {heaps}, or a hand could "
                f"start as all dung; for hands of {self.hand_size}, give a deck with fewer"
            )

    @property
    def house_rules(self) -> dict[str, Any]:
        """Those of the house rules that differ from the standard game, by name."""
        values = {name: getattr(self, name) for name in HOUSE_RULES}
        return {name: value for name, value in values.items() if value != getattr(GameConfig, name)}

    @property
    def card_counts(self) -> tuple[int, ...]:
        """The copies of each card, in the order of `CARDS`."""
        assert self.deck is not None
        return tuple(self.deck.values())

    def forfeit_reward(self, rounds_scored: int) -> float:
        """What an illegal move costs the offender: never less than playing on could."""
        if self.reward == "win":
            return -1.0
        whole_deck = int(PENALTIES @ self.card_counts)
        return -whole_deck / POINTS_PER_REWARD * (self.rounds - rounds_scored)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, which `GameConfig(**data)` reads back. It omits default house rules."""
        changes = zip(CARDS, self.card_counts, STANDARD_DECK, strict=True)
        deck = {str(card): count for card, count, standard in changes if count != standard}
        options = {name: getattr(self, name) for name in _ALWAYS_WRITTEN}
        return options | {"deck": deck} | self.house_rules


OPTIONS = tuple(option.name for option in fields(GameConfig))
_ALWAYS_WRITTEN = OPTIONS[: OPTIONS.index("hand_size")]
HOUSE_RULES = OPTIONS[len(_ALWAYS_WRITTEN) :]

# Small enough to solve exactly.
MINI_GAME = GameConfig(
    num_players=2,
    rounds=1,
    max_turns=4,
    hand_size=3,
    deck=dict.fromkeys(CARDS, 0) | {1: 3, 2: 3, 3: 2, "boar": 1, "dung": 1},
)


def make_config(config: GameConfig | None, options: Mapping[str, Any]) -> GameConfig:
    """The options that a caller gave as a `GameConfig`, as keywords, or as both."""
    check_keys("game option", options, OPTIONS)
    if config is None:
        return GameConfig(**options)
    # A spec's JSON holds a config as a dict.
    if isinstance(config, dict) and set(_ALWAYS_WRITTEN) <= set(config) <= set(OPTIONS):
        config = GameConfig(**config)
    if not isinstance(config, GameConfig):
        raise InputError(f"config must be a GameConfig, not {shown(config)}")
    return replace(config, **options) if options else config
