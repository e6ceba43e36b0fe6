"""Variable elimination on a graph: orders, step records and cell derivations."""

import itertools
import math

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tonggraph_nb as tg
from tests.support import reference
from tests.support.reference import DATA, build_tight_approx, enumerate_joint, to_probability_dict
from tests.support.strategies import ANY_MODEL
from tonggraph_nb.inference.elimination.run import Elimination
from tonggraph_nb.inference.ordering.heuristics import HEURISTICS
from tonggraph_nb.model.problem import build_problem


@pytest.mark.slow
@given(ANY_MODEL, st.data())
def test_every_order_matches_enumeration(graph, data):
    names = data.draw(st.permutations([variable.name for variable in graph.variables()]))
    query_length = data.draw(st.integers(1, 2))
    query, marginals = names[:query_length], reference.enumerate_marginals(graph)
    for order in (*HEURISTICS, names[query_length:]):
        if marginals is None:
            with pytest.raises(tg.ImpossibleEvidenceError):
                graph.variable_elimination(query, order=order)
            continue
        actual, expected = (
            graph.variable_elimination(query, order=order),
            enumerate_joint(graph, query),
        )
        if len(query) == 1:
            expected = {(query[0], state): p for state, p in expected.items()}
        assert to_probability_dict(actual.posterior) == build_tight_approx(expected)


def find_fill_edges(graph, node):
    return [pair for pair in itertools.combinations(graph[node], 2) if not graph.has_edge(*pair)]


SCORES = {
    "min-degree": lambda g, v, size: g.degree[v],
    "min-fill": lambda g, v, size: len(find_fill_edges(g, v)),
    "min-weight": lambda g, v, size: math.prod(size[u] for u in [v, *g[v]]),
    "weighted-min-fill": lambda g, v, size: sum(
        size[a] * size[b] for a, b in find_fill_edges(g, v)
    ),
}


@pytest.mark.parametrize("heuristic", SCORES)
@pytest.mark.parametrize("seed", range(4))
def test_each_heuristic_follows_its_definition(heuristic, seed):
    random, graph = np.random.default_rng(seed), tg.Graph()
    size = {f"x{id}": int(count) for id, count in enumerate(random.integers(1, 5, 30))}
    for count in size.values():
        graph.add_variable(states=range(count))
    interaction_graph = nx.empty_graph(size)
    for _ in range(45):
        scope = random.choice(list(size), random.integers(2, 4), replace=False).tolist()
        graph.add_factor_table(scope, np.ones([size[name] for name in scope]))
        interaction_graph.add_edges_from(itertools.combinations(scope, 2))
    plan = graph.elimination_plan("x7", order=heuristic)
    assert set(map(frozenset, plan.edges)) == set(map(frozenset, interaction_graph.edges))
    for step in plan:
        candidates = (name for name in interaction_graph if name != "x7")
        assert step.variable == min(
            candidates, key=lambda v: SCORES[heuristic](interaction_graph, v, size)
        )
        fill = find_fill_edges(interaction_graph, step.variable)
        assert set(map(frozenset, step.fill_edges)) == set(map(frozenset, fill))
        assert set(step.scope) == {step.variable, *interaction_graph[step.variable]}
        interaction_graph.add_edges_from(fill)
        interaction_graph.remove_node(step.variable)
    assert list(interaction_graph) == ["x7"]


def test_steps_record_buckets_scopes_and_costs(sprinkler):
    run = sprinkler.variable_elimination("Rain", {"WetGrass": True}, ["Sprinkler", "Cloudy"])
    assert run.steps.loc[1].to_dict() == {
        "variable": "Sprinkler",
        "gathered": ("P(Sprinkler | Cloudy)", "P(WetGrass=true | Sprinkler, Rain)"),
        "scope": ("Cloudy", "Rain", "Sprinkler"),
        "cells": 8,
        "new_factor": "τ1(Cloudy, Rain)",
        "fill_edges": (),
        "cost": 8,
        "naive_cost": 8,
    }
    assert run.step(2).gathered == ("P(Cloudy)", "P(Rain | Cloudy)", "τ1(Cloudy, Rain)")
    assert (run.induced_width, run.cost, run.factor_names(after=2)) == (2, 12, ["τ2(Rain)"])
    cell = {"Cloudy": False, "Rain": True, "Sprinkler": True}
    assert run.product(1).to_frame()["value"]["false", "true", "true"] == 0.495
    assert str(run.explain_product(1, cell)) == (
        "ψ1(Cloudy=false, Rain=true, Sprinkler=true) = 0.5 × 0.99 = 0.495"
    )
    assert str(run.explain_sum(1, 1)) == "τ1(Cloudy=false, Rain=true) = 0.45 + 0.495 = 0.945"


@pytest.mark.parametrize("max_cached_cells", [0, 10**6])
def test_derivations_match_the_tables_with_and_without_the_cache(max_cached_cells, monkeypatch):
    monkeypatch.setattr("tonggraph_nb.inference.elimination.run.MAX_CACHED_CELLS", max_cached_cells)
    monkeypatch.setattr("tonggraph_nb.inference.elimination.run._ALWAYS_CACHED_CELLS", 0)
    graph = tg.examples.load("asia")
    run = graph.variable_elimination("Smoker", {"XRay": {"true": 3, "false": 1}})
    graph.set_table("Asia", [0.5, 0.5])
    assert bool(run._cache) == bool(max_cached_cells)
    for step in run:
        assert tuple(factor.name for factor in run.gathered(step.number)) == step.gathered
        for table, explain, combine in (
            (run.product(step.number), run.explain_product, math.prod),
            (run.new_factor(step.number), run.explain_sum, sum),
        ):
            for row, value in enumerate(table.to_frame()["value"]):
                derivation = explain(step.number, row)
                assert derivation.result == (
                    table.name,
                    table.get_assignment(row),
                    pytest.approx(value),
                )
                assert combine(term.value for term in derivation.terms) == pytest.approx(value)
    assert run.gathered(1)[0].table.tolist() == [0.99, 0.01]


def test_a_partial_order_has_steps_and_tables_but_no_posterior(sprinkler):
    assert sprinkler.elimination_plan("Rain", order=[], partial=True).steps.empty
    run = sprinkler.variable_elimination("Rain", order=["Sprinkler"], partial=True)
    assert run.remaining == ["Cloudy", "WetGrass"]
    assert run.step(1).fill_edges == (("Cloudy", "WetGrass"),)
    assert run.new_factor(1).table.sum() == pytest.approx(4)
    with pytest.raises(tg.ModelError, match="omits 'Cloudy', 'WetGrass'"):
        _ = run.posterior


@pytest.mark.parametrize(
    ("order", "message"),
    [
        (["Cloudy", "Sprinkler"], "omits 'WetGrass'"),
        (["Cloudy", "Sprinkler", "WetGrass", 0], "'Cloudy' is repeated"),
        (["Cloudy", "Sprinkler", "WetGrass", "Rain"], "eliminates 'Rain'"),
        (["Clody"], "Did you mean 'Cloudy'"),
        ("Cloudy", r"give a list: \['Cloudy'\]"),
        ({"Cloudy"}, "must be a list"),
    ],
)
def test_invalid_order_error_names_the_variable(sprinkler, order, message):
    for call in (sprinkler.variable_elimination, sprinkler.elimination_plan):
        with pytest.raises(tg.ModelError, match=message):
            call("Rain", order=order)


def test_intractable_order_can_be_planned_but_not_executed():
    graph = tg.read(DATA / "cases/wide_star.bif")
    order = ["Hub", *(f"Spoke{i}" for i in range(59))]
    plan = graph.elimination_plan("Spoke59", order=order)
    assert (plan.induced_width, plan.step(1).cells, plan.naive_cost) == (60, 2**61, 2**61)
    assert graph.elimination_plan("Spoke59").induced_width == 1
    with pytest.raises(tg.ModelTooLargeError, match=r"Eliminating 'Hub'.*min-fill"):
        graph.variable_elimination("Spoke59", order=order)
    evidence = {f"Spoke{i}": "yes" for i in range(40)}
    with pytest.raises(tg.ModelTooLargeError, match="'Hub' makes a table of 2,097,152 cells"):
        graph.variable_elimination("Spoke59", evidence, order, max_memory=1e6)


def test_product_whose_cell_count_overflows_is_rejected():
    graph = tg.Graph()
    ids = graph.add_variables(1500)
    graph.add_factor_tables(np.column_stack([0 * ids[1:], ids[1:]]), [[1, 2], [3, 4]])
    with pytest.raises(tg.ModelTooLargeError, match="Eliminating 'x0'"):
        graph.variable_elimination(1499, order=range(1499))


def test_costs_outside_the_float_range_are_formatted():
    plan = tg.examples.ising_grid(1, 15_000).elimination_plan(0)
    assert "enumeration: 2.82e+4515" in repr(plan)
    assert plan.steps["cost"].iloc[-1] == 4 * 14_999


def test_progress_is_reported_for_each_step_and_reaches_one(sprinkler):
    fractions = []
    Elimination(
        build_problem(sprinkler.model),
        "Rain",
        progress=lambda report: fractions.append(report.fraction),
    )
    assert (len(fractions), fractions[-1]) == (3, 1)


def test_names_are_escaped_in_html():
    graph = tg.Graph()
    for name in ("<b>", "<i>"):
        graph.add_variable(name=name, states=["<u>", "x"])
    graph.add_factor_table(["<b>", "<i>"], [1, 2, 3, 4])
    run = graph.variable_elimination("<b>")
    for result in (run, run.product(1), graph.elimination_plan("<b>"), graph.junction_tree()):
        html = result._repr_html_()
        assert "&lt;i&gt;" in html
        assert not any(tag in html for tag in ("<b>", "<i>", "<u>"))
