"""Python code generation."""

from hypothesis import given
from hypothesis import strategies as st

import tonggraph_nb as tg
from tests.support.strategies import EXTREME_WEIGHTS, factor_graphs

NAMES = st.sampled_from(['a"b', "it's", "x\\", "'''); exit() #", "<script>", "=1+1", "p", "天気"])


@given(factor_graphs(EXTREME_WEIGHTS, loops=1), NAMES, NAMES)
def test_generated_code_rebuilds_the_model_exactly(graph, name, state):
    graph.rename_variable(0, name)
    graph.rename_state(0, "a", state)
    graph.set_parents(0, range(1, min(graph.variable_count(), 3)))
    exec(tg.to_python(graph), namespace := {})
    rebuilt = namespace["graph"]
    assert rebuilt.variables() == graph.variables()
    assert rebuilt.get_evidence() == graph.get_evidence()
    assert [(f.variables, f.is_cpd, f.values) for f in rebuilt.factors()] == [
        (f.variables, f.is_cpd, f.values) for f in graph.factors()
    ]
