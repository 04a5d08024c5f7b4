"""Declaring kernels. Only the compiler's process imports this, or any module that has a kernel."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numba

_njit: Any = numba.njit  # its annotations lack some options


def _if_accepted(**options: bool) -> dict[str, bool]:
    try:
        _njit([()], **options)(lambda: None)
    except Exception:
        return {}
    return options


# These aren't public, so nothing depends on them. They skip work that kernels don't need: wrappers for
# Python, array expressions, and numba's runtime, without which a kernel that allocates fails to compile.
_SHORTCUTS = _if_accepted(no_cpython_wrapper=True, no_cfunc_wrapper=True, no_rewrites=True, _nrt=False)


def compiled(function: Callable[..., Any], signatures: Any = None, **options: Any) -> Any:
    return _njit(signatures, error_model="numpy", **_SHORTCUTS, **options)(function)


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
    """Numba would compile a function again for each constant, and each width of integer, that it is given.

    If a later numba doesn't ask `compile`, it does just that, and compiling takes longer.
    """
    compile_for = dispatcher.compile

    def widened(kind: Any) -> Any:
        kind = numba.types.unliteral(kind)
        return numba.int64 if kind in (numba.int8, numba.int16, numba.int32) else kind

    dispatcher.compile = lambda kinds: compile_for(tuple(map(widened, kinds)))
    return dispatcher


def step(function: Callable[..., Any]) -> Any:
    """A function that only kernels call. Signed integers reach it as int64."""
    return _with_wide_integers(compiled(function))


def inline(function: Callable[..., Any]) -> Any:
    """A small step that must vanish into the loop that calls it."""
    return _with_wide_integers(compiled(function, forceinline=True))


def spliced(function: Callable[..., Any]) -> Any:
    """A step with one caller. Were it compiled by itself, so would all steps below it be, once more."""
    return compiled(function, inline="always")


def kernel(*arguments: Any) -> Callable[[Callable[..., Any]], Declared]:
    """A function that Python calls, by the types of its arguments: arrays and integers.

    As its annotation must say, it returns None, an integer or a tuple of them. Callers import it from
    its folder's package.
    """
    return lambda function: Declared(function, arguments)


def callback(count: int) -> Callable[[Callable[..., Any]], Declared]:
    """A plain C function of so many 64-bit words, and with one as its result, for a library to call."""
    return lambda function: Declared(function, (numba.int64,) * count, is_callback=True)
