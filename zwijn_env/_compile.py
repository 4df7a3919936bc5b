"""Compiling with Numba: the decorators, and one instruction that it lacks."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from zwijn_env._checks import InputError

_Function = TypeVar("_Function", bound=Callable[..., Any])
# Compiled code allocates nothing, so it can do without Numba's reference counting.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_LINE_BYTES = 64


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


def _prefetch_address(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        integer = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, integer, integer, integer])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_writing, keep_close, data = integer(1), integer(3), integer(1)
        pointer = builder.inttoptr(arguments[0], cgutils.voidptr_t)
        builder.call(function, [pointer, for_writing, keep_close, data])

    return types.void(types.intp), generate


_prefetch_line = cast(Callable[[int], None], intrinsic(_prefetch_address))


@inlined
def prefetch(array: Any, row: int) -> None:
    """Ask the processor for a row before it is needed, in arrays that outgrow its caches."""
    start = array.ctypes.data + row * array.strides[0]
    for line in range(array.strides[0] // _LINE_BYTES + 1):
        _prefetch_line(start + line * _LINE_BYTES)
