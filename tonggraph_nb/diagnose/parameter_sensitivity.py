"""Sensitivity of a posterior to each table entry, and changes that give it a requested value.

`sensitivity_function` has the equations.
"""

from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from tonggraph_nb.diagnose.arguments import build_full_problem, get_model
from tonggraph_nb.diagnose.sensitivity_function import (
    BYTES_PER_ENTRY,
    DEFAULT_STEP,
    SensitivityFunction,
)
from tonggraph_nb.errors import ModelError
from tonggraph_nb.graph import Graph
from tonggraph_nb.inference.entries import estimate_frame_bytes
from tonggraph_nb.inference.runtime import memory
from tonggraph_nb.model import editing
from tonggraph_nb.model.inputs import EvidenceLike, StateLike
from tonggraph_nb.model.records import VariableKey

_CHANGE_COLUMNS = ("entry", "factor", "variable", "row", "column", "value", "new_value")


def sensitivity(
    graph: Graph,
    target: VariableKey,
    state: StateLike,
    evidence: EvidenceLike | None = None,
    *,
    step: float = DEFAULT_STEP,
) -> pd.DataFrame:
    """Compute the exact derivative of a posterior with respect to every table entry.

    When an entry of a CPD or a prior changes, the rest of its row covaries proportionally, or
    uniformly if it is all zeros. An entry of a factor table changes alone.

    Parameters
    ----------
    graph : Graph
        The model.
    target : int or str
        The id or name of the query variable.
    state : str, bool or int
        The state of `target` whose posterior probability is analysed.
    evidence : mapping or pandas.Series, optional
        Observations that override the stored evidence, as in `Graph.query`. A value of None
        ignores the variable's stored observation.
    step : float, default 0.1
        The change of an entry for `lowered` and `raised`, above 0 and at most 1. In a factor
        table it is a fraction of the largest entry.

    Returns
    -------
    pandas.DataFrame
        A row for each entry, in descending order of absolute `derivative`. `lowered` and `raised`
        are the posterior after the entry changes by `step`, clipped to its valid range; they are
        NaN if the evidence would be impossible. `entry`, `value`, `table`, `factor`, `variable`,
        `row` and `column` identify the entry. `draw` makes a tornado plot of it.

    Raises
    ------
    ModelError
        If an argument is invalid.
    ImpossibleEvidenceError
        If the evidence has probability zero.
    ModelTooLargeError
        If the computation exceeds the default memory limit.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> g = tg.examples.load("burglary")
    >>> result = tg.sensitivity(g, "Burglary", True, {"JohnCalls": True, "MaryCalls": True})
    >>> result["entry"][0], round(float(result["derivative"][0]), 1)
    ('P(Burglary=false)', -203.6)
    """
    if isinstance(step, bool) or not isinstance(step, Real) or not 0 < float(step) <= 1:
        raise ModelError(f"step must be a number above 0 and at most 1, not {step!r}.")
    problem = build_full_problem(graph, evidence)
    row_counts = np.diff(problem.model.table_start)
    byte_count = BYTES_PER_ENTRY * row_counts.sum()
    if memory.is_within_limit(byte_count, None):  # otherwise `SensitivityFunction` raises sooner
        byte_count += estimate_frame_bytes(problem.model, row_counts)
        memory.require_default_memory(
            byte_count, f"The sensitivity to {row_counts.sum():,} entries needs"
        )
    return SensitivityFunction(problem, target, state).build_derivative_frame(float(step))


def suggest_changes(
    graph: Graph,
    target: VariableKey,
    state: StateLike,
    wanted: float,
    evidence: EvidenceLike | None = None,
) -> pd.DataFrame:
    """Find every change of a single entry that makes a posterior equal to `wanted`.

    The rest of the entry's row covaries as in `sensitivity`.

    Parameters
    ----------
    graph : Graph
        The model.
    target : int or str
        The id or name of the query variable.
    state : str, bool or int
        The state of `target` whose posterior probability is to change.
    wanted : float
        The requested posterior probability, from 0 to 1.
    evidence : mapping or pandas.Series, optional
        Observations that override the stored evidence, as in `Graph.query`. A value of None
        ignores the variable's stored observation.

    Returns
    -------
    pandas.DataFrame
        A row for each entry that can give that posterior, with its `new_value`, in ascending
        order of absolute `change`; in a factor table, relative to the largest entry. The entry is
        identified as in `sensitivity`. The result is empty if no entry can, or if the posterior
        already equals `wanted`.

    Raises
    ------
    ModelError
        If an argument is invalid.
    ImpossibleEvidenceError
        If the evidence has probability zero.
    ModelTooLargeError
        If the computation exceeds the default memory limit.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> changes = tg.suggest_changes(tg.examples.load("sprinkler"), "Cloudy", True, 0.6)
    >>> changes.set_index("entry")["new_value"].round(3).to_dict()
    {'P(Cloudy=false)': 0.4, 'P(Cloudy=true)': 0.6}
    """
    validate_probability(wanted)
    return SensitivityFunction(build_full_problem(graph, evidence), target, state).find_changes(
        wanted
    )


def apply_change(
    graph: Graph, change: Mapping[Hashable, Any] | Mapping[str, Any] | pd.Series
) -> None:
    """Apply one row of the result of `suggest_changes` to the graph, as one edit.

    Parameters
    ----------
    graph : Graph
        The model to edit.
    change : pandas.Series or mapping
        One row of the result, such as `changes.iloc[0]`.

    Raises
    ------
    ModelError
        If `change` is not such a row, or its entry has changed since the row was computed.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> g = tg.examples.load("sprinkler")
    >>> tg.apply_change(g, tg.suggest_changes(g, "Rain", True, 0.6).iloc[0])
    >>> g.query("Rain")["probability"].round(6).tolist()
    [0.4, 0.6]
    """
    model = get_model(graph)
    if not isinstance(change, Mapping | pd.Series) or any(
        name not in change for name in _CHANGE_COLUMNS
    ):
        raise ModelError(
            "change must be one row of the result of suggest_changes, such as changes.iloc[0]."
        )
    entry, factor_id, variable, row, column, old_value, new_value = (
        change[name] for name in _CHANGE_COLUMNS
    )
    with model.transaction():
        factor = None if pd.isna(factor_id) else editing.find_factor(model, int(factor_id))
        rows = np.array(
            factor.rows if factor else [model.variables.find_record(variable).prior or ()]
        )
        if row >= rows.shape[0] or column >= rows.shape[1] or rows[row, column] != old_value:
            raise ModelError(f"{entry} is no longer {old_value:g}. Call suggest_changes again.")
        if factor is None or factor.is_cpd:
            weights = np.delete(rows[row], column)
            weights = weights if weights.any() else np.ones_like(weights)
            rows[row] = np.insert(weights / weights.sum() * (1 - new_value), column, new_value)
        else:
            rows[row, column] = new_value
        if factor:
            editing.set_table(model, factor.id, rows)
        else:
            editing.replace_prior(model, variable, rows[0])


def validate_probability(value: object) -> None:
    """Raise `ModelError` unless `value` is valid as the argument `wanted`."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise ModelError(f"wanted must be a probability from 0 to 1, not {value!r}.")
