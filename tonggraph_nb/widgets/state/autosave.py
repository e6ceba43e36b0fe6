"""After each change, a worker writes the recovery file and the browser's copy of the model.

The consumer only copies the model, in a cycle of its own after the repaint. The worker serialises
and writes the copy, and enqueues the outcome.
"""

import sqlite3
import threading
import time
import uuid
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from typing import NamedTuple
from weakref import WeakKeyDictionary, WeakSet

from tonggraph_nb.errors import StoreError, TongGraphError
from tonggraph_nb.graph import Graph
from tonggraph_nb.model.model import Model
from tonggraph_nb.store import read_copy
from tonggraph_nb.widgets.state.command_queue import Command
from tonggraph_nb.widgets.state.history import DraftRows
from tonggraph_nb.widgets.state.recovery import RecoveryEntry, RecoveryStore, serialize_model
from tonggraph_nb.widgets.state.session import Document, Session
from tonggraph_nb.widgets.state.table_editor import has_table
from tonggraph_nb.widgets.state.tasks import start_worker

# Long enough for the browser to repaint first, and for the keys of one number to share a write.
DELAY_SECONDS = 0.2
# Serialising a larger model after each click would take the interpreter from inference.
MAX_NODES = 50_000
MAX_CELLS = 4_000_000
# The browser receives a copy after each change, so a larger one would delay the next repaint.
MAX_BACKUP_BYTES = 4 * 2**20
# A new workbench waits this long for the last write of the one that it replaces.
_HANDOVER_TIMEOUT_SECONDS = 5

_autosavers: WeakSet[Autosaver] = WeakSet()


@dataclass(frozen=True, eq=False)
class _Invoke(Command):
    """Call `function` on the consumer, with no render."""

    is_user_request = False
    function: Callable[[], None]

    def apply_to_session(self, session: Session) -> None:
        self.function()


class _DocumentCopy(NamedTuple):
    name: str
    model: Model | None
    """None if it is too large."""
    drafts: DraftRows
    recovery_id: str | None
    """None if no panel has edited it since its last copy."""
    is_current: bool


class Autosaver:
    """Only the consumer writes the attributes, and it calls `render_views` when it has."""

    def __init__(self, session: Session, store: RecoveryStore | None) -> None:
        self.store = store
        self.render_views: Callable[[], None] = lambda: None
        self.entries: list[RecoveryEntry] = []
        """The work of earlier workbenches of this cell, newest first."""
        self.error = ""
        """Why the last recovery file was not written."""
        self.backup: tuple[str, bytes] = "", b""
        """The name and SQLite file of the current model. Empty if it is too large."""
        self._session = session
        self._has_browser = False
        self._pending: dict[Document, bool] = {}
        """Whether each changed document needs a recovery file."""
        self._recovery_ids: WeakKeyDictionary[Document, str] = WeakKeyDictionary()
        self._change_count = 0
        self._is_running = False
        self._worker: threading.Thread | None = None

    def start_saving(self) -> None:
        """Follow the session's changes, and look for the work of earlier workbenches."""
        self._session.report_change = self._record_change
        if store := self.store:
            predecessors = [other for other in _autosavers if other.store == store]
            _autosavers.add(self)
            self._is_running = True
            copy = self._copy_document(self._session.document, is_edited=False)
            self._worker = start_worker(lambda: self._find_entries(store, copy, predecessors))

    def enable_backup(self) -> None:
        self._has_browser = True
        self._schedule_copy(self._session.document, needs_file=False)

    def join_worker(self, timeout: float) -> None:
        if worker := self._worker:
            worker.join(timeout)

    def _record_change(self, document: Document, is_panel_edit: bool) -> None:
        needs_file = is_panel_edit and self.store is not None
        if needs_file or (self._has_browser and self._session.is_watched):
            self._schedule_copy(document, needs_file)

    def _schedule_copy(self, document: Document, needs_file: bool) -> None:
        self._pending[document] = needs_file or self._pending.get(document, False)
        self._change_count += 1
        if not self._is_running:
            self._is_running = True
            self._worker = start_worker(self._save_changes)

    def _copy_document(self, document: Document, is_edited: bool) -> _DocumentCopy:
        model, is_current = document.graph.model, document is self._session.document
        if self._session.is_stale or not is_current:
            document.align_drafts()
        is_small = (
            len(model.variables) + len(model.factors) <= MAX_NODES
            and model.factors.tables.length[model.factors.get_ids()].sum() <= MAX_CELLS
        )
        recovery_id = self._recovery_ids.setdefault(document, uuid.uuid4().hex)
        return _DocumentCopy(
            document.name,
            deepcopy(model) if is_small else None,
            document.copy_drafts(),
            recovery_id if is_edited else None,
            is_current,
        )

    # On the worker

    def _find_entries(
        self, store: RecoveryStore, copy: _DocumentCopy, predecessors: list[Autosaver]
    ) -> None:
        while predecessors:
            predecessors.pop().join_worker(_HANDOVER_TIMEOUT_SECONDS)
        try:
            digest = serialize_model(copy.model).digest if copy.model else None
        except OSError, sqlite3.Error, StoreError:
            digest = None
        try:
            self._publish(entries=store.list_entries(digest))
        finally:
            self._save_changes()

    def _save_changes(self) -> None:
        copies: list[_DocumentCopy] = []
        seen_change_count = self._change_count
        is_finished = False

        def copy_pending_documents() -> None:
            nonlocal is_finished, seen_change_count
            if not self._pending:
                is_finished, self._is_running = True, False
            # A burst of edits from code is copied once, when it ends.
            elif any(self._pending.values()) or seen_change_count == self._change_count:
                copies.extend(self._copy_document(*item) for item in self._pending.items())
                self._pending.clear()
            seen_change_count = self._change_count

        try:
            while not is_finished:
                if self._pending:
                    time.sleep(DELAY_SECONDS)
                self._session.queue.execute_command(_Invoke(copy_pending_documents))
                while copies:
                    self._save_copy(copies.pop(0))
        except BaseException:
            self._is_running = False
            raise

    def _save_copy(self, copy: _DocumentCopy) -> None:
        content, error = b"", ""
        try:
            if not (model := copy.model):
                raise StoreError("the model is too large")
            content, digest = serialize_model(model)
            if self.store and copy.recovery_id:
                path = self.store.get_path(copy.recovery_id)
                counts = len(model.variables), len(model.evidence)
                entry = RecoveryEntry(path, copy.name, time.time(), *counts, digest, copy.drafts)
                self.store.write_entry(entry, content)
                self.store.prune_files({path, *(offer.path for offer in self.entries[:1])})
        except (OSError, sqlite3.Error, StoreError) as cause:
            error = str(cause)
        if copy.recovery_id:
            self._publish(error=error)
        if copy.is_current:
            self._publish(backup=(copy.name, content if len(content) <= MAX_BACKUP_BYTES else b""))

    def _publish(self, **attributes: object) -> None:
        def set_attributes() -> None:
            vars(self).update(attributes)
            self.render_views()

        self._session.queue.execute_command(_Invoke(set_attributes))


@dataclass(frozen=True, eq=False)
class RestoreEntry(Command):
    """Open a recovery file's model and drafts. The open graph is unchanged, as with `OpenGraph`."""

    entry: RecoveryEntry

    def apply_to_session(self, session: Session) -> None:
        try:
            entry = RecoveryEntry.read_file(self.entry.path)
            graph = Graph.from_model(read_copy(entry.path))
        except (OSError, sqlite3.Error, TongGraphError) as error:
            raise StoreError(f"Cannot restore {self.entry.name}: {error}") from error
        session.open_graph(graph, entry.name)
        for (table, row), cells in entry.drafts.items():
            if has_table(graph.model, table):
                editor = session.get_table_editor(table)
                row_count, column_count = editor.rows.shape
                if row in range(row_count) and cells.keys() <= set(range(column_count)):
                    editor.drafts[row] = cells
                    session.show_table(table, "Tables")
        document = session.document
        # Restored drafts are not typed ones: one undo reverts the whole restoration.
        document.recorded_drafts = document.copy_drafts()
        session.report_change(document, True)
