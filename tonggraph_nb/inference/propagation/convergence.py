"""Run until convergence or `max_iters`, and distinguish oscillation from slow convergence."""

from typing import NamedTuple

import numpy as np

from tonggraph_nb.inference.propagation.propagator import FinalPass, Propagator
from tonggraph_nb.inference.propagation.schedules import (
    compute_sequential_order,
    find_clamped_variables,
)
from tonggraph_nb.inference.propagation.settings import DEFAULT_TOLERANCE, RESIDUAL_SCHEDULE
from tonggraph_nb.inference.runtime.memory import require_allocation
from tonggraph_nb.inference.runtime.progress import Progress, ProgressReport
from tonggraph_nb.model.records import Floats

# Messages oscillate only if the sum of their changes exceeds their net change by this factor,
_OSCILLATION_RATIO = 3
# the largest residual retains this fraction of its size from one quarter of the run to the next,
_PLATEAU_RATIO = 0.9
# and each message has had about this many updates, so that a cycle can have repeated.
_MIN_UPDATES_PER_MESSAGE = 4
_MAX_REPORTED_MESSAGES = 3


class NonConvergence(NamedTuple):
    """Why a run did not converge."""

    is_oscillating: bool
    messages: list[int]
    """The few messages with the largest residuals, which are cumulative if `is_oscillating`."""


def run_to_convergence(
    propagator: Propagator, max_iters: int, progress: Progress | None
) -> NonConvergence | None:
    """Run for at most `max_iters` iterations. None means that the run converged."""
    failure = _run_schedule(propagator, max_iters, progress)
    if failure or not propagator.graph.is_forest or not propagator.is_within_default_tolerance():
        return failure
    return _correct_accumulated_error(propagator, max_iters)


def _correct_accumulated_error(propagator: Propagator, max_iters: int) -> NonConvergence | None:
    """Compare a converged run on a forest with the exact beliefs, and add a pass if they differ.

    Pending changes that are each under the tolerance accumulate along a path or at a variable of
    high degree.
    """
    # On a forest, a belief's error is at most the sum of all pending relative changes.
    graph = propagator.graph
    current, candidate = propagator.state.current, propagator.state.candidate
    max_change = DEFAULT_TOLERANCE / max(len(current), 1)
    require_allocation(2 * current.nbytes, "Checking that the run is exact")
    if not graph.log_domain and (np.abs(current - candidate) <= max_change * candidate).all():
        return None
    order = compute_sequential_order(graph, find_clamped_variables(graph))
    reference = Propagator(graph, RESIDUAL_SCHEDULE)
    for _ in reference.send_in_order(order, damping=0.0):
        pass
    max_error = np.abs(reference.compute_beliefs() - propagator.compute_beliefs()).max()
    if max_error <= DEFAULT_TOLERANCE:
        return None
    propagator.final_pass = FinalPass(propagator.update_count, order)
    if propagator.iterations + propagator.iterations_per_pass <= max_iters:
        propagator.skip_final_pass(reference.state.current)
        return None
    propagator.advance_to(max_iters)
    propagator.refresh_queue()
    return NonConvergence(is_oscillating=False, messages=[])


def _run_schedule(
    propagator: Propagator, max_iters: int, progress: Progress | None
) -> NonConvergence | None:
    def run_until(end_iteration: int, cumulative_residuals: Floats | None = None) -> float:
        max_residual = 0.0
        for updates in propagator.iterate_chunks(end_iteration):
            residual = float(updates.residual.max(initial=0))
            max_residual = max(max_residual, residual)
            if cumulative_residuals is not None:
                np.add.at(cumulative_residuals, updates.message, updates.residual)
            if progress:
                detail = f"iteration {propagator.iterations:,}, residual {residual:.1e}"
                progress(ProgressReport(detail=detail))
        return max_residual

    run_until(max_iters // 2)
    third_quarter_residual = run_until(3 * max_iters // 4)
    if propagator.iterations < 3 * max_iters // 4:
        return None
    current = propagator.state.current
    require_allocation(4 * current.nbytes, "Testing the run for oscillation")
    earlier_messages = propagator.to_probabilities(current)
    cumulative_residuals = np.zeros(propagator.message_count)
    last_quarter_residual = run_until(max_iters, cumulative_residuals)
    if propagator.has_converged():
        return None
    is_oscillating = bool(
        propagator.update_count >= _MIN_UPDATES_PER_MESSAGE * propagator.message_count
        and not propagator.graph.is_forest
        and last_quarter_residual > _PLATEAU_RATIO * third_quarter_residual
        and (1 - propagator.graph.damping) * cumulative_residuals.sum()
        > _OSCILLATION_RATIO * np.abs(propagator.to_probabilities(current) - earlier_messages).sum()
    )
    residuals = cumulative_residuals if is_oscillating else propagator.compute_residuals()
    messages: list[int] = []
    while len(messages) < _MAX_REPORTED_MESSAGES and residuals.max() > 0:
        messages.append(int(residuals.argmax()))
        residuals[messages[-1]] = 0
    return NonConvergence(is_oscillating, messages)
