"""A match told move by move. It reads one seat's views, so it knows no hidden card."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from zwijn_env import Card, View
from zwijn_env._internal import MOST_GRUNTS, format_move


def list_cards(cards: Iterable[Card]) -> str:
    return " ".join(map(str, cards))


def ends_round(before: View, after: View) -> bool:
    return after.to_move is None or after.round != before.round


def format_turn(before: View, after: View, names: Sequence[str]) -> str | None:
    """What the mover did, or None while its grunt is still due. `names` start with the observer."""
    if after.grunt_due:
        return None
    assert before.to_move is not None
    latest = after.latest_moves[before.to_move]
    assert latest is not None
    size = after.hand_sizes[before.to_move]
    if latest.grunts is None and 0 < size <= MOST_GRUNTS and not ends_round(before, after):
        latest = replace(latest, grunts=size)  # nobody was asked, so the rule grunts
    return f"{names[before.to_move]} {format_move(latest, before.to_move, names)}"


def format_scores(before: View, after: View, names: Sequence[str]) -> list[str]:
    """The end of a round, and of the match if that was its last."""
    width = max(map(len, names))
    lines = [f"Round {before.round + 1} is over. Penalty points:"] + [
        f"  {name:<{width}}  {new - old:>+4}  makes {new:>4}"
        for name, old, new in zip(names, before.scores, after.scores, strict=True)
    ]
    if after.to_move is None:
        best = min(after.scores)
        winners = [name for name, score in zip(names, after.scores, strict=True) if score == best]
        title = "Winner" if len(winners) == 1 else "Winners"
        lines.append(f"The match is over. {title}: {' and '.join(winners)}, with {best} points.")
    return lines
