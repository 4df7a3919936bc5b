"""Positions: a game record as plain JSON data, and back, with every check that the core omits."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from zwijn_env import layout
from zwijn_env._cards import (
    BOAR,
    CARDS,
    DUNG,
    FARMER,
    LUCKY,
    MAX_DECK,
    NUM_CARDS,
    NUM_VALUES,
    Card,
    card_index,
    cards_from_counts,
)
from zwijn_env._checks import (
    InputError,
    as_scalar,
    check_boolean,
    check_choice,
    check_integer,
    check_keys,
    check_seed,
    shown,
)
from zwijn_env._config import MAX_PLAYERS, MIN_PLAYERS, OPTIONS, GameConfig, make_config
from zwijn_env._core import kernels
from zwijn_env._core.games import Games, fresh_seed, new_records
from zwijn_env._core.layout import MAX_SCORE
from zwijn_env._core.moves import GRUNT, NO_ACTION
from zwijn_env._core.rules import FORGOTTEN_GRUNT_CARDS, MOST_GRUNTS
from zwijn_env._core.state import FRESH, NO_GRUNT, NOBODY, Array, Game, Pile, Seat
from zwijn_env._view import LatestMove, View

POSITION_FORMAT = 1

_PENDING = (None, "farmer", "boar")  # in the order of the core's numbers
_KEYS = (
    *("format", "hands", "top", "discard", "specials", "draw", "player", "pending", "boar_cards"),
    *("grunt_due", "round", "starter", "turn", "passes", "scores", "over"),
    *("known_dung", "drew_on", "latest_moves", "last_player", "generator", "game_options"),
)
_MOVE_KEYS = ("action", "top_before", "top_after", "drew", "grunts", "this_round")


def write_position(game: Game, config: GameConfig) -> dict[str, Any]:
    seats = game["seats"][: game["num_players"]]
    return {
        "format": POSITION_FORMAT,
        "game_options": config.to_dict(),
        "hands": [cards_from_counts(hand) for hand in seats["hand"]],
        "top": int(game["top"]),
        "discard": _pile_cards(game["discard"]),
        "specials": _pile_cards(game["specials"]),
        "draw": _pile_cards(game["draw"])[::-1],
        "player": int(game["player"]),
        "pending": _PENDING[game["pending"]],
        "boar_cards": int(game["boar_cards"]),
        "grunt_due": bool(game["grunt_due"]),
        **{key: int(game[key]) for key in ("round", "starter", "turn", "passes")},
        "scores": seats["score"].tolist(),
        "over": bool(game["over"]),
        "known_dung": seats["known_dung"].tolist(),
        "drew_on": seats["drew_on"].tolist(),
        "latest_moves": [_write_latest_move(latest) for latest in seats["latest"].tolist()],
        "last_player": None if game["last_player"] == NOBODY else int(game["last_player"]),
        # As text, since many JSON readers round integers this large.
        "generator": f"{int(game['seed']):016x}{int(game['reshuffle_generator']['state']):016x}",
    }


def _pile_cards(pile: Pile) -> list[Card]:
    return [CARDS[card] for card in pile["cards"][: pile["size"]].tolist()]


def _write_latest_move(fields: tuple[int, ...]) -> dict[str, Any] | None:
    move: dict[str, Any] = dict(zip(_MOVE_KEYS, fields, strict=True))
    if move["action"] == NO_ACTION:
        return None
    return move | {"grunts": None} if move["grunts"] == NO_GRUNT else move


def options_of(position: object) -> GameConfig:
    """The options that a position holds. Those that it lacks are the defaults that fit it."""
    given = position if isinstance(position, Mapping) else {}
    hands = given.get("hands")
    seats = len(hands) if isinstance(hands, list | tuple) else MIN_PLAYERS
    if not MIN_PLAYERS <= seats <= MAX_PLAYERS:
        raise InputError(f"a table has {MIN_PLAYERS} to {MAX_PLAYERS} hands, not {seats}")
    grunt_due = as_scalar(given.get("grunt_due")) is True
    stored = given.get("game_options", {})
    if not isinstance(stored, Mapping):
        raise InputError(f"game_options must be a dict of the game's options, not {shown(stored)}")
    fitting = {"num_players": seats, "grunt": "manual" if grunt_due else "auto"}
    return make_config(None, {**fitting, **stored})


def _check_rules(position: Mapping[str, Any], config: GameConfig) -> None:
    """Any reward will do, since it changes no move."""
    if "game_options" not in position or position["game_options"] == config.to_dict():
        return
    own = options_of(position)
    names = [n for n in OPTIONS if n != "reward" and getattr(own, n) != getattr(config, n)]
    if names:
        raise InputError(
            f"it was made with {_format_options(own, names)}, and this game has "
            f"{_format_options(config, names)}. Use its options, or remove its 'game_options'"
        )


def _format_options(config: GameConfig, names: list[str]) -> str:
    values = vars(config) | config.to_dict()  # which has only the deck's changes
    return ", ".join(f"{name}={values[name]!r}" for name in names)


def read_position(position: object, config: GameConfig, seed: int, *, reseed: bool) -> Array:
    """One checked game record. It is seeded by `seed` if `reseed`, or if it has no generator."""
    try:
        return _read_position(position, config, seed, reseed)
    except InputError as error:
        raise InputError(f"bad position: {error}") from None


def _read_position(position: object, config: GameConfig, seed: int, reseed: bool) -> Array:
    if not isinstance(position, Mapping):
        raise InputError(f"it must be a dict with 'hands' and 'top', not {shown(position)}")
    if position.get("format", POSITION_FORMAT) != POSITION_FORMAT:
        raise InputError(
            f"its format is {shown(position['format'])}, and this release reads {POSITION_FORMAT}"
        )
    check_keys("key", position, _KEYS)
    for key in ("hands", "top"):
        if key not in position:
            raise InputError(f"the key {key!r} is required")
    if check_boolean("over", position.get("over", False)):
        raise InputError("the match is finished ('over' is true), so it cannot go on")
    _check_rules(position, config)

    records = new_records(1, config)
    game = records[0]
    _read_hands(position, game)
    _read_progress(position, game, config)
    _read_demands(position, game, config)
    _read_memory(position, game)
    generator = _read_generator(position.get("generator"))
    if reseed or generator is None:
        game["seed"] = seed
        _read_piles(position, records)
    else:
        game["seed"] = generator[0]
        _read_piles(position, records)
        game["reshuffle_generator"]["state"] = generator[1]
    return records


def _list(name: str, value: object, length: int, each: str = "player") -> list[Any]:
    if not isinstance(value, list | tuple):
        raise InputError(f"{name} must be a list, not {shown(value)}")
    if len(value) != length:
        raise InputError(
            f"{name} must have {length} entries, one for each {each}, not {len(value)}"
        )
    return list(value)


def _cards(name: str, value: object) -> list[int]:
    if not isinstance(value, list | tuple):
        raise InputError(f"{name} must be a list of cards, not {shown(value)}")
    if len(value) > MAX_DECK:
        raise InputError(f"{name} has {len(value)} cards, more copies than any deck has")
    try:
        return [card_index(card) for card in value]
    except InputError as error:
        raise InputError(f"in {name}, {error}") from None


def _count(cards: list[int]) -> Array:
    return np.bincount(np.array(cards, np.int64), minlength=NUM_CARDS)


def _check_copies(counts: Array, deck: Array) -> None:
    for card in np.flatnonzero(counts > deck):
        raise InputError(
            f"it has {counts[card]} copies of the card {CARDS[card]!r}, "
            f"and the deck has {deck[card]}"
        )


def _read_hands(position: Mapping[str, Any], game: Game) -> None:
    for index, hand in enumerate(_list("hands", position["hands"], int(game["num_players"]))):
        cards = _cards(f"hands[{index}]", hand)
        if cards.count(DUNG) == len(cards):
            state = "all dung" if cards else "empty"
            raise InputError(f"hands[{index}] is {state}, which would have ended the round")
        counts = _count(cards)
        _check_copies(counts, game["deck"])
        game["seats"][index]["hand"] = counts
        game["seats"][index]["size"] = len(cards)


def _read_progress(position: Mapping[str, Any], game: Game, config: GameConfig) -> None:
    seats = config.num_players
    top = position["top"]
    top = int(top) if isinstance(top, str) and top.strip().isdecimal() else top  # as any card
    game["top"] = check_integer("top", top, 1, NUM_VALUES)
    for key, count in (
        ("player", seats),
        ("starter", seats),
        ("passes", seats),
        ("round", config.rounds),
        ("turn", config.max_turns),
    ):
        game[key] = check_integer(key, position.get(key, 0), 0, count - 1)
    for index, score in enumerate(_list("scores", position.get("scores", [0] * seats), seats)):
        game["seats"][index]["score"] = check_integer("a score", score, -MAX_SCORE, MAX_SCORE)


def _read_demands(position: Mapping[str, Any], game: Game, config: GameConfig) -> None:
    pending = position.get("pending")
    pending = pending.strip().lower() if isinstance(pending, str) else pending
    check_choice("pending", pending, _PENDING)
    game["pending"] = _PENDING.index(pending)
    if pending == "boar":
        wanted = position.get("boar_cards", game["top"])
        game["boar_cards"] = check_integer("boar_cards", wanted, 1, NUM_VALUES)
    elif check_integer("boar_cards", position.get("boar_cards", 0), 0, NUM_VALUES):
        raise InputError("boar_cards must be 0 unless a boar is pending")

    game["grunt_due"] = check_boolean("grunt_due", position.get("grunt_due", False))
    if game["grunt_due"]:
        size = game["seats"][game["player"]]["size"]
        if config.grunt != "manual":
            raise InputError("a grunt can be due only with grunt='manual'")
        if size > MOST_GRUNTS:
            raise InputError(f"a grunt is due with 1 or 2 cards, and the player holds {size}")


def _read_memory(position: Mapping[str, Any], game: Game) -> None:
    count = int(game["num_players"])
    known_dung = _list("known_dung", position.get("known_dung", [0] * count), count)
    drew_on = _list("drew_on", position.get("drew_on", [[0] * NUM_VALUES] * count), count)
    moves = _list("latest_moves", position.get("latest_moves", [None] * count), count)
    for index, seat in enumerate(game["seats"][:count]):
        heaps = seat["hand"][DUNG]
        name = f"known_dung[{index}], for a hand with {heaps} dung,"
        seat["known_dung"] = check_integer(name, known_dung[index], 0, heaps)
        strengths = _list(f"drew_on[{index}]", drew_on[index], NUM_VALUES, "top")
        seat["drew_on"] = [check_integer("drew_on's entry", x, 0, FRESH) for x in strengths]
        _read_latest_move(moves[index], seat, game["grunt_due"] and index == game["player"])
    last = position.get("last_player")
    game["last_player"] = (
        NOBODY if last is None else check_integer("last_player", last, 0, count - 1)
    )


def _read_latest_move(move: object, seat: Seat, must_grunt: bool) -> None:
    if move is None:
        seat["latest"] = (NO_ACTION, 0, 0, 0, NO_GRUNT, False)
        return
    if not isinstance(move, Mapping) or set(move) != set(_MOVE_KEYS):
        raise InputError(f"a latest move must be null, or have the keys {', '.join(_MOVE_KEYS)}")
    most_drawn = NUM_VALUES if must_grunt else NUM_VALUES + FORGOTTEN_GRUNT_CARDS
    grunts = move["grunts"]
    seat["latest"] = (
        check_integer("a latest move's action", move["action"], 0, GRUNT - 1),
        check_integer("top_before", move["top_before"], 1, NUM_VALUES),
        check_integer("top_after", move["top_after"], 1, NUM_VALUES),
        check_integer("drew", move["drew"], 0, most_drawn),
        NO_GRUNT if grunts is None else check_integer("grunts", grunts, 0, MOST_GRUNTS),
        check_boolean("this_round", move["this_round"]),
    )


def _read_generator(text: object) -> tuple[int, int] | None:
    """The match's seed, and the state of its reshuffles."""
    if text is None:
        return None
    if not isinstance(text, str) or len(text) != 32 or text.strip("0123456789abcdefABCDEF"):
        raise InputError(f"generator must be 32 hexadecimal digits, not {shown(text)}")
    return int(text[:16], 16), int(text[16:], 16)


def _read_piles(position: Mapping[str, Any], records: Array) -> None:
    game = records[0]
    top = int(game["top"])
    discard = _cards("discard", position.get("discard", [top]))
    specials = _cards("specials", position.get("specials", []))
    draw = _cards("draw", position.get("draw", []))
    for card in {FARMER, BOAR, DUNG}.intersection(discard):
        raise InputError(f"discard takes pigs and lucky pigs only, not {CARDS[card]!r}")
    for card in set(specials) - {FARMER, BOAR}:
        raise InputError(f"specials takes farmers and boars only, not {CARDS[card]!r}")
    if not discard or discard[-1] not in (top - 1, LUCKY):
        raise InputError(f"the last card of discard must be the top, {top}, or a lucky pig")

    named = _count(discard + specials + draw) + game["seats"]["hand"].sum(axis=0)
    _check_copies(named, game["deck"])
    game["laid"] = _count(discard + specials)
    kernels.seed_position(records, game["deck"] - named)
    for name, cards in (("discard", discard), ("specials", specials), ("draw", draw[::-1])):
        pile = game[name]
        pile["cards"][pile["size"] : pile["size"] + len(cards)] = cards
        pile["size"] += len(cards)


# Positions that one seat cannot tell from the real one.


def redeal(
    position: Mapping[str, Any],
    seat: int,
    seed: int | None = None,
    config: GameConfig | None = None,
) -> dict[str, Any]:
    """The position with the cards that `seat` cannot see dealt anew, and new chance to come.

    That seat's observation stays the same. `config` is for a position without options.
    """
    config = make_config(config or options_of(position), {})
    seat = check_integer("seat", seat, 0, config.num_players - 1)
    seed = fresh_seed() if seed is None else check_seed(seed)
    games = Games(1, config)
    games.records[:] = read_position(position, config, seed, reseed=True)
    games.redeal(np.array([seat], np.int64), np.array([seed], np.uint64))
    return write_position(games.records[0], config)


def rebuild(
    observation: Any, seed: int | None = None, config: GameConfig | None = None
) -> tuple[GameConfig, dict[str, Any]]:
    """From an observation: the options, and a random position in which seat 0 sees just that.

    The reward and the house rules are not observed. They are those of `config`, or the defaults.
    """
    config, position = sketch_position(observation, config)
    return config, redeal(position, 0, seed, config)


def sketch_position(
    observation: Any, config: GameConfig | None = None
) -> tuple[GameConfig, dict[str, Any]]:
    """Like `rebuild`, but the hidden cards lie in any way that fits."""
    view = View.of(observation)
    if view.to_move is None:
        raise InputError("the observation is of a finished match, which cannot be rebuilt")
    vector = observation["observation"] if isinstance(observation, Mapping) else observation
    seats = len(view.hand_sizes)

    def read(name: str) -> Any:
        return layout.read(vector, name)

    def write_move(latest: LatestMove) -> dict[str, Any]:
        facts = vars(latest) | {"action": latest.move.action}
        return {key: facts[key] for key in _MOVE_KEYS}

    laid, unseen = read("laid"), read("unseen")
    deck = read("hand") + laid + unseen
    deck[DUNG] += sum(view.known_dung[1:])
    observed = {
        "num_players": seats,
        "rounds": view.rounds,
        "grunt": "manual" if read("manual_grunt")[0] else "auto",
        "max_turns": read("max_turns")[0],
        "deck": dict(zip(CARDS, deck, strict=True)),
    }
    config = make_config(config, {})
    try:
        config = make_config(config, observed)
    except InputError as error:
        raise InputError(
            f"{error}. An observation does not show house rules: give the game's options as config"
        ) from None
    top_card: Card = "lucky" if view.top_is_lucky else view.top
    laid[CARDS.index(top_card)] -= 1
    hidden = cards_from_counts(unseen)
    if sum(view.hand_sizes[1:]) - sum(view.known_dung[1:]) + view.draw_pile != len(hidden):
        raise InputError("the observation's card counts do not add up")
    on_specials = np.isin(np.arange(len(CARDS)), (FARMER, BOAR))
    return config, {
        "hands": [list(view.hand), *fill_hands(view.hand_sizes[1:], view.known_dung[1:], hidden)],
        "top": view.top,
        "discard": [*cards_from_counts(laid * ~on_specials), top_card],
        "specials": cards_from_counts(laid * on_specials),
        "player": view.to_move,
        "pending": view.pending,
        "boar_cards": view.boar_cards,
        "grunt_due": view.grunt_due,
        "round": view.round,
        "starter": int(read("starter").argmax()),
        "turn": int(read("turn")[0]),
        "passes": int(read("passes")[0]),
        "scores": list(view.scores),
        "known_dung": list(view.known_dung),
        "drew_on": read("drew_on").reshape(MAX_PLAYERS, NUM_VALUES)[:seats].tolist(),
        "latest_moves": [latest and write_move(latest) for latest in view.latest_moves],
    }


def fill_hands(
    sizes: Sequence[int], known_dung: Sequence[int], unseen: list[Card]
) -> list[list[Card]]:
    """Any hands of these sizes. `unseen` has its dung last, so each first gets another card."""
    hands: list[list[Card]] = [["dung"] * heaps for heaps in known_dung]
    for hand in hands:
        hand += unseen[:1]
        unseen = unseen[1:]
    for hand, size in zip(hands, sizes, strict=True):
        missing = size - len(hand)
        hand += unseen[:missing]
        unseen = unseen[missing:]
    return hands
