import subprocess
import sys

import pytest

PROGRAM = """
import gc
import tonggraph_nb as tg
from tonggraph_nb.inference.runtime.jit import Kernel, force_execution_mode

def list_signatures():
    kernels = [item for item in gc.get_objects() if type(item) is Kernel and item._dispatcher]
    return {(kernel, types) for kernel in kernels for types in kernel._dispatcher.signatures}

tg.warm_up()
warmed = list_signatures()
extreme = tg.examples.ising_grid(3, 3, coupling=400)
with force_execution_mode("compiled"):
    for graph in tg.examples.load("student"), tg.examples.ising_grid(4, 4), extreme:
        for schedule in "residual_async", "parallel", "sequential":
            for mode in "sum", "max":
                run = graph.belief_propagation(schedule=schedule, mode=mode, max_iters=50)
                list(run.trace.iterate_deltas()), run.trace.explain(1), run.trace.queue(1)
                run.assignment if mode == "max" else run.log_partition
        graph.query(), graph.query([0, 1], joint=True), graph.most_probable()
        graph.log_partition(), graph.variable_elimination(0)
assert warmed and list_signatures() == warmed, list_signatures() - warmed
"""


@pytest.mark.slow
def test_warm_up_compiles_every_signature():
    process = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
