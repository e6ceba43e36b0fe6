"""The junction tree as an inference method."""

import pickle
from typing import get_protocol_members

import pandas as pd
import pytest

import tonggraph_nb as tg
from tonggraph_nb.inference import exact
from tonggraph_nb.inference.method import InferenceResult
from tonggraph_nb.model.problem import build_problem

EVIDENCE = {"Smoker": True, "XRay": {"false": 0.2, "true": 0.8}}


@pytest.fixture
def asia():
    return tg.examples.load("asia")


def test_result_matches_the_queries_and_includes_barren_nodes(asia):
    query = ["LungCancer", "Asia"]
    problem = build_problem(asia.model, query, EVIDENCE)
    result = exact.run_junction_tree(problem, exact.JunctionTreeSettings())
    expected = asia.query(query, EVIDENCE)
    pd.testing.assert_frame_equal(result.posteriors, expected)
    assert result.posteriors.attrs == expected.attrs
    assert result.flat_marginals == pytest.approx(asia.query(None, EVIDENCE)["probability"].array)
    assert result.log_partition == pytest.approx(asia.log_partition(EVIDENCE))


def test_log_partition_treats_a_variable_without_a_distribution_as_uniform():
    graph = tg.Graph()
    graph.add_variable(states=["a", "b", "c"])
    assert exact.run_junction_tree(build_problem(graph.model)).log_partition == pytest.approx(0)


def test_pickled_result_implements_the_protocol_without_a_trace(asia):
    result = exact.run_junction_tree(build_problem(asia.model))
    restored = pickle.loads(pickle.dumps(result))
    assert all(hasattr(restored, name) for name in get_protocol_members(InferenceResult))
    assert (restored.trace, restored.is_exact, restored.converged) == (None, True, True)
    pd.testing.assert_frame_equal(restored.posteriors, result.posteriors)


def test_settings_limit_the_memory(asia):
    with pytest.raises(tg.ModelTooLargeError):
        exact.run_junction_tree(build_problem(asia.model), exact.JunctionTreeSettings(100))


def test_impossible_evidence_in_a_disconnected_component_raises(asia):
    isolated_variable = asia.add_variable()
    problem = build_problem(asia.model, isolated_variable, {"Tuberculosis": True, "Either": False})
    with pytest.raises(tg.ImpossibleEvidenceError):
        exact.run_junction_tree(problem)
