"""The context manager of a transaction, atomic under `KeyboardInterrupt` at any point.

`try` and `finally` are not enough, because a signal handler can raise on entry to `__exit__`,
before its first statement. Two rules close that gap:

1. The steps that end a transaction (apply the outcome, notify the listeners, release the
   lock) are idempotent.
2. The `with` statement holds the only reference to the callable that `__exit__` returns, and
   releases it however the statement ends. If the steps have not completed by then, a weak
   reference callback (`_recover_transaction`) runs them again, before any `except` clause
   of the caller.

No signal handler is replaced, so this holds for every signal and every thread.
"""

import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tonggraph_nb.model.model import Change, Listener, Model, Savepoint


class _GuardedExit:
    """The descriptor for `Transaction.__exit__`, which implements rule 2."""

    def __get__(self, transaction: Transaction | None, owner: type) -> Callable[..., None]:
        if transaction is None:  # Python 3.14's `ExitStack` looks the method up on the class.
            return Transaction._exit_block
        # Unlike a bound method, a partial is not referenced by the frame in a traceback.
        exit_function = partial(transaction._exit_block)
        if transaction._savepoint is None:
            transaction._guard = weakref.ref(exit_function, transaction._recover_transaction)
        return exit_function


class Transaction:
    """One `with model.transaction():` block."""

    __exit__ = _GuardedExit()

    def __init__(self, model: Model) -> None:
        self._model = model
        self._guard: object = None
        self._savepoint: Savepoint | None = None
        self._outer_lock_count: int | None = None
        self._receipt: list[object] = []
        """Non-empty once the transaction is committed."""
        self._has_error = False
        """Whether an error, and not an interrupt, ended it. Its ids then stay allocated."""
        self._changes: list[Change] = []
        self._listeners: list[weakref.WeakMethod[Listener]] = []
        self._notified: dict[int, object] = {}
        """The keys are indices into `_listeners`."""

    def __enter__(self) -> None:
        model = self._model
        if self._receipt:
            raise RuntimeError("This transaction is already committed. Call transaction() again.")
        self._outer_lock_count = model.get_lock_count()
        model.lock.acquire()
        self._savepoint = model.create_savepoint()
        model.depth += 1

    def _exit_block(self, exception_type: type[BaseException] | None, *_: object) -> None:
        model = self._model
        try:
            if exception_type is None:
                if model.storage and model.depth == 1 and model.journal:
                    model.storage.write(model.journal, self._receipt)
                else:
                    self._receipt.append(None)
            else:
                self._has_error = issubclass(exception_type, Exception)
        except Exception:
            self._has_error = True
            raise
        finally:
            self._apply_outcome()
            try:
                self._notify_listeners()
            except BaseException:
                # Rule 2 does not cover an `ExitStack`, which can keep its callable alive.
                self._recover_transaction(None)
                raise
            self._release_lock()
            self._guard = None

    def _recover_transaction(self, _: object) -> None:
        """Complete a transaction after an interrupt or a listener's error, which is propagating."""
        self._guard = None
        try:
            while self._savepoint is not None:
                with suppress(KeyboardInterrupt):
                    self._apply_outcome()
            self._notify_listeners()
        finally:
            while self._outer_lock_count is not None:
                with suppress(KeyboardInterrupt):
                    self._release_lock()

    def _apply_outcome(self) -> None:
        """Keep the edits if they are committed, and otherwise roll them back."""
        model = self._model
        if self._savepoint is not None:
            depth = self._savepoint[0]
            if model.storage and not depth:
                model.storage.finish_write(is_committed=bool(self._receipt))
            if not self._receipt:
                model.roll_back(self._savepoint, release_ids=not self._has_error)
            elif model.journal and not depth:
                self._listeners = model.listeners
                self._changes, model.journal = model.journal, []
            model.depth = depth
            self._savepoint = None

    def _release_lock(self) -> None:
        if self._outer_lock_count is not None:
            for _ in range(self._model.get_lock_count() - self._outer_lock_count):
                self._model.lock.release()
            self._outer_lock_count = None

    def _notify_listeners(self) -> None:
        """Call each listener that has not yet returned or failed."""
        for index, reference in enumerate(self._listeners):
            if index not in self._notified and (listener := reference()):
                try:
                    # One statement, so no interrupt separates the return from its record.
                    self._notified[index] = listener(self._changes)
                except Exception as error:
                    self._notified[index] = type(error)
                    raise
