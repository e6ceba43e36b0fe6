"""The Bayesian network view, and the axis orders of `FactorTable`."""

import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tonggraph_nb as tg
from tests.support.strategies import PLAIN_NAMES, bayesian_networks
from tonggraph_nb.model.network import NO_INDEX, DistributionKind, get_bayesian_network
from tonggraph_nb.model.records import FactorTable


@given(bayesian_networks(PLAIN_NAMES, st.floats(0.01, 1)))
def test_the_view_matches_the_mutable_model(graph):
    graph.add_factor_table([0], np.ones(len(graph.get_variable(0).states)))
    snapshot, factors = graph.model.get_snapshot(), graph.model.factors
    network = get_bayesian_network(snapshot)
    order = network.topological_order.tolist()
    assert sorted(order) == list(snapshot.variable_indices)
    for variable in snapshot.variable_indices:
        id, parents = snapshot.get_variable_id(variable), network.get_parents(variable)
        incident_ids = snapshot.factor_ids[network.get_incident_factors(variable)].tolist()
        child_ids = snapshot.variable_ids[network.get_children(variable)].tolist()
        assert snapshot.variable_ids[parents].tolist() == factors.get_parents(id)
        assert child_ids == factors.get_children(id)
        assert incident_ids == factors.get_incident_factors(id)
        assert all(order.index(parent) < order.index(variable) for parent in parents)


def test_the_view_uses_indices_and_distinguishes_each_kind_of_distribution():
    graph = tg.Graph()
    graph.remove_variable(graph.add_variable())
    neither, cpd_only = graph.add_variables(2)
    prior_only, both = graph.add_variables(2, priors=[1, 3])
    graph.add_factor_table([neither, prior_only], [1, 2, 3, 4])
    graph.add_cpd(cpd_only, [both], [0.5] * 4)
    graph.add_cpd(both, [], [0.5] * 2, keep_prior=True)
    network = get_bayesian_network(graph.model.get_snapshot())
    assert list(map(network.get_distribution_kind, range(4))) == [
        DistributionKind.NONE,
        DistributionKind.CPD,
        DistributionKind.PRIOR,
        DistributionKind.BOTH,
    ]
    assert network.child_by_factor.tolist() == [NO_INDEX, 1, 3]
    assert list(map(network.get_child, range(3))) == [None, 1, 3]
    assert list(map(network.get_cpd, range(4))) == [None, 1, None, 2]
    assert network.has_distribution.tolist() == [False, True, True, True]
    assert network.has_potential.tolist() == [True, False, True, False]
    assert np.array(network.arcs).tolist() == [[3], [1]]


def test_an_empty_model_has_an_empty_view():
    network = get_bayesian_network(tg.Graph().model.get_snapshot())
    assert len(network.topological_order) == len(network.incidence[1]) == 0


def test_the_view_is_cached_and_does_not_keep_its_snapshot_alive(sprinkler):
    reference = weakref.ref(sprinkler.model.get_snapshot())
    assert get_bayesian_network(reference()) is get_bayesian_network(reference())
    sprinkler.add_variable()
    assert reference() is None


@pytest.mark.parametrize("is_cpd", [False, True])
def test_from_rows_is_the_inverse_of_row_order(is_cpd):
    table = np.arange(24.0).reshape(2, 3, 4)
    factor = FactorTable.from_rows(0, [5, 6, 7], table, is_cpd)
    assert (factor.child, factor.parents) == ((7, (5, 6)) if is_cpd else (None, ()))
    assert factor.table.shape == ((4, 2, 3) if is_cpd else (2, 3, 4))
    assert factor.row_order == (5, 6, 7)
    assert np.array_equal(factor.row_order_table, table)


def test_a_snapshot_returns_the_same_factor_records_as_its_model(sprinkler):
    sprinkler.remove_variable("Cloudy")
    snapshot = sprinkler.model.get_snapshot()
    for index, expected in enumerate(sprinkler.factors()):
        assert repr(snapshot.get_factor_record(index)) == repr(expected)
