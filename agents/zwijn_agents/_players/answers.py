"""Which words of a chatty answer state its move. The notation's parser then reads those.

To mention a move is not to choose it: "the top is 8" lays no 8, and "I won't draw" draws nothing.
So this knows the ways to state a choice, and an answer in doubt is refused.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from zwijn_env import GameConfig, InputError, View, notation
from zwijn_env._internal import find_moves, names_a_move


class _Way(IntEnum):
    """How a move is stated, from the weakest way."""

    LISTED = 0  # under a heading, as "My options:"; it may be no choice at all
    ALONE = 1  # "3 under 5"
    DECLARED = 2  # "I will play 3 under 5"
    LABELLED = 3  # "Move: 3 under 5"


class _Statement(NamedTuple):
    way: _Way
    words: str


# Each pattern with its replacement, in this order. Together they leave plain sentences.
_CLEANING = [
    (re.compile(pattern, re.DOTALL), replacement)
    for pattern, replacement in (
        (r"<(think|thinking|reasoning)>.*?(</\1>|\Z)", "\n"),
        (r"\A.*</think>", ""),  # some chat templates put the opening tag in the prompt
        (r"<(answer|move)>|\\boxed", "\nmove: "),
        (r"~~[^~\n]*~~|```\w*\n|</\w+>|<\|\w+\|>", "\n"),
        ("\N{RIGHT SINGLE QUOTATION MARK}", "'"),
        (r"\\text|[*_`\"#$\\{}\[\]<>“”\u2018]|(?<!\w)'|'(?!\w)|[\u2600-\U0001faff]", " "),
        (r"[^\S\n]+", " "),
        (r"(?<=\w) ?\((?!or |lucky)[^()\n]*\)", ""),  # a remark, unless it changes the move
        (r"[()]", ""),
        (r" ?\n\s*", "\n"),
        (r" (?=[ ,.:;!?])", ""),
        (r"(?m)^([-•]|\d+[.)]) (?=\w)", ""),  # a list's marks
        (r"\bi(?:'m| am) drawing", "i draw"),
        (r"\b(oink|knor|grunt)[.!] (?=oink|knor|grunt)", r"\1 "),
    )
]
_SENTENCE_END = re.compile(r"\n|(?<=[.!?;]) ")

_CLAUSE = r"(?:^|[,:] |\b(?:so|but|and|therefore|thus) )"
_NOUN = (
    r"(?:(?:my|the|your|final|best|strongest|chosen|following|only|right) )*"
    r"(?:move|play|answer|action|choice|decision)"
)
_LABEL = re.compile(rf"{_CLAUSE}(?:here is |here's )?{_NOUN}(?: is)?(?::| =| - |$)")
_DECLARATION = re.compile(
    rf"{_CLAUSE}(?:i think |i guess )?(?:"
    rf"{_NOUN}(?: here)? (?:is|will be|would be)(?: to)?\b"
    r"|(?:let's|let me|i(?:'ll|'d|'m|'ve| will| would| shall| should| must| am| have)?"
    r"(?: (?:going|like|want|have|choose|decide|decided) to)?)(?: just| simply| now)? "
    r"(?:(?:play|lay|put)(?:ing)?(?: down)?\b"
    rf"|(?:choose|pick|select|use|do|say|go with|go for|decided on)(?: {_NOUN}(?=:))?\b"
    r"|(?=(?:draw|match|pair|answer|give|stay|grunt)\b)))"
)
_LEAD_IN = re.compile(r"^(?:sure|ok|okay|well|alright)[,:]? |^.*\b(?:so|therefore|thus)[,:]? ")
_AFTER_THE_MOVE = re.compile(
    r",? (?:because|since|which|so|in order|instead|rather than|please|here|now|for now|this turn"
    r"|from my hand|i think|i guess|as (?:it|this|that|they|i)|to (?!seat|player|the|\d)[a-z]+"
    r"|and (?:keep|save|hold|hope|leave|end|they|the opponent)"
    r"|(?:is|seems|looks) (?:the |my )?(?:best|strongest|move|choice))\b"
    r"|, (?:it|this|that)\b|, (?!using|adding|pairing|playing|putting)\w+(?:ing\b|:)"
    r"| [-\u2013] (?!\d|lucky|bad|not?\b)|\u2014|:(?= \d+ ?[+-])"
)
_NO_PIG = re.compile(r"^(?:one|two|1|2) (?:card|pig)|^(?:seat|player)|:")

_NOT_NOW = re.compile(r"\b(if|unless|when|suppose|otherwise|next|later|then|afterwards)\b")
_SECOND_THOUGHTS = re.compile(
    r"(?:(?:hmm+|but|no|oh),? )?"
    r"(?:wait|actually|oops|on second thought|scratch that|just kidding|no\W*$)"
)
_OBJECTION = re.compile(r"(?:but|however|instead)\b")

# A move in words that can be nothing else, and what may turn a mention of it against it.
_PIG = r"(?:lucky(?: as \d+)?|\d+)"
_PLAIN_MOVE = re.compile(rf"\b(?:{_PIG} under|match|boar with|dung with) {_PIG}(?: to seat \+\d)?")
_DOUBT = re.compile(
    r"n't|\?|\b(?:not?|never|cannot|avoid|keep|save|bad|poor|wors\w|mistake|illegal|than|instead"
    r"|but|however|or|could|might|was|last|latest|they|opponent\w*|wait|actually"
    r"|draw\w*|farmer|boar|dung|lucky)\b"
)


def read_answer(answer: str, view: View, config: GameConfig) -> int:
    """The id of the move that the answer states. An `InputError` tells its writer what is wrong."""
    sentences = list(_sentences(answer))
    stated = _strongest(_find_statements(sentences, view.grunt_due)) or _only_mention(sentences)
    if not stated:
        raise InputError("it does not say which move you make")
    if any(map(_NO_PIG.match, stated)):
        raise InputError("it does not name the cards that you lay")
    # "3 + 5 = 8" fits two moves, and agrees with "3 under 5".
    fits = {words: set(find_moves(words, view, config)) for words in dict.fromkeys(stated)}
    plainest = min(fits, key=lambda words: len(fits[words]))
    if not all(fits[plainest] <= moves for moves in fits.values()):
        raise InputError("it names several moves, and a turn is one")
    return notation.parse(plainest, view, config)


def _strongest(statements: list[_Statement]) -> list[str]:
    """What the answer states in its strongest way, and whatever it states after that."""
    best = max((way for way, _ in statements), default=_Way.LISTED)
    if best == _Way.LISTED:
        return []
    if best == _Way.ALONE:
        return [words for _, words in statements]
    first = [way for way, _ in statements].index(best)
    return [words for way, words in statements[first:] if way != _Way.LISTED]


def _only_mention(sentences: list[str]) -> list[str]:
    """As in "I recommend 3 under 5": the one move that is named, and nothing said against it."""
    text = " ".join(sentences)
    moves = set(_PLAIN_MOVE.findall(text))
    if len(moves) != 1 or _DOUBT.search(_PLAIN_MOVE.sub("", text)) or _NOT_NOW.search(text):
        return []
    return [move for move in moves if any(_move_words(s).endswith(move) for s in sentences)]


def _find_statements(sentences: list[str], grunt_due: bool) -> list[_Statement]:
    """In their order, less those that the answer takes back."""
    if len(sentences) == 1 and sentences[0].rstrip(".!").isalnum():  # the parser can say most
        return [_Statement(_Way.ALONE, sentences[0])]
    found: list[_Statement] = []
    is_listed = False
    for sentence in sentences:
        if _SECOND_THOUGHTS.match(sentence):
            found = []
        elif _OBJECTION.match(sentence):
            found = [one for one in found if one.way == _Way.LABELLED]
        is_joke = not grunt_due and re.fullmatch(r"((oink|knor)\W*)+", sentence)
        statement = None if is_joke else _read_sentence(sentence)
        if statement and statement.way == _Way.LABELLED:
            found = [statement]
        elif statement and statement.way == _Way.ALONE and is_listed:
            found.append(statement._replace(way=_Way.LISTED))
        elif statement:
            found.append(statement)
        is_listed = sentence.endswith(":") or (is_listed and statement is not None)
    return found


def _sentences(answer: str) -> Iterator[str]:
    text = answer.lower()
    for pattern, replacement in _CLEANING:
        text = pattern.sub(replacement, text)
    waiting = ""
    for part in filter(None, map(str.strip, _SENTENCE_END.split(text))):
        sentence = f"{waiting} {part}".lstrip()
        cue = _last(_LABEL, sentence) or _last(_DECLARATION, sentence)
        if cue and sentence[cue.end() :] in ("", ":"):  # its move is on the next line
            waiting = sentence[cue.start() :].lstrip(",: ").rstrip(":") + ":"
        else:
            waiting = ""
            yield sentence
    if waiting:  # it was cut off
        yield waiting


def _read_sentence(sentence: str) -> _Statement | None:
    if label := _last(_LABEL, sentence):
        if _NOT_NOW.search(re.sub(r"^then\b", "", sentence[: label.start()])):
            return None
        rest = sentence[label.end() :].strip()
        declared = _last(_DECLARATION, rest)
        return _Statement(_Way.LABELLED, _move_words(rest[declared.end() if declared else 0 :]))
    if sentence.endswith("?"):
        return None
    if declared := _last(_DECLARATION, sentence):
        words = _move_words(sentence[declared.end() :])
        is_now = not _NOT_NOW.search(f"{sentence[: declared.end()]} {words}")
        has_cards = any(map(names_a_move, [words, *words.split()]))  # unlike "I play it safe"
        if is_now and has_cards and not _NO_PIG.search(words):
            return _Statement(_Way.DECLARED, words)
        return None
    for text in (sentence, *([] if _NOT_NOW.search(sentence) else [_LEAD_IN.sub("", sentence, 1)])):
        words = _move_words(text)
        if names_a_move(words) and not _NO_PIG.search(words):
            return _Statement(_Way.ALONE, words)
    return None


def _last(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    return [None, *pattern.finditer(text)][-1]


def _move_words(text: str) -> str:
    """Up to where the reasons begin."""
    words = _AFTER_THE_MOVE.split(text.lstrip(": "), maxsplit=1)[0]
    return re.sub(r"^to |\bmy ", "", words).rstrip(" ,.;:!")
