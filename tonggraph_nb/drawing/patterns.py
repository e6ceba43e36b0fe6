"""Detect grids and chains, and assign each variable node its conventional column and row."""

import networkx as nx
import numpy as np

from tonggraph_nb.model.records import Floats, VariableId

type Cells = dict[int, tuple[int, int]]
"""By variable node: its (column, row). Empty if the model does not have the pattern."""

# A straight chain is easier to read, so it is wrapped only if that magnifies it by this factor.
_MIN_WRAP_GAIN = 1.3


def assign_grid_cells(ids: list[VariableId], scopes: list[tuple[int, ...]]) -> Cells:
    """Return cells if `scopes` are the edges of a grid whose `ids` are in row-major order."""
    pairs = [sorted(ids[node] for node in scope) for scope in scopes]
    if len(pairs) < len(ids) or any(len(pair) != 2 for pair in pairs):
        return {}
    strides = {high - low for low, high in pairs}
    column_count = max(strides)
    # A row starts at an id that no pair joins to the preceding id.
    joined_remainders = {high % column_count for low, high in pairs if high - low == 1}
    row_starts = set(range(column_count)) - joined_remainders
    if strides != {1, column_count} or not row_starts:
        return {}
    return {
        node: divmod(variable_id - min(row_starts), column_count)[::-1]
        for node, variable_id in enumerate(ids)
    }


def assign_chain_cells(node_count: int, links: list[tuple[int, ...]], cell_size: Floats) -> Cells:
    """Return cells if `links` form a path with at most one leaf on each node, as in an HMM.

    A directed link is (parent, child). The path is wrapped into rows of alternating direction, as
    many as give the largest magnification. `cell_size` is relative to the view's aspect ratio.
    """
    spine, leaf_by_node = _find_spine(node_count, links)
    if not spine:
        return {}

    def wrap_chain(column_count: int) -> Cells:
        cells = {}
        for index, node in enumerate(spine):
            row, offset = divmod(index, column_count)
            direction = -1 if row % 2 else 1
            x, y = range(column_count)[::direction][offset], row * (2 if leaf_by_node else 1)
            cells[node] = x, y
            if node in leaf_by_node:
                is_turn = offset == column_count - 1 and node != spine[-1]
                cells[leaf_by_node[node]] = (x + direction, y) if is_turn else (x, y + 1)
        return cells

    def compute_extent(column_count: int) -> float:
        span = np.ptp(list(wrap_chain(column_count).values()), axis=0) + 1
        return max(span * cell_size) * (_MIN_WRAP_GAIN if column_count < len(spine) else 1)

    return wrap_chain(min(range(len(spine), 1, -1), key=compute_extent))


def _find_spine(node_count: int, links: list[tuple[int, ...]]) -> tuple[list[int], dict[int, int]]:
    """Return the central path of a caterpillar tree, and the leaf of each node that has one.

    Both are empty for any other graph, and if a node has several leaves.
    """
    if any(len(link) != 2 for link in links):
        return [], {}
    tree: nx.Graph[int] = nx.empty_graph(node_count)
    tree.add_edges_from((source, target) for source, target in links)
    interior = tree.subgraph(node for node in tree if tree.degree[node] > 1)
    endpoints = sorted(node for node in interior if interior.degree[node] == 1)
    if len(endpoints) != 2 or not nx.is_tree(tree):
        return [], {}
    spine = nx.shortest_path(interior, endpoints[0], endpoints[1])
    if (spine[1], spine[0]) in links:
        spine.reverse()
    leaves_by_node = {node: sorted(set(tree[node]) - set(interior)) for node in spine}
    expected_leaf_count = int(any(leaves_by_node[node] for node in spine[1:-1]))
    # The path extends to an endpoint's extra leaf. At the start, a parent is preferred.
    start_leaves, end_leaves = leaves_by_node[spine[0]], leaves_by_node[spine[-1]]
    start_leaves.sort(key=lambda leaf: (leaf, spine[0]) not in links)
    if len(start_leaves) > expected_leaf_count:
        spine.insert(0, start_leaves.pop(0))
    if len(end_leaves) > expected_leaf_count:
        spine.append(end_leaves.pop())
    if any(len(leaves) > 1 for leaves in leaves_by_node.values()):
        return [], {}
    return spine, {node: leaves[0] for node, leaves in leaves_by_node.items() if leaves}
