"""numba's compiler, with one more pass, which casts the integers around each array access.

numba tests the sign of every signed index, to support `a[-1]`. No kernel uses negative indices, so
the pass casts each index to an unsigned type, which has no test. This saves about a third of the
time of a parallel sweep; the residual schedule and the junction tree gain little. The pass also
widens each int32 when it is read, because numba compiles a helper again for each argument type.

Unsigned index arrays, the public alternative, do not remove the test. Nearly every index is
computed, as in `start + x`, and numba types unsigned + signed (literals included) as int64. A
variable that is assigned both uint64 and int64 becomes float64. So each access would need an
explicit cast, which the interpreter, running the same source, would execute as a function call.

The pass uses numba's private IR, so `pyproject.toml` bounds numba's version. Run the slow tests and
the benchmarks before raising the bound. numba's objects are untyped, hence `Any`.
"""

from contextlib import nullcontext
from contextvars import ContextVar
from typing import Any

from llvmlite.binding import ffi  # type: ignore[import-untyped]
from numba import types
from numba.core import ir
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.errors import WarningsFixer  # type: ignore[attr-defined]
from numba.core.ir_utils import build_definitions
from numba.core.untyped_passes import GenericRewrites
from numba.extending import intrinsic

_is_compiling_kernel = ContextVar("is_compiling_kernel", default=False)
_catch_warnings = WarningsFixer.catch_warnings


def compile_kernel(dispatcher: Any, arguments: tuple[object, ...]) -> None:
    """Compile for the types of `arguments`, or load from the cache."""
    with _is_compiling_kernel.set(True):
        dispatcher.compile(tuple(map(dispatcher.typeof_pyval, arguments)))


def suspend_llvm() -> None:
    """Wait for another thread's LLVM call to return, and block its next one permanently."""
    ffi.lib._lock.__enter__()


def _catch_warnings_outside_kernels(*arguments: object, **keywords: object) -> Any:
    """Type inference swaps the process's warning filters, which loses other threads' changes."""
    return nullcontext() if _is_compiling_kernel.get() else _catch_warnings(*arguments, **keywords)


WarningsFixer.catch_warnings = _catch_warnings_outside_kernels


@intrinsic
def to_unsigned(_: Any, index: Any) -> Any:
    return _define_cast(index, types.uintp if isinstance(index, types.Integer) else index)


@intrinsic
def widen_int32(_: Any, value: Any) -> Any:
    return _define_cast(value, types.int64 if value == types.int32 else value)


@register_pass(mutates_CFG=False, analysis_only=False)
class CastIntegers(FunctionPass):
    """Rewrites `a[i]` as `widen_int32(a[to_unsigned(i)])`, and casts the index of `a[i] = x`."""

    _name = "tonggraph_nb_cast_integers"

    def __init__(self) -> None:
        FunctionPass.__init__(self)

    def run_pass(self, state: Any) -> bool:
        for block in state.func_ir.blocks.values():
            statements, block.body = block.body, []
            for statement in statements:
                access = statement.value if isinstance(statement, ir.Assign) else statement
                is_read = isinstance(access, ir.Expr) and access.op == "getitem"
                if is_read or isinstance(access, ir.SetItem):
                    access.index = _assign_temporary(
                        block, _build_call(block, to_unsigned, access.index)
                    )
                if is_read:
                    statement.value = _build_call(
                        block, widen_int32, _assign_temporary(block, access)
                    )
                block.append(statement)
        state.func_ir._definitions = build_definitions(state.func_ir.blocks)
        return True


class Compiler(CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(CastIntegers, GenericRewrites)
        passes.finalize()
        return [passes]


def _define_cast(source_type: Any, target_type: Any) -> Any:
    def generate_code(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return context.cast(builder, arguments[0], source_type, target_type)

    return target_type(source_type), generate_code


def _build_call(block: Any, function: Any, argument: Any) -> Any:
    callee = _assign_temporary(block, ir.Global(function.__name__, function, argument.loc))
    return ir.Expr.call(callee, [argument], (), argument.loc)


def _assign_temporary(block: Any, value: Any) -> Any:
    variable = block.scope.make_temp(value.loc)
    block.append(ir.Assign(value, variable, value.loc))
    return variable
