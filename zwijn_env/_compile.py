"""Numba decorators, and a disk cache that is never stale and never stops a start.

Numba's own cache misses edits to a function in another file, and fails on folders that are
read-only, damaged or shared. Here each kernel is one checksummed file, written atomically and
named after a hash of every source that can be compiled into it.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, compiler, serialize

_Function = TypeVar("_Function", bound=Callable[..., Any])
_HERE = Path(__file__).parent
_DIGEST_BYTES = 32
# Compiled code allocates nothing, so it can do without Numba's reference counting.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: _Function) -> _Function:
    """Compile a function that only compiled code may call: a call from Python would crash."""
    return cast(_Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: _Function) -> _Function:
    """Like `compiled`, for a function so small or hot that a call would cost more than it."""
    options = {"no_cpython_wrapper": True, "forceinline": True, **_OPTIONS}
    return cast(_Function, numba.njit(**options)(function))


def kernel(function: _Function) -> _Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    dispatcher._cache = _KernelCache(function)
    return cast(_Function, dispatcher)


def _source_folders(function: Callable[..., Any]) -> frozenset[Path]:
    """The folder of a kernel, and those from which its module imports compiled functions."""
    imported = [getattr(value, "py_func", function) for value in function.__globals__.values()]
    return frozenset(Path(each.__code__.co_filename).parent for each in (function, *imported))


@functools.cache
def _source_digest(folders: frozenset[Path]) -> str:
    """Hash the sources in `folders`, and those of the game, whose constants any kernel may hold."""
    sources = {path for f in (_HERE, _HERE / "_core", *folders) for path in f.glob("*.py")}
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()


@functools.cache
def _announce_compile() -> None:
    print("zwijn: compiling with Numba; the result is cached for later starts", file=sys.stderr)


class _KernelCache(caching.NullCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._name = function.__name__
        self._folder = Path(function.__code__.co_filename).parent
        # Read now: the files may be edited between this import and the first call.
        self._sources = _source_digest(_source_folders(function))

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        """Where the kernel may lie, the preferred place first."""
        build = (sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK)
        key = repr((self._sources, str(signature), codegen.magic_tuple(), build))
        name = f"{self._name}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.kernel"
        if numba.config.CACHE_DIR:
            return [Path(numba.config.CACHE_DIR, "zwijn", name)]
        paths = [self._folder / "__pycache__" / name]
        with contextlib.suppress(RuntimeError):  # there may be no home
            user_cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
            paths.append(Path(user_cache, "zwijn", name))
        return paths

    def load_overload(self, signature: Any, context: Any) -> Any:
        for path in self._paths(signature, context.codegen()):
            with contextlib.suppress(OSError):
                data = path.read_bytes()
                digest, payload = data[:_DIGEST_BYTES], data[_DIGEST_BYTES:]
                if hashlib.sha256(payload).digest() == digest:
                    return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        _announce_compile()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        payload = serialize.dumps(result._reduce())
        for path in self._paths(signature, result.codegen):
            partial = path.with_suffix(f".{uuid.uuid4().hex}")
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                partial.write_bytes(hashlib.sha256(payload).digest() + payload)
                partial.replace(path)
                return
            except OSError:
                with contextlib.suppress(OSError):
                    partial.unlink()
