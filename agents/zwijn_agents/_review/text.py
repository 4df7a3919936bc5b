"""A review as text. Chances are in per cent, and their changes in points."""

from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

from zwijn_agents._text import format_columns, seat_names
from zwijn_env._internal import tell_house_rules

if TYPE_CHECKING:
    from zwijn_agents._review.review import Review, ReviewedMove

_NOTABLE_LUCK = 0.03
_LUCKY_MOVES = 3


def _points(share: float) -> str:
    return f"{round(100 * share, 1) + 0.0:+.1f}"  # the sum turns -0.0 into 0.0


def _tell_deal(luck: Sequence[float], names: Sequence[str]) -> str:
    return ", ".join(f"{name} {_points(own)}" for name, own in zip(names, luck, strict=True))


def _tell_draw(move: "ReviewedMove") -> str:
    own = move.luck[move.seat]
    return f"{'lucky' if own > 0 else 'unlucky'} draw, {_points(own)}"


def _remark(move: "ReviewedMove") -> str:
    remarks = []
    if move.best != move.action:
        remarks.append(f"{'MISTAKE. Better' if move.is_mistake else 'perhaps'}: {move.best_words}")
    if move.luck_from == "draw" and abs(move.luck[move.seat]) >= _NOTABLE_LUCK:
        remarks.append(_tell_draw(move))
    return "; ".join(remarks)


def tell_moves(review: "Review") -> str:
    names, luck = seat_names(review.record.players), review.first_deal_luck
    parts = [
        "Under each name is that player's chance of the match before the move, in per cent, by a\n"
        "judge who sees every hand. The loss is what the move cost in percentage points, going by\n"
        "what its player could see. `perhaps` marks a loss that is small, or may be noise. Luck\n"
        "is what the cards gave or took, also in percentage points.",
        tell_house_rules(review.record.config),
    ]
    for number, group in groupby(review.moves, key=lambda move: move.round):
        moves = list(group)
        rows = [
            [
                f"{move.number:>4}  {names[move.seat]}: {move.words}",
                *(f"{100 * chance:.0f}" for chance in move.win_chances),
                f"{100 * move.loss:.1f}" if move.best != move.action else "",
            ]
            for move in moves
        ]
        header, *lines = format_columns(["move", *names, "loss"], rows).splitlines()
        told = (
            f"{line:<{len(header)}}   {_remark(m)}" for line, m in zip(lines, moves, strict=True)
        )
        title = f"Round {number}. The luck of the deal: {_tell_deal(luck, names)}"
        parts.append("\n".join([title, header, *map(str.rstrip, told)]))
        luck = moves[-1].luck
    return "\n\n".join(filter(None, parts))


def _greatest_luck(review: "Review", names: Sequence[str]) -> list[str]:
    deals = [review.first_deal_luck, *(m.luck for m in review.moves if m.luck_from == "deal")]
    strokes = [
        (max(map(abs, luck)), f"  the deal of round {number}: {_tell_deal(luck, names)}")
        for number, luck in enumerate(deals, start=1)
    ] + [
        (abs(m.luck[m.seat]), f"  move {m.number}, {names[m.seat]}: {_tell_draw(m)}")
        for m in review.moves
        if m.luck_from == "draw"
    ]
    return [told for size, told in sorted(strokes)[::-1][:_LUCKY_MOVES] if size >= _NOTABLE_LUCK]


def tell_summary(review: "Review") -> str:
    record, names = review.record, seat_names(review.record.players)
    totals = zip(names, record.scores, review.final_chances, review.players, strict=True)
    rows = [
        [
            name,
            str(score),
            f"{end:.0%}",
            f"{100 * own.loss:.1f}",
            str(own.mistakes),
            _points(own.luck),
        ]
        for name, score, end, own in totals
    ]
    header = [
        "player",
        "score",
        "won" if record.over else "chance",
        "total loss",
        "mistakes",
        "luck",
    ]
    mistakes = [
        f"  move {m.number}, {names[m.seat]}: {m.words} cost {100 * m.loss:.1f} "
        f"± {100 * m.error:.1f} points. Better: {m.best_words}"
        for m in review.key_moves
    ]
    strokes = _greatest_luck(review, names)
    parts = [
        "" if record.over else "The match was left before its end.",
        format_columns(header, rows),
        "\n".join(
            ["The mistakes that mattered most:", *mistakes]
            if mistakes
            else ["No move was a clear mistake."]
        ),
        "\n".join(["The greatest luck:", *strokes]) if strokes else "",
    ]
    return "\n\n".join(filter(None, parts))
