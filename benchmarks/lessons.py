"""The CPU time and peak memory of each lesson's kernel, against Binder's limits."""

from collections.abc import Iterator
from pathlib import Path

import nbformat
from nbclient import NotebookClient

from benchmarks.report import Row, build_heading, format_duration, format_verdict
from harness.paths import LESSONS, ROOT

_MAX_SECONDS, _MAX_BYTES = 30, 450e6
# A workbench calls `warm_up` after its first paint, so the measurement includes it.
_FINAL_CELL = """
tg.warm_up()
import time
from benchmarks.processes import get_peak_bytes
print(time.process_time(), get_peak_bytes())
"""


def generate_rows() -> Iterator[Row]:
    yield build_heading("Lessons, every cell in a new kernel", "CPU time", "Memory")
    for lesson in LESSONS:
        seconds, peak_bytes = _measure_lesson(lesson)
        is_met = seconds <= _MAX_SECONDS and peak_bytes <= _MAX_BYTES
        goal = format_verdict(f"{_MAX_SECONDS} s and {_MAX_BYTES / 1e6:.0f} MB", is_met)
        yield Row(lesson.stem, format_duration(seconds), f"{peak_bytes / 1e6:.0f} MB", goal=goal)


def _measure_lesson(lesson: Path) -> tuple[float, float]:
    notebook = nbformat.read(lesson, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell(_FINAL_CELL))
    NotebookClient(notebook, resources={"metadata": {"path": ROOT}}).execute()
    seconds, peak_bytes = "".join(output.text for output in notebook.cells[-1].outputs).split()
    return float(seconds), float(peak_bytes)
