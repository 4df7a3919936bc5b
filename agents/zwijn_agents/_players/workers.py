"""Worker processes. They have the user's code as this process has it, and live no longer."""

import contextlib
import importlib
import os
import pickle
import re
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import cloudpickle
import loky as loky

from zwijn_agents._common.errors import IMPORT_FLAGS
from zwijn_agents._common.signals import ignore_ending_signals, signals_blocked
from zwijn_agents._players.game import checkpoint_of

# In a worker of `pool`: its parent asks it to stop; and it holds work that it must save first.
STOP, BUSY = threading.Event(), threading.Lock()


class Code(NamedTuple):
    """The modules that a worker imports, and the classes and factories that it gets by value."""

    home: int  # the process that it came from
    modules: list[str]
    pickled: bytes

    def unpack(self) -> Mapping[str, type]:
        """Put each class and factory where its name says, and return the `classes`."""
        is_away = os.getpid() != self.home
        for module in self.modules if is_away else ():
            importlib.import_module(module)
        named, classes = pickle.loads(self.pickled)
        for name, value in named.items() if is_away else ():
            module, _, attribute = name.partition(":")
            setattr(sys.modules.setdefault(module, ModuleType(module)), attribute, value)
        return dict(classes)


def pack_code(names: Iterable[str], classes: Mapping[str, type] = {}) -> Code | None:
    """For these agents and classes. None if the code cannot be sent: it holds a lock, say.

    It goes by value, with what it uses from its own package or from the user's other modules. So
    it needs no file, and an edit does not reach the worker.
    """
    named, modules = dict(_named_code(names)), _users_modules()
    packages = {re.split("[.:]", name)[0] for name in (*named, *modules)} - {"zwijn_agents"}
    with contextlib.ExitStack() as stack:
        for module in filter(None, map(sys.modules.get, packages)):
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return Code(os.getpid(), modules, cloudpickle.dumps((named, classes)))
        except (pickle.PicklingError, TypeError, RuntimeError):
            return None


def _named_code(names: Iterable[str]) -> Iterator[tuple[str, object]]:
    networks = sys.modules.get("zwijn_agents.networks._base")  # or no class is defined
    classes = {kind._architecture: kind for kind in networks.DEFINED} if networks else {}
    for given in names:
        name = checkpoint.architecture if (checkpoint := checkpoint_of(given)) else given
        module, colon, attribute = name.partition(":")
        found = classes.get(name) or getattr(sys.modules.get(module), attribute, None)
        if colon and found:
            yield name, found


def _users_modules() -> list[str]:
    """Those that were named, and those beside the program. Importing one may patch another."""
    folders = Path.cwd(), Path(sys.path[0]).absolute()
    beside = [
        name
        for name, module in list(sys.modules.items())
        if (spec := getattr(module, "__spec__", None))
        and spec.origin in [str(folder / f"{name}.py") for folder in folders]
        and not getattr(spec, "_initializing", False)  # or it would start this work again
    ]
    return [*IMPORT_FLAGS, *beside]


@contextlib.contextmanager
def pool(workers: int, finish: bool) -> Iterator[Executor]:
    """When the block ends, or this process is killed, the workers are told to `STOP`.

    With `finish`, the block's end waits for their work. Otherwise only for those that are `BUSY`.
    """
    (stopped, stopper), (ended, ender) = Pipe(duplex=False), Pipe(duplex=False)
    executor = loky.ProcessPoolExecutor(
        workers, initializer=_follow, initargs=(stopped, ended), env={"OMP_NUM_THREADS": "1"}
    )
    with ender:
        try:
            with stopper:
                yield executor
        finally:
            executor.shutdown(kill_workers=not finish)


def _follow(stopped: Connection, ended: Connection) -> None:
    def follow_the_parent() -> None:
        with contextlib.suppress(EOFError):
            stopped.recv()
        STOP.set()
        with contextlib.suppress(EOFError):
            ended.recv()
        with BUSY:
            os._exit(0)

    ignore_ending_signals()
    os.dup2(2, 1)  # what an agent prints is no part of a result
    threading.Thread(target=follow_the_parent, daemon=True).start()


@contextlib.contextmanager
def helpers(count: int, code: Code, work: Callable[..., None]) -> Iterator[list[Connection]]:
    """Pipes to that many processes, for work that they share with this one.

    Each calls `work(its number from 1, its pipe, classes)`, and sends any error down that pipe.
    """
    with contextlib.ExitStack() as stack:
        pipes = []
        for number in range(1, count + 1):
            own, theirs = Pipe()
            process = loky.backend.get_context("loky").Process(
                target=_help, args=(work, number, theirs, code), env={"OMP_NUM_THREADS": "1"}
            )
            with theirs, signals_blocked():  # Ctrl-C is for this process to deal with
                process.start()
            stack.callback(_kill, process)  # it has nothing to save
            pipes.append(stack.enter_context(own))
        yield pipes


def _help(work: Callable[..., None], number: int, pipe: Connection, code: Code) -> None:
    ignore_ending_signals()
    warnings.simplefilter("ignore")  # the first process gives the same ones
    try:
        work(number, pipe, code.unpack())
    except Exception as error:
        error.add_note(f"In a worker process:\n{traceback.format_exc()}")
        with contextlib.suppress(Exception):  # the first process may be gone
            pipe.send(error)


def _kill(process: Any) -> None:
    with contextlib.suppress(OSError):  # on Windows, if it has ended
        os.kill(process.pid, getattr(signal, "SIGKILL", signal.SIGTERM))
    process.join()
