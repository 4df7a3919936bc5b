"""Reading a move as a person says it, before any look at the table."""

import difflib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from zwijn_env._cards import NUM_VALUES, Card
from zwijn_env._checks import InputError, shown
from zwijn_env._core.rules import MOST_GRUNTS

_MAX_LENGTH = 200
EXAMPLES = "7, 3 5, 8-5=3, boar 9, farmer, dung 4 or draw"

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


def tidy(text: object) -> str:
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


def number_victim(text: str, names: Sequence[str]) -> str:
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


def split_words(text: str) -> list[str]:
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
        if part.strip() and not split_words(part):
            raise InputError(f"{shown(part.strip())} is not a card")
        for word in split_words(part):
            if word not in ("farmer", "boar", "lucky", "dung") and not word.isdecimal():
                raise InputError(f"{shown(word)} is not a card")
            cards.append(_value(word) if word.isdecimal() else word)  # type: ignore[arg-type]
    return cards


def read_top(text: str) -> Pig | None:
    """The pig of "8" or "lucky as 8". None if the text is anything else."""
    try:
        phrase = read_phrase(text)
    except InputError:
        return None
    values = [pig.value for pig in phrase.pigs if pig.value]
    if phrase.special or phrase.signs or len(values) != 1:
        return None
    return Pig(values[0], any(pig.lucky for pig in phrase.pigs))


def names_a_move(text: str) -> bool:
    """Whether the text is in the words of a move, legal or not."""
    try:
        words, grunts = take_grunts(number_victim(tidy(text), ()))
        phrase = read_phrase(words)
    except InputError:
        return False
    return grunts is not None or bool(phrase.special or phrase.pigs)


def read_phrase(text: str) -> Phrase:
    if re.search(r"\bpass?\b", text.lower()):  # it can mean either
        raise InputError("say `draw`, or `boar` to pass a boar on")
    phrase, words = Phrase(), split_words(text)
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
            raise InputError(f"{word!r} does not fit there; type a move such as {EXAMPLES}")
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
