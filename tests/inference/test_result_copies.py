"""Exact and diagnostic results are preserved by pickle and deepcopy."""

import copy
import pickle

import pandas as pd
import pytest

import tonggraph_nb as tg

EVIDENCE = {"XRay": True, "Smoker": {"false": 0.2, "true": 0.8}}
IMPOSSIBLE_EVIDENCE = {"Tuberculosis": True, "Either": False}
FRAME_BUILDERS = {
    "query": lambda graph: graph.query(["Either", "Asia"], EVIDENCE),
    "joint": lambda graph: graph.query(["Either", "Asia"], EVIDENCE, joint=True),
    "check": tg.check,
    "surprise": lambda graph: tg.surprise(graph, EVIDENCE),
    "impact": lambda graph: tg.evidence_impact(graph, "Either", EVIDENCE),
    "information": lambda graph: tg.value_of_information(graph, "Either", EVIDENCE),
    "sensitivity": lambda graph: tg.sensitivity(graph, "Either", True, EVIDENCE),
    "changes": lambda graph: tg.suggest_changes(graph, "Either", True, 0.5, EVIDENCE),
    "errors": lambda graph: tg.propagation_errors(graph, EVIDENCE),
    "radii": lambda graph: tg.radius_sweep(graph, "Either", EVIDENCE),
}


@pytest.fixture(params=["pickle", "deepcopy"])
def copy_value(request):
    if request.param == "deepcopy":
        return copy.deepcopy
    return lambda value: pickle.loads(pickle.dumps(value))


@pytest.fixture(params=["memory", "file"])
def graph(request, tmp_path):
    graph = tg.examples.load("asia")
    if request.param == "memory":
        yield graph
        return
    tg.write(graph, tmp_path / "asia.db")
    with tg.Graph(tmp_path / "asia.db") as stored_graph:
        yield stored_graph


@pytest.mark.parametrize("name", FRAME_BUILDERS)
def test_a_copied_frame_preserves_its_attrs(name, copy_value):
    frame = FRAME_BUILDERS[name](tg.examples.load("asia"))
    restored = copy_value(frame)
    pd.testing.assert_frame_equal(restored, frame)
    assert restored.attrs == frame.attrs


def test_records_are_equal_to_their_copies(graph, copy_value):
    for record in graph.junction_tree(), graph.most_probable(EVIDENCE), graph.query_cost():
        assert copy_value(record) == record
    plan = graph.elimination_plan("Either", EVIDENCE)
    assert list(copy_value(plan)) == list(plan)


def test_a_copied_elimination_still_computes_its_tables(graph, copy_value):
    elimination = graph.variable_elimination("Either", EVIDENCE)
    restored = copy_value(elimination)
    pd.testing.assert_frame_equal(restored.posterior, elimination.posterior)
    assert repr(copy_value(restored.product(2))) == repr(elimination.product(2))
    assert copy_value(restored.explain_sum(2, 0)) == elimination.explain_sum(2, 0)


def test_a_copied_independence_preserves_its_path(graph, copy_value):
    result = tg.independence(graph, "Asia", "Smoker", ["XRay"])
    restored = copy_value(result)
    assert (bool(restored), restored.walk, repr(restored)) == (False, result.walk, repr(result))


def test_a_copied_error_preserves_its_conflict(graph, copy_value):
    with pytest.raises(tg.ImpossibleEvidenceError) as exception_info:
        graph.query("Asia", IMPOSSIBLE_EVIDENCE)
    restored = copy_value(exception_info.value)
    assert str(restored) == str(exception_info.value)
    assert restored.conflict.evidence == {"Tuberculosis": "true", "Either": "false"}
    pd.testing.assert_frame_equal(restored.conflict.cells, exception_info.value.conflict.cells)
