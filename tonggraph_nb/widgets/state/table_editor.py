"""A table under edit. A row that is not yet valid is a draft, which stays outside the model."""

import itertools
import re
from collections.abc import Iterable
from decimal import Decimal
from typing import Literal, NamedTuple

import numpy as np

from tonggraph_nb.errors import ModelError
from tonggraph_nb.graph import Graph
from tonggraph_nb.model.editing import get_factor_title, replace_prior
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.numbers import parse_number
from tonggraph_nb.model.records import FactorId, Floats, NodeKey, Variable, VariableId

type TableKey = tuple[Literal["variable", "prior", "factor"], int]
"""A variable's CPD (or its prior, if it has no CPD), a prior beside a CPD, or a plain factor."""
type Drafts = dict[int, dict[int, str]]
"""Typed text, by row and column."""
type _Axes = dict[int, tuple[str, ...]]
"""The states of each variable of a table, by variable id, with the column variable last."""

# Cells show six digits, so the sum of a row that is 1 on screen can differ by about this much.
_ROW_SUM_TOLERANCE = 5e-6


def split_block(text: str) -> list[list[str]]:
    """Split a spreadsheet's clipboard text, or lines of typed numbers, into rows of cells.

    A blank line has no cells, but keeps its row index. Trailing blank lines are dropped.

    >>> split_block("1 0\\n\\n0 1\\n\\n")
    [['1', '0'], [], ['0', '1']]
    >>> split_block("0,9\\t0,1\\r\\n1 / 3, 20 %\\n")
    [['0,9', '0,1'], ['1/3', '20%']]
    """
    block = [_split_line(line) for line in text.splitlines()]
    while block and not block[-1]:
        block.pop()
    return block


def _split_line(line: str) -> list[str]:
    if not line.strip():
        return []
    if "\t" in line:
        return line.split("\t")
    return re.split(
        r"\s*;\s*|,?\s+" + ("|," if "." in line else ""),
        re.sub(r"\s*(/)\s*|\s+(%)", r"\1\2", line.strip(" ,;")),
    )


def parse_weights(text: str) -> list[float]:
    """The non-negative numbers on the first line of `text`, which must not be blank."""
    return [parse_number(cell, is_probability=False) for cell in split_block(text.strip())[0]]


class ParsedRow(NamedTuple):
    values: Floats | None
    """None if `invalid_columns` is not empty."""
    invalid_columns: list[int]
    error: str | None
    complement_column: int | None = None
    """In a binary row with one typed probability, the other column, which holds 1 minus that."""


class TableEditorState:
    """One table of a graph, with its drafts."""

    def __init__(self, graph: Graph, key: TableKey) -> None:
        self.graph, self.key = graph, key
        self.is_distribution = key[0] != "factor"
        self.factor_id: FactorId | None = None
        """None for a prior."""
        self.variables: list[Variable] = []
        """Those that label the rows, then the one that labels the columns."""
        self.drafts: Drafts = {}
        self.reload_table()

    def reload_table(self) -> None:
        """Read the table from the model. Drafts follow their labels as states or parents change."""
        model, (kind, node_id) = self.graph.model, self.key
        if kind == "factor":
            self.factor_id = FactorId(node_id)
        elif kind == "variable":
            self.factor_id = model.factors.cpd_id_by_child.get(VariableId(node_id))
        if self.factor_id is None:
            variable = model.variables[VariableId(node_id)]
            variables, state_count = [variable], len(variable.states)
            self.rows = np.array([variable.prior or np.full(state_count, 1 / state_count)])
            self.title = f"prior of {variable.name}" + ("" if variable.prior else " (none yet)")
        else:
            factor = model.factors[self.factor_id]
            variables = [model.variables[variable_id] for variable_id in factor.row_order]
            self.rows, self.title = factor.rows, get_factor_title(model, self.factor_id)
        if self.drafts:
            self.drafts = _align_drafts(
                self.drafts, _get_axes(self.variables), _get_axes(variables)
            )
        self.variables = variables

    def get_row_labels(self, row: int) -> list[str]:
        row_variables = self.variables[:-1]
        indices = np.unravel_index(row, _get_shape(_get_axes(row_variables)) or [1])
        return [v.states[index] for v, index in zip(row_variables, indices, strict=False)]

    def set_draft_cell(self, row: int, column: int, text: str) -> None:
        self.drafts.setdefault(row, {})[column] = text

    def paste_cells(self, row: int, column: int, text: str) -> None:
        block = split_block(text)
        height, width = len(block), max(map(len, block), default=0)
        max_height, max_width = self.rows.shape[0] - row, self.rows.shape[1] - column
        if height > max_height or width > max_width:
            raise ModelError(
                f"The pasted block is {height} × {width}, but from this cell there is room for "
                f"{max_height} × {max_width}. Copy the numbers alone, without their labels."
                + " A blank line counts as a row."
                * (not all(block))
            )
        for target_row, cells in enumerate(block, row):
            for target_column, cell in enumerate(cells, column):
                self.set_draft_cell(target_row, target_column, cell.strip())
        # A pasted column may be followed by a second one, so its complements stay drafts.
        pasted_rows = (index for index, cells in enumerate(block, row) if cells)
        self.commit_drafts(
            index for index in pasted_rows if self.parse_row(index).complement_column is None
        )

    def parse_row(self, row: int) -> ParsedRow:
        """The model's values for `row`, overlaid with its draft and that draft's complement."""
        values, invalid_columns, message = self.rows[row].copy(), [], None
        cells = self.drafts.get(row, {})
        for column, text in cells.items():
            try:
                values[column] = parse_number(text, self.is_distribution)
            except ModelError as error:
                invalid_columns.append(column)
                message = message or str(error)
        if invalid_columns:
            return ParsedRow(None, invalid_columns, message)
        if self.is_distribution and len(values) == 2 and len(cells) == 1:
            (column,) = cells
            if values[column] <= 1:
                # In decimal arithmetic the complement of 0.9 is 0.1, not 0.09999999999999998.
                values[1 - column] = float(1 - Decimal(str(values[column])))
                return ParsedRow(values, [], None, 1 - column)
        if self.is_distribution and abs((total := sum(values.tolist())) - 1) > _ROW_SUM_TOLERANCE:
            message = f"It sums to {total:.6g}, not 1."
        return ParsedRow(values, [], message)

    def commit_drafts(self, rows: Iterable[int]) -> None:
        """Move the valid drafts among `rows` into the model."""
        parsed_rows = {row: self.parse_row(row) for row in rows if row in self.drafts}
        self._store_rows({row: p.values for row, p in parsed_rows.items() if not p.error})

    def normalize_drafts(self) -> None:
        """Scale each draft to sum to 1, and commit it."""
        drafts = {row: self.parse_row(row).values for row in self.drafts}
        # Division by the maximum keeps the sum from overflowing.
        scaled = {row: v / v.max() for row, v in drafts.items() if v is not None and v.any()}
        self._store_rows({row: values / values.sum() for row, values in scaled.items()})
        if self.drafts:
            raise ModelError("A row can be normalised once it holds numbers that are not all 0.")

    def _store_rows(self, new_rows: dict[int, Floats | None]) -> None:
        rows = self.rows.copy()
        for row, values in new_rows.items():
            rows[row] = values
        if not np.array_equal(rows, self.rows):
            if self.factor_id is None:
                replace_prior(self.graph.model, self.key[1], rows[0])
            else:
                self.graph.set_table(self.factor_id, rows.ravel())
        for row in new_rows:
            del self.drafts[row]
        self.reload_table()


def has_table(model: Model, key: TableKey) -> bool:
    kind, node_id = key
    if kind == "factor":
        return FactorId(node_id) in model.factors
    if VariableId(node_id) not in model.variables:
        return False
    return kind == "variable" or model.variables[VariableId(node_id)].prior is not None


def get_table_key(model: Model, node: NodeKey) -> TableKey:
    """The table that a click on `node` opens. A CPD is keyed by its child."""
    kind, node_id = node
    if kind == "factor" and model.factors.is_cpd[node_id]:
        return "variable", model.factors.get_scope(FactorId(node_id))[0]
    return node


def _get_axes(variables: list[Variable]) -> _Axes:
    return {variable.id: variable.states for variable in variables}


def _get_shape(axes: _Axes) -> list[int]:
    return [len(states) for states in axes.values()]


def _align_drafts(drafts: Drafts, old_axes: _Axes, new_axes: _Axes) -> Drafts:
    """Move each draft cell to the cells of the new table that have the same state labels."""
    old_shape, new_shape = _get_shape(old_axes), _get_shape(new_axes)
    realigned: Drafts = {}
    for row, cells in drafts.items():
        for column, text in cells.items():
            old_cell = np.unravel_index(row * old_shape[-1] + column, old_shape)
            old_indices = dict(zip(old_axes, old_cell, strict=True))
            new_indices = [
                _map_state_index(old_axes[id], int(old_indices[id]), states)
                if id in old_axes
                else range(len(states))
                for id, states in new_axes.items()
            ]
            for new_cell in itertools.product(*new_indices):
                flat_index = int(np.ravel_multi_index(new_cell, new_shape))
                new_row, new_column = divmod(flat_index, new_shape[-1])
                realigned.setdefault(new_row, {}).setdefault(new_column, text)
    return realigned


def _map_state_index(
    old_states: tuple[str, ...], index: int, new_states: tuple[str, ...]
) -> list[int]:
    """The new index of a state that was moved or renamed; empty if it was removed."""
    if old_states[index] in new_states:
        return [new_states.index(old_states[index])]
    is_renamed = len(old_states) == len(new_states) and new_states[index] not in old_states
    return [index] if is_renamed else []
