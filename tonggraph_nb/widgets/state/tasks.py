"""The task runner: computations on worker threads, so that a slow one never blocks the panels.

A worker's function takes immutable inputs and returns a value. The worker enqueues its progress
and its outcome, and the consumer copies them into the `Task`, which is therefore constant during
a render.
"""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tonggraph_nb.widgets.state.command_queue import Command

if TYPE_CHECKING:
    from tonggraph_nb.widgets.state.session import Session

# A task that finishes within this time is never shown as running, so the picture does not flicker.
SYNC_TIMEOUT_SECONDS = 0.25
# Each report costs a render.
PROGRESS_INTERVAL_SECONDS = 0.25


class TaskCancelledError(Exception):
    """Raised on a worker, by `TaskReporter.report_progress`, once its task is cancelled."""


def start_worker(function: Callable[[], object]) -> threading.Thread:
    """Call `function` on a daemon thread, which does not delay interpreter exit."""
    thread = threading.Thread(target=function, daemon=True)
    thread.start()
    return thread


class TaskReporter:
    """A worker's only access to its task."""

    def __init__(self, enqueue_status: Callable[[str], None]) -> None:
        self.is_cancelled = False
        self._enqueue_status = enqueue_status
        self._status = ""
        self._last_report_time = time.monotonic()

    def report_progress(self, status: str | None = None) -> None:
        """Raise `TaskCancelledError` if the task is cancelled. It never blocks."""
        if self.is_cancelled:
            raise TaskCancelledError("Stopped.")
        self._status = status or self._status
        if time.monotonic() - self._last_report_time > PROGRESS_INTERVAL_SECONDS:
            self._last_report_time = time.monotonic()
            self._enqueue_status(self._status)


class Task[Result]:
    """One call of `function` on a worker. Only the consumer writes the public attributes."""

    def __init__(
        self, function: Callable[[TaskReporter], Result], enqueue: Callable[[Command], None]
    ) -> None:
        self.status = ""
        self.is_done = False
        self.result: Result | None = None
        self.error: BaseException | None = None
        self._outcome: tuple[Result | None, BaseException | None] | None = None
        self._reporter = TaskReporter(lambda status: enqueue(TaskProgressed(self, status)))

        def run_function() -> None:
            try:
                self._outcome = function(self._reporter), None
            except BaseException as error:
                self._outcome = None, error
            enqueue(TaskFinished(self))

        self._worker = start_worker(run_function)

    @property
    def is_worker_alive(self) -> bool:
        return self._worker.is_alive()

    def request_cancellation(self) -> None:
        self._reporter.is_cancelled = True

    def join_worker(self, timeout: float | None = None) -> None:
        """Wait for the worker to exit, which it does after it enqueues `TaskFinished`."""
        self._worker.join(timeout)

    def collect_outcome(self) -> bool:
        """Copy the worker's result or error, once. Returns whether this call did so."""
        if self.is_done or self._outcome is None:
            return False
        self.result, self.error = self._outcome
        self.is_done = True
        return True


type AnyTask = Task[Any]


@dataclass(frozen=True, eq=False)
class TaskProgressed(Command):
    is_user_request = False
    task: AnyTask
    status: str

    def apply_to_session(self, session: Session) -> None:
        self.task.status = self.status
        session.needs_render |= not self.task.is_done and session.tasks.is_current(self.task)


@dataclass(frozen=True, eq=False)
class TaskFinished(Command):
    is_user_request = False
    task: AnyTask

    def apply_to_session(self, session: Session) -> None:
        session.needs_render |= self.task.collect_outcome() and session.tasks.is_current(self.task)


class TaskRunner:
    """All tasks of a session, with at most one current task for each name."""

    def __init__(self, enqueue: Callable[[Command], None]) -> None:
        self._enqueue = enqueue
        self._current_tasks: dict[str, tuple[object, AnyTask]] = {}
        self._started_tasks: list[AnyTask] = []
        """Includes discarded tasks whose workers have not yet noticed their cancellation."""

    def submit_task[Result](
        self,
        name: str,
        cache_key: object,
        function: Callable[[TaskReporter], Result],
        wait: bool = True,
    ) -> Task[Result]:
        """The task `name`, which is cancelled and restarted if `cache_key` has changed.

        With `wait`, a new task is awaited for up to `SYNC_TIMEOUT_SECONDS`, under the model lock.
        """
        if name in self._current_tasks and self._current_tasks[name][0] == cache_key:
            return self._current_tasks[name][1]
        self.discard_task(name)
        task = Task(function, self._enqueue)
        self._current_tasks[name] = cache_key, task
        self._started_tasks = [*self.list_unfinished_tasks(), task]
        if wait:
            task.join_worker(SYNC_TIMEOUT_SECONDS)
            task.collect_outcome()
        return task

    def discard_task(self, name: str) -> None:
        """Cancel the task `name`, if there is one, and ignore its outcome."""
        if name in self._current_tasks:
            self._current_tasks.pop(name)[1].request_cancellation()

    def discard_all_tasks(self) -> None:
        for name in list(self._current_tasks):
            self.discard_task(name)

    def is_current(self, task: AnyTask) -> bool:
        return any(task is current_task for _, current_task in self._current_tasks.values())

    def list_unfinished_tasks(self) -> list[AnyTask]:
        return [task for task in self._started_tasks if not task.is_done or task.is_worker_alive]
