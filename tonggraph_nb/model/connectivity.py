"""Connected components and cycle detection on the arrays of a snapshot.

`scipy.sparse.csgraph.connected_components` is not used. Importing it takes about 0.2 s, which the
first query would pay, and a call on a small graph is 8 times slower. On a million-variable grid
it saves less than its import costs.
"""

import numpy as np

from tonggraph_nb.model.records import Bools, Ints
from tonggraph_nb.model.snapshot import Snapshot, cache_per_snapshot


def compute_components(node_count: int, sources: Ints, targets: Ints) -> Ints:
    """Return the lowest node in each node's component, for the edges `zip(sources, targets)`.

    This is parallel union-find, by hooking and pointer jumping. Each round hooks every root to
    its lowest adjacent root and then flattens the trees, so there are about log(node_count) rounds.

    >>> compute_components(5, np.array([3, 4]), np.array([1, 3]))
    array([0, 1, 2, 1, 1])
    """
    roots = np.arange(node_count)
    while (is_crossing := sources != targets).any():
        sources, targets = sources[is_crossing], targets[is_crossing]
        np.minimum.at(roots, np.maximum(sources, targets), np.minimum(sources, targets))
        while not np.array_equal(grandparents := roots[roots], roots):
            roots = grandparents
        sources, targets = roots[sources], roots[targets]
    return roots


@cache_per_snapshot
def label_variable_components(snapshot: Snapshot) -> Ints:
    """Return the lowest variable index in each variable's connected component."""
    edges = _build_chain_edges(snapshot, np.ones(snapshot.variable_count, bool))
    return compute_components(snapshot.variable_count, *edges)


def is_forest(snapshot: Snapshot, is_free: Bools) -> bool:
    """Return whether the factor graph is acyclic when restricted to the variables `is_free`."""
    # A forest has fewer edges than nodes, which decides most large models immediately.
    edge_count = np.count_nonzero(is_free[snapshot.edge_variable])
    if edge_count > snapshot.variable_count + snapshot.factor_count:
        return False
    sources, targets = _build_chain_edges(snapshot, is_free)
    roots = compute_components(snapshot.variable_count, sources, targets)
    return len(sources) == np.count_nonzero(roots != np.arange(snapshot.variable_count))


def _build_chain_edges(snapshot: Snapshot, is_free: Bools) -> tuple[Ints, Ints]:
    """Join each factor's free variables in a path, which preserves components and cycles."""
    is_free_edge = is_free[snapshot.edge_variable]
    variables, factors = snapshot.edge_variable[is_free_edge], snapshot.edge_factor[is_free_edge]
    is_same_factor = factors[1:] == factors[:-1]
    return variables[:-1][is_same_factor], variables[1:][is_same_factor]
