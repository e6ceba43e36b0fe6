"""The data that Python and the browser's player exchange, and the functions that build it.

`static/payloads.js` declares the same types. Nodes, bars and arrows have their `Diagram` indices.
"""

import math
from bisect import bisect_right
from collections.abc import Mapping
from itertools import count
from typing import Literal, NotRequired, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from tonggraph_nb.drawing import style
from tonggraph_nb.drawing.diagram import Diagram
from tonggraph_nb.drawing.frames import DeltaArray, FrameSequence
from tonggraph_nb.drawing.scene import Scene
from tonggraph_nb.inference.method import NO_EDGE, InferenceResult, TracedResult
from tonggraph_nb.model.ragged import compute_offsets
from tonggraph_nb.model.records import Evidence, Floats, VariableId
from tonggraph_nb.model.snapshot import Snapshot

_serial_numbers = count()
_EXACT_DESCRIPTION = "Exact posteriors"
# The smallest change of a probability at each level of marking. The first is a caption's precision.
_CHANGE_THRESHOLDS = (0.001, 0.01, 0.1)


class StylesPayload(TypedDict):
    """The lookup tables for the style codes in a `FramesPayload`."""

    colors: list[str]
    """Arrow colour by residual level."""
    widths: list[float]
    """Arrow width by residual level."""
    captions: list[str]
    """Probability text by caption code."""


class ScenePayload(TypedDict, total=False):
    """The SVG of a scene, and how the player presents it."""

    svg: str
    origin: list[float]
    """The layout coordinates of the SVG's top left corner."""
    serial: int
    """Echoed in each event, so that events about a replaced scene can be dropped."""
    fit_key: str
    """The player resets its zoom and pan when this changes."""
    placeholder: str
    """The text to show when `svg` is empty."""
    is_static: bool
    """Whether there are no frames, and Python redraws the scene for each step."""


class DeltaPayload(TypedDict):
    """A `DeltaArray` as little-endian buffers."""

    offsets: bytes
    """int32, one for each frame and one more."""
    indices: bytes
    """int32, one for each change."""
    values: bytes
    """float64, one for each change."""
    style_codes: bytes
    """uint16 indices into a list of `StylesPayload`: one for each change, or none."""


class FramesPayload(TypedDict):
    """A `FrameSequence`, with its style codes and labels."""

    serial: int
    converged: bool
    update_counts: list[int]
    """By frame: the number of updates so far."""
    step_counts: list[int]
    """By frame: the number that the counter shows."""
    counter_suffix: str
    update_indices: list[int]
    """By frame: the index in `updates` of the latest update."""
    updates: list[tuple[int, str]]
    """The distinct updates, each as its arrow index (-1 for none) and its label."""
    residuals: DeltaPayload
    """One element for each arrow."""
    beliefs: DeltaPayload
    """One element for each bar."""
    messages: DeltaPayload
    """The concatenated message vectors of the arrows."""
    message_offsets: list[int]
    """By arrow: where its vector starts in `messages`. The last element is the total length."""
    legend: list[tuple[str, int]]
    """Labels, each with its residual level."""


class ChangesPayload(TypedDict):
    """How the marginals differ from those of a baseline."""

    title: str
    level_labels: list[str]
    """The legend's text for each level from 1."""
    levels: list[int]
    """By variable node: the level of its largest change, or 0 for no mark."""
    descriptions: list[str]
    """By bar: a line for its tooltip, which is empty if there is no earlier value."""


class BarsPayload(TypedDict):
    """What the bars show, and the exact probabilities."""

    exact_marginals: NotRequired[list[float | None]]
    """By bar: the exact probability to mark, or None."""
    exact_captions: NotRequired[list[int]]
    """By bar: its caption code. If present, the bars show `exact_marginals` in every frame."""
    descriptions: tuple[str, str]
    """What the bars show: before the last frame, and in it."""


class ClassesPayload(TypedDict):
    """For each CSS class, the indices of the nodes, bars and arrows that have it."""

    nodes: dict[str, list[int]]
    bars: dict[str, list[int]]
    arrows: dict[str, list[int]]
    values: NotRequired[BarsPayload]
    changes: NotRequired[ChangesPayload]


class DownloadMessage(TypedDict):
    """A file for the browser to save or, with `copy`, to put on the clipboard."""

    name: str
    content: str
    """The file's bytes in base64."""
    copy: bool


class _Event(TypedDict):
    serial: NotRequired[int]
    """The `serial` of the scene that the browser was showing."""


class ObserveEvent(_Event):
    """The bar in `row` of a variable's node was activated."""

    type: Literal["observe"]
    node: int
    row: int


class SelectEvent(_Event):
    """A node was activated."""

    type: Literal["select"]
    node: int


class ArrowEvent(_Event):
    """An arrow was activated."""

    type: Literal["arrow"]
    arrow: int


class MoveEvent(_Event):
    """A node was dragged by `offset`, which is (x, y) in points."""

    type: Literal["move"]
    node: int
    offset: list[float]


class StepEvent(_Event):
    """The next (`delta` is 1) or previous (-1) step of a static scene was requested."""

    type: Literal["step"]
    delta: int


class PlayheadEvent(_Event):
    """The player moved to a frame."""

    type: Literal["playhead"]
    frames_serial: int
    frame_index: int


class LifecycleEvent(_Event):
    """A view was attached to the page, or removed from it."""

    type: Literal["painted", "removed"]


type PlayerEvent = (
    ObserveEvent | SelectEvent | ArrowEvent | MoveEvent | StepEvent | PlayheadEvent | LifecycleEvent
)

PLAYER_STYLES = StylesPayload(
    colors=style.LEVEL_COLORS, widths=style.LEVEL_WIDTHS, captions=style.CAPTIONS
)


def describe_beliefs(run: InferenceResult, is_final: bool = True) -> str:
    """Return a caption that says whether the final or intermediate beliefs are posteriors."""
    if run.has_max_marginals:
        kind = "Max-marginals" if is_final and run.is_exact else "Approximate max-marginals"
        return f"{kind}, not posteriors"
    if not is_final:
        return "Approximate beliefs: the run has not finished"
    return _EXACT_DESCRIPTION if run.is_exact else f"Approximate beliefs: {run.exactness_reason}"


def serialize_scene(scene: Scene) -> ScenePayload:
    return {
        "svg": scene.canvas.render_svg() if scene.diagram.variables else "",
        "origin": scene.canvas.lower_corner.tolist(),
    }


def compute_css_classes(
    diagram: Diagram, evidence: Mapping[VariableId, Evidence], run: InferenceResult | None
) -> ClassesPayload:
    """Return the classes for `evidence` and, given `run`, for its active subgraph."""
    ids = [variable.id for variable in diagram.variables]
    soft_ids = {key for key in ids if key in evidence and evidence[key].state is None}
    nodes = {"tg-soft": _find_indices([key in soft_ids for key in ids])}
    arrows = {}
    if run is not None:
        model, boundary_ids = run.problem.model, set(run.problem.boundary)
        is_active_factor = np.isin([factor.id for factor in diagram.factors], model.factor_ids)
        nodes["tg-inactive"] = _find_indices(
            [*(key not in model for key in ids), *~is_active_factor]
        )
        nodes["tg-boundary"] = _find_indices([key in boundary_ids for key in ids])
        arrows["tg-inactive"] = _find_indices(diagram.map_arrows_to_messages(model) == NO_EDGE)
    bars = {"tg-observed": _find_indices(diagram.find_observed_bars(evidence))}
    return {"nodes": nodes, "bars": bars, "arrows": arrows}


def serialize_bars(
    diagram: Diagram, run: InferenceResult, exact_marginals: Floats | None, show_exact: bool = False
) -> BarsPayload:
    """Return what the bars show: the beliefs or, with `show_exact`, any `exact_marginals`."""
    descriptions = describe_beliefs(run, is_final=False), describe_beliefs(run)
    if exact_marginals is None:
        return {"descriptions": descriptions}
    values = _gather_bar_values(diagram, run.problem.model, exact_marginals)
    payload: BarsPayload = {
        "descriptions": descriptions,
        "exact_marginals": [None if math.isnan(value) else value for value in values.tolist()],
    }
    if show_exact:
        payload["descriptions"] = _EXACT_DESCRIPTION, _EXACT_DESCRIPTION
        payload["exact_captions"] = style.encode_captions(np.nan_to_num(values)).tolist()
    return payload


def serialize_changes(
    diagram: Diagram,
    changes_by_id: Mapping[VariableId, tuple[Floats, Floats]],
    kind: str,
    is_pinned: bool,
) -> ChangesPayload:
    """`changes_by_id` has a variable's earlier values and their changes, by state, or NaN.

    `kind` names the values, such as "posterior".
    """
    levels: list[int] = []
    descriptions: list[str] = []
    prefix = f"pinned {kind}" if is_pinned else f"{kind} before"
    for variable in diagram.variables:
        missing = np.full(len(variable.states), np.nan)
        before, changes = (a.tolist() for a in changes_by_id.get(variable.id, (missing, missing)))
        magnitude = max((abs(change) for change in changes if not math.isnan(change)), default=0)
        levels.append(bisect_right(_CHANGE_THRESHOLDS, magnitude))
        descriptions += (
            "" if math.isnan(value) else f"{prefix} {value:.4g}, change {change:+z.4f}"
            for value, change, _ in zip(before, changes, variable.bar_labels, strict=False)
        )
    return {
        "title": f"{kind} change",
        "level_labels": [f"≥{threshold:g}" for threshold in _CHANGE_THRESHOLDS],
        "levels": levels,
        "descriptions": descriptions,
    }


def serialize_frames(frames: FrameSequence, run: TracedResult, diagram: Diagram) -> FramesPayload:
    """Return `frames` with every style code and label, so that the browser computes none."""
    trace, scale = run.trace, style.ResidualScale(run.tolerance)
    edge_by_arrow = diagram.map_arrows_to_messages(run.problem.model).tolist()
    arrow_by_edge = {edge: arrow for arrow, edge in enumerate(edge_by_arrow)}
    updated_edges, update_indices = np.unique(frames.updated_edges, return_inverse=True)
    return {
        "serial": next(_serial_numbers),
        "converged": run.converged,
        "update_counts": frames.update_counts.tolist(),
        "step_counts": frames.step_counts.tolist(),
        "counter_suffix": "" if trace.steps_are_updates else f" {trace.step_unit}s",
        "update_indices": update_indices.tolist(),
        "updates": [
            (-1, "")
            if edge == NO_EDGE
            else (arrow_by_edge.get(edge, -1), trace.get_edge_label(edge))
            for edge in updated_edges.tolist()
        ],
        "residuals": _pack_deltas(frames.residuals, scale.compute_levels(frames.residuals.values)),
        "beliefs": _pack_deltas(frames.beliefs, style.encode_captions(frames.beliefs.values)),
        "messages": _pack_deltas(frames.messages),
        "message_offsets": compute_offsets(diagram.message_sizes).tolist(),
        "legend": scale.build_legend(),
    }


def _gather_bar_values(diagram: Diagram, model: Snapshot, flat_marginals: Floats) -> Floats:
    """By bar: its marginal, or NaN for a variable that `model` lacks."""
    indices = diagram.map_bars_to_states(model)
    values = np.full(len(indices), np.nan)
    values[indices >= 0] = flat_marginals[indices[indices >= 0]]
    return values


def _find_indices(mask: ArrayLike) -> list[int]:
    return np.flatnonzero(mask).tolist()


def _pack_deltas(deltas: DeltaArray, style_codes: ArrayLike = ()) -> DeltaPayload:
    return {
        "offsets": deltas.offsets.astype("<i4").tobytes(),
        "indices": deltas.indices.astype("<i4").tobytes(),
        "values": deltas.values.astype("<f8").tobytes(),
        "style_codes": np.asarray(style_codes, dtype="<u2").tobytes(),
    }
