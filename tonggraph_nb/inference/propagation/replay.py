"""Recompute the history of a finished run.

Propagation is deterministic, so a run records nothing: any earlier state, and the log of its
updates, is recomputed on demand from the arrays that it keeps.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, partial

import numpy as np

from tonggraph_nb.inference.propagation import kernel
from tonggraph_nb.inference.propagation.kernel import ChangeBuffers, UpdateBuffer
from tonggraph_nb.inference.propagation.propagator import Propagator
from tonggraph_nb.inference.propagation.settings import RESIDUAL_SCHEDULE
from tonggraph_nb.inference.runtime.arrays import Indices
from tonggraph_nb.inference.runtime.memory import require_allocation
from tonggraph_nb.model.records import Ints

# The residual changes in one batch: a few megabytes, and some milliseconds.
_BATCH_CHANGE_COUNT = 200_000


class Replay:
    """Random access to the states of the run that ended in `final`. It is thread-safe."""

    def __init__(self, final: Propagator) -> None:
        self.final = final
        self._cursor: Propagator | None = None
        self._lock = threading.RLock()

    def __getstate__(self) -> dict[str, object]:
        """A lock cannot be pickled, and another thread may be advancing the cursor."""
        return vars(self) | {"_lock": None, "_cursor": None}

    def __setstate__(self, attributes: dict[str, object]) -> None:
        vars(self).update(attributes, _lock=threading.RLock())

    def create_propagator(self) -> Propagator:
        """A new propagator at iteration 0, which repeats the run."""
        final = self.final
        return Propagator(final.graph, final.schedule, final.initial_messages, final.final_pass)

    @contextmanager
    def seek_iteration(self, iteration: int) -> Iterator[Propagator]:
        """The state after `iteration`. Seeking forwards costs only the iterations in between."""
        if iteration == self.final.iterations:
            yield self.final
            return
        with self._lock:
            propagator, self._cursor = self._cursor, None  # an interrupt discards the cursor
            if propagator is None or propagator.iterations > iteration:
                propagator = self.create_propagator()
            propagator.advance_to(iteration)
            propagator.refresh_queue()
            self._cursor = propagator
            yield propagator

    @contextmanager
    def seek_update(self, update_count: int) -> Iterator[Propagator]:
        """The state after `update_count` updates, which may be in the middle of a sweep."""
        iteration = int(self.update_counts.searchsorted(update_count))
        if self.update_counts[iteration] == update_count:
            with self.seek_iteration(iteration) as propagator:
                yield propagator
            return
        final_pass = self.final.final_pass
        manual_count = min(update_count, final_pass.start) if final_pass else update_count
        messages = self.updates.message[:manual_count]
        propagator = Propagator(self.final.graph, RESIDUAL_SCHEDULE, messages, final_pass)
        propagator.advance_to(update_count)
        propagator.refresh_queue()
        yield propagator

    @cached_property
    def updates(self) -> UpdateBuffer:
        """Every update, in order."""
        count = self.final.update_count
        require_allocation(12 * count, f"The log of {count:,} messages")
        updates, start = UpdateBuffer(np.empty(count, np.int32), np.empty(count)), 0
        for chunk in self.create_propagator().iterate_chunks(self.final.iterations):
            end = start + len(chunk.message)
            updates.message[start:end], updates.residual[start:end] = chunk
            start = end
        return updates

    @cached_property
    def update_counts(self) -> Ints:
        """By iteration, from 0: the number of updates up to its end."""
        final = self.final
        require_allocation(32 * final.iterations, "The message count of each iteration")
        iterations = np.arange(final.iterations + 1)
        if not final.uses_sweeps:
            return iterations
        sweep_counts = np.maximum(iterations - len(final.initial_messages), 0)
        return iterations + sweep_counts * (final.message_count - 1)

    @cached_property
    def largest_updates(self) -> UpdateBuffer:
        """By iteration, from 1: its update with the largest residual."""
        if not self.final.uses_sweeps:
            return self.updates
        count, propagator = self.final.iterations, self.create_propagator()
        largest = UpdateBuffer(np.zeros(count, np.int32), np.full(count, -1.0))
        for index in range(count):
            for chunk in propagator.iterate_chunks(index + 1):
                if (residual := chunk.residual.max()) > largest.residual[index]:
                    largest.residual[index] = residual
                    largest.message[index] = chunk.message[chunk.residual.argmax()]
        return largest

    def iterate_changes(self) -> Iterator[tuple[Indices, Indices, ChangeBuffers]]:
        """Replay every update, in batches.

        A batch has the messages sent, the number of residuals that each changed, and the changes.
        """
        require_allocation(40 * self.final.update_count, "Replaying the changes")
        propagator = self.create_propagator()
        propagator.refresh_queue()
        graph, all_messages = propagator.graph, self.updates.message
        arities = np.diff(graph.scope_start)[graph.edge_factor]
        degrees = np.diff(graph.incident_start)[graph.edge_variable]
        change_counts = np.column_stack([arities, degrees]).ravel()[all_messages]
        batch_indices = np.cumsum(change_counts) // _BATCH_CHANGE_COUNT
        if propagator.final_pass:  # A batch has one damping.
            batch_indices[propagator.final_pass.start :] += 1
        bounds = np.flatnonzero(np.diff(batch_indices)) + 1
        for messages, counts in zip(
            np.split(all_messages, bounds), np.split(change_counts, bounds), strict=True
        ):
            entry_count, change_count = np.diff(graph.message_start)[messages].sum(), counts.sum()
            changes = ChangeBuffers(
                values=np.empty(entry_count),
                messages=np.empty(change_count, np.int32),
                residuals=np.empty(change_count),
                beliefs=np.empty(entry_count),
            )
            damped_graph = graph._replace(damping=propagator.damping)
            arguments = propagator.work, damped_graph, propagator.state, messages, changes
            propagator.run_chunk(partial(kernel.record_changes, *arguments))
            propagator.update_count += len(messages)
            yield messages, counts, changes
