"""Review a recorded match: the chances, what each move cost, and what was luck."""

import argparse
import json
import logging

from zwijn_agents._cli.options import add_match_choice, add_overwrite_flag
from zwijn_agents._common.text import seat_names
from zwijn_agents._play.review import format_summary, position_before, review
from zwijn_agents._storage.files import Output
from zwijn_agents._storage.records import find_match, numbered_records
from zwijn_agents._web.page import review_page
from zwijn_env import InputError
from zwijn_env._internal import check_integer

_log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_match_choice(parser)
    parser.add_argument("--list", action="store_true", help="only list the matches and who won")
    parser.add_argument("--seed", type=int, default=0, help="for the judge's samples (default: 0)")
    parser.add_argument("--json", action="store_true", help="print the review as JSON")
    parser.add_argument("--html", metavar="FILE", help="write a page that opens offline")
    parser.add_argument(
        "--position",
        type=int,
        metavar="MOVE",
        help="only print the position before this move, as JSON for zwijn hint",
    )
    add_overwrite_flag(parser)


def run(arguments: argparse.Namespace) -> None:
    if arguments.list:
        if arguments.json or arguments.html is not None or arguments.position is not None:
            raise InputError("--list takes no --json, --html or --position")
        _list_matches(arguments.file)
        return
    if arguments.position is not None and arguments.html is not None:
        raise InputError("give --position or --html, not both")
    page = None
    if arguments.html is not None:
        page = Output("a review's page", arguments.html, arguments.overwrite)
    record, _ = find_match(arguments.file, check_integer("--match", arguments.match, 1))
    if arguments.position is not None:
        print(json.dumps(position_before(record, arguments.position)))
        return
    result = review(record, arguments.seed, progress=not arguments.quiet)
    if arguments.json:
        print(json.dumps(result.to_dict(), indent=2))
    else:
        print(format_summary(result) if page else result)
    if page:
        page.write(review_page(result).encode())
        _log.info(f"Open {arguments.html} in a browser for every move.")


def _list_matches(path: str) -> None:
    for number, record in numbered_records(path):
        seats = list(zip(seat_names(record.players), record.scores, strict=True))
        winners = " and ".join(name for name, score in seats if score == min(record.scores))
        scores = ", ".join(f"{name} {score}" for name, score in seats)
        print(f"match {number}: {f'{winners} won' if record.over else 'not finished'} ({scores})")
