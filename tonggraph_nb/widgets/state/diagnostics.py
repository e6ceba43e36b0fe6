"""The Check tab's topics. Each runs a diagnostic on a worker and formats it as a `Report`."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import pandas as pd

from tonggraph_nb.diagnose import approximation, impact
from tonggraph_nb.diagnose.checks import collect_findings
from tonggraph_nb.diagnose.d_separation import check_d_separation
from tonggraph_nb.diagnose.sensitivity_function import SensitivityFunction
from tonggraph_nb.drawing.diagnostics import plot_frame, select_largest_swings
from tonggraph_nb.errors import Conflict, ModelError
from tonggraph_nb.inference.comparison import compute_exact_marginals
from tonggraph_nb.inference.feasibility.conflict import search_conflict
from tonggraph_nb.inference.propagation import Settings
from tonggraph_nb.inference.propagation.outcome import pluralize
from tonggraph_nb.inference.runtime.progress import Progress
from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.records import FactorId
from tonggraph_nb.model.transforms import format_observation
from tonggraph_nb.widgets.state.analysis import NEGLIGIBLE_ERROR
from tonggraph_nb.widgets.state.commands import ApplySuggestedChange, RemoveEvidence
from tonggraph_nb.widgets.state.reports import (
    MAX_REPORT_ITEMS,
    CellLocation,
    DiagnosticRequest,
    ItemAction,
    Report,
    ReportItem,
)

type _Row = dict[Any, Any]
"""A DataFrame's row, by column name."""

# This many bars fit under the picture.
_MAX_PLOT_BARS = 8
# This many names fit in an item's two lines.
_MAX_LOOP_NAMES = 12
_NO_EVIDENCE = Report("Nothing is observed. Click a state's bar in the picture.")


def report_findings(request: DiagnosticRequest, progress: Progress) -> Report:
    findings = collect_findings(request.full_problem, progress)
    items = tuple(
        ReportItem(
            f"{finding.severity.capitalize()}: {finding.kind}",
            f"{finding.message} {finding.fix}",
            finding.variables,
            finding.severity,
            None
            if finding.row is None
            else CellLocation(
                finding.factor, finding.variables[0], finding.row, finding.column or 0
            ),
        )
        for finding in findings
    )
    if fault_count := sum(finding.severity != "info" for finding in findings):
        summary = f"{pluralize(fault_count, 'thing')} to look at. Choose one to see where it is."
        return Report(summary, items)
    return Report("Nothing is wrong.", items, "good")


def report_surprisal(request: DiagnosticRequest, progress: Progress) -> Report:
    problem = request.full_problem
    if conflict := search_conflict(problem, progress=progress):
        return _report_conflict(problem, conflict)
    if not problem.evidence:
        return _NO_EVIDENCE
    items = tuple(
        ReportItem(
            row["observation"],
            f"{row['probability']:.3g} given the rest, which point to {row['expected']}",
            (name,),
            action=_build_retraction(problem, name),
        )
        for name, row in _iterate_rows(impact.compute_surprisal(problem, progress))
    )
    return Report("The evidence is possible. The most surprising comes first.", items)


def _report_conflict(problem: InferenceProblem, conflict: Conflict) -> Report:
    model, names = problem.model, tuple(conflict.evidence)
    zeros = [
        ReportItem(row["entry"], "is 0", names, "error", _locate_cell(row))
        for _, row in _iterate_rows(conflict.cells)
    ]
    observations = [
        ReportItem(
            format_observation(model, problem.evidence[model.find_id(name)]),
            "is part of the conflict",
            (name,),
            "error",
            action=_build_retraction(problem, name),
        )
        for name in names[:MAX_REPORT_ITEMS]
    ]
    summary = "These cannot all be so. Retract an observation, or change a zero."
    return Report(summary, (*observations, *zeros), default_highlight=ReportItem("", "", names))


def report_evidence_impact(request: DiagnosticRequest, progress: Progress) -> Report:
    frame = impact.compute_evidence_impact(request.full_problem, request.target_id, progress)
    if frame.empty:
        return _NO_EVIDENCE
    state_rows = frame.xs(request.state, level="state", drop_level=False)
    assert isinstance(state_rows, pd.DataFrame)
    state_rows = state_rows.sort_values("shift", key=abs, ascending=False, kind="stable")
    items = tuple(
        ReportItem(
            row["observation"],
            f"moved it by {row['shift']:+.3g}, from {row['without']:.3g}",
            (index[0],),
        )
        for index, row in _iterate_rows(state_rows)
    )
    summary = f"With all the evidence it is {state_rows['with_all'].iloc[0]:.3g}."
    return Report(summary, items, plot_svg=_render_plot(state_rows))


def report_information_gain(request: DiagnosticRequest, progress: Progress) -> Report:
    frame = impact.compute_information_gain(request.full_problem, request.target_id, progress)
    items = tuple(
        ReportItem(name, f"{row['bits']:.3g} bits: {row['share']:.1%} of the uncertainty", (name,))
        for name, row in _iterate_rows(frame[frame["bits"] > 0])
    )
    summary = "The most informative comes first." if items else "No other variable would tell more."
    return Report(summary, items)


def report_sensitivity(request: DiagnosticRequest, progress: Progress) -> Report:
    function = SensitivityFunction(request.full_problem, request.target_id, request.state, progress)
    frame, prefix = function.build_derivative_frame(), f"It is {function.posterior:.4g}."
    plot_svg, probability = _render_plot(frame), request.target_probability
    if probability is None:
        items = tuple(
            _build_entry_item(row, f"is {row['value']:.3g}; derivative {row['derivative']:+.3g}")
            for _, row in _iterate_rows(select_largest_swings(frame, MAX_REPORT_ITEMS))
        )
        return Report(f"{prefix} The widest swing comes first.", items, plot_svg=plot_svg)
    items = tuple(
        _build_entry_item(
            row,
            f"{row['value']:.4g} → {row['new_value']:.4g}",
            ItemAction("Apply", ApplySuggestedChange(row)),
        )
        for _, row in _iterate_rows(
            function.find_changes(probability).drop_duplicates(["table", "row"])
        )
    )
    if items:
        return Report(f"{prefix} Any one of these gives {probability:g}.", items, plot_svg=plot_svg)
    if abs(function.posterior - probability) < NEGLIGIBLE_ERROR:
        return Report(f"It is {function.posterior:.4g}, as wanted.", (), "good", plot_svg)
    return Report(f"{prefix} No single entry can make it {probability:g}.", (), "warning", plot_svg)


def report_d_separation(request: DiagnosticRequest, progress: Progress) -> Report:
    result = check_d_separation(request.full_problem, request.target_id, request.other_id)
    walk = tuple(result.walk)
    items = tuple(
        ReportItem(row["variable"], row["reason"], (row["variable"],), walk=walk)
        for _, row in _iterate_rows(result.path.iloc[1:-1])
    )
    endpoint_names = tuple(map(request.full_problem.model.get_name, result.endpoint_ids))
    highlight = ReportItem("", "", endpoint_names, walk=walk)
    return Report(result.explanation, items, "plain", default_highlight=highlight)


def report_belief_errors(request: DiagnosticRequest, progress: Progress) -> Report:
    if not request.analysis:
        return Report("There is no current run to compare.")
    run, exact_marginals = request.analysis.run, request.analysis.exact_marginals
    if run.has_max_marginals:
        raise ModelError("Max-product gives no posteriors to compare. Choose sum-product in Run.")
    if exact_marginals is None:
        exact_marginals = compute_exact_marginals(run.problem.model, request.full_problem, progress)
    frame, walks = approximation.compute_belief_errors(run, exact_marginals)
    rows, items = _iterate_rows(frame[frame["error"] > NEGLIGIBLE_ERROR]), []
    for (name, row), walk in zip(rows, walks, strict=False):
        loop = "No loop is near"
        if walk:
            preposition = "On" if row["on_loop"] else "Near"
            loop = f"{preposition} the loop {', '.join(row['loop'][:_MAX_LOOP_NAMES])}"
        values = f"{row['state']}: {row['belief']:.3g}, but exactly {row['exact']:.3g}"
        title = f"{name} is off by {row['error']:.2g}"
        items.append(ReportItem(title, f"{values}. {loop}.", (name,), walk=tuple(walk)))
    if not items:
        return Report("Every belief agrees with exact inference.", (), "good")
    return Report(f"The beliefs are approximate: {run.exactness_reason}.", tuple(items))


def report_radius_sweep(request: DiagnosticRequest, progress: Progress) -> Report:
    settings = Settings(tolerance=request.settings.tolerance, damping=request.settings.damping)
    frame = approximation.compute_beliefs_by_radius(
        request.model, request.target_id, None, None, settings, progress
    )
    name, items = request.full_problem.model.get_name(request.target_id), []
    for (radius, state), row in zip(frame.index, frame.to_dict("records"), strict=True):
        if state == request.state:
            remarks = [
                pluralize(row["variables"], "variable")
                + ("" if row["truncated"] else ", all there are"),
                "" if pd.isna(row["error"]) else f"off by {abs(row['error']):.2g}",
                "" if row["converged"] else "did not converge",
            ]
            title = f"Radius {radius}: {row['probability']:.4g}"
            items.append(ReportItem(title, "; ".join(filter(None, remarks)), (name,)))
    return Report("The belief as the active subgraph grows.", tuple(items))


class Topic(NamedTuple):
    build_report: Callable[[DiagnosticRequest, Progress], Report]
    parameters: tuple[str, ...] = ()
    """The fields of `DiagnosticRequest` that the user chooses."""
    uses_analysis: bool = False
    """Whether the report is out of date after each new run."""


TOPICS = {
    "Is anything wrong?": Topic(report_findings),
    "Is the evidence odd?": Topic(report_surprisal),
    "What moved this belief?": Topic(report_evidence_impact, ("target_id", "state")),
    "What should I observe next?": Topic(report_information_gain, ("target_id",)),
    "Which entry matters?": Topic(report_sensitivity, ("target_id", "state", "target_probability")),
    "Can this influence that?": Topic(report_d_separation, ("target_id", "other_id")),
    "Where is BP wrong?": Topic(report_belief_errors, uses_analysis=True),
    "Does the radius matter?": Topic(report_radius_sweep, ("target_id", "state")),
}


def _iterate_rows(frame: pd.DataFrame) -> Iterable[tuple[Any, _Row]]:
    """The index label and the values of each of the first `MAX_REPORT_ITEMS` rows."""
    head = frame.head(MAX_REPORT_ITEMS)
    return zip(head.index, head.to_dict("records"), strict=True)


def _render_plot(frame: pd.DataFrame) -> str:
    return plot_frame(frame, None, _MAX_PLOT_BARS).render_svg()


def _locate_cell(row: _Row) -> CellLocation:
    factor_id: FactorId | None = None if pd.isna(row["factor"]) else FactorId(row["factor"])
    return CellLocation(factor_id, row["variable"], row["row"], row["column"])


def _build_entry_item(row: _Row, detail: str, action: ItemAction | None = None) -> ReportItem:
    return ReportItem(
        row["entry"], detail, (row["variable"],), cell=_locate_cell(row), action=action
    )


def _build_retraction(problem: InferenceProblem, name: str) -> ItemAction:
    return ItemAction("Retract", RemoveEvidence(problem.model.find_id(name)))
