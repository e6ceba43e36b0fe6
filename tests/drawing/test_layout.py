import itertools

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import tonggraph_nb as tg
from tests.support.strategies import NARROW_RANGE_WEIGHTS, factor_graphs
from tonggraph_nb.drawing.diagram import build_diagram
from tonggraph_nb.drawing.layout import compute_layout


@given(
    factor_graphs(NARROW_RANGE_WEIGHTS, loops=3, max_variables=12),
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3))),
)
def test_nodes_do_not_overlap_for_any_pinned_positions(graph, positions):
    graph.set_parents(0, range(1, min(graph.variable_count(), 3)))
    for variable, (x, y) in zip(graph.variables(), positions, strict=False):
        graph.set_position(variable.id, (30 * x, 30 * y))
    diagram = build_diagram(graph.model.get_snapshot())
    centers, sizes = compute_layout(diagram, graph.model.positions), diagram.sizes
    for a, b in itertools.combinations(range(len(centers)), 2):
        assert (np.abs(centers[a] - centers[b]) >= (sizes[a] + sizes[b]) / 2).any()


def test_grid_layout_aligns_rows_and_columns():
    diagram = build_diagram(tg.examples.ising_grid(4, 6).model.get_snapshot())
    x, y = compute_layout(diagram, {})[:24].reshape(4, 6, 2).transpose(2, 0, 1)
    assert (x == x[0]).all()
    assert (y[:, 0] == y.T).all()


def test_hmm_layout_has_observations_below_hidden_states():
    diagram = build_diagram(tg.examples.load("umbrella").model.get_snapshot())
    center_by_name = {
        variable.name: center
        for variable, center in zip(diagram.variables, compute_layout(diagram, {}), strict=False)
    }
    for day in range(1, 6):
        assert np.sign(
            center_by_name[f"Rain{day}"] - center_by_name[f"Rain{day - 1}"]
        ).tolist() == [1, 0]
        assert np.sign(
            center_by_name[f"Umbrella{day}"] - center_by_name[f"Rain{day}"]
        ).tolist() == [0, 1]


@settings(max_examples=25)
@given(st.lists(st.booleans(), min_size=12, max_size=40), st.booleans(), st.randoms())
def test_long_chain_wraps_with_short_axis_aligned_edges(has_leaf, directed, random):
    graph = tg.Graph()
    ids = graph.add_variables(len(has_leaf) + sum(has_leaf)).tolist()
    random.shuffle(ids)
    spine, leaf_ids = ids[: len(has_leaf)], ids[len(has_leaf) :]
    links = [
        *itertools.pairwise(spine),
        *zip(itertools.compress(spine, has_leaf), leaf_ids, strict=True),
    ]
    for a, b in links:
        graph.set_parents(b, [a]) if directed else graph.add_factor_table([a, b], [2, 1, 1, 2])
    diagram = build_diagram(graph.model.get_snapshot())
    centers = compute_layout(diagram, {})
    width, height = np.ptp(centers, axis=0)
    assert 0.8 < width / height < 4
    for variable, factor in diagram.edges:
        dx, dy = np.abs(centers[variable] - centers[factor])
        assert min(dx, dy) == 0
        assert max(dx, dy) < 200


def test_four_cycle_layout_is_a_rectangle():
    diagram = build_diagram(tg.examples.load("misconception").model.get_snapshot())
    a, b, c, d = compute_layout(diagram, {})[:4]
    assert np.abs([b - a, c - b, d - c, a - d]).min(axis=1).max() < 2


@settings(max_examples=40)
@given(st.lists(st.sets(st.integers(0, 14), min_size=2, max_size=3), min_size=1, max_size=18))
def test_undirected_layout_of_fifteen_variables_has_bounded_size(scopes):
    graph = tg.Graph()
    graph.add_variables(15)
    for scope in scopes:
        graph.add_factor_table(sorted(scope), [1] * 2 ** len(scope))
    width, height = np.ptp(compute_layout(build_diagram(graph.model.get_snapshot()), {}), axis=0)
    assert width < 2400
    assert height < 1400
