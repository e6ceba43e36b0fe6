"""Describe table entries as DataFrame rows, and process a snapshot's tables in batches.

An entry is identified by its index in `Snapshot.tables`.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from tonggraph_nb.inference.runtime import memory
from tonggraph_nb.inference.runtime.background import run_interruptibly
from tonggraph_nb.model.ragged import concatenate_ranges
from tonggraph_nb.model.records import Floats, Ints, VariableIndex
from tonggraph_nb.model.snapshot import Snapshot, format_factor_title
from tonggraph_nb.model.transforms import SYNTHETIC_FACTOR_ID

# Some tens of milliseconds of numpy calls, and some tens of megabytes of temporary arrays.
_CHUNK_SIZE = 1 << 16
# A row of `build_entry_frame` without its text: the columns, their copies and a string's header.
_BYTES_PER_ROW = 300
# The entry's name as a Python string, and it and the table's title as Arrow strings.
_TEXT_COPIES = 3


def iterate_chunks(item_count: int, item_size: int = 1) -> Iterator[slice]:
    """Cover `item_count` items of `item_size` cells with slices. Ctrl-C acts between them."""
    step = max(_CHUNK_SIZE // item_size, 1)
    return (slice(start, start + step) for start in range(0, item_count, step))


def group_factors_by_shape(model: Snapshot) -> Iterator[tuple[Ints, Ints]]:
    """For each table shape, yield the factor indices (F,) and their entry indices (F, *shape)."""
    arities = np.diff(model.scope_start)
    for arity in np.unique(arities):
        factors = np.flatnonzero(arities == arity)
        edges = model.scope_start[factors, None] + np.arange(arity)
        shapes = model.cardinalities[model.edge_variable[edges]]
        for group in group_equal_rows(shapes):
            shape = shapes[group[0]]
            entries = model.table_start[factors[group], None] + np.arange(shape.prod())
            yield factors[group], entries.reshape(-1, *shape)


def group_equal_rows(rows: Ints, min_size: int = 1) -> list[Ints]:
    """Return the row indices of each group of at least `min_size` equal rows.

    >>> group_equal_rows(np.array([[1, 2], [3, 4], [1, 2]]), min_size=2)
    [array([0, 2])]
    """
    order = run_interruptibly(rows.size, lambda: np.lexsort(rows.T))
    boundaries = np.flatnonzero((rows[order[1:]] != rows[order[:-1]]).any(axis=1)) + 1
    starts, ends = np.append(0, boundaries), np.append(boundaries, len(rows))
    is_large = ends - starts >= min_size
    return [order[start:end] for start, end in zip(starts[is_large], ends[is_large], strict=True)]


def format_table_title(model: Snapshot, factor: int) -> str:
    """Return a factor's title, or "prior of X" for one from `convert_priors_to_factors`."""
    if model.factor_ids[factor] == SYNTHETIC_FACTOR_ID:
        return f"prior of {model.get_variable_name(model.get_scope(factor)[0])}"
    return model.get_factor_title(factor)


def estimate_frame_bytes(model: Snapshot, row_counts: Ints) -> int:
    """Estimate the peak memory of `build_entry_frame`, given the row count of each factor."""
    factors = np.flatnonzero(row_counts)
    arities = np.diff(model.scope_start)[factors]
    scope_variables = model.edge_variable[concatenate_ranges(model.scope_start[factors], arities)]
    term_counts = np.bincount(scope_variables, row_counts[factors].repeat(arities))
    text_bytes = 0.0
    for variable in map(VariableIndex, np.flatnonzero(term_counts).tolist()):
        term = f"{model.get_variable_name(variable)}={max(model.get_states(variable), key=len)}, "
        text_bytes += term_counts[variable] * len(term.encode())
    return int(_BYTES_PER_ROW * row_counts.sum() + _TEXT_COPIES * text_bytes)


def build_entry_frame(model: Snapshot, entries: Ints, **extra_columns: Floats) -> pd.DataFrame:
    """Build a row for each index in `entries`, in order, with `extra_columns` after `value`.

    `row` and `column` index `Graph.get_table(factor)`, and the column is a state of `variable`.
    `factor` is NA for a prior.
    """
    factors = model.table_start.searchsorted(entries, side="right") - 1
    if len(entries) > _CHUNK_SIZE:
        byte_count = estimate_frame_bytes(model, np.bincount(factors))
        memory.require_default_memory(byte_count, f"A table of {len(entries):,} entries needs")
    entry_names, titles, variable_names = (np.empty(len(entries), object) for _ in range(3))
    rows, columns = np.zeros((2, len(entries)), np.int64)
    for group in group_equal_rows(factors[:, None]):
        factor = factors[group[0]]
        scope = model.get_scope(factor)
        shape = model.cardinalities[scope]
        offsets = entries[group] - model.table_start[factor]
        for chunk in iterate_chunks(len(group)):
            states = np.unravel_index(offsets[chunk], shape)
            entry_names[group[chunk]] = _format_entry_names(model, factor, states)
        titles[group] = format_table_title(model, factor)
        if model.is_cpd[factor]:
            columns[group], rows[group] = np.divmod(offsets, shape[1:].prod())
        else:
            rows[group], columns[group] = np.divmod(offsets, shape[-1])
        variable_names[group] = model.get_variable_name(scope[0 if model.is_cpd[factor] else -1])
    factor_ids = model.factor_ids[factors]
    data: dict[str, np.ndarray | pd.arrays.IntegerArray] = {
        "entry": entry_names,
        "value": model.tables[entries],
        **extra_columns,
        "table": titles,
        "factor": pd.arrays.IntegerArray(factor_ids, factor_ids == SYNTHETIC_FACTOR_ID),
        "variable": variable_names,
        "row": rows,
        "column": columns,
    }
    if len(entries) <= _CHUNK_SIZE:
        return pd.DataFrame(data)
    frames = [  # pandas converts a column of strings in one uninterruptible call
        pd.DataFrame({name: values[chunk] for name, values in data.items()})
        for chunk in iterate_chunks(len(entries))
    ]
    return pd.concat(frames, ignore_index=True)


def _format_entry_names(model: Snapshot, factor: int, states: tuple[Ints, ...]) -> list[str]:
    """Format names such as "P(A=a | B=b)". `states` has an index array for each table axis."""
    terms_by_axis = []
    for variable, state_indices in zip(model.get_scope(factor), states, strict=True):
        name = model.get_variable_name(variable)
        terms = np.array([f"{name}={state}" for state in model.get_states(variable)], object)
        terms_by_axis.append(terms[state_indices])
    cells, factor_id = zip(*terms_by_axis, strict=True), model.factor_ids[factor]
    if factor_id == SYNTHETIC_FACTOR_ID:
        return [f"prior({term})" for (term,) in cells]
    return [format_factor_title(factor_id, list(cell), model.is_cpd[factor]) for cell in cells]
