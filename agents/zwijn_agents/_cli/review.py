"""Review a recorded match: the chances, what each move cost, and what was luck."""

import argparse
import json

from zwijn_agents import review
from zwijn_agents._cli.options import add_match_choice, print_result
from zwijn_agents._console import tell
from zwijn_agents._players.unprepared import as_flags
from zwijn_agents._records.file import find_match
from zwijn_agents._review.review import position_before
from zwijn_env import GameConfig
from zwijn_env._internal import OPTIONS, check_integer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_match_choice(parser)
    parser.add_argument("--seed", type=int, default=0, help="for the judge's samples (default: 0)")
    parser.add_argument("--json", action="store_true", help="print the review as JSON")
    parser.add_argument(
        "--position",
        type=int,
        metavar="MOVE",
        help="only print the position before this move, as JSON for zwijn hint",
    )


def run(arguments: argparse.Namespace) -> None:
    record, _ = find_match(arguments.file, check_integer("--match", arguments.match, 1))
    if arguments.position is None:
        print_result(lambda: review(record, arguments.seed, progress=True), arguments.json)
        return
    print(json.dumps(position_before(record, arguments.position)))
    config = record.config
    standard = GameConfig(config.num_players, reward=config.reward)
    if changed := [name for name in OPTIONS if getattr(config, name) != getattr(standard, name)]:
        tell(f"A position holds no options, so give zwijn hint {as_flags(config, changed)}")
