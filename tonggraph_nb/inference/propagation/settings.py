"""The validated settings of belief propagation, and the default for `max_iters`."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np

from tonggraph_nb.errors import ModelError, suggest_choices
from tonggraph_nb.model.snapshot import Snapshot
from tonggraph_nb.model.values import validate_count

RESIDUAL_SCHEDULE = "residual_async"
PARALLEL_SCHEDULE = "parallel"
SEQUENTIAL_SCHEDULE = "sequential"
SCHEDULES = {
    RESIDUAL_SCHEDULE: "residual",
    PARALLEL_SCHEDULE: "parallel",
    SEQUENTIAL_SCHEDULE: "sequential",
}
"""The display label of each schedule."""
MODES = ("sum", "max")
DEFAULT_TOLERANCE = 1e-6

# A loopy model that converges seldom needs more updates of each message than this.
_UPDATES_PER_MESSAGE = 100
# Short loops converge slowly, and on a small model these additional updates take milliseconds.
_BASE_UPDATES = 10_000
# A damped message approaches a value such as 1e-14 slowly, and each update propagates downstream.
_FOREST_UPDATES = 5_000_000


@dataclass(frozen=True)
class Settings:
    """The settings of belief propagation.

    The field names are the keywords of `Graph.belief_propagation` and keys of a trace record.

    Parameters
    ----------
    max_iters : int, optional
        The maximum number of iterations. The default grows with the model and with `damping`.
    tolerance : float
        The largest residual (L1 distance) at which a run has converged.
    damping : float
        The weight of a message's old value in each update, in [0, 1).
    schedule : {"residual_async", "parallel", "sequential"}
        The order of the updates.
    mode : {"sum", "max"}
        Sum-product or max-product.
    first : tuple of (str, str)
        The initial messages, each as (source, target), which are sent before the schedule starts.

    Raises
    ------
    ModelError
        If a value is out of range or is not one of the choices.
    """

    max_iters: int | None = None
    tolerance: float = DEFAULT_TOLERANCE
    damping: float = 0.0
    schedule: str = RESIDUAL_SCHEDULE
    mode: str = MODES[0]
    first: tuple[tuple[str, str], ...] = ()

    def __post_init__(self) -> None:
        if self.max_iters is not None:
            object.__setattr__(self, "max_iters", validate_count(self.max_iters, "max_iters"))
        for name, upper_bound, requirement in (
            ("tolerance", math.inf, "a number, 0 or more"),
            ("damping", 1, "at least 0 and less than 1 (at 1 no message would ever change)"),
        ):
            value = getattr(self, name)
            if (
                isinstance(value, bool)
                or not isinstance(value, Real)
                or not 0 <= float(value) < upper_bound
            ):
                raise ModelError(f"{name} must be {requirement}, not {value!r}.")
            object.__setattr__(self, name, float(value))
        for name, choices in (("schedule", tuple(SCHEDULES)), ("mode", MODES)):
            if (value := getattr(self, name)) not in choices:
                raise ModelError(
                    f"There is no {name} {value!r}. {suggest_choices(str(value), choices)}"
                )

    @property
    def uses_sweeps(self) -> bool:
        """Whether an iteration updates every message, as opposed to one."""
        return self.schedule != RESIDUAL_SCHEDULE


def resolve_max_iters(settings: Settings, model: Snapshot, is_forest: bool) -> int:
    """`settings.max_iters`, or a default that grows with the model and with the damping."""
    if settings.max_iters is not None:
        return settings.max_iters
    message_count = max(2 * len(model.edge_variable), 1)
    update_count = _BASE_UPDATES + _UPDATES_PER_MESSAGE * message_count
    if is_forest:  # Convergence is guaranteed, but changes may traverse the tree many times.
        update_count += _FOREST_UPDATES + message_count**2
    elif not settings.uses_sweeps:  # Each message into a variable can requeue all those out of it.
        update_count += 4 * int(np.square(np.bincount(model.edge_variable)).sum())
    updates_per_iteration = message_count if settings.uses_sweeps else 1
    return math.ceil(update_count / updates_per_iteration / (1 - settings.damping))
