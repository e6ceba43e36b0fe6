import math
import subprocess
import sys

import numpy as np
import pytest

import tonggraph_nb as tg
from tests.support.reference import enumerate_marginals, to_probability_dict


@pytest.fixture
def graph():
    graph = tg.Graph()
    graph.add_variable(name="Rain", prior={"p": 0.2})
    graph.add_variable(name="Grass", states=["dry", "damp", "wet"])
    return graph


@pytest.mark.slow
def test_import_does_not_load_matplotlib_ipywidgets_numba_or_scipy():
    modules = {"matplotlib", "ipywidgets", "numba", "scipy"}
    code = f"import sys, tonggraph_nb; print({modules} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_tonggraph_s_positional_calls_are_supported():
    graph = tg.Graph()
    source, target = graph.add_node("source", ["Site"], {"floor": 2}), graph.add_node("target")
    graph.add_edge(source, target, "LINK", {"probability": 0.01})
    parent = graph.add_variable("binary", source, {"p": 0.6})
    child = graph.add_variable("binary", owner_id=target)
    assert graph.add_cpd(child, [parent], [0.9, 0.1, 0.2, 0.8]) == 0
    graph.add_evidence(parent, {"state": "true"})
    run = graph.belief_propagation([child], radius=1, persist=True)
    assert run["active"]["graph_nodes"] == [source, target]
    assert graph.posterior(child) == pytest.approx({"false": 0.2, "true": 0.8})
    assert (graph.variable_count(), graph.factor_count(), graph.trace_count()) == (2, 1, 1)


def test_tables_are_read_in_row_order(graph):
    graph.add_variable(name="Mud")
    rows = [[1 - n / 10, n / 10] for n in range(6)]
    cpd = graph.add_cpd("Mud", ["Rain", "Grass"], np.ravel(rows))
    assert graph.get_table(cpd).loc[("true", "dry"), "true"] == 0.3
    assert graph.get_factor("Mud").variables == (2, 0, 1)
    potential = graph.add_factor_table(["Rain", "Grass"], [1, 2, 3, 4, 5, 6])
    assert graph.get_table(potential).loc["false", "wet"] == 3
    for values in (rows, np.reshape(rows, (2, 3, 2)), graph.get_table(cpd).iloc[::-1, ::-1]):
        graph.set_table(cpd, values)
        assert graph.get_factor(cpd).rows.tolist() == rows


@pytest.mark.parametrize("prior", [{"p": 0.25}, [3, 1], {"true": 1, False: 3}])
def test_a_prior_accepts_a_probability_a_list_or_a_mapping(prior):
    graph = tg.Graph()
    assert graph.get_variable(graph.add_variable(prior=prior)).prior == (0.75, 0.25)


def test_a_state_is_matched_by_label_and_not_by_index():
    graph = tg.Graph()
    graph.add_evidence(graph.add_variable(states=[1, 0]), 0)
    assert graph.belief_propagation()["beliefs"][0] == {"1": 0, "0": 1}


def test_new_evidence_replaces_stored_evidence_and_a_call_overrides_it(graph):
    graph.add_evidence("Rain", True)
    graph.add_evidence("Rain", {"false": 1, "true": 4})
    assert graph.belief_propagation()["beliefs"]["Rain"]["true"] == pytest.approx(0.5)
    assert graph.belief_propagation(evidence={"Rain": False})["beliefs"]["Rain"]["true"] == 0
    graph.remove_evidence("Rain")
    assert graph.get_evidence() == {}


def test_rounded_rows_are_normalised(graph):
    with pytest.warns(tg.ModelWarning, match="sums to 0.99") as caught:
        graph.add_cpd("Grass", [], [0.33, 0.33, 0.33])
    assert caught[0].filename == __file__
    assert graph.get_factor("Grass").values == pytest.approx([1 / 3] * 3)
    graph.set_table("Grass", [0.33333] * 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda g: g.add_variable("Wind"), "name='Wind'"),
        (lambda g: g.add_variable(name="Rain"), "already a variable"),
        (lambda g: g.add_variable(name=" "), "not blank"),
        (lambda g: g.add_variable("categorical"), "needs states"),
        (lambda g: g.add_variable(states="ab"), "list of labels"),
        (lambda g: g.add_variable(states=["a", "a"]), "'a' is repeated"),
        (lambda g: g.add_variable(prior={"p": 1.5}), "between 0 and 1"),
        (lambda g: g.add_variable(prior={"true": 0.3}), "leaves out 'false'"),
        (lambda g: g.add_variable(states=["yes", "no"], prior={"p": 0.3}), "a weight for each"),
        (lambda g: g.add_variable(owner_id=4), "no node 4"),
        (lambda g: g.add_cpd("Grass", ["Rain"], [0.5] * 5), "needs 6 values"),
        (lambda g: g.add_cpd("Grass", ["Rain"], [[1, 0, 0], [1, 0]]), "rows of equal length"),
        (lambda g: g.add_cpd("Grass", ["Rain"], [1, 0, 0, 0.5, 0, 0]), "row for Rain=true"),
        (lambda g: g.add_cpd("Grass", ["Rain"], [70, 20, 10, 0, 50, 50]), "percentages"),
        (lambda g: g.add_cpd("Grass", ["Rain"], [0.7, 0, 0.2, 0.5, 0.1, 0.5]), "transposed"),
        (lambda g: g.add_cpd("Grass", ["Rain"], [[0.7, 0], [0.2, 0.5], [0.1, 0.5]]), "transposed"),
        (lambda g: g.add_cpd("Rain", ["Rain"], [1, 0, 0, 1]), "its own parent"),
        (lambda g: g.add_cpd("Gras", [], [1, 0, 0]), "Did you mean 'Grass'"),
        (lambda g: g.add_factor_table(["Rain"], [1, math.nan]), "finite and not negative"),
        (lambda g: g.add_factor_table(["Rain"], [1, -1]), "value 2 is -1"),
        (lambda g: g.add_factor_table(["Rain"], [0, 0]), "all zeros"),
        (lambda g: g.add_factor_table(["Rain", 0], [1] * 4), "twice"),
        (lambda g: g.add_factor_tables([[0, 1], [1, 0]], [1] * 6), "one shape"),
        (lambda g: g.add_factor_tables([[0, 9]], [1] * 4), "no variable with id 9"),
        (lambda g: g.add_factor_tables([[0], [0]], [[1, 1], [0, 0]]), "Table 1 is all zeros"),
        (lambda g: g.add_variables(3, priors=np.ones((2, 3))), r"shape \(3, 2\)"),
        (lambda g: g.add_evidence("Grass", {}), "names no state"),
        (lambda g: g.add_evidence("Grass", "wett"), "Did you mean 'wet'"),
    ],
)
def test_invalid_input_raises_and_leaves_the_graph_unchanged(graph, call, message):
    before = tg.to_python(graph)
    with pytest.raises(tg.ModelError, match=message):
        call(graph)
    assert tg.to_python(graph) == before
    assert graph.add_variable() == 2


def test_a_second_cpd_and_a_cycle_are_refused(sprinkler):
    with pytest.raises(tg.ModelError, match="already has a CPD"):
        sprinkler.add_cpd("Rain", [], [0.5, 0.5])
    with pytest.raises(tg.ModelError, match="'WetGrass' cannot be a parent of 'Cloudy'"):
        sprinkler.set_parents("Cloudy", ["WetGrass"])
    assert sprinkler.get_parents("Cloudy") == []


def test_an_oversized_table_is_rejected_before_allocation():
    graph = tg.Graph()
    child, *parents = graph.add_variables(40)
    with pytest.raises(tg.ModelError, match="the limit is 100,000,000"):
        graph.set_parents(child, parents)


def test_bulk_and_single_calls_build_equal_models():
    rng = np.random.default_rng(0)
    priors, tables = rng.random((4, 3)), rng.random((3, 3, 3))
    scopes = [[0, 1], [2, 1], [1, 3]]
    bulk, single = tg.Graph(), tg.Graph()
    assert bulk.add_variables(4, list("abc"), priors).tolist() == [0, 1, 2, 3]
    assert bulk.add_factor_tables(scopes, tables).tolist() == [0, 1, 2]
    for prior in priors:
        single.add_variable(states=list("abc"), prior=prior)
    for scope, table in zip(scopes, tables, strict=True):
        single.add_factor_table(scope, table)
    assert tg.to_python(bulk) == tg.to_python(single)
    assert to_probability_dict(bulk.belief_propagation().posteriors) == pytest.approx(
        enumerate_marginals(single)
    )


def test_default_names_stay_unique():
    graph = tg.Graph()
    graph.add_variable(name="x2")
    graph.add_variables(2)
    assert [variable.name for variable in graph.variables()] == ["x2", "x1", "x2_"]
    with pytest.raises(tg.ModelError, match="already"):
        graph.add_variable(name="x1")
