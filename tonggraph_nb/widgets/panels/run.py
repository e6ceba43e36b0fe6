"""The Run tab: the settings of belief propagation."""

from collections.abc import Callable
from typing import Any

import ipywidgets as widgets

from tonggraph_nb.errors import ModelError
from tonggraph_nb.inference.propagation.settings import SCHEDULES
from tonggraph_nb.model.numbers import parse_number
from tonggraph_nb.widgets.controls import Notice, make_text_box
from tonggraph_nb.widgets.panels.panel import Panel, register_panel
from tonggraph_nb.widgets.state.advice import BUDGET_LABEL, DAMPING_LABEL
from tonggraph_nb.widgets.state.commands import Configure
from tonggraph_nb.widgets.state.session import Session
from tonggraph_nb.widgets.views.pickers import VariablePicker

_MODE_OPTIONS = [("sum-product (posteriors)", "sum"), ("max-product (best assignment)", "max")]


def make_schedule_menu() -> widgets.Dropdown:
    options = [(label, schedule) for schedule, label in SCHEDULES.items()]
    return widgets.Dropdown(options=options, description="Schedule")


@register_panel("Run", "editors", 40)
class RunPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        rows: list[widgets.Widget] = []

        def add_option[W: widgets.Widget](
            control: W, name: str, parse: Callable[[Any], object] = str
        ) -> W:
            def configure_option(value: object) -> Configure:
                return Configure.from_options(session, **{name: parse(value)})

            rows.extend([control, notice := Notice()])
            return self.bind_control(control, configure_option, notice)

        self.schedule_menu = add_option(make_schedule_menu(), "schedule")
        mode_menu = widgets.Dropdown(options=_MODE_OPTIONS, description="Mode")
        self.mode_menu = add_option(mode_menu, "mode")
        self.damping_box = add_option(make_text_box(DAMPING_LABEL), "damping", parse_number)
        self.tolerance_box = add_option(make_text_box("Tolerance"), "tolerance", parse_number)
        budget_box = make_text_box(BUDGET_LABEL, "iterations: automatic")
        self.budget_box = add_option(budget_box, "max_iters", _parse_count)
        query_notice = Notice()
        self.query_picker = VariablePicker(
            self,
            "Query",
            lambda ids: Configure.from_options(session, query_variables=ids),
            query_notice,
        )
        rows += [self.query_picker, query_notice]
        radius_box = make_text_box("Radius", "all that is connected")
        self.radius_box = add_option(radius_box, "radius", _parse_count)
        checkbox = widgets.Checkbox(description="Persist each run with the graph", indent=False)
        self.persist_checkbox = add_option(checkbox, "persist", bool)
        self.hint = Notice()
        self.children = [*rows, self.hint]

    def render_widgets(self) -> None:
        session, settings = self.session, self.session.settings
        self.schedule_menu.value, self.mode_menu.value = settings.schedule, settings.mode
        self.damping_box.value = f"{settings.damping:g}"
        self.tolerance_box.value = f"{settings.tolerance:g}"
        self.budget_box.value = "" if settings.max_iters is None else str(settings.max_iters)
        self.radius_box.value = "" if session.radius is None else str(session.radius)
        self.persist_checkbox.value = session.persist
        query_ids = session.document.query_ids
        placeholder = "add a variable…" if query_ids else "all variables"
        self.query_picker.set_selection(query_ids, placeholder)
        hint = ""
        if session.radius is not None and query_ids:
            hint = "Grey nodes are left out, and dashed ones are on the boundary."
        elif session.radius is not None:
            hint = "A radius is measured from the query. Choose one."
        elif session.persist and not session.graph.path:
            hint = "This graph is in memory. To keep its runs, save it as a .db file."
        self.hint.set_message(hint, "hint")


def _parse_count(text: str) -> int | None:
    """A non-negative integer, or None if `text` is blank."""
    if not text.strip():
        return None
    if not (value := parse_number(text, is_probability=False)).is_integer():
        raise ModelError(f"{text!r} is not a whole number.")
    return int(value)
