"""The base class that connects widgets to a session: input to commands, and state to traits."""

import logging
from collections.abc import Callable
from functools import partial
from typing import ClassVar

import ipywidgets as widgets

from tonggraph_nb.errors import TongGraphError
from tonggraph_nb.model.records import VariableId
from tonggraph_nb.widgets.controls import Notice, add_classes
from tonggraph_nb.widgets.state.commands import Commands, HandleInput
from tonggraph_nb.widgets.state.session import Session

# For a model with more variables than this, a menu lists only those in the picture.
_MAX_MENU_VARIABLES = 1500

type InputHandler = Callable[..., Commands]
"""Runs on the consumer. It may change its own view, and returns commands for any other change."""


def describe_error(error: BaseException | None) -> str:
    """The message for `error`. Any error but a `TongGraphError` is a bug, and is also logged."""
    if isinstance(error, TongGraphError):
        return str(error)
    logging.getLogger(__name__).error("The workbench failed", exc_info=error)
    return f"Something went wrong ({type(error).__name__}: {error})."


class View(widgets.VBox):
    """Part of a workbench. After construction, only `submit_input` runs outside the consumer."""

    shows_result: ClassVar[bool] = False
    """Whether to render also while the result is stale, in order to remove it from the screen."""

    def __init__(self, session: Session, *css_classes: str) -> None:
        super().__init__()
        add_classes(self, "tg-panel", *css_classes)
        self.session = session
        self._last_notice: Notice | None = None

    def render_widgets(self) -> None:
        """Set the widgets' traits from the session."""
        raise NotImplementedError

    def render_stale(self) -> None:
        """Replaces `render_widgets` between an edit from code and the next run. Must be fast."""
        if self.shows_result:
            self.render_widgets()

    def clear_output(self) -> None:
        """Replaces `render_widgets` while a tab is hidden, so that it holds nothing stale."""

    def bind_control[W: widgets.Widget](
        self, control: W, handler: InputHandler, notice: Notice
    ) -> W:
        """Call `handler` on a click, or with the control's new value. Errors go to `notice`."""
        if isinstance(control, widgets.Button):
            control.on_click(lambda _: self.submit_input(handler, notice))
        else:
            control.observe(lambda change: self.submit_input(handler, notice, change.new), "value")
        return control

    def bind_events(self, widget: widgets.Widget, handler: InputHandler, notice: Notice) -> None:
        """Call `handler` with each custom message from the widget's script."""
        widget.on_msg(lambda _widget, event, _buffers: self.submit_input(handler, notice, event))

    def submit_input(self, handler: InputHandler, notice: Notice, *arguments: object) -> None:
        """Have the consumer call `handler` and apply its commands.

        A trait change on the consumer thread is a view's own write, and is ignored. On any other
        thread it is user input, even if the consumer is rendering at the time.
        """
        if not self.session.queue.is_consumer_thread:
            self.session.queue.execute_command(
                HandleInput(
                    partial(self._call_handler, handler, notice, arguments),
                    lambda error: notice.set_message(describe_error(error)),
                    notice.set_message,
                )
            )

    def list_variable_options(
        self, *required_ids: VariableId | None
    ) -> list[tuple[str, VariableId]]:
        """Menu options for all variables or, in a large model, those drawn and `required_ids`."""
        variables = self.session.graph.model.variables
        if len(variables) <= _MAX_MENU_VARIABLES:
            ids = list(variables)
        else:
            drawn_ids = {node.id for node in self.session.diagram.variables}
            ids = sorted(drawn_ids.union(id for id in required_ids if id is not None))
        labels = {id: f" ({variables.labels[id]})" for id in ids if id in variables.labels}
        return [(variables.get_name(id) + labels.get(id, ""), id) for id in ids]

    def _call_handler(
        self, handler: InputHandler, notice: Notice, arguments: tuple[object, ...]
    ) -> Commands:
        if self._last_notice:
            self._last_notice.set_message()
        self._last_notice = notice
        return handler(*arguments)
