"""Declaring kernels. Only the compiler's process imports this, or any module that has a kernel."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba

# Kernels allocate nothing, so they do without numba's runtime, and their object code stands alone.
_OPTIONS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
_OPTIONS["no_rewrites"] = True  # they only serve array expressions, and cost time
_njit: Any = numba.njit  # its annotations lack these options


class Declared(NamedTuple):
    function: Any
    arguments: tuple[Any, ...]
    is_callback: bool = False


def reads(scalar: Any, dimensions: int = 1) -> Any:
    """The type of an array that a kernel only reads. It accepts Arrow's arrays and writable ones."""
    return numba.types.Array(scalar, dimensions, "C", readonly=True)


def writes(scalar: Any, dimensions: int = 1) -> Any:
    return numba.types.Array(scalar, dimensions, "C")


def _with_wide_integers(dispatcher: Any) -> Any:
    """Numba would compile a function again for each constant, and each width of integer, that it is given."""
    compile_for = dispatcher.compile

    def widened(kind: Any) -> Any:
        kind = numba.types.unliteral(kind)
        return numba.int64 if kind in (numba.int8, numba.int16, numba.int32) else kind

    dispatcher.compile = lambda kinds: compile_for(tuple(map(widened, kinds)))
    return dispatcher


def step(function: Callable[..., Any]) -> Any:
    """A function that only kernels call. Signed integers reach it as int64."""
    return _with_wide_integers(_njit(**_OPTIONS)(function))


def inline(function: Callable[..., Any]) -> Any:
    """A small step that must vanish into the loop that calls it."""
    return _with_wide_integers(_njit(forceinline=True, **_OPTIONS)(function))


def spliced(function: Callable[..., Any]) -> Any:
    """A step with one caller. Were it compiled by itself, so would all steps below it be, once more."""
    return _njit(inline="always", **_OPTIONS)(function)


def kernel(*arguments: Any) -> Callable[[Callable[..., Any]], Declared]:
    """A function that Python calls, by the types of its arguments: arrays and integers.

    It returns nothing, an integer or a tuple of them. Callers import it from its folder's package.
    """
    return lambda function: Declared(_njit(**_OPTIONS)(function), arguments)


def callback(count: int) -> Callable[[Callable[..., Any]], Declared]:
    """A plain C function of so many 64-bit words, and with one as its result, for a library to call."""
    return lambda function: Declared(_njit(**_OPTIONS)(function), (numba.int64,) * count, is_callback=True)
