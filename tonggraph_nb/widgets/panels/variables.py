"""The Variables tab: variables, their states and parents, and undirected factors."""

from collections.abc import Iterator

import ipywidgets as widgets

from tonggraph_nb.errors import ModelError
from tonggraph_nb.model.records import Variable, VariableId
from tonggraph_nb.widgets.controls import (
    Notice,
    add_classes,
    close_tree,
    make_button,
    make_heading,
    make_icon_button,
    make_row,
    make_text_box,
    set_options,
    set_visible,
)
from tonggraph_nb.widgets.panels.panel import Panel, register_panel
from tonggraph_nb.widgets.state import commands
from tonggraph_nb.widgets.state.command_queue import Command
from tonggraph_nb.widgets.state.session import Session
from tonggraph_nb.widgets.views.pickers import VariablePicker

# Each state has a row of controls, so a longer list is truncated.
_MAX_STATE_ROWS = 60


def get_selected_variable(session: Session) -> Variable:
    if (variable_id := session.selected_variable_id) is None:
        raise ModelError("Choose a variable first.")
    return session.graph.get_variable(variable_id)


def select_variable(variable_id: VariableId) -> Command:
    return commands.SelectTable(("variable", variable_id))


@register_panel("Variables", "editors", 10)
class VariablesPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        add_notice, name_notice, parents_notice, factor_notice = (Notice() for _ in range(4))
        self._state_notice = Notice()
        self._scope: tuple[VariableId, ...] = ()
        self.new_name_box = make_text_box("New", "Name of a new variable")
        add_button = make_button("Add")
        self.menu = widgets.Dropdown(description="Variable")
        self.delete_button, self.name_box = make_button("Delete"), make_text_box("Name")
        add_classes(self.delete_button, "tg-single-click")
        self.parents_picker = VariablePicker(
            self, "Parents", self._set_parents, parents_notice, is_reorderable=True
        )
        self.state_rows, self.new_state_box = widgets.VBox(), make_text_box("", "New state")
        self.scope_picker = VariablePicker(self, "Over", self._set_scope, factor_notice)
        self.add_factor_button = make_button("Add factor")
        for control, handler, notice in (
            (self.new_name_box, self._add_variable, add_notice),
            # The box has normally sent its name already, when it lost focus to the button.
            (add_button, lambda: self._add_variable(self.new_name_box.value), add_notice),
            (self.menu, select_variable, name_notice),
            (self.delete_button, self._remove_variable, name_notice),
            (self.name_box, self._rename_variable, name_notice),
            (self.new_state_box, self._add_state, self._state_notice),
            (self.add_factor_button, self._add_factor, factor_notice),
        ):
            self.bind_control(control, handler, notice)
        states = make_row(
            add_classes(widgets.Label("States"), "tg-label"),
            add_classes(widgets.VBox([self.state_rows, self.new_state_box]), "tg-states"),
        )
        self._selection_section = widgets.VBox(
            [
                *(self.name_box, name_notice, self.parents_picker, parents_notice),
                *(states, self._state_notice),
            ]
        )
        self._edit_section = widgets.VBox(
            [
                *(make_row(self.menu, self.delete_button), self._selection_section),
                make_heading("Undirected factor"),
                *(make_row(self.scope_picker, self.add_factor_button), factor_notice),
            ]
        )
        self.children = [make_row(self.new_name_box, add_button), add_notice, self._edit_section]

    def render_widgets(self) -> None:
        model, selected_id = self.session.graph.model, self.session.selected_variable_id
        set_visible(self._edit_section, len(model.variables))
        set_visible(self._selection_section, selected_id is not None)
        self.delete_button.disabled = selected_id is None
        set_options(self.menu, self.list_variable_options(selected_id), selected_id)
        scope = [id for id in self._scope if id in model.variables]
        self.scope_picker.set_selection(scope, "choose variables…")
        self.add_factor_button.disabled = not scope
        if selected_id is not None:
            variable = get_selected_variable(self.session)
            self.name_box.value = variable.name
            parent_ids = model.factors.get_parents(selected_id)
            self.parents_picker.set_selection(parent_ids, "add a parent…", [selected_id])
            self._render_states(variable.states[:_MAX_STATE_ROWS])

    def _render_states(self, states: tuple[str, ...]) -> None:
        rows = list(self.state_rows.children)
        rows += map(self._make_state_row, range(len(rows), len(states)))
        self.state_rows.children = rows[: len(states)]
        for row in rows[len(states) :]:
            close_tree(row)
        for row, state in zip(rows, states, strict=False):
            row.children[0].value = state

    def _make_state_row(self, index: int) -> widgets.HBox:
        def rename_state(name: str) -> Command:
            variable = get_selected_variable(self.session)
            return commands.RenameState(variable.id, variable.states[index], name.strip())

        def move_state_up() -> Command:
            variable = get_selected_variable(self.session)
            states = list(variable.states)
            states.insert(index - 1, states.pop(index))
            return commands.SetStates(variable.id, tuple(states))

        def remove_state() -> Command:
            variable = get_selected_variable(self.session)
            states = variable.states[:index] + variable.states[index + 1 :]
            return commands.SetStates(variable.id, states)

        name_box = make_text_box("", f"State {index + 1}")
        up_button = make_icon_button(f"Move state {index + 1} up", "tg-up", disabled=not index)
        remove_button = make_icon_button(f"Remove state {index + 1}", "tg-cross")
        return make_row(
            self.bind_control(name_box, rename_state, self._state_notice),
            self.bind_control(up_button, move_state_up, self._state_notice),
            self.bind_control(remove_button, remove_state, self._state_notice),
        )

    def _add_variable(self, name: str) -> Iterator[Command]:
        if name.strip():
            yield commands.AddVariable(name.strip())
            self.new_name_box.value = ""

    def _remove_variable(self) -> Command:
        return commands.RemoveVariable(get_selected_variable(self.session).id)

    def _rename_variable(self, name: str) -> Command:
        return commands.RenameVariable(get_selected_variable(self.session).id, name.strip())

    def _set_parents(self, parent_ids: tuple[VariableId, ...]) -> Command:
        return commands.SetParents(get_selected_variable(self.session).id, parent_ids)

    def _add_state(self, state: str) -> Iterator[Command]:
        if state.strip():
            variable = get_selected_variable(self.session)
            yield commands.SetStates(variable.id, (*variable.states, state.strip()))
            self.new_state_box.value = ""

    def _set_scope(self, scope: tuple[VariableId, ...]) -> None:
        self._scope = scope

    def _add_factor(self) -> Iterator[Command]:
        yield commands.AddFactor(self.scope_picker.selected_ids)
        self._scope = ()
