"""SQLite files: this package's schema and, read-only, TongGraph's. The header identifies which."""

import tempfile
from pathlib import Path

from tonggraph_nb.errors import FormatError, StoreError
from tonggraph_nb.io import disk
from tonggraph_nb.io.formats import tonggraph
from tonggraph_nb.model.model import Model
from tonggraph_nb.store import Store, read_copy, write_copy
from tonggraph_nb.store.database import APPLICATION_ID

SUFFIXES = (".db", ".sqlite", ".sqlite3")


def read_model(path: Path) -> Model:
    if not disk.is_gzip(path):
        return _read_uncompressed(path)
    with tempfile.TemporaryDirectory() as directory:
        decompressed_path = Path(directory, path.name)
        decompressed_path.write_bytes(disk.read_bytes(path))
        return _read_uncompressed(decompressed_path)


def _read_uncompressed(path: Path) -> Model:
    if not _is_sqlite(path):
        raise FormatError(f"{path.name} is not an SQLite file.")
    if not _has_application_id(path):
        return tonggraph.read_model(path)
    try:
        return read_copy(path)
    except StoreError as error:
        raise FormatError(str(error).replace(str(path.absolute()), path.name)) from None


def write_model(model: Model, path: Path) -> None:
    """Write a model to `path`, which may be the file that the model is stored in."""
    store = model.storage
    if isinstance(store, Store) and store.has_path(path):
        store.save(lambda: _replace_file(model, path, compress=False))
    else:
        _replace_file(model, path, compress=disk.has_gzip_suffix(path))


def _replace_file(model: Model, path: Path, compress: bool) -> None:
    if path.is_file() and _is_sqlite(path) and not _has_application_id(path):
        raise FormatError(
            f"{path.name} is another program's database, such as TongGraph's, and is read-only. "
            "Pass another path."
        )
    with disk.replace_atomically(path) as temporary_path:
        write_copy(model, temporary_path)
        if compress:
            temporary_path.write_bytes(disk.pack_bytes(temporary_path.read_bytes(), path))


def _is_sqlite(path: Path) -> bool:
    return disk.read_header(path, 16) == b"SQLite format 3\0"


def _has_application_id(path: Path) -> bool:
    """Return whether the 4-byte field at offset 68 of the header identifies this package."""
    return disk.read_header(path, 72)[68:] == APPLICATION_ID
