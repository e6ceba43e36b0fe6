"""The toolbar: examples, files, undo, the picture's toggles and the status of the run."""

import ipywidgets as widgets

from tonggraph_nb.drawing.scene import PICTURE_KINDS
from tonggraph_nb.widgets.controls import (
    Notice,
    add_classes,
    make_button,
    make_icon_button,
    make_row,
    make_toggle,
    set_visible,
)
from tonggraph_nb.widgets.state import commands
from tonggraph_nb.widgets.state.advice import format_workbench_advice
from tonggraph_nb.widgets.state.autosave import Autosaver
from tonggraph_nb.widgets.state.recovery import RecoveryStore
from tonggraph_nb.widgets.state.session import Session
from tonggraph_nb.widgets.state.tasks import TaskCancelledError
from tonggraph_nb.widgets.views.files import FileView
from tonggraph_nb.widgets.views.player import Player
from tonggraph_nb.widgets.views.recovery import RecoveryView
from tonggraph_nb.widgets.views.view import View, describe_error

type Message = tuple[str, str]
"""The text and the kind for `Notice.set_message`."""

_NO_MESSAGE: Message = "", "hint"


class Toolbar(View):
    def __init__(self, session: Session, player: Player) -> None:
        """`player` delivers downloads to the browser."""
        super().__init__(session, "tg-toolbar")
        self.status_override: Message | None = None
        """From the open panel: replaces the summary of a finished run."""
        self.notice = Notice()
        self.status, self.advice = add_classes(Notice(), "tg-status"), Notice()
        self.autosaver = Autosaver(session, RecoveryStore.find_for_current_cell())
        self.autosaver.render_views = self._render_storage
        self.file_view = FileView(session, player, self.autosaver, self.notice)
        self.recovery_view = RecoveryView(session, self.autosaver, self.notice)
        self.examples_menu, self.save_menu = self.file_view.examples_menu, self.file_view.save_menu
        self.undo_button = make_icon_button("Undo", "tg-undo")
        self.redo_button = make_icon_button("Redo", "tg-redo")
        self.stop_button, self.restart_button = make_button("Stop"), make_button("Run again")
        self.exact_button = make_button("Exact", tooltip="Compute the exact posteriors, to compare")
        self.network_toggle = make_toggle(
            "Network", "Draw the Bayesian network in place of the factor graph"
        )
        self.loops_toggle = make_toggle("Loops", "Light up the edges that lie on a loop")
        self.present_toggle = make_toggle("Present", "Large type, and no editing panels")
        for control, handler in (
            (self.undo_button, commands.Undo),
            (self.redo_button, commands.Redo),
            (self.stop_button, commands.StopInference),
            (self.restart_button, commands.RestartInference),
            (self.exact_button, lambda: commands.RestartInference(force_exact=True)),
            (self.network_toggle, lambda is_on: commands.SetPictureKind(PICTURE_KINDS[is_on])),
            (self.loops_toggle, commands.SetLoopHighlight),
        ):
            self.bind_control(control, handler, self.notice)
        buttons = make_row(*self.file_view.controls, self.undo_button, self.redo_button)
        edit_controls = widgets.VBox([self.file_view.location_label, buttons])
        run_controls = self.status, self.stop_button, self.restart_button, self.exact_button
        toggles = self.network_toggle, self.loops_toggle, self.present_toggle
        row = make_row(add_classes(edit_controls, "tg-edit"), *run_controls, *toggles)
        self.children = [row, self.notice, self.file_view, self.recovery_view]

    def render_widgets(self) -> None:
        self.undo_button.disabled = not self.session.can_undo
        self.redo_button.disabled = not self.session.can_redo
        self._render_storage()
        self._render_status()

    def render_stale(self) -> None:
        self._render_status()

    def _render_storage(self) -> None:
        self.file_view.render_widgets()
        self.recovery_view.render_widgets()

    def _render_status(self) -> None:
        task, analysis = self.session.analysis_task, self.session.analysis
        set_visible(self.stop_button, task and not task.is_done)
        set_visible(self.restart_button, task and isinstance(task.error, TaskCancelledError))
        set_visible(self.exact_button, analysis and analysis.is_exact_deferred)
        status, advice = self._get_status_and_advice()
        self.status.set_message(*status)
        self.advice.set_message(*advice)

    def _get_status_and_advice(self) -> tuple[Message, Message]:
        session, task, analysis = self.session, self.session.analysis_task, self.session.analysis
        if not task:
            return ("The model has changed…", "hint"), _NO_MESSAGE
        if not task.is_done:
            return (f"Running… {task.status}", "hint"), _NO_MESSAGE
        if isinstance(task.error, TaskCancelledError):
            return ("Stopped", "warning"), _NO_MESSAGE
        if not analysis:
            return ("No result", "warning"), (describe_error(task.error), "error")
        if not session.diagram.variables:
            return _NO_MESSAGE, _NO_MESSAGE
        if self.status_override:
            return self.status_override, _NO_MESSAGE
        run = analysis.run
        if session.manual_mode and not run.converged:
            return (f"By hand: {len(session.settings.first)} sent", "hint"), _NO_MESSAGE
        kind = "good" if run.is_exact else "plain" if run.converged else "warning"
        advice = analysis.exact_error or format_workbench_advice(run)
        return (analysis.summary, kind), (advice, "warning")
