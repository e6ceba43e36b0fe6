"""Memory limits, which are checked before an allocation and reported as `ModelTooLargeError`."""

import math
import os
import re
from collections.abc import Iterator
from decimal import Decimal

import numpy as np

from tonggraph_nb.errors import ModelError, ModelTooLargeError
from tonggraph_nb.inference.runtime.cgroup import read_cgroup_headroom
from tonggraph_nb.model.snapshot import Snapshot

# Allocations up to this size skip the system calls, which would dominate a small query's time.
_MAX_UNCHECKED_BYTES = 16_000_000
_NUMBER_TYPES = (int, float, np.integer, np.floating)
_UNITS = ("bytes", "kB", "MB", "GB", "TB", "PB")


def require_memory(
    byte_count: float, max_memory: float | None, prefix: str, advice: str = ""
) -> None:
    """Raise `ModelTooLargeError` if `byte_count` exceeds `max_memory` or the default limit.

    `prefix` starts the message, and ends with a verb: "Exact inference needs".
    """
    limit, source = _resolve_limit(max_memory, byte_count)
    if byte_count > limit:
        raise build_memory_error(
            byte_count, prefix, f"The limit is {format_bytes(limit)} ({source}). {advice}"
        )


def require_default_memory(byte_count: float, prefix: str) -> None:
    """`require_memory`, for work that has no `max_memory` and that evidence does not reduce."""
    limit, source = min(_list_default_limits(byte_count), default=(math.inf, ""))
    if byte_count > limit:
        raise ModelTooLargeError(
            f"{prefix} {format_bytes(byte_count)} of memory. "
            f"The limit is {format_bytes(limit)} ({source}). "
            "Use a smaller model, or allow more memory."
        )


def require_allocation(byte_count: float, subject: str) -> None:
    """Raise `ModelTooLargeError` if `subject` may not allocate `byte_count` bytes."""
    require_default_memory(byte_count, f"{subject} needs")


def is_within_limit(byte_count: float, max_memory: float | None) -> bool:
    """Whether `require_memory` would accept `byte_count`."""
    return byte_count <= _resolve_limit(max_memory, byte_count)[0]


def build_memory_error(byte_count: float, prefix: str, advice: str = "") -> ModelTooLargeError:
    return ModelTooLargeError(
        f"{prefix} {format_bytes(byte_count)} of memory. {advice}Observe more variables, or get an "
        "approximate answer in little memory from belief propagation: belief_propagation()."
    )


def _resolve_limit(max_memory: object, byte_count: float) -> tuple[float, str]:
    if max_memory is not None:
        if isinstance(max_memory, bool) or not (
            isinstance(max_memory, _NUMBER_TYPES) and max_memory > 0
        ):
            raise ModelError(
                f"max_memory must be a positive number of bytes, such as 2e9, not {max_memory!r}."
            )
        # No more than can be addressed, so that max_memory=inf still rejects an infeasible job.
        return min(float(max_memory), 2.0**47), "max_memory"
    limit, source = min(_list_default_limits(byte_count), default=(math.inf, ""))
    return limit, f"{source}; max_memory sets it"


def _list_default_limits(byte_count: float) -> Iterator[tuple[float, str]]:
    """Each limit that applies, in bytes, with its source."""
    # JupyterHub and Binder set a number of bytes; a value set manually may have a suffix (2G).
    match = re.fullmatch(r"(\d+\.?\d*)\s*([KMGT]?)I?B?", os.getenv("MEM_LIMIT", "").strip().upper())
    mem_limit = float(match[1]) * 1024 ** " KMGT".index(match[2] or " ") if match else 0
    if mem_limit:
        yield mem_limit / 2, "half of MEM_LIMIT"
    if byte_count <= _MAX_UNCHECKED_BYTES:
        return
    import psutil

    yield psutil.virtual_memory().available / 2, "half of what is free"
    yield read_cgroup_headroom() / 2, "half of what is free under the cgroup's limit"
    # If the process already exceeds MEM_LIMIT, nothing enforces it.
    if mem_limit and (unused := mem_limit - psutil.Process().memory_info().rss) > 0:
        yield unused, "what this process leaves of MEM_LIMIT"


def format_bytes(count: float) -> str:
    """A size in decimal units, to three significant digits.

    >>> format_bytes(512), format_bytes(2.5e9), format_bytes(2**70)
    ('512 bytes', '2.5 GB', '1.18e+21 bytes')
    """
    for power, unit in enumerate(_UNITS):
        if count < 999.5 * 1000**power:
            return f"{count / 1000**power:.3g} {unit}"
    return f"{format_count(count)} bytes"


def format_count(count: float) -> str:
    """A count of cells, which may be far beyond the range of a float.

    >>> format_count(4096), format_count(2**10_000)
    ('4,096', '2.00e+3010')
    """
    if count < 10**12:
        return f"{count:,.0f}"
    power = math.log10(count)
    digits, carry = f"{Decimal(10 ** (power % 1)):.2e}".split("e")
    return f"{digits}e+{int(power) + int(carry)}"


def require_workspace(
    model: Snapshot, action: str, *, bytes_per_entry: int = 0, bytes_per_element: int = 0
) -> None:
    """Raise `ModelTooLargeError` unless the bytes per table entry and graph element fit.

    The elements are the variables, the factors and the edges between them.
    """
    byte_count = bytes_per_entry * (len(model.tables) + len(model.priors)) + bytes_per_element * (
        model.variable_count + model.factor_count + len(model.edge_variable)
    )
    require_default_memory(byte_count, f"{action} needs")
