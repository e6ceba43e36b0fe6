"""Model files in the notebook's directory: listing them, and storing the open graph in one."""

import os
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from tonggraph_nb.errors import ModelError, StoreError
from tonggraph_nb.graph.binding import bind_file
from tonggraph_nb.io import disk, files
from tonggraph_nb.widgets.state.command_queue import Command
from tonggraph_nb.widgets.state.session import Session

# The search is breadth-first, and stops at either limit, since a home directory can be huge.
MAX_LISTED_FILES = 500
_MAX_VISITED_ENTRIES = 20_000
_SKIPPED_DIRECTORIES = ("node_modules", "site-packages", "__pycache__")


def list_model_files(root: Path) -> list[str]:
    """The relative paths of the model files under `root`, without hidden files and links."""
    names: list[str] = []
    directories, remaining_count = deque([root]), _MAX_VISITED_ENTRIES
    while directories and remaining_count and len(names) < MAX_LISTED_FILES:
        with suppress(OSError), os.scandir(directories.popleft()) as iterator:
            entries = sorted(islice(iterator, remaining_count), key=lambda entry: entry.name)
            remaining_count -= len(entries)
            for entry in entries:
                if entry.name.startswith(".") or entry.name in _SKIPPED_DIRECTORIES:
                    continue
                path = Path(entry.path)
                if entry.is_dir(follow_symlinks=False):
                    directories.append(path)
                elif (
                    entry.is_file(follow_symlinks=False)
                    and disk.get_format_suffix(path) in files.READABLE_SUFFIXES
                ):
                    names.append(path.relative_to(root).as_posix())
    return names[:MAX_LISTED_FILES]


def resolve_database_path(directory: Path, name: str) -> Path:
    """The `.db` file in `directory` that the typed `name` stands for."""
    name = name.strip()
    if not name or name.startswith(".") or any(character in name for character in "/\\:\0"):
        raise ModelError(f"Type a file name with no directory, such as model.db, got {name!r}.")
    return directory / (name if name.lower().endswith(".db") else f"{name}.db")


@dataclass(frozen=True)
class BindFile(Command):
    """Write the open graph to `path`, and each later edit too."""

    path: Path
    replace: bool = False

    def apply_to_session(self, session: Session) -> None:
        graph, path = session.graph, self.path
        try:
            if graph.path and graph.path.resolve() == path.resolve():
                files.write(graph, path)
            else:
                if self.replace:
                    files.write(graph, path)  # It refuses another program's database.
                    path = path.resolve()
                    path.unlink()
                bind_file(graph, path)
        except OSError as error:
            raise StoreError(f"Cannot write {path.name}: {error.strerror or error}.") from error
        session.document.name = self.path.stem
        session.report_change(session.document, False)
