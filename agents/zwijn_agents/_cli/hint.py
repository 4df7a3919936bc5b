"""Rank the legal moves of a position, or of what one seat sees, by their cost or by an agent."""

import argparse
import re
from typing import Any

from zwijn_agents._cli.options import (
    AGENT_HELP,
    add_house_rule_flags,
    game_config,
    given_game_options,
    print_result,
)
from zwijn_agents._common.numbers import as_integer, read_integer
from zwijn_agents._play.hint import game_of, hint, lay_out_cards, load_position
from zwijn_env import Card, GameConfig, InputError
from zwijn_env._internal import (
    MAX_DECK,
    MAX_PLAYERS,
    NUM_VALUES,
    check_integer,
    read_cards,
    read_top,
    shown,
)

_SEEN = {
    "hand": "your cards, as 3,5,9,boar",
    "top": "the top's value, as 8, or 'lucky as 8'",
    "others": "how many cards each opponent holds, the next player first, as 4,2",
    "pending": "farmer or boar, if one is waiting for you",
    "laid": "cards laid since the last shuffle, other than --top and --pending (default: none)",
    "scores": "the points of the finished rounds, yours first (default: zeros)",
    "round": "the round, from 1 (default: 1)",
    "turn": "which turn of the round this is, counting everybody's, from 1 (default: 1)",
}
_LISTS = ("hand", "others", "laid", "scores")  # given twice, these add up


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", metavar="POSITION", help="a position, as a JSON file")
    parser.add_argument("--agent", help=f"rank by this agent's probabilities: {AGENT_HELP}")
    parser.add_argument(
        "--seed", type=int, default=0, help="for the judge's or the agent's chance (default: 0)"
    )
    parser.add_argument("--json", action="store_true", help="print the ranking as JSON")
    group = parser.add_argument_group("instead of a file, what you see")
    for name, text in _SEEN.items():
        action = "extend" if name in _LISTS else "store"
        group.add_argument(f"--{name}", nargs="+", action=action, metavar="X", help=text)
    add_house_rule_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    seen = {name: " ".join(words) for name in _SEEN if (words := getattr(arguments, name))}
    if arguments.file is None:
        config, position = _from_seen(arguments, seen)
    elif seen:
        raise InputError(f"give a position file or --{next(iter(seen))}, not both")
    else:
        position = load_position(arguments.file)
        config = game_of(position, arguments.agent, given_game_options(arguments, None))
    print_result(lambda: hint(position, arguments.agent, config, arguments.seed), arguments.json)


def _from_seen(
    arguments: argparse.Namespace, seen: dict[str, str]
) -> tuple[GameConfig, dict[str, Any]]:
    if missing := [f"--{name}" for name in ("hand", "top", "others") if name not in seen]:
        raise InputError(
            f"give {', '.join(missing)}, as --hand 3,5,9,boar --top 8 --others 4,2; or give "
            "a position file"
        )
    others = [check_integer("each of --others", n, 1, MAX_DECK) for n in _numbers("others", seen)]
    check_integer("the number of --others", len(others), 1, MAX_PLAYERS - 1)
    config = game_config(arguments, [arguments.agent], len(others) + 1)
    hand = _cards("hand", seen)
    if not set(hand) - {"dung"}:
        raise InputError("--hand needs a card that is not a dung heap, or the round would be over")
    laid, pending = _cards("laid", seen), _cards("pending", seen)
    if "pending" in seen and pending not in (["farmer"], ["boar"]):
        raise InputError(f"--pending must be farmer or boar, not {shown(seen['pending'])}")
    position = lay_out_cards(config, hand, *_top(seen["top"]), others, laid + pending)
    position["pending"] = pending[0] if pending else None
    position["round"] = read_integer("--round", seen.get("round", 1), 1, config.rounds) - 1
    turns_taken = read_integer("--turn", seen.get("turn", 1), 1, config.max_turns) - 1
    position |= {"turn": turns_taken, "starter": -turns_taken % config.num_players}
    if "scores" in seen:
        position["scores"] = _numbers("scores", seen)
    return config, position


def _numbers(name: str, seen: dict[str, str]) -> list[Any]:
    """A word that is no number stays text, for the check that follows to name."""
    return [as_integer(f"--{name}", word) for word in re.findall(r"[^\s,;]+", seen[name])]


def _cards(name: str, seen: dict[str, str]) -> list[Card]:
    try:
        return read_cards(seen.get(name, ""))
    except InputError as error:
        raise InputError(f"--{name}: {error}") from None


def _top(text: str) -> tuple[int, bool]:
    """The value, and whether a lucky pig stands for it."""
    pig = read_top(text)
    if pig is None or pig.value is None:
        raise InputError(f"--top must be 1 to {NUM_VALUES}, or as 'lucky as 8', not {shown(text)}")
    return pig.value, pig.lucky
