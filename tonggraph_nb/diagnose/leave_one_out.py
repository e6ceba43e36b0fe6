"""Compute posteriors with each observation left out in turn.

An observation of X is a unary factor λ(X), and the weight of X = x under all the other
observations is a derivative of the partition function (Darwiche, 2003)::

    ∂Z/∂λ(x) = Z(X = x, evidence without X)

One junction tree calibration therefore gives the result for every observation. That calibration
cannot reduce its tables by the evidence, so where its estimated cost is higher, each observation
gets a separate query instead.
"""

from contextlib import suppress

import numpy as np

from tonggraph_nb.errors import ImpossibleEvidenceError, ModelTooLargeError
from tonggraph_nb.inference import exact
from tonggraph_nb.inference.exact.pruning import find_relevant_nodes
from tonggraph_nb.inference.runtime.memory import require_workspace
from tonggraph_nb.inference.runtime.progress import Progress
from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.ragged import compute_offsets
from tonggraph_nb.model.records import Floats, VariableId
from tonggraph_nb.model.transforms import (
    add_unary_factors,
    replace_problem,
    restrict_states,
    select_factors,
)

# A calibration in the log domain takes about as long as this many in the linear domain.
_LOG_DOMAIN_COST_RATIO = 8
# The overhead of a calibration for each variable, in cells.
_CELLS_PER_VARIABLE = 200
# Two copies of the tables, and the arrays of a calibration that computes derivatives.
_BYTES_PER_ENTRY, _BYTES_PER_ELEMENT = 80, 100


def compute_posterior(
    problem: InferenceProblem, variable_id: VariableId, progress: Progress | None
) -> Floats:
    """Compute the exact posterior of one variable."""
    model, variable = problem.model, problem.model.find_index(variable_id)
    query_problem = replace_problem(problem, model, problem.evidence, [variable])
    marginals = exact.compute_marginals(query_problem, progress=progress)
    return marginals[model.get_state_slice(variable)].copy()


def compute_leave_one_out_posteriors(
    problem: InferenceProblem, target_id: VariableId | None, progress: Progress | None
) -> list[Floats]:
    """For each observed variable, in order of id, compute a posterior without its observation.

    It is the posterior of `target_id` or, if that is None, of the observed variable itself.
    """
    observed_ids, model, evidence = sorted(problem.evidence), problem.model, problem.evidence
    require_workspace(
        model,
        "Leave-one-out inference",
        bytes_per_entry=_BYTES_PER_ENTRY,
        bytes_per_element=_BYTES_PER_ELEMENT,
    )
    query = [] if target_id is None else [model.find_index(target_id)]
    submodel = select_factors(model, *find_relevant_nodes(model, evidence, query))
    subproblem = replace_problem(problem, submodel, evidence, range(submodel.variable_count))
    log_partition = exact.compute_log_partition(subproblem, progress=progress)
    if not observed_ids:
        return []
    observed = submodel.variable_ids.searchsorted(observed_ids)
    augmented_model = add_unary_factors(submodel, observed, submodel.compute_likelihoods(evidence))
    augmented = replace_problem(problem, augmented_model, {}, range(submodel.variable_count))
    calibration_count = int(model.cardinalities[query].prod())
    derivative_cost = _LOG_DOMAIN_COST_RATIO * calibration_count * _estimate_work(augmented)
    if derivative_cost < len(observed_ids) * _estimate_work(subproblem):
        with suppress(ModelTooLargeError):  # separate queries have smaller tables
            return _compute_from_derivatives(
                augmented, len(observed_ids), target_id, log_partition, progress
            )
    posteriors = []
    for omitted_id in observed_ids:
        other_evidence = {key: value for key, value in evidence.items() if key != omitted_id}
        reduced = replace_problem(problem, submodel, other_evidence, ())
        query_id = omitted_id if target_id is None else target_id
        posteriors.append(compute_posterior(reduced, query_id, progress))
    return posteriors


def _estimate_work(problem: InferenceProblem) -> float:
    """Estimate the cost of one calibration, in cells; infinite if no plan was completed."""
    cost = exact.estimate_cost(problem)
    if not cost.complete:
        return np.inf
    return cost.cells + _CELLS_PER_VARIABLE * problem.model.variable_count


def _compute_from_derivatives(
    problem: InferenceProblem,
    observation_count: int,
    target_id: VariableId | None,
    log_partition: float,
    progress: Progress | None,
) -> list[Floats]:
    """Compute the posteriors for a model whose last `observation_count` factors are λ(X)."""
    model = problem.model
    first_factor = model.factor_count - observation_count
    is_observation = np.arange(model.factor_count) >= first_factor
    offsets = compute_offsets(np.diff(model.table_start[first_factor:]))

    def compute_log_derivatives(problem: InferenceProblem) -> Floats:
        _, log_derivatives = exact.log_derivatives(problem, is_observation, log_partition, progress)
        return log_derivatives[model.table_start[first_factor] :]

    with np.errstate(under="ignore"):
        if target_id is None:
            log_weights = np.split(compute_log_derivatives(problem), offsets[1:-1])
        else:
            target = model.find_index(target_id)
            state_count = model.cardinalities[target]
            by_state = np.full((state_count, observation_count), -np.inf)
            for state in range(state_count):
                with suppress(ImpossibleEvidenceError):  # the state has probability zero
                    if clamped := restrict_states(problem, target, np.arange(state_count) == state):
                        log_derivatives = compute_log_derivatives(clamped)
                        by_state[state] = np.logaddexp.reduceat(log_derivatives, offsets[:-1])
            log_weights = list(by_state.T)
        return [np.exp(row - np.logaddexp.reduce(row)) for row in log_weights]
