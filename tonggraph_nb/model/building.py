"""Validate a user's variables and factors, and add them to a model singly or in bulk."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from tonggraph_nb.errors import ModelError, format_list
from tonggraph_nb.model import values as check
from tonggraph_nb.model.builder import insert_factors, insert_variables, validate_scopes
from tonggraph_nb.model.frames import count_named_axes, has_named_axes
from tonggraph_nb.model.inputs import PriorLike, TableLike
from tonggraph_nb.model.labels import get_matcher
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.names import get_default_name, require_ordered
from tonggraph_nb.model.owners import find_node
from tonggraph_nb.model.reachability import check_acyclic
from tonggraph_nb.model.records import (
    BINARY_STATES,
    FactorId,
    FactorTable,
    Floats,
    Ints,
    Variable,
    VariableId,
    VariableKey,
)
from tonggraph_nb.model.snapshot import format_factor_title
from tonggraph_nb.model.variables import Domain

type Scopes = ArrayLike | Iterable[Iterable[VariableKey]]
"""The `scopes` argument of `add_factor_tables`: a row of variables for each factor."""


def add_variable(
    model: Model,
    domain: str | None = None,
    owner_id: int | str | None = None,
    prior: PriorLike | None = None,
    posterior: PriorLike | None = None,
    states: Iterable[object] | None = None,
    *,
    name: str | None = None,
    label: str | None = None,
) -> VariableId:
    with model.transaction():
        id = VariableId(model.next_id["variables"])
        name = _choose_default_name(model, id) if name is None else validate_name(model, name)
        kind, state_labels = validate_domain(domain, states, repr(name))
        variable = Variable(id, name, kind, state_labels)
        if not (owner_id is None and prior is None and posterior is None and label is None):
            variable = replace(
                variable,
                owner_id=None if owner_id is None else find_node(model, owner_id),
                prior=check.parse_distribution(variable, prior, "prior"),
                posterior=check.parse_distribution(variable, posterior, "posterior"),
                label=None if label is None else check.validate_text(label, "A label"),
            )
        model.allocate_id("variables")
        model.put("variables", id, variable)
    return id


def add_variables(
    model: Model, count: int, states: Iterable[object] | None, priors: TableLike | None
) -> Ints:
    count = check.validate_count(count, "count")
    domain = validate_domain(None, states, "the variables")
    prior_rows = None if priors is None else _parse_priors(model, count, domain, priors)
    with model.transaction():
        ids = insert_variables(model, count, domain, prior_rows)
        # An existing variable's explicit name can equal a new variable's default name.
        for id in ids.tolist() if model.variables.names else ():
            if model.variables.get_id_by_name(get_default_name(id)) != id:
                name = _choose_default_name(model, id)
                model.put("variables", id, replace(model.variables[id], name=name))
    return ids


def _parse_priors(model: Model, count: int, domain: Domain, priors: TableLike) -> Floats:
    """Return a normalised row for each of `count` new variables."""
    id = VariableId(model.next_id["variables"])
    rows = check.align_rows(Variable(id, get_default_name(id), *domain), priors, "The priors")
    shape = (count, len(domain[1]))
    if rows.shape not in (shape, shape[1:]):
        raise ModelError(
            f"The priors must have shape {shape}, a row for each variable and a column for "
            f"each state, not {rows.shape}."
        )
    rows = np.broadcast_to(rows, shape)
    if not (is_nonzero := rows.any(axis=1)).all():
        raise ModelError(f"Row {is_nonzero.argmin()} of the priors is all zeros.")
    return check.normalize_rows(rows)


def add_factor_table(model: Model, variables: Iterable[VariableKey], values: TableLike) -> FactorId:
    with model.transaction():
        return put_table(model, None, find_scope(model, variables, values), values, is_cpd=False)


def add_cpd(
    model: Model,
    child: VariableKey,
    parents: Iterable[VariableKey],
    values: TableLike,
    *,
    keep_prior: bool = False,
) -> FactorId:
    with model.transaction():
        id, parent_ids = model.variables.find_id(child), find_parents(model, parents, values)
        if id in model.factors.cpd_id_by_child:
            raise ModelError(
                f"{model.variables.get_name(id)!r} already has a CPD, and a second would be "
                "multiplied in. Change it with set_cpd."
            )
        check_acyclic(model, id, parent_ids)
        if not keep_prior and model.variables.has_prior(id):
            _remove_uniform_prior(model, model.variables[id])
        return put_table(model, None, [id, *parent_ids], values, is_cpd=True)


def find_parents(model: Model, parents: object, values: object) -> list[VariableId]:
    """Resolve a CPD's parents. A set is accepted, in id order, if `values` is labelled."""
    if isinstance(parents, set | frozenset) and isinstance(values, pd.DataFrame | pd.Series):
        return sorted(model.variables.find_ids(parents))
    require_ordered(parents, "The parents")
    return model.variables.find_ids(parents)


def find_scope(model: Model, variables: object, values: object) -> list[VariableId]:
    """Resolve a factor's variables. A set is accepted, in id order, if `values` names them."""
    if isinstance(variables, set | frozenset):
        ids = sorted(model.variables.find_ids(variables))
        if has_named_axes([model.variables.get_name(id) for id in ids], values):
            return ids
    return model.variables.find_ordered_ids(variables)


def _remove_uniform_prior(model: Model, variable: Variable) -> None:
    if len(set(variable.prior or ())) > 1:
        raise ModelError(
            f"{variable.name!r} has a non-uniform prior, which a CPD would be multiplied with. "
            "Use set_cpd to replace the prior, or pass keep_prior=True to multiply them."
        )
    model.put("variables", variable.id, replace(variable, prior=None))


def put_table(
    model: Model, id: FactorId | None, scope: list[VariableId], values: TableLike, is_cpd: bool
) -> FactorId:
    """Validate and store a factor, under a new id if `id` is None. A CPD's child is first."""
    variables = [model.variables[variable_id] for variable_id in scope]
    names = [variable.name for variable in variables]
    if not scope:
        raise ModelError("A factor needs at least one variable.")
    title = format_factor_title(model.next_id["factors"] if id is None else id, names, is_cpd)
    if len(set(scope)) < len(scope):
        raise ModelError(f"{title} lists a variable twice. List each once.")
    if is_cpd and id is not None and id in model.factors:
        _reject_storage_order(model.factors[id], scope, values, title)
    table = (check.parse_cpd if is_cpd else check.parse_factor_table)(variables, values, title)
    id = FactorId(model.allocate_id("factors")) if id is None else id
    model.put("factors", id, FactorTable(id, tuple(scope), table, is_cpd))
    return id


def _reject_storage_order(
    current: FactorTable, scope: list[VariableId], values: TableLike, title: str
) -> None:
    """Reject a CPD's own `table`, which can be valid as rows although it is in storage order."""
    if (
        current.variables == tuple(scope)
        and not isinstance(values, pd.DataFrame | pd.Series)
        and not check.has_labeled_items(values)
        and np.array_equal(cast("ArrayLike", values), current.table)
        and not np.array_equal(current.row_order_table, current.table)
    ):
        raise ModelError(
            f"The values equal the `table` attribute of {title}, whose first axis is the child, "
            "so as rows they would be transposed. Pass `rows`, `values` or get_table() instead. "
            "If the transpose is intended, pass it as a flat list."
        )


def add_factor_tables(model: Model, scopes: Scopes, values: TableLike) -> Ints:
    with model.transaction():
        scope_ids = _parse_scopes(model, scopes, values)
        count = len(scope_ids)
        if not count:
            return np.zeros(0, dtype=np.int64)
        batch = validate_scopes(model, np.full(count, scope_ids.shape[1]), scope_ids.ravel())
        shape = check.validate_table_shape(
            [model.variables[id] for id in scope_ids[0].tolist()], "A table"
        )
        if batch.common_shape is None:
            is_mismatched = (batch.cardinalities.reshape(count, -1) != shape).any(axis=1)
            raise ModelError(
                f"The tables of one call must have one shape, but the state counts of scope "
                f"{is_mismatched.argmax()} differ from those of scope 0. "
                "Make a call for each shape."
            )
        tables, entry_count = _align_tables(model, scope_ids, values), math.prod(shape)
        if tables.shape not in (shape, (entry_count,), (count, *shape), (count, entry_count)):
            raise ModelError(
                f"Give one table of shape {shape}, or one for each factor with shape "
                f"{(count, *shape)}, not shape {tables.shape}."
            )
        entries = np.broadcast_to(tables.reshape(-1, entry_count), (count, entry_count)).ravel()
        return insert_factors(model, batch, entries, is_cpd=np.zeros(count, bool))


def _align_tables(model: Model, scopes: Ints, values: TableLike) -> Floats:
    """Return `values` as an array, with labelled tables aligned to each scope's states."""

    def align_table(scope: Ints, table: object) -> Floats:
        variables = [model.variables[id] for id in scope.tolist()]
        title = f"the factor over {format_list(variable.name for variable in variables)}"
        return check.parse_factor_table(variables, table, title)

    if isinstance(values, pd.DataFrame) and scopes.shape == (len(values), 1):
        matcher = get_matcher(model.variables.get_states(scopes[0, 0]))
        if all(map(matcher.find_candidates, values.columns)):  # Each row is a unary factor.
            values = [row for _, row in values.iterrows()]
    if isinstance(values, Sequence) and check.has_labeled_items(values):
        if len(values) != len(scopes):
            raise ModelError(
                f"Give one labelled table, or a list with one for each of the {len(scopes)} "
                f"scopes, not a list of {len(values)}."
            )
        return np.array(list(map(align_table, scopes, values, strict=True)))
    if not isinstance(values, pd.DataFrame | pd.Series):
        return check.validate_positional_values(values, "The tables")
    if count_named_axes([model.variables.get_name(id) for id in scopes[0].tolist()], values):
        return np.array([align_table(scope, values) for scope in scopes])
    # The frame names no variable, so scopes with the same states share one alignment.
    domains = model.variables.domain[scopes]
    _, first_indices, groups = np.unique(domains, axis=0, return_index=True, return_inverse=True)
    return np.array([align_table(scopes[index], values) for index in first_indices])[groups]


def validate_name(model: Model, name: object) -> str:
    text = check.validate_text(name, "A variable's name")
    if model.variables.get_id_by_name(text) is not None:
        raise ModelError(f"There is already a variable named {text!r}. Choose another name.")
    return text


def validate_domain(domain: object, states: object, subject: str) -> Domain:
    """Validate `domain` and `states`. `subject` names the variable in error messages."""
    if not (domain is None or (isinstance(domain, str) and domain in ("binary", "categorical"))):
        hint = f"name={domain!r}" if isinstance(domain, str) else "name= and states="
        raise ModelError(f"The domain is 'binary' or 'categorical', not {domain!r}. Use {hint}.")
    if states is None and domain == "categorical":
        raise ModelError(f"A categorical variable needs states. Give {subject} states=[...].")
    labels = BINARY_STATES if states is None else check.validate_states(states, subject)
    if domain == "binary" and len(labels) != 2:
        raise ModelError(f"A binary variable has 2 states, but {subject} is given {len(labels)}.")
    return domain or ("binary" if labels == BINARY_STATES else "categorical"), labels


def _choose_default_name(model: Model, id: VariableId) -> str:
    name = get_default_name(id)
    while model.variables.get_id_by_name(name) not in (None, id):
        name += "_"
    return name


def _parse_scopes(model: Model, scopes: object, values: object) -> Ints:
    """Return `scopes` as variable ids with shape (factors, arity), for `validate_scopes`."""
    require_ordered(scopes, "The scopes")
    if isinstance(scopes, list | tuple) and {set, frozenset} & set(map(type, scopes)):
        tables = values if isinstance(values, Sequence) and check.has_labeled_items(values) else ()
        scopes = [
            find_scope(model, scope, tables[index] if index < len(tables) else values)
            for index, scope in enumerate(scopes)
        ]
    try:
        keys = np.asarray(scopes)
    except ValueError:
        raise ModelError("The scopes of one call must all have the same length.") from None
    if keys.shape[:1] == (0,):
        return keys
    if keys.ndim != 2 or not keys.shape[1]:
        raise ModelError(f"scopes must have shape (factors, arity), not {keys.shape}.")
    if keys.dtype.kind not in "iu":
        # Read `scopes` itself: in `keys`, ids that are mixed with names have become text.
        rows = cast("Iterable[object]", scopes)
        keys = np.array([model.variables.find_ids(scope) for scope in rows])
    return keys.astype(np.int64, copy=False)
