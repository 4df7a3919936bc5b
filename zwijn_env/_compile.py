"""Numba decorators."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from zwijn_env._checks import InputError

_Function = TypeVar("_Function", bound=Callable[..., Any])
# Compiled code allocates nothing, so it can do without Numba's reference counting.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def compiled(function: _Function) -> _Function:
    """Compile a function that only compiled code may call: a call from Python would crash."""
    return cast(_Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inlined(function: _Function) -> _Function:
    """Like `compiled`, for a function so small or hot that a call would cost more than it."""
    options = {"no_cpython_wrapper": True, "forceinline": True, **_OPTIONS}
    return cast(_Function, numba.njit(**options)(function))


def summing_kernel(function: _Function) -> _Function:
    """A `kernel` that may add floats in any order, and so several at a time."""
    return kernel(function, fastmath={"reassoc", "contract"})


def kernel(function: _Function, **options: Any) -> _Function:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS, **options)(function)
    with contextlib.suppress(ImportError, AttributeError):  # it builds on Numba's private names
        from zwijn_env._kernel_cache import KernelCache

        dispatcher._cache = KernelCache(function)
    return cast(_Function, dispatcher)


def check_compiler() -> None:
    """Plain Python would let the records' small integers overflow, and so play other rules."""
    if numba.config.DISABLE_JIT:
        raise InputError(
            "the game cannot run under NUMBA_DISABLE_JIT; unset it. To step through the rules, use "
            "their plain Python form, tests/naive_rules.py in the source"
        )
