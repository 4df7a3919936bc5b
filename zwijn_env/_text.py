"""The table as text."""

from collections.abc import Mapping, Sequence

from zwijn_env._cards import Card
from zwijn_env._config import GameConfig, make_config
from zwijn_env._view import View
from zwijn_env.notation._rules import format_house_rules
from zwijn_env.notation._writing import count_cards, format_demand, format_move


def cut_middle(text: str, kept: int) -> str:
    """That many letters, from both ends: names of runs often differ only at the end."""
    return f"{text[: kept - kept // 2]}...{text[len(text) - kept // 2 :]}"


def table_text(
    view: View,
    observer: int,
    hands: Mapping[int, Sequence[Card]],
    names: Sequence[str],
    config: GameConfig | None = None,
) -> str:
    """The table as `observer` sees it, with those `hands` open. Seats are by their numbers."""
    config = make_config(config, {})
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
