"""Plots of diagnostic results: a tornado diagram, evidence impact bars, and an active path."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.path import Path
from matplotlib.ticker import MaxNLocator

from tonggraph_nb.diagnose.result_kind import ResultKind, get_result_kind
from tonggraph_nb.drawing.canvas import Canvas
from tonggraph_nb.drawing.diagram import Diagram, list_directed_edges
from tonggraph_nb.drawing.text import measure_text, truncate_text
from tonggraph_nb.errors import ModelError
from tonggraph_nb.model.records import NodeKey

_ROW_HEIGHT, _FONT_SIZE, _PLOT_WIDTH, _MAX_LABEL_WIDTH = 18.0, 11.0, 230.0, 380.0
_DECREASE_COLOR, _INCREASE_COLOR = "accent", "observed"


class _ChartRow(NamedTuple):
    label: str
    value_by_color: dict[str, float]
    """Where each bar from the baseline ends."""
    annotation: str


class _BarChart(NamedTuple):
    """Horizontal bars from a baseline, with labels on the left and annotations on the right."""

    title: str
    label_by_color: dict[str, str]
    annotation_heading: str
    baseline: float
    rows: Sequence[_ChartRow]
    placeholder: str
    """The text to show if there are no rows."""


def plot_frame(frame: pd.DataFrame, ax: Axes | None = None, max_bar_count: int = 12) -> Canvas:
    """Plot a result of `sensitivity` or `evidence_impact`, or a selection of its rows."""
    match kind := get_result_kind(frame):
        case ResultKind.SENSITIVITY:
            chart = _build_tornado_chart(frame, max_bar_count)
        case ResultKind.EVIDENCE_IMPACT:
            chart = _build_impact_chart(frame, max_bar_count)
        case _:
            description = f"a result of {kind}()" if kind else "a DataFrame with no attrs['kind']"
            raise ModelError(
                "draw() plots a DataFrame from sensitivity() or evidence_impact(), or a selection "
                f"of its rows; got {description}."
            )
    return _plot_chart(chart, ax)


def select_largest_swings(frame: pd.DataFrame, max_count: int) -> pd.DataFrame:
    """Return the sensitivity rows that change the posterior most, one for each table row."""
    changes = frame[["lowered", "raised"]] - frame.attrs["posterior"]
    swings = changes.abs().sum(axis=1).to_numpy()
    order = np.argsort(-swings.round(12), kind="stable")
    return frame.iloc[order[swings[order] > 0]].drop_duplicates(["table", "row"]).head(max_count)


def find_walk_arrows(diagram: Diagram, walk: Sequence[NodeKey]) -> list[int]:
    """Return the arrows, in both directions, between consecutive nodes of `walk`."""
    keys, steps = diagram.keys, {frozenset(step) for step in pairwise(walk)}
    return [
        arrow
        for edge, (variable, factor) in enumerate(diagram.edges)
        if {keys[variable], keys[factor]} in steps
        for arrow in list_directed_edges(edge)
    ]


def _require_columns(frame: pd.DataFrame, columns: Sequence[str]) -> None:
    if missing_columns := [column for column in columns if column not in frame.columns]:
        raise ModelError(
            f"draw() needs the columns {missing_columns} of a result of "
            f"{get_result_kind(frame)}(). Select rows only, and keep all the columns."
        )


def _build_tornado_chart(frame: pd.DataFrame, max_bar_count: int) -> _BarChart:
    columns = ["entry", "lowered", "raised", "value"]
    _require_columns(frame, [*columns, "table", "row"])
    subject, posterior, step = (frame.attrs[key] for key in ("subject", "posterior", "step"))
    records = select_largest_swings(frame, max_bar_count)[columns].to_numpy()
    return _BarChart(
        title=f"{subject} = {posterior:.3g}",
        label_by_color={_DECREASE_COLOR: f"entry − {step:g}", _INCREASE_COLOR: f"entry + {step:g}"},
        annotation_heading="entry is",
        baseline=posterior,
        rows=[
            _ChartRow(entry, {_DECREASE_COLOR: lowered, _INCREASE_COLOR: raised}, f"{value:.3g}")
            for entry, lowered, raised, value in records
        ],
        placeholder="No entry moves this posterior.",
    )


def _build_impact_chart(frame: pd.DataFrame, max_bar_count: int) -> _BarChart:
    _require_columns(frame, ["observation", "without", "shift"])
    target = frame.attrs["target"]
    states = list(frame.index.unique("state")) if "state" in frame.index.names else []
    if len(states) in (1, 2):  # The shifts of two states are opposite, so only the last is drawn.
        frame, target = frame[frame.index.isin(states[-1:], "state")], f"{target}={states[-1]}"
    frame = frame.iloc[np.argsort(-frame["shift"].abs().to_numpy(), kind="stable")[:max_bar_count]]
    return _BarChart(
        title=f"What moved P({target})",
        label_by_color={_DECREASE_COLOR: "lowered it", _INCREASE_COLOR: "raised it"},
        annotation_heading="without → with",
        baseline=0.0,
        rows=[
            _ChartRow(
                row["observation"] + (f", on {key[-1]}" if len(states) > 2 else ""),
                {_INCREASE_COLOR if row["shift"] > 0 else _DECREASE_COLOR: row["shift"]},
                f"{row['without']:.3g} → {row['without'] + row['shift']:.3g}",
            )
            for key, row in zip(frame.index, frame.to_dict("records"), strict=True)
        ],
        placeholder="Nothing is observed.",
    )


def _plot_chart(chart: _BarChart, ax: Axes | None) -> Canvas:
    """Draw the bars from x = 0 to `_PLOT_WIDTH`, and the title and legend at y = 0."""
    rows, title_size, small_size = chart.rows, _FONT_SIZE + 1, _FONT_SIZE - 1
    labels = [truncate_text(row.label, _FONT_SIZE, _MAX_LABEL_WIDTH) for row in rows]
    title = truncate_text(chart.title, title_size, _MAX_LABEL_WIDTH, bold=True)
    label_widths = [measure_text(label, _FONT_SIZE) for label in labels]
    left = -max([measure_text(title, title_size, bold=True), *label_widths]) - 10
    annotations = [chart.annotation_heading, *(row.annotation for row in rows)]
    right = _PLOT_WIDTH + 16 + max(measure_text(text, _FONT_SIZE) for text in annotations)
    bottom = (max(len(rows), 1) + 0.6) * _ROW_HEIGHT
    canvas = Canvas(np.array([[left, 0], [right, bottom + 8]]), ax)
    canvas.draw_text(-10, 0, title, title_size, align="right", bold=True)
    if not rows:
        text = chart.placeholder
        canvas.draw_text(-10, _ROW_HEIGHT, text, _FONT_SIZE, align="right", color="muted")
        return canvas
    low, high = _compute_axis_limits(chart)

    def scale_value(value: float) -> float:
        return float((value - low) / (high - low) * _PLOT_WIDTH)

    def draw_vertical_line(x: float, color: str) -> None:
        canvas.draw_line(Path([(x, 0.5 * _ROW_HEIGHT), (x, bottom)]), color, 1)

    for tick in MaxNLocator(4).tick_values(low, high):
        if low <= tick <= high:
            x = scale_value(tick)
            draw_vertical_line(x, "track")
            canvas.draw_text(
                x, bottom + 8, f"{tick:.6g}", small_size, align="center", color="muted"
            )
    for index, (color, label) in enumerate(chart.label_by_color.items()):
        canvas.draw_bar(index * _PLOT_WIDTH / 2, -5, (10, 10), color)
        canvas.draw_text(index * _PLOT_WIDTH / 2 + 14, 0, label, small_size, color="muted")
    canvas.draw_text(_PLOT_WIDTH + 14, 0, chart.annotation_heading, small_size, color="muted")
    for index, (label, row) in enumerate(zip(labels, rows, strict=True), start=1):
        y = (index + 0.1) * _ROW_HEIGHT
        canvas.draw_text(-10, y, label, _FONT_SIZE, align="right")
        canvas.draw_text(_PLOT_WIDTH + 14, y, row.annotation, _FONT_SIZE, color="muted")
        for color, value in row.value_by_color.items():
            if not np.isnan(value):
                start, end = sorted([scale_value(chart.baseline), scale_value(value)])
                canvas.draw_bar(start, y - 6, (end - start, 12), color)
    draw_vertical_line(scale_value(chart.baseline), "ink")
    return canvas


def _compute_axis_limits(chart: _BarChart) -> tuple[float, float]:
    values = [chart.baseline, *(end for row in chart.rows for end in row.value_by_color.values())]
    low, high = np.nanmin(values), np.nanmax(values)
    margin = 0.03 * (high - low) if high - low > 1e-9 * abs(chart.baseline) else 0.1
    return low - margin, high + margin
