"""Figures and animations of models and results, for slides and static pages."""

from dataclasses import dataclass, replace
from typing import TypeIs

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from pandas import DataFrame

from tonggraph_nb.diagnose import Independence
from tonggraph_nb.drawing.curves import plot_race
from tonggraph_nb.drawing.diagnostics import find_walk_arrows, plot_frame
from tonggraph_nb.drawing.diagram import build_diagram
from tonggraph_nb.drawing.elimination import draw_elimination, draw_junction_tree
from tonggraph_nb.drawing.frames import record_frames
from tonggraph_nb.drawing.layout import compute_layout
from tonggraph_nb.drawing.playback import describe_beliefs
from tonggraph_nb.drawing.scene import CAPTION_FONT_SIZE, PICTURE_KINDS, Scene
from tonggraph_nb.drawing.style import ResidualScale
from tonggraph_nb.drawing.text import truncate_text
from tonggraph_nb.errors import ImpossibleEvidenceError, ModelError, suggest_choices
from tonggraph_nb.graph import Graph
from tonggraph_nb.inference.comparison import compute_affordable_marginals
from tonggraph_nb.inference.elimination.plan import EliminationPlan
from tonggraph_nb.inference.exact import JunctionTree
from tonggraph_nb.inference.method import NO_EDGE, TracedResult
from tonggraph_nb.inference.race import Race
from tonggraph_nb.model.problem import InferenceProblem, build_problem
from tonggraph_nb.model.records import Floats, VariableKey
from tonggraph_nb.model.values import validate_count

type Drawable = (
    Graph | TracedResult | Race | EliminationPlan | JunctionTree | Independence | DataFrame
)

# An animation's resolution is reduced so that its longer side has at most this many inches at
# 100 dpi, which bounds the size of its frames.
_MAX_ANIMATION_INCHES = 12


@dataclass(frozen=True)
class SceneOptions:
    """The arguments of `draw` that apply to every drawing of a factor graph."""

    ax: Axes | None = None
    picture: str = PICTURE_KINDS[0]
    loops: bool = False
    around: VariableKey | None = None

    def build_scene(self, problem: InferenceProblem, footer_line_count: int = 0) -> Scene:
        """Draw the problem's model. The default for `around` is the first query variable."""
        if self.picture not in PICTURE_KINDS:
            suggestion = suggest_choices(str(self.picture), PICTURE_KINDS)
            raise ModelError(f"There is no picture {self.picture!r}. {suggestion}")
        model = problem.model
        if self.around is None:
            center_id = next(iter(model.variable_ids[problem.query[:1]].tolist()), None)
        else:
            center_id = model.find_id(self.around)
        diagram = build_diagram(model, center_id)
        return Scene(
            diagram,
            compute_layout(diagram, problem.positions),
            self.ax,
            self.picture,
            loops=self.loops,
            footer_line_count=footer_line_count,
        )


def draw(
    graph_or_run: Drawable,
    at: int | None = None,
    ax: Axes | None = None,
    *,
    picture: str = PICTURE_KINDS[0],
    loops: bool = False,
    around: VariableKey | None = None,
) -> Figure:
    """Draw a graph, or the result of an inference or diagnostic call.

    Parameters
    ----------
    graph_or_run : Graph, Run, Race, EliminationPlan, JunctionTree, Independence or DataFrame
        Its type selects the drawing:

        - A graph shows its exact posteriors. The bars are empty if the evidence is impossible,
          or if exact inference is too expensive.
        - A run shows its beliefs and residuals, with a caption that says if they are exact.
        - A race shows the convergence curve of each run.
        - An elimination plan shows the interaction graph, with its fill edges.
        - A junction tree shows its cliques and separators.
        - A result of `independence` shows its active path.
        - A result of `sensitivity` or `evidence_impact`, or a selection of its rows, shows bars.
    at : int, optional
        The iteration of a run, or the step of an elimination plan. The default is the last.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. The default is a new figure, which pyplot does not manage.
    picture : {"factor graph", "network"}
        Whether to draw each CPD as a factor with its messages, or as arcs from the parents.
    loops : bool
        Whether to highlight the edges that lie on a cycle.
    around : str or int, optional
        The variable whose neighbourhood is drawn, if the model has more than 320 variables and
        factors. The default is the first query variable.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or the one that contains `ax`.

    Raises
    ------
    ModelError
        If `graph_or_run` cannot be drawn, `at` is out of range or is given with a graph, or
        `picture` or `around` is unknown.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> run = tg.examples.load("sprinkler").belief_propagation()
    >>> figure = tg.draw(run, at=2)
    >>> figure.axes[0].texts[-1].get_text()
    'Approximate beliefs: the run has not finished'
    """
    options = SceneOptions(ax, picture, loops, around)
    match graph_or_run:
        case Graph() as graph:
            if at is not None:
                raise ModelError(
                    f"Only a run has iterations, but at={at!r} was given with a Graph. "
                    "Draw graph.belief_propagation() instead."
                )
            return _draw_posteriors(build_problem(graph.model), options)
        case DataFrame() as frame:
            return plot_frame(frame, ax).figure
        case Independence() as independence:
            return _draw_active_path(independence, options)
        case Race() as race:
            return plot_race(race, ax)
        case JunctionTree() as tree:
            return draw_junction_tree(tree, ax).figure
        case EliminationPlan() as plan:
            return draw_elimination(plan, len(plan.order) if at is None else at, ax).figure
        case run if _is_traced_result(run):
            return _draw_iteration(run, run.trace.validate_iteration(at), options)
    raise ModelError(
        "draw() takes a Graph, Run, Race, EliminationPlan, JunctionTree, Independence or "
        f"diagnostic DataFrame; got {type(graph_or_run).__name__}."
    )


def animate(
    run: TracedResult, *, fps: float = 3, most_frames: int = 120, around: VariableKey | None = None
) -> FuncAnimation:
    """Animate the beliefs and residuals of a run.

    Parameters
    ----------
    run : Run
        The result of `Graph.belief_propagation`.
    fps : float
        Frames per second.
    most_frames : int
        The maximum number of frames, at least 2. A longer run is subsampled evenly.
    around : str or int, optional
        The variable whose neighbourhood is drawn if the model is large, as in `draw`.

    Returns
    -------
    matplotlib.animation.FuncAnimation
        Its `save("run.gif", writer="pillow")` writes a GIF.

    Raises
    ------
    ModelError
        If `run` is not a run, `most_frames` is less than 2, or `around` is unknown.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> run = tg.examples.load("sprinkler").belief_propagation()
    >>> html = tg.animate(run, most_frames=2).to_jshtml()
    """
    renderer = _RunRenderer(validate_run(run), SceneOptions(around=around))
    frames = record_frames(run, renderer.scene.diagram)
    last_index, unit = len(frames.step_counts) - 1, run.trace.step_unit.capitalize()
    frame_count = min(last_index + 1, validate_count(most_frames, "most_frames", 2))

    def show_frame(index: int) -> list[Artist]:
        renderer.show_state(
            frames.beliefs.compute_values(index, len(renderer.state_by_bar)),
            frames.residuals.compute_values(index, len(renderer.edge_by_arrow)),
            f"{unit} {frames.step_counts[index]:,} of {frames.step_counts[-1]:,}",
            frames.updated_edges[index],
            is_final=index == last_index,
        )
        return []

    figure = renderer.scene.canvas.figure
    figure.set_dpi(100 * min(1, _MAX_ANIMATION_INCHES / max(figure.get_size_inches())))
    indices = np.linspace(0, last_index, frame_count).round().astype(int).tolist()
    return FuncAnimation(figure, show_frame, frames=indices, interval=1000 / fps)


def validate_run(run: object) -> TracedResult:
    """Return `run`, or raise `ModelError` if it has no trace to play back."""
    if not _is_traced_result(run):
        raise ModelError(f"run must be a result of belief_propagation(); got {type(run).__name__}.")
    return run


def _is_traced_result(value: object) -> TypeIs[TracedResult]:
    return hasattr(value, "flat_marginals") and getattr(value, "trace", None) is not None


def _draw_evidence(
    problem: InferenceProblem, options: SceneOptions, footer_line_count: int = 0
) -> Scene:
    """Draw a scene in which only the observed states have bars."""
    scene = options.build_scene(problem, footer_line_count)
    is_observed = scene.diagram.find_observed_bars(problem.evidence)
    scene.show_state(np.where(is_observed, 1, np.nan), is_observed)
    return scene


def _draw_active_path(independence: Independence, options: SceneOptions) -> Figure:
    if options.around is None:
        options = replace(options, around=independence.endpoint_ids[0])
    problem, unspecified_ids = independence.problem, independence.unspecified_ids
    evidence = {id: item for id, item in problem.evidence.items() if id not in unspecified_ids}
    scene = _draw_evidence(replace(problem, evidence=evidence), options)
    scene.shade_variables(unspecified_ids)
    arrows = find_walk_arrows(scene.diagram, independence.walk)
    scene.highlight_path(set(arrows), independence.endpoint_ids)
    return scene.canvas.figure


def _draw_posteriors(problem: InferenceProblem, options: SceneOptions) -> Figure:
    scene = _draw_evidence(problem, options, footer_line_count=1)
    diagram, model = scene.diagram, problem.model
    query = model.variable_ids.searchsorted([variable.id for variable in diagram.variables])
    try:
        marginals = compute_affordable_marginals(replace(problem, query=query))
    except ImpossibleEvidenceError:
        caption = "No posteriors: the evidence is impossible"
    else:
        if marginals is None:
            caption = "Exact inference is too expensive: draw a run for approximate beliefs"
        else:
            caption = "Exact posteriors"
            is_observed = diagram.find_observed_bars(problem.evidence)
            scene.show_state(marginals[diagram.map_bars_to_states(model)], is_observed)
    scene.draw_caption(0, caption)
    return scene.canvas.figure


def _draw_iteration(run: TracedResult, iteration: int, options: SceneOptions) -> Figure:
    renderer, trace = _RunRenderer(run, options), run.trace
    state, is_final = trace.compute_state(iteration), iteration == len(trace)
    renderer.show_state(
        state.beliefs[renderer.state_by_bar],
        state.residuals[renderer.edge_by_arrow],
        f"Iteration {iteration:,} of {len(trace):,}",
        NO_EDGE if is_final else trace.get_iteration_edge(iteration),
        is_final=is_final,
    )
    return renderer.scene.canvas.figure


class _RunRenderer:
    """A scene for the states of one run. Its footer has the exactness, the step and the legend."""

    def __init__(self, run: TracedResult, options: SceneOptions) -> None:
        self._run, self._scale = run, ResidualScale(run.tolerance)
        self.scene = scene = options.build_scene(run.problem, footer_line_count=3)
        self.state_by_bar = scene.diagram.map_bars_to_states(run.problem.model)
        self.edge_by_arrow = scene.diagram.map_arrows_to_messages(run.problem.model)
        self._arrow_by_edge = {edge: arrow for arrow, edge in enumerate(self.edge_by_arrow)}
        self._is_observed = scene.diagram.find_observed_bars(run.problem.evidence)
        scene.draw_legend(self._scale)
        self._step_caption = scene.draw_caption(1)
        self._exactness_caption = scene.draw_caption(2)

    def show_state(
        self, beliefs: Floats, residuals: Floats, caption: str, updated_edge: int, *, is_final: bool
    ) -> None:
        """Show `beliefs` by bar and `residuals` by arrow, and highlight `updated_edge`."""
        levels = self._scale.compute_levels(residuals)
        updated_arrow = self._arrow_by_edge.get(updated_edge, NO_EDGE)
        self.scene.show_state(beliefs, self._is_observed, levels, updated_arrow)
        if updated_edge != NO_EDGE:
            caption += f": {self._run.trace.get_edge_label(updated_edge)}"
        width = self.scene.canvas.upper_corner[0] - self.scene.canvas.lower_corner[0]
        self._step_caption.set_text(truncate_text(caption, CAPTION_FONT_SIZE, width))
        self._exactness_caption.set_text(describe_beliefs(self._run, is_final))
