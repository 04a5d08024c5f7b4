"""The process that turns folders of kernels into object code. No other process imports numba.

Its arguments are a folder to write to and the units to compile.
"""

import gc
import importlib
import json
import os
import pkgutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from llvmlite import binding

from parspade.kernels.cache import LINKS_ITSELF
from parspade.kernels.declarations import Declared
from parspade.kernels.entries import entry_of
from parspade.kernels.linking import link

# The caller owns every array, so there are no references to count.
_NO_COUNTING = "define void @NRT_incref(ptr %0) { ret void } define void @NRT_decref(ptr %0) { ret void }"


def compile_unit(unit: str) -> bytes:
    """A line of JSON with each kernel's signature, then the code."""
    package = importlib.import_module(f"parspade.kernels.{unit}")
    linked: Any = None
    signatures: dict[str, Any] = {}
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        for name, value in vars(importlib.import_module(module.name)).items():
            if isinstance(value, Declared):
                entry, signatures[name] = entry_of(value)
                part = _module_of(entry, name)
                linked.link_in(part) if linked else (linked := part)
    assert linked is not None
    linked.link_in(binding.parse_assembly(_NO_COUNTING))
    for symbol in (*linked.functions, *linked.global_variables):
        if not symbol.is_declaration and symbol.name not in signatures:
            symbol.linkage = "internal"
    tuning = binding.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization, tuning.slp_vectorization = True, False
    tuning.loop_unrolling = unit != "timed"  # whose loops are mostly too short for it
    machine = _machine(LINKS_ITSELF)
    passes = binding.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(linked, passes)
    code, image = b"", None
    if LINKS_ITSELF:
        with suppress(NotImplementedError):
            code, image = link(machine.emit_object(linked.clone()))
    code = code or _machine(False).emit_object(linked)  # llvmlite loads whatever isn't an image
    return json.dumps({"signatures": signatures, "image": image}).encode() + b"\n" + code


def _module_of(entry: Any, name: str) -> Any:
    module = binding.parse_assembly(entry.inspect_llvm())
    for symbol in (*module.functions, *module.global_variables):
        if not symbol.is_declaration:
            symbol.linkage = "weak_odr"  # several kernels may bring the same step
    module.get_function(entry.native_name).name = name
    return module


def _machine(for_image: bool) -> Any:
    name, features = os.environ.get("NUMBA_CPU_NAME"), os.environ.get("NUMBA_CPU_FEATURES")
    if features is None:
        features = "" if name else binding.get_host_cpu_features().flatten()
    layout = {"reloc": "pic", "codemodel": "small"} if for_image else {"jit": True}
    target = binding.Target.from_default_triple()
    return target.create_target_machine(name or binding.get_host_cpu_name(), features, opt=3, **layout)


def main(folder: str, *units: str) -> None:
    for unit in units:
        Path(folder, unit).write_bytes(compile_unit(unit))
        print(unit, flush=True)


if __name__ == "__main__":
    gc.disable()  # numba's objects nearly all stay, and looking through them would take a fifth of the time
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    main(*sys.argv[1:])
