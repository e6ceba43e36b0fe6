import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tonggraph_nb as tg
from tests.support.strategies import NARROW_RANGE_WEIGHTS, factor_graphs

EVIDENCE = {"WetGrass": True}


@pytest.mark.filterwarnings("ignore::tonggraph_nb.ConvergenceWarning")
@pytest.mark.parametrize("schedule", ["residual_async", "parallel", "sequential"])
def test_each_iteration_equals_a_run_with_that_max_iters(sprinkler, schedule):
    settings = {"evidence": EVIDENCE, "schedule": schedule, "damping": 0.2}
    trace = sprinkler.belief_propagation(**settings).trace
    for iteration in (5, 0, 3, 4, len(trace)):
        shorter = sprinkler.belief_propagation(max_iters=iteration, **settings)
        pd.testing.assert_frame_equal(trace.beliefs(iteration), shorter.posteriors)
        assert trace.residuals(iteration)["residual"].max() == pytest.approx(
            shorter["max_residual"]
        )
    assert len(trace.steps) == len(trace)


def test_each_step_sends_the_head_of_the_queue(sprinkler):
    trace = sprinkler.belief_propagation(evidence=EVIDENCE).trace
    for iteration, step in trace.steps.iterrows():
        head = trace.queue(iteration - 1).iloc[0]
        assert (head.source, head.target) == (step.source, step.target)
        distances = (
            trace.messages(iteration - 1).eval("abs(value - candidate)").groupby(level=[0, 1]).sum()
        )
        assert (
            step.residual == pytest.approx(distances.max()) == distances[step.source, step.target]
        )
    assert trace.queue().empty


def test_later_edits_do_not_affect_a_run(sprinkler):
    run = sprinkler.belief_propagation(evidence=EVIDENCE)
    expected = sprinkler.belief_propagation(evidence=EVIDENCE).trace.steps
    sprinkler.set_table("Cloudy", [0.1, 0.9])
    sprinkler.rename_variable("Rain", "Snow")
    sprinkler.remove_variable("Sprinkler")
    pd.testing.assert_frame_equal(run.trace.steps, expected)
    assert "Rain" in run["beliefs"]
    with pytest.raises(tg.ModelError, match="iterations 0 to"):
        run.trace.beliefs(10_000)


@pytest.mark.slow
@given(factor_graphs(NARROW_RANGE_WEIGHTS, loops=2), st.sampled_from(["sum", "max"]))
def test_explanation_matches_the_message_sent(graph, mode):
    with warnings.catch_warnings(action="ignore"):
        trace = graph.belief_propagation(damping=0.3, mode=mode, max_iters=6).trace
    for iteration, step in trace.steps.iterrows():
        explanation = trace.explain(iteration)
        total, normalized, _, new = explanation.results.to_numpy()
        assert total / total.sum() == pytest.approx(normalized)
        sent = trace.messages(iteration).query("source == @step.source and target == @step.target")
        assert new == pytest.approx(sent["value"].to_numpy())
        assert explanation.residual == pytest.approx(step.residual)


def test_a_race_reports_each_setting_and_its_true_error(sprinkler):
    race = sprinkler.race([{}, {"schedule": "parallel", "damping": 0.5}], EVIDENCE)
    assert list(race.outcome.index) == ["residual", "parallel, damping 0.5"]
    assert race.outcome["messages"].iloc[0] == len(
        sprinkler.belief_propagation(None, EVIDENCE).trace
    )
    assert np.allclose(race.outcome["error"], 0.7841 - 0.7079, atol=1e-4)
    with pytest.raises(tg.ModelError, match="Did you mean 'damping'"):
        sprinkler.race([{"dampening": 0.5}])
