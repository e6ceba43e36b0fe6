"""The parts of the Check tab: its list of items, its detail view and its badge."""

from collections.abc import Callable, Sequence
from functools import partial

import ipywidgets as widgets

from tonggraph_nb.diagnose.checks import collect_findings
from tonggraph_nb.model.problem import InferenceProblem, build_problem
from tonggraph_nb.widgets.controls import Notice, add_classes, make_button, make_row, set_visible
from tonggraph_nb.widgets.panels.tables import TableCell, TablesPanel
from tonggraph_nb.widgets.state.commands import Commands
from tonggraph_nb.widgets.state.reports import ReportItem
from tonggraph_nb.widgets.state.session import Session
from tonggraph_nb.widgets.state.tasks import Task, TaskReporter
from tonggraph_nb.widgets.views.view import View

_BADGE_TASK = "badge"
# The badge is one digit wide.
_MAX_BADGE_COUNT = 9


class ItemList(widgets.VBox):
    """For each item, a button that selects it and one for its action."""

    children: Sequence[widgets.HBox]

    def __init__(
        self, view: View, on_click: Callable[[int, bool], Commands], notice: Notice
    ) -> None:
        """`on_click` takes the item's index, and whether its action was clicked."""
        super().__init__()
        add_classes(self, "tg-findings")
        self._view, self._on_click, self._notice = view, on_click, notice
        self._render_key: object = None

    def set_items(
        self, items: tuple[ReportItem, ...], selected_item: ReportItem | None, is_current: bool
    ) -> None:
        """Unused rows are hidden and reused, since creating widgets is slow."""
        (self.remove_class if is_current else self.add_class)("tg-stale")
        if self._render_key == (items, selected_item):
            return
        self._render_key = items, selected_item
        rows = list(self.children)
        rows += map(self._make_item_row, range(len(rows), len(items)))
        self.children = rows
        for index, row in enumerate(rows):
            set_visible(row, index < len(items))
        for item, row in zip(items, rows, strict=False):
            select_button, action_button = row.children
            selection_classes = ["tg-is-chosen"] if item == selected_item else []
            with select_button.hold_sync():
                select_button.description = f"{item.title}\n{item.detail}"
                select_button._dom_classes = "tg-finding", f"tg-is-{item.kind}", *selection_classes
            set_visible(action_button, item.action)
            label = item.action.label if item.action else ""
            with action_button.hold_sync():
                action_button.description, action_button.tooltip = label, f"{label} {item.title}"

    def _make_item_row(self, index: int) -> widgets.HBox:
        bind_control, notice = self._view.bind_control, self._notice
        return make_row(
            bind_control(widgets.Button(), partial(self._on_click, index, False), notice),
            bind_control(make_button(), partial(self._on_click, index, True), notice),
        )


class CheckDetailView(View):
    """The report's plot, and the table of the selected item. The panel sets the attributes."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "tg-check-detail")
        self.plot_svg, self.is_plot_current = "", False
        self.cell: TableCell | None = None
        self.plot = add_classes(widgets.HTML(), "tg-check-plot")
        self.table = TablesPanel(session)
        self.children = [make_row(self.plot, self.table)]

    def render_widgets(self) -> None:
        self.plot.value = self.plot_svg
        self.plot.layout.visibility = None if self.is_plot_current else "hidden"
        set_visible(self.plot, self.plot_svg)
        set_visible(self.table, self.cell)
        if self.cell:
            self.table.highlighted_cell = self.cell
            self.table.render_widgets()


class Badge:
    """The number of errors and warnings in the model, as CSS classes for the tab group."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._task: Task[tuple[str, ...]] | None = None
        self.css_classes: tuple[str, ...] = ()

    def update_count(self) -> None:
        """Take the last count, and count again if the model has changed and its run is over."""
        session = self._session
        if session.analysis_task and session.analysis_task.is_done:
            problem = build_problem(session.graph.model)
            self._task = session.tasks.submit_task(
                _BADGE_TASK,
                (problem.model, problem.epoch),
                partial(_compute_badge_classes, problem),
                wait=False,
            )
        if self._task and self._task.is_done:
            self.css_classes = self._task.result or ()


def _compute_badge_classes(problem: InferenceProblem, reporter: TaskReporter) -> tuple[str, ...]:
    findings = collect_findings(problem, lambda _: reporter.report_progress())
    if not (faults := [finding for finding in findings if finding.severity != "info"]):
        return ()
    count = len(faults) if len(faults) <= _MAX_BADGE_COUNT else "many"
    return "tg-badge", f"tg-badge-{count}", f"tg-badge-{faults[0].severity}"
