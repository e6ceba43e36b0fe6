"""Compilation survives a faulty cache, Ctrl-C and exit. Each program has a separate cache."""

import os
import subprocess
import sys

import pytest

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="POSIX signals")]

PRELUDE = """
import os, resource, signal, threading, warnings
import numpy as np
from tonggraph_nb.inference.runtime import jit

@jit.Kernel
def add_values(values):
    total = 0.0
    for index in range(len(values)):
        total += values[index]
    return total

def run_kernel():
    assert add_values(np.inf, np.arange(5.0)) == 10

def block_compiler():
    from tonggraph_nb.inference.runtime import compiler
    started, resumed = threading.Event(), threading.Event()
    run_pass = compiler.CastIntegers.run_pass
    def run_blocked_pass(*arguments):
        started.set()
        resumed.wait()
        return run_pass(*arguments)
    compiler.CastIntegers.run_pass = run_blocked_pass
    return started, resumed
"""
PRINT_HIT_COUNT = "run_kernel(); print(add_values._dispatcher.stats.cache_hits.total())"


@pytest.fixture
def run_program(tmp_path):
    (tmp_path / "kernels.py").write_text(PRELUDE)
    python_path = os.pathsep.join(filter(None, [str(tmp_path), os.getenv("PYTHONPATH")]))

    def run_code(code):
        process = subprocess.run(
            [sys.executable, "-B", "-c", f"from kernels import *\n{code}"],
            env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": python_path},
            capture_output=True,
            text=True,
            timeout=60,
        )
        assert (process.returncode, process.stderr) == (0, "")
        return process.stdout.strip()

    return run_code


def flip_byte(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize(
    ("pattern", "corrupt"), [("*.nbi", lambda content: content[:40]), ("*.nbc", flip_byte)]
)
def test_a_corrupt_file_is_recompiled_and_repaired(run_program, tmp_path, pattern, corrupt):
    run_program("run_kernel()")
    (path,) = tmp_path.rglob(pattern)
    path.write_bytes(corrupt(path.read_bytes()))
    assert [run_program(PRINT_HIT_COUNT) for _ in range(2)] == ["0", "1"]


def test_a_full_disk_costs_only_a_compilation(run_program):
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    assert run_program(f"{limit}; {PRINT_HIT_COUNT}") == "0"


def test_exit_does_not_wait_for_background_compilation(run_program):
    code = """
started, _ = block_compiler()
while not started.is_set():
    add_values(1, np.ones(100_000))
print(add_values._is_compiled)
"""
    assert run_program(code) == "False"


def test_ctrl_c_ends_the_wait_for_the_compiler_on_both_threads(run_program):
    code = """
started, resumed = block_compiler()
threading.Thread(target=lambda: started.wait() and os.kill(os.getpid(), signal.SIGINT)).start()
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    jit.run_concurrently(run_kernel, run_kernel)
except KeyboardInterrupt:
    print("interrupted")
resumed.set()
jit.run_concurrently(run_kernel, run_kernel)
"""
    assert run_program(code) == "interrupted"


def test_type_inference_does_not_swap_the_warning_filters(run_program):
    code = """
from numba.core.typeinfer import Propagate
filters, propagate, is_same = warnings.filters, Propagate.__call__, set()
Propagate.__call__ = lambda *args: is_same.add(warnings.filters is filters) or propagate(*args)
run_kernel()
print(is_same)
"""
    assert run_program(code) == "{True}"
