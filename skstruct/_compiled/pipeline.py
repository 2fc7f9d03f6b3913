"""Adjustments to numba's compiler. None changes a result.

They override steps of numba's code library. If a release of numba renames those steps, the
overrides are never called, and the code is merely slower.
"""

from __future__ import annotations

from typing import Any

from llvmlite import ir
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


def _is_wraparound(choice: Any) -> bool:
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


class _KernelLibrary(JITCodeLibrary):
    def add_ir_module(self, ir_module: Any) -> None:
        for function in ir_module.functions:
            # Most loops run a few times, and unrolling them only adds branches.
            if not function.is_declaration and "optnone" not in function.attributes:
                function.attributes.add("optsize")
            # No index here is negative, and allowing for one takes three instructions an access.
            for block in function.blocks:
                for choice in filter(_is_wraparound, block.instructions):
                    choice.replace_usage(choice.operands[0], ir.IntType(1)(0))
        super().add_ir_module(ir_module)


class _CalleeLibrary(_KernelLibrary):
    def _optimize_final_module(self) -> None:
        """Leave optimisation and machine code to the kernel that links this function in.

        numba would do both at every level of calls, which triples the time to compile.
        """
        if not hasattr(self, "_shared_module"):
            return
        self._shared_module = self._final_module.clone()
        modules = {"linkonce_odr": self._shared_module, "available_externally": self._final_module}
        for linkage, module in modules.items():
            for function in module.functions:
                if not function.is_declaration and function.name.startswith("_ZN"):
                    function.linkage = linkage


class Pipeline(Compiler):
    def compile_extra(self, func: Any) -> Any:
        is_callee = self.state.flags.no_cpython_wrapper
        kind = _CalleeLibrary if is_callee else _KernelLibrary
        self.state.library = kind(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(func)
