"""Rename, reorder, add and remove the states of a variable. Entries stay with their labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tonggraph_nb.errors import ModelError, format_list
from tonggraph_nb.model import values as check
from tonggraph_nb.model.building import validate_domain
from tonggraph_nb.model.editing import get_factor_title
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.records import (
    Evidence,
    FactorTable,
    Floats,
    Ints,
    Variable,
    VariableId,
    VariableKey,
)


def rename_state(model: Model, variable: VariableKey, state: object, name: object) -> None:
    with model.transaction():
        old = model.variables.find_record(variable)
        labels: list[object] = list(old.states)
        labels[old.find_state(state)] = name
        _rename_states(model, old, _replace_states(old, labels).states)


def set_states(model: Model, variable: VariableKey, states: Sequence[object]) -> None:
    with model.transaction():
        old = model.variables.find_record(variable)
        labels = _replace_states(old, states).states
        if set(labels).isdisjoint(old.states):
            if len(labels) == len(old.states):
                _rename_states(model, old, _align_labels(old, labels))
            elif not _has_uniform_tables(model, old):
                raise ModelError(
                    f"The new states of {old.name!r} ({format_list(labels)}) have no label in "
                    f"common with its states ({format_list(old.states)}), so its tables would be "
                    f"lost. Give {len(old.states)} labels to rename them, and then add or remove "
                    "states."
                )
        _remap_states(model, model.variables[old.id], labels)


def _replace_states(variable: Variable, states: object) -> Variable:
    domain, labels = validate_domain(None, states, repr(variable.name))
    return replace(variable, domain=domain, states=labels)


def _align_labels(variable: Variable, labels: tuple[str, ...]) -> tuple[str, ...]:
    """Sort `labels` by the states they match (Yes for yes), if each matches a different one."""
    try:
        by_index = {variable.find_state(label): label for label in labels}
    except ModelError:
        return labels
    is_bijection = len(by_index) == len(labels)
    return tuple(label for _, label in sorted(by_index.items())) if is_bijection else labels


def _has_uniform_tables(model: Model, variable: Variable) -> bool:
    tables = [model.factors[id].table for id in model.factors.get_incident_factors(variable.id)]
    return not any(map(np.ptp, [*tables, np.array(variable.prior or 0)]))


def _rename_states(model: Model, old: Variable, labels: tuple[str, ...]) -> None:
    new_label = dict(zip(old.states, labels, strict=True))
    model.put("variables", old.id, _replace_states(old, labels))
    if (evidence := model.evidence.get(old.id)) and evidence.state:
        model.put("evidence", old.id, replace(evidence, state=new_label[evidence.state]))
    if (posterior := model.posteriors.get(old.id)) and set(posterior.states) == set(old.states):
        states = tuple(new_label[state] for state in posterior.states)
        model.put("posteriors", old.id, replace(posterior, states=states))


def _remap_states(model: Model, old: Variable, labels: tuple[str, ...]) -> None:
    if labels == old.states:
        return
    index_by_state = {state: index for index, state in enumerate(old.states)}
    old_indices = np.array([index_by_state.get(state, -1) for state in labels])
    prior, posterior = (
        weights and tuple(_remap_distributions(np.array(weights), old_indices).tolist())
        for weights in (old.prior, old.posterior)
    )
    new = replace(_replace_states(old, labels), prior=prior, posterior=posterior)
    model.put("variables", old.id, new)
    for id in model.factors.get_incident_factors(old.id):
        _remap_table(model, model.factors[id], old.id, old_indices)
    if evidence := model.evidence.get(old.id):
        model.put("evidence", old.id, _remap_evidence(evidence, old_indices))
    if set(labels) != set(old.states):
        model.put("posteriors", old.id, None)


def _remap_evidence(evidence: Evidence, old_indices: Ints) -> Evidence | None:
    """Return the evidence over the new states, or None if none has a positive weight."""
    weights = np.append(evidence.weights, 0)[old_indices]
    if not weights.any():
        return None
    if evidence.state is None:  # Soft evidence is fill_value about an added state.
        weights[old_indices < 0] = weights[old_indices >= 0].mean()
    return replace(evidence, weights=tuple(weights.tolist()))


def _remap_distributions(rows: Floats, old_indices: Ints) -> Floats:
    """Reindex and renormalise the last axis. `old_indices` has each state's old index, or -1."""
    reindexed = np.where(old_indices < 0, 0, rows[..., old_indices])
    if rows.min() == rows.max():  # A uniform table is a placeholder, and stays uniform.
        reindexed[:] = 1
    return check.normalize_rows(np.where(reindexed.any(axis=-1, keepdims=True), reindexed, 1))


def _remap_table(
    model: Model, factor: FactorTable, variable_id: VariableId, old_indices: Ints
) -> None:
    title = get_factor_title(model, factor.id)
    check.validate_table_shape([model.variables[id] for id in factor.variables], title)
    axis = factor.variables.index(variable_id)
    table = np.moveaxis(factor.table, axis, -1)
    if variable_id == factor.child:
        table = _remap_distributions(table, old_indices)
    else:
        fill_value = 1 / len(factor.table) if factor.is_cpd else 1
        table = np.where(old_indices < 0, fill_value, table[..., old_indices])
    if not table.any():
        raise ModelError(
            f"The new states remove every nonzero entry of {title}. Change that table first."
        )
    model.put("factors", factor.id, replace(factor, table=np.moveaxis(table, -1, axis)))
