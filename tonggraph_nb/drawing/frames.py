"""Record a trace as frames: the changes to a diagram's arrows and bars from step to step.

The first steps have one frame each. The remaining steps of a long run are subsampled.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tonggraph_nb.drawing.diagram import Diagram
from tonggraph_nb.inference.method import NO_EDGE, TracedResult, compute_message_offsets
from tonggraph_nb.inference.runtime.arrays import Indices
from tonggraph_nb.model.ragged import concatenate_ranges
from tonggraph_nb.model.records import Floats, Ints

# This many initial steps have one frame each, if a step is one update.
MAX_UPDATE_FRAMES = 5000
# The limit is lower for sweeps, because each one changes every value.
MAX_SWEEP_FRAMES = 150
# All later steps share this many frames.
SUBSAMPLED_FRAME_COUNT = 250
# A run with more updates than this is not replayed. It has only an initial and a final frame.
MAX_REPLAYED_UPDATES = 5_000_000


class DeltaArray(NamedTuple):
    """An array at each frame, as changes. Frame 0 sets every element that the trace has.

    Frame f assigns `values[i]` to element `indices[i]`, for `offsets[f] <= i < offsets[f + 1]`.
    """

    offsets: Ints
    indices: Ints
    values: Floats

    def compute_values(self, frame: int, size: int) -> Floats:
        """Return the array at `frame`, with 0 for the elements that no frame sets."""
        result, end = np.zeros(size), self.offsets[frame + 1]
        result[self.indices[:end]] = self.values[:end]
        return result


class FrameSequence(NamedTuple):
    """The playback of a trace on a diagram."""

    update_counts: Ints
    """By frame: the number of updates so far."""
    step_counts: Ints
    """By frame: the count so far in the trace's `step_unit`. A manual message is not a sweep."""
    updated_edges: Ints
    """By frame: the directed edge of its update, or `NO_EDGE` unless it has exactly one."""
    residuals: DeltaArray
    """One element for each arrow."""
    beliefs: DeltaArray
    """One element for each bar."""
    messages: DeltaArray
    """The concatenated message vectors of the arrows."""


def record_frames(
    run: TracedResult, diagram: Diagram, check_cancelled: Callable[[], None] = lambda: None
) -> FrameSequence:
    """Replay the trace of `run`. `check_cancelled` is called for each batch, and may raise."""
    trace, model = run.trace, run.problem.model
    update_counts, step_counts = _select_frames(run)
    if not trace.steps_are_updates:
        step_counts = np.maximum(step_counts - trace.manual_step_count, 0)
    directed_edges, sizes = diagram.map_arrows_to_messages(model), diagram.message_sizes
    offsets = compute_message_offsets(model)
    message_entries = concatenate_ranges(offsets[directed_edges], sizes)
    message_entries[np.repeat(directed_edges == NO_EDGE, sizes)] = -1
    # These are in the field order of `TraceState` and `TraceDelta`.
    recorders = beliefs, residuals, messages = (
        _DeltaRecorder(diagram.map_bars_to_states(model), len(run.flat_marginals)),
        _DeltaRecorder(directed_edges, len(offsets) - 1),
        _DeltaRecorder(message_entries, offsets[-1]),
    )

    def record_state(frame: int, iteration: int | None) -> None:
        for recorder, values in zip(recorders, trace.compute_state(iteration), strict=True):
            recorder.add_changes(np.full(len(values), frame), np.arange(len(values)), values)

    record_state(0, 0)
    updated_edges = np.full(len(update_counts), NO_EDGE)
    if run.update_count > MAX_REPLAYED_UPDATES:
        record_state(1, None)
    else:
        start = 0
        for batch in trace.iterate_deltas():
            check_cancelled()
            frames = update_counts.searchsorted(start + np.arange(batch.update_count), "right")
            start += batch.update_count
            for recorder, delta in zip(recorders, batch, strict=True):
                recorder.add_changes(frames.repeat(delta.counts), delta.indices, delta.values)
        frames = np.flatnonzero(np.diff(update_counts) == 1) + 1
        updated_edges[frames] = trace.get_update_edges(update_counts[frames] - 1)
    frame_count = len(update_counts)
    return FrameSequence(
        update_counts,
        step_counts,
        updated_edges,
        residuals.build_array(frame_count),
        beliefs.build_array(frame_count),
        messages.build_array(frame_count),
    )


def _select_frames(run: TracedResult) -> tuple[Ints, Ints]:
    """Return the number of updates and the number of steps at each frame."""
    trace = run.trace
    if run.update_count > MAX_REPLAYED_UPDATES:
        return np.array([0, run.update_count]), np.array([0, trace.step_count])
    limit = MAX_UPDATE_FRAMES if trace.steps_are_updates else MAX_SWEEP_FRAMES
    prefix_length = min(trace.step_count, trace.manual_step_count + limit)
    subsample = np.linspace(prefix_length, trace.step_count, SUBSAMPLED_FRAME_COUNT + 1)
    steps = np.union1d(np.arange(prefix_length), subsample.astype(np.int64))
    return trace.count_updates(steps), steps


class _DeltaRecorder:
    """Collects the last change in each frame to the displayed elements of one trace array.

    `source_indices` has, for each displayed element, its index in the trace array or -1.
    """

    def __init__(self, source_indices: Ints, source_size: int) -> None:
        self._stride = max(len(source_indices), 1)
        is_present = source_indices >= 0
        self._display_indices = np.full(source_size, -1)
        self._display_indices[source_indices[is_present]] = np.flatnonzero(is_present)
        self._keys: list[Ints] = []
        self._values: list[Floats] = []

    def add_changes(self, frames: Ints, source_indices: Indices, values: Floats) -> None:
        indices = self._display_indices[source_indices]
        is_displayed = indices >= 0
        keys = (frames * self._stride + indices)[is_displayed]
        keys, values = _select_last_values(keys, values[is_displayed])
        self._keys.append(keys)
        self._values.append(values)

    def build_array(self, frame_count: int) -> DeltaArray:
        keys, values = _select_last_values(np.concatenate(self._keys), np.concatenate(self._values))
        frames, indices = np.divmod(keys, self._stride)
        return DeltaArray(frames.searchsorted(np.arange(frame_count + 1)), indices, values)


def _select_last_values(keys: Ints, values: Floats) -> tuple[Ints, Floats]:
    """Return the sorted distinct keys, and the value at the last occurrence of each."""
    unique_keys, reversed_indices = np.unique(keys[::-1], return_index=True)
    return unique_keys, values[::-1][reversed_indices]
