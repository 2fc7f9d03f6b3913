"""Adjustments to numba's compiler. None changes a result.

All rest on names that numba does not promise to keep. If one that this module imports is gone,
``jit`` does without it; an option or a step that is gone is passed over. The code is then slower.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

from llvmlite import ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.cpu import CPUTargetOptions


def _is_wraparound(choice: ir.Instruction) -> bool:
    """Whether an instruction is numba's ``index + length if index < 0 else index``."""
    if not isinstance(choice, ir.SelectInstr):
        return False
    test, wrapped, index = choice.operands
    return (
        isinstance(test, ir.ICMPInstr)
        and test.op == "slt"
        and test.operands[0] is index
        and getattr(test.operands[1], "constant", None) == 0
        and getattr(wrapped, "opname", "") == "add"
        and wrapped.operands[0] is index
    )


def _simplify(function: ir.Function) -> None:
    # Most loops run a few times, and unrolling them only adds branches.
    if not function.is_declaration and "optnone" not in function.attributes:
        function.attributes.add("optsize")
    # No index here is negative, and allowing for one takes three instructions an access.
    for block in function.blocks:
        for choice in filter(_is_wraparound, block.instructions):
            choice.replace_usage(choice.operands[0], ir.IntType(1)(0))


class _EntryLibrary(JITCodeLibrary):
    def add_ir_module(self, ir_module: ir.Module) -> None:
        with suppress(AttributeError):
            for function in ir_module.functions:
                _simplify(function)
        super().add_ir_module(ir_module)


class _CalleeLibrary(_EntryLibrary):
    def _optimize_final_module(self) -> None:
        """Leave optimisation and machine code to the entry that links this function in.

        numba would do both at every level of calls, which triples the time to compile.
        """
        if not (hasattr(self, "_shared_module") and hasattr(self, "_final_module")):
            super()._optimize_final_module()
            return
        self._shared_module = self._final_module.clone()
        modules = {"linkonce_odr": self._shared_module, "available_externally": self._final_module}
        for linkage, module in modules.items():
            for function in module.functions:
                if not function.is_declaration and function.name.startswith("_ZN"):
                    function.linkage = linkage


class _PatchedCompiler(Compiler):
    def compile_extra(self, func: Callable[..., object]) -> object:
        with suppress(AttributeError, TypeError):
            kind = _CalleeLibrary if self.state.flags.no_cpython_wrapper else _EntryLibrary
            library = kind(self.state.targetctx.codegen(), func.__qualname__)
            library.enable_object_caching()
            self.state.library = library
        return super().compile_extra(func)


def _options(**wanted: bool) -> dict[str, object]:
    known = {name: value for name, value in wanted.items() if hasattr(CPUTargetOptions, name)}
    return {"pipeline_class": _PatchedCompiler, **known}


# Without numba's runtime, an allocation fails to compile and array views cost no reference count.
OPTIONS = {
    "entry": _options(_nrt=False, no_cfunc_wrapper=True),
    "callee": _options(_nrt=False, no_cfunc_wrapper=True, no_cpython_wrapper=True),
}
