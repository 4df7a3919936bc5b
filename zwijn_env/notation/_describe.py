"""All of an observation, as text."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from zwijn_env import layout
from zwijn_env._cards import MAX_DUNG, NUM_VALUES
from zwijn_env._checks import InputError
from zwijn_env._config import THREE_DUNG_SCORE, GameConfig, make_config
from zwijn_env._core.state import FRESH
from zwijn_env._view import View, view_with_mask
from zwijn_env.notation._rules import format_grunting, format_house_rules, list_copies
from zwijn_env.notation._writing import (
    count_cards,
    format_move,
    name_answers,
    name_move,
    name_pig,
    name_seat,
)


def describe(observation: Mapping[str, Any], config: GameConfig | None = None) -> str:
    """All that the seat knows, and its legal moves. Of `config` it reads the house rules alone."""
    if isinstance(observation, View):
        raise InputError("a View holds only a part of an observation; give PettingZoo's dict")
    view, config = view_with_mask(observation), make_config(config, {})

    def read(name: str) -> list[int]:
        return list(layout.read(observation["observation"], name).tolist())

    (penalty,) = read("hand_penalty")
    if view.hand.count("dung") == MAX_DUNG:  # the observation counts them as the standard game does
        penalty += config.three_dung_score - THREE_DUNG_SCORE
    lines = [
        f"Round {view.round + 1} of {view.rounds}, begun by {name_seat(read('starter').index(1))}. "
        f"Turns taken: {read('turn')[0]} of at most {read('max_turns')[0]}. "
        f"Passes in a row: {read('passes')[0]}.",
        format_house_rules(config) or "House rules: none.",
        format_grunting(manual=bool(read("manual_grunt")[0])),
        "",
        "The seats, in the order of play. The lowest score wins.",
        *_format_seats(view, read("drew_on")),
        "",
        f"Piles: draw {view.draw_pile}, discard {view.discard_pile}, "
        f"farmers and boars {view.specials_pile}",
        f"Laid since the last shuffle: {list_copies(read('laid'))}",
        f"Unseen, in the draw pile or another hand: {list_copies(read('unseen'))}",
        f"Top: {name_pig(view.top, view.top_is_lucky)}",
        f"Your hand: {' '.join(map(str, view.hand)) or 'empty'} (penalty points: {penalty})",
        "",
        *_format_what_is_next(view, config),
    ]
    return "\n".join(lines)


def _format_seats(view: View, drew_on: Sequence[int]) -> Iterator[str]:
    names = [name_seat(place) for place in range(len(view.hand_sizes))]
    for place, name in enumerate(names):
        dung = f" ({heaps} known to be dung)" if (heaps := view.known_dung[place]) else ""
        yield f"  {name}: score {view.scores[place]}, {count_cards(view.hand_sizes[place])}{dung}"
        if latest := view.latest_moves[place]:
            tops = f"top {latest.top_before}, then {latest.top_after}"
            when = "" if latest.this_round else ", in an earlier round"
            yield f"    latest turn: {format_move(latest, place, names)} ({tops}{when})"
        for top in view.drew_on[place]:
            strength = drew_on[place * NUM_VALUES + top - 1]
            since = count_cards(FRESH - strength) + " or more" * (strength == 1)
            yield f"    drew on a top of {top}, and has drawn {since} since"


def _format_what_is_next(view: View, config: GameConfig) -> Iterator[str]:
    if view.to_move is None:
        yield "The match is over."
        return
    if view.pending:  # a grunt comes first, and then the next seat faces it
        victim = name_seat((view.to_move + view.grunt_due) % len(view.hand_sizes))
        yield f"A {view.pending} is waiting for {victim}: {name_answers(view, config)}."
    yield f"{'A grunt is due from' if view.grunt_due else 'To move:'} {name_seat(view.to_move)}."
    yield "Your legal moves:" if view.legal_moves else "You have no move now."
    yield from (f"  {name_move(move, view)}" for move in view.legal_moves)
