"""Measuring how much of its time the main thread holds Python's lock. One core is enough for that."""

import ctypes
import signal
import sys

from llvmlite import binding

_SAMPLE_SECONDS = 0.001
# A handler in Python would wait for the lock, so it could never see the lock free.
_HANDLER = """
@samples = global [2 x i64] zeroinitializer
declare i32 @PyGILState_Check()
define void @sample(i32 %signal) {
  %held = call i32 @PyGILState_Check()
  %count = getelementptr i64, ptr @samples, i32 %held
  atomicrmw add ptr %count, i64 1 monotonic
  ret void
}
"""


class LockSampler:
    """It takes over SIGALRM, so it is for a process that does nothing else, and lasts as long as that."""

    def __init__(self) -> None:
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        binding.add_symbol(
            "PyGILState_Check", ctypes.cast(ctypes.pythonapi.PyGILState_Check, ctypes.c_void_p).value
        )
        machine = binding.Target.from_default_triple().create_target_machine(jit=True)
        self._engine = binding.create_mcjit_compiler(binding.parse_assembly(_HANDLER), machine)
        self._engine.finalize_object()
        self._samples = (ctypes.c_int64 * 2).from_address(self._engine.get_global_value_address("samples"))
        ctypes.CDLL(None).signal(signal.SIGALRM, ctypes.c_void_p(self._engine.get_function_address("sample")))
        signal.setitimer(signal.ITIMER_REAL, _SAMPLE_SECONDS, _SAMPLE_SECONDS)

    def stop(self) -> None:
        signal.setitimer(signal.ITIMER_REAL, 0)

    def held_seconds(self) -> float:
        """So far. A Python without the lock has threads that count as holding it."""
        return self._samples[1] * _SAMPLE_SECONDS * getattr(sys, "_is_gil_enabled", lambda: True)()
