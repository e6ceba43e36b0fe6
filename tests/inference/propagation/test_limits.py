"""Belief propagation respects the memory limit, and Ctrl-C cancels its kernels."""

import _thread
import threading
import tracemalloc
from concurrent.futures import Future

import numpy as np
import pytest

import tonggraph_nb as tg
from tonggraph_nb.inference.propagation import kernel

SCHEDULES = ["residual_async", "parallel", "sequential"]
MEMORY_LIMIT = 200_000


def build_wide_table(variable_count):
    graph = tg.Graph()
    ids = graph.add_variables(variable_count)
    graph.add_factor_table(list(ids), np.random.default_rng(0).random(2**variable_count))
    return graph


def assert_raises_before_allocating(monkeypatch, function):
    monkeypatch.setenv("MEM_LIMIT", str(MEMORY_LIMIT))
    tracemalloc.start()
    try:
        with pytest.raises(tg.ModelTooLargeError, match="MEM_LIMIT"):
            function()
        assert tracemalloc.get_traced_memory()[1] < MEMORY_LIMIT
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "function",
    [
        lambda graph, run: graph.belief_propagation(),
        lambda graph, run: graph.race(),
        lambda graph, run: run.log_partition,
        lambda graph, run: run.factor_belief(0),
        lambda graph, run: run.trace.steps,
        lambda graph, run: run.trace.beliefs(1),
        lambda graph, run: run.trace.explain(message=run.trace.names.get_endpoints(1)),
    ],
)
def test_wide_table_exceeds_the_memory_limit(monkeypatch, function):
    graph = build_wide_table(16)
    run = graph.belief_propagation()
    assert_raises_before_allocating(monkeypatch, lambda: function(graph, run))


@pytest.mark.parametrize(
    "function",
    [
        lambda run: run.assignment,
        lambda run: run.trace.replay.updates,
        lambda run: run.trace.messages(),
        lambda run: run.trace.residuals(),
        lambda run: run.trace.compute_state(),
        lambda run: list(run.trace.iterate_deltas()),
    ],
)
def test_large_grid_exceeds_the_memory_limit(monkeypatch, function):
    run = tg.examples.ising_grid(50, 50, coupling=0.01).belief_propagation(mode="max")
    assert_raises_before_allocating(monkeypatch, lambda: function(run))


@pytest.mark.parametrize(
    ("schedule", "name"),
    list(zip(SCHEDULES, ["send_by_residual", "send_from_nodes", "send_in_order"], strict=True)),
)
def test_interrupt_returns_during_a_kernel_and_cancels_it(monkeypatch, schedule, name):
    original, first_call = getattr(kernel, name), threading.Lock()
    is_interrupted, was_cancelled = threading.Event(), Future()

    def interrupt_and_call(work, graph, state, *arguments):
        if not first_call.acquire(blocking=False):
            return None
        _thread.interrupt_main()
        is_interrupted.wait(10)
        result = original(work, graph, state, *arguments)
        was_cancelled.set_result(state.flags[kernel.CANCELLED])
        return result

    monkeypatch.setattr(kernel, name, interrupt_and_call)
    with pytest.raises(KeyboardInterrupt):
        build_wide_table(16).belief_propagation(schedule=schedule, mode="max")
    assert not was_cancelled.done()
    is_interrupted.set()
    assert was_cancelled.result(10)
