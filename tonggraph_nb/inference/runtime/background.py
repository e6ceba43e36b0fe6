"""Run work that cannot be divided into chunks on a daemon thread, so that Ctrl-C ends the wait.

The work is abandoned, not stopped: it must not write to anything that the caller reuses.
"""

import threading
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, wait
from contextvars import ContextVar, copy_context

from tonggraph_nb.model.records import Bools

# A wait with no timeout does not see Ctrl-C on Windows, nor `cancellation_event` anywhere.
_POLL_SECONDS = 0.05
# One numpy call on an array of this many cells takes up to about a tenth of a second.
MAX_FOREGROUND_CELLS = 1 << 20
# A compiled kernel makes this many array reads in some milliseconds.
MAX_FOREGROUND_WORK = 3_000_000

cancellation_event: ContextVar[threading.Event | None] = ContextVar("cancellation", default=None)
"""Ends `wait_for_result` on a worker thread, which Ctrl-C does not reach."""


def start_daemon[Result](function: Callable[[], Result]) -> Future[Result]:
    """Call `function` on a new thread. Unlike an executor's, it is not joined at exit."""
    future: Future[Result] = Future()

    def run_function() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run_function, daemon=True, context=copy_context()).start()
    return future


def wait_for_result[Result](future: Future[Result]) -> Result:
    """Wait for `future`. Raises `CancelledError` once `cancellation_event` is set."""
    cancelled = cancellation_event.get()
    while not wait([future], _POLL_SECONDS).done:
        if cancelled and cancelled.is_set():
            raise CancelledError
    return future.result()


def run_interruptibly[Result](cell_count: float, function: Callable[[], Result]) -> Result:
    """Call `function`, whose numpy calls release the GIL and cover `cell_count` cells each."""
    if cell_count <= MAX_FOREGROUND_CELLS:
        return function()
    return wait_for_result(start_daemon(function))


def call_interruptibly[Result](
    work: float, function: Callable[[], Result], cancel_flag: Bools | None = None
) -> Result:
    """Call a kernel, or another function that releases the GIL, of `work` array reads.

    Python runs signal handlers only between compiled calls, so a large job runs on a worker
    thread. An interrupt sets `cancel_flag`, which `function` polls; the caller must then discard
    every array that `function` writes.
    """
    if work <= MAX_FOREGROUND_WORK:
        return function()
    try:
        return wait_for_result(start_daemon(function))
    except BaseException:
        if cancel_flag is not None:
            cancel_flag[:] = True
        raise
