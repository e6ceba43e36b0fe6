from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tonggraph_nb as tg
from tests.support.reference import enumerate_joint_weights
from tests.support.strategies import NARROW_RANGE_WEIGHTS, mixed_models
from tonggraph_nb.model.editing import replace_prior


def assign_random_parameters(graph, evidence):
    """Randomise the tables, so that only the structure implies independence. Return evidence."""
    random = np.random.default_rng(0)
    for factor in graph.factors():
        rows = random.uniform(0.1, 1, factor.rows.shape)
        graph.set_table(
            factor.id, rows / rows.sum(axis=1, keepdims=True) if factor.is_cpd else rows
        )
    for variable in graph.variables():
        if variable.prior:
            replace_prior(graph.model, variable.id, random.uniform(0.1, 1, len(variable.states)))
    return {
        name: {state: random.uniform(0.1, 1) for state in observation}
        if isinstance(observation, dict)
        else observation
        for name, observation in evidence.items()
    }


@pytest.mark.slow
@given(mixed_models(NARROW_RANGE_WEIGHTS), st.data())
def test_independence_matches_enumeration(case, data):
    graph, evidence = case
    evidence = assign_random_parameters(graph, evidence)
    weights, variables = enumerate_joint_weights(graph, evidence), graph.variables()
    for first, second in pairwise(data.draw(st.permutations(variables))):
        joint = np.zeros((len(first.states), len(second.states)))
        for states, weight in weights.items():
            joint[first.find_state(states[first.id]), second.find_state(states[second.id])] += (
                weight
            )
        joint /= joint.sum()
        factorizes = np.allclose(joint, np.outer(joint.sum(1), joint.sum(0)), rtol=0, atol=1e-13)
        result = tg.independence(graph, first.name, second.id, evidence)
        assert result.independent == factorizes
        if not result:
            path = list(result.path["variable"])
            assert (path[0], path[-1], len(path)) == (first.name, second.name, len(set(path)))
            for left, (_, factor), right in zip(
                *(result.walk[offset::2] for offset in range(3)), strict=False
            ):
                assert {left[1], right[1]} <= set(graph.get_factor(factor).variables)


@pytest.mark.parametrize(("smoker", "xray"), list(product([False, True], repeat=2)))
def test_active_path_depends_on_the_observed_variables(smoker, xray):
    observed_names = ["Smoker"] * smoker + ["XRay"] * xray
    result = tg.independence(tg.examples.load("asia"), "Asia", "Bronchitis", observed_names)
    assert result.independent == (smoker or not xray)
    if not result:
        assert "Asia → Tuberculosis → Either ← LungCancer ← Smoker → Bronchitis" in str(result)
        reasons = result.path.set_index("variable")["reason"]
        assert reasons["Either"].startswith("a common effect")
        assert reasons["Smoker"].startswith("a common cause")


def test_identical_variables_raise_model_error(sprinkler):
    with pytest.raises(tg.ModelError, match="two different variables"):
        tg.independence(sprinkler, "Rain", "Rain")
