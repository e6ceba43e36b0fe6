"""Ragged arrays, which store a million records in a few arrays instead of a million objects."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tonggraph_nb.model.records import Ints


def compute_offsets(lengths: ArrayLike) -> Ints:
    """Return the start of each segment in a concatenation, followed by the total length.

    >>> compute_offsets([2, 3])
    array([0, 2, 5])
    """
    counts = np.asarray(lengths, dtype=np.int64)
    offsets = np.zeros(len(counts) + 1, dtype=np.int64)
    counts.cumsum(out=offsets[1:])
    return offsets


def concatenate_ranges(starts: NDArray[np.integer], lengths: NDArray[np.integer]) -> Ints:
    """Concatenate `range(start, start + length)` for each pair of `starts` and `lengths`.

    >>> concatenate_ranges(np.array([10, 4]), np.array([2, 3]))
    array([10, 11,  4,  5,  6])
    """
    offsets = compute_offsets(lengths)
    indices = np.repeat(starts - offsets[:-1], lengths)
    indices += np.arange(offsets[-1])
    return indices


def ensure_capacity[Scalar: np.generic](array: NDArray[Scalar], size: int) -> NDArray[Scalar]:
    """Return `array` if it has `size` elements, else a zero-padded copy at least twice as long."""
    if size <= len(array):
        return array
    resized = np.zeros(max(size, 2 * len(array)), dtype=array.dtype)
    resized[: len(array)] = array
    return resized


class RaggedArray[Scalar: np.generic]:
    """One segment of a shared buffer for each id. An id that was never set has length 0.

    Attributes that must be consistent are assigned in one statement, which a signal cannot split.
    """

    def __init__(self, dtype: type[Scalar]) -> None:
        self.start: Ints = np.zeros(0, dtype=np.int64)
        self.length: NDArray[np.int32] = np.zeros(0, dtype=np.int32)
        self._buffer: NDArray[Scalar] = np.zeros(0, dtype=dtype)
        self._size = 0
        """The number of elements of `_buffer` that have been written."""
        self._garbage_size = 0
        """The number of those that no segment references."""
        self._is_shared = False
        """Whether `gather` has returned a view of `_buffer`."""

    def reserve_ids(self, id_count: int) -> None:
        """Make the ids below `id_count` valid."""
        self.start, self.length = (
            ensure_capacity(self.start, id_count),
            ensure_capacity(self.length, id_count),
        )

    def __getitem__(self, id: int) -> NDArray[Scalar]:
        start = self.start.item(id)
        return self._buffer[start : start + self.length.item(id)]

    def __setitem__(self, id: int, values: Sequence[float] | NDArray[Scalar]) -> None:
        old_length = self.length.item(id)
        if len(values) != old_length:
            self._garbage_size += old_length
            self.start[id], self.length[id] = self._append_values(values), len(values)
            if self._garbage_size > self._size // 2 + len(self.start):
                self._compact_buffer()
        elif old_length:
            if self._is_shared:
                self._buffer, self._is_shared = self._buffer.copy(), False
            self[id][:] = values

    def clear_segments(self, ids: slice) -> None:
        """Set the segments of `ids` to length 0."""
        self.length[ids] = 0
        self._garbage_size = self._size - int(self.length.sum())

    def insert_segments(self, ids: Ints, lengths: Ints, values: NDArray[Scalar]) -> None:
        """Set the segments of new `ids` from their concatenated `values`."""
        self.start[ids] = self._append_values(values) + compute_offsets(lengths)[:-1]
        self.length[ids] = lengths

    def gather(self, ids: Ints) -> NDArray[Scalar]:
        """Concatenate the segments of `ids`. Later edits do not change the result; do not write it.

        If the result is the entire buffer, it is a view, and the buffer becomes copy-on-write.
        """
        starts, lengths = self.start[ids], self.length[ids]
        if len(ids) and np.array_equal(starts[1:], starts[:-1] + lengths[:-1]):
            view = self._buffer[starts[0] : starts[-1] + lengths[-1]]
            if len(view) < self._size:
                return view.copy()
            view.flags.writeable, self._is_shared = False, True
            return view
        return self._buffer[concatenate_ranges(starts, lengths)]

    def _compact_buffer(self) -> None:
        buffer = self._buffer[concatenate_ranges(self.start, self.length)]
        start = compute_offsets(self.length)[:-1]
        self._buffer, self.start, self._size = buffer, start, len(buffer)
        self._garbage_size, self._is_shared = 0, False

    def _append_values(self, values: Sequence[float] | NDArray[Scalar]) -> int:
        start, end = self._size, self._size + len(values)
        if end > len(self._buffer):
            self._buffer = ensure_capacity(self._buffer, end)
        self._buffer[start:end] = values
        self._size = end
        return start
