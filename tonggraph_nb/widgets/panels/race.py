"""The Race tab: several schedules and damping factors on the same model."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from tonggraph_nb.drawing.curves import compute_race_curves, render_curves_svg
from tonggraph_nb.drawing.markup import render_frame_html, render_paragraph
from tonggraph_nb.errors import ModelError, format_list
from tonggraph_nb.inference.feasibility.conflict import attach_conflict_on_error
from tonggraph_nb.inference.method import TracedResult
from tonggraph_nb.inference.propagation import Settings, run_belief_propagation
from tonggraph_nb.inference.race import Race, format_settings, parse_settings_list
from tonggraph_nb.model.numbers import parse_number
from tonggraph_nb.widgets.controls import (
    Notice,
    add_classes,
    make_button,
    make_page,
    make_row,
    make_text_box,
)
from tonggraph_nb.widgets.panels.panel import Panel, register_panel
from tonggraph_nb.widgets.panels.run import make_schedule_menu
from tonggraph_nb.widgets.state.advice import BUDGET_LABEL, DAMPING_LABEL
from tonggraph_nb.widgets.state.analysis import Analysis
from tonggraph_nb.widgets.state.session import Session
from tonggraph_nb.widgets.state.tasks import TaskReporter
from tonggraph_nb.widgets.views.pickers import ChipList
from tonggraph_nb.widgets.views.view import describe_error

_RACE_TASK = "race"
_PLOT_SIZE, _LEGEND_WIDTH = (560, 130), 150


@register_panel("Race", "results", 50)
class RacePanel(Panel):
    """The race runs while its tab is open, and again after each edit.

    Each entry has its own schedule and damping. The Run tab's other fields apply to all entries.
    """

    shows_result = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.settings_list = parse_settings_list(None)
        notice, self.page = Notice(), make_page()
        self.schedule_menu, self.damping_box = make_schedule_menu(), make_text_box(DAMPING_LABEL)
        self.damping_box.value = "0.5"
        self.add_button = make_button("Add to the race")
        self.bind_control(self.add_button, self._add_settings, notice)
        self.chips = ChipList(self, self._remove_settings, notice, "Remove")
        controls = make_row(self.schedule_menu, self.damping_box, self.add_button, self.chips)
        self.children = [add_classes(controls, "tg-entrants"), notice, self.page]

    def render_widgets(self) -> None:
        session, analysis = self.session, self.session.analysis
        self.chips.set_items([(format_settings(entry), entry) for entry in self.settings_list])
        if not analysis or not session.diagram.factors:
            self.clear_output()
            return
        entries = tuple(self.settings_list)
        task = session.tasks.submit_task(
            _RACE_TASK, (analysis, entries), partial(_compute_race_html, analysis, entries)
        )
        if task.error:
            self.page.value = render_paragraph(describe_error(task.error), "error")
        else:
            self.page.value = task.result or render_paragraph(f"Racing… {task.status}")

    def clear_output(self) -> None:
        self.session.tasks.discard_task(_RACE_TASK)
        self.page.value = ""

    def _add_settings(self) -> None:
        damping = parse_number(self.damping_box.value)
        settings = Settings(schedule=self.schedule_menu.value, damping=damping)
        if format_settings(settings) in map(format_settings, self.settings_list):
            raise ModelError("That setting is already in the race.")
        self.settings_list.append(settings)

    def _remove_settings(self, settings: Settings) -> None:
        if len(self.settings_list) == 1:
            raise ModelError("A race needs at least one setting.")
        self.settings_list.remove(settings)


def run_entries(analysis: Analysis, entries: Iterable[Settings], reporter: TaskReporter) -> Race:
    """Solve the problem of `analysis` again with each entry's schedule and damping."""
    request, report = analysis.request, reporter.report_progress
    with attach_conflict_on_error(lambda: request.full_problem, lambda _: report()):
        runs: dict[str, TracedResult] = {
            format_settings(entry): run_belief_propagation(
                request.problem,
                replace(request.settings, schedule=entry.schedule, damping=entry.damping, first=()),
                lambda step: report(step.detail),
            )
            for entry in entries
        }
    return Race(runs, None if analysis.run.has_max_marginals else analysis.exact_marginals)


def _compute_race_html(
    analysis: Analysis, entries: Iterable[Settings], reporter: TaskReporter
) -> str:
    race = run_entries(analysis, entries, reporter)
    curves = compute_race_curves(race)
    plot = render_curves_svg(
        curves, race.tolerance, "messages sent", _PLOT_SIZE, _LEGEND_WIDTH, cursor=False
    )
    table = render_frame_html(race.outcome.dropna(axis=1).drop(columns="residual"))
    caption = render_paragraph(_describe_shared_settings(analysis))
    return (
        f'<div class="tg-race">{plot}<div style="width: min-content">{table}{caption}</div></div>'
    )


def _describe_shared_settings(analysis: Analysis) -> str:
    """The Run tab's fields that apply to all entries and differ from their defaults."""
    problem, max_iters = analysis.request.problem, analysis.request.settings.max_iters
    model, parts = problem.model, []
    if analysis.run.has_max_marginals:
        parts.append("Max-product, so no true error")
    if max_iters is not None:
        parts.append(f"{BUDGET_LABEL} {max_iters:,} (messages if residual, else sweeps)")
    if len(problem.query) < analysis.request.full_problem.model.variable_count:
        parts.append(
            f"Query {format_list(map(model.get_variable_name, problem.query.tolist()), 3)}"
        )
    if problem.truncated:
        parts.append(f"Radius {problem.radius}")
    return " · ".join(parts)
