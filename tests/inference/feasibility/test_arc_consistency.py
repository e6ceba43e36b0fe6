import copy
import pickle

import numpy as np
import pytest

import tonggraph_nb as tg
from tonggraph_nb.inference.feasibility.arc_consistency import enforce_arc_consistency
from tonggraph_nb.model.problem import build_problem


def enforce_on_equality(evidence, prior=None):
    """Enforce arc consistency on the model A = B, beside an unconnected variable C."""
    graph = tg.Graph()
    graph.add_variable(name="A", prior=prior)
    graph.add_variable(name="B")
    graph.add_variable(name="C")
    graph.add_factor_table(["A", "B"], np.eye(2))
    problem = build_problem(graph.model, None, evidence)
    likelihoods = problem.model.compute_likelihoods(problem.evidence)
    return enforce_arc_consistency(problem.model, likelihoods)


def test_unsupported_states_are_removed():
    assert enforce_on_equality({"A": True}).tolist() == [False, True, False, True, True, True]


@pytest.mark.parametrize(
    "copy_error",
    [lambda error: error, copy.deepcopy, lambda error: pickle.loads(pickle.dumps(error))],
    ids=["original", "deepcopy", "pickle"],
)
def test_error_names_the_empty_domain_and_the_observed_variables(copy_error):
    with pytest.raises(tg.ImpossibleEvidenceError) as raised:
        enforce_on_equality({"B": True, "C": {"false": 1, "true": 2}}, prior=[1, 0])
    error = copy_error(raised.value)
    assert (error.variable, error.observed_variables, error.conflict) == ("A", ("B",), None)
    assert str(error) == (
        "The evidence on 'B' is impossible: with it, zeros in the tables rule out every state of "
        "'A'. Retract an observation, or replace a zero with a small number."
    )


def test_error_without_observed_variables_reports_an_impossible_model():
    assert str(tg.ImpossibleEvidenceError(variable="A")) == (
        "The model is impossible: zeros in the tables rule out every state of 'A'. "
        "Replace a zero with a small number."
    )
