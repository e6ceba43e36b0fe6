import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings

import tonggraph_nb as tg
from tests.support.reference import DATA, enumerate_marginals, to_probability_dict
from tests.support.strategies import NARROW_RANGE_WEIGHTS, factor_graphs


@settings(max_examples=40)
@given(factor_graphs(NARROW_RANGE_WEIGHTS, loops=3))
def test_errors_match_enumeration_and_loops_are_the_shortest(graph):
    result = tg.propagation_errors(graph, damping=0.3)
    expected, beliefs = (
        enumerate_marginals(graph),
        to_probability_dict(graph.belief_propagation(damping=0.3).posteriors),
    )
    observed_names = {
        name for name, observation in graph.get_evidence().items() if isinstance(observation, str)
    }
    free_names = {
        v.id: v.name
        for v in graph.variables()
        if len(v.states) > 1 and v.name not in observed_names
    }
    factor_graph = nx.Graph(
        (f.id, free_names[variable_id])
        for f in graph.factors()
        for variable_id in f.variables
        if variable_id in free_names
    )
    cycles = list(nx.simple_cycles(factor_graph))
    for name, row in result.iterrows():
        errors = [abs(beliefs[key] - expected[key]) for key in expected if key[0] == name]
        assert row["error"] == pytest.approx(max(errors), abs=1e-9)
        assert row["exact"] == pytest.approx(expected[name, row["state"]])
        lengths = [len(cycle) // 2 for cycle in cycles if name in cycle]
        assert row["on_loop"] == bool(lengths)
        assert not lengths or (row["loop"][0], len(row["loop"])) == (name, min(lengths))
        assert row["loop"] or row["error"] < 1e-4
    assert (result["error"].diff().dropna() < 1e-11).all()


def test_diamond_loop_is_reported_unless_evidence_cuts_it():
    graph = tg.read(DATA / "cases/diamond.bif")
    result = tg.propagation_errors(graph)
    assert (result.index[0], result["error"].iloc[0]) == ("Differ", pytest.approx(0.405))
    root = graph.variables()[0]
    assert root.name in result["loop"].iloc[0]
    assert set(tg.propagation_errors(graph, {root.name: root.states[0]})["loop"]) == {()}


def build_chain(count):
    graph = tg.Graph()
    graph.add_variable(prior=[0, 1])
    for variable_id in range(1, count):
        graph.add_variable()
        graph.add_cpd(variable_id, [variable_id - 1], [[0.99, 0.01], [0.01, 0.99]])
    return graph


def test_belief_is_exact_once_the_radius_covers_the_chain():
    result = tg.radius_sweep(build_chain(12), 11).xs("true", level="state")
    assert list(result["truncated"]) == [True] * (len(result) - 1) + [False]
    assert list(result["probability"]) == pytest.approx([0.5] * (len(result) - 1) + [0.9004], 1e-4)
    assert result["error"].iloc[-1] == pytest.approx(0, abs=1e-9)
    assert list(tg.radius_sweep(build_chain(12), 11, radii=[3])["variables"]) == [5, 5]


def test_sweep_stops_when_the_owner_graph_is_exhausted():
    graph = tg.Graph()
    for _ in range(4):
        graph.add_variable(owner_id=graph.add_node())
    graph.add_factor_tables([[0, 1], [1, 2], [2, 3]], np.eye(2) + 1)
    assert list(tg.radius_sweep(graph, 0)["truncated"]) == [True, True]


def test_invalid_arguments_raise_model_error(sprinkler):
    with pytest.raises(tg.ModelError, match="Did you mean 'damping'"):
        tg.propagation_errors(sprinkler, dampening=0.5)
    with pytest.raises(tg.ModelError, match="radii must be a list"):
        tg.radius_sweep(sprinkler, "Rain", radii=3)
