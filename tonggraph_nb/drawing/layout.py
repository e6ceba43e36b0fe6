"""Position a diagram's nodes without overlap. Units are points, and y increases downwards.

The structure selects the layout of the variables: a grid, a wrapped chain, a spring layout
(Graphviz's neato) if most links are undirected, or a layered layout (dot). Pinned positions
override it. Each remaining factor is then put beside its child, or at the centroid of its scope.
"""

from collections.abc import Mapping
from functools import lru_cache

import networkx as nx
import numpy as np

from tonggraph_nb.drawing.diagram import Diagram, FactorNode
from tonggraph_nb.drawing.graphviz import run_graphviz
from tonggraph_nb.drawing.patterns import assign_chain_cells, assign_grid_cells
from tonggraph_nb.model.records import Floats, NodeKey, Position, VariableId

type _Size = tuple[float, float]

# From a variable's outline to the centre of an adjacent factor: enough for a legible arrow.
_FACTOR_OFFSET = 33.0
# The direction of a unary non-CPD factor from its variable, which avoids horizontal and vertical
# edges.
_UNARY_FACTOR_DIRECTION = np.array([-0.8, -1])
_MIN_NODE_GAP = 12.0
# The aspect ratio of the live view, which large layouts try to match.
_ASPECT_RATIO = 1.7
# Up to this many variables, arcs always point down, so that a network does not rotate as it grows.
_MAX_TOP_DOWN_VARIABLES = 6


def compute_layout(diagram: Diagram, pinned_positions: Mapping[NodeKey, Position]) -> Floats:
    """Return the centre of each node. A pinned node moves only to avoid an overlap."""
    variable_count, sizes = len(diagram.variables), diagram.sizes
    if not variable_count:
        return np.zeros((0, 2))
    pinned = np.array([pinned_positions.get(key, (np.nan, np.nan)) for key in diagram.keys])
    is_pinned = ~np.isnan(pinned[:, 0])
    pinned_variables = np.flatnonzero(is_pinned[:variable_count])
    targets = np.full_like(pinned, np.nan)
    if len(pinned_variables) < variable_count:
        for node, center in _compute_automatic_layout(diagram).items():
            targets[node] = center
    if len(pinned_variables):
        pinned *= _compute_scale(pinned[:variable_count], sizes[:variable_count], diagram.arcs)
        targets += np.mean(pinned[pinned_variables] - targets[pinned_variables], axis=0)
        targets[variable_count:] = np.nan
    targets[is_pinned] = pinned[is_pinned]

    centers = np.full_like(targets, np.nan)
    for node in np.argsort(~is_pinned[:variable_count], kind="stable").tolist():
        # An unpinned variable among pinned ones needs space for the factors between them.
        gap = _MIN_NODE_GAP if is_pinned[node] or not len(pinned_variables) else 2 * _FACTOR_OFFSET
        padded_size = sizes[node] + 2 * (gap - _MIN_NODE_GAP)
        centers[node] = find_free_position(targets[node], padded_size, centers, sizes)
    flow = sum((centers[child] - centers[parent] for parent, child in diagram.arcs), np.zeros(2))
    is_horizontal = flow[0] > 1.5 * abs(flow[1]) and variable_count > _MAX_TOP_DOWN_VARIABLES
    upstream = (-1, 0) if is_horizontal else (0, -1)
    for node, factor in enumerate(diagram.factors, variable_count):
        target = targets[node]
        if np.isnan(target[0]):
            target = _compute_factor_position(factor, centers, sizes, upstream)
        centers[node] = find_free_position(target, sizes[node] + _MIN_NODE_GAP, centers, sizes)
    return centers


def find_free_position(target: Floats, size: Floats, centers: Floats, sizes: Floats) -> Floats:
    """Search outwards from `target` for a centre at which a node of `size` overlaps no other.

    Nodes whose centre is NaN are ignored.
    """
    min_distances = (sizes + size) / 2 + _MIN_NODE_GAP - 0.01
    radius, candidates = 0.0, target[None]
    while True:
        overlaps = (np.abs(candidates[:, None] - centers) < min_distances).all(axis=2)
        is_free = ~np.any(overlaps, axis=1)
        if is_free.any():
            return candidates[is_free.argmax()]
        radius += 8 + radius / 10
        angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
        candidates = target + radius * np.column_stack([np.cos(angles), np.sin(angles)])


def _compute_factor_position(
    factor: FactorNode, centers: Floats, sizes: Floats, upstream: tuple[int, int]
) -> Floats:
    """Return a position beside the variable of a CPD or unary factor, or the scope's centroid."""
    child, *parents = factor.scope
    if factor.is_cpd:
        parent_offset = centers[parents or [child]].mean(axis=0) - centers[child]
        direction = _choose_cpd_side(parent_offset, sizes[child], upstream)
    elif parents:
        return centers[list(factor.scope)].mean(axis=0)
    else:
        direction = _UNARY_FACTOR_DIRECTION
    return centers[child] + (sizes[child] / 2 + _FACTOR_OFFSET) * direction


def _choose_cpd_side(parent_offset: Floats, size: Floats, upstream: tuple[int, int]) -> Floats:
    """Return `upstream`, or the unit vector of the side that faces the parents if they are not."""
    if parent_offset @ upstream >= size @ np.abs(upstream) or not parent_offset.any():
        return np.array(upstream)
    axis = np.abs(parent_offset / size).argmax()
    return np.eye(2)[axis] * np.sign(parent_offset[axis])


def _compute_automatic_layout(diagram: Diagram) -> dict[int, Floats]:
    """Return centres from the structure alone, omitting factors that follow their variables."""
    return _compute_structure_layout(
        tuple((variable.id, variable.size) for variable in diagram.variables),
        tuple((factor.scope, factor.is_cpd) for factor in diagram.factors),
    )


@lru_cache(maxsize=8)
def _compute_structure_layout(
    variables: tuple[tuple[VariableId, _Size], ...],
    factors: tuple[tuple[tuple[int, ...], bool], ...],
) -> dict[int, Floats]:
    ids = [variable_id for variable_id, _ in variables]
    sizes = {node: size for node, (_, size) in enumerate(variables)}
    arcs = [(parent, scope[0]) for scope, is_cpd in factors if is_cpd for parent in scope[1:]]
    undirected_scopes = {
        node: scope
        for node, (scope, is_cpd) in enumerate(factors, len(variables))
        if len(scope) > 1 and not is_cpd
    }
    cell_size = np.max(list(sizes.values()), axis=0) + 2 * _FACTOR_OFFSET
    cells = {} if arcs else assign_grid_cells(ids, list(undirected_scopes.values()))
    if not cells and len(variables) > _MAX_TOP_DOWN_VARIABLES:
        links = [*arcs, *undirected_scopes.values()]
        cells = assign_chain_cells(len(variables), links, cell_size / (_ASPECT_RATIO, 1))
    if cells:
        return {node: cell_size * cell for node, cell in cells.items()}
    if len(arcs) < len(undirected_scopes):
        return _compute_spring_layout(sizes, arcs, undirected_scopes)
    sizes |= dict.fromkeys(undirected_scopes, (_FACTOR_OFFSET, _FACTOR_OFFSET))
    edges = [(variable, node) for node, scope in undirected_scopes.items() for variable in scope]
    return _compute_layered_layout(sizes, arcs + edges)


def _compute_spring_layout(
    variable_sizes: dict[int, _Size],
    arcs: list[tuple[int, int]],
    undirected_scopes: dict[int, tuple[int, ...]],
) -> dict[int, Floats]:
    """Return a neato layout, rotated and stretched to maximise its magnification in the view."""
    size_by_node, links = dict(variable_sizes), list(arcs)
    for node, scope in undirected_scopes.items():
        if len(scope) == 2:  # A pairwise factor is later put at the midpoint of its link.
            links.append((scope[0], scope[1]))
        else:
            size_by_node[node] = (1, 1)
            links += [(variable, node) for variable in scope]
    graph: nx.Graph[int] = nx.Graph()
    graph.add_nodes_from(size_by_node)
    graph.add_edges_from(links)
    layout = run_graphviz(graph, size_by_node, "neato", mode="sgd", start=1)
    nodes, sizes = list(size_by_node), np.array(list(size_by_node.values()))
    points = np.array([complex(*layout[node]) for node in nodes])
    # At angle 0 the first link is horizontal, so that a regular graph can align with the axes.
    points *= np.exp(-1j * np.angle(complex(*(layout[links[0][1]] - layout[links[0][0]]))))
    rows, columns = np.triu_indices(len(nodes), 1)
    is_linked = nx.to_numpy_array(graph, nodes)[rows, columns] > 0
    gaps = np.where(is_linked & (columns < len(variable_sizes)), 2 * _FACTOR_OFFSET, _FACTOR_OFFSET)
    min_distances = (sizes[rows] + sizes[columns]) / 2 + gaps[:, None]

    def transform_points(degrees: int, stretch: float) -> Floats:
        rotated = points * np.exp(1j * np.radians(degrees))
        centers = np.column_stack([stretch * rotated.real, rotated.imag])
        ratios = (np.abs(centers[rows] - centers[columns]) / min_distances).max(axis=1)
        # The closest few pairs do not set the scale: `find_free_position` separates them.
        return centers / max(np.sort(ratios)[len(nodes) // 10], np.median(ratios[is_linked]) / 3)

    def compute_extent(centers: Floats) -> float:
        sides = (np.ptp(centers, axis=0) + sizes[0]) / (_ASPECT_RATIO, 1)
        return sides.max() + sides.min() / 4

    candidates = (
        transform_points(degrees, stretch)
        for degrees in range(0, 180, 15)
        for stretch in (1.4, 1.9)
    )
    best = min(candidates, key=compute_extent)
    best *= np.where(best[0] > best.mean(axis=0), -1, 1)  # Reflect the first variable to top left.
    return dict(zip(nodes, best, strict=True))


def _compute_layered_layout(
    sizes: dict[int, _Size], links: list[tuple[int, int]]
) -> dict[int, Floats]:
    """Return a dot layout, top to bottom or left to right, whichever fits the view better."""
    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(sizes)
    graph.add_edges_from(links)
    for node in graph:
        leaves = [child for child in graph[node] if not graph.out_degree[child]]
        if len(leaves) > 5:  # One rank would be very wide, so they are staggered over three.
            for index, leaf in enumerate(leaves):
                graph.edges[node, leaf]["minlen"] = 1 + index % 3
    rank_gap_inches = (_FACTOR_OFFSET + 32) / 72
    layouts = [
        run_graphviz(graph, sizes, "dot", rankdir=direction, ranksep=rank_gap_inches, nodesep=0.33)
        for direction in (["TB"] if len(sizes) <= _MAX_TOP_DOWN_VARIABLES else ["TB", "LR"])
    ]
    best = min(
        layouts, key=lambda layout: max(np.ptp(list(layout.values()), axis=0) / (_ASPECT_RATIO, 1))
    )
    # A tall layout is widened, which lengthens its arrows.
    width, height = np.ptp(list(best.values()), axis=0)
    stretch = np.clip(height / max(width, 1), 1, 2)
    return {node: center * (stretch, 1) for node, center in best.items()}


def _compute_scale(centers: Floats, sizes: Floats, arcs: list[tuple[int, int]]) -> float:
    """Return the magnification for positions from a program that draws smaller nodes.

    Variables must not overlap, and an arc needs space for a factor. The result satisfies 80% of
    each kind of constraint, and `find_free_position` resolves the remaining overlaps.
    """
    distances = np.maximum(np.abs(centers[:, None] - centers), 1e-9)
    np.einsum("iij->ij", distances)[:] = np.inf
    contact_distances = (sizes[:, None] + sizes) / 2
    overlap_scales = ((contact_distances + _MIN_NODE_GAP - 0.1) / distances).min(axis=2)
    arc_scales = ((contact_distances + 1.7 * _FACTOR_OFFSET) / distances).min(axis=2)
    required_scales = [
        np.nan_to_num(overlap_scales).max(axis=1),
        np.array([arc_scales[arc] for arc in arcs]),
    ]
    # No scale separates two nodes with equal centres, so their huge values are excluded.
    valid_scales = (scales[(scales > 0) & (scales < 1e6)] for scales in required_scales)
    return max([1.0, *(float(np.quantile(scales, 0.8)) for scales in valid_scales if len(scales))])
