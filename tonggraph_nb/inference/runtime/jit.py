"""Execute one Python source in two modes: compiled by numba, or interpreted where that is faster.

Compiling takes seconds, and a classroom model runs in milliseconds without it. So a `Kernel`
is interpreted for small jobs until compiled code is available, and waits for the compiler only
when the job is large. Both modes give bit-identical results.

A kernel's helpers are the plain functions of its own file, because numba's cache does not detect
edits to other files. Kernels allocate nothing: they index one-dimensional arrays, write in place
and return scalars. No index is ever negative, and compiled code does not check. Callers run long
jobs in chunks, since Ctrl-C is seen only between calls.

Compilation runs on a daemon thread even when a call waits for it, so Ctrl-C ends the wait and
never leaves numba partly imported or in the middle of a compiler pass.
"""

import atexit
import inspect
import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from functools import cache, cached_property, partial
from types import ModuleType
from typing import Any, Literal

import numpy as np

from tonggraph_nb.inference.runtime.background import (
    cancellation_event,
    start_daemon,
    wait_for_result,
)

type Constant = tuple[bool, ...]
"""A Boolean that is known at compile time, because the length of a tuple is part of its type."""
CONSTANT_TRUE: Constant = (True,)
CONSTANT_FALSE: Constant = ()

type ExecutionMode = Literal["compiled", "interpreted"]

# The interpreter makes this many array reads in about a second, which is also the time to import
# numba and load a cached kernel.
MAX_INTERPRETED_WORK = 3_000_000
# A kernel that has been interpreted for this long in total is compiled in the background.
COMPILE_THRESHOLD_SECONDS = 0.5

_forced_mode: ContextVar[ExecutionMode | None] = ContextVar("forced_mode", default=None)
_compilation_lock = threading.RLock()
_exiting = threading.Event()
_suspend_compiler: Callable[[], None] | None = None
"""Set while a thread is compiling."""


@contextmanager
def force_execution_mode(mode: ExecutionMode) -> Iterator[None]:
    """Run this thread's kernels in `mode`, whatever the size of the job."""
    token = _forced_mode.set(mode)
    try:
        yield
    finally:
        _forced_mode.reset(token)


class Kernel[Result]:
    """A function that is called with an estimate of its work, and then its own arguments."""

    def __init__(self, function: Callable[..., Result]) -> None:
        self._function = function
        self._dispatcher: Any = None  # numba is untyped
        self._is_compiled = False
        self._interpreted_seconds = 0.0

    def __call__(self, work: float, *arguments: object) -> Result:
        """`work` is roughly the number of array reads in the whole job, not just this chunk."""
        mode = _forced_mode.get()
        if mode == "compiled" or (
            mode is None and (self._is_compiled or work > MAX_INTERPRETED_WORK)
        ):
            if not self._is_compiled and not _exiting.is_set():
                wait_for_result(start_daemon(partial(self._compile_signature, arguments)))
            if self._is_compiled:
                return self._dispatcher(*arguments)
        start_time, previous_seconds = time.perf_counter(), self._interpreted_seconds
        result = self._function(*map(_to_memoryviews, arguments))
        if mode is None:
            self._interpreted_seconds += time.perf_counter() - start_time
            if previous_seconds <= COMPILE_THRESHOLD_SECONDS < self._interpreted_seconds:
                start_daemon(partial(self._compile_signature, arguments))
        return result

    @cached_property
    def binary_specialization(self) -> Kernel[Result]:
        """The same source, compiled separately, for arguments with other `Constant`s in them."""
        return Kernel(self._function)

    def _compile_signature(self, arguments: tuple[object, ...]) -> None:
        global _suspend_compiler
        with _compilation_lock:
            from tonggraph_nb.inference.runtime import compiler

            _suspend_compiler = compiler.suspend_llvm
            try:
                if not _exiting.is_set():
                    self._dispatcher = self._dispatcher or _create_dispatcher(self._function)
                    compiler.compile_kernel(self._dispatcher, arguments)
                    self._is_compiled = True
            finally:
                _suspend_compiler = None


@atexit.register
def _stop_compiling() -> None:
    """Exit destroys LLVM's static objects, which crashes a thread that is inside LLVM."""
    _exiting.set()
    if suspend := _suspend_compiler:
        suspend()


if hasattr(os, "register_at_fork"):
    # A child process would inherit numba's locks without the thread that releases them.
    os.register_at_fork(
        before=_compilation_lock.acquire,
        after_in_parent=_compilation_lock.release,
        after_in_child=_compilation_lock._at_fork_reinit,  # type: ignore[attr-defined]
    )


def run_concurrently(first: Callable[[], object], second: Callable[[], object]) -> None:
    """Make two independent calls to kernels, concurrently if there is a second core."""
    if os.process_cpu_count() == 1:
        first()
        second()
        return
    context, cancelled = copy_context(), threading.Event()
    context.run(cancellation_event.set, cancelled)
    future = _get_executor(os.getpid()).submit(context.run, second)
    try:
        first()
        is_unstarted = future.cancel()  # succeeds if the worker thread has not started it
        if not is_unstarted:
            future.result()
    except BaseException:
        cancelled.set()  # `second` may be waiting for the compiler
        if not future.cancel():
            future.exception()  # wait until it has stopped writing
        raise
    if is_unstarted:
        second()


@cache
def _get_executor(process_id: int) -> ThreadPoolExecutor:
    """One for each process, because a thread does not survive a fork."""
    return ThreadPoolExecutor(1)


def _get_numba_options() -> dict[str, object]:
    from tonggraph_nb.inference.runtime.compiler import Compiler

    # Without reference counts a helper that takes a record of arrays costs no more than its body.
    return {"_nrt": False, "error_model": "numpy", "pipeline_class": Compiler}


def _create_dispatcher(function: Callable[..., object]) -> Any:
    import numba

    from tonggraph_nb.inference.runtime.kernel_cache import KernelCache

    _register_helpers(inspect.getmodule(function))
    dispatcher = numba.njit(nogil=True, **_get_numba_options())(function)
    with suppress(RuntimeError, OSError):  # no cache directory is writable
        dispatcher._cache = KernelCache(function)
    return dispatcher


@cache
def _register_helpers(module: ModuleType) -> None:
    from numba.extending import register_jitable

    for _, helper in inspect.getmembers(module, inspect.isfunction):
        if helper.__module__ == module.__name__:
            register_jitable(forceinline=True, no_cfunc_wrapper=True, **_get_numba_options())(
                helper
            )


def _to_memoryviews(argument: object) -> object:
    """Arrays as memoryviews, whose Python floats the interpreter handles several times faster."""
    if isinstance(argument, np.ndarray):
        return argument.data
    if isinstance(argument, tuple) and (make_record := getattr(argument, "_make", None)):
        return make_record(map(_to_memoryviews, argument))
    return argument
