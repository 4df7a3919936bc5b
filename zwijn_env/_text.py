"""The table as text."""

from collections.abc import Mapping, Sequence

from zwijn_env._cards import Card
from zwijn_env._view import LatestMove, View
from zwijn_env.actions import Kind, spoken_sum

GRUNT_WORDS = ("stayed silent", "grunted once", "grunted twice")


def count_cards(count: int) -> str:
    return f"{count} card" if count == 1 else f"{count} cards"


def cut_middle(text: str, kept: int) -> str:
    """That many letters, from both ends: names of runs often differ only at the end."""
    return f"{text[: kept - kept // 2]}...{text[len(text) - kept // 2 :]}"


def drawn_for_grunt(latest: LatestMove) -> int:
    if latest.grunts is None:
        return 0
    # A draw that leaves few enough cards for a grunt took one card at most.
    return max(latest.drew - 1, 0) if latest.move.kind == Kind.DRAW else latest.drew


def tell_move(latest: LatestMove, seat: int, names: Sequence[str]) -> str:
    """What a seat did, as "laid 3 under 5: 3 + 5 = 8"."""
    move = latest.move
    pig = f"lucky as {move.value}" if move.lucky else str(move.value)
    victim = names[(seat + (move.target or 0)) % len(names)]
    penalty = drawn_for_grunt(latest)
    words = {
        Kind.DRAW: f"drew {count_cards(latest.drew - penalty)}" if latest.drew else "passed",
        Kind.MATCH: f"matched {pig}",
        Kind.PAIR: f"laid {move.under} under {pig}: {spoken_sum(move.action, latest.top_before)}",
        Kind.FARMER: "played a farmer",
        Kind.BOAR_ANSWER: "answered with a boar",
        Kind.BOAR: f"played a boar with {pig}",
        Kind.DUNG: f"laid {pig} and handed {victim} a dung heap",
    }[move.kind]
    if latest.grunts is not None:
        words += f", {GRUNT_WORDS[latest.grunts]}"
        if penalty:
            words += f" and drew {count_cards(penalty)} for it"
    return words


def tell_demand(view: View) -> str | None:
    """The farmer or boar that is waiting, if any."""
    if view.pending == "boar":
        return f"A boar is waiting: draw {view.boar_cards}, or answer with a boar."
    if view.pending == "farmer":
        return f"A farmer is waiting: lay one {view.top}, or draw."
    return None


def table_text(
    view: View, observer: int, hands: Mapping[int, Sequence[Card]], names: Sequence[str]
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
            lines.append(f"    {tell_move(latest, seat, names)}{when}")
    if view.grunt_due:
        lines.append("A grunt is due.")
    if demand := tell_demand(view):
        lines.append(demand)
    return "\n".join(lines)
