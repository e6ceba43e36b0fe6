import json
import math
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tonggraph_nb as tg
from tests.support.reference import (
    CASES,
    DATA,
    compute_log,
    enumerate_joint_weights,
    enumerate_marginals,
    to_probability_dict,
)
from tests.support.strategies import EXTREME_WEIGHTS, NARROW_RANGE_WEIGHTS, factor_graphs
from tonggraph_nb.inference.propagation import layout, propagator, schedules
from tonggraph_nb.inference.runtime import jit

SCHEDULES = ["residual_async", "parallel", "sequential"]
RECORDED_MODELS = json.loads((DATA / "runs.json").read_text())


def build_chain(length, self_transition=0.99):
    graph = tg.Graph()
    graph.add_variable(prior={"p": 0.5})
    for id in range(1, length):
        graph.add_cpd(
            graph.add_variable(),
            [id - 1],
            [self_transition, 1 - self_transition, 1 - self_transition, self_transition],
        )
    return graph


def run_unconverged(graph, **settings):
    with pytest.warns(tg.ConvergenceWarning):
        return graph.belief_propagation(**settings)


@pytest.mark.parametrize("execution_mode", ["compiled", "interpreted"])
@pytest.mark.parametrize("model", RECORDED_MODELS)
def test_reproduces_tonggraph_update_for_update(model, execution_mode):
    graph = tg.Graph()
    for prior in model["priors"]:
        graph.add_variable(states=range(len(prior)), prior=prior)
    for factor in model["factors"]:
        scope = factor["variables"]
        if factor["cpd"]:
            graph.add_cpd(scope[0], scope[1:], factor["values"], keep_prior=True)
        else:
            graph.add_factor_table(scope, factor["values"])
    evidence = {int(id): state for id, state in model["evidence"].items()}
    for recorded in model["runs"]:
        max_iters = recorded["max_iters"]
        with jit.force_execution_mode(execution_mode), warnings.catch_warnings(action="ignore"):
            run = graph.belief_propagation(
                None, evidence, None, max_iters, 0 if max_iters else 1e-12, recorded["damping"]
            )
        expected = np.concatenate(recorded["beliefs"])
        assert run.posteriors["probability"].to_numpy() == pytest.approx(expected, abs=1e-9)


@pytest.mark.slow
@pytest.mark.parametrize("damping", [0, 0.2, 0.8])
@pytest.mark.parametrize("schedule", SCHEDULES)
@given(data=st.data())
def test_trees_match_enumeration(data, schedule, damping):
    graph = data.draw(
        factor_graphs() if damping else factor_graphs() | factor_graphs(EXTREME_WEIGHTS)
    )
    expected = enumerate_marginals(graph)
    if expected is None:
        with pytest.raises(tg.ImpossibleEvidenceError):
            graph.belief_propagation(schedule=schedule, damping=damping)
        return
    run = graph.belief_propagation(schedule=schedule, damping=damping)
    assert run["diagnostics"]["exact"]
    assert to_probability_dict(run.posteriors) == pytest.approx(expected, abs=1e-5)
    total = sum(enumerate_joint_weights(graph).values())
    if not graph.factors():  # With no plain factors, a variable with no prior is uniform.
        total /= math.prod(
            len(variable.states) for variable in graph.variables() if not variable.prior
        )
    assert run.log_partition == pytest.approx(compute_log(total), abs=1e-4)


@given(factor_graphs(loops=2))
def test_run_reported_as_exact_matches_enumeration(graph):
    expected = enumerate_marginals(graph)
    try:
        with warnings.catch_warnings(action="ignore", category=tg.ConvergenceWarning):
            run = graph.belief_propagation(max_iters=2000)
    except tg.ImpossibleEvidenceError:
        assert expected is None
        return
    assert run.posteriors["probability"].sum() == pytest.approx(graph.variable_count())
    if run["diagnostics"]["exact"]:
        assert to_probability_dict(run.posteriors) == pytest.approx(expected, abs=1e-5)


@given(
    factor_graphs(st.sampled_from([0.0, 1.0, 1.0, 2.0])) | factor_graphs(),
    st.sampled_from(SCHEDULES),
)
def test_max_product_decodes_a_best_assignment_even_under_ties(graph, schedule):
    weights = enumerate_joint_weights(graph)
    if any(weights.values()):
        run = graph.belief_propagation(mode="max", schedule=schedule, tolerance=1e-12)
        assert weights[tuple(run.assignment.values())] / max(weights.values()) > 1 - 1e-9
        assert to_probability_dict(run.posteriors) == pytest.approx(
            enumerate_marginals(graph, combine=max), abs=1e-9
        )


@given(
    factor_graphs(NARROW_RANGE_WEIGHTS, loops=3) | factor_graphs(EXTREME_WEIGHTS),
    st.sampled_from(SCHEDULES),
)
def test_compiled_and_interpreted_results_are_identical(graph, schedule):
    if enumerate_marginals(graph) is None:
        return
    results = []
    for execution_mode in ("compiled", "interpreted"):
        with jit.force_execution_mode(execution_mode), warnings.catch_warnings(action="ignore"):
            run = graph.belief_propagation(schedule=schedule, damping=0.3, max_iters=60)
        results.append((run["iterations"], to_probability_dict(run.posteriors)))
    assert results[0] == results[1]


def test_result_has_the_ten_keys(sprinkler):
    run = sprinkler.belief_propagation(["Rain"], {"WetGrass": True})
    assert " ".join(run) == (
        "schedule iterations messages_updated converged max_residual trace_id active beliefs "
        "warnings diagnostics"
    )
    assert (run["schedule"], run["converged"], run["trace_id"]) == ("residual_async", True, None)
    assert run["iterations"] == run["messages_updated"] > 0
    assert run["max_residual"] <= 1e-6
    assert all(getattr(run, key) == run[key] for key in run)
    assert "posteriors" not in run
    assert dict(run["beliefs"]) == {2: run["beliefs"]["Rain"]}
    assert "Rian" not in run["beliefs"]
    assert run.posteriors.index.names == ["variable", "state"]
    assert list(run.posteriors.index) == [("Rain", "false"), ("Rain", "true")]


def test_beliefs_match_published_values(sprinkler):
    assert sprinkler.belief_propagation()["beliefs"]["WetGrass"]["true"] == pytest.approx(0.5985)
    calls = {"JohnCalls": True, "MaryCalls": True}
    run = tg.examples.load("burglary").belief_propagation(evidence=calls)
    assert run["beliefs"]["Burglary"]["true"] == pytest.approx(0.284, abs=5e-4)


def test_repr_reports_convergence_and_exactness(sprinkler):
    assert "exact: no loops" in repr(build_chain(3).belief_propagation())
    assert "approximate: the graph has loops" in repr(sprinkler.belief_propagation())
    cut = sprinkler.belief_propagation(evidence={"Cloudy": True})
    assert "exact: evidence cuts every loop" in repr(cut)
    assert "Did not converge after 1 message " in repr(run_unconverged(sprinkler, max_iters=1))
    loose = build_chain(9, 0.7).belief_propagation(evidence={0: True}, tolerance=0.1)
    assert "approximate: the tolerance is loose" in repr(loose)


def test_default_radius_includes_distant_evidence():
    run = build_chain(12).belief_propagation([11], {0: "true"})
    assert run["beliefs"][11]["true"] == pytest.approx(0.9004, abs=1e-4)
    assert not run["warnings"]


def test_radius_reports_truncation():
    run = build_chain(12).belief_propagation([11], {0: "true"}, radius=2)
    assert run["active"]["truncated"]
    assert run["active"]["boundary_variables"] == [3, 8]
    assert "truncated" in run["warnings"][0]
    assert not run["diagnostics"]["exact"]


@pytest.mark.parametrize("damping", [0, 0.2])
def test_small_residual_with_a_large_belief_change_is_sent(damping):
    graph = tg.Graph()
    cause, sign = graph.add_variable(prior={"p": 1e-7}), graph.add_variable()
    graph.add_cpd(sign, [cause], [1 - 1e-9, 1e-9, 0.01, 0.99])
    run = graph.belief_propagation(evidence={sign: True}, damping=damping)
    assert run["beliefs"][cause]["true"] == pytest.approx(0.99, abs=1e-4)


@pytest.mark.parametrize("damping", [0, 0.5])
@pytest.mark.parametrize("query", ["Draught", "Sunny"])
def test_impossible_evidence_raises_in_any_component(query, damping):
    graph = tg.read(DATA / "cases/locked_door.bif")
    with pytest.raises(tg.ImpossibleEvidenceError, match="Key=no, Card=no and Open=yes"):
        graph.belief_propagation([query], CASES["locked_door.bif"]["evidence"], damping=damping)


@pytest.mark.parametrize("side", [5, 30])
def test_grid_converges_within_default_max_iters(side):
    run = tg.examples.ising_grid(side, side).belief_propagation()
    assert run["converged"]
    assert not run["warnings"]


@pytest.mark.parametrize("name", ["many_flaws", "wide_star", "two_islands", "shuffled_rows"])
def test_cases_on_trees(name):
    case = CASES[f"{name}.bif"]
    run = tg.read(DATA / "cases" / case["file"]).belief_propagation(None, case["evidence"])
    assert run["beliefs"][case["query"]] == pytest.approx(case["posterior"], abs=1e-6)


def test_opposing_weights_beyond_float_range_cancel():
    graph = tg.Graph()
    left, right = graph.add_variables(2)
    graph.add_factor_table([left, right], [1, 0, 0, 1])
    graph.add_factor_tables([[left]] * 40, [1, 1e-20])
    graph.add_factor_tables([[right]] * 40, [1e-20, 1])
    graph.add_factor_table([right], [1, 3])
    run = graph.belief_propagation()
    assert run["beliefs"][left]["true"] == pytest.approx(0.75)
    assert run.log_partition == pytest.approx(math.log(4) - 800 * math.log(10))


@pytest.mark.parametrize("damping", [0.3, 0.5, 0.9])
def test_damped_tree_converges_at_tolerance_zero(damping):
    graph = tg.examples.load("burglary")
    run = graph.belief_propagation(tolerance=0, damping=damping, max_iters=200_000)
    assert to_probability_dict(run.posteriors) == pytest.approx(
        enumerate_marginals(graph), abs=1e-14
    )


def test_warnings_report_max_iters_and_graph_size(sprinkler):
    iteration_count = sprinkler.belief_propagation()["iterations"]
    (warning,) = sprinkler.belief_propagation(max_iters=iteration_count)["warnings"]
    assert "most of its iteration budget" in warning
    assert "did not converge" in run_unconverged(sprinkler, max_iters=2)["warnings"][0]
    large = tg.Graph()
    large.add_variables(60_000)
    assert "large" in large.belief_propagation()["warnings"][0]


def test_oscillation_is_distinguished_from_slow_convergence():
    frustrated = tg.examples.ising_grid(5, 5, coupling=3, seed=1)
    run = run_unconverged(frustrated, schedule="parallel")
    assert run["diagnostics"]["oscillating"]
    assert run["diagnostics"]["unsettled"][0] in run["warnings"][0]
    assert "damping=0.5" in run["warnings"][0]
    slow = run_unconverged(tg.examples.ising_grid(5, 5), damping=0.99, max_iters=5000)
    assert not slow["diagnostics"]["oscillating"]
    assert "Raise max_iters" in slow["warnings"][0]


def test_sequential_schedule_solves_a_tree_in_one_sweep():
    run = tg.examples.load("burglary").belief_propagation(
        evidence={"JohnCalls": True}, schedule="sequential"
    )
    assert (run["iterations"], run["messages_updated"]) == (1, 18)


def test_factor_beliefs_are_joint_marginals_on_a_tree():
    graph, evidence = tg.examples.load("burglary"), {"JohnCalls": "true"}
    weights = enumerate_joint_weights(graph, evidence)
    belief = graph.belief_propagation(evidence=evidence).factor_belief("Alarm")
    assert belief.index.names == ["Alarm", "Burglary", "Earthquake"]
    for (alarm, *causes), actual in to_probability_dict(belief).items():
        subtotal = sum(weight for joint, weight in weights.items() if joint[:3] == (*causes, alarm))
        assert actual == pytest.approx(float(subtotal / sum(weights.values())), abs=1e-6)


def test_initial_messages_precede_the_schedule(sprinkler):
    initial_messages = [("P(Rain | Cloudy)", "Rain"), ("Rain", "P(WetGrass | Sprinkler, Rain)")]
    assert run_unconverged(sprinkler, first=initial_messages, max_iters=0)["iterations"] == 2
    for schedule in SCHEDULES:
        run = sprinkler.belief_propagation(first=initial_messages, schedule=schedule)
        assert (
            list(zip(run.trace.steps.source, run.trace.steps.target, strict=True))[:2]
            == initial_messages
        )
        assert run["beliefs"]["WetGrass"]["true"] == pytest.approx(0.5985)
    with pytest.raises(tg.ModelError, match="No message goes from 'Rain' to 'Cloudy'"):
        sprinkler.belief_propagation(first=[("Rain", "Cloudy")])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"damping": 1}, "less than 1"),
        ({"damping": math.nan}, "damping"),
        ({"tolerance": -1}, "tolerance"),
        ({"max_iters": 2.5}, "whole number"),
        ({"radius": -1}, "radius"),
        ({"schedule": "paralel"}, "Did you mean 'parallel'"),
        ({"evidence": {"Rain": 1}}, "no state '1'"),
        ({"evidence": {"Rain": True, 2: False}}, "twice"),
        ({"evidence": {"Rain": {"true": 0.8}}}, "leaves out 'false'"),
        ({"query_variables": {"Rain": True}}, "pass evidence="),
        ({"query_variables": ["rian"]}, "Did you mean 'Rain'"),
    ],
)
def test_invalid_settings_raise(sprinkler, settings, message):
    with pytest.raises(tg.ModelError, match=message):
        sprinkler.belief_propagation(**settings)


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_an_empty_model_runs(schedule):
    run = tg.Graph().belief_propagation(schedule=schedule, persist=True)
    assert run["converged"]
    assert run.posteriors.empty
    assert run.trace.steps.empty


def record_run(graph, **settings):
    with warnings.catch_warnings(action="ignore", category=tg.ConvergenceWarning):
        run = graph.belief_propagation(**settings)
    updates = run.trace.replay.updates
    return run.flat_marginals.tolist(), updates.message.tolist(), updates.residual.tolist()


@pytest.mark.parametrize("execution_mode", ["compiled", "interpreted"])
@pytest.mark.parametrize("schedule", SCHEDULES)
@pytest.mark.parametrize("graph", [tg.examples.ising_grid(4, 5), tg.examples.load("hamming")])
def test_binary_and_general_kernels_are_bit_identical(monkeypatch, graph, schedule, execution_mode):
    with jit.force_execution_mode(execution_mode):
        binary = record_run(graph, schedule=schedule, damping=0.2)
        monkeypatch.setattr(propagator, "to_binary_graph", lambda graph: None)
        assert record_run(graph, schedule=schedule, damping=0.2) == binary


@given(
    factor_graphs(NARROW_RANGE_WEIGHTS, loops=3) | factor_graphs(EXTREME_WEIGHTS),
    st.integers(1, 20),
)
def test_sweep_is_independent_of_the_node_partition(graph, entry_count):
    if enumerate_marginals(graph) is None:
        return
    with jit.force_execution_mode("compiled"), pytest.MonkeyPatch.context() as patch:
        expected = record_run(graph, schedule="parallel", max_iters=8)
        patch.setattr(schedules, "MIN_CONCURRENT_ENTRIES", 1)
        patch.setattr(schedules, "MAX_RANGE_ENTRIES", entry_count)
        assert record_run(graph, schedule="parallel", max_iters=8) == expected


def test_a_large_sweep_is_the_same_on_one_thread(monkeypatch):
    graph = tg.examples.ising_grid(100, 100)
    concurrent = record_run(graph, schedule="parallel", max_iters=3)
    monkeypatch.setattr(schedules, "MIN_CONCURRENT_ENTRIES", math.inf)
    assert record_run(graph, schedule="parallel", max_iters=3) == concurrent


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_manual_mode_reproduces_a_trace(schedule):
    run = tg.examples.ising_grid(4, 4).belief_propagation(schedule=schedule, damping=0.1)
    updates = run.trace.replay.updates
    replay = propagator.Propagator(run.trace.replay.final.graph, "residual_async", updates.message)
    residuals = np.concatenate(
        [chunk.residual for chunk in replay.iterate_chunks(len(updates.message))]
    )
    assert residuals.tolist() == updates.residual.tolist()
    assert replay.compute_beliefs().tolist() == run.flat_marginals.tolist()


def test_residual_schedule_breaks_ties_by_lowest_index():
    run = tg.examples.ising_grid(7, 7).belief_propagation().trace.replay.create_propagator()
    with jit.force_execution_mode("compiled"):
        run.refresh_queue()
        for step in range(1500):
            expected = run.compute_residuals().argmax()
            assert [chunk.message.tolist() for chunk in run.iterate_chunks(step + 1)] == [
                [expected]
            ]


def test_large_tables_that_are_not_scaled_give_the_same_beliefs(monkeypatch):
    graph = tg.examples.ising_grid(5, 5, coupling=0.8)
    scaled = graph.belief_propagation(tolerance=1e-12)
    monkeypatch.setattr(layout, "_MAX_COPIED_CELLS", 0)
    unscaled = graph.belief_propagation(tolerance=1e-12)
    assert unscaled.trace.replay.final.graph.tables.max() > 1
    assert unscaled.flat_marginals == pytest.approx(scaled.flat_marginals, abs=1e-10)
    assert unscaled.log_partition == pytest.approx(scaled.log_partition)
