"""Games that one seat cannot tell from the real one."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from zwijn_env import layout
from zwijn_env._batch import BatchEnv
from zwijn_env._cards import BOAR, CARDS, DUNG, FARMER, NUM_VALUES, Card, cards_from_counts
from zwijn_env._checks import InputError
from zwijn_env._config import MAX_PLAYERS, GameConfig, make_config
from zwijn_env._core.games import fresh_seed
from zwijn_env._position import options_of
from zwijn_env._view import LatestMove, View


def redeal(
    position: Mapping[str, Any],
    seat: int,
    seed: int | None = None,
    config: GameConfig | None = None,
) -> dict[str, Any]:
    """The position with the cards that `seat` cannot see dealt anew, and new chance to come.

    That seat's observation stays the same. `config` is for a position without options.
    """
    game = BatchEnv(1, seed=0, config=config or options_of(position))
    game.reset(positions=[position])
    game.redeal(seat, [fresh_seed() if seed is None else seed])
    return game.get_position(0)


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
        "latest_moves": [move and _write_latest_move(move) for move in view.latest_moves],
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


def _write_latest_move(latest: LatestMove) -> dict[str, Any]:
    return {
        "action": latest.move.action,
        "top_before": latest.top_before,
        "top_after": latest.top_after,
        "drew": latest.drew,
        "grunts": latest.grunts,
        "this_round": latest.this_round,
    }
