"""A whole game in words: the rules in force, all of an observation, and the table."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from zwijn_env import layout
from zwijn_env._cards import CARDS, DUNG, MAX_DUNG, NUM_VALUES, Card
from zwijn_env._checks import InputError
from zwijn_env._config import THREE_DUNG_SCORE, GameConfig, make_config
from zwijn_env._core.moves import name_pig, name_seat
from zwijn_env._core.state import FRESH
from zwijn_env._view import View, view_with_mask
from zwijn_env.notation._writing import (
    count_cards,
    format_demand,
    format_move,
    name_answers,
    name_move,
)

_WIDTH = 96
_HOUSE_RULES = {
    "hand_size": "hands of {}",
    "lucky_alone": "a lucky pig alone takes any value",
    "farmer_passes": "a farmer may answer a farmer",
    "boar_pig": "a boar's pig must match the top",
    "three_dung_score": "three dung heaps count {}",
}


def format_house_rules(config: GameConfig) -> str | None:
    """One line on what differs from the standard game, and no observation shows."""
    changes = [_HOUSE_RULES[name].format(value) for name, value in config.house_rules.items()]
    return f"House rules: {'; '.join(changes)}." if changes else None


def _list_copies(counts: Iterable[int]) -> str:
    """From the copies of each card, as "[1] x6, [boar] x2"."""
    return ", ".join(f"[{card}] x{n}" for card, n in zip(CARDS, counts, strict=True) if n) or "none"


def format_grunting(manual: bool) -> str:
    if manual:
        return (
            "If your turn leaves you one card, grunt once; if two, grunt twice. A missing or "
            "wrong grunt costs two cards."
        )
    return "With one card left you grunt once, with two twice. Here that goes by itself."


def rules(config: GameConfig | None = None) -> str:
    """How to play under these options. Moves with a card that the deck lacks are left out."""
    config = make_config(config, {})
    lacking = {card for card, count in zip(CARDS, config.card_counts, strict=True) if not count}
    aim = (
        f"Everybody is dealt {count_cards(config.hand_size)}. Be the first to get rid of yours. "
        "What you still hold at the end of a round counts against you, and the fewest points "
        f"after {config.rounds} round{'s' * (config.rounds > 1)} win."
    )
    lines = [_wrap(aim), "", "On your turn, do one of these:"]
    lines += [_wrap(text, f"  {name:<8}") for name, text in _turns(config) if name not in lacking]
    if "lucky" not in lacking:
        lines.append("A lucky pig stands for any pig, wherever one is laid.")
    ending = (
        "A round ends when a player has no cards left, or only dung heaps; when all players in a "
        f"row find nothing to draw; or after turn {config.max_turns:,}. A pig counts its value, a "
        "dung heap 15, and any other card 10."
    )
    lines += ["", _wrap(format_grunting(config.grunt == "manual")), _wrap(ending)]
    if config.card_counts[DUNG] == MAX_DUNG:
        lines.append(f"All three dung heaps in one hand count {config.three_dung_score} together.")
    return "\n".join([*lines, _wrap(_list_copies(config.card_counts), "The deck: ")])


def _turns(config: GameConfig) -> Iterator[tuple[str, str]]:
    yield "match", "lay a pig with the value of the top."
    yield (
        "pair",
        "lay two pigs whose sum or difference is the top: 3 and 5 go on an 8, and on a 2. You "
        "choose which of them becomes the new top.",
    )
    if config.lucky_alone == "any":
        yield (
            "lucky",
            "lay it alone, and name any value as the new top. In answer to a farmer, it takes "
            "the value of the top.",
        )
    passing = " pass it on with a farmer of their own," * config.farmer_passes
    yield (
        "farmer",
        f"play it alone. The next player must lay one pig that matches the top,{passing} or draw "
        "a card.",
    )
    pig = "any pig, which becomes" if config.boar_pig == "any" else "a pig that matches"
    yield (
        "boar",
        f"play it with {pig} the top. The next player draws that many cards, or passes them on "
        "with a boar of their own, played alone.",
    )
    yield (
        "dung",
        "lay a pig whose value is the number of cards that an opponent holds. The pig becomes the "
        "top, and that opponent gets your dung heap.",
    )
    yield "draw", "take a card. This is always allowed, and ends your turn."


def _wrap(text: str, label: str = "") -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=label, subsequent_indent=" " * len(label))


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
        f"Laid since the last shuffle: {_list_copies(read('laid'))}",
        f"Unseen, in the draw pile or another hand: {_list_copies(read('unseen'))}",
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


def table_text(
    view: View,
    observer: int,
    hands: Mapping[int, Sequence[Card]],
    names: Sequence[str],
    config: GameConfig,
) -> str:
    """The table as `observer` sees it, with those `hands` open. Seats are by their numbers."""
    stage = "Match over" if view.to_move is None else f"Round {view.round + 1} of {view.rounds}"
    top = f"{view.top} (lucky pig)" if view.top_is_lucky else view.top
    lines = [
        f"{stage} | top {top} | draw pile {view.draw_pile}, discard pile {view.discard_pile}, "
        f"farmers and boars {view.specials_pile}"
    ]
    for seat, name in enumerate(names):
        place = (seat - observer) % len(names)
        row = f"{'>' if place == view.to_move else ' '} {name}  score {view.scores[place]:>3}  "
        row += count_cards(view.hand_sizes[place])
        if hands.get(seat):
            row += ": " + " ".join(map(str, hands[seat]))
        elif view.known_dung[place]:
            row += f" ({view.known_dung[place]} known to be dung)"
        lines.append(row)
        if latest := view.latest_moves[place]:
            when = "" if latest.this_round else " (in an earlier round)"
            lines.append(f"    {format_move(latest, seat, names)}{when}")
    if view.grunt_due:
        lines.append("A grunt is due.")
    lines += filter(None, [format_demand(view, config), format_house_rules(config)])
    return "\n".join(lines)
