"""The widget for a table of cells, with the payloads that it exchanges with `grid.js`."""

from collections.abc import Sequence
from typing import Any, Literal, NotRequired, TypedDict

import anywidget
import traitlets

from tonggraph_nb.drawing.assets import bundle_script, read_styles


class GridShape(TypedDict):
    """The labels. The browser rebuilds the table only when these change."""

    key: object
    """Echoed in each event."""
    title: str
    first_row: int
    parents: Sequence[str]
    labels: Sequence[Sequence[str]]
    """By row: the state of each of `parents`."""
    child: str
    states: Sequence[str]
    readonly: NotRequired[bool]


class GridTable(TypedDict):
    shape: GridShape
    cells: list[list[str]]
    exact_cells: NotRequired[list[list[str]]]
    """At full precision, for the clipboard."""
    sums: NotRequired[list[str]]
    shades: NotRequired[list[list[float]]]
    """The intensity of each cell's background, from 0 to 1."""


class GridDraftRow(TypedDict):
    cells: dict[str, str]
    """Typed text and its complement, by column index."""
    invalid_columns: list[int]
    sum: str
    error: str


class GridDrafts(TypedDict):
    acknowledged_sequence: int
    """The `sequence` of the last event that `rows` reflects."""
    rows: dict[str, GridDraftRow]


class GridEvent(TypedDict):
    type: Literal["type", "commit", "paste", "discard", "select"]
    key: Any
    """`GridShape.key`, after a round trip through JSON."""
    row: int
    column: int
    text: str
    sequence: int


class Grid(anywidget.AnyWidget):
    """Displays text in cells and reports what is typed. It never parses a number."""

    _esm = bundle_script("tonggraph_nb.widgets", "grid.js")
    _css = read_styles("tonggraph_nb.widgets", "grid.css")
    table: Any = traitlets.Dict().tag(sync=True)
    """A `GridTable`, or empty."""
    drafts: Any = traitlets.Dict().tag(sync=True)
    """A `GridDrafts`, or empty."""
    highlighted_cell: Any = traitlets.List().tag(sync=True)
    """The row and column of a cell to mark and scroll to, or empty."""
