"""The process that turns folders of kernels into object code. No other process imports numba.

Its arguments are a folder to write to and the units to compile.
"""

import gc
import importlib
import itertools
import json
import os
import pkgutil
import sys
from pathlib import Path
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, types
from numba.np.arrayobj import populate_array

from parspade.kernels.cache import LINKS_ITSELF
from parspade.kernels.common.pointers import I64
from parspade.kernels.declarations import Declared
from parspade.kernels.linking import link


def compile_unit(unit: str, machine: Any) -> bytes:
    """A line of JSON with each kernel's signature, then the code."""
    package = importlib.import_module(f"parspade.kernels.{unit}")
    linked: Any = None
    signatures: dict[str, Any] = {}
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        for name, value in vars(importlib.import_module(module.name)).items():
            if isinstance(value, Declared):
                for part in _lower(value, name, signatures):
                    linked.link_in(part) if linked else (linked := part)
    assert linked is not None
    for symbol in (*linked.functions, *linked.global_variables):
        if not symbol.is_declaration and symbol.name not in signatures:
            symbol.linkage = "internal"
    tuning = binding.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization, tuning.slp_vectorization = True, False
    tuning.loop_unrolling = unit != "timed"  # whose loops are mostly too short for it
    passes = binding.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(linked, passes)
    code, image = link(machine.emit_object(linked)) if LINKS_ITSELF else (machine.emit_object(linked), None)
    return json.dumps({"signatures": signatures, "image": image}).encode() + b"\n" + code


def _lower(kernel: Declared, name: str, signatures: dict[str, Any]) -> tuple[Any, Any]:
    """The kernel's IR, and that of its entry, whose arguments and results are 64-bit words of one array."""
    kernel.function.compile(kernel.arguments)
    compiled = kernel.function.overloads[kernel.arguments]
    context, returned = compiled.target_context, compiled.signature.return_type
    results = list(returned.types) if hasattr(returned, "types") else [returned] * (returned != types.none)
    arrays = [
        (str(kind.dtype), kind.ndim, kind.mutable) if isinstance(kind, types.Array) else None
        for kind in kernel.arguments
    ]
    signatures[name] = {"arguments": arrays, "results": len(results)}

    module = context.create_module(name)
    shape = (I64, [I64] * len(arrays)) if kernel.is_callback else (ir.IntType(8), [I64.as_pointer()])
    entry = ir.Function(module, ir.FunctionType(*shape), name)
    builder = ir.IRBuilder(entry.append_basic_block())
    slots = (builder.gep(entry.args[0], [I64(index)]) for index in itertools.count())
    arguments = (
        entry.args
        if kernel.is_callback
        else [_argument(context, builder, kind, slots) for kind in kernel.arguments]
    )
    function = context.declare_function(module, compiled.fndesc)
    status, value = context.call_conv.call_function(builder, function, returned, kernel.arguments, arguments)
    parts = cgutils.unpack_tuple(builder, value) if len(results) > 1 else [value]
    for index, (part, kind) in enumerate(zip(parts, [] if kernel.is_callback else results, strict=False)):
        builder.store(
            context.cast(builder, part, kind, types.int64), builder.gep(entry.args[0], [I64(index)])
        )
    builder.ret(value if kernel.is_callback else builder.zext(status.is_error, ir.IntType(8)))
    body = binding.parse_assembly(compiled.library.get_llvm_str())
    for symbol in (*body.functions, *body.global_variables):
        if not symbol.is_declaration:
            symbol.linkage = "weak_odr"  # several kernels may bring the same step
    return body, binding.parse_assembly(str(module))


def _argument(context: Any, builder: Any, kind: Any, slots: Any) -> Any:
    """An integer is one word. An array is its address, and then its shape."""
    first = builder.load(next(slots))
    if kind == types.boolean:
        return builder.icmp_unsigned("!=", first, I64(0))
    if not isinstance(kind, types.Array):
        return context.cast(builder, first, types.int64, kind)
    shape, element = [builder.load(next(slots)) for _ in range(kind.ndim)], context.get_data_type(kind.dtype)
    strides = [I64(context.get_abi_sizeof(element))]
    for size in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], size))
    array, data = context.make_array(kind)(context, builder), builder.inttoptr(first, element.as_pointer())
    return populate_array(array, data, shape, strides, strides[-1], None)._getvalue()


def main(folder: str, *units: str) -> None:
    name, features = os.environ.get("NUMBA_CPU_NAME"), os.environ.get("NUMBA_CPU_FEATURES")
    if features is None:
        features = "" if name else binding.get_host_cpu_features().flatten()
    layout = {"reloc": "pic", "codemodel": "small"} if LINKS_ITSELF else {"jit": True}
    target = binding.Target.from_default_triple()
    machine = target.create_target_machine(name or binding.get_host_cpu_name(), features, opt=3, **layout)
    for unit in units:
        Path(folder, unit).write_bytes(compile_unit(unit, machine))
        print(unit, flush=True)


if __name__ == "__main__":
    gc.disable()  # numba's objects nearly all stay, and looking through them would take a fifth of the time
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    main(*sys.argv[1:])
