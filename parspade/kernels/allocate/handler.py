"""The four functions of a numpy memory handler. A header before each array has its size, and its kind."""

import errno
import mmap
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types

from parspade.kernels.allocate.state import STATE
from parspade.kernels.common.pointers import I64, copy, int64s, intrinsic, record_reader
from parspade.kernels.declarations import callback, step

_HEADER = 64
_READ_WRITE, _SHARED = mmap.PROT_READ | mmap.PROT_WRITE, mmap.MAP_SHARED
_UNSUPPORTED = errno.EOPNOTSUPP  # musl's answer where a file system can't claim space
_HELD = STATE.fields["held"][1]  # type: ignore[index]
_state_at = record_reader(STATE)


@intrinsic
def _call(_: Any, function: Any, arguments: Any) -> Any:
    """Call a C function of integers and pointers."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = cgutils.unpack_tuple(builder, values[1])
        kind = ir.FunctionType(I64, [I64] * len(words))
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), words)

    return types.int64(types.int64, types.UniTuple(types.int64, len(arguments))), emit


@intrinsic
def _add_atomically(_: Any, address: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.atomic_rmw("add", builder.inttoptr(values[0], I64.as_pointer()), values[1], "monotonic")

    return types.void(types.int64, types.int64), emit


@step
def _map_scratch_file(address: int, size: int) -> int:
    """As in `Workspace.array`: a file without a name, whose space is claimed. 0 if that fails."""
    state, mapped = _state_at(address, 0), -1
    if state.malloc_trim:  # memory is short, and glibc keeps much of what is freed
        _call(state.malloc_trim, (0,))
    name = _call(state.strdup, (state.template,)) if state.template else 0
    file = np.int64(np.int32(_call(state.mkstemp, (name,)))) if name else -1
    if file >= 0:
        _call(state.unlink, (name,))
        failed = np.int32(_call(state.ftruncate, (file, size)))
        if state.posix_fallocate and not failed:
            failed = np.int32(_call(state.posix_fallocate, (file, 0, size)))
        if not failed or failed == _UNSUPPORTED:
            mapped = _call(state.mmap, (0, size, _READ_WRITE, _SHARED, file, 0))
        _call(state.close, (file,))
    _call(state.c_free, (name,))
    if mapped == -1:
        state.wanted = size
    return max(mapped, 0)


@step
def _obtain(address: int, wanted: int, zeroed: int) -> int:
    state, size = _state_at(address, 0), wanted + _HEADER
    spills = size >= state.least and state.held + size > state.budget
    if spills:
        start = _map_scratch_file(address, size)
    elif zeroed:
        start = _call(state.calloc, (state.context, size, 1))
    else:
        start = _call(state.malloc, (state.context, size))
    if not start:
        return 0
    int64s(start)[0], int64s(start)[1] = size, spills
    _add_atomically(address + _HELD, 0 if spills else size)
    return start + _HEADER


@step
def _give_back(address: int, data: int) -> int:
    if data:
        state, start = _state_at(address, 0), data - _HEADER
        size = int64s(start)[0]
        if int64s(start)[1]:
            return _call(state.munmap, (start, size))
        _add_atomically(address + _HELD, -size)
        _call(state.free, (state.context, start, size))
    return 0


@callback(2)
def array_malloc(address: int, size: int) -> int:
    return _obtain(address, size, 0)


@callback(3)
def array_calloc(address: int, count: int, width: int) -> int:
    return _obtain(address, count * width, 1)


@callback(3)
def array_realloc(address: int, data: int, size: int) -> int:
    moved = _obtain(address, size, 0)
    if moved and data:
        copy(moved, data, min(size, int64s(data - _HEADER)[0] - _HEADER))
        _give_back(address, data)
    return moved


@callback(3)
def array_free(address: int, data: int, _: int) -> int:
    return _give_back(address, data)
