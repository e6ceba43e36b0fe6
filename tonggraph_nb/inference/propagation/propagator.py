"""Execute a schedule in kernel calls that are short enough for Ctrl-C and progress reports."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from tonggraph_nb.inference.propagation import kernel
from tonggraph_nb.inference.propagation.kernel import FactorGraphArrays, UpdateBuffer
from tonggraph_nb.inference.propagation.layout import build_uniform_messages, to_binary_graph
from tonggraph_nb.inference.propagation.schedules import (
    compute_sequential_order,
    list_outgoing_messages,
    partition_nodes,
)
from tonggraph_nb.inference.propagation.settings import (
    DEFAULT_TOLERANCE,
    RESIDUAL_SCHEDULE,
    SEQUENTIAL_SCHEDULE,
)
from tonggraph_nb.inference.runtime.arrays import Indices
from tonggraph_nb.inference.runtime.background import MAX_FOREGROUND_WORK, call_interruptibly
from tonggraph_nb.inference.runtime.jit import Kernel, run_concurrently
from tonggraph_nb.model.records import Floats

# The target duration of a chunk: the overhead of a call is negligible, and Ctrl-C is prompt.
_CHUNK_SECONDS = 0.03
_INITIAL_CHUNK_SIZE = 512
# Updating the priorities of this many messages takes some tens of milliseconds.
_REQUEUE_CHUNK_SIZE = 1_000_000
# Array reads for each table cell and message entry in a run of typical length.
_WORK_PER_ENTRY = 150
# If one message can cost more array reads than this, the time of a chunk does not predict that of
# the next, so chunks run on a worker thread that Ctrl-C cancels.
_MAX_INLINE_STEP_WORK = 200


class UnderflowError(ArithmeticError):
    """A linear-domain value approached underflow, so the run must restart in the log domain."""


class FinalPass(NamedTuple):
    """An undamped collect and distribute pass, which makes a run on a forest exact."""

    start: int
    """The number of updates before it."""
    order: Indices


class Propagator:
    """The state of one run, starting from uniform messages.

    `initial_messages` are sent before the schedule starts, and each counts as one iteration.
    """

    def __init__(
        self,
        graph: FactorGraphArrays,
        schedule: str,
        initial_messages: Sequence[int] | Indices = (),
        final_pass: FinalPass | None = None,
    ) -> None:
        self.graph = graph
        self.schedule = schedule
        self.initial_messages = initial_messages
        self.final_pass = final_pass
        self._binary_graph = to_binary_graph(graph)
        self.state = build_uniform_messages(graph)
        self.iterations = 0
        self.update_count = 0
        self.message_count = len(graph.message_start) - 1
        self.uses_sweeps = schedule != RESIDUAL_SCHEDULE
        entry_count = len(graph.tables) + int(graph.message_start[-1])
        self.work = _WORK_PER_ENTRY * entry_count + len(graph.local_potentials)
        self._chunk_size = _INITIAL_CHUNK_SIZE
        self._node_ranges = partition_nodes(graph)
        self._order = compute_sequential_order(graph) if schedule == SEQUENTIAL_SCHEDULE else None
        self._is_queue_current = False
        self._max_sweep_residual = 0.0
        self._has_long_steps = (
            self.work > MAX_FOREGROUND_WORK and _estimate_step_work(graph) > _MAX_INLINE_STEP_WORK
        )

    def __setstate__(self, attributes: dict[str, object]) -> None:
        vars(self).update(attributes)
        self.graph.tables.flags.writeable = False  # numba would recompile for a writable array

    @property
    def iterations_per_pass(self) -> int:
        """The number of iterations that sending every message once counts as."""
        return 1 if self.uses_sweeps else self.message_count

    @property
    def damping(self) -> float:
        """The damping of the next update."""
        in_final_pass = self.final_pass and self.update_count >= self.final_pass.start
        return 0.0 if in_final_pass else self.graph.damping

    def iterate_chunks(self, end_iteration: int) -> Iterator[UpdateBuffer]:
        """Advance to `end_iteration` or to convergence, and yield the updates of each chunk."""
        while self.iterations < end_iteration:
            remaining_count = end_iteration - self.iterations
            if self.iterations < len(self.initial_messages):
                self.refresh_queue()
                messages = self.initial_messages[self.iterations : end_iteration]
                yield self._send_queued(np.array(messages, np.int32), manual_mode=True)
            elif self.final_pass and self.update_count >= self.final_pass.start:
                order = self.final_pass.order[self.update_count - self.final_pass.start :]
                if not len(order):
                    return
                yield from self._run_final_pass(
                    order if self.uses_sweeps else order[:remaining_count]
                )
            elif self.uses_sweeps:
                if self._should_check_convergence() and self.has_converged():
                    return
                yield from self._run_sweep()
            elif self.has_converged():
                return
            else:
                buffer = np.empty(min(self._chunk_size, remaining_count), np.int32)
                yield self._send_queued(buffer, manual_mode=False)

    def advance_to(self, end_iteration: int) -> None:
        """Advance to `end_iteration` or to convergence."""
        for _ in self.iterate_chunks(end_iteration):
            pass

    def has_converged(self) -> bool:
        """Whether every residual, and every belief change, is within the tolerance."""
        self.refresh_queue()
        if self._is_queue_empty() and not self.state.flags[kernel.CHECK_BELIEF_CHANGE]:
            self.state.flags[kernel.CHECK_BELIEF_CHANGE] = True
            self._update_priorities(self.graph)
        return self._is_queue_empty()

    def is_within_default_tolerance(self) -> bool:
        """Whether a converged run has also converged at `DEFAULT_TOLERANCE`."""
        if self.graph.tolerance <= DEFAULT_TOLERANCE:
            return True
        self._update_priorities(self.graph._replace(tolerance=DEFAULT_TOLERANCE))
        has_converged = self._is_queue_empty()
        self._update_priorities(self.graph)
        return has_converged

    def refresh_queue(self) -> None:
        """Bring every candidate and priority up to date."""
        if not self._is_queue_current:
            for _ in self._iterate_parallel_sweep(should_send=False):
                pass
            self._update_priorities(self.graph)
            self._is_queue_current = True

    def compute_beliefs(self) -> Floats:
        """The beliefs, flat over all states."""
        beliefs = np.empty(len(self.graph.local_potentials))
        kernel.compute_beliefs(self.work, self.graph, self.state, beliefs)
        self._check_underflow()
        return beliefs

    def compute_residuals(self) -> Floats:
        """The residuals by message. The candidates must be up to date."""
        residuals = np.empty(self.message_count)
        kernel.compute_residuals(self.work, self.graph, self.state, residuals)
        return residuals

    def compute_max_residual(self) -> float:
        return kernel.compute_residuals(self.work, self.graph, self.state, np.empty(0))

    def to_probabilities(self, values: Floats) -> Floats:
        """A linear-domain copy of message values."""
        return np.exp(values) if self.graph.log_domain else values.copy()

    def send_in_order(self, order: Indices, damping: float) -> Iterator[UpdateBuffer]:
        """Compute and send `order` in chunks, without updating the queue or the counters."""
        graph, start = self.graph._replace(damping=damping), 0
        while start < len(order):
            messages = order[start : start + self._chunk_size]
            updates = UpdateBuffer(messages, np.empty(len(messages)))
            start_time = time.perf_counter()
            self.run_chunk(partial(kernel.send_in_order, self.work, graph, self.state, updates))
            self._check_underflow()
            self._resize_chunk(len(messages), start_time)
            start += len(messages)
            yield updates

    def skip_final_pass(self, final_messages: Floats) -> None:
        """Advance a converged run to the end of its final pass, which gives `final_messages`.

        They are a fixed point, so each equals its candidate and the queue stays empty.
        """
        self.state.current[:] = self.state.candidate[:] = final_messages
        self.update_count += self.message_count
        self.iterations += self.iterations_per_pass

    def run_chunk[Result](self, function: Callable[[], Result]) -> Result:
        """Call a kernel that updates the messages. After an interrupt they are invalid."""
        if not self._has_long_steps:
            return function()
        return call_interruptibly(self.work, function, self.state.flags[kernel.CANCELLED :])

    def _run_sweep(self) -> Iterator[UpdateBuffer]:
        self._max_sweep_residual, self._is_queue_current = 0.0, False
        if self._order is None:
            chunks = self._iterate_parallel_sweep(should_send=True)
        else:
            chunks = self.send_in_order(self._order, self.graph.damping)
        for updates in chunks:
            self._max_sweep_residual = max(self._max_sweep_residual, updates.residual.max())
            self.update_count += len(updates.message)
            yield updates
        self.iterations += 1

    def _run_final_pass(self, order: Indices) -> Iterator[UpdateBuffer]:
        self._is_queue_current = False
        for updates in self.send_in_order(order, damping=0.0):
            self.update_count += len(updates.message)
            yield updates
        self.iterations += 1 if self.uses_sweeps else len(order)

    def _should_check_convergence(self) -> bool:
        """The check costs as much as a sweep, so it usually waits for one with small residuals."""
        is_cheap = self.message_count < 10 * _INITIAL_CHUNK_SIZE
        converges_in_one_sweep = self.graph.is_forest and self._order is not None
        if is_cheap or converges_in_one_sweep:
            return True
        if self._max_sweep_residual > 10 * self.graph.tolerance:
            return False
        chunks = () if self._is_queue_current else self._iterate_parallel_sweep(should_send=False)
        return all(updates.residual.max() <= self.graph.tolerance for updates in chunks)

    def _send_queued(self, messages: Indices, manual_mode: bool) -> UpdateBuffer:
        """Send `messages` in `manual_mode`, or else overwrite them with the queue's choices."""
        updates, start_time = UpdateBuffer(messages, np.empty(len(messages))), time.perf_counter()
        count = self.run_chunk(
            partial(self._call_kernel, kernel.send_by_residual, self.state, updates, manual_mode)
        )
        self._check_underflow()
        self._resize_chunk(count, start_time)
        self.iterations = self.update_count = self.update_count + count
        return UpdateBuffer(updates.message[:count], updates.residual[:count])

    def _iterate_parallel_sweep(self, should_send: bool) -> Iterator[UpdateBuffer]:
        send = partial(self._call_kernel, kernel.send_from_nodes)
        for from_factors, begin, middle, end in self._node_ranges:
            offsets = self.graph.scope_start if from_factors else self.graph.incident_start
            edge_begin, edge_middle, edge_end = (int(offsets[i]) for i in (begin, middle, end))
            residuals = np.empty(edge_end - edge_begin)
            send_lower = partial(
                send, self.state, from_factors, begin, middle, residuals, should_send
            )
            if middle == end:
                self.run_chunk(send_lower)
            else:
                upper_state = self.state._replace(scratch=np.empty_like(self.state.scratch))
                upper_residuals = residuals[edge_middle - edge_begin :]
                send_upper = partial(
                    send, upper_state, from_factors, middle, end, upper_residuals, should_send
                )
                self.run_chunk(partial(run_concurrently, send_lower, send_upper))
            self._check_underflow()
            messages = list_outgoing_messages(self.graph, from_factors, edge_begin, edge_end)
            yield UpdateBuffer(messages, residuals)

    def _call_kernel[Result](self, function: Kernel[Result], *arguments: object) -> Result:
        if self._binary_graph:
            return function.binary_specialization(self.work, self._binary_graph, *arguments)
        return function(self.work, self.graph, *arguments)

    def _is_queue_empty(self) -> bool:
        return bool(self.state.queue[kernel.QUEUE_ROOT] == kernel.NOT_PENDING)

    def _update_priorities(self, graph: FactorGraphArrays) -> None:
        for begin in range(0, self.message_count, _REQUEUE_CHUNK_SIZE):
            end = min(begin + _REQUEUE_CHUNK_SIZE, self.message_count)
            kernel.update_priorities(self.work, graph, self.state, begin, end)
        self._check_underflow()

    def _resize_chunk(self, update_count: int, start_time: float) -> None:
        size = update_count * _CHUNK_SECONDS / max(time.perf_counter() - start_time, 1e-6)
        self._chunk_size = int(min(max(size, _INITIAL_CHUNK_SIZE / 8), 8 * self._chunk_size, 2**20))

    def _check_underflow(self) -> None:
        if self.state.flags[kernel.UNDERFLOW]:
            raise UnderflowError


def _estimate_step_work(graph: FactorGraphArrays) -> int:
    """An upper bound on the array reads that update the messages out of one node."""
    return max(
        int(np.diff(entry_start).max(initial=0)) * int(np.diff(edge_start).max(initial=0))
        for entry_start, edge_start in (
            (graph.table_start, graph.scope_start),
            (graph.state_start, graph.incident_start),
        )
    )
