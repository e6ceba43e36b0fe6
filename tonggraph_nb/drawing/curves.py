"""Convergence plots: residuals and errors against the number of updates, on a log scale."""

import math
from collections.abc import Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter

from tonggraph_nb.drawing.canvas import NotebookFigure, get_root_figure
from tonggraph_nb.drawing.style import COLORS, SERIES_COLORS
from tonggraph_nb.drawing.svg import render_themed_svg
from tonggraph_nb.inference.method import TracedResult
from tonggraph_nb.inference.race import Race
from tonggraph_nb.model.records import Floats, Ints

# About the plot's width in pixels. A longer curve is reduced to the maximum of each block.
_TARGET_POINT_COUNT = 600
# A log axis cannot show 0, so values are clipped to its lower limit, which is at least this.
_MIN_AXIS_VALUE = 1e-16


class Curve(NamedTuple):
    label: str
    update_counts: Ints
    values: Floats
    color: str = COLORS["accent"]
    is_dashed: bool = False


def compute_residual_curve(
    run: TracedResult, label: str = "residual", color: str = COLORS["accent"]
) -> Curve:
    update_counts, residuals = run.trace.compute_residual_curve()
    starts = np.arange(0, len(residuals), max(len(residuals) // _TARGET_POINT_COUNT, 1))
    return Curve(label, update_counts[starts], np.maximum.reduceat(residuals, starts), color)


def compute_error_curve(
    run: TracedResult, exact_marginals: Floats, label: str, color: str = COLORS["truth"]
) -> Curve:
    return Curve(label, *run.trace.compute_errors(exact_marginals), color, is_dashed=True)


def compute_race_curves(race: Race) -> list[Curve]:
    """Return each run's residuals and, if the exact marginals are known, its errors."""
    series = list(zip(race.runs.items(), cycle(SERIES_COLORS)))
    curves = [compute_residual_curve(run, label, color) for (label, run), color in series]
    if race.exact_marginals is not None:
        curves += [
            compute_error_curve(run, race.exact_marginals, "", color) for (_, run), color in series
        ]
        # This empty curve is the one legend entry for all the error curves.
        curves.append(Curve("true error", np.zeros(0, int), np.zeros(0), COLORS["muted"], True))
    return curves


def plot_race(race: Race, ax: Axes | None) -> Figure:
    ax = ax or NotebookFigure(figsize=(9, 3.2), layout="constrained").add_subplot()
    plot_curves(ax, compute_race_curves(race), race.tolerance, "messages sent")
    return get_root_figure(ax)


def plot_curves(ax: Axes, curves: Sequence[Curve], tolerance: float, x_label: str) -> None:
    min_value = min(curve.values[curve.values > 0].min(initial=1) for curve in curves)
    lower_limit = max(min(min_value, tolerance or min_value), tolerance / 100, _MIN_AXIS_VALUE)
    decade_count = max(-math.floor(math.log10(lower_limit)), 1)
    for curve in curves:
        x, y = curve.update_counts, np.maximum(curve.values, 10.0**-decade_count)
        ax.plot(x, y, "--" if curve.is_dashed else "-", c=curve.color, label=curve.label, lw=1.6)
        if len(y) == 1:  # A line with one point is invisible.
            ax.plot([x[0] * 0.98, x[0]], [y[0]] * 2, c=curve.color, lw=4)
    if tolerance > _MIN_AXIS_VALUE:
        ax.axhline(tolerance, color=COLORS["muted"], lw=1, ls=":", label="tolerance")
    ax.set_yscale("log")
    ax.set_ylim(10.0**-decade_count / 2, 3)
    ax.set_xlim(0, max(int(curve.update_counts.max(initial=1)) for curve in curves))
    powers = range(0, decade_count + 1, math.ceil(decade_count / 4))
    ax.set_yticks([10.0**-p for p in powers], [f"1e-{p}" if p else "1" for p in powers])
    ax.yaxis.set_minor_locator(NullLocator())
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    ax.set_xlabel(x_label, color=COLORS["muted"], labelpad=2)
    ax.tick_params(colors=COLORS["muted"], length=0)
    ax.grid(color=COLORS["track"], lw=1)
    ax.set_axisbelow(True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(COLORS["line"])
    legend = ax.legend(
        loc="upper left", bbox_to_anchor=(1, 1.05), frameon=False, labelcolor=COLORS["ink"]
    )
    for text in legend.get_texts():
        text.set_parse_math(False)


def render_curves_svg(
    curves: Sequence[Curve],
    tolerance: float,
    x_label: str,
    size: tuple[int, int],
    legend_width: int,
    cursor: bool = True,
) -> str:
    """Return the plot as SVG. The `data-pitch` of its `.tg-cursor` is in points per update."""
    width, height = size
    left, bottom, top = 44, 32, 5
    axes_width = width - left - legend_width
    figure = NotebookFigure(figsize=(width / 72, height / 72))
    ax = figure.add_axes(
        (left / width, bottom / height, axes_width / width, 1 - (bottom + top) / height)
    )
    plot_curves(ax, curves, tolerance, x_label)
    ax.axvline(0, color=COLORS["ink"], lw=1.2, gid="cursor", visible=cursor)
    attributes = {"class": "tg-cursor", "data-pitch": axes_width / ax.get_xlim()[1]}
    return render_themed_svg(figure, {"cursor": (attributes,)}, role="img")
