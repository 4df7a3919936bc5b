"""An agent that reads its table as text, and answers in words."""

import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

from zwijn_agents._common.numbers import read_integer
from zwijn_env import CARDS, GameConfig, InputError, View, layout, notation
from zwijn_env._internal import DUNG, find_moves, make_config, names_a_move, shown, view_with_mask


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


_MAX_RETRIES = 100
_QUOTED = 200  # characters of a bad answer
_OPENING = "You are playing the card game Zwijntjeskermis."
_QUESTION = (
    'Choose one of your legal moves. End your answer with a line that has "Move:" and then that '
    "move, as it is listed."
)


@dataclass
class Tally:
    """A count of answers."""

    answers: int = 0
    bad: int = 0

    def bad_rate(self, since: "Tally | None" = None) -> float | None:
        """Of the answers after an earlier count. None if there were none."""
        since = since or Tally()
        answers = self.answers - since.answers
        return (self.bad - since.bad) / answers if answers else None


# A `Runner` puts its game and its tally here while it asks for moves. So they also reach a
# TextAgent within a user's own agent, and one that plays in several games or places.
ASKED_IN: ContextVar[tuple[GameConfig, Tally] | None] = ContextVar("asked_in", default=None)


class TextAgent:
    """Plays through `reply`, a function from a prompt to an answer.

    An answer without a legal move is explained and asked again, up to `retries` times. After that
    the agent draws, or stays silent. `config` has the house rules for a loop of your own: an
    evaluation, or whatever else runs agents, gives those of its game.
    """

    answers: int
    """How many it has read since it was made."""
    bad_answers: int
    """How many of those held no legal move."""

    def __init__(
        self, reply: Callable[[str], str], retries: int = 2, config: GameConfig | None = None
    ) -> None:
        if not callable(reply):
            raise InputError(
                f"reply must be a function from a prompt to an answer, not {shown(reply)}"
            )
        self._reply = reply
        self._retries = read_integer("retries", retries, 0, _MAX_RETRIES)
        self._config = None if config is None else make_config(config, {})
        self.answers, self.bad_answers = 0, 0

    def act(self, observation: Mapping[str, Any]) -> int:
        """The action for PettingZoo's dict of "observation" and "action_mask"."""
        view = view_with_mask(observation)
        if not view.legal_moves:
            raise InputError("the mask allows no move: its seat is waiting, or its match over")
        config, tally = ASKED_IN.get() or (self._options_of(observation, view), Tally())
        if self._config and self._config.house_rules != config.house_rules:
            warnings.warn(
                f"a TextAgent's config has the house rules {self._config.house_rules}, and its "
                f"game has {config.house_rules}: the prompt gives the game's",
                stacklevel=1,
            )
        parts = [_OPENING, notation.rules(config), notation.describe(observation, config)]
        for _ in range(1 + self._retries):
            answer = self._reply("\n\n".join([*parts, _QUESTION]))
            if not isinstance(answer, str):
                raise InputError(f"reply must return the answer as text, not {shown(answer)}")
            self.answers += 1
            tally.answers += 1
            try:
                return read_answer(answer, view, config)
            except InputError as error:
                self.bad_answers += 1
                tally.bad += 1
                parts.append(f'You answered "{_shorten(answer)}". That was refused: {error}.')
        return notation.parse("stay silent" if view.grunt_due else "draw", view, config)

    def _options_of(self, observation: Mapping[str, Any], view: View) -> GameConfig:
        """An observation shows all that the prompt needs, except the house rules."""

        def read(name: str) -> Any:
            return layout.read(observation["observation"], name)

        deck = read("hand") + read("laid") + read("unseen")
        deck[DUNG] += sum(view.known_dung[1:])
        options = {
            "num_players": len(view.hand_sizes),
            "rounds": view.rounds,
            "grunt": "manual" if read("manual_grunt")[0] else "auto",
            "max_turns": read("max_turns")[0],
            "deck": dict(zip(CARDS, deck, strict=True)),
        }
        try:
            return make_config(self._config, options)
        except InputError as error:
            raise InputError(
                f"give the TextAgent this game's options as config, for its house rules: {error}"
            ) from None


def _shorten(answer: str) -> str:
    """Its end, where the move should be, on one line."""
    words = " ".join(answer.split())
    return words if len(words) <= _QUOTED else f"...{words[-_QUOTED:]}"
