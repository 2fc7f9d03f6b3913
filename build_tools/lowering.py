"""Turn entries into LLVM code, and that into machine code for each level of CPU."""

from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir

from skstruct._compiled.toolchain.compiler.jit import declared_types

# Each level's CPU, and the features taken from it so that extension.c can test for all the rest.
LEVELS = {"plain": ("x86-64", ""), "avx2": ("x86-64-v3", "-f16c,-lzcnt,-movbe")}
_DOOR = "skstruct_door_"
_BUILDERS_ADDRESS = "numba.dynamic.globals"


def door_name(entry: str, level: str) -> str:
    """Name the function through which extension.c calls an entry."""
    return f"{_DOOR}{entry}_{level}"


def _door(entry: str, result: Any) -> llvm.ModuleRef:
    """Write the door of an entry, given numba's result of compiling it.

    numba's function takes a place for its result, one for an exception, and then each field of
    each argument. The door takes those two places, and an array with 8 bytes for each field.
    """
    descriptor = result.fndesc
    convention = result.target_context.call_conv
    kind = convention.get_function_type(descriptor.restype, descriptor.argtypes)
    module = ir.Module()
    function = ir.Function(module, kind, descriptor.mangled_name)
    word = ir.IntType(64)
    door_kind = ir.FunctionType(kind.return_type, [*kind.args[:2], word.as_pointer()])
    door = ir.Function(module, door_kind, _DOOR + entry)
    builder = ir.IRBuilder(door.append_basic_block())
    *arguments, words = door.args
    for position, field in enumerate(kind.args[2:]):
        address = builder.gep(words, [word(position)])
        arguments.append(builder.load(builder.bitcast(address, field.as_pointer())))
    # Inlined, the entry would lose its own attributes, which ask for compact loops.
    builder.ret(builder.call(function, arguments, attrs=["noinline"]))
    return llvm.parse_assembly(str(module))


def lower(dispatchers: list[Any]) -> bytes:
    """Return the bitcode of some entries, with their doors and all that they call."""
    module = llvm.parse_assembly("")
    for dispatcher in dispatchers:
        arguments, result_type = declared_types(dispatcher.py_func)
        dispatcher.compile(tuple(arguments.values()))
        result = dispatcher.overloads[tuple(arguments.values())]
        if result.signature.return_type != result_type:
            raise TypeError(
                f"{dispatcher.__name__} returns {result.signature.return_type}, but is annotated "
                f"to return {result_type}."
            )
        # The door goes first, since the linker leaves out whatever nothing calls.
        module.link_in(_door(dispatcher.__name__, result))
        module.link_in(result.library._get_module_for_linking(), preserve=True)
    return module.as_bitcode()


def emit(bitcode: bytes, level: str) -> bytes:
    """Optimise bitcode for a level of CPU, and return the content of an object file."""
    module = llvm.parse_bitcode(bitcode)
    for value in [*module.functions, *module.global_variables]:
        if value.name.startswith(_DOOR):
            value.name = door_name(value.name.removeprefix(_DOOR), level)
        elif not (value.is_declaration or value.name.startswith(_BUILDERS_ADDRESS)):
            # The linker would merge the two levels' copies of any other function into one.
            value.linkage = "internal"
    cpu, features = LEVELS[level]
    target = llvm.Target.from_triple(llvm.get_process_triple())
    machine = target.create_target_machine(cpu, features, opt=3, reloc="pic", codemodel="small")
    passes = llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options(speed_level=3))
    passes.getModulePassManager().run(module, passes)
    for value in [*module.functions, *module.global_variables]:
        if value.name.startswith(("numba", "NRT_", "Py")):
            raise RuntimeError(f"A loop uses {value.name}, which exists only in numba's process.")
    return machine.emit_object(module)
