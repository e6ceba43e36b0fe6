"""numba's disk cache, with every failure turned into a cache miss.

numba loads whatever machine code a file holds, so each file here ends with a checksum. A file
that fails it counts as absent, and the compilation that follows overwrites it.
"""

import hashlib
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile

_CHECKSUM_BYTES = hashlib.sha256().digest_size


class KernelCache(FunctionCache):
    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        self._cache_file = _ChecksummedFiles(
            self._cache_path, self._impl.filename_base, self._impl.locator.get_source_stamp()
        )

    def load_overload(self, signature: tuple[object, ...], target_context: object) -> Any:
        compiled = super().load_overload(signature, target_context)
        # Two processes that save at once can give one file name to different signatures.
        return compiled if compiled and compiled.signature.args == signature else None

    def save_overload(self, signature: tuple[object, ...], compiled: object) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


class _ChecksummedFiles(IndexDataCacheFile):
    """The files are pickles, so numba's readers ignore the checksum that follows."""

    def _load_index(self) -> Any:
        return super()._load_index() if self._is_intact(self._index_path) else {}

    def _load_data(self, name: str) -> Any:
        return super()._load_data(name) if self._is_intact(self._data_path(name)) else None

    @contextmanager
    def _open_for_write(self, path: str) -> Iterator[io.BytesIO]:
        yield (buffer := io.BytesIO())
        with super()._open_for_write(path) as file:
            file.write(buffer.getvalue() + self._compute_checksum(buffer.getvalue()))

    def _is_intact(self, path: str) -> bool:
        try:
            content = Path(path).read_bytes()
        except OSError:
            return False
        return content[-_CHECKSUM_BYTES:] == self._compute_checksum(content[:-_CHECKSUM_BYTES])

    def _compute_checksum(self, content: bytes) -> bytes:
        """It covers the source's stamp: a failed save can leave old code under a new index."""
        stamp = repr((self._version, self._source_stamp)).encode()
        return hashlib.sha256(stamp + content).digest()
