"""The one parser. It reads words as a `Phrase`, and then finds the moves that this can mean."""

import contextlib
import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from zwijn_env._cards import NUM_VALUES, Card
from zwijn_env._checks import InputError, shown, suggest
from zwijn_env._config import MAX_PLAYERS, GameConfig, make_config
from zwijn_env._core.moves import NUM_ACTIONS, Kind, Move, decode, name_seat, spoken_sum, to_words
from zwijn_env._core.rules import MOST_GRUNTS
from zwijn_env._view import View, check_names, view_with_mask
from zwijn_env.notation._writing import name_move, why_illegal

_VALUES = range(1, NUM_VALUES + 1)
_ID_BY_WORDS = {to_words(action): action for action in range(NUM_ACTIONS)}
_MAX_LENGTH = 200
_EXAMPLES = "7, 3 5, 8-5=3, boar 9, farmer, dung 4 or draw"

_NUMBERS = (
    "one two three four five six seven eight nine ten",
    "één twee drie vier vijf zes zeven acht negen tien",
)
_SYNONYMS = {
    "farmer": "boer camille",
    "boar": "everzwijn ever stijn",
    "lucky": "gelukszwijntje gelukszwijn geluk joker",
    "dung": "mesthoop mest",
    "draw": "d drew passed take pak pakken trek trekken",
    "grunt": "oink knor",
    "twice": "tweemaal",
    "+": "plus",
    "-": "minus min \N{MINUS SIGN} \N{EN DASH}",
    "=": "is equals makes make",
    "as": "als",
    "under": "onder",
    "on": "op over onto",
    "to": "naar aan",
    "top": "",
}
_MEANINGS = (
    {word: meaning for meaning, words in _SYNONYMS.items() for word in (meaning, *words.split())}
    | {word: str(n) for words in _NUMBERS for n, word in enumerate(words.split(), start=1)}
    | {"een": "1"}
)
_FILLERS = (
    *("a", "an", "the", "and", "with", "pig", "pigs", "card", "cards", "heap", "seat", "player"),
    *("lay", "play", "match", "pair", "answer", "i", "give", "then", "put", "alone"),
    *("laid", "played", "matched", "answered"),
    *("de", "het", "en", "met", "zwijntje", "zwijntjes", "kaart", "kaarten"),
    *("ik", "leg", "speel", "geef"),
)
_SPECIALS = ("farmer", "boar", "dung", "draw")
_WORTH_SUGGESTING = (
    *_SPECIALS,
    "lucky",
    "boer",
    "everzwijn",
    "gelukszwijntje",
    "mesthoop",
    "grunt",
)
_TWO_WORD_NAMES = re.compile(r"\b(boer|everzwijn|farmer|boar)\s+(camille|stijn)\b")
_ARTICLE = re.compile(r"\been\s+(?=\d|boer|ever|geluk|mest|zwijn|kaart|joker)")
# Not within a name such as runs/manual-grunt.
_GRUNT = re.compile(
    r"(?<![\w/-])(?:grunt(?:ed)?|oink|knor)(?![\w/-])(\s+(?:once|twice|tweemaal)\b)?"
)
_SILENCE = re.compile(r"\b(?:stay(?:ed)?\s+silent|no\s+grunt)\b")
_PENALTY = re.compile(r"\band drew \d+ cards? for it\b")
# What lists and stories add to a move: anything in brackets, a pair's sum, and when it was.
_REMARK = re.compile(r"\([^)]*\)|^earlier round:")
_TOLD_SUM = re.compile(r"(under (?:lucky as )?\d+): ?\d+ ?[+-] ?\d+ ?= ?\d+")
_HANDED = re.compile(r"\blaid (.+?) and handed (.+) a dung heap")
_NAME_AFTER_PIG = re.compile(r"(dung with (?:lucky as )?\d+) to (?!(?:seat|player) |[+\d])[^,]+")


class Pig(NamedTuple):
    """A numbered pig, or a lucky one, whose value may be left open."""

    value: int | None
    lucky: bool = False


_ANY_LUCKY = Pig(None, lucky=True)


@dataclass
class Phrase:
    """What the words say."""

    special: str | None = None
    """One of farmer, boar, dung and draw."""
    pigs: list[Pig] = field(default_factory=list)
    signs: list[str] = field(default_factory=list)
    """The +, - and = of a sum, in their order."""
    upper: Pig | None = None
    """The pig that is to end up on top."""
    in_order: bool = False
    """Whether the pigs were named as one under the other."""
    victim: int | None = None
    """How many seats further on a dung heap goes."""


def check_length(text: str) -> None:
    if len(text) > _MAX_LENGTH:
        raise InputError(f"that is longer than {_MAX_LENGTH} characters")


def _tidy(text: object) -> str:
    """In lower case, with single spaces."""
    if not isinstance(text, str):
        raise InputError(f"a move must be text, as '3 under 5', not {shown(text)}")
    text = " ".join(text.split(maxsplit=_MAX_LENGTH))
    check_length(text)
    return text.lower()


def take_grunts(line: str) -> tuple[str, int | None]:
    """The line without its grunts, and how many there were: 0 for silence, None if unsaid."""
    line, silences = _SILENCE.subn(" ", _PENALTY.sub(" ", line.lower()))
    grunts = sum(1 if more.strip() in ("", "once") else 2 for more in _GRUNT.findall(line))
    if grunts > MOST_GRUNTS:
        raise InputError("nobody grunts more than twice")
    if grunts and silences:
        raise InputError("either grunt or stay silent, not both")
    return _GRUNT.sub(" ", line).strip(" ,.;!"), grunts if grunts or silences else None


def _number_victim(text: str, names: Sequence[str]) -> str:
    """Tidy text with an opponent's name as "to +2", for the one who sits two seats further on."""
    text = _HANDED.sub(r"dung with \1 to \2", text)
    places = {" ".join(name.lower().split()): place for place, name in enumerate(names) if place}

    def number(found: re.Match[str]) -> str:
        to, name = found.groups()
        is_word = name.isdecimal() or name in _MEANINGS or name in _FILLERS
        return f"to +{places[name]}" if to or not is_word else name  # a run may be called "1"

    if places:
        known = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
        text = re.sub(rf"(\b(?:to|naar|aan) )?(?<!\S)({known})(?![^\s,.])", number, text)
    else:  # the pig is the size of the victim's hand, which often tells who that is
        text = _NAME_AFTER_PIG.sub(r"\1", text)
    if re.search(r"\b(to|naar|aan) (?!(seat|player)\b)[^\W\d]", text):
        raise InputError(f"a dung heap goes to {' or '.join(names[1:]) or 'a seat, by its number'}")
    return text


def _split_words(text: str) -> list[str]:
    """The meanings of the words: numbers in digits, and the keys of `_SYNONYMS`."""
    check_length(text)
    text = _TOLD_SUM.sub(r"\1", _REMARK.sub(" ", text.lower()))
    text = _ARTICLE.sub("", _TWO_WORD_NAMES.sub(r"\1", text))
    words = []
    for word in re.findall(r"[0-9]+|[^\W\d_]+|[^\s,.;:!&'\"`\[\]]", text):
        if word.isascii() and word.isdecimal():
            words.append(str(int(word)))
        elif word in _MEANINGS:
            words.append(_MEANINGS[word])
        elif word not in _FILLERS:
            nearest = difflib.get_close_matches(word, _WORTH_SUGGESTING, n=1, cutoff=0.7)
            advice = f"; did you mean {nearest[0]!r}?" if nearest else ""
            raise InputError(f"{shown(word)} is not a card{advice}")
    return words


def read_cards(text: str) -> list[Card]:
    """Cards from "3,5,9,boar" or "3 5 everzwijn"."""
    cards: list[Card] = []
    for part in re.split("[,;]", text):
        if part.strip() and not _split_words(part):
            raise InputError(f"{shown(part.strip())} is not a card")
        for word in _split_words(part):
            if word not in ("farmer", "boar", "lucky", "dung") and not word.isdecimal():
                raise InputError(f"{shown(word)} is not a card")
            cards.append(_value(word) if word.isdecimal() else word)  # type: ignore[arg-type]
    return cards


def read_top(text: str) -> Pig | None:
    """The pig of "8" or "lucky as 8". None if the text is anything else."""
    try:
        phrase = _read_phrase(text)
    except InputError:
        return None
    values = [pig.value for pig in phrase.pigs if pig.value]
    if phrase.special or phrase.signs or len(values) != 1:
        return None
    return Pig(values[0], any(pig.lucky for pig in phrase.pigs))


def names_a_move(text: str) -> bool:
    """Whether the text is in the words of a move, legal or not."""
    try:
        words, grunts = take_grunts(_number_victim(_tidy(text), ()))
        phrase = _read_phrase(words)
    except InputError:
        return False
    return grunts is not None or bool(phrase.special or phrase.pigs)


def _read_phrase(text: str) -> Phrase:
    if re.search(r"\bpass?\b", text.lower()):  # it can mean either
        raise InputError("say `draw`, or `boar` to pass a boar on")
    phrase, words = Phrase(), _split_words(text)
    while words:
        word = words.pop(0)
        if word in _SPECIALS:
            if phrase.special:
                raise InputError(f"a turn is one move, not both {phrase.special} and {word}")
            phrase.special = word
        elif word.isdecimal() and phrase.special == "draw":
            continue  # the table decides how many
        elif word.isdecimal() or word == "lucky":
            phrase.pigs.append(_read_pig(word, words))
        elif word in ("+", "-", "="):
            phrase.signs.append(word)
        elif word == "to":
            phrase.victim = _read_victim(words)
        elif word == "under" and phrase.pigs and words[:1] and _is_pig(words[0]):
            phrase.upper = _read_pig(words.pop(0), words)
            phrase.pigs.append(phrase.upper)
            phrase.in_order = True
        elif word == "on" and phrase.pigs and words[:1]:
            phrase.upper = phrase.pigs[-1]
            if words[0] == "top":
                words.pop(0)
                if len(phrase.pigs) > 2 + ("=" in phrase.signs):  # named again, as "3 5, 5 on top"
                    phrase.pigs.pop()
        else:
            raise InputError(f"{word!r} does not fit there; type a move such as {_EXAMPLES}")
    return phrase


def _is_pig(word: str) -> bool:
    return word.isdecimal() or word == "lucky"


def _value(word: str) -> int:
    if not 1 <= int(word) <= NUM_VALUES:
        raise InputError(f"pigs go from 1 to {NUM_VALUES}, so there is no {shown(int(word))}")
    return int(word)


def _read_pig(word: str, rest: list[str]) -> Pig:
    if word != "lucky":
        return Pig(_value(word))
    if rest[:1] == ["as"] and rest[1:2] and rest[1].isdecimal():
        rest.pop(0)
        return Pig(_value(rest.pop(0)), lucky=True)
    return Pig(None, lucky=True)


def _read_victim(rest: list[str]) -> int:
    if rest[:1] == ["+"]:
        rest.pop(0)
    if not (rest and rest[0].isdecimal()):
        raise InputError("say who gets it, as 'dung to 1' for the next player")
    return int(rest.pop(0))


# From a phrase to moves, on a table or without one.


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
    if (named := _ID_BY_WORDS.get(_tidy(text), moves[0].action)) != moves[0].action:
        raise InputError(why_illegal(decode(named), view, config))
    if len(moves) > 1:
        listed = "; ".join(name_move(move, view, names) for move in moves)
        raise InputError(f"{shown(text)} fits {len(moves)} moves, so say which: {listed}")
    return moves[0].action


def from_words(words: str) -> int:
    """The id of a move that needs no table to be understood. `notation.parse` takes a table."""
    text = str(words)
    try:
        turn, grunts = take_grunts(_number_victim(_tidy(text), ()))
        phrase = _read_phrase(turn)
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
    named = _ID_BY_WORDS.get(text := _tidy(text))
    if exact := [move for move in view.legal_moves if move.action == named]:
        return exact

    # One line may hold a turn and its grunt. The table says which of the two is asked for.
    text, grunts = take_grunts(_number_victim(text, names))
    if grunts is not None:
        has_turn = _read_phrase(text) != Phrase()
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
            return _find(_read_phrase(text), view, config)
    return _find(_read_phrase(laid), view, config)


def narrow_moves(answer: str, options: Sequence[Move], names: Sequence[str]) -> list[Move]:
    """The options whose top card, or whose victim, the answer names."""
    words = _split_words(_number_victim(_tidy(answer), names))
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
        raise InputError(f"type a move such as {_EXAMPLES}")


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
