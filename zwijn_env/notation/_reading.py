"""The one parser: which moves some words can mean, on a table or without one."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from zwijn_env._cards import NUM_VALUES
from zwijn_env._checks import InputError, shown, suggest
from zwijn_env._config import MAX_PLAYERS, GameConfig, make_config
from zwijn_env._view import View, check_names, view_with_mask
from zwijn_env.actions import NUM_ACTIONS, Kind, Move, decode, spoken_sum
from zwijn_env.notation._phrases import (
    EXAMPLES,
    Phrase,
    Pig,
    number_victim,
    read_phrase,
    split_words,
    take_grunts,
    tidy,
)
from zwijn_env.notation._reasons import why_illegal
from zwijn_env.notation._writing import name_action, name_move, name_seat

_VALUES = range(1, NUM_VALUES + 1)
_ANY_LUCKY = Pig(None, lucky=True)
_ID_BY_WORDS = {name_action(decode(action)): action for action in range(NUM_ACTIONS)}


def parse(
    text: str,
    observation: Mapping[str, Any] | View,
    config: GameConfig | None = None,
    names: Sequence[str] = (),
) -> int:
    """The id of the one legal move that the text means. `names` start with the observer's.

    An `InputError` says why no move fits, or lists the moves if several do.
    """
    view, config = view_with_mask(observation), make_config(config, {})
    check_names(names, view)
    moves = find_moves(text, view, config, names)
    # An action's own words never give another id, not even where a person might mean one.
    if (named := _ID_BY_WORDS.get(tidy(text), moves[0].action)) != moves[0].action:
        raise InputError(why_illegal(decode(named), view, config))
    if len(moves) > 1:
        listed = "; ".join(name_move(move, view, names) for move in moves)
        raise InputError(f"{shown(text)} fits {len(moves)} moves, so say which: {listed}")
    return moves[0].action


def parse_without_table(text: str) -> int:
    try:
        words, grunts = take_grunts(number_victim(tidy(text), ()))
        phrase = read_phrase(words)
    except InputError:
        hint = suggest(text, _ID_BY_WORDS)
        hint = hint if hint.endswith("?") else "write it as 'draw', 'match 7' or 'pair 3 under 5'"
        raise InputError(f"{shown(text)} is not a move; {hint}") from None
    if grunts is not None and phrase == Phrase():
        return Move(Kind.GRUNT, grunts=grunts).action
    actions = {move.action for move in _meanings(phrase, None)}
    if len(actions) > 1:
        raise InputError(
            f"{shown(text)} can mean several moves, such as {str(decode(min(actions)))!r}; say "
            "which, or give notation.parse the table"
        )
    return actions.pop()


def find_moves(text: str, view: View, config: GameConfig, names: Sequence[str] = ()) -> list[Move]:
    """The legal moves that the words fit. If there is none, an `InputError` says why."""
    if view.to_move is None:
        raise InputError("the match is over")
    if view.to_move:
        raise InputError(f"it is not your turn: {name_seat(view.to_move)} is to move")
    if not view.legal_moves:
        raise InputError("the mask allows no move")
    named = _ID_BY_WORDS.get(text := tidy(text))
    if exact := [move for move in view.legal_moves if move.action == named]:
        return exact

    # One line may hold a turn and its grunt. The table says which of the two is asked for.
    text, grunts = take_grunts(number_victim(text, names))
    if grunts is not None:
        has_turn = read_phrase(text) != Phrase()
        if view.grunt_due or not has_turn:
            return _legal([Move(Kind.GRUNT, grunts=grunts)], view, config)
    if view.grunt_due:
        raise InputError("a grunt is due first: say 'grunt once', 'grunt twice' or 'stay silent'")

    if view.pending == "farmer":  # it asks to "lay one 8", and takes no pair
        text = re.sub(r"\bone (?=\d)", "", text)
    # "3 5 on 8" names the top, while "3 on 5" is a pair. The pair goes first.
    laid = re.sub(rf" (on|onto|op) (the |de )?{view.top}$", "", text)
    if laid != text:
        with contextlib.suppress(InputError):
            return _find(read_phrase(text), view, config)
    return _find(read_phrase(laid), view, config)


def narrow_moves(answer: str, options: Sequence[Move], names: Sequence[str]) -> list[Move]:
    """The options whose top card, or whose victim, the answer names."""
    words = split_words(number_victim(tidy(answer), names))
    match [word for word in words if word not in ("as", "on", "top", "+")]:
        case ["lucky"]:
            return [move for move in options if move.lucky]
        case ["lucky", value]:
            return [move for move in options if move.lucky and str(move.value) == value]
        case ["to", place]:
            return [move for move in options if str(move.target) == place]
        case [place] if len({move.target for move in options}) > 1:
            return [move for move in options if str(move.target) == place]
        case [value]:
            same = [move for move in options if str(move.value) == value]
            return [move for move in same if not move.lucky] or same
    return []


def _find(phrase: Phrase, view: View, config: GameConfig) -> list[Move]:
    remark = ""
    if phrase.signs and "=" not in phrase.signs and Pig(view.top) in phrase.pigs:
        remark = ". Name the two pigs that you lay, or the whole sum, as 8-5=3"
    elif phrase == Phrase("boar") and config.boar_pig == "match" and not view.pending:
        remark = ", and a boar's pig must match the top"
    return _legal(list(_meanings(phrase, view)), view, config, remark)


def _legal(meant: list[Move], view: View, config: GameConfig, remark: str = "") -> list[Move]:
    if legal := [move for move in view.legal_moves if move in meant]:
        return legal

    # Of several readings, the one that goes on this top has the most telling fault.
    def misfit(move: Move) -> bool:
        if move.kind == Kind.PAIR:
            return not spoken_sum(move.action, view.top)
        must_match = move.kind == Kind.MATCH or (move.kind, config.boar_pig) == (Kind.BOAR, "match")
        return must_match and move.value != view.top

    raise InputError(why_illegal(min(meant, key=misfit), view, config) + remark)


def _meanings(phrase: Phrase, view: View | None) -> Iterator[Move]:
    """At least one move, legal or not. The mask then decides, and so applies the house rules."""
    pigs = phrase.pigs
    if "=" in phrase.signs:
        if view is None:
            raise InputError("the top decides which pigs a sum lays; write it as '3 under 5'")
        pigs = _cards_of_sum(phrase, view.top)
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
        yield from (Move(Kind.MATCH, value, pigs[0].lucky) for value in _values(pigs[0]))
    elif len(pigs) == 2:
        yield from _pairs(pigs, phrase, view)
        if pigs[0] == _ANY_LUCKY and not (pigs[1].lucky or phrase.signs or phrase.upper):
            yield Move(Kind.MATCH, pigs[1].value, lucky=True)  # "lucky 8" for "lucky as 8"
    elif len(pigs) > 2:
        advice = "; write a whole sum as 8-5=3" if phrase.signs else ""
        raise InputError(f"at most two pigs go in a turn{advice}")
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
    if len(pigs) == 2 and _ANY_LUCKY in pigs and not all(pig.lucky for pig in pigs):
        return Pig(pigs[0].value or pigs[1].value, lucky=True)  # as "boar lucky 9"
    if len(pigs) > 1:
        raise InputError(f"{special} goes with one pig")
    return pigs[0] if pigs else None


def _values(pig: Pig) -> Sequence[int]:
    return _VALUES if pig.value is None else [pig.value]


def _boars(pig: Pig | None, view: View | None) -> Iterator[Move]:
    if pig:
        yield from (Move(Kind.BOAR, value, pig.lucky) for value in _values(pig))
    elif view is None or view.pending == "boar":
        yield Move(Kind.BOAR_ANSWER)
    else:
        own = [Move(Kind.BOAR, card) for card in view.hand if isinstance(card, int)]
        own += [Move(Kind.BOAR, value, lucky=True) for value in _VALUES if "lucky" in view.hand]
        yield from own or [Move(Kind.BOAR_ANSWER)]
        yield Move(Kind.BOAR, view.top)  # what is missing, where the pig must match


def _dung_heaps(pig: Pig | None, victim: int | None, view: View | None) -> Iterator[Move]:
    if view is None:
        if victim not in range(1, MAX_PLAYERS):
            raise InputError(f"say who gets the dung heap, from seat +1 to +{MAX_PLAYERS - 1}")
        yield Move(Kind.DUNG, lucky=bool(pig and pig.lucky), target=victim)
        return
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


def _pairs(pigs: list[Pig], phrase: Phrase, view: View | None) -> Iterator[Move]:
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
    right = [(under, m) for under, m in plain if view is None or spoken_sum(m.action, view.top)]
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
