from contextlib import suppress

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

import tonggraph_nb as tg


def test_a_run_keeps_its_tables_when_they_are_overwritten_or_appended_to():
    graph = tg.examples.ising_grid(3, 3)
    run = graph.belief_propagation()
    snapshot = run.problem.model
    before = snapshot.tables.copy(), snapshot.edge_variable.copy()
    graph.add_factor_table([0], [1, 5])
    graph.set_table(0, [9, 1, 1, 9])
    for factor in range(1, 12):
        graph.remove_factor(factor)
    assert np.array_equal(snapshot.tables, before[0])
    assert np.array_equal(snapshot.edge_variable, before[1])
    assert graph.get_factor(0).values == [9, 1, 1, 9]
    assert graph.model.get_snapshot().tables.tolist() == [9, 1, 1, 9, 1, 5]


def test_a_run_keeps_its_priors_when_they_are_overwritten():
    graph = tg.Graph()
    graph.add_variables(2, priors=[1, 3])
    run = graph.belief_propagation()
    graph.set_prior(0, [1, 1])
    assert run.problem.model.priors.tolist() == [0.25, 0.75] * 2
    assert graph.query()["probability"].tolist() == [0.5, 0.5, 0.25, 0.75]


PAIRS = st.lists(st.lists(st.integers(0, 4), min_size=2, max_size=2, unique=True), min_size=1)


@given(st.lists(st.tuples(st.sampled_from(["bulk", "single", "remove", "set", "undo"]), PAIRS)))
def test_the_incidence_index_matches_a_scan_after_any_edits(edits):
    graph = tg.Graph()
    graph.add_variables(5)
    for edit, scopes in edits:
        factor_ids = [factor.id for factor in graph.factors()][scopes[0][0] :: 3]
        if edit == "bulk":
            graph.add_factor_tables(scopes, [1, 2, 3, 4])
        elif edit == "single":
            graph.add_factor_table(scopes[0], [1, 2, 3, 4])
        elif edit == "undo":
            with suppress(ZeroDivisionError), graph.transaction():
                graph.add_factor_tables(scopes, [1, 2, 3, 4])
                for id in factor_ids:
                    graph.remove_factor(id)
                raise ZeroDivisionError
        else:
            for id in factor_ids:
                graph.remove_factor(id) if edit == "remove" else graph.set_table(id, [4, 3, 2, 1])
        for variable in range(5):
            expected = [factor.id for factor in graph.factors() if variable in factor.variables]
            assert graph.model.factors.get_incident_factors(variable) == expected
