"""The Check tab: run a diagnostic, and select one of its items to locate it in the model.

A report is computed on a worker, which starts only after the picture has been rendered.
"""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import ipywidgets as widgets

from tonggraph_nb.diagnose.parameter_sensitivity import validate_probability
from tonggraph_nb.model.numbers import parse_number
from tonggraph_nb.model.problem import build_problem
from tonggraph_nb.widgets.controls import Notice, make_text_box, set_options, set_visible
from tonggraph_nb.widgets.panels.check_views import Badge, CheckDetailView, ItemList
from tonggraph_nb.widgets.panels.panel import Panel, register_panel
from tonggraph_nb.widgets.panels.tables import TableCell
from tonggraph_nb.widgets.state.command_queue import Command
from tonggraph_nb.widgets.state.commands import SelectTable
from tonggraph_nb.widgets.state.diagnostics import TOPICS, Topic
from tonggraph_nb.widgets.state.reports import (
    MAX_REPORT_ITEMS,
    CellLocation,
    DiagnosticRequest,
    Report,
    ReportItem,
)
from tonggraph_nb.widgets.state.session import Document, Session
from tonggraph_nb.widgets.state.table_editor import TableKey, get_table_key
from tonggraph_nb.widgets.state.tasks import Task, TaskReporter
from tonggraph_nb.widgets.views.graph_view import Highlights, find_variable_nodes
from tonggraph_nb.widgets.views.view import describe_error

_REPORT_TASK = "report"
# A worker that holds the GIL would delay the thread that sends the picture to the browser.
_START_DELAY_SECONDS = 0.05


@register_panel("Check", "editors", 60)
class CheckPanel(Panel):
    detail_view: CheckDetailView

    def __init__(self, session: Session) -> None:
        super().__init__(session, "tg-check")
        self.report = Report("")
        self.task: Task[Report] | None = None
        self.selected_item: ReportItem | None = None
        self._open_cell: TableCell | None = None
        """The cell in the detail view. It stays open after an edit has removed its item."""
        self._parameters: dict[str, Any] = {}
        """The values of `parameter_controls`, as fields of `DiagnosticRequest`."""
        self._document: Document | None = None
        self._task_key: object = None
        self._badge, self.detail_view = Badge(session), CheckDetailView(session)
        self.notice, self.summary, self.overflow_notice = Notice(), Notice(), Notice()
        self.topic_menu = widgets.Dropdown(options=list(TOPICS), description="Ask")
        self.bind_control(self.topic_menu, lambda _: self._reset_report(), self.notice)
        self.parameter_controls = {
            "target_id": widgets.Dropdown(description="About"),
            "state": widgets.Dropdown(description="Being"),
            "other_id": widgets.Dropdown(description="And"),
            "target_probability": make_text_box("Wanted", "a posterior, such as 0.9"),
        }
        for name, control in self.parameter_controls.items():
            self.bind_control(control, partial(self._set_parameter, name), self.notice)
        self.item_list = ItemList(self, self._handle_item_click, self.notice)
        self.children = [
            *(self.topic_menu, *self.parameter_controls.values()),
            *(self.notice, self.summary, self.item_list, self.overflow_notice),
        ]

    @property
    def topic(self) -> Topic:
        return TOPICS[self.topic_menu.value]

    @property
    def is_report_current(self) -> bool:
        """Whether the task has finished, and its inputs have not changed since."""
        return bool(self.task and self.task.is_done and self._task_key == self._build_task_key())

    def render_widgets(self) -> None:
        self._render_controls()
        task, is_current = self.task, self.is_report_current
        if not self.session.graph.variable_count():
            self.report = Report("Add a variable first.")
        elif task and is_current:
            self.report = task.result or Report(describe_error(task.error), kind="warning")
            if self.selected_item and self.selected_item not in self.report.items:
                items_by_title = {item.title: item for item in self.report.items}
                self.selected_item = items_by_title.get(self.selected_item.title)
        else:  # The old items stay, greyed out, so that the list keeps its scroll position.
            self.report = self.report._replace(summary="Working…", kind="hint")
        report, detail = self.report, self.detail_view
        self.summary.set_message(report.summary, report.kind)
        self.item_list.set_items(report.items[:MAX_REPORT_ITEMS], self.selected_item, is_current)
        hidden_count = len(report.items) - MAX_REPORT_ITEMS
        overflow = f"{hidden_count:,} more are not shown." if hidden_count > 0 else ""
        self.overflow_notice.set_message(overflow, "hint")
        detail.plot_svg, detail.is_plot_current = report.plot_svg, is_current
        detail.cell = self._open_cell
        self.is_detail_visible = bool(detail.plot_svg or detail.cell)

    def clear_output(self) -> None:
        self.session.tasks.discard_task(_REPORT_TASK)
        self.task = self._task_key = None
        self._reset_report()
        self.summary.set_message()
        self.item_list.set_items((), None, False)

    def start_tasks(self, is_open: bool) -> None:
        session, model = self.session, self.session.graph.model
        has_input = is_open and self._parameters and len(model.variables)
        if has_input and self._task_key != (task_key := self._build_task_key()):
            request = DiagnosticRequest(
                build_problem(model), model, session.settings, session.analysis, **self._parameters
            )
            self._task_key = task_key
            self.task = session.tasks.submit_task(
                _REPORT_TASK, task_key, partial(_compute_report, self.topic, request), wait=False
            )
        self._badge.update_count()

    def get_tab_classes(self) -> Sequence[str]:
        return self._badge.css_classes

    def get_highlights(self) -> Highlights:
        if not (item := self.selected_item or self.report.default_highlight):
            return Highlights()
        nodes = find_variable_nodes(self.session.graph.model, item.variable_names)
        if item.cell and item.cell.factor_id is not None:
            nodes.append(("factor", item.cell.factor_id))
        return Highlights(nodes, item.walk)

    def _handle_item_click(self, index: int, is_action: bool) -> Iterator[Command]:
        if not (self.is_report_current and index < len(self.report.items)):
            return  # The click was on a report that has since been replaced.
        item = self.report.items[index]
        if item.cell or not is_action:
            yield from self._select_item(item)
        if is_action and item.action:
            yield item.action.command

    def _select_item(self, item: ReportItem) -> Iterator[Command]:
        self.selected_item, self._open_cell, cell = item, None, item.cell
        if name := cell.variable_name if cell else next(iter(item.variable_names), None):
            yield SelectTable(("variable", self.session.graph.get_variable(name).id))
        if cell:
            self._open_cell = TableCell(self._find_table_key(cell), cell.row, cell.column)
            yield SelectTable(self._open_cell.table)

    def _find_table_key(self, cell: CellLocation) -> TableKey:
        graph = self.session.graph
        if cell.factor_id is not None:
            return get_table_key(graph.model, ("factor", graph.get_factor(cell.factor_id).id))
        variable = graph.model.variables.find_record(cell.variable_name)
        is_beside_cpd = variable.prior and variable.id in graph.model.factors.cpd_id_by_child
        return "prior" if is_beside_cpd else "variable", variable.id

    def _build_task_key(self) -> object:
        """All that the report depends on."""
        session, model, topic = self.session, self.session.graph.model, self.topic
        values = [self._parameters.get(name) for name in topic.parameters]
        analysis = session.analysis if topic.uses_analysis else None
        return topic, values, model.get_snapshot(), model.epoch, session.settings, analysis

    def _reset_report(self) -> None:
        self.report, self.selected_item, self._open_cell = Report(""), None, None

    def _set_parameter(self, name: str, value: Any) -> None:
        if name == "target_probability":
            value = parse_number(value) if value.strip() else None
            if value is not None:
                validate_probability(value)
        self._parameters[name] = value
        self._reset_report()

    def _render_controls(self) -> None:
        session, controls = self.session, self.parameter_controls
        if self._document is not session.document:
            self._document, self._parameters = session.document, dict.fromkeys(controls)
            controls["target_probability"].value = ""
            self._reset_report()
        visible_names = self.topic.parameters if session.graph.variable_count() else ()
        for name, control in controls.items():
            set_visible(control, name in visible_names)
        if not visible_names:
            return
        self._fill_default_parameters()
        target_id, other_id = self._parameters["target_id"], self._parameters["other_id"]
        states = session.graph.model.variables.get_states(target_id)
        set_options(controls["state"], zip(states, states, strict=True), self._parameters["state"])
        options = self.list_variable_options(target_id, other_id)
        set_options(controls["target_id"], options, target_id)
        set_options(controls["other_id"], [o for o in options if o[1] != target_id], other_id)

    def _fill_default_parameters(self) -> None:
        """Replace each missing or invalid parameter, preferring unobserved variables."""
        model, parameters = self.session.graph.model, self._parameters
        target_id, other_id = parameters["target_id"], parameters["other_id"]
        drawn_ids = (node.id for node in self.session.diagram.variables)
        candidate_ids = sorted(drawn_ids, key=model.evidence.__contains__)
        if target_id is None or target_id not in model.variables:
            target_id = self.session.selected_variable_id
            if target_id is None or target_id in model.evidence:
                target_id = candidate_ids[0]
        if other_id in (None, target_id) or other_id not in model.variables:
            other_id = next((id for id in candidate_ids if id != target_id), target_id)
        state, states = parameters["state"], model.variables.get_states(target_id)
        if state not in states:
            state = next((s for s in states if s.lower() in ("true", "yes")), states[-1])
        parameters.update(target_id=target_id, other_id=other_id, state=state)


def _compute_report(topic: Topic, request: DiagnosticRequest, reporter: TaskReporter) -> Report:
    time.sleep(_START_DELAY_SECONDS)
    reporter.report_progress()
    return topic.build_report(request, lambda _: reporter.report_progress())
