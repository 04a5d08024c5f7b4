"""Taking over the memory of numpy's arrays, by the memory handlers of its C API (NEP 49).

The handler's functions are kernels. Python can't serve, as numpy frees arrays while exceptions unwind.
"""

import contextvars
import ctypes
import functools
import os
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from parspade.kernels import allocate
from parspade.kernels.allocate.state import C_FUNCTIONS, NUMPY_FUNCTIONS, STATE

LEAST_SPILLED_BYTES = 1 << 18
_SET_HANDLER, _DEFAULT_HANDLER = 304, 306  # places in numpy's table, which are part of its ABI
_NAME, _CAPSULE_NAME = "parspade", b"mem_handler"
_HANDLER = np.dtype([("name", "S127"), ("version", np.uint8), ("allocator", np.int64, 5)])
_OBJECT, _ADDRESS = ctypes.py_object, ctypes.c_void_p
_PATH_BYTES = 8192
_idle: list["Allocator"] = []

Result = TypeVar("Result")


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


def uncounted(step: Callable[..., Result], *arguments: Any) -> Result:
    """Run a step under numpy's own handler, as its memory is accounted for in another way."""
    context = contextvars.copy_context()
    if np._core.multiarray.get_handler_name() == _NAME:  # type: ignore[attr-defined]
        set_handler, default, _ = _numpy_api()
        context.run(set_handler, default)
    return context.run(step, *arguments)


class Allocator:
    """Arrays are private while they take up to `budget` bytes in all. Further ones are files in `scratch`.

    An array may be the last thing that the interpreter frees. So an allocator never goes, and is used again.
    """

    def __init__(self) -> None:
        library = ctypes.CDLL(None)
        functions = [getattr(allocate, f"array_{name}") for name in NUMPY_FUNCTIONS[1:]]
        self.state, self._template = np.zeros((), STATE), ctypes.create_string_buffer(_PATH_BYTES)
        for name, address in zip(NUMPY_FUNCTIONS, _numpy_api()[2], strict=True):
            self.state[name] = address
        for name in C_FUNCTIONS:
            self.state[name] = ctypes.cast(getattr(library, name.removeprefix("c_"), 0), _ADDRESS).value or 0
        allocator = [self.state.ctypes.data, *(each.load() for each in functions)]
        handler = np.array((_NAME, 1, allocator), _HANDLER)
        new_capsule = _python_function("PyCapsule_New", _OBJECT, _ADDRESS, ctypes.c_char_p, _ADDRESS)
        self._capsule = new_capsule(handler.ctypes.data, _CAPSULE_NAME, None)
        ctypes.pythonapi.Py_IncRef(_OBJECT((self, handler, functions, _CAPSULE_NAME)))

    @classmethod
    def lent(cls, owner: object, scratch: Path | None, budget: int) -> "Allocator":
        """Until `owner` goes. Arrays that outlive one owner still take memory, so they count for the next."""
        try:
            self = _idle.pop()
        except IndexError:
            self = cls()
        weakref.finalize(owner, _idle.append, self)
        self._template.value = os.fsencode(scratch / ".parspade-XXXXXX") if scratch else b""
        self.state["template"] = ctypes.addressof(self._template) if scratch else 0
        self.state["budget"], self.state["least"], self.state["wanted"] = budget, LEAST_SPILLED_BYTES, 0
        return self

    @contextmanager
    def active(self) -> Iterator[None]:
        """In this thread's context. An array is always freed by the handler that made it."""
        set_handler = _numpy_api()[0]
        before = set_handler(self._capsule)
        try:
            yield
        finally:
            set_handler(before)
