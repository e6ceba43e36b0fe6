"""Draw exact inference: the interaction graph during variable elimination, and a junction tree."""

import textwrap
from itertools import islice
from typing import NamedTuple

import networkx as nx
import numpy as np
from matplotlib.axes import Axes

from tonggraph_nb.drawing.canvas import Canvas
from tonggraph_nb.drawing.diagram import Diagram, build_diagram
from tonggraph_nb.drawing.graphviz import run_graphviz
from tonggraph_nb.drawing.layout import compute_layout
from tonggraph_nb.drawing.routes import build_arrow_path, compute_midpoint, route_edge
from tonggraph_nb.drawing.style import SERIES_COLORS, TITLE_FONT_SIZE
from tonggraph_nb.drawing.text import measure_text
from tonggraph_nb.inference.elimination.plan import EliminationPlan
from tonggraph_nb.inference.exact import JunctionTree
from tonggraph_nb.inference.runtime.memory import format_count
from tonggraph_nb.model.records import Floats

# Of a larger junction tree, only this many cliques nearest to the largest are drawn.
MAX_CLIQUES = 120
_NODE_HEIGHT, _MIN_NODE_WIDTH, _HORIZONTAL_PADDING = 26.0, 34.0, 14.0
_CLIQUE_FONT_SIZE, _ANNOTATION_FONT_SIZE = 11, 9.5
_LINE_HEIGHT, _MAX_LINE_LENGTH = 14.0, 26


class _EdgeStyle(NamedTuple):
    color: str
    width: float
    css_class: str


_INTERACTION_EDGE = _EdgeStyle("muted", 1.3, "tg-interaction")
_FILL_EDGE = _EdgeStyle(SERIES_COLORS[1], 1.5, "tg-fill")
_NEW_FILL_EDGE = _EdgeStyle(SERIES_COLORS[1], 3.2, "tg-fill tg-new")


def build_elimination_diagram(plan: EliminationPlan) -> Diagram:
    return build_diagram(plan.problem.model, plan.problem.model.find_id(plan.query[0]))


def draw_elimination(plan: EliminationPlan, step_number: int, ax: Axes | None = None) -> Canvas:
    """Draw the interaction graph after a step, with its clique shaded and its fill edges bold.

    Each variable has its node index, and its position, from the factor graph's diagram.
    """
    diagram = build_elimination_diagram(plan)
    step = plan.step(step_number) if step_number else None
    node_by_name = {variable.name: node for node, variable in enumerate(diagram.variables)}
    centers = compute_layout(diagram, plan.problem.positions)[: len(node_by_name)] * (1, 0.75)
    widths = [
        measure_text(variable.title, TITLE_FONT_SIZE, bold=True) + _HORIZONTAL_PADDING
        for variable in diagram.variables
    ]
    sizes = np.array([(max(width, _MIN_NODE_WIDTH), _NODE_HEIGHT) for width in widths])
    step_by_name = {name: number for number, name in enumerate(plan.order[:step_number], 1)}

    earlier_steps = islice(plan, max(step_number - 1, 0))
    routes: list[tuple[Floats, _EdgeStyle, bool]] = []
    for edges, edge_style in (
        (plan.edges, _INTERACTION_EDGE),
        ((edge for earlier in earlier_steps for edge in earlier.fill_edges), _FILL_EDGE),
        (step.fill_edges if step else (), _NEW_FILL_EDGE),
    ):
        for names in edges:
            removal_step = min(step_by_name.get(name, step_number + 1) for name in names)
            if removal_step >= step_number and all(name in node_by_name for name in names):
                curve = route_edge(node_by_name[names[0]], node_by_name[names[1]], centers, sizes)
                routes.append((curve, edge_style, removal_step == step_number))
    corners = centers - sizes / 2 - 12, centers + sizes / 2 + 12
    canvas = Canvas(np.vstack([*corners, *(compute_midpoint(route[0]) for route in routes)]), ax)
    for curve, (color, width, css_class), is_removed in routes:
        path = build_arrow_path(curve, head_length=0)
        line = canvas.draw_line(path, color, width, {"class": css_class})
        line.set_linestyle(":" if is_removed else "-")

    for node, variable in enumerate(diagram.variables):
        name, center = variable.name, centers[node]
        is_removed = name in plan.observed or step_by_name.get(name, step_number) < step_number
        fill = "observed" if step_by_name.get(name) == step_number else "paper"
        fill = "bar" if step and name in step.scope[:-1] else fill
        outline = "track" if is_removed else "accent" if name in plan.query else "muted"
        group = canvas.build_node_attributes(node, center, "tg-gone" * is_removed, name)
        canvas.draw_box(center, sizes[node], fill, outline, group, {"class": "tg-rim"})
        (x, y), color = center, "line" if is_removed else "ink"
        canvas.draw_text(
            x, y, variable.title, TITLE_FONT_SIZE, group, {}, align="center", bold=True, color=color
        )
        role = "query" if name in plan.query else "observed" if name in plan.observed else ""
        if label := f"step {step_by_name[name]}" if name in step_by_name else role:
            left, top = center - sizes[node] / 2
            canvas.draw_text(left, top - 7, label, _ANNOTATION_FONT_SIZE, group, {}, color="muted")
    return canvas


def draw_junction_tree(tree: JunctionTree, ax: Axes | None = None) -> Canvas:
    """Draw cliques and the separators between them, each with its variables and table size."""
    cliques = _select_cliques(tree)
    # The cliques keep their indices as nodes, and the separators follow them.
    tables = {node: (tree.cliques[node].variables, tree.cliques[node].cells) for node in cliques}
    graph: nx.DiGraph[int] = nx.DiGraph()
    graph.add_nodes_from(tables)
    for node, edge in enumerate(tree.edges, len(tree.cliques)):
        if edge.child in tables and edge.parent in tables:
            tables[node] = edge.variables, edge.cells
            nx.add_path(graph, [edge.parent, node, edge.child])
    lines_by_node = {
        node: [*textwrap.wrap(", ".join(names), _MAX_LINE_LENGTH), f"{format_count(cells)} cells"]
        for node, (names, cells) in tables.items()
    }
    sizes = {node: _measure_box(lines) for node, lines in lines_by_node.items()}
    centers = run_graphviz(graph, sizes, "dot", ranksep=0.18, nodesep=0.2) if tables else {}
    corners = [centers[node] + sign * sizes[node] / 2 for node in tables for sign in (-1, 1)]
    canvas = Canvas(np.array(corners), ax)
    for parent, child in graph.edges:
        start = centers[parent] + (0, sizes[parent][1] / 2)
        end = centers[child] - (0, sizes[child][1] / 2)
        canvas.draw_line(build_arrow_path(np.linspace(start, end, 3), head_length=0), "muted", 1.3)
    for index, (node, lines) in enumerate(lines_by_node.items()):
        is_clique, center = node < len(tree.cliques), centers[node]
        css_class = "tg-clique" if is_clique else "tg-separator"
        group = canvas.build_node_attributes(index, center, css_class, ", ".join(tables[node][0]))
        fill, outline = ("bar", "accent") if is_clique else ("paper", "line")
        canvas.draw_box(center, sizes[node], fill, outline, group, {"class": "tg-rim"})
        for line_index, line in enumerate(lines):
            y = center[1] + (line_index - (len(lines) - 1) / 2) * _LINE_HEIGHT
            font_size = _CLIQUE_FONT_SIZE if line_index < len(lines) - 1 else _ANNOTATION_FONT_SIZE
            canvas.draw_text(center[0], y, line, font_size, group, {}, align="center")
    return canvas


def _select_cliques(tree: JunctionTree) -> list[int]:
    """Return the sorted indices of all cliques, or of the `MAX_CLIQUES` around the largest."""
    indices = range(len(tree.cliques))
    if len(indices) <= MAX_CLIQUES:
        return list(indices)
    forest: nx.Graph[int] = nx.from_edgelist((edge.child, edge.parent) for edge in tree.edges)
    forest.add_nodes_from(indices)
    largest = max(indices, key=lambda index: tree.cliques[index].cells)
    return sorted(islice(nx.single_source_shortest_path_length(forest, largest), MAX_CLIQUES))


def _measure_box(lines: list[str]) -> Floats:
    width = max(measure_text(line, _CLIQUE_FONT_SIZE) for line in lines) + _HORIZONTAL_PADDING
    return np.array([width, _LINE_HEIGHT * len(lines) + 8])
