"""The drawing of a factor graph: variables with belief bars, factors, and two arrows per edge.

A scene is drawn once. Figures and animations then restyle its artists with `show_state`. The live
view restyles its SVG elements, which it finds by their classes and data attributes:

- `.tg-node` has `data-node` (its index), `data-name` and `data-centre`.
- `.tg-arrow` has `data-message` (its arrow index), and `data-ends` (its source and target nodes).
- `.tg-link`, an edge of the network picture, has `data-ends` and the `data-arrows` it represents.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyBboxPatch, PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.text import Text

from tonggraph_nb.drawing import style
from tonggraph_nb.drawing.canvas import Canvas
from tonggraph_nb.drawing.diagram import Diagram, FactorNode, VariableNode, list_directed_edges
from tonggraph_nb.drawing.routes import build_arrow_path, compute_midpoint, route_edge
from tonggraph_nb.drawing.style import COLORS, PADDING, ROW_HEIGHT, TITLE_HEIGHT
from tonggraph_nb.inference.method import NO_EDGE
from tonggraph_nb.model.records import Bools, Floats, VariableId

PICTURE_KINDS = ("factor graph", "network")
CAPTION_FONT_SIZE = 10
_ARROW_OFFSET = 3.6  # from an edge's centre line to each of its arrows
_FOOTER_LINE_HEIGHT = 18.0
_MIN_FOOTER_WIDTH = 380.0


class _Route(NamedTuple):
    source: int
    target: int
    curve: Floats


class _Bar(NamedTuple):
    fill: Rectangle
    caption: Text
    max_width: float


class Scene:
    """The artists of `diagram`, with its nodes at `centers`.

    `picture` is one of `PICTURE_KINDS`, and `loops` highlights the edges that lie on a cycle.
    """

    def __init__(
        self,
        diagram: Diagram,
        centers: Floats,
        ax: Axes | None = None,
        picture: str = PICTURE_KINDS[0],
        *,
        loops: bool = False,
        footer_line_count: int = 0,
    ) -> None:
        self.diagram, self._centers, self._sizes = diagram, centers, diagram.sizes
        self._is_network = picture == "network"
        routes = self._route_edges()
        midpoints = [compute_midpoint(route.curve) for route in routes.values()]
        points = np.vstack([centers - self._sizes / 2, centers + self._sizes / 2, *midpoints])
        if footer_line_count:
            center = (points.min(axis=0) + points.max(axis=0)) / 2 if len(points) else np.zeros(2)
            points = np.vstack([points, center + np.outer([-1, 1], [_MIN_FOOTER_WIDTH / 2, 0])])
        self.canvas = Canvas(points, ax, footer_line_count * _FOOTER_LINE_HEIGHT)
        self._update_halo = self.canvas.draw_line(Path(points[:1].reshape(-1, 2)), "observed", 10)
        self._line_by_arrow: dict[int, PathPatch] = {}
        self._box_by_variable: dict[VariableId, FancyBboxPatch] = {}
        self._bars: list[_Bar] = []
        cycle_edges = _find_cycle_edges(diagram) if loops else set()
        for edge, route in routes.items():
            self._draw_edge(edge, route, is_on_cycle=edge in cycle_edges)
        for node, factor in enumerate(diagram.factors, len(diagram.variables)):
            if not (self._is_network and factor.is_cpd):
                self._draw_factor(node, factor)
        for node, variable in enumerate(diagram.variables):
            self._draw_variable(node, variable)

    def show_state(
        self,
        beliefs: Floats,
        is_observed: Bools,
        levels: style.Levels | None = None,
        updated_arrow: int = NO_EDGE,
    ) -> None:
        """Restyle the bars, where a NaN belief is blank, and the arrows if `levels` is given."""
        caption_codes = style.encode_captions(np.nan_to_num(beliefs))
        for index, bar in enumerate(self._bars):
            is_known = not np.isnan(beliefs[index])
            bar.fill.set_width(bar.max_width * beliefs[index] if is_known else 0)
            bar.fill.set_facecolor(COLORS["observed" if is_observed[index] else "bar"])
            bar.caption.set_text(style.CAPTIONS[caption_codes[index]] if is_known else "")
        if levels is not None and not self._is_network:
            for arrow, line in self._line_by_arrow.items():
                line.set_edgecolor(style.LEVEL_COLORS[levels[arrow]])
                line.set_linewidth(style.LEVEL_WIDTHS[levels[arrow]] * self.canvas.scale)
        updated_line = self._line_by_arrow.get(updated_arrow)
        self._update_halo.set_visible(updated_line is not None)
        if updated_line is not None:
            self._update_halo.set_path(updated_line.get_path())

    def highlight_path(self, arrows: Collection[int], endpoint_ids: Collection[VariableId]) -> None:
        """Draw a halo under `arrows`, and outline the variables in `endpoint_ids`."""
        lines = (line for arrow, line in self._line_by_arrow.items() if arrow in arrows)
        for line in dict.fromkeys(lines):  # Two arrows share each line of the network picture.
            halo = self.canvas.draw_line(line.get_path(), style.HIGHLIGHT_COLOR, 8)
            halo.set(alpha=0.4, zorder=0.5)
        for variable_id, box in self._box_by_variable.items():
            if variable_id in endpoint_ids:
                box.set(edgecolor=style.HIGHLIGHT_COLOR, linewidth=2.5 * self.canvas.scale)

    def shade_variables(self, variable_ids: Collection[VariableId]) -> None:
        """Fill the boxes of variables that are observed in an unspecified state."""
        for variable_id, box in self._box_by_variable.items():
            if variable_id in variable_ids:
                box.set_facecolor(COLORS["observed"])

    def draw_caption(self, line_index: int, text: str = "") -> Text:
        """Draw a centred line of the footer. `line_index` counts from the bottom."""
        x, y = self._locate_footer_line(line_index)
        return self.canvas.draw_text(x, y, text, CAPTION_FONT_SIZE, align="center")

    def draw_legend(self, scale: style.ResidualScale) -> None:
        """Draw the legend of residuals on the footer's bottom line, if the scene has arrows."""
        if self._is_network:
            return
        x, y = self._locate_footer_line(0)
        x -= 150
        self.canvas.draw_text(x, y, "residual", 9, color="muted")
        for label, level in scale.build_legend():
            x += 62
            swatch = Path([(x - 14, y), (x, y)])
            self.canvas.draw_line(swatch, style.LEVEL_COLORS[level], style.LEVEL_WIDTHS[level])
            self.canvas.draw_text(x + 5, y, label, 9, color="muted")

    def _locate_footer_line(self, line_index: int) -> tuple[float, float]:
        (left, _), (right, bottom) = self.canvas.lower_corner, self.canvas.upper_corner
        return (left + right) / 2, bottom - 12 - line_index * _FOOTER_LINE_HEIGHT

    def _route_edges(self) -> dict[int, _Route]:
        """Route each edge. In the network picture, a CPD's edges run from parent to child."""
        variable_count, factors = len(self.diagram.variables), self.diagram.factors
        obstacles = self._centers.copy()
        if self._is_network:
            obstacles[variable_count:][[factor.is_cpd for factor in factors]] = np.nan
        routes = {}
        for edge, (source, node) in enumerate(self.diagram.edges):
            factor = factors[node - variable_count]
            target = factor.scope[0] if self._is_network and factor.is_cpd else node
            if target != source:
                curve = route_edge(source, target, obstacles, self._sizes)
                routes[edge] = _Route(source, target, curve)
        return routes

    def _draw_edge(self, edge: int, route: _Route, *, is_on_cycle: bool) -> None:
        source, target, curve = route
        canvas, endpoints = self.canvas, {"data-ends": f"{source} {target}"}
        to_factor, to_variable = list_directed_edges(edge)
        if is_on_cycle:
            path = build_arrow_path(curve, head_length=0)
            canvas.draw_line(path, "bar", 13, {"class": "tg-loop", **endpoints})
        if self._is_network:
            is_arc = target < len(self.diagram.variables)
            path = build_arrow_path(curve, head_length=8 if is_arc else 0)
            link = {"class": "tg-link", "data-arrows": f"{to_factor} {to_variable}", **endpoints}
            line = canvas.draw_line(path, "muted", 1.4, link)
            self._line_by_arrow[to_factor] = self._line_by_arrow[to_variable] = line
        else:
            self._draw_arrow(to_factor, route)
            self._draw_arrow(to_variable, _Route(target, source, curve[::-1]))

    def _draw_arrow(self, arrow: int, route: _Route) -> None:
        self._line_by_arrow[arrow] = self.canvas.draw_line(
            build_arrow_path(route.curve, _ARROW_OFFSET),
            style.LEVEL_COLORS[0],
            style.LEVEL_WIDTHS[0],
            {
                "class": "tg-arrow",
                "data-message": arrow,
                "data-ends": f"{route.source} {route.target}",
            },
        )

    def _draw_factor(self, node: int, factor: FactorNode) -> None:
        center, color = self._centers[node], "ink" if factor.is_cpd else "muted"
        group = self.canvas.build_node_attributes(node, center, "tg-factor", factor.title)
        self.canvas.draw_box(center, self._sizes[node], color, color, group, {"class": "tg-rim"})

    def _draw_variable(self, node: int, variable: VariableNode) -> None:
        canvas, center, font_size = self.canvas, self._centers[node], style.STATE_FONT_SIZE
        group = canvas.build_node_attributes(node, center, "tg-variable", variable.name)
        self._box_by_variable[variable.id] = canvas.draw_box(
            center, variable.size, "paper", "muted", group, {"class": "tg-rim"}
        )
        left, top = center - self._sizes[node] / 2 + (PADDING, 0)
        canvas.draw_text(
            center[0],
            top + TITLE_HEIGHT / 2 + 0.5,
            variable.title,
            style.TITLE_FONT_SIZE,
            group,
            {"class": "tg-title"},
            align="center",
            bold=True,
        )
        origin = np.array([left, top + TITLE_HEIGHT + 1])
        width = (variable.size[0] - PADDING) / variable.column_count - PADDING
        height = ROW_HEIGHT - 2
        row_count = math.ceil(len(variable.bar_labels) / variable.column_count)
        for index, label in enumerate(variable.bar_labels):
            state = variable.states[index]
            left, top = origin + np.multiply(
                divmod(index, row_count), (width + PADDING, ROW_HEIGHT)
            )
            row = {
                "class": "tg-state",
                "data-variable": variable.name,
                "data-state": state,
                "role": "button",
                "aria-label": f"Observe {variable.name} = {state}",
            }
            size, y = (width, height), top + height / 2
            canvas.draw_bar(left, top, size, "track", group, row, {"class": "tg-track"})
            fill = canvas.draw_bar(left, top, size, "bar", group, row, {"class": "tg-bar"})
            canvas.draw_text(left + 3, y, label, font_size, group, row, {})
            tags = group, row, {"class": "tg-value"}
            caption = canvas.draw_text(left + width - 3, y, "–", font_size, *tags, align="right")
            self._bars.append(_Bar(fill, caption, width))
        if hidden_count := len(variable.states) - len(variable.bar_labels):
            x, y = origin + np.array([3, row_count * ROW_HEIGHT + height / 2])
            canvas.draw_text(x, y, f"{hidden_count} more", font_size, group, {})


def _find_cycle_edges(diagram: Diagram) -> set[int]:
    """Return the edges that lie on a cycle, which are those that are not bridges."""
    edges = diagram.edges
    bridges = {frozenset(bridge) for bridge in nx.bridges(nx.from_edgelist(edges))}
    return {index for index, edge in enumerate(edges) if frozenset(edge) not in bridges}
