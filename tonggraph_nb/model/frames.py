"""Convert posteriors and factor tables to and from labelled DataFrames."""

import re
from collections.abc import Hashable, Iterable, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from tonggraph_nb.errors import ModelError
from tonggraph_nb.model.inputs import LabeledTable
from tonggraph_nb.model.labeled_tables import RowError, TableParser
from tonggraph_nb.model.labels import LabelMatcher
from tonggraph_nb.model.ragged import compute_offsets, concatenate_ranges
from tonggraph_nb.model.records import FactorTable, Floats, Ints, Variable
from tonggraph_nb.model.snapshot import Snapshot, cache_per_snapshot
from tonggraph_nb.model.table_schema import TableSchema

# The name that pandas gives a CSV column with no heading.
_UNNAMED_COLUMN = re.compile(r"Unnamed: [0-9]+")
# Building a string index is slower than a small query, so each index is built once and viewed.
_POSTERIOR_COLUMNS = pd.Index(["probability"])
# Below about this variable count, indexing every name is no slower than a query.
_FULL_INDEX_THRESHOLD = 2_000


def build_posterior_frame(
    snapshot: Snapshot, flat_marginals: Floats, indices: Ints
) -> pd.DataFrame:
    """Build a frame with the index (variable, state) and the column `probability`.

    `flat_marginals` covers all states of `snapshot`; `indices` selects and orders the variables.
    """
    if len(indices) == snapshot.variable_count and (indices[1:] > indices[:-1]).all():
        index, values = _build_full_index(snapshot).view(), flat_marginals.copy()
    else:
        offsets = concatenate_ranges(snapshot.state_start[indices], snapshot.cardinalities[indices])
        index, values = _build_posterior_index(snapshot, indices, offsets), flat_marginals[offsets]
    return pd.DataFrame(values[:, None], index, _POSTERIOR_COLUMNS.view(), copy=False)


def _build_posterior_index(
    snapshot: Snapshot, indices: Ints, offsets: Ints | slice
) -> pd.MultiIndex:
    if _FULL_INDEX_THRESHOLD > snapshot.variable_count > len(indices):
        names = _build_full_index(snapshot).levels[0][indices]
    else:
        names = pd.Index(list(map(snapshot.get_name, snapshot.variable_ids[indices].tolist())))
    states, state_codes = _encode_states(snapshot)
    name_codes = np.arange(len(indices)).repeat(snapshot.cardinalities[indices])
    # pandas-stubs accepts only sequences here, although pandas takes indexes and arrays.
    levels: list[Any] = [names, states]
    codes: list[Any] = [name_codes, state_codes[offsets]]
    return pd.MultiIndex(levels, codes, names=["variable", "state"], verify_integrity=False)


@cache_per_snapshot
def _build_full_index(snapshot: Snapshot) -> pd.MultiIndex:
    return _build_posterior_index(snapshot, np.arange(snapshot.variable_count), slice(None))


@cache_per_snapshot
def _encode_states(snapshot: Snapshot) -> tuple[pd.Index[str], Ints]:
    """Return the distinct state labels, and the index into them of each state of `snapshot`."""
    labels = [state for _, states in snapshot.domains for state in states]
    code_by_label = {label: code for code, label in enumerate(dict.fromkeys(labels))}
    codes = np.array([code_by_label[label] for label in labels], dtype=np.int64)
    domain_start = compute_offsets([len(states) for _, states in snapshot.domains])
    offsets = concatenate_ranges(domain_start[snapshot.domain], snapshot.cardinalities)
    return pd.Index(list(code_by_label)), codes[offsets]


def build_wide_frame(variables: Sequence[Variable], rows: Floats) -> pd.DataFrame:
    """Build a frame with the last variable's states as columns, and the others as the index."""
    *row_variables, column_variable = variables
    index: pd.Index | None = None
    if len(row_variables) == 1:
        index = pd.Index(row_variables[0].states, name=row_variables[0].name)
    elif row_variables:
        index = pd.MultiIndex.from_product(
            [list(variable.states) for variable in row_variables],
            names=[variable.name for variable in row_variables],
        )
    columns = pd.Index(column_variable.states, name=column_variable.name)
    return pd.DataFrame(rows, index=index, columns=columns)


def build_table_rows(
    variables: Sequence[Variable], factor: FactorTable, long: bool
) -> list[Sequence[str | float]]:
    """Build a header and rows of cells. `variables` are the records of `factor.row_order`."""
    row_variables = variables if long else variables[:-1]
    header, rows = [variable.name for variable in row_variables], factor.rows
    if long:
        heading = "probability" if factor.is_cpd else "weight"
        while heading in header or heading in variables[-1].states:
            heading += "_"
        header, rows = [*header, heading], rows.reshape(-1, 1)
    else:
        header += variables[-1].states
    labels = product(*(variable.states for variable in row_variables))
    return [header, *([*states, *row] for states, row in zip(labels, rows.tolist(), strict=True))]


def build_long_frame(variables: Sequence[Variable], factor: FactorTable) -> pd.DataFrame:
    """Build a frame with a column for each variable, a value column and a row for each entry."""
    header, *rows = build_table_rows(variables, factor, long=True)
    return pd.DataFrame(rows, columns=list(header))


def count_named_axes(names: Sequence[str], frame: LabeledTable) -> int:
    """Count the `names` that match the name of a level or column of `frame`."""
    headings = [name for axis in frame.axes for name in axis.names]
    headings += list(frame.columns) if isinstance(frame, pd.DataFrame) else []
    matcher = LabelMatcher(names)
    return len(
        {matcher.find_index(heading) for heading in headings if heading is not None} - {None}
    )


def has_named_axes(names: Sequence[str], values: object) -> bool:
    """Test whether `values` denotes the same table for every order of the variables `names`."""
    if not isinstance(values, pd.DataFrame | pd.Series):
        return False
    return count_named_axes(names, values) >= len(names) - 1


def extract_states(names: Sequence[str], frame: LabeledTable, title: str) -> list[list[Hashable]]:
    """Return the distinct labels in `frame` of each variable in `names`, in order of appearance."""
    matcher = LabelMatcher(names)
    columns = [column for _, column in frame.items()] if isinstance(frame, pd.DataFrame) else []
    has_label_columns = any(matcher.find_index(column.name) is not None for column in columns)
    indexes = [frame.index] if has_label_columns else frame.axes
    levels = [index.get_level_values(level) for index in indexes for level in range(index.nlevels)]
    sources: list[pd.Index | pd.Series] = [*levels, *columns]
    axes = [None if source.name is None else matcher.find_index(source.name) for source in sources]
    labels_by_axis: dict[int | None, Iterable[Hashable]] = dict(zip(axes, sources, strict=True))
    unnamed_levels: list[Iterable[Hashable]] = [
        level for level, axis in zip(levels, axes, strict=False) if axis is None
    ]
    if has_label_columns:
        unnamed_levels = [
            [column.name for column in columns if matcher.find_index(column.name) is None]
        ]
    elif len(names) == 1 and len(frame) == 1 and len(columns) > 1:
        unnamed_levels = unnamed_levels[-1:]  # one row, with a column for each state
    missing_axes = [axis for axis in range(len(names)) if axis not in labels_by_axis]
    if len(missing_axes) > len(unnamed_levels):
        raise ModelError(f"{title} needs a level or column of labels for each variable.")
    labels_by_axis.update(zip(missing_axes, unnamed_levels, strict=False))
    return [list(dict.fromkeys(labels_by_axis[axis])) for axis in range(len(names))]


def convert_frame_to_table(
    variables: Sequence[Variable], frame: LabeledTable, title: str, is_cpd: bool = False
) -> Floats:
    """Convert a wide or long frame, with labels in its index or columns, to an array."""
    if isinstance(frame, pd.DataFrame) and frame.columns.nlevels > 1:
        frame = frame.stack(list(range(frame.columns.nlevels)), future_stack=True)
    if isinstance(frame, pd.Series):
        is_univariate = len(variables) == frame.index.nlevels == 1
        frame = (frame.rename_axis(None) if is_univariate else frame).to_frame("(values)")
    levels = [frame.index.get_level_values(level) for level in range(frame.index.nlevels)]
    columns = [*levels, *(column for _, column in frame.items())]
    header = [
        "" if _UNNAMED_COLUMN.fullmatch(str(heading)) else heading
        for heading in (*frame.index.names, *frame.columns)
    ]
    schema = TableSchema(variables, is_cpd)
    try:
        if not (layout := schema.parse_header(header, allow_unnamed_long=True)):
            raise schema.build_header_error(header)
        named_axis = schema.name_matcher.find_index(frame.columns.name or "")
        if layout.column_axis is not None and named_axis not in (None, layout.column_axis):
            raise ModelError(f"The columns are named {frame.columns.name!r}. Is it transposed?")
        rows = list(zip(*(column.tolist() for column in columns), strict=True))
        return TableParser(schema, layout, rows).parse_table()
    except ModelError as error:
        location = f", row {error.row_index + 1}" if isinstance(error, RowError) else ""
        raise ModelError(f"In the DataFrame for {title}{location}: {error}") from None
