import networkx as nx
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tonggraph_nb as tg
from tests.support.strategies import NARROW_RANGE_WEIGHTS, factor_graphs


@pytest.fixture
def owned_graph():
    """Owners a ← b → c → d, each with a variable, and a factor between each two."""
    graph = tg.Graph()
    for name in "abcd":
        graph.add_variable(name=name, owner_id=graph.add_node(name))
    for source, target in [(1, 0), (1, 2), (2, 3)]:
        graph.add_edge(source, target, "NEAR")
        graph.add_factor_table([source, target], [2, 1, 1, 2])
    return graph


def test_the_radius_selects_owner_nodes_and_their_factors(owned_graph):
    assert owned_graph.compile_active_subgraph(["a"], radius=1) == {
        "variables": [0, 1, 2],
        "factors": [0, 1],
        "graph_nodes": [0, 1],
        "boundary_variables": [2],
        "truncated": True,
    }
    assert owned_graph.compile_active_subgraph(["a"], {"d": True}, radius=0)["graph_nodes"] == [
        0,
        3,
    ]
    assert not owned_graph.compile_active_subgraph(["a"], radius=2)["truncated"]
    assert owned_graph.compile_active_subgraph(["a"])["graph_nodes"] == [0, 1, 2, 3]


def test_max_nodes_and_max_factors_truncate_the_subgraph(owned_graph):
    assert owned_graph.compile_active_subgraph(["a"], max_nodes=2)["graph_nodes"] == [0, 1]
    subgraph = owned_graph.compile_active_subgraph(["d"], max_factors=1)
    assert (subgraph["factors"], subgraph["truncated"]) == ([2], True)


@pytest.mark.slow
@given(
    factor_graphs(NARROW_RANGE_WEIGHTS, loops=2, max_variables=10), st.none() | st.integers(0, 3)
)
def test_the_active_subgraph_matches_a_networkx_search(graph, radius):
    graph.remove_evidence()
    scopes = {factor.id: set(factor.variables) for factor in graph.factors()}
    moral_graph = nx.Graph((a, b) for scope in scopes.values() for a in scope for b in scope)
    moral_graph.add_node(0)
    inner = set(nx.single_source_shortest_path_length(moral_graph, 0, cutoff=radius))
    factors = [id for id, scope in scopes.items() if scope & inner]
    variables = inner.union(*map(scopes.get, factors))
    boundary = {v for id, scope in scopes.items() if id not in factors for v in scope & variables}
    assert graph.compile_active_subgraph([0], radius=radius) == {
        "variables": sorted(variables),
        "factors": factors,
        "graph_nodes": [],
        "boundary_variables": sorted(boundary),
        "truncated": bool(boundary),
    }
