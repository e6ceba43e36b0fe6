"""The "This message" tab: a message's derivation, manual sending, and prediction exercises."""

from collections.abc import Iterator

import ipywidgets as widgets
import numpy as np
import pandas as pd

from tonggraph_nb.drawing.markup import render_columns, render_frame_html, render_paragraph
from tonggraph_nb.errors import ModelError
from tonggraph_nb.inference.method import decode_directed_edge
from tonggraph_nb.inference.propagation.explain import Explanation
from tonggraph_nb.model.records import Floats
from tonggraph_nb.widgets.controls import (
    Notice,
    add_classes,
    make_button,
    make_page,
    make_row,
    make_text_box,
    make_toggle,
    set_visible,
)
from tonggraph_nb.widgets.panels.panel import Panel, register_panel
from tonggraph_nb.widgets.state import commands
from tonggraph_nb.widgets.state.command_queue import Command
from tonggraph_nb.widgets.state.prediction import Guess, StartAnalysis, Update
from tonggraph_nb.widgets.state.session import Session
from tonggraph_nb.widgets.state.table_editor import parse_weights
from tonggraph_nb.widgets.views.graph_view import Highlights

# A guess with at most this error in every state is correct to two decimals.
_GUESS_TOLERANCE = 0.01
# The derivation lists every cell of the factor, which is of no use above this size.
_MAX_FACTOR_CELLS = 100_000
_MAX_TERM_ROWS = 64


@register_panel("This message", "results", 30)
class MessagePanel(Panel):
    shows_result = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._last_guess: Guess | None = None
        self._cached_explanation: tuple[object, Explanation] | None = None
        self.notice, self.page = Notice(), make_page()
        self.manual_toggle = make_toggle("By hand", "Click arrows to send messages in any order")
        self.predict_toggle = make_toggle(
            "Predict", "Hide a message's value until a guess is typed"
        )
        self.retract_button = make_button("Take back")
        self.finish_button = make_button("Let it finish", tooltip="Let the schedule send the rest")
        self.clear_button = make_button(tooltip="Run without the messages sent by hand")
        self.guess_box = make_text_box("Guess", "0.5 0.5")
        self.guess_box.style.description_width = "initial"
        for control, handler in (
            (self.manual_toggle, commands.SetManualMode),
            (self.predict_toggle, commands.SetPredictionMode),
            (self.retract_button, commands.RetractLastMessage),
            (self.finish_button, lambda: commands.SetManualMode(False, keep_messages=True)),
            (self.clear_button, lambda: commands.SetManualMode(False)),
            (self.guess_box, self._submit_guess),
        ):
            self.bind_control(control, handler, self.notice)
        toggles = make_row(self.manual_toggle, self.predict_toggle)
        buttons = self.retract_button, self.finish_button, self.clear_button
        sidebar = widgets.VBox([toggles, *buttons, self.guess_box, self.notice])
        self.children = [make_row(add_classes(sidebar, "tg-side"), self.page)]

    def get_highlights(self) -> Highlights:
        if not (explanation := self._get_explanation()):
            return Highlights()
        return Highlights(
            selected_messages=[explanation.message], input_messages=explanation.feeding
        )

    def clear_output(self) -> None:
        self.page.value = ""

    def render_widgets(self) -> None:
        session, explanation = self.session, self._get_explanation()
        self.manual_toggle.value = session.manual_mode
        set_visible(self.retract_button, session.manual_mode)
        set_visible(self.finish_button, session.manual_mode)
        self.retract_button.disabled = not session.settings.first
        set_visible(self.clear_button, session.settings.first and not session.manual_mode)
        self.clear_button.description = f"Clear {len(session.settings.first):,} by hand"
        set_visible(self.guess_box, session.prediction_mode and explanation)
        if explanation:
            self.page.value = self._render_explanation(explanation)
        elif session.manual_mode:
            verb = "predict" if session.prediction_mode else "send"
            self.page.value = render_paragraph(f"Click an arrow to {verb} its message.")
        else:
            hint = "Click an arrow to see its working, or step the player."
            self.page.value = render_paragraph(hint)

    def _render_explanation(self, explanation: Explanation) -> str:
        guess = self._get_guess(self._find_update())
        terms = explanation.inputs if explanation.terms is None else explanation.terms
        results, caption = explanation.results, f"Residual {explanation.residual:.4g}."
        if self.session.prediction_mode:
            if guess is None:
                terms = terms if explanation.terms is None else terms.drop(columns="product")
                # Near convergence the old value is the answer, and only damping needs it.
                results = results.loc[["old"] if self.session.settings.damping else []]
                caption = f"Guess the new value, for {', '.join(results.columns)}."
            else:
                guess_row = pd.DataFrame([guess], ["your guess"], results.columns)
                results = pd.concat([results, guess_row])
                error = np.abs(guess - explanation.new).max()
                is_correct = error <= _GUESS_TOLERANCE
                caption += (
                    " Your guess is right." if is_correct else f" You are off by {error:.2f}."
                )
        tables = [render_frame_html(terms, _MAX_TERM_ROWS)] if len(terms) else []
        results_html = render_frame_html(results) if len(results) else ""
        tables.append(f"<div>{results_html}{render_paragraph(caption, 'working')}</div>")
        return render_paragraph(explanation.formula, "formula") + render_columns(*tables)

    def _get_explanation(self) -> Explanation | None:
        update, analysis = self._find_update(), self.session.analysis
        if not update or not analysis:
            return None
        if not self._cached_explanation or self._cached_explanation[0] != (analysis, update):
            self._cached_explanation = (analysis, update), analysis.run.trace.explain_after(*update)
        return self._cached_explanation[1]

    def _get_guess(self, update: Update | None) -> Floats | None:
        """The guess for `update`, unless the result has changed since it was typed."""
        guess = self._last_guess
        if guess and (guess.analysis_task, guess.update) == (self.session.analysis_task, update):
            return guess.probabilities
        return None

    def _find_update(self) -> Update | None:
        """The update to explain: that of the clicked arrow, or else the one at the playhead."""
        session, analysis = self.session, self.session.analysis
        if not analysis:
            return None
        run, update_count, directed_edge = analysis.run, session.playhead, session.selected_message
        if directed_edge is None:
            # A prediction is about the next update, whose effect the picture does not yet show.
            if session.manual_mode or not session.prediction_mode:
                update_count -= 1
            if not 0 <= update_count < run.update_count or not analysis.is_replayed:
                return None
            directed_edge = int(run.trace.get_update_edges(np.array([update_count]))[0])
            # By hand this message is already sent, so there is nothing to predict about it.
            has_guess = self._get_guess(Update(update_count, directed_edge)) is not None
            if session.manual_mode and session.prediction_mode and not has_guess:
                return None
        model, (edge, _) = run.problem.model, decode_directed_edge(directed_edge)
        factor_index = int(model.scope_start.searchsorted(edge, side="right")) - 1
        is_small = model.get_table(factor_index).size <= _MAX_FACTOR_CELLS
        return Update(update_count, directed_edge) if is_small else None

    def _submit_guess(self, text: str) -> Iterator[Command]:
        session, update, explanation = self.session, self._find_update(), self._get_explanation()
        if not (text.strip() and update and explanation):
            return
        guess = parse_weights(text)
        if len(guess) != len(explanation.new) or not any(guess):
            raise ModelError(f"Type {len(explanation.new)} numbers, with spaces between them.")
        self.guess_box.value = ""
        if session.manual_mode and session.selected_message is not None:
            yield commands.SendMessage(session.selected_message)
            yield StartAnalysis()
        self._last_guess = Guess(session.analysis_task, update, np.divide(guess, sum(guess)))
