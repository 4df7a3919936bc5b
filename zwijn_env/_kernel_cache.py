"""A disk cache for kernels that is never stale and never stops a start.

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
from typing import Any

import numba
import numpy as np
from numba.core import caching, compiler, serialize

_HERE = Path(__file__).parent
_DIGEST_BYTES = 32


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


class KernelCache(caching.NullCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._file = Path(function.__code__.co_filename)
        # Read now: the files may be edited between this import and the first call.
        self._sources = _source_digest(_source_folders(function))

    def _paths(self, signature: Any, codegen: Any) -> list[Path]:
        """Where the kernel may lie, the preferred place first."""
        build = (sys.version, numba.__version__, np.__version__, numba.config.BOUNDSCHECK)
        kernel = (self._file.name, self._function.__module__, self._function.__qualname__)
        key = repr((kernel, self._sources, str(signature), codegen.magic_tuple(), build))
        name = f"{self._function.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:24]}.kernel"
        if numba.config.CACHE_DIR:
            return [Path(numba.config.CACHE_DIR, "zwijn", name)]
        paths = [self._file.parent / "__pycache__" / name]
        with contextlib.suppress(RuntimeError):  # there may be no home
            user_cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
            paths.append(Path(user_cache, "zwijn", name))
        return paths

    # Both use private parts of Numba. Whatever a release does to those, the kernel is compiled.
    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(Exception):
            if (result := self._load(signature, context)) is not None:
                return result
        _announce_compile()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):
            # Not code that holds an address, as of a large array, which only this process has.
            if caching.CompileResultCacheImpl(self._function).check_cachable(result):
                self._save(signature, result)

    def _load(self, signature: Any, context: Any) -> Any:
        for path in self._paths(signature, context.codegen()):
            with contextlib.suppress(OSError):
                data = path.read_bytes()
                digest, payload = data[:_DIGEST_BYTES], data[_DIGEST_BYTES:]
                if hashlib.sha256(payload).digest() == digest:
                    return compiler.CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def _save(self, signature: Any, result: Any) -> None:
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
