"""Assemble a CPD from BIF or XMLBIF 0.2 entries: a full table, or labelled rows and a default."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from tonggraph_nb.errors import ModelError, format_list
from tonggraph_nb.io.formats.builder import ModelBuilder, make_value_count_error
from tonggraph_nb.io.parsing.tokens import find_non_number, is_number, parse_numbers
from tonggraph_nb.model.records import Floats, Variable
from tonggraph_nb.model.values import describe_row


class CpdAssembler:
    """Collects the entries of one CPD in any order. `scope` is the parents, then the child."""

    def __init__(self, builder: ModelBuilder, scope: Sequence[Variable]) -> None:
        self._builder, self._location, self._scope = builder, builder.location, scope
        *self._parents, self._child = scope
        self._table_cursor = builder.location.cursor
        self._column_count = len(self._child.states)
        self._row_offsets: list[dict[str, int]] = []
        """For each parent, the index of each state times the parent's stride in rows."""
        self._row_count = 1
        for parent in reversed(self._parents):
            self._row_offsets.insert(0, _compute_row_offsets(parent.states, self._row_count))
            self._row_count *= len(parent.states)
        self._row_cursors: dict[int, int] = {}
        """The source location of each labelled row, by row index, in file order."""
        self._row_tokens: list[str] = []
        self._default_row: Floats | None = None
        self._table: Floats | None = None

    def add_row(self, parent_states: Sequence[str], tokens: list[str]) -> None:
        if len(parent_states) != len(self._parents):
            raise ModelError(
                f"A row of {self._child.name!r} needs a state for each of its "
                f"{len(self._parents)} parents, but has {format_list(parent_states) or 'none'}."
            )
        try:
            row_index = 0
            for axis, state in enumerate(parent_states):
                row_index += self._row_offsets[axis][state]
        except KeyError:
            for parent, state in zip(self._parents, parent_states, strict=True):
                parent.find_state(state)  # raises a ModelError that suggests valid states
            raise
        if len(tokens) != self._column_count:
            raise self._make_row_length_error(tokens)
        if row_index in self._row_cursors:
            description = describe_row(self._parents, row_index)
            raise ModelError(f"{self._child.name!r} has {description} twice.")
        self._row_cursors[row_index] = self._location.cursor
        self._row_tokens += tokens

    def set_default_row(self, tokens: list[str]) -> None:
        if self._default_row is not None:
            raise ModelError(f"{self._child.name!r} has a second default row.")
        if len(tokens) != self._column_count:
            raise self._make_row_length_error(tokens)
        self._default_row = parse_numbers(tokens)

    def set_table(self, tokens: list[str], is_child_slowest: bool) -> None:
        if self._table is not None:
            raise ModelError(f"{self._child.name!r} has a second table.")
        values = parse_numbers(tokens)
        if len(values) != self._row_count * self._column_count:
            raise make_value_count_error(self._scope, len(values))
        self._table = values.reshape(self._column_count, -1).T if is_child_slowest else values
        self._table_cursor = self._location.cursor

    def submit_cpd(self) -> None:
        """Check that the CPD is complete, and add it to the builder."""
        self._location.cursor = self._table_cursor
        if self._table is not None and self._row_cursors:
            raise ModelError(f"{self._child.name!r} has both a full table and labelled rows.")
        rows = self._assemble_rows() if self._table is None else self._table
        self._builder.add_table(self._scope, rows, row_cursors=self._row_cursors)

    def _assemble_rows(self) -> Floats:
        if self._default_row is None and len(self._row_cursors) < self._row_count:
            if not self._row_cursors:
                raise ModelError(f"{self._child.name!r} has no table.")
            missing = next(row for row in range(self._row_count) if row not in self._row_cursors)
            raise ModelError(f"{self._child.name!r} lacks {describe_row(self._parents, missing)}.")
        try:
            values = parse_numbers(self._row_tokens)
        except ModelError:
            entry_index = find_non_number(self._row_tokens) // self._column_count
            self._location.cursor = [*self._row_cursors.values()][entry_index]
            raise
        labeled_rows = values.reshape(-1, self._column_count)
        row_indices = np.fromiter(self._row_cursors, np.int64)
        if self._default_row is None:  # `row_indices` is a permutation
            return labeled_rows.take(row_indices.argsort(), axis=0)
        rows = np.full((self._row_count, self._column_count), self._default_row)
        rows[row_indices] = labeled_rows
        return rows

    def _make_row_length_error(self, tokens: list[str]) -> ModelError:
        hint = ""
        if not all(map(is_number, tokens)):
            hint = " Is a ';' missing?"
        elif all(map(str.isdigit, tokens)) and len(tokens) > self._column_count:
            hint = " Are these decimal commas? Use decimal points."
        return ModelError(
            f"A row of {self._child.name!r} needs {self._column_count} values, "
            f"but has {len(tokens)}.{hint}"
        )


@lru_cache(maxsize=32)  # most variables of a network share a few state lists
def _compute_row_offsets(states: tuple[str, ...], stride: int) -> dict[str, int]:
    return {state: index * stride for index, state in enumerate(states)}
