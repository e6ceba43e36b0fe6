"""Marginalise variables out of one table, preserving the distribution of the others if possible.

With R the removed variables and K the table's remaining ones::

    CPD:           P(child | K) = Σ_R P(child | K, R) P(R | K)
    plain factor:  ψ(K)         = Σ_R ψ(K, R) P(R)

The weights ignore evidence, which is not part of the model. For a CPD they come from the model
without that CPD, and for a plain factor from the model without its plain factors over several
variables.
"""

import numpy as np

from tonggraph_nb.errors import ImpossibleEvidenceError, ModelTooLargeError
from tonggraph_nb.inference.exact.queries import compute_joint_table
from tonggraph_nb.model.editing import get_factor_title
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.records import FactorTable, Floats, Ints, VariableId
from tonggraph_nb.model.snapshot import create_snapshot


def marginalize_table(model: Model, factor: FactorTable, removed_ids: list[VariableId]) -> Floats:
    """Return `factor.table` averaged over the axes of the variables in `removed_ids`."""
    table, axes = factor.table, tuple(map(factor.variables.index, removed_ids))
    if np.array_equal(minimum := table.min(axis=axes), table.max(axis=axes)):
        return minimum
    try:
        weights = _compute_weights(model, factor, axes)
    except ImpossibleEvidenceError:  # The model has no distribution to preserve.
        return table.mean(axis=axes)
    except ModelTooLargeError as error:
        name = model.variables.get_name(removed_ids[0])
        raise ModelTooLargeError(
            f"Removing {name!r} from {get_factor_title(model, factor.id)} "
            "needs exact inference, which does not fit in memory. Replace that table with "
            "set_cpd, or delete it with remove_factor."
        ) from error
    average = (table * weights).sum(axis=axes)
    return average if average.any() else table.mean(axis=axes)


def _compute_weights(model: Model, factor: FactorTable, axes: tuple[int, ...]) -> Floats:
    """Return P(R | K) or P(R), shaped to broadcast against `factor.table`. R is on `axes`."""
    factors, scope = model.factors, np.array(factor.variables)
    factor_ids = factors.get_ids()
    if not factor.is_cpd:
        factor_ids = factor_ids[
            factors.is_cpd[factor_ids] | (factors.scopes.length[factor_ids] == 1)
        ]
        shape = [size if axis in axes else 1 for axis, size in enumerate(factor.table.shape)]
        return _compute_joint(model, factor_ids, scope[sorted(axes)]).reshape(shape)
    joint = _compute_joint(model, factor_ids[factor_ids != factor.id], np.array(factor.parents))[
        np.newaxis
    ]
    remaining_axes = tuple(axis for axis in range(joint.ndim) if axis not in axes)
    # Where P(K) is 0, P(R) replaces P(R | K).
    is_possible = joint.any(axis=axes, keepdims=True)
    joint = np.where(is_possible, joint, joint.sum(axis=remaining_axes, keepdims=True))
    return joint / joint.sum(axis=axes, keepdims=True)


def _compute_joint(model: Model, factor_ids: Ints, variable_ids: Ints) -> Floats:
    snapshot = create_snapshot(model, model.variables.get_ids(), factor_ids)
    return compute_joint_table(snapshot, {}, snapshot.variable_ids.searchsorted(variable_ids))
