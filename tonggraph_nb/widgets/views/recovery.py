"""The offer to restore the work of an earlier workbench of the same cell."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import ipywidgets as widgets

from tonggraph_nb.widgets.controls import Notice, make_button, set_options
from tonggraph_nb.widgets.state.autosave import Autosaver, RestoreEntry
from tonggraph_nb.widgets.state.command_queue import Command
from tonggraph_nb.widgets.state.recovery import RecoveryEntry
from tonggraph_nb.widgets.state.session import Document, Session
from tonggraph_nb.widgets.views.prompt import Prompt
from tonggraph_nb.widgets.views.view import View


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def describe_closed_file(path: Path) -> str:
    return f"Edits no longer go to {path.name}. Undo returns to it."


def describe_entry(entry: RecoveryEntry) -> str:
    counts = [format_count(entry.variable_count, "variable")]
    if entry.observation_count:
        counts.append(format_count(entry.observation_count, "observation"))
    if entry.drafts:
        counts.append(format_count(len(entry.drafts), "draft"))
    time = datetime.fromtimestamp(entry.timestamp).astimezone()
    return f"{entry.name}: {', '.join(counts)} · {time.day} {time:%b %H:%M %Z}"


class RecoveryView(View):
    def __init__(self, session: Session, autosaver: Autosaver, notice: Notice) -> None:
        super().__init__(session)
        self._autosaver, self._notice = autosaver, notice
        self._is_dismissed = False
        self._restored_documents: set[Document] = set()
        self.menu = widgets.Dropdown(description="Earlier work in this cell")
        self.restore_button = make_button("Restore", tooltip="Open this model. Undo closes it.")
        self.dismiss_button = make_button("Dismiss", tooltip="Hide this until the cell runs again")
        self.bind_control(self.restore_button, self._restore_entry, notice)
        self.bind_control(self.dismiss_button, self._dismiss_offer, notice)
        self.prompt = Prompt(self.menu, self.restore_button, self.dismiss_button)
        self.children = [self.prompt]

    def render_widgets(self) -> None:
        entries = self._autosaver.entries
        options = [(describe_entry(entry), index) for index, entry in enumerate(entries)]
        set_options(self.menu, options, self.menu.value or 0)
        is_restored = self.session.document in self._restored_documents
        self.prompt.set_open(bool(entries) and not (self._is_dismissed or is_restored))

    def _restore_entry(self) -> Iterator[Command]:
        if self.prompt.is_open:  # The second click of a double click arrives after it has closed.
            previous_path = self.session.graph.path
            yield RestoreEntry(self._autosaver.entries[self.menu.value or 0])
            self._restored_documents.add(self.session.document)
            if previous_path:
                self._notice.set_message(describe_closed_file(previous_path), "warning")

    def _dismiss_offer(self) -> None:
        self._is_dismissed = True
