import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.strategies import NARROW_RANGE_WEIGHTS, factor_graphs
from tonggraph_nb.drawing import frames
from tonggraph_nb.drawing.diagram import build_diagram

FRAME_LIMITS = ("MAX_UPDATE_FRAMES", "MAX_SWEEP_FRAMES", "SUBSAMPLED_FRAME_COUNT")


@settings(max_examples=25)
@given(
    factor_graphs(NARROW_RANGE_WEIGHTS, loops=2),
    st.sampled_from(["residual_async", "parallel"]),
    st.booleans(),
)
def test_every_frame_equals_the_trace_state(graph, schedule, is_subsampled):
    with warnings.catch_warnings(action="ignore"):
        run = graph.belief_propagation(schedule=schedule, damping=0.3, max_iters=25)
    with pytest.MonkeyPatch.context() as patch:
        for name in FRAME_LIMITS * is_subsampled:
            patch.setattr(frames, name, 3)
        sequence = frames.record_frames(run, build_diagram(run.problem.model))
    assert sequence.step_counts[-1] == len(run.trace)
    for frame, iteration in enumerate(sequence.step_counts):
        for name, expected in run.trace.compute_state(iteration)._asdict().items():
            deltas = getattr(sequence, name)
            end = deltas.offsets[frame + 1]
            latest = dict(zip(deltas.indices[:end], deltas.values[:end], strict=True))
            assert [latest[index] for index in range(len(expected))] == pytest.approx(expected)
