"""The validated bulk path into a model, for the `Graph` methods, the store and the file readers.

It enforces, with array operations, the invariants that storage and inference rely on: a scope
lists existing variables once each, a table has one finite non-negative entry for each joint
state, and a variable has at most one CPD. Normalisation and acyclicity are left to the caller,
whose tolerances and error locations depend on the source.

Inside a transaction an insertion is journalled. Outside one it is not, which is valid only while
a new model is being loaded.
"""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Literal

import numpy as np

from tonggraph_nb.errors import ModelError
from tonggraph_nb.model.factors import ScopeBatch
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.ragged import compute_offsets
from tonggraph_nb.model.records import Bools, FactorTable, Floats, Ints, Variable
from tonggraph_nb.model.variables import Domain

type _Columnar = Literal["variables", "factors"]


def insert_variables(
    model: Model, count: int, domain: Domain, priors: Floats | None, *, ids: Ints | None = None
) -> Ints:
    """Insert `count` unnamed variables of one domain, and return their ids.

    `priors` has shape (count, state count). `ids` are unused ids, for loading a stored model;
    by default they are allocated.
    """
    if priors is not None:
        if priors.shape != (shape := (count, len(domain[1]))):
            raise ModelError(f"The priors must have shape {shape}, not {priors.shape}.")
        _validate_entries(priors, "The priors")
    ids = _allocate_ids(model, "variables", count) if ids is None else ids
    model.variables.insert_columns(ids, domain, priors)
    model.record_bulk_insert("variables", count)
    return ids


def insert_variable_records(model: Model, records: Sequence[Variable]) -> None:
    """Insert variables, whose ids must be unused, into a model that is being loaded."""
    assert not model.depth, "rollback does not remove the names of bulk-inserted variables"
    names = [record.name for record in records]
    if len(set(names)) < len(names):
        ((name, _),) = Counter(names).most_common(1)
        raise ModelError(f"The variable {name!r} is declared twice.")
    weights: list[float] = []
    for record in records:
        if record.owner_id is not None and record.owner_id not in model.nodes:
            raise ModelError(f"The owner node {record.owner_id} of {record.name!r} does not exist.")
        for distribution in (record.prior, record.posterior):
            if distribution is not None:
                if len(distribution) != len(record.states):
                    raise ModelError(
                        f"A distribution of {record.name!r} needs {len(record.states)} values, "
                        f"but has {len(distribution)}."
                    )
                weights += distribution
    _validate_entries(np.array(weights), "The distributions")
    model.variables.insert_records(records)
    next_id = max((record.id for record in records), default=-1) + 1
    model.next_id["variables"] = max(model.next_id["variables"], next_id)
    model.record_bulk_insert("variables", len(records))


def validate_scopes(model: Model, arities: Ints, variable_ids: Ints) -> ScopeBatch:
    """Validate one or more concatenated scopes, whose lengths are `arities`."""
    variables = model.variables
    if not arities.all():
        raise ModelError("A factor needs at least one variable.")
    variables.find_ids([variable_ids.min(), variable_ids.max()])
    if not (exists := variables.alive[variable_ids]).all():
        variables.find_id(variable_ids[exists.argmin()])
    id_count = len(variables.alive)
    edge_keys = np.repeat(np.arange(0, len(arities) * id_count, id_count), arities)
    edge_keys += variable_ids
    edge_keys.sort(kind="stable")  # Timsort, since the keys are already grouped by scope.
    if (is_repeated := edge_keys[1:] == edge_keys[:-1]).any():
        scope_index = edge_keys[is_repeated.argmax()] // id_count
        raise ModelError(f"Scope {scope_index} lists a variable twice. List each once.")
    return ScopeBatch(arities, variable_ids, variables.get_cardinalities(variable_ids))


def insert_factors(
    model: Model, scopes: ScopeBatch, entries: Floats, is_cpd: Bools, *, ids: Ints | None = None
) -> Ints:
    """Insert a factor for each scope, and return their ids.

    `entries` is the tables in storage order, flattened and concatenated. `ids` are unused ids,
    for loading a stored model; by default they are allocated.
    """
    if len(entries) != (entry_count := scopes.entry_counts.sum()):
        raise ModelError(f"The tables need {entry_count} values, but have {len(entries)}.")
    if _validate_entries(entries, "The tables") == 0 and ids is None:
        # A stored model is exempt, so that a file stays readable whatever edits produced it.
        maxima = np.maximum.reduceat(entries, compute_offsets(scopes.entry_counts)[:-1])
        if not maxima.all():
            raise ModelError(f"Table {maxima.argmin()} is all zeros.")
    if is_cpd.any():
        children = scopes.variable_ids[scopes.starts[is_cpd]].tolist()
        children += model.factors.cpd_id_by_child.keys() & children
        if len(set(children)) < len(children):
            ((child, _),) = Counter(children).most_common(1)
            raise ModelError(f"{model.variables.get_name(child)!r} has more than one CPD.")
    ids = _allocate_ids(model, "factors", len(scopes)) if ids is None else ids
    model.factors.insert_columns(ids, scopes, entries, is_cpd)
    model.record_bulk_insert("factors", len(ids))
    return ids


def insert_factor_records(model: Model, records: Sequence[FactorTable]) -> Ints:
    """Insert factors of any shapes, and return their new ids. The records' ids are ignored."""
    if not records:
        return np.zeros(0, np.int64)
    scope_list = [record.variables for record in records]
    arities = np.fromiter(map(len, scope_list), np.int64)
    scopes = validate_scopes(model, arities, np.fromiter(chain.from_iterable(scope_list), np.int64))
    axis_lengths = chain.from_iterable(record.table.shape for record in records)
    if list(axis_lengths) != scopes.cardinalities.tolist():
        raise ModelError("A table's shape differs from the state counts of its variables.")
    entries = np.concatenate([record.table.ravel() for record in records])
    return insert_factors(model, scopes, entries, np.array([record.is_cpd for record in records]))


def _validate_entries(entries: Floats, description: str) -> float:
    """Reject a negative, infinite or NaN entry, and return the minimum entry."""
    minimum = float(entries.min(initial=math.inf))
    if not (minimum >= 0 and entries.max(initial=0) < math.inf):
        index = np.argmin(np.isfinite(entries) & (entries >= 0))
        raise ModelError(
            f"{description} must be finite and not negative, but value {index + 1} is "
            f"{entries.flat[index]}."
        )
    return minimum


def _allocate_ids(model: Model, collection: _Columnar, count: int) -> Ints:
    first_id = model.allocate_id(collection, count)
    return np.arange(first_id, first_id + count)
