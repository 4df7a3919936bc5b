"""Why a move is illegal. The mask has already decided that it is."""

from collections import Counter
from dataclasses import replace

from zwijn_env._cards import NUM_VALUES
from zwijn_env._config import GameConfig
from zwijn_env._view import View
from zwijn_env.actions import Kind, Move, spoken_sum
from zwijn_env.notation._writing import name_answers


def why_illegal(move: Move, view: View, config: GameConfig) -> str:
    """Why the seat to move, whose view this is, may not make an illegal move."""
    return (
        _wrong_moment(move, view, config)
        or _wrong_value(move, view, config)
        or _missing_cards(move, view)
        or "the mask forbids it; if the game has house rules, give its options as config"
    )


def _wrong_moment(move: Move, view: View, config: GameConfig) -> str | None:
    if view.grunt_due:
        return "a grunt is due first"
    if move.kind == Kind.GRUNT:
        return "no grunt is due"
    if view.pending == "boar" and move.kind != Kind.BOAR_ANSWER:
        return f"a boar is waiting: answer with a boar alone, or draw {view.boar_cards}"
    passes_it_on = config.farmer_passes and move.kind == Kind.FARMER
    if view.pending == "farmer" and move.kind != Kind.MATCH and not passes_it_on:
        return f"a farmer is waiting: {name_answers(view, config)}"
    if view.pending != "boar" and move.kind == Kind.BOAR_ANSWER:
        return "no boar is waiting, and a boar of your own needs a pig with it"
    return None


def _wrong_value(move: Move, view: View, config: GameConfig) -> str | None:
    top, seats = view.top, len(view.hand_sizes)
    if move.kind == Kind.MATCH and move.value != top:
        if not (move.lucky and config.lucky_alone == "any"):
            return f"{move.value} does not match the top, which is {top}"
        if view.pending:
            return f"a lucky pig that answers a farmer must match the top, which is {top}"
    if move.kind == Kind.BOAR and move.value != top and config.boar_pig == "match":
        return f"a boar's pig must match the top, which is {top}"
    if move.kind == Kind.PAIR and move.value and spoken_sum(move.action, top) is None:
        if not isinstance(move.under, int):
            return f"no value from 1 to {NUM_VALUES} makes {top} with {move.value}"
        low, high = sorted((move.under, move.value))
        return f"{low} and {high} make {low + high} or {high - low}, and the top is {top}"
    if move.target and move.target >= seats:
        return f"a table of {seats} has no opponent {move.target} seats further on"
    if move.target and (size := view.hand_sizes[move.target]) > NUM_VALUES:
        return f"that player holds {size} cards, and no pig is worth more than {NUM_VALUES}"
    return None


def _missing_cards(move: Move, view: View) -> str | None:
    if move.target:
        move = replace(move, value=view.hand_sizes[move.target])
    missing = Counter(move.cards) - Counter(view.hand)
    lacks = (f"no {'second ' if card in view.hand else ''}{card}" for card in missing)
    return f"the hand holds {' and '.join(lacks)}" if missing else None
