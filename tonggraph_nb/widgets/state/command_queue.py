"""The workbench's one command queue and its one consumer.

Any thread may enqueue a command. Only the consumer applies commands, mutates the session and
renders, and it holds the model lock while it does. That is the only lock that it waits for, so
there is no lock order, and one rule prevents deadlock: a thread that holds the model lock never
waits for the consumer.

The consumer is a daemon thread that starts on demand and exits when the queue is empty. An idle
workbench therefore has no thread, and none delays interpreter exit.
"""

import logging
import threading
import time
from collections import deque
from concurrent.futures import Future
from contextlib import suppress
from contextvars import Context, copy_context
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from tonggraph_nb.model.model import Change

if TYPE_CHECKING:
    from tonggraph_nb.widgets.state.session import Document, Session

# Edits from code come in bursts. Inference restarts once there has been no edit for this long.
DEBOUNCE_SECONDS = 0.04
# During a burst the consumer takes the model lock once for this many edits, so that it neither
# slows the editing thread nor lets the queue grow without bound.
_MAX_DEFERRED_CHANGES = 1000


class Command:
    """An immutable message to the consumer."""

    is_user_request: ClassVar[bool] = True
    """Whether it ends the debounce delay and always renders. False for a worker's reports."""

    def apply_to_session(self, session: Session) -> None:
        """Change the model or the session. Called by the consumer, under the model lock."""
        raise NotImplementedError

    def handle_error(self, error: BaseException) -> None:
        """Called by the consumer if the command, or the render after it, raises `error`."""
        raise error


@dataclass(frozen=True, eq=False)
class Refresh(Command):
    """Start inference if the result is stale, and render."""

    def apply_to_session(self, session: Session) -> None:
        pass


@dataclass(frozen=True, eq=False)
class ModelChanged(Command):
    """A transaction was committed. This is all that a model listener enqueues."""

    is_user_request = False
    document: Document
    changes: list[Change]
    cause: Command | None
    """The command of this queue that made the edit, or None for any other source."""

    def apply_to_session(self, session: Session) -> None:
        session.record_changes(self.document, self.changes, self.cause)


class _Entry(NamedTuple):
    command: Command
    context: Context | None = None
    """The sender's context, in which Jupyter records the cell or event that output belongs to."""
    future: Future[None] | None = None


class CommandQueue:
    """Delivers commands to the consumer in order, except that `ModelChanged` goes first.

    That priority means that a command such as undo sees every edit committed before it runs.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        # Both are implemented in C, so Ctrl-C in a sender cannot leave either inconsistent.
        self._inbox: SimpleQueue[_Entry] = SimpleQueue()
        self._consumer_token = threading.Lock()
        """Held by the consumer thread while it runs. No thread waits for it."""
        # Only the consumer writes the remaining attributes.
        self._consumer: threading.Thread | None = None
        self._pending_changes: deque[Command] = deque()
        self._pending_entries: deque[_Entry] = deque()
        self._active_command: Command | None = None
        self._debounce_deadline: float | None = None

    @property
    def is_consumer_thread(self) -> bool:
        return threading.current_thread() is self._consumer

    def enqueue_command(self, command: Command) -> None:
        """Return at once. An exception from `command` is logged."""
        self._put_entry(_Entry(command))

    def enqueue_changes(self, document: Document, changes: list[Change]) -> None:
        cause = self._active_command if self.is_consumer_thread else None
        self.enqueue_command(ModelChanged(document, changes, cause))

    def execute_command(self, command: Command) -> None:
        """Wait until `command` is applied and rendered, and raise what that raised.

        A thread that holds the model lock does not wait: `command` is applied after its release.
        """
        future: Future[None] | None = None if self._session.is_lock_held else Future()
        self._put_entry(_Entry(command, copy_context(), future))
        if future:
            future.result()

    def join_consumer(self, timeout: float | None = None) -> None:
        """Wait for the current consumer thread, if any, to exit."""
        if consumer := self._consumer:
            consumer.join(timeout)

    def apply_command(self, command: Command) -> None:
        """Apply `command`, then record the edits that it made. Only the consumer may call this."""
        outer_command, self._active_command = self._active_command, command
        try:
            command.apply_to_session(self._session)
        finally:
            self._active_command = outer_command
            self._apply_model_changes()
            if command.is_user_request:
                self._session.record_drafts(command)

    def _put_entry(self, entry: _Entry) -> None:
        self._inbox.put(entry)
        if not self._consumer_token.locked():
            threading.Thread(target=self._run_consumer, daemon=True).start()

    def _run_consumer(self) -> None:
        # The inbox is tested again after each release, since a sender that found the token held
        # started no thread. A thread that does not get the token exits.
        while not self._inbox.empty() and self._consumer_token.acquire(blocking=False):
            try:
                self._consumer = threading.current_thread()
                while self._wait_for_work():
                    entry = self._pending_entries.popleft() if self._pending_entries else None
                    ((entry and entry.context) or Context()).run(self._process_entry, entry)
            finally:
                self._consumer_token.release()

    def _wait_for_work(self) -> bool:
        """Block during the debounce delay. Returns False if there is nothing left to do."""
        self._read_inbox()
        # A current result must leave the screen at the first edit. Later edits can accumulate.
        batch_size = _MAX_DEFERRED_CHANGES if self._session.is_stale else 1
        while not self._pending_entries and len(self._pending_changes) < batch_size:
            if self._debounce_deadline is None:
                return False
            if (timeout := self._debounce_deadline - time.monotonic()) <= 0:
                break
            with suppress(Empty):
                self._route_entry(self._inbox.get(timeout=timeout))
        return True

    def _read_inbox(self) -> None:
        while not self._inbox.empty():
            self._route_entry(self._inbox.get())

    def _route_entry(self, entry: _Entry) -> None:
        if isinstance(entry.command, ModelChanged):
            self._pending_changes.append(entry.command)
            self._debounce_deadline = time.monotonic() + DEBOUNCE_SECONDS
        else:
            self._pending_entries.append(entry)

    def _apply_model_changes(self) -> None:
        self._read_inbox()
        while self._pending_changes:
            self._pending_changes.popleft().apply_to_session(self._session)

    def _process_entry(self, entry: _Entry | None) -> None:
        """One cycle: record edits, apply the command of `entry` if there is one, and render."""
        command, _, future = entry or (None, None, None)
        try:
            with self._session.lock:
                try:
                    self._apply_and_render(command)
                except BaseException as error:
                    if command is None:
                        raise
                    command.handle_error(error)
        except BaseException as error:
            if future:
                future.set_exception(error)
            else:
                logging.getLogger(__name__).exception("The workbench failed")
        else:
            if future:
                future.set_result(None)

    def _apply_and_render(self, command: Command | None) -> None:
        session = self._session
        try:
            self._apply_model_changes()
            if command:
                self.apply_command(command)
        finally:  # A rejected input is rendered too, which restores its control's value.
            is_requested = command is not None and command.is_user_request
            deadline = self._debounce_deadline
            is_due = deadline is not None and deadline <= time.monotonic()
            if is_requested or is_due:
                self._debounce_deadline = None
            if is_requested or (is_due and session.is_watched):
                session.start_analysis_if_stale()
                session.render_state()
            elif session.needs_render:
                session.render_state()
