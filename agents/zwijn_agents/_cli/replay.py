"""Show a recorded match as text, or write it as a GIF."""

import argparse

from zwijn_agents._cli.options import add_match_choice, add_overwrite_flag
from zwijn_agents._common.text import seat_names
from zwijn_agents._play.replay import replay_text, rounds_of, write_gif
from zwijn_agents._storage.files import Output, read_path
from zwijn_agents._storage.records import find_match
from zwijn_env import InputError
from zwijn_env._internal import check_integer

_LEAST_FPS, _MOST_FPS = 0.1, 50  # a GIF's clock allows no more


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_match_choice(parser)
    parser.add_argument("--round", type=int, help="only this round, from 1")
    parser.add_argument("--seat", type=int, help="only this seat's hand, from 0 (default: all)")
    parser.add_argument("--gif", metavar="FILE", help="write the match to this file")
    parser.add_argument("--fps", type=float, default=1.0, help="moves a second (default: 1)")
    add_overwrite_flag(parser)


def run(arguments: argparse.Namespace) -> None:
    gif = None
    if arguments.gif is not None:
        if read_path("--gif", arguments.gif).suffix.lower() != ".gif":
            raise InputError(f"--gif takes a name that ends in .gif, not {arguments.gif}")
        gif = Output("a GIF", arguments.gif, arguments.overwrite)
    if not _LEAST_FPS <= arguments.fps <= _MOST_FPS:
        raise InputError(f"--fps must be from {_LEAST_FPS} to {_MOST_FPS}, not {arguments.fps}")
    record, count = find_match(arguments.file, check_integer("--match", arguments.match, 1))
    seat, only_round = arguments.seat, None
    if seat is not None:
        check_integer("--seat", seat, 0, record.config.num_players - 1)
    if arguments.round is not None:
        only_round = check_integer("--round", arguments.round, 1, rounds_of(record)[-1] + 1) - 1

    if gif:
        frames = write_gif(record, gif, seat, only_round, arguments.fps)
        print(f"Wrote {frames} frames to {arguments.gif}")
        return
    players = ", ".join(f"{seat} is {name}" for seat, name in enumerate(seat_names(record.players)))
    print(f"Match {arguments.match} of {count}, with seed {record.seed}. Seats: {players}")
    for line in replay_text(record, seat, only_round):
        print(line)
