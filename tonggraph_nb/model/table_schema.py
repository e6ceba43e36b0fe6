"""Match the header of a labelled table to variables and states.

A table has one of two layouts::

    wide    Rain   dry  wet        long    Rain   Grass  probability
            false  0.9  0.1                false  dry    0.9
            true   0.2  0.8                false  wet    0.1 ...

In a wide table the states of one variable, usually the last, head the value columns. Each other
variable has a label column. Variables are identified by their axis in the resulting array.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from tonggraph_nb.errors import ModelError, format_list
from tonggraph_nb.model.labels import LabelMatcher, is_blank
from tonggraph_nb.model.records import Variable

type Row = Sequence[object]

# A state qualified by its variable's name: Grass=wet, or Grass(wet) as pgmpy writes it.
_QUALIFIED_STATES = re.compile(r"([^=]+)=(.+)"), re.compile(r"([^(]+)\((.+)\)\s*")
_STATE_HEADING = re.compile(r"states?", re.IGNORECASE)
_VALUE_HEADING = re.compile(r"p|prob|probability|weight|value", re.IGNORECASE)


@dataclass(frozen=True)
class ColumnLayout:
    """The role of each column, according to a header."""

    label_columns: dict[int, int]
    """By axis: the column that has that variable's states."""
    value_columns: dict[int, int]
    """By column: its state of `column_axis`. A long table has one value column, for state 0."""
    column_axis: int | None
    """The axis whose states head the value columns; None for a long table."""
    unnamed_columns: list[int]
    """The columns with no heading, which may label the axes missing from `label_columns`."""
    extra_columns: dict[int, object]
    """By column: a heading that is not part of the table, such as that of a comment column."""


class TableSchema:
    """The variables of a table, with their label matchers. In a CPD the last is the child."""

    def __init__(self, variables: Sequence[Variable], is_cpd: bool = False) -> None:
        self.variables, self.is_cpd = variables, is_cpd
        self.shape = tuple(len(variable.states) for variable in variables)
        self.name_matcher = LabelMatcher([variable.name for variable in variables])
        self.state_matchers = [LabelMatcher(variable.states) for variable in variables]

    def find_state(self, axis: int, cell: object) -> int | None:
        """Return the index of the state in `cell`, which may be qualified by the variable."""
        if (index := self.state_matchers[axis].find_index(cell)) is not None:
            return index
        for pattern in _QUALIFIED_STATES:
            match = pattern.fullmatch(str(cell))
            if match and self.name_matcher.find_index(match[1]) == axis:
                return self.state_matchers[axis].find_index(match[2])
        return None

    def parse_header(self, header: Row, allow_unnamed_long: bool = False) -> ColumnLayout | None:
        """Return the layout that `header` describes, or None if it is not a header.

        `allow_unnamed_long` accepts a long table with unnamed label columns. A header search
        must not set it, because any title row would match.
        """
        headings = {column: cell for column, cell in enumerate(header) if not is_blank(cell)}
        if not headings:
            return None
        unnamed_columns = [column for column in range(max(headings)) if column not in headings]
        last_axis, named_columns = len(self.variables) - 1, self._match_variable_headings(headings)
        for allow_extra, column_axis in product(
            (False, True), (last_axis, None, *range(last_axis))
        ):
            label_columns = {
                axis: column for axis, column in named_columns.items() if axis != column_axis
            }
            missing_count = len(self.variables) - len(label_columns) - (column_axis is not None)
            allow_unnamed = column_axis == last_axis or (column_axis is None and allow_unnamed_long)
            if missing_count > (len(unnamed_columns) if allow_unnamed else 0):
                continue
            remaining = {
                column: heading
                for column, heading in headings.items()
                if column not in label_columns.values()
            }
            if column_axis is None:
                value_columns = _match_value_heading(remaining)
            else:
                value_columns = self._match_state_headings(column_axis, remaining)
            if value_columns and (allow_extra or len(value_columns) == len(remaining)):
                extra_columns = {
                    column: heading
                    for column, heading in remaining.items()
                    if column not in value_columns
                }
                return ColumnLayout(
                    label_columns, value_columns, column_axis, unnamed_columns, extra_columns
                )
        return None

    def build_header_error(self, row: Row) -> ModelError:
        *row_variables, last = self.variables
        names = f"{format_list(v.name for v in row_variables)} and " if row_variables else ""
        headings = format_list(cell for cell in row if not is_blank(cell)) or "nothing"
        return ModelError(
            f"Expected the headings {names}the states of {last.name!r} "
            f"({format_list(last.states)}), each once; or else a column for each variable and one "
            f"of values. Found {headings}."
        )

    def _match_variable_headings(self, headings: dict[int, object]) -> dict[int, int]:
        """Return, by axis, the column with the variable's name. "state" matches the last axis."""
        names = {variable.name for variable in self.variables}
        # Exact names take priority, because a state may differ from a name only in letter case.
        ranks = {
            column: (heading not in names, str(heading).strip() not in names)
            for column, heading in headings.items()
        }
        column_by_axis: dict[int, int] = {}
        for column in sorted(headings, key=ranks.__getitem__):
            if (axis := self.name_matcher.find_index(headings[column])) is not None:
                column_by_axis.setdefault(axis, column)
        for column, heading in headings.items():
            is_unassigned = column not in column_by_axis.values()
            if is_unassigned and _STATE_HEADING.fullmatch(str(heading).strip()):
                column_by_axis.setdefault(len(self.variables) - 1, column)
        return column_by_axis

    def _match_state_headings(self, axis: int, headings: dict[int, object]) -> dict[int, int]:
        """Return the state of each column, or nothing unless each state heads exactly one."""
        state_by_column = {
            column: state
            for column, heading in headings.items()
            if (state := self.find_state(axis, heading)) is not None
        }
        is_bijective = sorted(state_by_column.values()) == list(range(self.shape[axis]))
        return state_by_column if is_bijective else {}


def _match_value_heading(headings: dict[int, object]) -> dict[int, int]:
    """Return a long table's value column: the only one with a value heading, or the only one."""
    columns = [
        column
        for column, heading in headings.items()
        if _VALUE_HEADING.fullmatch(str(heading).strip())
    ] or list(headings)
    return {columns[0]: 0} if len(columns) == 1 else {}
