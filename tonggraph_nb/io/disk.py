"""File access: gzip, the size limit, text decoding and atomic replacement."""

import gzip
import re
import shutil
import tempfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tonggraph_nb.errors import FormatError
from tonggraph_nb.io import limits

_GZIP_MAGIC = b"\x1f\x8b"
_CHUNK_BYTES = 2**16
# A model file has too little prose to distinguish more code pages: with all of chardet's
# candidates, "año" is read as Windows-1250 and "März" as MacLatin2.
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "cp1251")
# Runs of ASCII words, numbers and punctuation. They are equal in each code page, and in chardet's
# statistics they would outweigh the few names that are not. UTF-16 and UTF-32 must stay intact.
_ASCII_RUN = re.compile(
    rb"(?P<wide>\A[\0\xfe\xff]{2}.*)|[\t-@\[-`{-~](?:[\t-~]*[\t-@\[-`{-~])?", re.DOTALL
)
# An English word, so that a symbol with no letters beside it, such as €, is read as Windows-1252.
_PLACEHOLDER = b" the "


def get_format_suffix(path: Path) -> str:
    """Return the lower-case suffix that identifies a file's format, ignoring `.gz`.

    >>> get_format_suffix(Path("Alarm.v2.BIF.gz"))
    '.bif'
    """
    return Path(path.name.lower().removesuffix(".gz")).suffix


def read_header(path: Path, byte_count: int) -> bytes:
    with path.open("rb") as stream:
        return stream.read(byte_count)


def is_gzip(path: Path) -> bool:
    """Test the magic number, because browsers decompress downloads without renaming them."""
    return read_header(path, len(_GZIP_MAGIC)) == _GZIP_MAGIC


def has_gzip_suffix(path: Path) -> bool:
    return path.name.lower().endswith(".gz")


def check_size(name: str, size: int) -> None:
    if size > limits.MAX_FILE_BYTES:
        raise FormatError(
            f"{name} exceeds the limit of {limits.MAX_FILE_BYTES / 2**20:g} MiB, uncompressed. "
            "Use an uncompressed .db file for larger models."
        )


def read_bytes(path: Path) -> bytes:
    """Return the decompressed content of `path`, checking its size after each chunk."""
    check_size(path.name, path.stat().st_size)
    chunks, size = [], 0
    try:
        with gzip.open(path) if is_gzip(path) else path.open("rb") as stream:
            while chunk := stream.read(_CHUNK_BYTES):
                check_size(path.name, size := size + len(chunk))
                chunks.append(chunk)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise FormatError(f"{path.name} is a corrupt gzip file ({error}).") from None
    return b"".join(chunks)


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    """Decode `data` and normalise its newlines to `\\n`. chardet detects a missing `encoding`."""
    import chardet

    if not data:
        raise FormatError(f"{name} is empty.")
    if encoding is None:
        sample = _ASCII_RUN.sub(lambda match: match["wide"] or _PLACEHOLDER, data)
        detected = chardet.detect(sample, max_bytes=len(sample), include_encodings=_ENCODINGS)
        encoding = detected["encoding"] or "utf-8"  # None for binary data, which is rejected below
    try:
        text = data.decode(encoding).removeprefix("\ufeff")
    except LookupError, TypeError:
        raise FormatError(
            f"encoding={encoding!r} is not a text encoding. Use a name such as 'utf-8' or 'cp1250'."
        ) from None
    except UnicodeError as error:
        raise FormatError(
            f"{name} is not text in {encoding} ({error}). If it is text, pass its encoding as "
            "encoding=."
        ) from None
    if "\0" in text:
        line_number = text.count("\n", 0, text.index("\0")) + 1
        raise FormatError(f"{name}, line {line_number}: The file is not text: it has a NUL byte.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def pack_bytes(data: bytes, path: Path) -> bytes:
    """Check `data` against the reader's size limit, and compress it if `path` ends in `.gz`."""
    check_size(path.name, len(data))
    return gzip.compress(data, mtime=0) if has_gzip_suffix(path) else data


def write_all(contents: Mapping[Path, bytes]) -> None:
    """Write several files, replace_atomically no existing file until all have been written."""
    with ExitStack() as stack:
        for path, data in contents.items():
            stack.enter_context(replace_atomically(path)).write_bytes(pack_bytes(data, path))


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` if the block raises no exception."""
    target = path.resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path.name}: {path.parent} is not a directory.")
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".") as directory:
        temporary_path = Path(directory, target.name)
        yield temporary_path
        if target.exists():
            shutil.copymode(target, temporary_path)
        temporary_path.replace(target)
