"""Between words and moves: which legal moves a phrase can mean, and what a move is called."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from zwijn_agents._play.words import EXAMPLES, Phrase, Pig, read_phrase
from zwijn_env import InputError, View
from zwijn_env._internal import NUM_VALUES, count_cards, why_illegal
from zwijn_env.actions import Kind, Move, spoken_sum

_VALUES = range(1, NUM_VALUES + 1)


def name_move(move: Move, view: View, names: Sequence[str] = ()) -> str:
    """A legal move in words that `find_moves` reads back. `names` start with the mover's."""
    pig = f"lucky as {move.value}" if move.lucky else str(move.value)
    if move.kind == Kind.DRAW:
        return f"draw {count_cards(view.boar_cards)}" if view.boar_cards else "draw"
    if move.kind == Kind.PAIR:
        return f"{move.under} under {pig} ({spoken_sum(move.action, view.top)})"
    if move.target:
        victim = names[move.target] if names else f"seat +{move.target}"
        return f"dung with {pig} to {victim}"
    return str(move)


def find_moves(text: str, view: View, names: Sequence[str] = ()) -> list[Move]:
    """The legal moves that the words fit. If there is none, an `InputError` says why."""
    text = number_victim(text, names)
    # "3 5 on 8" names the top, while "3 on 5" is a pair. The pair goes first.
    laid = re.sub(rf" (on|onto|op) (the |de )?{view.top}$", "", text)
    if laid != text:
        with contextlib.suppress(InputError):
            return _find(read_phrase(text), view)
    return _find(read_phrase(laid), view)


def _find(phrase: Phrase, view: View) -> list[Move]:
    meant = list(_meanings(phrase, view))
    if phrase.pigs == [Pig(None, lucky=True), Pig(view.top)] and not phrase.signs:
        meant += [] if phrase.special or phrase.upper else [Move(Kind.MATCH, view.top, lucky=True)]
    if legal := [move for move in view.legal_moves if move in meant]:
        return legal
    # Of several readings, the one whose sum is right has the most telling fault.
    nearest = min(meant, key=lambda m: m.kind == Kind.PAIR and not spoken_sum(m.action, view.top))
    cause = why_illegal(nearest, view)
    if phrase.signs and "=" not in phrase.signs and Pig(view.top) in phrase.pigs:
        cause += ". Name the two pigs that you lay, or the whole sum, as 8-5=3"
    raise InputError(cause)


def number_victim(text: str, names: Sequence[str]) -> str:
    """The text with an opponent's name as "to 2", for the one who sits two seats further on."""
    text = " ".join(text.lower().split())
    for place in sorted(range(1, len(names)), key=lambda place: -len(names[place])):
        name = re.escape(" ".join(names[place].lower().split()))
        text = re.sub(rf"(?:\b(?:to|naar|aan) )?(?<!\S){name}(?![^\s,.])", f"to +{place}", text)
    if re.search(r"\b(to|naar|aan) (?!(seat|player)\b)[^\W\d]", text):
        raise InputError(f"a dung heap goes to {' or '.join(names[1:]) or 'a seat, by its number'}")
    return text


def _meanings(phrase: Phrase, view: View) -> Iterator[Move]:
    """At least one move, legal or not."""
    pigs = _cards_of_sum(phrase, view.top) if "=" in phrase.signs else phrase.pigs
    if phrase.victim is not None and phrase.special != "dung":
        raise InputError("only a dung heap goes to another player")
    if phrase.special == "draw":
        if pigs:
            raise InputError("a turn is either laying or drawing, not both")
        yield Move(Kind.DRAW)
    elif phrase.special == "farmer":
        if pigs:
            raise InputError("a farmer is played alone")
        yield Move(Kind.FARMER)
    elif phrase.special == "boar":
        yield from _boars(_one_pig(pigs, "a boar"), view)
    elif phrase.special == "dung":
        yield from _dung_heaps(_one_pig(pigs, "a dung heap"), phrase.victim, view)
    elif len(pigs) == 1 and not phrase.signs:
        yield Move(Kind.MATCH, pigs[0].value or view.top, pigs[0].lucky)
    elif len(pigs) == 2:
        yield from _pairs(pigs, phrase, view)
    elif len(pigs) > 2:
        raise InputError("at most two pigs go in a turn; write a whole sum as 8-5=3")
    else:
        raise InputError(f"type a move such as {EXAMPLES}")


def _cards_of_sum(phrase: Phrase, top: int) -> list[Pig]:
    """The two pigs of a whole sum that are not the top."""
    pigs, signs = list(phrase.pigs), list(phrase.signs)
    if len(pigs) != 3 or len(signs) != 2 or signs.count("=") != 1:
        raise InputError("write a whole sum as 3+5=8 or 8-5=3")
    if signs[0] == "=":
        pigs, signs = [*pigs[1:], pigs[0]], signs[::-1]
    sign = 1 if signs[0] == "+" else -1
    first, second, result = (_VALUES if pig.value is None else [pig.value] for pig in pigs)
    sums = [(a, b, a + sign * b) for a in first for b in second if a + sign * b in result]
    if not sums:
        if any(pig.value is None for pig in pigs):
            raise InputError(f"no value from 1 to {NUM_VALUES} makes that sum right")
        right = first[0] + sign * second[0]
        raise InputError(f"{first[0]} {signs[0]} {second[0]} is {right}, not {result[0]}")
    if len(sums) == 1:
        pigs = [pig._replace(value=value) for pig, value in zip(pigs, sums[0], strict=True)]
    if Pig(top) not in pigs:
        raise InputError(f"one number of the sum must be the top, which is {top}")
    pigs.remove(Pig(top))
    return pigs


def _one_pig(pigs: list[Pig], special: str) -> Pig | None:
    if len(pigs) == 2 and Pig(None, lucky=True) in pigs and not all(pig.lucky for pig in pigs):
        return Pig(pigs[0].value or pigs[1].value, lucky=True)  # as "boar lucky 9"
    if len(pigs) > 1:
        raise InputError(f"{special} goes with one pig")
    return pigs[0] if pigs else None


def _values(pig: Pig) -> Sequence[int]:
    return _VALUES if pig.value is None else [pig.value]


def _boars(pig: Pig | None, view: View) -> Iterator[Move]:
    if pig:
        yield from (Move(Kind.BOAR, value, pig.lucky) for value in _values(pig))
    elif view.pending == "boar":
        yield Move(Kind.BOAR_ANSWER)
    else:
        own = [Move(Kind.BOAR, card) for card in view.hand if isinstance(card, int)]
        own += [Move(Kind.BOAR, value, lucky=True) for value in _VALUES if "lucky" in view.hand]
        yield from own or [Move(Kind.BOAR_ANSWER)]


def _dung_heaps(pig: Pig | None, victim: int | None, view: View) -> Iterator[Move]:
    sizes = dict(enumerate(view.opponent_hand_sizes, start=1))
    if victim is not None:
        if victim not in sizes:
            raise InputError(f"no opponent sits {victim} seats further on")
        sizes = {victim: sizes[victim]}
    fitting = {place: size for place, size in sizes.items() if not pig or pig.value in (None, size)}
    if not fitting and pig and "dung" in view.hand and not view.pending:
        held = " or ".join(map(str, sorted(set(sizes.values()))))
        raise InputError(
            f"a dung heap's pig must be the number of cards that its victim holds: {held}, "
            f"not {pig.value}"
        )
    for place, size in (fitting or sizes).items():
        for lucky in [pig.lucky] if pig else [False, True]:
            yield Move(Kind.DUNG, size, lucky, target=place)


def _pairs(pigs: list[Pig], phrase: Phrase, view: View) -> Iterator[Move]:
    orders = [pigs] if phrase.in_order else [pigs, pigs[::-1]]
    if upper := phrase.upper:
        orders = [order for order in orders if _could_be(upper, order[1])]
        if not orders:
            raise InputError("the pig on top must be one of the two that you lay")
    # A lucky pig underneath has no value in its action, so the sum is checked as it was said.
    plain = [
        (under, Move(Kind.PAIR, value, over.lucky, below))
        for under, over in orders
        for below in _values(under)
        for value in _values(over)
    ]
    right = [(under, move) for under, move in plain if spoken_sum(move.action, view.top)]
    for under, move in right:
        yield replace(move, under="lucky") if under.lucky else move
    if not right and all(pig.value for pig in pigs):
        yield plain[0][1]
    elif not right:
        yield Move(Kind.PAIR, pigs[0].value or pigs[1].value, under="lucky")


def _could_be(named: Pig, pig: Pig) -> bool:
    if named.lucky:
        return pig.lucky and (None in (named.value, pig.value) or named.value == pig.value)
    return named.value == pig.value
