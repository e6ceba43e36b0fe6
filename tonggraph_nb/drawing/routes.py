"""Edge routing: quadratic Bézier curves that bend where a straight line would cross a node.

A curve is an array of shape (3, 2), with the start, control and end points P0, P1 and P2::

    B(t) = (1 - t)² P0 + 2 t (1 - t) P1 + t² P2
"""

import numpy as np
from matplotlib.path import Path

from tonggraph_nb.model.records import Floats

# The candidate offsets of the control point from the chord, as fractions of the chord's length.
_BEND_FRACTIONS = np.array([0, 0.12, -0.12, 0.25, -0.25, 0.4, -0.4, 0.6, -0.6])
# The values of t at which a candidate curve is tested for overlap with a node.
_SAMPLE_PARAMETERS = np.linspace(0, 1, 33)[1:-1, None]
_ENDPOINT_GAP = 2.5  # between the end of a curve and its node
_ARROWHEAD_LENGTH = 5.5


def route_edge(source: int, target: int, centers: Floats, sizes: Floats) -> Floats:
    """Return a curve between the outlines of two nodes that avoids the others if it can."""
    start, end = centers[source], centers[target]
    chord, midpoint = end - start, (start + end) / 2
    search_extent = np.abs(chord) / 2 + 0.3 * np.abs(chord[::-1])
    is_obstacle = (np.abs(centers - midpoint) < search_extent + sizes).all(axis=1)
    is_obstacle[[source, target]] = False
    control = midpoint
    if is_obstacle.any():
        candidates = midpoint + _BEND_FRACTIONS[:, None] * (-chord[1], chord[0])
        t = _SAMPLE_PARAMETERS
        samples = (1 - t) ** 2 * start + 2 * t * (1 - t) * candidates[:, None] + t**2 * end
        distances = np.abs(samples[:, :, None] - centers[is_obstacle])
        overlaps = (distances < sizes[is_obstacle] / 2 + 6).all(axis=3)
        costs = overlaps.any(axis=1).sum(axis=1) + 2 * np.abs(_BEND_FRACTIONS)
        control = candidates[costs.argmin()]
    start = _find_outline_point(start, sizes[source], control)
    end = _find_outline_point(end, sizes[target], control)
    is_straight = np.array_equal(control, midpoint)
    return np.array([start, (start + end) / 2 if is_straight else control, end])


def compute_midpoint(curve: Floats) -> Floats:
    """Return B(1/2)."""
    return (curve[0] + 2 * curve[1] + curve[2]) / 4


def build_arrow_path(
    curve: Floats, offset: float = 0.0, head_length: float = _ARROWHEAD_LENGTH
) -> Path:
    """Return an arrow along `curve`, displaced by `offset` to the right of its direction."""
    start_tangent = _normalize_vector(curve[1] - curve[0])
    end_tangent = _normalize_vector(curve[2] - curve[1])
    middle_tangent = _normalize_vector(start_tangent + end_tangent)
    normals = np.array([start_tangent, middle_tangent, end_tangent])[:, ::-1] * (-1, 1)
    shaft = curve + offset * normals
    tip = shaft[2]
    base, half_width = tip - head_length * end_tangent, 0.5 * head_length * normals[2]
    codes = [Path.MOVETO, Path.CURVE3, Path.CURVE3, Path.MOVETO, Path.LINETO, Path.LINETO]
    return Path(np.array([*shaft, base + half_width, tip, base - half_width]), codes)


def _find_outline_point(center: Floats, size: Floats, target: Floats) -> Floats:
    """Return where the ray from `center` to `target` leaves a node and the gap around it."""
    direction = _normalize_vector(target - center)
    distance = ((size / 2 + _ENDPOINT_GAP) / np.maximum(np.abs(direction), 1e-9)).min()
    return center + direction * distance


def _normalize_vector(vector: Floats) -> Floats:
    return vector / max(np.hypot(*vector), 1e-9)
