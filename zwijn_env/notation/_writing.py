"""Moves in words: on a table, once made, and why one is illegal."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from zwijn_env._cards import NUM_VALUES
from zwijn_env._checks import as_scalar, is_integer, shown
from zwijn_env._config import GameConfig
from zwijn_env._core.moves import (
    NUM_ACTIONS,
    Kind,
    Move,
    decode,
    name_pig,
    name_seat,
    spoken_sum,
    to_words,
)
from zwijn_env._view import LatestMove, View, check_names, view_with_mask

_GRUNTS_MADE = ("stayed silent", "grunted once", "grunted twice")
_MOVES_LISTED = 8


def count_cards(count: int) -> str:
    return f"{count} card" if count == 1 else f"{count} cards"


def name_briefly(move: Move, top: int, names: Sequence[str]) -> str:
    """A move on that top, without remarks. `names` start with the mover's."""
    pig = name_pig(move.value, move.lucky)
    if move.kind == Kind.PAIR:
        return f"{move.under} under {pig}"
    if move.kind == Kind.MATCH and move.lucky and move.value != top:  # it matches nothing
        return pig
    if move.target and move.value:
        return f"dung with {pig} to {names[move.target] if names else name_seat(move.target)}"
    return to_words(move.action)


def name_move(
    action: int | Move, observation: Mapping[str, Any] | View, names: Sequence[str] = ()
) -> str:
    """A move on that table, as "3 under 5 (3 + 5 = 8)". `names` start with the observer's."""
    view = view_with_mask(observation)
    check_names(names, view)
    move = decode(action.action if isinstance(action, Move) else action)
    sizes = view.hand_sizes
    if move.target and move.target < len(sizes) and sizes[move.target] <= NUM_VALUES:
        move = replace(move, value=sizes[move.target])
    if move.kind == Kind.DRAW and view.boar_cards:
        return f"draw {count_cards(_owed_to_boar(view))}"
    words, spoken = name_briefly(move, view.top, names), spoken_sum(move.action, view.top)
    return f"{words} ({spoken})" if spoken else words


def _owed_to_boar(view: View) -> int:
    """No more than there is: every pile, but for the top card."""
    return min(view.boar_cards, view.draw_pile + view.discard_pile - 1 + view.specials_pile)


def drawn_for_grunt(latest: LatestMove) -> int:
    if latest.grunts is None:
        return 0
    # A draw that leaves few enough cards for a grunt took one card at most.
    return max(latest.drew - 1, 0) if latest.move.kind == Kind.DRAW else latest.drew


def format_move(latest: LatestMove, seat: int, names: Sequence[str]) -> str:
    """What a seat did, as "laid 3 under 5: 3 + 5 = 8"."""
    move = latest.move
    pig = name_pig(move.value, move.lucky)
    victim = names[(seat + (move.target or 0)) % len(names)]
    penalty = drawn_for_grunt(latest)
    words = {
        Kind.DRAW: f"drew {count_cards(latest.drew - penalty)}" if latest.drew else "passed",
        Kind.MATCH: f"{'matched' if move.value == latest.top_before else 'laid'} {pig}",
        Kind.PAIR: f"laid {move.under} under {pig}: {spoken_sum(move.action, latest.top_before)}",
        Kind.FARMER: "played a farmer",
        Kind.BOAR_ANSWER: "answered with a boar",
        Kind.BOAR: f"played a boar with {pig}",
        Kind.DUNG: f"laid {pig} and handed {victim} a dung heap",
    }[move.kind]
    if latest.grunts is not None:
        words += f", {_GRUNTS_MADE[latest.grunts]}"
        if penalty:
            words += f" and drew {count_cards(penalty)} for it"
    return words


def name_answers(view: View, config: GameConfig) -> str:
    """The ways to deal with the farmer or boar that is waiting."""
    if view.pending == "boar":
        return f"draw {_owed_to_boar(view)}, or answer with a boar"
    return f"lay one {view.top}{' or a farmer' * config.farmer_passes}, or draw"


def format_demand(view: View, config: GameConfig) -> str | None:
    """The farmer or boar that is waiting, if any."""
    return view.pending and f"A {view.pending} is waiting: {name_answers(view, config)}."


# Why a move is illegal. The mask has already decided that it is.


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
        return f"a boar is waiting: answer with a boar alone, or draw {_owed_to_boar(view)}"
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


def illegal_action_message(action: object, view: View, config: GameConfig) -> str:
    """The action, the cause, and what would be legal."""
    action = as_scalar(action)
    if not is_integer(action) or not 0 <= action < NUM_ACTIONS:
        cause = (
            f"action {shown(action)} is illegal: it must be an integer from 0 to {NUM_ACTIONS - 1}"
        )
    else:
        move = decode(action)
        cause = f"action {action} ({move}) is illegal: {why_illegal(move, view, config)}"
    listed = [f"{move.action} ({move})" for move in view.legal_moves[:_MOVES_LISTED]]
    if len(view.legal_moves) > _MOVES_LISTED:
        listed.append(f"and {len(view.legal_moves) - _MOVES_LISTED} more")
    return f"{cause}. Legal: {', '.join(listed) or 'nothing'}"
