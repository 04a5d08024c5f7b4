"""Calling compiled kernels, which needs no numba."""

import ctypes
import functools
import json
import mmap
import struct
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from parspade.kernels import cache

_ENTRY = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p)  # true if the kernel raised an exception
# `array.ctypes.data`, several times as fast. In numpy's PyArrayObject, `data` follows Python's own header.
_word_at, _DATA_FIELD = ctypes.c_int64.from_address, object.__basicsize__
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

    def load(self) -> int:
        """Returns the address of its entry, which other kernels can call."""
        with _loading:
            address_of, signatures = _load_unit(self._unit)
            arguments, self._results = signatures[self._name]["arguments"], signatures[self._name]["results"]
            self._arrays = [kind and (np.dtype(kind[0]), kind[1], kind[2]) for kind in arguments]
            size = sum(1 + kind[1] if kind else 1 for kind in arguments)
            self._words = ctypes.c_int64 * max(size, self._results)
            self._code = address_of  # keeps it mapped
            self._entry = _ENTRY(address_of(self._name))
        return address_of(self._name)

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
            given += [_word_at(id(value) + _DATA_FIELD).value, *value.shape]
        words = self._words(*given)
        if self._entry(words):
            raise RuntimeError(f"{self._name} raised an exception")
        return words[: self._results] if self._results > 1 else words[0] if self._results else None


@functools.cache
def _load_unit(unit: str) -> tuple[Callable[[str], int], dict[str, Any]]:
    """A function that gives a kernel's address and keeps its code alive, and the kernels' signatures."""
    header, code = cache.code_of(unit).split(b"\n", 1)
    facts = json.loads(header)
    return _map_image(code, **facts["image"]) if facts["image"] else _load_object(code), facts["signatures"]


def _map_image(code: bytes, functions: dict[str, int], addresses: list[Any]) -> Callable[[str], int]:
    library, memory = ctypes.CDLL(None, use_errno=True), mmap.mmap(-1, len(code), mmap.MAP_PRIVATE)
    memory.write(code)
    image = np.frombuffer(memory, np.uint8)
    for place, symbol, addend in addresses:
        base = ctypes.cast(library[symbol], ctypes.c_void_p).value if symbol else image.ctypes.data
        struct.pack_into("<Q", memory, place, base + addend)
    if library.mprotect(
        ctypes.c_void_p(image.ctypes.data), ctypes.c_size_t(len(code)), mmap.PROT_READ | mmap.PROT_EXEC
    ):
        raise OSError(ctypes.get_errno(), "This system doesn't let the process run compiled kernels")
    return lambda name: image.ctypes.data + functions[name]


def _load_object(code: bytes) -> Callable[[str], int]:
    from llvmlite import binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_default_triple().create_target_machine(jit=True)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
    engine.add_object_file(binding.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine.get_function_address
