"""One-way sensitivity functions: a posterior as a function of each single table entry.

Let Z₁ be the weight of the evidence with the target in its state, and Z₀ with it in any other.
Both are linear in each entry. Changing entry i by δ, with proportional covariation of the rest of
its row, therefore gives (Castillo, Gutiérrez and Hadi, 1997; Chan and Darwiche, 2002)::

    P(δ) = (Z₁ + b₁δ) / (Z₁ + Z₀ + (b₁ + b₀)δ)
    b    = ∂Z/∂θᵢ − Σⱼ θⱼ ∂Z/∂θⱼ / Σⱼ θⱼ          over the other entries j of the row

The first term of b is called the partial, and the second the covariation term. One calibration
gives every ∂Z₁/∂θ, and another every ∂Z₀/∂θ. If the rest of a row is all zeros it covaries
uniformly. An entry of a factor table changes alone.

Z₁ + b₁δ suffers cancellation when the change removes nearly all the weight. So Z at a new value x
is computed as (1 − x) Z(0) + x Z(1), or Z(0) + x ∂Z/∂θ in a factor table, from sums of
nonnegative terms only.

Arrays have the shape (N,), parallel to `Snapshot.tables`, or (2, N) for Z₁ and Z₀.
"""

import math
from functools import partial

import numpy as np
import pandas as pd

from tonggraph_nb.diagnose.result_kind import ResultKind, tag_result
from tonggraph_nb.inference import exact
from tonggraph_nb.inference.entries import build_entry_frame, group_factors_by_shape, iterate_chunks
from tonggraph_nb.inference.exact.pruning import find_relevant_nodes
from tonggraph_nb.inference.feasibility.conflict import attach_conflict_on_error
from tonggraph_nb.inference.runtime.background import run_interruptibly
from tonggraph_nb.inference.runtime.memory import require_workspace
from tonggraph_nb.inference.runtime.progress import Progress
from tonggraph_nb.model.inputs import StateLike
from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.records import Bools, Floats, Ints, VariableId, VariableKey
from tonggraph_nb.model.snapshot import Snapshot
from tonggraph_nb.model.transforms import (
    SYNTHETIC_FACTOR_ID,
    convert_priors_to_factors,
    get_entry_indices,
    get_variable_record,
    replace_problem,
    restrict_states,
    select_factors,
)

DEFAULT_STEP = 0.1
BYTES_PER_ENTRY = 240
"""The peak memory of `SensitivityFunction`: about thirty floats for each entry."""
# A difference this small relative to its operands is rounding error, and is reported as 0.
_ROUNDING_TOLERANCE = 1e-11
# A step that equals the distance to 0 or 1 within this relative error reaches that bound.
_STEP_TOLERANCE = 1e-13
# `log_derivatives` replaces zeros, which adds up to exp(-800) units to any weight. A log weight
# below this one is such an artefact, and the weight is exactly zero.
_MIN_LOG_WEIGHT = -750.0
# The unit is at most this far below the evidence's weight, in ln. A logarithm of this magnitude
# still has a rounding error well below _ROUNDING_TOLERANCE.
_MAX_LOG_RANGE = 3000.0
# A suggested change gives the target probability within this relative error, or this absolute one.
_TARGET_RELATIVE_TOLERANCE, _TARGET_ABSOLUTE_TOLERANCE = 1e-8, 1e-12


class SensitivityFunction:
    """P(`target` = `state` | evidence) as a function of each entry of the model."""

    def __init__(
        self,
        problem: InferenceProblem,
        target: VariableKey,
        state: StateLike,
        progress: Progress | None = None,
    ) -> None:
        require_workspace(problem.model, "Sensitivity analysis", bytes_per_entry=BYTES_PER_ENTRY)
        self.model = model = convert_priors_to_factors(problem.model)
        variable = get_variable_record(model, model.find_index(target))
        state_index = variable.find_state(state)
        self.subject = f"P({variable.name}={variable.states[state_index]})"
        with attach_conflict_on_error(lambda: problem, progress):
            log_weights, log_partials = _compute_log_weights_and_partials(
                problem, model, variable.id, state_index, progress
            )
        log_covariation, self._max_increase = _compute_covariation(model, log_partials)
        self._scale = np.ones(len(model.tables))
        """The unit of a change: 1, or the largest entry of a factor table."""
        table_maxima = np.maximum.reduceat(model.tables, model.table_start[:-1])
        np.copyto(
            self._scale,
            table_maxima.repeat(np.diff(model.table_start)),
            where=self._max_increase == np.inf,
        )
        log_constants = _compute_log_constants(model, log_partials, log_weights)
        self._derivatives = np.empty(len(model.tables))
        self._log_at_zero, self._log_at_one = np.empty((2, *log_partials.shape))
        """ln Z₁ and ln Z₀ with the entry at 0 and at 1; for a factor table, at 0 and the slope."""
        with np.errstate(all="ignore"):
            weights = np.exp(log_weights)
            for chunk in iterate_chunks(len(model.tables)):
                partials, covariation = log_partials[:, chunk], log_covariation[:, chunk]
                constants = log_constants[:, chunk]
                self._derivatives[chunk] = _compute_derivatives(weights, partials, covariation)
                self._log_at_zero[:, chunk] = np.logaddexp(constants, covariation)
                self._log_at_one[:, chunk] = np.where(
                    self._max_increase[chunk] == np.inf, partials, np.logaddexp(constants, partials)
                )
        self.posterior = float(weights[0])

    def build_derivative_frame(self, step: float = DEFAULT_STEP) -> pd.DataFrame:
        """Build the result of `sensitivity`."""
        lowered, raised = np.empty((2, len(self._max_increase)))
        for chunk in iterate_chunks(len(self._max_increase)):
            values, max_increase = self.model.tables[chunk], self._max_increase[chunk]
            steps = step * self._scale[chunk]
            decrease, increase = _limit_step(steps, values), _limit_step(steps, max_increase)
            lowered[chunk] = self._compute_posteriors(
                chunk, values - decrease, max_increase + decrease
            )
            raised[chunk] = self._compute_posteriors(
                chunk, values + increase, max_increase - increase
            )
        frame = self._build_frame(
            _sort_indices(-np.abs(self._derivatives)),
            derivative=self._derivatives,
            lowered=lowered,
            raised=raised,
        )
        return tag_result(
            frame, ResultKind.SENSITIVITY, subject=self.subject, posterior=self.posterior, step=step
        )

    def find_changes(self, target_probability: float) -> pd.DataFrame:
        """Build the result of `suggest_changes`."""
        values, max_increase = self.model.tables, self._max_increase
        new_values, posteriors = np.empty((2, len(values)))
        for chunk in iterate_chunks(len(values)):
            new_values[chunk] = solutions = self._solve_for_entries(
                chunk, float(target_probability)
            )
            # Verify the change as the model will store it: the rest of the row sums to 1 − x.
            posteriors[chunk] = self._compute_posteriors(chunk, solutions, 1 - solutions)
        tolerance = max(_TARGET_RELATIVE_TOLERANCE * target_probability, _TARGET_ABSOLUTE_TOLERANCE)
        entries = np.flatnonzero(
            (np.abs(posteriors - target_probability) <= tolerance)
            & (max_increase >= 0)
            & (abs(target_probability - self.posterior) > _ROUNDING_TOLERANCE * target_probability)
        )
        with np.errstate(all="ignore"):
            change = np.where(
                (values > 0.5) & (max_increase < np.inf),
                max_increase - (1 - new_values),
                new_values - values,
            )
            order = _sort_indices(np.abs(change[entries]) / self._scale[entries])
        return tag_result(
            self._build_frame(entries[order], new_value=new_values, change=change),
            ResultKind.SUGGEST_CHANGES,
            subject=self.subject,
            posterior=self.posterior,
            wanted=target_probability,
        )

    def _solve_for_entries(self, chunk: slice, posterior: float) -> Floats:
        """Solve (1 − posterior) Z₁ = posterior Z₀ for each entry; NaN if there is no solution."""
        with np.errstate(all="ignore"):
            log_coefficients = np.log([[1 - posterior], [posterior]])
            sign_at_zero, log_at_zero = _subtract_logs(
                *self._log_at_zero[:, chunk] + log_coefficients
            )
            sign_at_one, log_at_one = _subtract_logs(*self._log_at_one[:, chunk] + log_coefficients)
            log_odds = np.where(sign_at_zero != sign_at_one, log_at_zero - log_at_one, np.nan)
            log_probability = -np.logaddexp(0, -log_odds)
            return np.exp(np.where(self._max_increase[chunk] == np.inf, log_odds, log_probability))

    def _compute_posteriors(self, chunk: slice, new_values: Floats, remainders: Floats) -> Floats:
        """For each entry, compute the posterior at its new value and the new sum of its row's rest.

        The result is NaN where the evidence would be impossible.
        """
        max_increase = self._max_increase[chunk]
        with np.errstate(all="ignore"):
            log_remainders = np.log(np.where(max_increase == np.inf, 1, remainders))
            log_weights = np.logaddexp(
                self._log_at_zero[:, chunk] + log_remainders,
                self._log_at_one[:, chunk] + np.log(new_values),
            )
            posteriors = np.exp(log_weights[0] - np.logaddexp(*log_weights))
            is_same = np.abs(posteriors - self.posterior) <= _ROUNDING_TOLERANCE * self.posterior
        return np.where(is_same | (max_increase < 0), self.posterior, posteriors)

    def _build_frame(self, entries: Ints, **columns: Floats) -> pd.DataFrame:
        return build_entry_frame(
            self.model, entries, **{name: values[entries] for name, values in columns.items()}
        )


def _compute_log_weights_and_partials(
    problem: InferenceProblem,
    model: Snapshot,
    target_id: VariableId,
    state_index: int,
    progress: Progress | None,
) -> tuple[Floats, Floats]:
    """Compute ln of Z₁ and Z₀ (2,), and of their partials (2, N), in units of Z₁ + Z₀.

    The CPD of a barren variable sums to 1 for any change of a row, so it is pruned.
    """
    factors, variables = find_relevant_nodes(model, problem.evidence, [model.find_index(target_id)])
    submodel = select_factors(model, factors, variables)
    subproblem = replace_problem(problem, submodel, problem.evidence, ())
    target = submodel.find_index(target_id)
    log_unit = exact.compute_log_partition(subproblem, progress=progress)
    log_threshold = -np.inf
    if not submodel.tables.all():
        log_unit = max(_compute_log_weight_lower_bound(subproblem), log_unit - _MAX_LOG_RANGE)
        log_threshold = _MIN_LOG_WEIGHT
    log_weights, log_partials = np.full(2, -np.inf), np.full((2, len(model.tables)), -np.inf)
    is_target_state = np.arange(submodel.cardinalities[target]) == state_index
    for index, state_mask in enumerate([is_target_state, ~is_target_state]):
        if clamped := restrict_states(subproblem, target, state_mask):
            log_weights[index], log_partials[index, get_entry_indices(model, factors)] = (
                exact.log_derivatives(clamped, np.ones(len(factors), bool), log_unit, progress)
            )
    log_table_maxima = np.log(np.maximum.reduceat(model.tables, model.table_start[:-1]))
    log_partials[
        log_partials < (log_threshold - log_table_maxima).repeat(np.diff(model.table_start))
    ] = -np.inf
    log_weights[log_weights < log_threshold] = -np.inf
    log_total = np.logaddexp(*log_weights)
    log_partials -= log_total
    return log_weights - log_total, log_partials


def _compute_log_weight_lower_bound(problem: InferenceProblem) -> float:
    """Bound ln of any joint state's positive weight from below, in a model with no priors."""
    model = problem.model
    ragged_arrays = [
        (model.tables, model.table_start),
        (model.compute_likelihoods(problem.evidence), model.state_start),
    ]
    return sum(
        float(np.log(np.minimum.reduceat(np.where(values > 0, values, np.inf), start[:-1])).sum())
        for values, start in ragged_arrays
    )


def _compute_derivatives(weights: Floats, log_partials: Floats, log_covariation: Floats) -> Floats:
    """Compute Z₀b₁ − Z₁b₀ for each entry, or 0 where that is rounding error."""
    # Each entry has its own unit, because a derivative can exceed the range of a float.
    log_unit = np.maximum(log_partials, log_covariation).max(axis=0, initial=0)
    partials, covariation = np.exp(log_partials - log_unit), np.exp(log_covariation - log_unit)
    terms = weights[::-1, None] * _subtract_with_tolerance(partials, covariation)
    tolerance = _ROUNDING_TOLERANCE * (weights[::-1, None] * (partials + covariation)).sum(axis=0)
    difference = terms[0] - terms[1]
    return np.where(np.abs(difference) > tolerance, difference / np.exp(-log_unit), 0.0)


def _limit_step(step: Floats, distance: Floats) -> Floats:
    return np.where(step < distance * (1 - _STEP_TOLERANCE), step, distance)


def _mask_distributions(model: Snapshot) -> Bools:
    """Mask the factors whose rows sum to 1: CPDs, and priors that were converted to factors."""
    return model.is_cpd | (model.factor_ids == SYNTHETIC_FACTOR_ID)


def _compute_log_constants(model: Snapshot, log_partials: Floats, log_weights: Floats) -> Floats:
    """For each entry, compute ln of the terms of Z₁ and Z₀ that do not depend on its row.

    Z = Σ θ ∂Z/∂θ over any one table, so that is the sum over the other rows. In a factor table
    each entry counts as a row. No term of Z depends on the CPD of a barren variable.
    """
    with np.errstate(divide="ignore"):
        log_terms = log_partials + np.log(model.tables)
    log_constants = np.empty_like(log_partials)
    is_distribution = _mask_distributions(model)
    for factors, entries in group_factors_by_shape(model):
        for has_rows in np.unique(is_distribution[factors]):
            tables = entries[is_distribution[factors] == has_rows]
            tables = tables.reshape(len(tables), tables.shape[1] if has_rows else 1, -1)
            for chunk in iterate_chunks(len(tables), tables[0].size):
                sum_rows = partial(_sum_other_rows, log_terms[:, tables[chunk]])
                log_constants[:, tables[chunk]] = run_interruptibly(tables[0].size, sum_rows)
    is_barren = np.maximum.reduceat(log_terms.max(axis=0), model.table_start[:-1]) == -np.inf
    log_constants[:, is_barren.repeat(np.diff(model.table_start))] = log_weights[:, None]
    return log_constants


def _sum_other_rows(log_values: Floats) -> Floats:
    """Sum all other rows in the log domain, from (..., column, row) to (..., 1, row)."""
    with np.errstate(under="ignore"):
        return _sum_other_entries(np.logaddexp.reduce(log_values, axis=-2, keepdims=True))


def _compute_covariation(model: Snapshot, log_partials: Floats) -> tuple[Floats, Floats]:
    """For each entry, compute ln of the covariation term (2, N) and the maximum increase (N,).

    The maximum increase is the sum of the rest of the row. It is infinite in a factor table, and
    −1 for a row of one entry, which cannot change.
    """
    log_covariation = np.full_like(log_partials, -np.inf)
    max_increase = np.full(len(model.tables), np.inf)
    is_distribution = _mask_distributions(model)
    for factors, entries in group_factors_by_shape(model):
        entries = entries[is_distribution[factors]]
        rows = np.moveaxis(entries, 1, -1).reshape(-1, entries.shape[1])
        if rows.shape[1] == 1:
            log_covariation[:, rows], max_increase[rows] = log_partials[:, rows], -1
            continue
        for chunk in iterate_chunks(*rows.shape):
            indices = rows[chunk]
            with np.errstate(all="ignore"):
                log_values, row_partials = np.log(model.tables[indices]), log_partials[:, indices]
                log_remainders = _sum_other_entries(log_values)
                proportional = _sum_other_entries(row_partials + log_values) - log_remainders
                uniform = _sum_other_entries(row_partials) - math.log(indices.shape[1] - 1)
                log_covariation[:, indices] = np.where(
                    log_remainders > -np.inf, proportional, uniform
                )
                max_increase[indices] = np.exp(log_remainders)
    return log_covariation, max_increase


def _sum_other_entries(log_values: Floats) -> Floats:
    """Compute the leave-one-out log-sum-exp along the last axis, without subtraction."""
    prefix, suffix = np.full_like(log_values, -np.inf), np.full_like(log_values, -np.inf)
    prefix[..., 1:] = np.logaddexp.accumulate(log_values[..., :-1], axis=-1)
    suffix[..., -2::-1] = np.logaddexp.accumulate(log_values[..., :0:-1], axis=-1)
    return np.logaddexp(prefix, suffix)


def _subtract_logs(left: Floats, right: Floats) -> tuple[Floats, Floats]:
    """Return the sign and the log magnitude of exp(left) − exp(right); rounding error gives 0."""
    log_ratio = np.where(np.abs(left - right) > _ROUNDING_TOLERANCE, left - right, 0.0)
    return np.sign(log_ratio), np.maximum(left, right) + np.log(-np.expm1(-np.abs(log_ratio)))


def _subtract_with_tolerance(left: Floats, right: Floats) -> Floats:
    """Return left − right, or 0 where that is rounding error."""
    is_significant = np.abs(left - right) > _ROUNDING_TOLERANCE * np.maximum(left, right)
    return np.where(is_significant, left - right, 0.0)


def _sort_indices(keys: Floats) -> Ints:
    """Argsort `keys`. Those that differ only by rounding, as in a binary row, keep their order."""
    mantissa, exponent = np.frexp(keys)
    rounded = np.ldexp(mantissa.round(9), exponent)
    return run_interruptibly(len(keys), lambda: rounded.argsort(kind="stable"))
