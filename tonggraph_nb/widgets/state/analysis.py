"""What the workbench computes after each edit: the run, its frames and the exact marginals."""

from dataclasses import dataclass, replace
from functools import partial

import pandas as pd

from tonggraph_nb.drawing.diagram import Diagram
from tonggraph_nb.drawing.frames import MAX_REPLAYED_UPDATES, record_frames
from tonggraph_nb.drawing.playback import FramesPayload, serialize_frames
from tonggraph_nb.errors import ModelTooLargeError
from tonggraph_nb.inference.comparison import (
    compute_affordable_marginals,
    compute_exact_marginals,
    is_exact_fast,
)
from tonggraph_nb.inference.feasibility.conflict import attach_conflict_on_error
from tonggraph_nb.inference.propagation import Run, Settings, run_belief_propagation
from tonggraph_nb.model.frames import build_posterior_frame
from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.records import Floats, Ints
from tonggraph_nb.widgets.state.assignments import Assignments, compare_assignments
from tonggraph_nb.widgets.state.tasks import TaskReporter

# At the default tolerance, belief propagation stops within about this of its fixed point.
NEGLIGIBLE_ERROR = 1e-5


@dataclass(frozen=True, eq=False)
class AnalysisRequest:
    """The immutable input of `compute_analysis`."""

    problem: InferenceProblem
    """Restricted to the query and the radius."""
    full_problem: InferenceProblem
    """The same evidence, on the entire model."""
    settings: Settings
    manual_mode: bool
    """Whether only `settings.first` are sent."""
    diagram: Diagram
    force_exact: bool

    def get_untruncated_problem(self) -> InferenceProblem:
        """The same query, on a model that includes what the radius excludes."""
        if not self.problem.truncated:
            return self.problem
        query_ids = self.problem.model.variable_ids[self.problem.query]
        query = self.full_problem.model.variable_ids.searchsorted(query_ids)
        return replace(self.full_problem, query=query)


@dataclass(frozen=True, eq=False)
class Analysis:
    request: AnalysisRequest
    run: Run
    frames: FramesPayload
    exact_marginals: Floats | None
    """In the layout of `run.flat_marginals`."""
    exact_error: str = ""
    """Why exact inference failed, if it did."""
    assignments: Assignments | None = None
    """Only for a max-product run."""

    @property
    def known_posteriors(self) -> Floats | None:
        """The exact posteriors, from exact inference or from a run that is exact."""
        if self.exact_marginals is None and self.run.is_exact and not self.run.has_max_marginals:
            return self.run.flat_marginals
        return self.exact_marginals

    @property
    def is_replayed(self) -> bool:
        """Whether the run is short enough to have frames for its intermediate states."""
        return self.run.update_count <= MAX_REPLAYED_UPDATES

    @property
    def is_exact_deferred(self) -> bool:
        """Whether exact inference was skipped as slow, and can be requested."""
        is_missing = self.exact_marginals is None and not self.exact_error
        return is_missing and not self.run.has_max_marginals

    @property
    def summary(self) -> str:
        run = self.run
        if self.exact_marginals is None or run.is_exact:
            return run.summary
        error = self.build_comparison(run.problem.query)["error"].abs().max()
        verdict = f"off by up to {error:.2g}" if error > NEGLIGIBLE_ERROR else "no error here"
        return f"{run.summary} · {verdict}"

    def compute_posteriors(self) -> pd.DataFrame:
        """The query variables' exact posteriors if affordable, else their sum-product beliefs."""
        request, run = self.request, self.run
        problem, marginals, is_exact = run.problem, self.exact_marginals, True
        with attach_conflict_on_error(lambda: request.full_problem):
            if marginals is None:
                problem = request.get_untruncated_problem()
                marginals = compute_affordable_marginals(problem)
            if marginals is None:
                if request.manual_mode or run.has_max_marginals:
                    run = run_belief_propagation(run.problem, replace(request.settings, mode="sum"))
                problem, marginals, is_exact = run.problem, run.flat_marginals, run.is_exact
        frame = build_posterior_frame(problem.model, marginals, problem.query)
        frame.attrs = {"evidence": request.full_problem.get_named_evidence(), "is_exact": is_exact}
        return frame

    def build_comparison(self, variable_indices: Ints) -> pd.DataFrame:
        """The beliefs as `probability`, with `exact` and `error` if there are exact marginals."""
        model = self.run.problem.model
        frame = build_posterior_frame(model, self.run.flat_marginals, variable_indices)
        if self.exact_marginals is not None:
            exact_frame = build_posterior_frame(model, self.exact_marginals, variable_indices)
            frame["exact"] = exact_frame.to_numpy()
            frame["error"] = frame["probability"] - frame["exact"]
        return frame


def compute_analysis(request: AnalysisRequest, reporter: TaskReporter) -> Analysis:
    """Run belief propagation, then exact inference if it is fast or forced, on a worker."""
    report, full_problem = reporter.report_progress, request.full_problem
    attach_conflict = partial(
        attach_conflict_on_error, lambda: full_problem, lambda _: report("explaining")
    )
    settings = replace(request.settings, max_iters=0) if request.manual_mode else request.settings
    with attach_conflict():
        run = run_belief_propagation(request.problem, settings, lambda step: report(step.detail))
    exact_marginals, exact_error = None, ""
    if not run.has_max_marginals and (request.force_exact or is_exact_fast(full_problem)):
        try:
            with attach_conflict():
                exact_marginals = compute_exact_marginals(
                    run.problem.model,
                    full_problem,
                    lambda step: report(f"exact, {step.fraction:.0%}"),
                )
        except ModelTooLargeError as error:
            exact_error = str(error)
    assignments = None
    if run.has_max_marginals:
        assignments = compare_assignments(run, lambda _: report("most probable assignment"))
    frames = record_frames(run, request.diagram, lambda: report("recording the trace"))
    payload = serialize_frames(frames, run, request.diagram)
    return Analysis(request, run, payload, exact_marginals, exact_error, assignments)
