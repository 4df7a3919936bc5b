"""Asking the processor for memory before it is needed, for batches that outgrow its caches."""

from collections.abc import Callable
from typing import Any, cast

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from zwijn_env._compile import inlined
from zwijn_env._core.state import Array

_LINE_BYTES = 64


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
def prefetch(array: Array, row: int) -> None:
    start = array.ctypes.data + row * array.strides[0]
    for line in range(array.strides[0] // _LINE_BYTES + 1):
        _prefetch_line(start + line * _LINE_BYTES)
