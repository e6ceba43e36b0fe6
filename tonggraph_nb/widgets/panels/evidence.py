"""The Evidence tab: observe a state or give likelihoods, and retract."""

import ipywidgets as widgets

from tonggraph_nb.errors import ModelError, format_list
from tonggraph_nb.widgets.controls import (
    Notice,
    make_button,
    make_heading,
    make_row,
    make_text_box,
    set_options,
)
from tonggraph_nb.widgets.panels.panel import Panel, register_panel
from tonggraph_nb.widgets.panels.variables import get_selected_variable, select_variable
from tonggraph_nb.widgets.state.commands import Commands, RemoveEvidence, SetEvidence
from tonggraph_nb.widgets.state.session import Session
from tonggraph_nb.widgets.state.table_editor import parse_weights
from tonggraph_nb.widgets.views.pickers import ChipList

# The values of the State menu that are not state indices.
_UNOBSERVED, _SOFT = -1, -2
_MAX_CHIPS = 60


@register_panel("Evidence", "editors", 30)
class EvidencePanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session)
        notice, self.hint = Notice(), Notice()
        self.menu = widgets.Dropdown(description="Observe")
        self.state_menu = widgets.Dropdown(description="State")
        self.likelihoods_box = make_text_box("Soft", "likelihoods, as in 0.9 0.2")
        self.chips = ChipList(self, RemoveEvidence, notice, "Retract")
        self.clear_button = make_button("Retract all")
        self.bind_control(self.menu, select_variable, notice)
        self.bind_control(self.state_menu, self._observe_state, notice)
        self.bind_control(self.likelihoods_box, self._set_likelihoods, notice)
        self.bind_control(self.clear_button, RemoveEvidence, notice)
        self.children = [
            *(self.menu, self.state_menu, self.likelihoods_box, notice),
            *(make_heading("Observed"), self.chips, make_row(self.clear_button), self.hint),
        ]

    def render_widgets(self) -> None:
        model, selected_id = self.session.graph.model, self.session.selected_variable_id
        set_options(self.menu, self.list_variable_options(selected_id), selected_id)
        states = () if selected_id is None else model.variables.get_states(selected_id)
        evidence = None if selected_id is None else model.evidence.get(selected_id)
        options = [("not observed", _UNOBSERVED), *((state, i) for i, state in enumerate(states))]
        if evidence and evidence.state is None:
            set_options(self.state_menu, [*options, ("soft evidence", _SOFT)], _SOFT)
            self.likelihoods_box.value = " ".join(f"{weight:g}" for weight in evidence.weights)
        else:
            state_index = states.index(evidence.state) if evidence else _UNOBSERVED
            set_options(self.state_menu, options, state_index)
            self.likelihoods_box.value = ""
        self.state_menu.disabled = self.likelihoods_box.disabled = selected_id is None
        latest = list(model.evidence.items())[-_MAX_CHIPS:]
        self.chips.set_items(
            [(f"{model.variables.get_name(id)} = {e.state or '(soft)'}", id) for id, e in latest]
        )
        self.clear_button.disabled = not latest
        hint = "You can also click a state's bar in the picture, and click again to retract."
        if hidden_count := len(model.evidence) - len(latest):
            hint = f"{hidden_count:,} more are observed."
        self.hint.set_message(hint, "hint")

    def _observe_state(self, state_index: int) -> Commands:
        variable = get_selected_variable(self.session)
        if state_index == _SOFT:
            return None
        if state_index == _UNOBSERVED:
            return RemoveEvidence(variable.id)
        return SetEvidence(variable.id, variable.states[state_index])

    def _set_likelihoods(self, text: str) -> Commands:
        variable = get_selected_variable(self.session)
        if not text.strip():
            return RemoveEvidence(variable.id)
        likelihoods = parse_weights(text)
        if len(likelihoods) != len(variable.states):
            raise ModelError(
                f"Give {len(variable.states)} likelihoods with spaces between them, for "
                f"{format_list(variable.states)}."
            )
        return SetEvidence(variable.id, dict(zip(variable.states, likelihoods, strict=True)))
