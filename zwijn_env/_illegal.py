"""Words for why an action is illegal. The mask has already decided that it is."""

from collections import Counter
from dataclasses import replace

from zwijn_env._cards import NUM_VALUES
from zwijn_env._checks import InputError, as_scalar, is_integer, shown
from zwijn_env._config import GameConfig
from zwijn_env._view import View
from zwijn_env.actions import NUM_ACTIONS, Kind, Move, decode, spoken_sum

_MOVES_LISTED = 8


class IllegalActionError(InputError):
    """An action that is masked, out of range or not an integer. Nothing was changed."""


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


def why_illegal(move: Move, view: View, config: GameConfig) -> str:
    """Why the seat to move, whose view this is, may not make an illegal move."""
    if view.grunt_due:
        return "a grunt is due first"
    if move.kind == Kind.GRUNT:
        return "no grunt is due"
    if view.pending == "boar" and move.kind != Kind.BOAR_ANSWER:
        return f"a boar is waiting: answer with a boar alone, or draw {view.boar_cards}"
    if view.pending == "farmer" and move.kind != Kind.MATCH:
        return f"a farmer is waiting: lay one {view.top}, or draw"
    if view.pending != "boar" and move.kind == Kind.BOAR_ANSWER:
        return "no boar is waiting, and a boar of your own needs a pig with it"
    if move.kind == Kind.MATCH and move.value != view.top:
        return f"{move.value} does not match the top, which is {view.top}"
    if move.kind == Kind.PAIR and spoken_sum(move.action, view.top) is None:
        return _wrong_sum(move, view.top)
    if move.target is not None:
        if move.target >= len(view.hand_sizes):
            return (
                f"a table of {len(view.hand_sizes)} has no opponent {move.target} seats further on"
            )
        size = view.hand_sizes[move.target]
        if size > NUM_VALUES:
            return f"that player holds {size} cards, and no pig is worth more than {NUM_VALUES}"
        move = replace(move, value=size)
    missing = Counter(move.cards) - Counter(view.hand)
    lacks = (f"no {'second ' if card in view.hand else ''}{card}" for card in missing)
    return f"the hand holds {' and '.join(lacks)}"


def _wrong_sum(move: Move, top: int) -> str:
    if not isinstance(move.under, int) or move.value is None:
        return f"no value from 1 to {NUM_VALUES} makes {top} with {move.value}"
    low, high = sorted((move.under, move.value))
    return f"{low} and {high} make {low + high} or {high - low}, and the top is {top}"
