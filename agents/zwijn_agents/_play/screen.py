"""The table in a terminal, in colour or plain."""

import os
import sys
import textwrap
from collections.abc import Sequence

from zwijn_env import Card, GameConfig, View
from zwijn_env._internal import count_cards, format_demand

COLOUR_CHOICES = ("auto", "always", "never")

_WIDTH = 80
# Text and background, from the 256-colour palette, so that any theme keeps the contrast.
_PIG_COLOURS = (16, 218)
_SPECIAL_COLOURS = {"farmer": (231, 26), "boar": (231, 124), "lucky": (16, 114), "dung": (231, 94)}


def wants_colour(choice: str) -> bool:
    if choice != "auto":
        return choice == "always"
    plain = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return sys.stdout.isatty() and not plain


class Screen:
    def __init__(self, colour: bool) -> None:
        self._colour = colour

    def cards(self, cards: Sequence[Card], label: str) -> str:
        """After a label, and on further lines if they do not fit on one."""
        plain = " ".join(f"[{card}]" for card in cards)
        lines = textwrap.wrap(plain, _WIDTH - len(label))
        rows = [" ".join(self._card(word.strip("[]")) for word in line.split()) for line in lines]
        return label + f"\n{' ' * len(label)}".join(rows)

    def table(self, view: View, names: Sequence[str], config: GameConfig) -> str:
        """What the seat to move sees. `names` start with its own."""
        width = max(map(len, names))
        lines = [self._bold(f"Round {view.round + 1} of {view.rounds}, draw pile {view.draw_pile}")]
        for place, name in enumerate(names):
            held = count_cards(view.hand_sizes[place])
            if place and view.known_dung[place]:
                held += f", {view.known_dung[place]} known to be dung"
            lines.append(f"  {name:<{width}}  score {view.scores[place]:>3}  {held}")
        top = f"{self._card('lucky')} as {view.top}" if view.top_is_lucky else self._card(view.top)
        lines += [f"Top:  {top}", self.cards(view.hand, "Hand: ")]
        if demand := format_demand(view, config):
            lines.append(self._bold(demand))
        return "\n".join(lines)

    def _card(self, card: object) -> str:
        if not self._colour:
            return f"[{card}]"
        text, background = _SPECIAL_COLOURS.get(str(card), _PIG_COLOURS)
        return f"\x1b[1;38;5;{text};48;5;{background}m {card} \x1b[0m"

    def _bold(self, text: str) -> str:
        return f"\x1b[1m{text}\x1b[0m" if self._colour else text
