"""Exactness, copies and conversions of the results of belief propagation."""

import copy
import json
import math
import pickle

import numpy as np
import pandas as pd
import pytest

import tonggraph_nb as tg
from tonggraph_nb.inference.propagation import beliefs as beliefs_module

SCHEDULES = ["residual_async", "parallel", "sequential"]
WEAK_PRIOR = [0.5 - 2e-7, 0.5 + 2e-7]


def build_equal_variables(count, shape="chain"):
    """Return the graph and P(true), which is the same for every variable."""
    graph = tg.Graph()
    ids = np.array(graph.add_variables(count, priors=WEAK_PRIOR))
    parents = np.zeros_like(ids[1:]) if shape == "star" else ids[:-1]
    graph.add_factor_tables(np.c_[parents, ids[1:]], np.eye(2))
    if shape == "cut loops":
        observed = graph.add_variable()
        graph.add_factor_tables(np.c_[ids, np.full(count, observed)], np.ones(4))
        graph.add_evidence(observed, True)
    return graph, 1 / (1 + (WEAK_PRIOR[0] / WEAK_PRIOR[1]) ** count)


@pytest.mark.parametrize("damping", [0, 0.5])
@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("shape", ["chain", "star", "cut loops"])
def test_changes_under_the_tolerance_do_not_accumulate(shape, schedule, damping):
    graph, expected = build_equal_variables(500, shape)
    for mode in "sum", "max":
        run = graph.belief_propagation(schedule=schedule, damping=damping, mode=mode)
        assert run["diagnostics"]["exact"]
        assert run.flat_marginals[1:1000:2] == pytest.approx(expected, abs=1e-6)
        assert run.trace.compute_errors(run.flat_marginals, point_count=2)[1][-1] == 0


def test_budget_that_ends_in_the_final_pass_is_not_exact():
    graph, _ = build_equal_variables(50)
    with pytest.warns(tg.ConvergenceWarning, match="Raise max_iters"):
        assert not graph.belief_propagation(max_iters=20)["diagnostics"]["exact"]


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_trace_replays_the_final_pass(schedule):
    graph, _ = build_equal_variables(20)
    graph.add_factor_table([graph.add_variable()], [1, 3])
    run = graph.belief_propagation(schedule=schedule, damping=0.5)
    trace, updates = run.trace, run.trace.replay.updates
    assert trace.replay.create_propagator().final_pass
    assert (len(trace.steps), len(updates.message)) == (run["iterations"], run["messages_updated"])
    assert trace.compute_errors(run.flat_marginals)[1][-1] == 0
    assert trace.queue().empty
    values = np.concatenate([delta.messages.values for delta in trace.iterate_deltas()]).reshape(
        -1, 2
    )
    start = trace.replay.create_propagator().final_pass.start
    for index in start - 1, start, start + 30, len(values) - 1:
        explanation = trace.explain_after(index, int(updates.message[index]))
        assert explanation.new == pytest.approx(values[index], abs=1e-14)
        assert explanation.residual == pytest.approx(updates.residual[index], abs=1e-14)
    final_values = trace.compute_state().messages.reshape(-1, 2)
    assert values[start:].tolist() == final_values[updates.message[start:]].tolist()


@pytest.mark.parametrize("copier", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
@pytest.mark.parametrize(
    ("mode", "attribute"), [("sum", "log_partition"), ("max", "assignment")], ids=["sum", "max"]
)
def test_results_are_copied(sprinkler, copier, mode, attribute):
    run = sprinkler.belief_propagation(evidence={"WetGrass": True}, mode=mode)
    for _ in "before the lazy attributes are used", "after":
        restored = copier(run)
        assert restored == run
        assert getattr(restored, attribute) == getattr(run, attribute)
        assert restored.trace.steps.equals(run.trace.steps)
        assert restored.trace.messages(3).equals(run.trace.messages(3))
        assert restored.factor_belief("Rain").equals(run.factor_belief("Rain"))
        assert not restored.trace.replay.create_propagator().graph.tables.flags.writeable
    assert copier(run["beliefs"])["Rain"] == run["beliefs"]["Rain"]
    assert copier(run.trace).queue(2).equals(run.trace.queue(2))
    assert repr(copier(run.trace.explain(2))) == repr(run.trace.explain(2))
    race = sprinkler.race()
    assert copier(race).outcome.equals(race.outcome)


@pytest.mark.parametrize("stored_count", [1, 1000])
def test_beliefs_behave_as_a_dict(monkeypatch, stored_count):
    monkeypatch.setattr(beliefs_module, "_MAX_STORED_COUNT", stored_count)
    graph = tg.Graph()
    graph.add_variable(name="A", prior=[0.25, 0.75])
    graph.add_variable(name="B", prior=[0.5, 0.5])
    expected = {0: {"false": 0.25, "true": 0.75}, 1: {"false": 0.5, "true": 0.5}}
    beliefs = graph.belief_propagation()["beliefs"]
    for actual in beliefs, dict(beliefs), {**beliefs}, beliefs | {}, {} | beliefs, beliefs.copy():
        assert [actual == expected, expected == actual] == [True, True]
        assert [actual != expected, expected != actual] == [False, False]
    for options in {}, {"indent": 1}, {"sort_keys": True}:
        assert json.dumps(beliefs, **options) == json.dumps(expected, **options)
    assert pd.DataFrame(beliefs).equals(pd.DataFrame(expected))
    for orient in "columns", "index":
        frame = pd.DataFrame.from_dict(beliefs, orient)
        assert frame.equals(pd.DataFrame.from_dict(expected, orient))
    assert beliefs["B"] == beliefs.get(1) == expected[1]
    assert list(reversed(beliefs)) == [1, 0]
    assert dict.__len__(beliefs) == min(stored_count, 2)
    with pytest.raises(TypeError, match="read-only"):
        beliefs[0] = {}


def test_results_follow_the_requested_order(sprinkler):
    run = sprinkler.belief_propagation(["WetGrass", "Cloudy", "Rain"])
    assert run.posteriors.index.unique("variable").tolist() == ["WetGrass", "Cloudy", "Rain"]
    assert list(run["beliefs"]) == [3, 0, 2]
    assert run.posteriors.loc[("WetGrass", "true"), "probability"] == pytest.approx(0.5985)


def test_log_partition_takes_a_root_with_no_prior_as_uniform():
    graph = tg.Graph()
    cause, effect = graph.add_variables(2)
    graph.add_cpd(effect, [cause], [[0.9, 0.1], [0.2, 0.8]])
    run = graph.belief_propagation(evidence={effect: True})
    assert run.log_partition == pytest.approx(math.log(0.45))
