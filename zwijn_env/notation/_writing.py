"""The one place where moves are put into words: by themselves, on a table, and once made."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from zwijn_env._cards import NUM_VALUES
from zwijn_env._config import GameConfig
from zwijn_env._view import LatestMove, View, check_names, view_with_mask
from zwijn_env.actions import Kind, Move, decode, spoken_sum

_GRUNTS = ("stay silent", "grunt once", "grunt twice")
_GRUNTS_MADE = ("stayed silent", "grunted once", "grunted twice")


def count_cards(count: int) -> str:
    return f"{count} card" if count == 1 else f"{count} cards"


def name_pig(value: int | None, lucky: bool) -> str:
    return f"lucky as {value}" if lucky else str(value)


def name_seat(place: int) -> str:
    return f"seat +{place}" if place else "you"


def name_action(move: Move) -> str:
    """Words that need no table, and that no other action has."""
    pig = name_pig(move.value, move.lucky)
    return {
        Kind.DRAW: "draw",
        Kind.MATCH: f"match {pig}",
        Kind.PAIR: f"pair {move.under} under {pig}",
        Kind.FARMER: "farmer",
        Kind.BOAR_ANSWER: "answer with a boar",
        Kind.BOAR: f"boar with {pig}",
        Kind.DUNG: f"dung to {name_seat(move.target or 0)}{' with lucky' * move.lucky}",
        Kind.GRUNT: _GRUNTS[move.grunts or 0],
    }[move.kind]


def name_briefly(move: Move, top: int, names: Sequence[str]) -> str:
    """A move on that top, without remarks. `names` start with the mover's."""
    pig = name_pig(move.value, move.lucky)
    if move.kind == Kind.PAIR:
        return f"{move.under} under {pig}"
    if move.kind == Kind.MATCH and move.lucky and move.value != top:  # it matches nothing
        return pig
    if move.target and move.value:
        return f"dung with {pig} to {names[move.target] if names else name_seat(move.target)}"
    return name_action(move)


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
        return f"draw {count_cards(view.boar_cards)}"
    words, spoken = name_briefly(move, view.top, names), spoken_sum(move.action, view.top)
    return f"{words} ({spoken})" if spoken else words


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
        return f"draw {view.boar_cards}, or answer with a boar"
    return f"lay one {view.top}{' or a farmer' * config.farmer_passes}, or draw"


def format_demand(view: View, config: GameConfig) -> str | None:
    """The farmer or boar that is waiting, if any."""
    return view.pending and f"A {view.pending} is waiting: {name_answers(view, config)}."
