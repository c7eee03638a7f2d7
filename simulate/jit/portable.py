"""Compiles a user's step or update function so that it computes as it does on tensors."""

import operator
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np
from numba import njit, types
from numba.core import compiler, ir
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.typed_passes import NopythonTypeInference
from numba.extending import overload

from simulate.jit import stamp
from simulate.jit.fingerprints import is_library, names


def is_ours(function: Callable[..., Any]) -> bool:
    """Ranvier's own functions need no rewriting, and are not edited while it runs."""
    return (function.__module__ or "").startswith("simulate.")


def frozen(item: Any, attributes: tuple[str, ...] = ()) -> Any:
    """A new compiled copy of a function and of its helpers, as they are now.

    Numba would otherwise reuse the code of a helper that has since been edited.
    """
    if isinstance(item, ModuleType) and not is_library(item):
        module = ModuleType(item.__name__)
        for name in set(attributes) & vars(item).keys():
            setattr(module, name, frozen(vars(item)[name], tuple(set(attributes) - {name})))
        return module
    if not isinstance(item, FunctionType) or is_library(item) or is_ours(item):
        return item
    read, attributes = names(item.__code__)
    scope = {x: frozen(item.__globals__[x], attributes) for x in read if x in item.__globals__}
    cells = tuple(CellType(frozen(x.cell_contents, attributes)) for x in item.__closure__ or ())
    copy = FunctionType(
        item.__code__, {"__name__": item.__module__} | scope, None, item.__defaults__, cells
    )
    return njit(forceinline=True, error_model="numpy", pipeline_class=_Compiler)(stamp(copy))


def _as_in_torch(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """An operator for which float32 with any other number gives float32, not float64."""

    def operate(left: Any, right: Any) -> Any:
        return function(left, right)

    @overload(operate, jit_options={"forceinline": True, "error_model": "numpy"})
    def choose(left: Any, right: Any) -> Callable[[Any, Any], Any]:
        def in_float32(left: Any, right: Any) -> Any:
            return function(np.float32(left), np.float32(right))

        return in_float32 if types.float32 in (left, right) else operate

    return operate


_NAMES = "add", "sub", "mul", "truediv", "floordiv", "mod", "lt", "le", "gt", "ge", "eq", "ne"
_OPERATORS = {getattr(operator, name): _as_in_torch(getattr(operator, name)) for name in _NAMES}


@register_pass(mutates_CFG=False, analysis_only=False)
class _KeepFloat32(FunctionPass):
    _name = "keep_float32"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            for assignment in block.find_insts(ir.Assign):
                step = assignment.value
                if isinstance(step, ir.Expr) and step.op in ("binop", "inplace_binop"):
                    function = step.fn if step.op == "binop" else step.immutable_fn
                    if function in _OPERATORS:
                        assignment.value = ir.Expr.binop(function, step.lhs, step.rhs, step.loc)
                        assignment.value.fn = _OPERATORS[function]
        return True


class _Compiler(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        order = [each for each, _ in passes.passes]
        passes.add_pass_after(_KeepFloat32, order[order.index(NopythonTypeInference) - 1])
        passes.finalize()
        return [passes]
