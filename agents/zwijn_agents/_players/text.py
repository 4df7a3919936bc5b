"""An agent that reads its table as text, and answers in words."""

import html
import re
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

from zwijn_agents._common.numbers import read_integer
from zwijn_agents._players.base import Tally, Turn
from zwijn_env import GameConfig, InputError, View, notation
from zwijn_env._internal import make_config, names_a_move, shown, sketch_position, view_with_mask

_MAX_RETRIES = 100
_QUOTED = 200  # characters of a bad answer
_OPENING = "You are playing the card game Zwijntjeskermis."
_QUESTION = (
    'Choose one of your legal moves. End your answer with a line that has "Move:" and then that '
    "move, as it is listed."
)

_THOUGHT = "think|thought|reason|analysis|scratchpad"
# As <think>, [/THINK] or <|end_of_thought|>. A channel of analysis lasts until the final one.
_THOUGHT_TAG = re.compile(
    rf"([<◁][/|]?(?:\w{{1,9}}[:_])?(?:{_THOUGHT})\w*\|?[>▷]|\[/?think\]"
    r"|<\|channel\|>(?:analysis|final)|assistantfinal)"
)
# Each pattern with its replacement, in this order. Together they leave plain lines.
_MARKUP = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"~~[^~\n]*~~", " "),  # crossed out
        (r"</?(b|i|u|em|strong|code|span|mark)( [^<>]*)?>", " "),
        # Other tags and code fences end a line. "<draw>" is a move in angle brackets.
        (r"</?(?!draw>|farmer>|boar>)[a-z][\w:-]*( \w+=[^<>]*| ?/)?>", "\n"),
        (r"\[/?[biu]\]", " "),
        (r"\[/\w+\]|\[(final.?)?(answer|response|output)\]", "\n"),
        (r"<\|[^|]*\|>|```\w*\r?\n", "\n"),
        (r"\\(boxed|fbox|text[a-z]*|math[a-z]+|q?quad)|\\[^\w\\]", " "),  # LaTeX
        (r"\\n|\\\\", "\n"),  # as JSON and LaTeX write it
        (r"[^\w\s.,:;!?()/+=\-\u2013\u2014\u2212]|_", " "),  # emphasis, quotes, braces and emoji
        (r"[^\S\r\n]+", " "),
    )
]
_LABEL = re.compile(r"\bmove\s*:")
# A remark follows a sentence's end, a bracket, or a mark before a word: "8 - 5 = 3" has none.
_REMARK = re.compile(r"[.!;] |\(|\u2014|(?:[,:\u2013]| -+ ) ?(?=[a-z])")
# The notation skips these nouns, and would take their number for a pig.
_NO_PIG = re.compile(r"(?<!draw )\b(one|two|1|2) (card|pig)|^(seat|player)\b")


def _read_answer(answer: str, view: View, config: GameConfig) -> int:
    """The move after the last "Move:", or of an answer that is nothing but a move.

    An `InputError` tells the answer's writer what is wrong.
    """
    text = _without_thoughts(unicodedata.normalize("NFKC", html.unescape(answer)).lower())
    for pattern, replacement in _MARKUP:
        text = pattern.sub(replacement, text)
    *before_label, rest = _LABEL.split(text)
    lines = [bare for line in rest.splitlines() if (bare := line.lstrip(" .(-\u2013\u2014"))]
    if before_label and lines:
        words = _without_remark(lines[0])
    else:
        words = re.sub(r"^([^()]*)\)", r"\1", lines[0]) if len(lines) == 1 else ""  # as "(draw)"
        if not names_a_move(words):
            raise InputError('it has no line with "Move:" and a move')
    if _NO_PIG.search(words):
        raise InputError("it does not name the cards that you lay")
    return notation.parse(words, view, config)


def _without_thoughts(text: str) -> str:
    """A thought may be cut off, and some chat templates put its opening tag in the prompt."""
    first, *parts = _THOUGHT_TAG.split(text)
    kept, within = [first], None
    for tag, part in zip(parts[::2], parts[1::2], strict=True):
        kind = found[0] if (found := re.search(_THOUGHT, tag)) else "analysis"
        if not re.search("/|end|final", tag):
            within = within or kind
        elif within is None:  # all so far was a thought
            kept = [part]
        elif within == kind:
            kept.append(part)
            within = None
    return "\n".join(kept)


def _without_remark(line: str) -> str:
    """What may change the move is no remark, as in "8 (lucky)" and "8, or draw"."""
    words, *remarks = (part.replace(")", " ").strip() for part in _REMARK.split(line))
    for remark in remarks:
        is_sum = re.match(r"\d+ ?[+-]", remark)  # which only explains a pair, as the list does
        if is_sum or not (remark.startswith(("or ", "using ")) or names_a_move(remark)):
            break
        words += f" {remark}"
    return words


class TextAgent:
    """Plays through `reply`, a function from a prompt to an answer.

    The move is what follows the answer's last "Move:", or an answer that is nothing but a move.
    Any other answer, `None` too, is explained and asked again, up to `retries` times. After that
    the agent draws, or stays silent. `config` has the house rules for a loop of your own: an
    evaluation, or whatever else runs agents, gives those of its game.
    """

    answers: int
    """How many it has read since it was made."""
    bad_answers: int
    """How many of those held no legal move."""

    def __init__(
        self, reply: Callable[[str], str | None], retries: int = 2, config: GameConfig | None = None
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
        if isinstance(observation, Turn):
            config, tally, _ = observation.context
        else:
            config, tally = sketch_position(observation, self._config)[0], Tally()
        parts = [_OPENING, notation.rules(config), notation.describe(observation, config)]
        for _ in range(1 + self._retries):
            answer = self._reply("\n\n".join([*parts, _QUESTION]))
            answer = "" if answer is None else answer  # after a service's filter or token limit
            if not isinstance(answer, str):
                raise InputError(f"reply must return the answer as text, not {shown(answer)}")
            self.answers += 1
            tally.answers += 1
            try:
                return _read_answer(answer, view, config)
            except InputError as error:
                self.bad_answers += 1
                tally.bad += 1
                parts.append(f'You answered "{_shorten(answer)}". That was refused: {error}.')
        return notation.parse("stay silent" if view.grunt_due else "draw", view, config)


def _shorten(answer: str) -> str:
    """Its end, where the move should be, on one line."""
    words = " ".join(answer.split())
    return words if len(words) <= _QUOTED else f"...{words[-_QUOTED:]}"
