"""Belief propagation satisfies the contract of `inference.method`."""

import numpy as np
import pytest

import tonggraph_nb as tg
from tonggraph_nb.inference import method
from tonggraph_nb.inference.method import NO_EDGE, Direction

INITIAL_MESSAGES = [("P(Rain | Cloudy)", "Rain")]


@pytest.fixture(params=["residual_async", "parallel", "sequential"])
def run(request, sprinkler):
    return sprinkler.belief_propagation(
        evidence={"WetGrass": True}, schedule=request.param, first=INITIAL_MESSAGES, damping=0.2
    )


def test_deltas_transform_the_initial_state_into_the_final_state(run):
    state, update_count = run.trace.compute_state(0), 0
    for delta in run.trace.iterate_deltas():
        update_count += delta.update_count
        for array, (counts, indices, values) in zip(state, delta, strict=True):
            assert (len(counts), counts.sum()) == (delta.update_count, len(indices))
            array[indices] = values
    assert update_count == run.update_count
    for actual, expected in zip(state, run.trace.compute_state(), strict=True):
        assert actual == pytest.approx(expected, abs=1e-12)
    assert state.beliefs == pytest.approx(run.flat_marginals)
    assert len(state.messages) == method.compute_message_offsets(run.problem.model)[-1]


def test_steps_and_iterations_cover_every_update(run):
    trace = run.trace
    steps = np.array([0, trace.manual_step_count, trace.step_count])
    assert trace.count_updates(steps).tolist() == [0, 1, run.update_count]
    update_counts, residuals = trace.compute_residual_curve()
    assert (len(residuals), update_counts[-1]) == (len(trace), run.update_count)
    assert trace.step_unit == ("sweep" if run.schedule == "parallel" else "message")


def test_only_an_iteration_of_one_update_has_a_directed_edge(run):
    trace = run.trace
    assert trace.get_iteration_edge(0) == NO_EDGE
    assert trace.get_iteration_edge(1) == trace.get_update_edges(np.array([0]))[0]
    assert trace.get_edge_label(trace.get_iteration_edge(1)) == "P(Rain | Cloudy) → Rain"
    assert (trace.get_iteration_edge(2) != NO_EDGE) == trace.iterations_are_updates


def test_directed_edges_encode_the_edge_and_the_direction():
    trace = tg.examples.load("sprinkler").belief_propagation().trace
    labels = []
    for direction in Direction:
        directed_edge = method.encode_directed_edge(0, direction)
        assert method.decode_directed_edge(directed_edge) == (0, direction)
        labels.append(trace.get_edge_label(directed_edge))
    assert labels == ["Cloudy → P(Cloudy)", "P(Cloudy) → Cloudy"]
