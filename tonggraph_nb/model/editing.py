"""Modify and remove variables and factors, preserving the parameters that remain meaningful."""

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from tonggraph_nb.errors import ModelError
from tonggraph_nb.model import values as check
from tonggraph_nb.model.building import find_parents, put_table, validate_name
from tonggraph_nb.model.inputs import FactorKey, PriorLike, TableLike
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.reachability import check_acyclic
from tonggraph_nb.model.records import (
    FactorId,
    FactorTable,
    Floats,
    NodeKey,
    Position,
    VariableId,
    VariableKey,
)
from tonggraph_nb.model.snapshot import format_factor_title

type Marginalizer = Callable[[Model, FactorTable, list[VariableId]], Floats]
"""Returns a factor's table without the axes of the variables with these ids."""


def find_factor(model: Model, factor: object) -> FactorTable:
    """Return the factor with an id, or the CPD of the variable with a name."""
    if isinstance(factor, str):
        child = model.variables.find_id(factor)
        if child not in model.factors.cpd_id_by_child:
            raise ModelError(f"{factor!r} has no CPD. Give it one with add_cpd.")
        return model.factors[model.factors.cpd_id_by_child[child]]
    id = FactorId(check.validate_count(factor, "A factor's id"))
    if id not in model.factors:
        raise ModelError(f"There is no factor with id {id}.")
    return model.factors[id]


def get_factor_title(model: Model, factor_id: FactorId) -> str:
    names = [model.variables.get_name(id) for id in model.factors.get_scope(factor_id)]
    return format_factor_title(factor_id, names, bool(model.factors.is_cpd[factor_id]))


def rename_variable(model: Model, variable: VariableKey, name: str) -> None:
    with model.transaction():
        old = model.variables.find_record(variable)
        if name != old.name:
            renamed = replace(old, name=validate_name(model, name), label=None)
            model.put("variables", old.id, renamed)


def set_prior(model: Model, variable: VariableKey, prior: PriorLike | None) -> None:
    """Replace the variable's distribution: its CPD if that has no parents, or else its prior."""
    with model.transaction():
        record = model.variables.find_record(variable)
        values = check.parse_distribution(record, prior, "prior")
        if values is None or record.id not in model.factors.cpd_id_by_child:
            replace_prior(model, record.id, values)
        elif model.factors.get_parents(record.id):
            title = get_factor_title(model, model.factors.cpd_id_by_child[record.id])
            raise ModelError(
                f"Cannot set a prior on {record.name!r}: its distribution is {title}. Change that "
                f"with set_table, drop the parents with set_cpd({record.name!r}, [], values), or "
                "give a likelihood with add_evidence."
            )
        else:
            set_cpd(model, record.id, [], values)


def replace_prior(model: Model, variable: VariableKey, prior: PriorLike | None) -> None:
    """Replace only the prior. It multiplies the variable's CPD, if there is one."""
    with model.transaction():
        old = model.variables.find_record(variable)
        if (values := check.parse_distribution(old, prior, "prior")) != old.prior:
            model.put("variables", old.id, replace(old, prior=values))


def set_table(model: Model, factor: FactorKey, values: TableLike) -> None:
    with model.transaction():
        old = find_factor(model, factor)
        put_table(model, old.id, list(old.variables), values, old.is_cpd)


def set_cpd(
    model: Model, child: VariableKey, parents: Iterable[VariableKey], values: TableLike
) -> FactorId:
    """Replace the child's distribution, whether that is a CPD, a prior or both."""
    with model.transaction():
        id = model.variables.find_id(child)
        parent_ids = find_parents(model, parents, values)
        check_acyclic(model, id, parent_ids)
        replace_prior(model, id, None)
        cpd_id = model.factors.cpd_id_by_child.get(id)
        return put_table(model, cpd_id, [id, *parent_ids], values, is_cpd=True)


def set_parents(
    model: Model, child: VariableKey, parents: Iterable[VariableKey], marginalize: Marginalizer
) -> FactorId:
    """Change a CPD's scope: broadcast it over added parents, and marginalise removed ones."""
    with model.transaction():
        variable = model.variables.find_record(child)
        parent_ids = model.variables.find_ordered_ids(parents)
        if len(set(parent_ids)) < len(parent_ids):
            raise ModelError(f"The parents of {variable.name!r} list a variable twice.")
        check_acyclic(model, variable.id, parent_ids)
        new_scope = [variable.id, *parent_ids]
        if (cpd_id := model.factors.cpd_id_by_child.get(variable.id)) is not None:
            cpd = model.factors[cpd_id]
            scope = [id for id in cpd.variables if id in new_scope]
            table = marginalize(model, cpd, [id for id in cpd.variables if id not in new_scope])
        else:  # The prior becomes the CPD's rows. It is removed so as not to count twice.
            scope = [variable.id]
            table = check.normalize_rows(np.array(variable.prior or np.ones(len(variable.states))))
            replace_prior(model, variable.id, None)
        rows = _broadcast_table(model, table, scope, [*parent_ids, variable.id])
        return put_table(model, cpd_id, new_scope, rows, is_cpd=True)


def remove_factor(model: Model, factor: FactorKey) -> None:
    with model.transaction():
        id = find_factor(model, factor).id
        model.put("factors", id, None)
        model.put("positions", ("factor", id), None)


def remove_variable(model: Model, variable: VariableKey, marginalize: Marginalizer) -> None:
    """Remove a variable with its CPD and unary factors, and marginalise it from the others."""
    with model.transaction():
        id = model.variables.find_id(variable)
        factors = [model.factors[factor_id] for factor_id in model.factors.get_incident_factors(id)]
        # All tables are computed from the model as it is, before any of them changes.
        tables = {
            factor.id: marginalize(model, factor, [id])
            for factor in factors
            if len(factor.variables) > 1 and factor.child != id
        }
        for factor in factors:
            if factor.id in tables:
                scope = tuple(other for other in factor.variables if other != id)
                reduced = replace(factor, variables=scope, table=tables[factor.id])
                model.put("factors", factor.id, reduced)
            else:
                remove_factor(model, factor.id)
        model.put("evidence", id, None)
        model.put("posteriors", id, None)
        model.put("positions", ("variable", id), None)
        model.put("variables", id, None)


def set_positions(model: Model, positions: Mapping[NodeKey, Iterable[float] | None]) -> None:
    """Fix the positions of nodes in drawings. None restores a node's automatic layout."""
    with model.transaction():
        for node, position in positions.items():
            model.put("positions", node, None if position is None else _parse_position(position))


def _parse_position(position: Iterable[float]) -> Position:
    with suppress(TypeError, ValueError):
        x, y = map(float, position)
        if math.isfinite(x) and math.isfinite(y):
            return x, y
    raise ModelError(f"A position is two finite numbers, not {position!r}.")


def _broadcast_table(
    model: Model, table: Floats, scope: list[VariableId], new_scope: list[VariableId]
) -> Floats:
    """Broadcast `table` from the axes of `scope` to those of its superset `new_scope`."""
    shape = check.validate_table_shape([model.variables[id] for id in new_scope], "The table")
    table = table.transpose([scope.index(id) for id in new_scope if id in scope])
    new_axes = tuple(axis for axis, id in enumerate(new_scope) if id not in scope)
    return np.broadcast_to(np.expand_dims(table, new_axes), shape)
