"""Open a model's SQLite file, and commit each model transaction as one SQLite transaction.

The file uses a rollback journal and not WAL, so it is self-contained between edits and
works on NFS. No lock is held between edits. Before each write, the file's metadata and a
revision counter show whether it was replaced or another writer has changed it.
"""

import os
import sqlite3
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from copy import deepcopy
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from tonggraph_nb.errors import StoreError
from tonggraph_nb.model.model import COLLECTIONS, Change, Collection, Model, RecordKey
from tonggraph_nb.store.rows import SCHEMA, read_rows, write_rows

APPLICATION_ID = b"TGnb"
FORMAT_VERSION = 1


class _FileStatus(NamedTuple):
    content_signature: tuple[int, int, int]
    """The inode, size and modification time."""
    change_time: int
    """Changes with the content even if the modification time is preserved, and with `chmod`."""


class Store:
    """The SQLite file of a model.

    An existing file is loaded into `model`. A missing or empty file is initialised from it.
    With `attach`, each later transaction of the model is written to the file.
    """

    def __init__(self, path: str | os.PathLike[str], model: Model, attach: bool = True) -> None:
        self.path = Path(path).expanduser().absolute()
        self._model = model
        self._is_closed = False
        self._revision = 0
        self._pending_revision: int | None = None
        """The revision that `write` is writing."""
        with self._translate_errors("open"):
            is_new = not self.path.exists() or not self.path.stat().st_size
            if not is_new:
                _check_header(self.path)
            self._connection = _open_connection(self.path)
            try:
                if is_new:
                    _create_tables(self._connection, model)
                else:
                    self._load_model()
                self._status = _read_status(self.path)
            except BaseException:
                self._connection.close()
                raise
        if attach:
            model.storage = self

    def write(self, changes: list[Change], receipt: list[object]) -> None:
        """Commit `changes`, and append to `receipt` atomically with the commit."""
        if self._is_closed:
            raise StoreError(f"{self.path} is closed. Open it again with Graph.open to edit it.")
        keys: defaultdict[Collection, dict[RecordKey, None]] = defaultdict(dict)
        for change in changes:
            keys[change.collection].update(dict.fromkeys(change.keys))
        with self._translate_errors("write to"):
            # The metadata is checked first: SQLite must not modify a foreign file.
            if not self._is_file_unchanged():
                raise self._create_conflict_error()
            self._connection.execute("BEGIN IMMEDIATE")
            if self._read_counters()["revision"] != self._revision:
                raise self._create_conflict_error()
            self._pending_revision = self._revision + 1
            for collection, changed_keys in keys.items():
                write_rows(self._connection, self._model, collection, changed_keys)
            _write_counters(self._connection, self._model, self._pending_revision)
            # No bytecode runs between the commit and the append, so no signal handler can.
            receipt.extend(map(self._connection.execute, ["COMMIT"]))

    def finish_write(self, is_committed: bool) -> None:
        """Roll back an incomplete `write`, and record the state in which it left the file."""
        with suppress(sqlite3.Error):
            self._connection.rollback()
        if self._pending_revision is not None:
            if is_committed:
                self._revision = self._pending_revision
            self._status = _read_status(self.path)
            self._pending_revision = None

    def has_path(self, path: Path) -> bool:
        """Return whether `path` names this store's file, directly or through symbolic links."""
        return path.resolve() == self.path.resolve()

    def save(self, replace_file: Callable[[], None]) -> None:
        """Synchronise the file with the model, by calling `replace_file` if the file has changed.

        Later edits go to the new file, unless the store is closed.
        """
        with self._model.lock:
            if self._model.in_transaction:
                raise StoreError(
                    f"Cannot write the graph to its own file {self.path} inside a transaction. "
                    "The file is updated when the transaction commits."
                )
            with suppress(sqlite3.Error, KeyError):
                if (
                    self._is_file_unchanged()
                    and self._read_counters()["revision"] == self._revision
                ):
                    return
            replace_file()
            if not self._is_closed:
                with self._translate_errors("open"):
                    previous, self._connection = self._connection, _open_connection(self.path)
                previous.close()
                self._revision, self._status = 0, _read_status(self.path)

    def close(self) -> None:
        with self._model.lock:
            self._is_closed = True
            self._connection.close()

    def _is_file_unchanged(self) -> bool:
        status = _read_status(self.path)
        if status is None or self._status is None:
            return False
        if status.content_signature != self._status.content_signature:
            return False
        return status.change_time == self._status.change_time or self._has_committed_rows()

    def _has_committed_rows(self) -> bool:
        """Return whether the file's rows are those of the model before the open transaction."""
        committed = deepcopy(self._model)
        committed.revert(self._model.journal)
        # A new connection, because SQLite's page cache does not notice an overwritten file.
        with (
            closing(_open_connection(self.path)) as actual,
            closing(_open_connection(":memory:")) as expected,
        ):
            _create_tables(expected, committed)
            queries = (f"SELECT * FROM {table} ORDER BY 1, 2" for table in COLLECTIONS)
            is_equal = all(
                actual_row == expected_row
                for query in queries
                for actual_row, expected_row in zip_longest(
                    actual.execute(query), expected.execute(query)
                )
            )
        self._connection.execute("PRAGMA shrink_memory")  # Equal rows may be on other pages.
        return is_equal

    def _create_conflict_error(self) -> StoreError:
        return StoreError(
            f"{self.path} was changed by another Graph or program, replaced or deleted since this "
            "Graph read it, so this edit was not made. Open the file again to continue from its "
            "current state, or save this graph with tg.write."
        )

    def _load_model(self) -> None:
        model = self._model
        with self._connection:
            self._connection.execute("BEGIN DEFERRED")
            try:
                (integrity_status,) = self._connection.execute("PRAGMA quick_check").fetchone()
                if integrity_status != "ok":
                    raise ValueError(integrity_status)
                counters = self._read_counters()
                self._revision, model.epoch = counters["revision"], counters["epoch"]
                model.next_id = {name: int(counters[name]) for name in model.next_id}
                read_rows(self._connection, model)
            except (ValueError, TypeError, LookupError) as error:
                raise StoreError(f"{self.path} is damaged ({error}).") from error

    def _read_counters(self) -> dict[str, int]:
        return dict(self._connection.execute("SELECT name, value FROM counters"))

    @contextmanager
    def _translate_errors(self, action: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"Cannot {action} {self.path}: {error}.") from error


def _open_connection(path: Path | str) -> sqlite3.Connection:
    return sqlite3.connect(path, isolation_level=None, check_same_thread=False)


def _read_status(path: Path) -> _FileStatus | None:
    """Return None if the file is missing or inaccessible."""
    try:
        status = path.stat()
    except OSError:
        return None
    return _FileStatus((status.st_ino, status.st_size, status.st_mtime_ns), status.st_ctime_ns)


def _create_tables(connection: sqlite3.Connection, model: Model) -> None:
    """Write the whole model to an empty database, as revision 0."""
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        connection.execute(f"PRAGMA application_id = {int.from_bytes(APPLICATION_ID)}")
        connection.execute(f"PRAGMA user_version = {FORMAT_VERSION}")
        for table, columns in SCHEMA.items():
            connection.execute(f"CREATE TABLE {table} ({columns})")
        for collection in COLLECTIONS:
            write_rows(connection, model, collection, getattr(model, collection))
        _write_counters(connection, model, 0)


def _write_counters(connection: sqlite3.Connection, model: Model, revision: int) -> None:
    counters = {**model.next_id, "epoch": model.epoch, "revision": revision}
    connection.executemany("REPLACE INTO counters VALUES (?, ?)", counters.items())


def _check_header(path: Path) -> None:
    """Reject other files by their header, since SQLite may write to a file as it opens it."""
    with path.open("rb") as file:
        header = file.read(72)
    if not header.startswith(b"SQLite format 3\0") or header[68:72] != APPLICATION_ID:
        raise StoreError(
            f"{path} is not a tonggraph_nb file. Read other kinds of model with tg.read."
        )
    if (version := int.from_bytes(header[60:64])) > FORMAT_VERSION:
        raise StoreError(
            f"{path} has format version {version}, from a newer tonggraph_nb; this one reads "
            f"up to version {FORMAT_VERSION}. Upgrade the package to open it."
        )


def read_copy(path: Path) -> Model:
    """Load the model in `path`, detached from the file."""
    _check_header(path)
    model = Model()
    Store(path, model, attach=False).close()
    return model


def write_copy(model: Model, path: Path) -> None:
    """Write `model` to a temporary file, and then atomically replace `path` with it."""
    with model.lock, tempfile.TemporaryDirectory(dir=path.parent) as temporary_directory:
        with closing(Store(Path(temporary_directory, path.name), model, attach=False)) as store:
            temporary_path = store.path
        temporary_path.replace(path)
