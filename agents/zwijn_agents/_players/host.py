"""The agent's end of the protocol: any agent of ours as a program.

Run as a module, it serves one isolated file, or forks a process for each that it is asked for.
"""

import contextlib
import json
import os
import random
import signal
import socket
import sys
import traceback
from typing import Any, TextIO

import numpy as np

from zwijn_agents._players.base import Context, Tally
from zwijn_agents._players.loading import load_player
from zwijn_agents._players.programs import PROTOCOL, READY
from zwijn_agents._players.runner import Player
from zwijn_agents._storage.files import parse_json
from zwijn_env import GameConfig, InputError, View
from zwijn_env._internal import as_scalar, from_torch, illegal_action_message, is_integer
from zwijn_env.actions import NUM_ACTIONS


class Host:
    """It makes the agent for a game's first match, and keeps a memory for each match."""

    def __init__(self, name: str, sample: bool = False) -> None:
        self._name, self._sample = name, sample
        self._players: dict[GameConfig, Player] = {}
        self._matches: dict[object, tuple[GameConfig, list[Any]]] = {}

    def answer(self, text: str) -> str | None:
        line = parse_json(text)
        if not isinstance(line, dict) or line.get("protocol", PROTOCOL) != PROTOCOL:
            raise InputError(f"each line must be a JSON object of protocol {PROTOCOL}")
        match = line.get("match")
        if line.get("type") == "result":
            self._matches.pop(match, None)
        elif "options" in line or match not in self._matches:
            config = GameConfig(**line.get("options", {}))
            if config not in self._players:
                seed = line.get("random", 0)
                self._players[config] = load_player(self._name, seed, config, self._sample)
            player = self._players[config]
            self._matches[match] = config, [player.agent.new_memory()] if player.remembers else []
        if "legal" not in line:
            return None
        config, memories = self._matches[match]
        mask = np.zeros((1, NUM_ACTIONS), np.int8)
        mask[0, line["legal"]] = 1
        seen = np.array([line["observation"]], np.float32), mask
        actions, memories = self._players[config].act(*seen, memories, Context(config, Tally()))
        self._matches[match] = config, memories
        if not is_integer(action := as_scalar(from_torch(actions)[0])):
            raise InputError(illegal_action_message(action, View.of(seen[0][0], mask[0]), config))
        return str(action)


def serve(host: Host, answers: TextIO) -> None:
    for text in filter(str.strip, sys.stdin):
        if (answer := host.answer(text)) is not None:
            print(answer, file=answers, flush=True)


def _serve_isolated(name: str) -> None:
    """What the file prints while it starts goes to its log. Later, it spoils the answer."""
    first, host, answers = sys.stdin.readline(), Host(name), os.dup(1)
    random.seed(seed := json.loads(first)["random"])
    np.random.seed(seed)  # noqa: NPY002
    os.dup2(2, 1)
    host.answer(first)
    sys.stdout.flush()
    os.dup2(answers, 1)
    print(READY, flush=True)
    serve(host, sys.stdout)


def _fork_on_request(requests: socket.socket) -> None:
    """Importing our packages takes half a second, and a fork next to none."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while (request := socket.recv_fds(requests, 2**16, 3))[0]:
        (name, folder), streams = json.loads(request[0]), request[1]
        if not os.fork():
            os.setsid()
            requests.send(str(os.getpid()).encode())
            requests.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for number, stream in enumerate(streams):
                os.dup2(stream, number)
                os.close(stream)
            try:
                os.chdir(folder)
                _serve_isolated(name)
            except BaseException:
                traceback.print_exc()
            finally:
                with contextlib.suppress(Exception):
                    sys.stderr.flush()
                os._exit(0)
        for stream in streams:
            os.close(stream)


if __name__ == "__main__":
    if sys.argv[1:]:
        _serve_isolated(sys.argv[1])
    else:
        _fork_on_request(socket.socket(fileno=os.dup(0)))
