"""Startup, files, diagnostics and drawing, at a typical size and at ten times that size."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

import tonggraph_nb as tg
from benchmarks import models
from benchmarks.processes import evaluate_in_subprocess
from benchmarks.report import Row, build_heading, compare_sizes, format_duration, time_fastest_call
from tonggraph_nb.drawing import layout

FORMATS = ("bif", "net", "xmlbif", "xdsl", "uai", "db")
Calls = dict[str, Callable[[], Any]]


def generate_rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as directory:
        yield from _time_startup(directory)
        paths = (Path(directory, str(number)) for number in count())
        for title, size, calls in (
            ("Building, files and results", 300, _list_model_calls),
            ("Debugging", 100, _list_diagnostic_calls),
            ("Pictures, layout included", 15, _list_drawing_calls),
        ):
            yield build_heading(title, f"{size} variables", f"{10 * size:,}")
            small, large = calls(size, paths), calls(10 * size, paths)
            yield from (
                compare_sizes(
                    work, time_fastest_call(small[work], 5), time_fastest_call(large[work])
                )
                for work in small
            )
        yield build_heading("A grid in SQLite", "100×100", "316×316")
        small, large = (_list_storage_calls(side, paths) for side in (100, 316))
        yield from (
            compare_sizes(work, time_fastest_call(small[work]), time_fastest_call(large[work]))
            for work in small
        )


def _time_startup(empty_cache: str) -> Iterator[Row]:
    def time_code(code: str, setup: str = "import tonggraph_nb as tg", **environment: str) -> float:
        clock = "time.perf_counter()"
        lines = ["import time", setup, f"started = {clock}", code, f"result = {clock} - started"]
        return evaluate_in_subprocess("\n".join(lines), **environment)

    yield build_heading("Starting", "Time")
    yield Row(
        "`import tonggraph_nb`",
        format_duration(min(time_code("import tonggraph_nb", "") for _ in "123")),
    )
    for work, code in {
        "First `query` on Asia": "tg.examples.load('asia').query()",
        "First run on a 5×5 grid": "tg.examples.ising_grid(5, 5).belief_propagation()",
        "`warm_up()`": "tg.warm_up()",
    }.items():
        yield Row(
            f"{work}, no numba cache", format_duration(time_code(code, NUMBA_CACHE_DIR=empty_cache))
        )
    yield Row(
        "`warm_up()`, cached",
        format_duration(time_code("tg.warm_up()", NUMBA_CACHE_DIR=empty_cache)),
    )


def _list_model_calls(size: int, paths: Iterator[Path]) -> Calls:
    graph = models.add_network(tg.Graph(), size)
    solve = partial(graph.belief_propagation, evidence={size - 1: "low"})

    def build_in_sqlite(use_transaction: bool) -> None:
        with (
            tg.Graph(next(paths)) as stored,
            stored.transaction() if use_transaction else nullcontext(),
        ):
            models.add_network(stored, size)

    calls: Calls = {
        "`add_variable` and `add_cpd` for each": lambda: models.add_network(tg.Graph(), size),
        "The same in SQLite": partial(build_in_sqlite, use_transaction=False),
        "The same in SQLite, in one `transaction()`": partial(
            build_in_sqlite, use_transaction=True
        ),
        "`belief_propagation`": solve,
        "The same, and `.posteriors`": lambda: solve().posteriors,
        "The same, and `.trace.steps`": lambda: solve().trace.steps,
        "The same, and `.trace.messages()`": lambda: solve().trace.messages(),
    }
    for suffix in FORMATS:
        path = next(paths).with_suffix(f".{suffix}")
        calls[f"`write`, .{suffix}"] = partial(tg.write, graph, path)
        calls[f"`read`, .{suffix}"] = partial(tg.read, path)
    calls["`Graph.open`"] = lambda: tg.Graph.open(path).close()
    return calls


def _list_diagnostic_calls(size: int, paths: Iterator[Path]) -> Calls:
    graph = models.add_network(tg.Graph(), size)
    evidence = dict.fromkeys(range(9, size, 10), "low")
    # One more variable, whose second state can never be seen, gives the evidence a conflict.
    conflicting = models.add_network(tg.Graph(), size)
    conflicting.add_cpd(conflicting.add_variable(), [size - 2], [1, 0] * 3)
    return {
        "`check`": partial(tg.check, graph),
        "`find_conflict`": partial(tg.find_conflict, conflicting, evidence | {size: "true"}),
        "`evidence_impact`": partial(tg.evidence_impact, graph, 0, evidence),
        "`sensitivity`": partial(tg.sensitivity, graph, 0, "low", evidence),
    }


def _list_drawing_calls(size: int, paths: Iterator[Path]) -> Calls:
    graph = models.add_network(tg.Graph(), size)
    run = graph.belief_propagation(evidence={size - 1: "low"})

    def draw_without_cached_layout(draw: Callable[[], Any]) -> None:
        layout._compute_structure_layout.cache_clear()
        draw()

    return {
        "`draw`": partial(
            draw_without_cached_layout, lambda: tg.draw(graph, ax=Figure().add_subplot())
        ),
        "`export_html`": partial(
            draw_without_cached_layout, lambda: tg.export_html(run, f"{next(paths)}.html")
        ),
    }


def _list_storage_calls(side: int, paths: Iterator[Path]) -> Calls:
    graph, path = models.generate_grid(side).build_graph(), next(paths).with_suffix(".db")
    return {
        "`write`": partial(tg.write, graph, path),
        "`Graph.open`": lambda: tg.Graph.open(path).close(),
    }
