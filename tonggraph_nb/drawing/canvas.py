"""Draw on matplotlib axes in points, and record the SVG attributes of each artist."""

import io
from typing import Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, PathPatch, Rectangle
from matplotlib.path import Path
from matplotlib.text import Text

from tonggraph_nb.drawing.style import COLORS
from tonggraph_nb.drawing.svg import Attributes, Tags, render_themed_svg
from tonggraph_nb.model.records import Floats

type Vector = Floats | tuple[float, float]
"""A point (x, y) or a size (width, height)."""

_MARGIN = 10.0


class NotebookFigure(Figure):
    """A figure that a notebook displays without pyplot, which would keep a reference to it."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        stream, width = io.BytesIO(), self.get_figwidth()
        self.savefig(stream, format="png", dpi=min(144, 4000 / max(self.get_size_inches())))
        return stream.getvalue(), {"width": round(width * 80)}


class Canvas:
    """Axes whose data units are points, with y increasing downwards.

    The limits contain `points`, and `footer_height` below them. If `ax` is given, the drawing is
    scaled to fit it. A colour is a key of `COLORS` or a matplotlib colour.
    """

    def __init__(self, points: Floats, ax: Axes | None = None, footer_height: float = 0.0) -> None:
        points = points if len(points) else np.zeros((1, 2))
        self.lower_corner = points.min(axis=0) - _MARGIN
        self.upper_corner = points.max(axis=0) + _MARGIN
        self.upper_corner[1] += footer_height
        size = self.upper_corner - self.lower_corner
        self.ax = ax or NotebookFigure(figsize=tuple(size / 72)).add_axes((0, 0, 1, 1))
        (left, top), (right, bottom) = self.lower_corner, self.upper_corner
        self.ax.set(xlim=(left, right), ylim=(bottom, top), aspect=1)
        self.ax.set_axis_off()
        available_size = np.array(self.ax.get_window_extent().size) * 72 / self.ax.figure.dpi
        self.scale = float((available_size / size).min())
        self._tags_by_gid: dict[str, Tags] = {}

    @property
    def figure(self) -> Figure:
        return get_root_figure(self.ax)

    def draw_box(
        self, center: Vector, size: Vector, fill: str, outline: str, *tags: Attributes
    ) -> FancyBboxPatch:
        x, y = np.subtract(center, np.divide(size, 2))
        box_style = f"round,pad=0,rounding_size={min(5, size[0] / 6)}"
        patch = FancyBboxPatch((x, y), size[0], size[1], boxstyle=box_style, linewidth=self.scale)
        patch.set_facecolor(_resolve_color(fill))
        patch.set_edgecolor(_resolve_color(outline))
        return self._add_artist(patch, tags)

    def draw_bar(
        self, left: float, top: float, size: Vector, fill: str, *tags: Attributes
    ) -> Rectangle:
        patch = Rectangle((left, top), *size, facecolor=_resolve_color(fill), linewidth=0)
        return self._add_artist(patch, tags)

    def draw_line(self, path: Path, color: str, width: float, *tags: Attributes) -> PathPatch:
        patch = PathPatch(path, fill=False, capstyle="round", joinstyle="round", snap=False)
        patch.set_edgecolor(_resolve_color(color))
        patch.set_linewidth(width * self.scale)
        return self._add_artist(patch, tags)

    def draw_text(
        self,
        x: float,
        y: float,
        text: str,
        font_size: float,
        *tags: Attributes,
        color: str = "ink",
        align: Literal["left", "center", "right"] = "left",
        bold: bool = False,
    ) -> Text:
        """Draw one line, centred vertically on `y`. It is never parsed as mathtext or TeX."""
        artist = Text(
            x,
            y + 0.35 * font_size,
            text,
            color=_resolve_color(color),
            horizontalalignment=align,
            fontsize=font_size * self.scale,
            parse_math=False,
            usetex=False,
        )
        if bold:
            artist.set_fontweight("bold")
        return self._add_artist(artist, tags)

    def build_node_attributes(
        self, node: int, center: Floats, css_class: str, name: str
    ) -> Attributes:
        """Return the attributes of a group that the player treats as a node."""
        x, y = center - self.lower_corner
        return {
            "class": f"tg-node {css_class}",
            "data-node": node,
            "data-name": name,
            "data-centre": f"{x:.1f} {y:.1f}",
        }

    def render_svg(self) -> str:
        return render_themed_svg(self.figure, self._tags_by_gid)

    def _add_artist[ArtistType: Artist](self, artist: ArtistType, tags: Tags) -> ArtistType:
        gid = f"part-{len(self._tags_by_gid)}"
        self._tags_by_gid[gid] = tags
        artist.set_gid(gid)
        artist.set_clip_on(False)
        artist.set_zorder(1)  # so that artists stack in insertion order
        self.ax.add_artist(artist)
        return artist


def get_root_figure(ax: Axes) -> Figure:
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure


def _resolve_color(color: str) -> str:
    return COLORS.get(color, color)
