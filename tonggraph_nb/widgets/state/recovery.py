"""Recovery files: private copies of edited models, in the user's Jupyter data directory.

A recovery file is a model's SQLite file with one more table, whose one row is JSON: the model's
name, its counts and its drafts. Each edited document has its own file, so an edit never replaces
the work of an earlier workbench.
"""

import hashlib
import json
import os
import sqlite3
import sys
import tempfile
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from jupyter_core.paths import jupyter_data_dir

from tonggraph_nb.model.model import Model
from tonggraph_nb.store import write_copy
from tonggraph_nb.widgets.state.history import DraftRows

# The oldest files are deleted beyond these limits. A classroom model takes about 50 kB.
MAX_FILES_PER_CELL = 20
MAX_FILES = 1000
MAX_TOTAL_BYTES = 256 * 2**20

_CONTENT_TABLES = ("nodes", "edges", "variables", "factors", "evidence", "positions")


def get_notebook_path() -> Path | None:
    """The notebook of this kernel. None in a script, and under Voila, whose visitors share one."""
    is_voila = "VOILA_KERNEL_ID" in os.environ or "VOILA_PREHEAT" in os.environ
    name = os.environ.get("JPY_SESSION_NAME")
    return Path(name).absolute() if name and not is_voila else None


def get_cell_id() -> str | None:
    """The id of the cell that the kernel is executing, if the front end sent one."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    kernel = getattr(shell, "kernel", None)
    return kernel.get_parent().get("metadata", {}).get("cellId") if kernel else None


class SerializedModel(NamedTuple):
    content: bytes
    """An SQLite file."""
    digest: str
    """Equal for models with equal records, whatever their persisted results."""


def serialize_model(model: Model) -> SerializedModel:
    digest = hashlib.sha256()
    with tempfile.TemporaryDirectory() as directory:
        write_copy(model, path := Path(directory, "model.db"))
        with closing(sqlite3.connect(path)) as connection:
            for table in _CONTENT_TABLES:
                for row in connection.execute(f"SELECT * FROM {table} ORDER BY 1, 2"):
                    digest.update(repr((table, row)).encode())
        return SerializedModel(path.read_bytes(), digest.hexdigest())


@dataclass(frozen=True)
class RecoveryEntry:
    """The description of a recovery file."""

    path: Path
    name: str
    timestamp: float
    variable_count: int
    observation_count: int
    digest: str
    drafts: DraftRows

    def encode_json(self) -> str:
        drafts = [[*table, row, cells] for (table, row), cells in self.drafts.items()]
        return json.dumps({**vars(self), "path": None, "drafts": drafts})

    @classmethod
    def read_file(cls, path: Path) -> Self:
        with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as connection:
            fields = json.loads(connection.execute("SELECT json FROM recovery").fetchone()[0])
        drafts: DraftRows = {
            ((kind, int(id)), int(row)): {int(column): str(text) for column, text in cells.items()}
            for kind, id, row, cells in fields["drafts"]
        }
        counts = int(fields["variable_count"]), int(fields["observation_count"])
        name, digest = str(fields["name"]), str(fields["digest"])
        return cls(path, name, path.stat().st_mtime, *counts, digest, drafts)


@dataclass(frozen=True)
class RecoveryStore:
    """The recovery files of one cell of one notebook."""

    directory: Path
    cell_key: str

    @classmethod
    def find_for_current_cell(cls) -> Self | None:
        if not ((notebook_path := get_notebook_path()) and (cell_id := get_cell_id())):
            return None
        key = hashlib.sha256(json.dumps([str(notebook_path), cell_id]).encode()).hexdigest()
        return cls(Path(jupyter_data_dir(), "tonggraph_nb", "recovery").absolute(), key[:32])

    def get_path(self, document_id: str) -> Path:
        return self.directory / f"{self.cell_key}-{document_id}.db"

    def list_entries(self, current_digest: str | None) -> list[RecoveryEntry]:
        """The readable entries that differ from each other and the current model, newest first."""
        entries: list[RecoveryEntry] = []
        seen: list[tuple[str | None, DraftRows]] = [(current_digest, {})]
        for path, _ in self._list_files(f"{self.cell_key}-*.db"):
            with suppress(
                OSError, sqlite3.Error, ValueError, TypeError, LookupError, AttributeError
            ):
                entry = RecoveryEntry.read_file(path)
                if (entry.digest, entry.drafts) not in seen:
                    seen.append((entry.digest, entry.drafts))
                    entries.append(entry)
        return entries

    def write_entry(self, entry: RecoveryEntry, content: bytes) -> None:
        """Replace `entry.path` atomically with the SQLite file `content` and the description."""
        with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
            connection.deserialize(content)
            connection.execute("CREATE TABLE recovery (json TEXT)")
            connection.execute("INSERT INTO recovery VALUES (?)", [entry.encode_json()])
            content = connection.serialize()
        self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.directory.stat().st_mode & 0o077:
            self.directory.chmod(0o700)
        descriptor, temporary_name = tempfile.mkstemp(".tmp", dir=self.directory)  # Mode 0600
        try:
            with open(descriptor, "wb") as file:
                file.write(content)
                file.flush()
                os.fsync(descriptor)
            os.replace(temporary_name, entry.path)
        finally:
            Path(temporary_name).unlink(missing_ok=True)

    def prune_files(self, protected_paths: set[Path]) -> None:
        """Delete the oldest files beyond the limits, except `protected_paths`."""
        cell_file_count = file_count = byte_count = 0
        for path, status in self._list_files("*"):
            is_own = path.name.startswith(self.cell_key)
            if path not in protected_paths and (
                (is_own and cell_file_count >= MAX_FILES_PER_CELL)
                or file_count >= MAX_FILES
                or byte_count + status.st_size > MAX_TOTAL_BYTES
            ):
                path.unlink(missing_ok=True)
            else:
                cell_file_count += is_own
                file_count += 1
                byte_count += status.st_size

    def _list_files(self, pattern: str) -> list[tuple[Path, os.stat_result]]:
        """Newest first. Another kernel may delete a file at any time."""
        files = []
        for path in self.directory.glob(pattern):
            with suppress(OSError):
                files.append((path, path.stat()))
        return sorted(files, key=lambda file: file[1].st_mtime_ns, reverse=True)
