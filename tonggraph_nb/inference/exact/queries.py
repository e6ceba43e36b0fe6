"""The exact queries: marginals, joint posteriors, ln Z, derivatives and the MAP assignment.

Each prunes the model, calibrates a junction tree with `solver`, and reads its result from that.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tonggraph_nb.errors import ModelError, ModelTooLargeError
from tonggraph_nb.inference.elimination.factor import Factor
from tonggraph_nb.inference.exact.calibration import EntryOverride, estimate_bytes
from tonggraph_nb.inference.exact.planning import LARGE_VARIABLE_COUNT, Planner
from tonggraph_nb.inference.exact.pruning import apply_evidence, prune_model
from tonggraph_nb.inference.exact.solver import (
    NO_VARIABLES,
    Cost,
    build_output_mask,
    calibrate_model,
    check_disconnected_evidence,
    estimate_plan_cost,
)
from tonggraph_nb.inference.runtime.progress import Progress, ProgressReport
from tonggraph_nb.model.frames import build_posterior_frame
from tonggraph_nb.model.inputs import VariableKeys
from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.records import Bools, Evidence, Floats, Ints, VariableId
from tonggraph_nb.model.snapshot import Snapshot
from tonggraph_nb.model.values import MAX_SCOPE, MAX_TABLE_CELLS

# The smallest positive float is about exp(-745).
_LOG_NEGLIGIBLE = -800.0


@dataclass(frozen=True)
class MostProbable:
    """The MAP assignment, which can differ from each variable's most probable state.

    Attributes
    ----------
    assignment : dict of str to str
        The state of every variable, by name. Observed variables are included.
    probability : float
        The probability of `assignment` given the evidence.
    log_probability : float
        Its natural logarithm, which is finite even if `probability` underflows to 0.
    """

    assignment: dict[str, str]
    probability: float
    log_probability: float


def estimate_cost(problem: InferenceProblem) -> Cost:
    """Estimate the cost of `compute_marginals` without running it.

    The estimate uses the initial plan. A run may refine that plan, and then costs less.

    Parameters
    ----------
    problem : InferenceProblem
        The model, query and evidence, from `build_problem`.

    Returns
    -------
    Cost
        The cell count and the peak memory, and whether planning was completed.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> from tonggraph_nb.model.problem import build_problem
    >>> model = tg.examples.load("sprinkler").model
    >>> estimate_cost(build_problem(model)).complete
    True
    """
    subproblems = [(problem.model, problem.query)]
    if problem.disconnected_components:
        subproblems.append((problem.disconnected_components, NO_VARIABLES))
    cells, peak_bytes, complete = 0, 0, True
    for model, query in subproblems:
        if model.variable_count + model.factor_count > 2 * LARGE_VARIABLE_COUNT:
            cost = Cost(model.variable_count, estimate_bytes(model, model.variable_count), False)
        else:
            pruned = prune_model(model, problem.evidence, query)
            plan = Planner(pruned, build_output_mask(model, query)).find_initial_plan()
            cost = estimate_plan_cost(model, plan)
        cells, peak_bytes = cells + cost.cells, max(peak_bytes, cost.bytes)
        complete &= cost.complete
    return Cost(cells, peak_bytes, complete)


def compute_marginals(
    problem: InferenceProblem, *, max_memory: float | None = None, progress: Progress | None = None
) -> Floats:
    """Compute the posterior marginal of each query variable, as one flat array.

    Parameters
    ----------
    problem : InferenceProblem
        The model, query and evidence, from `build_problem`.
    max_memory : float, optional
        The memory limit in bytes. The default depends on the available memory.
    progress : callable, optional
        Receives each `ProgressReport`, and may raise to cancel.

    Returns
    -------
    numpy.ndarray
        Indexed by `problem.model.state_start`, with zeros for the variables outside the query.

    Raises
    ------
    ImpossibleEvidenceError
        If the evidence has probability 0.
    ModelTooLargeError
        If the best plan exceeds the memory limit.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> from tonggraph_nb.model.problem import build_problem
    >>> model = tg.examples.load("sprinkler").model
    >>> problem = build_problem(model, "Rain", {"WetGrass": True})
    >>> rain = problem.model.get_state_slice(problem.query[0])
    >>> compute_marginals(problem)[rain].round(4)
    array([0.2921, 0.7079])
    """
    return compute_marginals_and_total(problem, max_memory, progress)[0]


def compute_marginals_and_total(
    problem: InferenceProblem, max_memory: float | None, progress: Progress | None
) -> tuple[Floats, float]:
    """Return `compute_marginals`, and ln Z of the model as it was pruned for `problem.query`."""
    model, query = problem.model, problem.query
    check_disconnected_evidence(problem, max_memory, progress)
    pruned = prune_model(model, problem.evidence, query)
    tree = calibrate_model(pruned, build_output_mask(model, query), max_memory, progress)
    stop_slot = model.factor_count + model.variable_count
    return tree.compute_posteriors(model.factor_count, stop_slot), tree.log_total


def compute_posteriors(
    problem: InferenceProblem, *, max_memory: float | None = None, progress: Progress | None = None
) -> pd.DataFrame:
    """Compute the posterior marginal of each query variable, as a DataFrame.

    Parameters
    ----------
    problem : InferenceProblem
        The model, query and evidence, from `build_problem`.
    max_memory : float, optional
        The memory limit in bytes. The default depends on the available memory.
    progress : callable, optional
        Receives each `ProgressReport`, and may raise to cancel.

    Returns
    -------
    pandas.DataFrame
        The column `probability`, indexed by (variable, state). Its `attrs` has `evidence` and
        `is_exact`.

    Raises
    ------
    ImpossibleEvidenceError
        If the evidence has probability 0.
    ModelTooLargeError
        If the best plan exceeds the memory limit.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> from tonggraph_nb.model.problem import build_problem
    >>> model = tg.examples.load("sprinkler").model
    >>> compute_posteriors(build_problem(model, "Rain"))["probability"].round(4).tolist()
    [0.5, 0.5]
    """
    marginals = compute_marginals(problem, max_memory=max_memory, progress=progress)
    return set_exact_attrs(build_posterior_frame(problem.model, marginals, problem.query), problem)


def factor_marginals(
    problem: InferenceProblem, *, max_memory: float | None = None, progress: Progress | None = None
) -> Floats:
    """Compute the joint posterior of each factor's scope.

    For a table entry θ the posterior equals θ · ∂ ln Z / ∂θ, so one run gives the derivative at
    every positive entry.

    Parameters
    ----------
    problem : InferenceProblem
        The model, query and evidence, from `build_problem`.
    max_memory : float, optional
        The memory limit in bytes. The default depends on the available memory.
    progress : callable, optional
        Receives each `ProgressReport`, and may raise to cancel.

    Returns
    -------
    numpy.ndarray
        One probability for each entry of `problem.model.tables`.

    Raises
    ------
    ImpossibleEvidenceError
        If the evidence has probability 0.
    ModelTooLargeError
        If the best plan exceeds the memory limit.

    See Also
    --------
    log_derivatives : The derivatives at zero entries too.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> from tonggraph_nb.model.problem import build_problem
    >>> model = tg.examples.load("sprinkler").model
    >>> problem = build_problem(model)
    >>> factor_marginals(problem).shape == problem.model.tables.shape
    True
    """
    model = problem.model
    check_disconnected_evidence(problem, max_memory, progress)
    output_mask = build_output_mask(model)
    output_mask[: model.factor_count] = True
    pruned = apply_evidence(model, problem.evidence)
    tree = calibrate_model(pruned, output_mask, max_memory, progress)
    return tree.compute_posteriors(0, model.factor_count)


def log_derivatives(
    problem: InferenceProblem, factors: Bools, log_unit: float, progress: Progress | None = None
) -> tuple[float, Floats]:
    """Compute ln Z, and ln ∂Z/∂θ for each entry θ of some factors, in one run.

    Z is linear in each entry. So each zero entry is replaced by a number whose effect on Z, in
    units of exp(`log_unit`), is below the smallest positive float.

    Parameters
    ----------
    problem : InferenceProblem
        The model, query and evidence, from `build_problem`.
    factors : numpy.ndarray of bool
        By factor index: whether to differentiate with respect to its entries.
    log_unit : float
        ln of the unit in which Z and its derivatives are expressed, such as an estimate of ln Z.
    progress : callable, optional
        Receives each `ProgressReport`, and may raise to cancel.

    Returns
    -------
    log_total : float
        ln Z minus `log_unit`.
    log_derivatives : numpy.ndarray
        ln ∂Z/∂θ minus `log_unit`, for each entry of `problem.model.tables`. It is -inf for a factor
        outside `factors`.

    Raises
    ------
    ImpossibleEvidenceError
        If Z is 0 even after the zero entries of `factors` are replaced.
    ModelTooLargeError
        If the best plan exceeds the default memory limit.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> from tonggraph_nb.model.problem import build_problem
    >>> model = tg.examples.load("sprinkler").model
    >>> problem = build_problem(model, evidence={"WetGrass": True})
    >>> log_total, _ = log_derivatives(problem, np.ones(problem.model.factor_count, bool), 0.0)
    >>> round(math.exp(log_total), 4)
    0.6471
    """
    model = problem.model
    pruned, lengths = apply_evidence(model, problem.evidence), np.diff(model.table_start)
    log_maxima = np.log(np.maximum.reduceat(model.tables, model.table_start[:-1]))
    log_upper_bound = log_maxima.sum() + np.log(model.cardinalities).sum()
    for weights in (model.priors, pruned.likelihoods):
        log_upper_bound += np.log(np.maximum.reduceat(weights, model.state_start[:-1])).sum()
    log_epsilon = _LOG_NEGLIGIBLE - max(float(log_upper_bound) - log_unit, 0.0)
    zero_entries = np.flatnonzero((model.tables == 0) & np.repeat(factors, lengths))
    override = EntryOverride(zero_entries, log_epsilon) if len(zero_entries) else None
    output_mask = np.concatenate([factors, np.zeros(model.variable_count, bool)])
    tree = calibrate_model(pruned, output_mask, None, progress, override=override)
    log_entries = np.repeat(log_maxima + log_epsilon, lengths)
    np.log(model.tables, out=log_entries, where=model.tables > 0)
    log_total = tree.log_total - log_unit
    return log_total, tree.compute_log_posteriors(0, model.factor_count) - log_entries + log_total


def compute_joint_posterior(
    problem: InferenceProblem,
    variables: VariableKeys | None = None,
    *,
    max_memory: float | None = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Compute the joint posterior of the query variables.

    Parameters
    ----------
    problem : InferenceProblem
        The model, query and evidence, from `build_problem`.
    variables : iterable of int or str, optional
        The variables by id or name, in the order of the index levels. The default is
        `problem.query`.
    max_memory : float, optional
        The memory limit in bytes. The default depends on the available memory.
    progress : callable, optional
        Receives each `ProgressReport`, and may raise to cancel.

    Returns
    -------
    pandas.DataFrame
        The column `probability`, with one index level for each variable. Its `attrs` has
        `evidence` and `is_exact`.

    Raises
    ------
    ModelError
        If there is no query variable.
    ImpossibleEvidenceError
        If the evidence has probability 0.
    ModelTooLargeError
        If the result has too many variables or rows, or the best plan exceeds the memory limit.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> from tonggraph_nb.model.problem import build_problem
    >>> model = tg.examples.load("sprinkler").model
    >>> compute_joint_posterior(build_problem(model), ["Rain", "Cloudy"])["probability"].size
    4
    """
    model = problem.model
    scope = problem.query if variables is None else find_query_indices(model, variables)
    if not len(scope):
        raise ModelError("A joint query needs at least one variable.")
    shape = model.cardinalities[scope].tolist()
    if len(scope) > MAX_SCOPE or math.prod(shape) > MAX_TABLE_CELLS:
        log10_rows = sum(map(math.log10, shape))
        raise ModelTooLargeError(
            f"The joint posterior of {len(scope):,} variables would have about 1e{log10_rows:.0f} "
            f"rows; the limits are {MAX_SCOPE} variables and {MAX_TABLE_CELLS:,} rows. Query fewer "
            "variables, or compute their marginals with joint=False or belief_propagation()."
        )
    check_disconnected_evidence(problem, max_memory, progress)
    table = compute_joint_table(model, problem.evidence, scope, max_memory, progress)
    states = {model.get_variable_name(variable): model.get_states(variable) for variable in scope}
    return set_exact_attrs(Factor(list(states), table, states).to_frame("probability"), problem)


def compute_joint_table(
    model: Snapshot,
    evidence: Mapping[VariableId, Evidence],
    variables: Ints,
    max_memory: float | None = None,
    progress: Progress | None = None,
) -> Floats:
    """Return the joint posterior of the variables with these indices, with one axis for each."""
    output_mask = np.append(build_output_mask(model), True)
    pruned = prune_model(model, evidence, variables)
    tree = calibrate_model(pruned, output_mask, max_memory, progress, joint_scope=variables)
    posterior = tree.compute_posteriors(len(output_mask) - 1, len(output_mask))
    return posterior.reshape(model.cardinalities[variables])


def compute_log_partition(
    problem: InferenceProblem, *, max_memory: float | None = None, progress: Progress | None = None
) -> float:
    """Compute ln Z, the logarithm of the partition function of `problem.model`.

    Parameters
    ----------
    problem : InferenceProblem
        The model, query and evidence, from `build_problem`.
    max_memory : float, optional
        The memory limit in bytes. The default depends on the available memory.
    progress : callable, optional
        Receives each `ProgressReport`, and may raise to cancel.

    Returns
    -------
    float
        ln of the sum, over all assignments, of the product of the priors, tables and likelihoods.

    Raises
    ------
    ImpossibleEvidenceError
        If the evidence has probability 0.
    ModelTooLargeError
        If the best plan exceeds the memory limit.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> from tonggraph_nb.model.problem import build_problem
    >>> model = tg.examples.load("sprinkler").model
    >>> problem = build_problem(model, evidence={"WetGrass": True})
    >>> round(math.exp(compute_log_partition(problem)), 4)
    0.6471
    """
    pruned = prune_model(problem.model, problem.evidence, NO_VARIABLES, preserve_partition=True)
    return calibrate_model(pruned, build_output_mask(problem.model), max_memory, progress).log_total


def find_most_probable(
    problem: InferenceProblem, *, max_memory: float | None = None, progress: Progress | None = None
) -> MostProbable:
    """Find the MAP assignment (the most probable explanation) by max-product.

    Parameters
    ----------
    problem : InferenceProblem
        The model, query and evidence, from `build_problem`.
    max_memory : float, optional
        The memory limit in bytes. The default depends on the available memory.
    progress : callable, optional
        Receives each `ProgressReport`, and may raise to cancel.

    Returns
    -------
    MostProbable
        A state for every variable of `problem.model`, with its posterior probability.

    Raises
    ------
    ImpossibleEvidenceError
        If the evidence has probability 0.
    ModelTooLargeError
        If the best plan exceeds the memory limit.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> from tonggraph_nb.model.problem import build_problem
    >>> model = tg.examples.load("sprinkler").model
    >>> find_most_probable(build_problem(model, evidence={"WetGrass": True})).assignment["Rain"]
    'true'
    """
    model = problem.model
    max_progress, sum_progress = (_rescale_progress(progress, start) for start in (0.0, 0.5))
    # Barren nodes cannot be pruned, because the maximum of a CPD's row is not 1.
    pruned, output_mask = apply_evidence(model, problem.evidence), build_output_mask(model)
    tree = calibrate_model(pruned, output_mask, max_memory, max_progress, maximize=True)
    state_indices, log_weight = tree.state.assignment.tolist(), tree.log_total
    del tree  # frees its arrays before the second run
    log_partition = compute_log_partition(problem, max_memory=max_memory, progress=sum_progress)
    log_probability = min(log_weight - log_partition, 0.0)
    assignment = {
        model.get_variable_name(variable): model.get_states(variable)[state_index]
        for variable, state_index in zip(model.variable_indices, state_indices, strict=True)
    }
    return MostProbable(assignment, math.exp(log_probability), log_probability)


def find_query_indices(model: Snapshot, variables: VariableKeys) -> Ints:
    """Return the snapshot indices of `variables`, in the given order and without duplicates."""
    return model.variable_ids.searchsorted(list(dict.fromkeys(model.find_ids(variables))))


def set_exact_attrs(frame: pd.DataFrame, problem: InferenceProblem) -> pd.DataFrame:
    """Record the evidence and `is_exact` in `frame.attrs`, and return `frame`."""
    frame.attrs = {"evidence": problem.get_named_evidence(), "is_exact": True}
    return frame


def _rescale_progress(progress: Progress | None, start: float) -> Progress | None:
    """Map reported fractions onto the interval from `start` to `start` + 0.5."""
    return progress and (lambda report: progress(ProgressReport(start + report.fraction / 2)))
