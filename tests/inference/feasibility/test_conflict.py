import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tonggraph_nb as tg
from tests.support.reference import (
    CASES,
    DATA,
    build_likely_evidence,
    drop_observation,
    is_possible,
    needs_models,
    read_shared_model,
)
from tests.support.strategies import NARROW_RANGE_WEIGHTS, mixed_models
from tonggraph_nb.inference.feasibility import checker
from tonggraph_nb.inference.feasibility.conflict import search_conflict
from tonggraph_nb.model.problem import build_problem

DOOR_EVIDENCE = CASES["locked_door.bif"]["evidence"]


def build_graph_with_zeros(graph, cells):
    """The same variables, with tables of ones that have these zeros."""
    copy = tg.Graph()
    for variable in graph.variables():
        copy.add_variable(name=variable.name, states=variable.states)
    for cell in cells:
        if cell.table.startswith("prior"):
            scope, rows = [cell.variable], np.array([graph.get_variable(cell.variable).prior])
        else:
            factor = graph.get_factor(cell.factor)
            scope, rows = factor.row_order, factor.rows
        assert rows[cell.row, cell.column] == 0
        ones = np.ones_like(rows)
        ones[cell.row, cell.column] = 0
        copy.add_factor_table(scope, ones)
    return copy


@pytest.mark.slow
@given(mixed_models(st.one_of(NARROW_RANGE_WEIGHTS, st.just(0.0)), observed=(2, 5)))
def test_conflicts_and_their_cells_are_minimal(case):
    graph, evidence = case
    conflict = tg.find_conflict(graph, evidence)
    assert (conflict is None) == is_possible(graph, evidence)
    if conflict is None:
        return
    core, cells = conflict.evidence, list(conflict.cells.itertuples())
    assert conflict.minimal
    assert all(evidence[name] == observation for name, observation in core.items())
    assert not is_possible(graph, core)
    assert all(is_possible(graph, drop_observation(core, name)) for name in core)
    assert not is_possible(build_graph_with_zeros(graph, cells), core)
    for subset in itertools.combinations(cells, len(cells) - 1):
        assert is_possible(build_graph_with_zeros(graph, subset), core)
    with pytest.raises(tg.ImpossibleEvidenceError) as raised:
        graph.query("V0", evidence)
    assert str(raised.value) == conflict.explanation


@pytest.mark.parametrize(
    "call",
    [
        lambda g: g.query("Draught", DOOR_EVIDENCE),
        lambda g: g.query("Sunny", DOOR_EVIDENCE, joint=True),
        lambda g: g.belief_propagation(evidence=DOOR_EVIDENCE),
        lambda g: g.belief_propagation(["Open"], DOOR_EVIDENCE, radius=1, damping=0.5),
        lambda g: g.log_partition(DOOR_EVIDENCE),
        lambda g: g.most_probable(DOOR_EVIDENCE),
        lambda g: g.variable_elimination("Draught", DOOR_EVIDENCE),
        lambda g: g.race(evidence=DOOR_EVIDENCE),
        lambda g: tg.surprise(g, DOOR_EVIDENCE),
        lambda g: tg.evidence_impact(g, "Draught", DOOR_EVIDENCE),
        lambda g: tg.value_of_information(g, "Draught", DOOR_EVIDENCE),
        lambda g: tg.sensitivity(g, "Draught", "yes", DOOR_EVIDENCE),
        lambda g: tg.propagation_errors(g, DOOR_EVIDENCE),
        lambda g: tg.radius_sweep(g, "Draught", DOOR_EVIDENCE),
    ],
)
def test_every_call_gives_the_same_explanation(call):
    with pytest.raises(tg.ImpossibleEvidenceError) as raised:
        call(tg.read(DATA / "cases/locked_door.bif"))
    error = pickle.loads(pickle.dumps(raised.value))
    assert error.conflict.evidence == {"Key": "no", "Card": "no", "Open": "yes"}
    assert str(error) == (
        "The evidence is impossible: Key=no, Card=no and Open=yes cannot all hold, because "
        "P(Open=yes | Key=no, Card=no) is 0. Retract one, or replace the zero with a small number."
    )


def build_odd_cycle():
    graph = tg.Graph()
    graph.add_variables(3)
    graph.add_factor_tables([[0, 1], [1, 2], [2, 0]], [0, 1, 1, 0])
    return graph


def test_contradictory_loop_gives_a_conflict_without_evidence():
    conflict = tg.find_conflict(build_odd_cycle(), {"x0": True})
    assert (conflict.evidence, len(conflict.cells)) == ({}, 6)
    assert conflict.explanation.startswith("The model is impossible")


def build_equality_chain(count):
    graph = tg.Graph()
    ids = graph.add_variables(count)
    graph.add_factor_tables(np.column_stack([ids[:-1], ids[1:]]), np.eye(2))
    return graph


def test_search_after_an_error_stops_at_the_work_budget(monkeypatch):
    calls = []
    enforce_arc_consistency = checker.enforce_arc_consistency
    monkeypatch.setattr(
        checker,
        "enforce_arc_consistency",
        lambda *a: calls.append(1) or enforce_arc_consistency(*a),
    )
    with pytest.raises(tg.ImpossibleEvidenceError, match="cut short") as raised:
        build_equality_chain(50_000).belief_propagation(evidence={0: True, 49_999: False})
    assert raised.value.conflict.evidence == {"x0": "true", "x49999": "false"}
    assert len(calls) < 100


@pytest.mark.parametrize("work_budget", [1, 100_000, 200_000])
def test_truncated_search_still_returns_impossible_evidence(work_budget):
    graph, evidence = (
        build_equality_chain(12),
        {variable_id: variable_id < 7 for variable_id in range(12)},
    )
    conflict = search_conflict(
        build_problem(graph.model, None, evidence), work_budget, assume_infeasible=True
    )
    assert not conflict.minimal
    assert set(conflict.evidence.values()) == {"true", "false"}


def test_html_repr_escapes_names():
    graph = tg.Graph()
    graph.add_variable(name="<b>$x$", prior=[1, 0])
    markup = tg.find_conflict(graph, {"<b>$x$": True})._repr_html_()
    assert "<b>" not in markup
    assert "prior(&lt;b&gt;$x$=true)" in markup


def test_non_graph_argument_raises_model_error():
    with pytest.raises(tg.ModelError, match="graph must be a Graph, got dict"):
        tg.find_conflict({"Rain": True})


@needs_models
def test_a_wrong_genotype_in_a_pedigree_is_found():
    graph = read_shared_model("pigs")
    child = next(v for v in reversed(graph.variables()) if graph.get_parents(v.id))
    parent = graph.get_parents(child.id)[0]
    evidence = build_likely_evidence(graph, 10) | {
        child.name: child.states[0],
        parent: child.states[2],
    }
    conflict = tg.find_conflict(graph, evidence)
    assert conflict.minimal
    assert {child.name, parent} & set(conflict.evidence)
    for name in conflict.evidence:
        assert graph.log_partition(drop_observation(conflict.evidence, name)) > -np.inf
