"""Raw memory for kernels.

The search lays its classes out in one arena and reads idlists in place from mapped files, so it
works on addresses. `int32s(address)[i]` is a plain load: no bounds, wraparound or reference count.
"""

from typing import Any

import numba.extending
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from parspade.kernels.declarations import inline

intrinsic: Any = numba.extending.intrinsic  # its annotations count the typing context as an argument

I1, I8, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 32, 64))


def call_llvm(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def pointer_to(kind: Any) -> Any:
    @intrinsic
    def pointer(_: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.inttoptr(values[0], context.get_value_type(signature.return_type))

        return kind(types.int64), emit

    return pointer


uint8s = pointer_to(types.CPointer(types.uint8))
uint16s = pointer_to(types.CPointer(types.uint16))
int32s = pointer_to(types.CPointer(types.int32))
uint32s = pointer_to(types.CPointer(types.uint32))
int64s = pointer_to(types.CPointer(types.int64))


def record_reader(dtype: np.dtype) -> Any:
    """Make `read(address, index)`, which gives a writable view of one record of an array."""

    @intrinsic
    def read(_: Any, address: Any, index: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            start = builder.add(values[0], builder.mul(values[1], I64(dtype.itemsize)))
            return builder.inttoptr(start, context.get_value_type(signature.return_type))

        return numba.from_dtype(dtype)(types.int64, types.int64), emit

    return read


@intrinsic
def address_of(_: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ptrtoint(context.make_array(array)(context, builder, values[0]).data, I64)

    return types.int64(array), emit


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        target = builder.inttoptr(values[0], I8.as_pointer())
        call_llvm(builder, "llvm.prefetch.p0", ir.VoidType(), target, I32(0), I32(3), I32(1))

    return types.void(types.int64), emit


@inline
def prefetch_item(array: np.ndarray, index: int) -> None:
    """Any index is harmless."""
    prefetch(address_of(array) + array.itemsize * np.int64(index))


@intrinsic
def eight_bytes(_: Any, data: Any, start: Any) -> Any:
    """`int.from_bytes(data[start:start + 8], "little")` in one load."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first = builder.gep(context.make_array(data)(context, builder, values[0]).data, [values[1]])
        return builder.load(builder.bitcast(first, I64.as_pointer()), align=1)

    return types.int64(data, types.int64), emit


@intrinsic
def zero(_: Any, address: Any, size: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        cgutils.memset(builder, builder.inttoptr(values[0], I8.as_pointer()), values[1], 0)

    return types.void(types.int64, types.int64), emit


@intrinsic
def copy(_: Any, target: Any, source: Any, size: Any) -> Any:
    """Of bytes that don't overlap."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        target, source = (builder.inttoptr(value, I8.as_pointer()) for value in values[:2])
        call_llvm(builder, "llvm.memcpy.p0.p0.i64", ir.VoidType(), target, source, values[2], I1(0))

    return types.void(types.int64, types.int64, types.int64), emit


@intrinsic
def call_kernel(_: Any, entry: Any, arguments: Any) -> Any:
    """Call another unit's kernel with a tuple of int64, for one integer, as kernels/native.py does."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = builder.bitcast(cgutils.alloca_once_value(builder, values[1]), I64.as_pointer())
        builder.call(builder.inttoptr(values[0], ir.FunctionType(I8, [words.type]).as_pointer()), [words])
        return builder.load(words, typ=I64)

    return types.int64(types.int64, types.UniTuple(types.int64, len(arguments))), emit
