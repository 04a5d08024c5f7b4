"""Taking over the memory of numpy's arrays, by the memory handlers of its C API (NEP 49).

The handler's functions are kernels. Python can't serve, as numpy frees arrays while exceptions unwind.
"""

import ctypes
import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from parspade.kernels import allocate
from parspade.kernels.allocate.state import C_FUNCTIONS, NUMPY_FUNCTIONS, STATE

LEAST_SPILLED_BYTES = 1 << 18
_SET_HANDLER, _DEFAULT_HANDLER = 304, 306  # places in numpy's table, which are part of its ABI
_CAPSULE_NAME = b"mem_handler"
_HANDLER = np.dtype([("name", "S127"), ("version", np.uint8), ("allocator", np.int64, 5)])
_OBJECT, _ADDRESS = ctypes.py_object, ctypes.c_void_p


def _python_function(name: str, *kinds: Any) -> Any:
    return ctypes.PYFUNCTYPE(*kinds)((name, ctypes.pythonapi))


@functools.cache
def _numpy_api() -> tuple[Any, Any, list[int]]:
    """PyDataMem_SetHandler, the default handler, and that one's allocator."""
    content_of = _python_function("PyCapsule_GetPointer", _ADDRESS, _OBJECT, ctypes.c_char_p)
    table = ctypes.cast(content_of(np._core.multiarray._ARRAY_API, None), ctypes.POINTER(_ADDRESS))  # type: ignore[attr-defined]
    default = _OBJECT.from_address(table[_DEFAULT_HANDLER]).value
    (handler,) = np.frombuffer(
        ctypes.string_at(content_of(default, _CAPSULE_NAME), _HANDLER.itemsize), _HANDLER
    )
    return ctypes.PYFUNCTYPE(_OBJECT, _OBJECT)(table[_SET_HANDLER]), default, handler["allocator"].tolist()


class Allocator:
    """Arrays are private while they take up to `budget` bytes in all. Further ones are files in `scratch`."""

    def __init__(self, scratch: Path | None, budget: int) -> None:
        library, functions = (
            ctypes.CDLL(None),
            [getattr(allocate, f"array_{name}") for name in NUMPY_FUNCTIONS[1:]],
        )
        template = ctypes.create_string_buffer(os.fsencode(scratch / ".parspade-XXXXXX") if scratch else b"")
        values = dict(zip(NUMPY_FUNCTIONS, _numpy_api()[2], strict=True))
        values |= {name: ctypes.cast(getattr(library, name, 0), _ADDRESS).value or 0 for name in C_FUNCTIONS}
        values["c_free"] = ctypes.cast(library.free, _ADDRESS).value or 0
        values |= {"budget": budget, "least": LEAST_SPILLED_BYTES}
        values["template"] = ctypes.addressof(template) if scratch else 0
        self.state = np.array(tuple(values.get(name, 0) for name in STATE.names or ()), STATE)
        handler = np.array(
            (b"parspade", 1, [self.state.ctypes.data, *(each.load() for each in functions)]), _HANDLER
        )
        self._capsule = _python_function("PyCapsule_New", _OBJECT, _ADDRESS, ctypes.c_char_p, _ADDRESS)(
            handler.ctypes.data, _CAPSULE_NAME, None
        )
        # An array may be the last thing that the interpreter frees, so these few bytes and the code stay.
        ctypes.pythonapi.Py_IncRef(_OBJECT((self.state, handler, template, functions, _CAPSULE_NAME)))

    @contextmanager
    def active(self) -> Iterator[None]:
        """In this thread's context. An array is always freed by the handler that made it."""
        set_handler = _numpy_api()[0]
        before = set_handler(self._capsule)
        try:
            yield
        finally:
            set_handler(before)
