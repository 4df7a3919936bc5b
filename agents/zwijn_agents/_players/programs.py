"""Agents in processes of their own: the protocol's lines, the clock, and starting and ending.

docs/reference/protocol.md describes the lines. Everything in them is seen from the agent's seat.
"""

import contextlib
import io
import itertools
import json
import os
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np

from zwijn_env import CARDS, GameConfig, InputError, layout
from zwijn_env._internal import MAX_PLAYERS, NUM_VALUES, Array, shown
from zwijn_env.actions import NUM_ACTIONS, decode, to_words

PROTOCOL = 1
EXEC_PREFIX = "exec:"
READY = "ready"  # an isolated file's first line, once its agent is made
EXITED = "raised an error or exited"

_LONGEST_ANSWER = 1024  # bytes
_MOST_ERRORS, _ERRORS_KEPT = 2**20, 2000  # bytes of standard error: in a match, and for a log
_POLL_SECONDS, _GRACE_SECONDS, _IDLE_SECONDS = 0.02, 0.5, 10.0
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_HOST = [sys.executable, "-P", "-m", "zwijn_agents._players.host"]
_MOVES = [
    {"action": action, "words": to_words(action), **asdict(decode(action))}
    | {"cards": decode(action).cards}
    for action in range(NUM_ACTIONS)
]
_FACTORS = np.concatenate(
    [layout.read(np.ones(layout.STATE_SIZE), name) for name in layout.SLICES]
)[: layout.OBSERVATION_SIZE]


def move_line(observation: Array, mask: Array) -> dict[str, Any]:
    """With `View`'s names. Making a `View` would take longer than all the rest of a move."""
    numbers, at = (observation * _FACTORS).astype(int).tolist(), layout.SLICES
    seats, legal = sum(numbers[at["seated"]]), np.flatnonzero(mask).tolist()
    sizes, boar_cards = numbers[at["hand_sizes"]][:seats], numbers[at["boar_cards"]][0]
    latest, drew_on = numbers[at["latest_moves"]], numbers[at["drew_on"]]
    actions = latest[layout.MOVE_SLICES["action"].start :: len(latest) // MAX_PLAYERS][:seats]
    counts, round_ = zip(CARDS, numbers[at["hand"]], strict=True), numbers[at["round"]][0]
    moves = map(_MOVES.__getitem__, legal)
    return {
        "legal": legal,
        "moves": [_dung(m, sizes) if m["target"] else m for m in moves],
        "hand": [card for card, count in counts for _ in range(count)],
        "top": numbers[at["top"]].index(1) + 1,
        "top_is_lucky": bool(numbers[at["top_is_lucky"]][0]),
        "pending": "boar" if boar_cards else "farmer" if numbers[at["farmer_pending"]][0] else None,
        "boar_cards": boar_cards,
        "grunt_due": bool(numbers[at["grunt_due"]][0]),
        "hand_sizes": sizes,
        "scores": numbers[at["scores"]][:seats],
        "round": round_,
        "rounds": round_ + numbers[at["rounds_left"]][0] + 1,
        **dict(
            zip(
                ("draw_pile", "discard_pile", "specials_pile"),
                numbers[at["pile_sizes"]],
                strict=True,
            )
        ),
        "latest_moves": [_MOVES[action - 1] if action else None for action in actions],
        "known_dung": numbers[at["known_dung"]][:seats],
        "drew_on": [
            list(itertools.compress(CARDS, drew_on[seat * NUM_VALUES :][:NUM_VALUES]))
            for seat in range(seats)
        ],
        "unseen": dict(zip(CARDS, numbers[at["unseen"]], strict=True)),
        "observation": observation.tolist(),
    }


def _dung(move: dict[str, Any], hand_sizes: Sequence[int]) -> dict[str, Any]:
    """Its pig depends on the table."""
    value = hand_sizes[move["target"]]
    return move | {"value": value, "cards": ["dung", "lucky" if move["lucky"] else value]}


def command_of(name: object) -> list[str] | None:
    """The words of an "exec:" name. No shell reads them."""
    if not (isinstance(name, str) and name.lower().startswith(EXEC_PREFIX)):
        return None
    try:
        words = shlex.split(name[len(EXEC_PREFIX) :].replace(os.sep, "/"))
    except ValueError as error:
        raise InputError(f"cannot read the command in {name}: {error}") from None
    if not words:
        raise InputError(f"{EXEC_PREFIX} must be followed by a command, as exec:./my_bot")
    return words


class ProgramError(RuntimeError):
    """The message completes "the agent ..."."""


class TooLateError(ProgramError):
    pass


class Clock(NamedTuple):
    """The seconds that an answer may take. A new process has `start` more."""

    move: float
    start: float


class ProgramAgent:
    """A command's process, or with a clock also a file's. Its memory is a match's number.

    The process starts with the first match, and again after it was closed.
    """

    def __init__(
        self,
        name: str,
        config: GameConfig,
        seed: int | None,
        clock: Clock | None = None,
        folder: str | None = None,
    ) -> None:
        self._name, self._config, self._clock = name, config, clock
        self._command, self._folder = command_of(name), folder or os.getcwd()
        program = (self._command or _HOST)[0]
        if not shutil.which(os.path.join(self._folder, program) if "/" in program else program):
            raise InputError(f"{name}: there is no program {program}, or it is not executable")
        self._process: _Process | None = None
        self._matches = 0
        self.has_started = False  # whether the latest process got as far as its first answer
        self.reseed(seed)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_process": None}

    def reseed(self, seed: int | None) -> None:
        self._generator = np.random.default_rng(seed)

    def new_memory(self) -> int:
        is_new, self._matches = self._process is None, self._matches + 1
        if self._process is None:
            self.has_started = False
            self._process = _Process(
                self._command, self._name, self._folder, self._clock is not None
            )
        self._process.count_errors_anew()
        options = {name: getattr(self._config, name) for name in GameConfig.__dataclass_fields__}
        line = {"type": "match", "protocol": PROTOCOL, "match": self._matches, "options": options}
        line["random"] = int(self._generator.integers(2**31))
        says_ready = is_new and not self._command
        if self._exchange(line, says_ready) not in (READY, None):
            raise ProgramError("printed while it started")
        return self._matches

    def act_with_memory(self, observation: Mapping[str, Any], memory: int) -> tuple[int, int]:
        line = move_line(observation["observation"], observation["action_mask"])
        answer = self._exchange({"type": "move", "match": memory, **line}, True)
        if not (answer and answer.isascii() and answer.isdecimal()):
            stray = next(
                (text for text in (answer or "").split("\n") if not text.isdecimal()), answer
            )
            raise ProgramError(f"printed {shown(stray)}, which is not one action id")
        return int(answer), memory

    def end_match(self, memory: int, scores: Sequence[int]) -> None:
        with contextlib.suppress(ProgramError):  # it has made all its moves
            if self._process:
                self._exchange({"type": "result", "match": memory, "scores": list(scores)}, False)

    def close(self, at_once: bool = False) -> str:
        """End the process, and return the last that it wrote to standard error."""
        process, self._process = self._process, None
        return process.close(at_once) if process else ""

    def _exchange(self, line: Mapping[str, Any], is_answered: bool) -> str | None:
        assert self._process
        clock = self._clock
        seconds = clock.move + clock.start * (not self.has_started) if clock else np.inf
        answer = self._process.exchange(f"{json.dumps(line)}\n".encode(), is_answered, seconds)
        self.has_started |= is_answered
        return answer


class _Process:
    """It has a session of its own, so that all that it starts can be ended with it."""

    def __init__(self, command: list[str] | None, name: str, folder: str, is_watched: bool) -> None:
        (their_input, to_it), (from_it, their_output) = os.pipe(), os.pipe()
        self._input, self._output = io.FileIO(to_it, "w"), io.FileIO(from_it)
        self._errors = tempfile.TemporaryFile() if is_watched else None  # noqa: SIM115
        self._deadline, self._errors_allowed, self._fault = np.inf, _MOST_ERRORS, ""
        streams = their_input, their_output, self._errors.fileno() if self._errors else 2
        try:
            if command or sys.platform != "linux":
                popen = _start(command or [*_HOST, name], *streams, cwd=folder)
                self._group = _Group(popen.pid, popen)
            else:
                self._group = _Group(LAUNCHER.fork(name, folder, streams), None)
        except OSError as error:
            raise ProgramError(f"could not be started: {error}") from None
        finally:
            os.close(their_input)
            os.close(their_output)
        self._end = weakref.finalize(self, self._group.end, self._input, self._output)
        if is_watched:
            threading.Thread(target=self._watch, daemon=True).start()

    def exchange(self, line: bytes, is_answered: bool, seconds: float) -> str | None:
        self._deadline, answer = time.monotonic() + seconds, b""
        with contextlib.suppress(OSError):  # then it has exited, and reading finds that
            self._input.write(line)
        while is_answered and b"\n" not in answer and len(answer) < _LONGEST_ANSWER:
            if not (more := self._output.read(_LONGEST_ANSWER)):
                break
            answer += more
        is_late, self._deadline = time.monotonic() > self._deadline, np.inf
        if self._fault:
            raise ProgramError(self._fault)
        if is_late:
            raise TooLateError(f"did not answer within {seconds:g} s")
        if is_answered and not answer:
            raise ProgramError(EXITED)
        return answer.decode(errors="replace").strip() if is_answered else None

    def count_errors_anew(self) -> None:
        self._errors_allowed = self._error_bytes() + _MOST_ERRORS

    def close(self, at_once: bool) -> str:
        if at_once:
            self._group.kill()
        self._end()
        if not self._errors:
            return ""
        self._errors.seek(max(self._error_bytes() - _ERRORS_KEPT, 0))
        return self._errors.read(_ERRORS_KEPT).decode(errors="replace")

    def _error_bytes(self) -> int:
        return os.fstat(self._errors.fileno()).st_size if self._errors else 0

    def _watch(self) -> None:
        """Ending the process is what frees a thread that waits for it."""
        while self._end.alive:
            if self._error_bytes() > self._errors_allowed:
                self._fault = "wrote over a mebibyte to standard error in one match"
            if self._fault or time.monotonic() > self._deadline:
                self._group.kill()
            time.sleep(_POLL_SECONDS)


def _start(command: Sequence[str], *streams: Any, **options: Any) -> "subprocess.Popen[bytes]":
    named = dict(zip(("stdin", "stdout", "stderr"), streams, strict=True))
    environment = _ONE_THREAD | os.environ  # many run side by side
    return subprocess.Popen(command, env=environment, start_new_session=True, **named, **options)


class _Group:
    """A process with all that it has started.

    A shell ends them once its own input is closed, and so also if this process is killed.
    """

    def __init__(self, leader: int, popen: "subprocess.Popen[bytes] | None") -> None:
        self._leader, self._popen, self._keeper = leader, popen, None
        if sys.platform != "win32":
            script = f"read _; kill -TERM -{leader} && sleep 0.05; kill -KILL -{leader}"
            quiet = subprocess.DEVNULL
            self._keeper = _start(["sh", "-c", script], subprocess.PIPE, quiet, quiet)

    def kill(self) -> None:
        if self._keeper and self._keeper.stdin:
            self._keeper.stdin.close()
        elif self._popen:
            self._popen.kill()

    def end(self, *streams: io.FileIO) -> None:
        """It has a moment to end by itself."""
        for stream in streams:
            stream.close()
        deadline = time.monotonic() + _GRACE_SECONDS
        while self._is_running() and time.monotonic() < deadline:
            time.sleep(0.002)
        self.kill()
        for process in filter(None, (self._keeper, self._popen)):
            process.wait()

    def _is_running(self) -> bool:
        return (
            self._popen.poll() is None if self._popen else os.path.exists(f"/proc/{self._leader}")
        )


class _Launcher:
    """A process that forks the hosts of isolated files. It knows nothing of any game."""

    def __init__(self) -> None:
        self._lock, self._forks = threading.Lock(), 0
        self._running: tuple[socket.socket, subprocess.Popen[bytes]] | None = None

    def fork(self, name: str, folder: str, streams: Sequence[int]) -> int:
        with self._lock:
            if not self._running or self._running[1].poll() is not None:
                own, theirs = socket.socketpair()
                with theirs:
                    self._running = own, _start(_HOST, theirs, subprocess.DEVNULL, None)
            socket.send_fds(self._running[0], [json.dumps([name, folder]).encode()], streams)
            if not (answer := self._running[0].recv(32)):
                raise OSError("the process that starts files has ended")
            self._forks += 1
            idle = threading.Timer(_IDLE_SECONDS, self.end, [self._forks])
            idle.daemon = True
            idle.start()
            return int(answer)

    def end(self, after_fork: int | None = None) -> None:
        with self._lock:
            if self._running and after_fork in (None, self._forks):
                self._running[0].close()
                self._running[1].wait()
                self._running = None


LAUNCHER = _Launcher()
