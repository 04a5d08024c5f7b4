"""A kernel's entry: a C function, made by numba's `cfunc`, that takes one array of 64-bit words.

An integer is one word. An array is its address, and then its shape. The results overwrite the first words.
"""

import functools
import typing
from typing import Any

import numba
from numba import types

from parspade.kernels.common.pointers import pointer_to
from parspade.kernels.declarations import Declared, compiled

# Each expression inside a `try` makes numba much slower, so it has only the call.
_SOURCE = """
def entry(words):
    arguments = ({arguments},)
    try:
        returned = kernel(*arguments)
    except:
        return True
    {results} = returned
    return False
"""
_WORDS, _pointer = types.CPointer(types.int64), pointer_to(types.voidptr)


@functools.cache
def _reader(kind: Any) -> Any:
    """`read(words, at)`, which gives an argument of this type."""
    shape = "".join(f"words[at + {axis + 1}], " for axis in range(getattr(kind, "ndim", 0)))
    value = f"carray(pointer(words[at]), ({shape}), scalar)" if shape else "scalar(words[at])"
    names = {"carray": numba.carray, "pointer": _pointer, "scalar": getattr(kind, "dtype", kind)}
    return numba.njit([kind(_WORDS, types.int64)], forceinline=True)(
        eval(f"lambda words, at: {value}", names)
    )


def entry_of(kernel: Declared) -> tuple[Any, dict[str, Any]]:
    """The `cfunc`, and the signature by which native.py calls it."""
    returned = typing.get_type_hints(kernel.function)["return"]
    count = len(typing.get_args(returned)) or int(returned is not type(None))
    arrays = [
        (str(kind.dtype), kind.ndim, kind.mutable) if isinstance(kind, types.Array) else None
        for kind in kernel.arguments
    ]
    signature = {"arguments": arrays, "results": count}
    if kernel.is_callback:
        return numba.cfunc(types.int64(*kernel.arguments))(kernel.function), signature
    names, arguments, at = {"kernel": compiled(kernel.function, [kernel.arguments])}, [], 0
    for kind in kernel.arguments:
        names[f"read{at}"] = _reader(kind)
        arguments.append(f"read{at}(words, {at})")
        at += 1 + getattr(kind, "ndim", 0)
    results = ", ".join(f"words[{place}]" for place in range(count)) or "_"
    exec(_SOURCE.format(results=results, arguments=", ".join(arguments)), names)
    return numba.cfunc(types.boolean(_WORDS))(names["entry"]), signature
