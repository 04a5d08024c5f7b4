"""The process that turns folders of kernels into object code. No other process imports numba.

Its arguments are a folder to write to, the processor's name and features, and the units to compile.
"""

import importlib
import json
import pkgutil
import sys
from pathlib import Path
from typing import Any

from llvmlite import binding
from numba.core import cgutils, types
from numba.np.arrayobj import populate_array

from parspade.kernels.common.pointers import I64, intrinsic
from parspade.kernels.declarations import Declared, step


def compile_unit(unit: str, machine: Any) -> bytes:
    """A line of JSON with each kernel's signature, then the object file."""
    package = importlib.import_module(f"parspade.kernels.{unit}")
    linked, signatures = None, {}
    for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
        for name, value in vars(importlib.import_module(module.name)).items():
            if isinstance(value, Declared):
                code, signatures[name] = _lower(value, name)
                linked.link_in(code) if linked else (linked := code)
    assert linked is not None
    for symbol in (*linked.functions, *linked.global_variables):
        if not symbol.is_declaration and symbol.name not in signatures:
            symbol.linkage = "internal"
    tuning = binding.create_pipeline_tuning_options(speed_level=3)
    tuning.loop_vectorization, tuning.slp_vectorization = True, False
    passes = binding.create_pass_builder(machine, tuning)
    passes.getModulePassManager().run(linked, passes)
    return json.dumps(signatures).encode() + b"\n" + machine.emit_object(linked)


def _lower(kernel: Declared, name: str) -> tuple[Any, dict[str, Any]]:
    """The IR of a function that takes the kernel's arguments from 64-bit words, and its results go there."""
    kernel.function.compile(kernel.arguments)
    signature = kernel.function.nopython_signatures[0]
    returned: Any = signature.return_type
    results = list(returned.types) if hasattr(returned, "types") else [returned] * (returned != types.none)

    @intrinsic
    def call(_: Any, address: Any) -> Any:
        def emit(context: Any, builder: Any, __: Any, values: Any) -> Any:
            words = builder.inttoptr(values[0], I64.as_pointer())
            slots = (builder.gep(words, [I64(index)]) for index in range(sys.maxsize))
            arguments = [_argument(context, builder, kind, slots) for kind in signature.args]
            value = context.get_function(types.Dispatcher(kernel.function), signature)(builder, arguments)
            parts = cgutils.unpack_tuple(builder, value) if len(results) > 1 else [value]
            for index, (part, kind) in enumerate(zip(parts, results, strict=False)):
                builder.store(
                    context.cast(builder, part, kind, types.int64), builder.gep(words, [I64(index)])
                )

        return types.void(types.int64), emit

    def enter(address: int) -> None:
        call(address)

    enter.__qualname__ = f"enter_{name}"
    entry = step(enter)
    entry.compile((types.int64,))
    code = binding.parse_assembly(entry.inspect_llvm((types.int64,)))
    (function,) = (each for each in code.functions if enter.__qualname__ in each.name)
    function.name = name
    described = [
        (str(kind.dtype), kind.ndim, kind.mutable) if isinstance(kind, types.Array) else None
        for kind in signature.args
    ]
    return code, {"arguments": described, "results": len(results)}


def _argument(context: Any, builder: Any, kind: Any, slots: Any) -> Any:
    """An integer is one word. An array is its address, and then its shape."""
    first = builder.load(next(slots))
    if not isinstance(kind, types.Array):
        return context.cast(builder, first, types.int64, kind)
    shape, element = [builder.load(next(slots)) for _ in range(kind.ndim)], context.get_data_type(kind.dtype)
    strides = [I64(context.get_abi_sizeof(element))]
    for size in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], size))
    array, data = context.make_array(kind)(context, builder), builder.inttoptr(first, element.as_pointer())
    return populate_array(array, data, shape, strides, strides[-1], None)._getvalue()


def main(folder: str, processor: str, features: str, *units: str) -> None:
    machine = binding.Target.from_default_triple().create_target_machine(
        processor, features, opt=3, codemodel="jitdefault", jit=True
    )
    for unit in units:
        Path(folder, unit).write_bytes(compile_unit(unit, machine))
        print(unit, flush=True)


if __name__ == "__main__":
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    main(*sys.argv[1:])
