"""The Eliminate tab: choose a query and an order, step through it, and compare two orders."""

from collections.abc import Iterable
from functools import partial

import ipywidgets as widgets
import pandas as pd

from tonggraph_nb.drawing.elimination import build_elimination_diagram
from tonggraph_nb.drawing.markup import render_frame_html, render_paragraph
from tonggraph_nb.drawing.playback import PlayerEvent
from tonggraph_nb.errors import ModelError
from tonggraph_nb.inference.elimination.plan import EliminationPlan
from tonggraph_nb.inference.ordering.heuristics import HEURISTICS
from tonggraph_nb.inference.runtime.memory import format_count
from tonggraph_nb.model.problem import build_problem
from tonggraph_nb.model.records import VariableId
from tonggraph_nb.widgets.controls import (
    Notice,
    add_classes,
    make_button,
    make_page,
    make_row,
    make_toggle,
    set_options,
    set_visible,
)
from tonggraph_nb.widgets.panels.panel import Panel, register_panel
from tonggraph_nb.widgets.state.elimination import (
    EliminationRequest,
    EliminationResult,
    Order,
    compute_elimination,
)
from tonggraph_nb.widgets.state.session import Document, Session
from tonggraph_nb.widgets.views.elimination import (
    EliminationGraphView,
    EliminationTablesView,
    StepKeys,
)
from tonggraph_nb.widgets.views.pickers import ChipList, VariablePicker
from tonggraph_nb.widgets.views.view import describe_error

_CUSTOM_ORDER_LABEL = "my own"
_ELIMINATION_TASK = "elimination"
_MAX_COST_ROWS = 100


@register_panel("Eliminate", "editors", 50)
class EliminationPanel(Panel):
    canvas_view: EliminationGraphView
    detail_view: EliminationTablesView
    status_override = "Variable elimination · exact", "good"

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.step_number = 0
        """The number of variables eliminated so far."""
        self.result: EliminationResult | None = None
        self._query_ids: tuple[VariableId, ...] = ()
        self._custom_order: tuple[VariableId, ...] = ()
        self._baseline_order: Order | None = None
        self._document: Document | None = None
        self.canvas_view = EliminationGraphView(session)
        self.detail_view = EliminationTablesView(session)
        self.notice, self.costs_page = Notice(), make_page()
        self.query_menu = widgets.Dropdown(description="Query")
        self.joint_picker = VariablePicker(
            self, "and", lambda ids: self._set_query(self._query_ids[:1] + ids), self.notice
        )
        self.order_menu = widgets.Dropdown(
            options=[*HEURISTICS, _CUSTOM_ORDER_LABEL], value="min-fill", description="Order"
        )
        self.order_picker = VariablePicker(self, "Next", self._set_custom_order, self.notice)
        self.back_button = make_button("Back", tooltip="Previous step")
        self.next_button = make_button("Next step")
        self.compare_button = make_button(
            "Compare", tooltip="Keep this order, to set the next one beside it"
        )
        self.tree_toggle = make_toggle("Junction tree", "Draw the junction tree")
        self.baseline_chips: ChipList[Order] = ChipList(
            self, lambda _: self._set_baseline(None), self.notice, "Remove"
        )
        self.step_keys = StepKeys()
        for source in (self.canvas_view.player, self.step_keys):
            self.bind_events(source, self._handle_canvas_event, self.notice)
        for control, handler in (
            (self.query_menu, lambda id: self._set_query((id,))),
            (self.order_menu, lambda _: self._set_custom_order(())),
            (self.back_button, lambda: self._advance_step(-1)),
            (self.next_button, lambda: self._advance_step(1)),
            (self.compare_button, lambda: self._set_baseline(self._get_order())),
            (self.tree_toggle, lambda _: None),
        ):
            self.bind_control(control, handler, self.notice)
        self.children = [
            self.step_keys,
            make_row(self.query_menu, add_classes(self.joint_picker, "tg-joint")),
            self.order_menu,
            self.order_picker,
            make_row(self.back_button, self.next_button, self.compare_button, self.tree_toggle),
            self.baseline_chips,
            self.notice,
            self.costs_page,
        ]

    def render_widgets(self) -> None:
        self._sync_with_model()
        self._render_controls()
        self.result = None
        self.costs_page.value = self._update_result()
        for view in (self.canvas_view, self.detail_view):
            view.result, view.step_number = self.result, self.step_number

    def clear_output(self) -> None:
        self.session.tasks.discard_task(_ELIMINATION_TASK)
        self.result, self.costs_page.value = None, ""

    def _sync_with_model(self) -> None:
        """Drop removed variables. The default query is the last unobserved variable drawn."""
        session, model = self.session, self.session.graph.model
        if self._document is not session.document:
            self._document, self._baseline_order = session.document, None
            self._query_ids, self._custom_order, self.step_number = (), (), 0
        self._query_ids = tuple(id for id in self._query_ids if id in model.variables)
        if not self._query_ids:
            drawn_ids = tuple(node.id for node in session.diagram.variables)
            unobserved_ids = tuple(id for id in drawn_ids if id not in model.evidence)
            self._query_ids = unobserved_ids[-1:] or drawn_ids[:1]
        self._custom_order = self._filter_order(self._custom_order)

    def _render_controls(self) -> None:
        query_ids, evidence = self._query_ids, self.session.graph.model.evidence
        first_id = next(iter(query_ids), None)
        set_options(self.query_menu, self.list_variable_options(first_id), first_id)
        self.joint_picker.set_selection(query_ids[1:], "no other", query_ids)
        self.order_picker.set_selection(
            self._custom_order, "click one in the picture…", [*query_ids, *evidence]
        )
        set_visible(self.order_picker, self.order_menu.value == _CUSTOM_ORDER_LABEL)
        baseline = self._baseline_order
        self.baseline_chips.set_items(
            [] if baseline is None else [(_get_baseline_label(baseline), baseline)]
        )

    def _update_result(self) -> str:
        """Set `result` if its task has finished. Returns the HTML of the costs, or the status."""
        if not self._query_ids:
            return render_paragraph("Add a variable first.")
        session, baseline = self.session, self._baseline_order
        if isinstance(baseline, tuple):
            baseline = self._filter_order(baseline)
        order = self._get_order()
        request = EliminationRequest(self._query_ids, order, baseline, self.tree_toggle.value)
        task = session.tasks.submit_task(
            _ELIMINATION_TASK,
            (session.analysis_task, request),
            partial(compute_elimination, build_problem(session.graph.model), request),
        )
        if task.error:
            return render_paragraph(describe_error(task.error), "error")
        if not task.result:
            return render_paragraph(f"Working… {task.status}")
        self.result, plan = task.result, task.result.plan
        self.step_number = min(self.step_number, len(plan.order))
        self.back_button.disabled = not self.step_number
        self.next_button.disabled = self.step_number == len(plan.order)
        columns = {_get_order_label(order): _build_cost_column(plan)}
        if (baseline_plan := task.result.baseline_plan) is not None:
            columns[_get_baseline_label(baseline)] = _build_cost_column(baseline_plan)
        table = render_frame_html(pd.DataFrame(columns).fillna(""), _MAX_COST_ROWS)
        note = f"Enumeration would go through {format_count(plan.naive_cost)} cells."
        return table + render_paragraph(note)

    def _get_order(self) -> Order:
        label = self.order_menu.value
        return self._custom_order if label == _CUSTOM_ORDER_LABEL else label

    def _filter_order(self, order: Iterable[VariableId]) -> tuple[VariableId, ...]:
        variables = self.session.graph.model.variables
        return tuple(id for id in order if id in variables and id not in self._query_ids)

    def _handle_canvas_event(self, event: PlayerEvent) -> None:
        result = self.canvas_view.rendered_result
        if event["type"] == "step":
            self._advance_step(event["delta"])
        elif event["type"] == "select" and result and not result.junction_tree:
            node = build_elimination_diagram(result.plan).variables[event["node"]]
            self._eliminate_variable(node.id)

    def _eliminate_variable(self, variable_id: VariableId) -> None:
        """Switch to a custom order: the steps so far, then `variable_id`."""
        if not self.result:
            return
        plan, name = self.result.plan, self.session.graph.get_variable(variable_id).name
        eliminated_names = plan.order[: self.step_number]
        if name in plan.query:
            raise ModelError(f"Cannot eliminate query variable {name!r}.")
        if name in plan.observed or name in eliminated_names:
            raise ModelError(f"{name!r} is observed or already eliminated.")
        self.order_menu.value = _CUSTOM_ORDER_LABEL
        self._set_custom_order((*plan.problem.model.find_ids(eliminated_names), variable_id))

    def _set_query(self, query_ids: tuple[VariableId, ...]) -> None:
        self._query_ids, self.step_number = query_ids, 0

    def _set_custom_order(self, order: tuple[VariableId, ...]) -> None:
        self._custom_order, self.step_number = order, len(order)

    def _advance_step(self, delta: int) -> None:
        self.step_number = max(self.step_number + delta, 0)
        self.tree_toggle.value = False

    def _set_baseline(self, order: Order | None) -> None:
        self._baseline_order = order


def _get_order_label(order: Order | None) -> str:
    return order if isinstance(order, str) else _CUSTOM_ORDER_LABEL


def _get_baseline_label(order: Order | None) -> str:
    return f"kept: {_get_order_label(order)}"


def _build_cost_column(plan: EliminationPlan) -> dict[str, str]:
    """The induced width and total cost, then each step's variable and table size."""
    suffix = " so far" if plan.remaining else ""
    steps = map(plan.step, range(1, min(len(plan.order), _MAX_COST_ROWS) + 1))
    return {
        "width": f"{plan.induced_width}{suffix}",
        "cells": format_count(plan.cost) + suffix,
        **{str(step.number): f"{step.variable} · {format_count(step.cells)}" for step in steps},
    }
