"""Calling compiled kernels, which needs llvmlite's loader but not numba."""

import ctypes
import functools
import json
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from parspade.kernels import cache

# As numba lays a function out: where to put its result and its exception, then its arguments.
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)
_loading = threading.Lock()


def kernels_of(package: str) -> Callable[[str], "Kernel"]:
    """The `__getattr__` of a folder of kernels."""

    @functools.cache
    def find(name: str) -> Kernel:
        if name.startswith("_"):
            raise AttributeError(name)
        return Kernel(package.rpartition(".")[2], name)

    return find


class Kernel:
    """Loaded when it is first called. It runs without the GIL."""

    def __init__(self, unit: str, name: str) -> None:
        self._unit, self._name = unit, name
        self._entry: Any = None

    def load(self) -> None:
        with _loading:
            engine, signatures = _load_unit(self._unit)
            arguments, self._results = signatures[self._name]["arguments"], signatures[self._name]["results"]
            self._arrays = [kind and (np.dtype(kind[0]), kind[1], kind[2]) for kind in arguments]
            size = sum(1 + kind[1] if kind else 1 for kind in arguments)
            self._words = ctypes.c_int64 * (max(size, self._results) + 2)
            self._entry = _ENTRY(engine.get_function_address(self._name))

    def __call__(self, *values: Any) -> Any:
        if self._entry is None:
            self.load()
        given = []
        for value, kind in zip(values, self._arrays, strict=True):
            if kind is None:
                given.append(int(value))
                continue
            flags = value.flags
            if not (
                value.dtype == kind[0]
                and value.ndim == kind[1]
                and flags.c_contiguous
                and flags.writeable >= kind[2]
            ):
                raise TypeError(
                    f"{self._name} needs a contiguous array of (type, dimensions, writable) {kind}"
                )
            given += [value.ctypes.data, *value.shape]
        words = self._words(*given)
        spare = ctypes.addressof(words) + ctypes.sizeof(words) - 16
        # A function that returns None has the status -2.
        if self._entry(spare, spare + 8, words) > 0:
            raise RuntimeError(f"{self._name} raised an exception")
        return words[: self._results] if self._results > 1 else words[0] if self._results else None


@functools.cache
def _load_unit(unit: str) -> tuple[Any, dict[str, Any]]:
    from llvmlite import binding

    signatures, code = cache.code_of(unit).split(b"\n", 1)
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_default_triple().create_target_machine(jit=True)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine, json.loads(signatures)
