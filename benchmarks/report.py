"""Timers, and the rows of the results table."""

import math
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np


class Row(NamedTuple):
    work: str
    ours: str = ""
    other: str = ""
    ratio: str = ""
    goal: str = ""


def time_call(call: Callable[..., Any], *arguments: Any, **keywords: Any) -> tuple[float, Any]:
    start_time = time.perf_counter()
    result = call(*arguments, **keywords)
    return time.perf_counter() - start_time, result


def time_fastest_call(call: Callable[[], Any], rounds: int = 3) -> float:
    """The shortest of a few runs. Work that takes over a second is run once."""
    first = time_call(call)[0]
    return min([first, *(time_call(call)[0] for _ in range(rounds - 1 if first < 1 else 0))])


def format_duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def format_verdict(goal: str, is_met: bool) -> str:
    return f"{goal}: {'met' if is_met else '**missed**'}"


def compare_timings(work: str, ours: float, peer: float, goal: float | None = None) -> Row:
    """Our time beside a peer's. `goal` is the target speedup."""
    verdict_text = format_verdict(f"{goal:.2g}×", peer / ours >= goal) if goal else ""
    return Row(
        work, format_duration(ours), format_duration(peer), f"{peer / ours:.1f}×", verdict_text
    )


def summarize_ratios(times: Iterable[tuple[float, float]], goal: float) -> Row:
    ratios = [peer / ours for ours, peer in times]
    mean = math.prod(ratios) ** (1 / len(ratios))
    return Row(
        "Geometric mean", ratio=f"{mean:.1f}×", goal=format_verdict(f"{goal}×", mean >= goal)
    )


def build_heading(text: str, ours: str = "", other: str = "") -> Row:
    return Row(*(cell and f"**{cell}**" for cell in (text, ours, other)))


def require_agreement(work: str, ours: Any, theirs: Any, tolerance: float) -> None:
    """Stop the run if two answers differ, since a time for a wrong answer means nothing."""
    difference = np.abs(np.ravel(ours) - np.ravel(theirs)).max()
    if not difference <= tolerance:
        raise SystemExit(
            f"{work}: the answers differ by {difference:.2g}; {tolerance:.2g} is allowed."
        )


def compare_sizes(work: str, small: float, large: float, max_ratio: float = 20) -> Row:
    """Times at two sizes. The default allows twice the linear growth, for cache misses."""
    goal = format_verdict(f"under {max_ratio}×", large / small < max_ratio)
    return Row(work, format_duration(small), format_duration(large), f"{large / small:.1f}×", goal)
