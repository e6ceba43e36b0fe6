"""Max-product assignments have nonzero probability."""

import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tonggraph_nb as tg
from tests.support.reference import MODELS, enumerate_joint_weights, needs_models
from tests.support.strategies import EXTREME_WEIGHTS, factor_graphs
from tonggraph_nb.inference.propagation import decoding
from tonggraph_nb.inference.runtime import jit

pytestmark = pytest.mark.filterwarnings("ignore::tonggraph_nb.ConvergenceWarning")
SCHEDULES = ["residual_async", "parallel", "sequential"]


def build_coloring(network, color_count):
    graph = tg.Graph()
    graph.add_variables(len(network), states=range(color_count))
    graph.add_factor_tables(list(network.edges), 1 - np.eye(color_count))
    return graph


def read_libdai(path):
    """Each factor lists its nonzero cells, with the first variable varying fastest."""
    lines = (line for line in path.read_text().splitlines() if not line.startswith("#"))
    tokens = iter(" ".join(lines).split())
    graph, ids = tg.Graph(), {}
    for _ in range(int(next(tokens))):
        labels = list(itertools.islice(tokens, int(next(tokens))))
        shape = [int(next(tokens)) for _ in labels]
        table = np.zeros(np.prod(shape))
        for _ in range(int(next(tokens))):
            index = int(next(tokens))
            table[index] = float(next(tokens))
        for label, state_count in zip(labels, shape, strict=True):
            if label not in ids:
                ids[label] = graph.add_variable(name=f"x{label}", states=range(state_count))
        graph.add_factor_table([ids[label] for label in labels], table.reshape(shape, order="F"))
    return graph


def count_violations(graph, assignment):
    states = {item.id: item.states.index(assignment[item.name]) for item in graph.variables()}
    return sum(item.table[tuple(map(states.get, item.variables))] == 0 for item in graph.factors())


@pytest.mark.slow
@pytest.mark.parametrize("execution_mode", ["compiled", "interpreted"])
@given(
    graph=factor_graphs(st.sampled_from([0.0, 1.0, 1.0]), loops=6)
    | factor_graphs(EXTREME_WEIGHTS, loops=3),
    schedule=st.sampled_from(SCHEDULES),
    damping=st.sampled_from([0, 0.5]),
    max_iters=st.sampled_from([0, 3, 40]),
)
def test_assignment_is_possible_by_enumeration(execution_mode, graph, schedule, damping, max_iters):
    settings = {"schedule": schedule, "damping": damping, "max_iters": max_iters}
    weights = enumerate_joint_weights(graph)
    with jit.force_execution_mode(execution_mode):
        if any(weights.values()):
            assignment = graph.belief_propagation(mode="max", **settings).assignment
            assert weights[tuple(assignment.values())] > 0
        else:
            with pytest.raises(tg.ImpossibleEvidenceError):
                _ = graph.belief_propagation(mode="max", **settings).assignment


@given(st.sets(st.sampled_from(list(itertools.combinations(range(7), 2))), min_size=9))
def test_coloring_is_found_exactly_when_enumeration_finds_one(edges):
    network = nx.empty_graph(7)
    network.add_edges_from(edges)
    graph = build_coloring(network, 3)
    run = graph.belief_propagation(mode="max")
    colorings = itertools.product(range(3), repeat=7)
    if any(all(colors[a] != colors[b] for a, b in edges) for colors in colorings):
        assert count_violations(graph, run.assignment) == 0
    else:
        with pytest.raises(tg.ImpossibleEvidenceError, match="every joint state"):
            _ = run.assignment


def test_restarts_color_a_random_graph():
    network = nx.gnm_random_graph(200, 660, seed=0)
    network.remove_edges_from([(a, b) for a, b in network.edges if a % 3 == b % 3])
    graph = build_coloring(network, 3)
    assert count_violations(graph, graph.belief_propagation(mode="max").assignment) == 0


def test_search_limit_raises(monkeypatch):
    monkeypatch.setattr(decoding, "_BASE_VISITS", 0)
    run = build_coloring(nx.complete_graph(12), 11).belief_propagation(mode="max")
    with pytest.raises(tg.ModelError, match=r"search limit.*most_probable"):
        _ = run.assignment


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("flip", [0.03, 0.15, 0.5])
def test_assignment_is_a_codeword(flip, seed):
    code = tg.examples.ldpc_code(96)
    received = (np.random.default_rng(seed).random(96) < flip).astype(int)
    run = code.decoder(received, flip).belief_propagation(mode="max", max_iters=5000)
    assert not code.syndrome(list(map(int, run.assignment.values()))).any()


@needs_models
@pytest.mark.parametrize("name", ["alarm", "hoi1", "maxprodbug2", "testfast", "zeroes1"])
def test_libdai_models(name):
    graph = read_libdai(MODELS / "fg" / f"{name}.fg")
    for schedule in SCHEDULES:
        run = graph.belief_propagation(mode="max", schedule=schedule, max_iters=2000)
        assert count_violations(graph, run.assignment) == 0
