"""The rules in force, as text."""

import textwrap
from collections.abc import Iterable, Iterator

from zwijn_env._cards import CARDS, DUNG, MAX_DUNG
from zwijn_env._config import GameConfig, make_config
from zwijn_env.notation._writing import count_cards

_WIDTH = 96
_HOUSE_RULES = {
    "hand_size": "hands of {}",
    "lucky_alone": "a lucky pig alone takes any value",
    "farmer_passes": "a farmer may answer a farmer",
    "boar_pig": "a boar's pig must match the top",
    "three_dung_score": "three dung heaps count {}",
}


def format_house_rules(config: GameConfig) -> str | None:
    """One line on what differs from the standard game, and no observation shows."""
    changes = [_HOUSE_RULES[name].format(value) for name, value in config.house_rules.items()]
    return f"House rules: {'; '.join(changes)}." if changes else None


def list_copies(counts: Iterable[int]) -> str:
    """From the copies of each card, as "[1] x6, [boar] x2"."""
    return ", ".join(f"[{card}] x{n}" for card, n in zip(CARDS, counts, strict=True) if n) or "none"


def format_grunting(manual: bool) -> str:
    if manual:
        return (
            "If your turn leaves you one card, grunt once; if two, grunt twice. A missing or "
            "wrong grunt costs two cards."
        )
    return "With one card left you grunt once, with two twice. Here that goes by itself."


def rules(config: GameConfig | None = None) -> str:
    """How to play under these options. Moves with a card that the deck lacks are left out."""
    config = make_config(config, {})
    lacking = {card for card, count in zip(CARDS, config.card_counts, strict=True) if not count}
    aim = (
        f"Everybody is dealt {count_cards(config.hand_size)}. Be the first to get rid of yours. "
        "What you still hold at the end of a round counts against you, and the fewest points "
        f"after {config.rounds} round{'s' * (config.rounds > 1)} win."
    )
    lines = [_wrap(aim), "", "On your turn, do one of these:"]
    lines += [_wrap(text, f"  {name:<8}") for name, text in _turns(config) if name not in lacking]
    if "lucky" not in lacking:
        lines.append("A lucky pig stands for any pig, wherever one is laid.")
    ending = (
        "A round ends when a player has no cards left, or only dung heaps; when all players in a "
        f"row find nothing to draw; or after turn {config.max_turns:,}. A pig counts its value, a "
        "dung heap 15, and any other card 10."
    )
    lines += ["", _wrap(format_grunting(config.grunt == "manual")), _wrap(ending)]
    if config.card_counts[DUNG] == MAX_DUNG:
        lines.append(f"All three dung heaps in one hand count {config.three_dung_score} together.")
    return "\n".join([*lines, _wrap(list_copies(config.card_counts), "The deck: ")])


def _turns(config: GameConfig) -> Iterator[tuple[str, str]]:
    yield "match", "lay a pig with the value of the top."
    yield (
        "pair",
        "lay two pigs whose sum or difference is the top: 3 and 5 go on an 8, and on a 2. You "
        "choose which of them becomes the new top.",
    )
    if config.lucky_alone == "any":
        yield (
            "lucky",
            "lay it alone, and name any value as the new top. In answer to a farmer, it takes "
            "the value of the top.",
        )
    passing = " pass it on with a farmer of their own," * config.farmer_passes
    yield (
        "farmer",
        f"play it alone. The next player must lay one pig that matches the top,{passing} or draw "
        "a card.",
    )
    pig = "any pig, which becomes" if config.boar_pig == "any" else "a pig that matches"
    yield (
        "boar",
        f"play it with {pig} the top. The next player draws that many cards, or passes them on "
        "with a boar of their own, played alone.",
    )
    yield (
        "dung",
        "lay a pig whose value is the number of cards that an opponent holds. The pig becomes the "
        "top, and that opponent gets your dung heap.",
    )
    yield "draw", "take a card. This is always allowed, and ends your turn."


def _wrap(text: str, label: str = "") -> str:
    return textwrap.fill(text, _WIDTH, initial_indent=label, subsequent_indent=" " * len(label))
