"""Large models: memory, scaling, and the latency of Ctrl-C."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from functools import partial

import tonggraph_nb as tg
from benchmarks import models
from benchmarks.processes import run_in_subprocess
from benchmarks.report import (
    Row,
    build_heading,
    compare_sizes,
    format_duration,
    format_verdict,
    time_call,
    time_fastest_call,
)
from tonggraph_nb.inference.exact import clear_plan_cache

SCHEDULES = ("parallel", "sequential")


def generate_rows() -> Iterator[Row]:
    yield build_heading("A million-variable binary grid", "Time", "Memory")
    (seconds, sweeps), peak = run_in_subprocess(time_million_variables)
    work = f"Build, and converge in {sweeps} parallel sweeps"
    yield Row(
        work,
        format_duration(seconds),
        f"{peak / 1e9:.2f} GB",
        goal=format_verdict("1 GB", peak <= 1e9),
    )

    yield build_heading("A query with radius 3", "1,024 variables", "A million")
    small, large = models.generate_grid(32).build_graph(), models.generate_grid(1000).build_graph()
    calls = [
        partial(graph.belief_propagation, [graph.variable_count() // 2 + 16], radius=3)
        for graph in (small, large)
    ]
    yield compare_sizes(
        "The first on its graph", *(time_call(call)[0] for call in calls), max_ratio=2
    )
    yield compare_sizes("Later ones", *(time_fastest_call(call, 20) for call in calls), max_ratio=2)

    yield build_heading("Ctrl-C, the longest wait of three", "Time")
    for work, call in {
        "Residual schedule, a million variables": large.belief_propagation,
        "Parallel schedule, a million variables": partial(
            large.belief_propagation, schedule="parallel", tolerance=0
        ),
        "Exact inference, 20×20 grid": models.generate_grid(20).build_graph().query,
    }.items():
        latency = max(_measure_interrupt_latency(call, delay) for delay in (0.1, 0.4, 0.9))
        yield Row(work, format_duration(latency), goal=format_verdict("0.5 s", latency <= 0.5))

    for shape, size, unit in (
        (models.generate_chain, 10_000, "variables"),
        (models.generate_hub, 1_000, "factors"),
    ):
        yield build_heading(
            f"A {shape.__name__.removeprefix('generate_')}", f"{size:,} {unit}", f"{10 * size:,}"
        )
        graphs = [shape(size).build_graph(), shape(10 * size).build_graph()]
        yield compare_sizes(
            "`query`",
            *(time_fastest_call(partial(_query_without_cached_plan, graph)) for graph in graphs),
        )
        for schedule in SCHEDULES:
            times = (
                time_fastest_call(partial(g.belief_propagation, schedule=schedule)) for g in graphs
            )
            yield compare_sizes(f"{schedule.capitalize()} schedule", *times)
        if shape is models.generate_chain:
            yield compare_sizes(
                "Residual schedule", *(time_fastest_call(g.belief_propagation) for g in graphs)
            )
            times = (time_fastest_call(partial(graph.variable_elimination, 0)) for graph in graphs)
            yield compare_sizes("`variable_elimination`", *times)
        else:
            runs = [time_call(graph.belief_propagation) for graph in graphs]
            yield compare_sizes(
                "Residual schedule, one update", *(t / r["iterations"] for t, r in runs)
            )


def time_million_variables() -> tuple[float, int]:
    tg.warm_up()
    seconds, run = time_call(
        lambda: tg.examples.ising_grid(1000, 1000).belief_propagation(schedule="parallel")
    )
    assert run["converged"]
    return seconds, run["iterations"]


def _query_without_cached_plan(graph: tg.Graph) -> None:
    clear_plan_cache()
    graph.query()


def _measure_interrupt_latency(call: Callable[[], object], delay: float) -> float:
    timer = threading.Timer(delay, signal.raise_signal, [signal.SIGINT])
    start_time = time.perf_counter()
    timer.start()
    try:
        call()
        timer.join()
    except KeyboardInterrupt:
        return time.perf_counter() - start_time - delay
    raise SystemExit("Ctrl-C is ignored in this process, so its wait cannot be timed.")
