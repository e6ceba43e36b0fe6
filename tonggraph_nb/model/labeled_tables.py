"""Convert labelled rows to an array, matching by label and never by position.

Rows and columns may be in any order. Each entry must occur exactly once, which makes inexact
label matching safe. The one exception is a CPD entry whose distribution sums to 1 without it,
which is 0.

DataFrames can have total rows, blank labels and numbers as text, for example from `crosstab` or
`read_excel`, so these rules are here. Those that apply only to files are in `io.parsing.sheets`.
"""

import math
import re
from collections.abc import Sequence

import numpy as np

from tonggraph_nb.errors import ModelError, format_list
from tonggraph_nb.model.labels import is_blank, is_blank_row, is_missing
from tonggraph_nb.model.numbers import detect_decimal_marks, is_numeric, parse_number
from tonggraph_nb.model.records import Bools, Floats
from tonggraph_nb.model.table_schema import ColumnLayout, Row, TableSchema

_TOTAL_HEADING = re.compile(r"(row |column |grand )?(total|sum)\b:?", re.IGNORECASE)


class RowError(ModelError):
    """An error in one row, from which the caller builds a message with the row's location."""

    def __init__(self, message: str, row_index: int) -> None:
        super().__init__(message)
        self.row_index = row_index


def is_sum_at_least_one(weights: Floats) -> Bools:
    """Test whether the last axis, without NaNs, sums to 1 or more, up to float rounding."""
    with np.errstate(over="ignore"):
        return np.asarray(np.nansum(weights, axis=-1) >= 1 - weights.shape[-1] * math.ulp(1.0))


def get_cell(row: Row, column: int) -> object:
    """Return a cell, or blank text if the row is too short."""
    return row[column] if column < len(row) else ""


class TableParser:
    """Parses the `rows` below a header. Raises `ModelError` if a label column is ambiguous."""

    def __init__(self, schema: TableSchema, layout: ColumnLayout, rows: Sequence[Row]) -> None:
        self._schema, self._layout, self._rows = schema, layout, rows
        self._strides = [math.prod(schema.shape[axis + 1 :]) for axis in range(len(schema.shape))]
        self.label_columns = self._resolve_label_columns()
        """By axis: the column that has that variable's states, with or without a heading."""

    def parse_table(self, default_decimal_marks: str = ".") -> Floats:
        """Return an array with one axis for each variable.

        `default_decimal_marks` decides text such as 1.234 if no other number is unambiguous.
        """
        values_by_offset, row_index_by_offset = self._parse_rows(default_decimal_marks)
        table = np.full(self._schema.shape, math.nan)
        if values_by_offset:
            axis = self._layout.column_axis
            column_stride = 0 if axis is None else self._strides[axis]
            column_offsets = column_stride * np.array(list(self._layout.value_columns.values()))
            offsets = np.array(list(values_by_offset))[:, None] + column_offsets
            table.flat[offsets.ravel()] = list(values_by_offset.values())
        if self._schema.is_cpd:
            table[np.isnan(table) & is_sum_at_least_one(table)[..., None]] = 0
        if (is_absent := np.isnan(table)).any():
            states = np.unravel_index(is_absent.argmax(), table.shape)
            offset = sum(int(states[axis]) * self._strides[axis] for axis in self.label_columns)
            if offset not in values_by_offset:
                raise ModelError(f"The table lacks {self._describe_row(offset)}.")
            raise RowError(
                "A value is blank. Write 0 for an impossible state.", row_index_by_offset[offset]
            )
        return table

    def is_annotation(self, row: Row) -> bool:
        """Test for a total row or a row of units, neither of which has a state label."""
        labels = {axis: get_cell(row, column) for axis, column in self.label_columns.items()}
        if any(
            self._schema.state_matchers[axis].find_candidates(cell) for axis, cell in labels.items()
        ):
            return False
        if texts := [str(cell).strip() for cell in labels.values() if not is_blank(cell)]:
            return all(map(_TOTAL_HEADING.fullmatch, texts))
        return bool(labels) and not any(map(is_numeric, self.get_value_cells(row)))

    def get_value_cells(self, row: Row) -> list[object]:
        return [get_cell(row, column) for column in self._layout.value_columns]

    def _parse_rows(
        self, default_decimal_marks: str
    ) -> tuple[dict[int, list[float]], dict[int, int]]:
        """Return each row's values and its index, both keyed by its offset in the flat table."""
        expected_row_count = math.prod(self._schema.shape) // len(self._layout.value_columns)
        value_rows = list(map(self.get_value_cells, self._rows))
        marks = detect_decimal_marks(cell for cells in value_rows for cell in cells)
        marks = marks or default_decimal_marks
        states: dict[int, int] = {}
        values_by_offset: dict[int, list[float]] = {}
        row_index_by_offset: dict[int, int] = {}
        for row_index, (row, cells) in enumerate(zip(self._rows, value_rows, strict=True)):
            is_footnote = len(values_by_offset) == expected_row_count and is_blank_row(cells)
            if is_footnote or is_blank_row(row) or self.is_annotation(row):
                continue
            try:
                self._reject_extra_cells(row)
                for axis, column in self.label_columns.items():
                    states[axis] = self._parse_label(axis, get_cell(row, column), states.get(axis))
                offset = sum(state * self._strides[axis] for axis, state in states.items())
                if offset in values_by_offset:
                    raise ModelError(f"The table has {self._describe_row(offset)} twice.")
                values_by_offset[offset] = [
                    math.nan if is_blank(cell) else parse_number(cell, False, marks)
                    for cell in cells
                ]
            except ModelError as error:
                raise RowError(str(error), row_index) from None
            row_index_by_offset[offset] = row_index
        return values_by_offset, row_index_by_offset

    def _resolve_label_columns(self) -> dict[int, int]:
        """Assign each unnamed column to the only unlabelled axis whose states it matches."""
        schema, layout, rows = self._schema, self._layout, self._rows
        label_columns = dict(layout.label_columns)
        missing_axes = [
            axis
            for axis in range(len(schema.shape))
            if axis not in (*label_columns, layout.column_axis)
        ]
        filled_columns = [
            column
            for column in layout.unnamed_columns
            if any(not is_blank(get_cell(row, column)) for row in rows)
        ]
        if len(missing_axes) == 1 and filled_columns:
            return label_columns | {missing_axes[0]: filled_columns[-1]}
        for column in filled_columns if missing_axes else ():
            labels = {cell for row in rows if not is_blank(cell := get_cell(row, column))}
            matching_axes = [
                axis
                for axis in missing_axes
                if {schema.find_state(axis, label) for label in labels}
                == set(range(schema.shape[axis]))
            ]
            if len(matching_axes) == 1:
                label_columns[matching_axes[0]] = column
        if unresolved_axes := [axis for axis in missing_axes if axis not in label_columns]:
            names = format_list(schema.variables[axis].name for axis in unresolved_axes)
            raise ModelError(
                f"It is not clear which labels are the states of {names}. "
                "Name each column or level of labels after its variable."
            )
        return label_columns

    def _parse_label(self, axis: int, cell: object, previous_state: int | None) -> int:
        """Return a state index. A blank label, as from a merged cell, repeats the previous one."""
        variable = self._schema.variables[axis]
        if (state := self._schema.find_state(axis, cell)) is not None:
            return state
        if not is_blank(cell):
            return variable.find_state(cell)  # raises the error that lists the states
        # A missing child label, as from value_counts(dropna=False), could fill an absent entry.
        is_child = self._schema.is_cpd and variable is self._schema.variables[-1]
        if previous_state is None or (is_child and is_missing(cell)):
            raise ModelError(f"The state of {variable.name!r} is blank.")
        return previous_state

    def _reject_extra_cells(self, row: Row) -> None:
        """Raise for cells that indicate shifted columns, or a state that the model lacks.

        Comments, totals and row numbers to the left of the table are allowed.
        """
        extra_columns = self._layout.extra_columns
        table_columns = {*self.label_columns.values(), *self._layout.value_columns}
        for column in range(min(table_columns), len(row)):
            if not (column in table_columns or column in extra_columns or is_blank(row[column])):
                raise ModelError(
                    f"{row[column]!r} is in a column with no heading. Is a number split at its "
                    "decimal comma, or a label at a comma?"
                )
        for column, heading in extra_columns.items():
            if is_numeric(get_cell(row, column)) and not _TOTAL_HEADING.match(str(heading).strip()):
                raise ModelError(
                    f"The column {heading!r} has numbers, but is not one of the table's variables "
                    "or states. Remove it, or add that state to the model."
                )

    def _describe_row(self, offset: int) -> str:
        variables, states = self._schema.variables, np.unravel_index(offset, self._schema.shape)
        assignments = [
            f"{variables[axis].name}={variables[axis].states[states[axis]]}"
            for axis in sorted(self.label_columns)
        ]
        return f"the row for {', '.join(assignments)}" if assignments else "the row of values"
