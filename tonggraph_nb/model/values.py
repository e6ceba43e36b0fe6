"""Validate the states, distributions and tables that users pass, and convert them to arrays.

`subject`, `owner` and `title` are noun phrases that identify the argument in error messages.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain
from typing import NamedTuple, TypeGuard

import numpy as np
import pandas as pd

from tonggraph_nb.errors import ModelError, emit_warning, format_list
from tonggraph_nb.model.frames import convert_frame_to_table
from tonggraph_nb.model.inputs import LabeledWeights
from tonggraph_nb.model.labeled_tables import is_sum_at_least_one
from tonggraph_nb.model.labels import is_missing, to_state_label
from tonggraph_nb.model.numbers import parse_number
from tonggraph_nb.model.records import BINARY_STATES, Floats, Variable

# The maximum deviation of a row sum from 1. It admits rounded input such as 0.33, 0.33, 0.33.
ROW_SUM_LIMIT = 0.02
# Files written to four decimals deviate by about this, and are normalised without a warning.
ROW_SUM_WARNING_THRESHOLD = 1e-4
# Keeps 0.49 + 0.49, whose exact deviation is 0.02, within the limit in floating point.
_FLOAT_TOLERANCE = 1e-12
# A table whose columns sum to 1, while its rows deviate by more than this, is transposed.
_TRANSPOSITION_THRESHOLD = 1e-9
# A row that deviates by less, a few ulps, is not rescaled, so that it keeps its exact values.
_NORMALIZED_TOLERANCE = 1e-15
# 800 MB of float64, and 300 times the largest table in the bnlearn repository.
MAX_TABLE_CELLS = 100_000_000
# numpy supports at most 64 axes, and stacking tables takes one.
MAX_SCOPE = 63

# Tuples, because a union such as `A | B` would be rebuilt in each isinstance call.
_PANDAS_TYPES = (pd.Series, pd.DataFrame)
_MAPPING_TYPES = (Mapping, pd.Series)
_LABELED_TYPES = (Mapping, pd.Series, pd.DataFrame)


def validate_text(text: object, subject: str) -> str:
    """Return a name or label, which must be non-blank and have no control characters."""
    if not isinstance(text, str) or not text.strip():
        raise ModelError(f"{subject} must be a string that is not blank, not {text!r}.")
    if not text.isprintable() and any(char < " " or "\ud800" <= char <= "\udfff" for char in text):
        raise ModelError(f"{subject} must not contain control characters, as {text!r} does.")
    return str(text)


def validate_count(value: object, subject: str, minimum: int = 0) -> int:
    """Return an integer of at least `minimum`. An integral float, such as 1e6, is accepted."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)) or value < minimum:
        raise ModelError(f"{subject} must be a whole number, {minimum} or more, not {value!r}.")
    return int(value)


def validate_states(states: object, owner: str) -> tuple[str, ...]:
    """Return the labels of an ordered, non-empty collection of distinct states."""
    if isinstance(states, (str, set, frozenset)) or not isinstance(states, Iterable):
        raise ModelError(
            f"The states of {owner} must be a list of labels, such as ['dry', 'wet'], "
            f"not {states!r}."
        )
    states = list(states)
    if missing := [state for state in states if is_missing(state)]:
        raise ModelError(
            f"The states of {owner} include the missing value {missing[0]!r}. Remove it with "
            f"dropna(), or give it as the text {str(missing[0])!r} if it is a state."
        )
    subject = f"A state of {owner}"
    labels = tuple([validate_text(to_state_label(state), subject) for state in states])
    if not labels:
        raise ModelError(f"The list of states of {owner} is empty. Give at least one state.")
    if len(set(labels)) < len(labels):
        duplicates = [label for label, count in Counter(labels).items() if count > 1]
        raise ModelError(f"The states of {owner} must differ, but {duplicates[0]!r} is repeated.")
    return labels


def validate_numbers(values: object, subject: str) -> Floats:
    """Return a new array of finite, non-negative floats. Text is parsed by `parse_number`."""
    try:
        array = np.array(values)
        if array.dtype.kind not in "biuf":
            parsed = [
                parse_number(cell, is_probability=False) if isinstance(cell, str) else cell
                for cell in np.array(values, dtype=object).flat
            ]
            array = np.array(parsed, dtype=np.float64).reshape(array.shape)
        array = array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise ModelError(
            f"{subject} must be numbers, in one flat list or in rows of equal length ({error})."
        ) from None
    if array.size and not (array.min() >= 0 and array.max() < math.inf):
        index = np.flatnonzero(~(np.isfinite(array) & (array >= 0)))[0]
        raise ModelError(
            f"{subject} must be finite and not negative, but value {index + 1} is "
            f"{array.flat[index]}."
        )
    return array


def validate_positional_values(values: object, subject: str) -> Floats:
    """Apply `validate_numbers` to positional values, which must have no nested labels."""
    array = validate_numbers(values, subject)
    items: list[object] = [values]
    for depth in range(array.ndim):
        if depth:
            items = list(chain.from_iterable(filter(_is_non_array_container, items)))
        if _has_instance(items, _PANDAS_TYPES):
            raise ModelError(
                f"{subject} contain a nested Series or DataFrame, whose labels cannot be matched. "
                "Give one DataFrame for the whole table, or use to_numpy() to read by position."
            )
    return array


def _is_non_array_container(container: object) -> TypeGuard[Iterable[object]]:
    """Exclude arrays, which have no labels. `container` is iterable, as numpy has nested it."""
    return not isinstance(container, np.ndarray)


def has_labeled_items(values: object) -> TypeGuard[Sequence[object]]:
    """Test whether `values` is a list or tuple that has a mapping, Series or DataFrame item."""
    return isinstance(values, (list, tuple)) and _has_instance(values, _LABELED_TYPES)


def _has_instance(items: Iterable[object], types: tuple[type, ...]) -> bool:
    """Test each distinct type once, which is faster than calling isinstance on every item."""
    return any(issubclass(item_type, types) for item_type in set(map(type, items)))


def align_rows(variable: Variable, rows: object, subject: str) -> Floats:
    """Return an array whose last axis follows `variable.states`, matching any labels."""
    if isinstance(rows, _MAPPING_TYPES):
        return _parse_labeled_weights(variable, rows, subject)
    if isinstance(rows, pd.DataFrame):
        weights = validate_numbers(rows, subject)
        return _reorder_weights(variable, list(rows.columns), weights, subject)
    if has_labeled_items(rows):
        rows = [align_rows(variable, row, subject) for row in rows]
    return validate_positional_values(rows, subject)


def _compute_sum_deviations(weights: Floats) -> Floats:
    """Return the absolute deviation from 1 of the sum over the last axis, keeping that axis."""
    with np.errstate(over="ignore"):
        return np.abs(weights.sum(axis=-1, keepdims=True) - 1)


def normalize_rows(weights: Floats) -> Floats:
    """Scale the last axis to sum to 1. A row that is already normalised keeps its exact values."""
    is_normalized = _compute_sum_deviations(weights) < _NORMALIZED_TOLERANCE
    if is_normalized.all():
        return weights
    scaled = weights / weights.max(axis=-1, keepdims=True)  # so that the sum cannot overflow
    return np.where(is_normalized, weights, scaled / scaled.sum(axis=-1, keepdims=True))


def parse_state_weights(variable: Variable, values: object, role: str) -> Floats:
    """Parse one weight for each state from `{state: weight}`, a sequence or `{"p": P(true)}`.

    `role`, such as "prior", identifies `values` in error messages.
    """
    subject = f"The {role} of {variable.name!r}"
    if isinstance(values, _MAPPING_TYPES):
        weights = _parse_labeled_weights(variable, values, subject)
    elif isinstance(values, pd.DataFrame):
        weights = convert_frame_to_table([variable], values, repr(variable.name), is_cpd=True)
    else:
        weights = validate_numbers(values, subject)
    if weights.shape != (len(variable.states),):
        raise ModelError(
            f"{subject} needs one number for each of its states ({format_list(variable.states)}), "
            f"not {values!r}."
        )
    if not weights.any():
        raise ModelError(f"{subject} is all zeros. Give at least one state a positive weight.")
    return weights


def parse_distribution(variable: Variable, values: object, role: str) -> tuple[float, ...] | None:
    """Return normalised `parse_state_weights`, or None if `values` is None or an empty mapping."""
    if values is None or (isinstance(values, Mapping) and not values):
        return None
    return tuple(normalize_rows(parse_state_weights(variable, values, role)).tolist())


def _parse_labeled_weights(variable: Variable, values: LabeledWeights, subject: str) -> Floats:
    weights = validate_numbers([weight for _, weight in values.items()], subject)
    if weights.ndim != 1:
        raise ModelError(f"{subject} needs one number for each state, not {values!r}.")
    return _reorder_weights(variable, list(values.keys()), weights, subject)


def _reorder_weights(
    variable: Variable, labels: Sequence[Hashable], weights: Floats, subject: str
) -> Floats:
    """Reorder the last axis of `weights` from `labels` to `variable.states`."""
    if labels == ["p"] and "p" not in variable.states:
        return _expand_bernoulli(variable, weights, subject)
    indices = [variable.find_state(label) for label in labels]
    if len(set(indices)) < len(indices):
        raise ModelError(f"{subject} gives a state twice: {format_list(labels)}.")
    # Otherwise {"true": 0.99} would be normalised to probability 1.
    if len(indices) < len(variable.states) and not is_sum_at_least_one(weights).all():
        missing = [state for index, state in enumerate(variable.states) if index not in indices]
        raise ModelError(
            f"{subject} leaves out {format_list(missing)}. Give each a weight, which may be 0."
        )
    reordered = np.zeros((*weights.shape[:-1], len(variable.states)))
    reordered[..., indices] = weights
    return reordered


def _expand_bernoulli(variable: Variable, probability: Floats, subject: str) -> Floats:
    """Expand a last axis of length 1 that has P(true) to the variable's two states."""
    labels = [state.lower() for state in variable.states]
    if sorted(labels) != list(BINARY_STATES):
        raise ModelError(
            f"{subject} is given as 'p', which means P(true), but the states are "
            f"{format_list(variable.states)}. Give a weight for each state."
        )
    if (probability > 1).any():
        raise ModelError(f"{subject} has p = {probability.max():g}, but p must be between 0 and 1.")
    columns = [probability if label == "true" else 1 - probability for label in labels]
    return np.concatenate(columns, axis=-1)


def validate_table_shape(variables: Sequence[Variable], title: str) -> tuple[int, ...]:
    """Return the shape of a table over `variables`, within `MAX_SCOPE` and `MAX_TABLE_CELLS`."""
    shape = tuple([len(variable.states) for variable in variables])
    if len(shape) > MAX_SCOPE:
        raise ModelError(f"{title} has {len(shape)} variables; the limit is {MAX_SCOPE}.")
    if (cell_count := math.prod(shape)) > MAX_TABLE_CELLS:
        raise ModelError(
            f"{title} would have {cell_count:,} cells; the limit is {MAX_TABLE_CELLS:,}."
        )
    return shape


def parse_factor_table(
    variables: Sequence[Variable], values: object, title: str, is_cpd: bool = False
) -> Floats:
    """Parse flat values, rows or a labelled table into an array with an axis for each variable."""
    shape = validate_table_shape(variables, title)
    if isinstance(values, _PANDAS_TYPES):
        values = convert_frame_to_table(variables, values, title, is_cpd)
    table = align_rows(variables[-1], values, f"The values of {title}")
    cell_count = math.prod(shape)
    row_count, column_count = cell_count // shape[-1], shape[-1]
    if table.shape not in (shape, (row_count, column_count), (cell_count,)):
        actual_shape = " × ".join(map(str, table.shape)) or "a single number"
        hint = " Is it transposed?" if table.shape == (column_count, row_count) else ""
        raise ModelError(
            f"{title} needs {cell_count} values ({row_count} × {column_count}, with a column for "
            f"each state of {variables[-1].name!r}), but got {actual_shape}.{hint}"
        )
    if not table.any():
        raise ModelError(f"{title} is all zeros. Make at least one entry positive.")
    return table.reshape(shape)


def parse_cpd(variables: Sequence[Variable], values: object, title: str) -> Floats:
    """Parse the rows of a CPD over `[child, *parents]` into an array with axes in that order."""
    child, *parents = variables
    table = parse_factor_table([*parents, child], values, title, is_cpd=True)
    if _compute_sum_deviations(table).max() >= _NORMALIZED_TOLERANCE:
        if error := find_row_error(parents, table.reshape(-1, len(child.states)), title):
            if not error.is_rounding:
                raise ModelError(error.message)
            emit_warning(f"{error.message} Each row was normalised.")
        table = normalize_rows(table)
    return table.transpose(-1, *range(len(parents)))  # np.moveaxis is slower for small tables


class RowSumError(NamedTuple):
    """A row of a CPD that does not sum to 1."""

    row: int
    is_rounding: bool
    """Whether the deviation is small enough to normalise with a warning."""
    message: str


def find_row_error(parents: Sequence[Variable], rows: Floats, title: str) -> RowSumError | None:
    """Find the first invalid row, or else the worst row above `ROW_SUM_WARNING_THRESHOLD`."""
    deviations = _compute_sum_deviations(rows)[:, 0]
    if deviations.max() <= _TRANSPOSITION_THRESHOLD:
        return None
    is_invalid = deviations > ROW_SUM_LIMIT + _FLOAT_TOLERANCE
    transposed_rows = rows.reshape(rows.shape[::-1]).T
    if not is_invalid.any() and _compute_sum_deviations(transposed_rows).max() < _FLOAT_TOLERANCE:
        is_invalid = deviations > _TRANSPOSITION_THRESHOLD
    elif deviations.max() <= ROW_SUM_WARNING_THRESHOLD + _FLOAT_TOLERANCE:
        return None
    row_index = int(is_invalid.argmax() if is_invalid.any() else deviations.argmax())
    digits = 6 if deviations[row_index] > ROW_SUM_WARNING_THRESHOLD else 12
    with np.errstate(over="ignore"):
        row_sum = rows[row_index].sum()
    message = f"In {title}, {describe_row(parents, row_index)} sums to {row_sum:.{digits}g}, not 1."
    if is_invalid.any():
        return RowSumError(row_index, False, f"{message} {_suggest_cause(rows, row_index)}")
    return RowSumError(row_index, True, message)


def describe_row(parents: Sequence[Variable], row_index: int) -> str:
    """Identify a CPD's row by its parent assignment, for an error message."""
    if not parents:
        return "the row"
    states = np.unravel_index(row_index, [len(parent.states) for parent in parents])
    assignments = (
        f"{parent.name}={parent.states[state]}"
        for parent, state in zip(parents, states, strict=True)
    )
    return f"the row for {', '.join(assignments)}"


def _suggest_cause(rows: Floats, row_index: int) -> str:
    def has_column_sums(table: Floats, total: float) -> bool:
        return bool(np.allclose((table / total).sum(axis=0), 1, rtol=0, atol=ROW_SUM_LIMIT))

    if has_column_sums(rows[row_index], 100):
        return "Are these percentages? Divide them by 100."
    if has_column_sums(rows.reshape(rows.shape[::-1]), 1) or has_column_sums(rows, 1):
        return "Is the table transposed? A row is one distribution over the child's states."
    return "A row is one distribution over the child's states."
