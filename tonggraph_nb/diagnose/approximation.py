"""Measure the errors of belief propagation that loops or a limited radius cause."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TypedDict, Unpack

import numpy as np
import pandas as pd

from tonggraph_nb.diagnose.arguments import build_full_problem, get_model
from tonggraph_nb.diagnose.leave_one_out import compute_posterior
from tonggraph_nb.diagnose.loops import LoopFinder, get_loop_variable_names
from tonggraph_nb.diagnose.result_kind import ResultKind, tag_result
from tonggraph_nb.errors import (
    ConvergenceWarning,
    ModelError,
    ModelTooLargeError,
    emit_warning,
    suggest_choices,
)
from tonggraph_nb.graph import Graph
from tonggraph_nb.inference.comparison import compute_exact_marginals
from tonggraph_nb.inference.exact.pruning import apply_evidence
from tonggraph_nb.inference.feasibility.conflict import attach_conflict_on_error
from tonggraph_nb.inference.method import InferenceResult
from tonggraph_nb.inference.propagation import Settings, run_belief_propagation
from tonggraph_nb.inference.runtime.progress import Progress, ProgressReport
from tonggraph_nb.model.inputs import EvidenceLike
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.problem import InferenceProblem, build_problem
from tonggraph_nb.model.records import Floats, NodeKey, VariableKey

# Finding one loop can search the whole model, so only this many of the first rows get one.
_MAX_LOOPS = 200
# Errors that agree to this many decimals are tied, and keep the model's order.
_ERROR_DECIMALS = 12


class _SumProductSettings(TypedDict, total=False):
    """The fields of `Settings` that the functions of this module accept."""

    max_iters: int | None
    tolerance: float
    damping: float
    schedule: str


def propagation_errors(
    graph: Graph, evidence: EvidenceLike | None = None, **settings: Unpack[_SumProductSettings]
) -> pd.DataFrame:
    """Rank the variables by the error of their sum-product beliefs, each with its nearest loop.

    Parameters
    ----------
    graph : Graph
        The model.
    evidence : mapping or pandas.Series, optional
        Observations that override the stored evidence, as in `Graph.query`. A value of None
        ignores the variable's stored observation.
    **settings
        `schedule`, `damping`, `tolerance` and `max_iters`, as in `Graph.belief_propagation`.

    Returns
    -------
    pandas.DataFrame
        Indexed by `variable`, in descending order of `error`, the largest absolute error of any
        state. `state`, `belief` and `exact` describe that state. `loop` names the variables of
        the shortest loop through the variable or, if it is not `on_loop`, through the nearest
        node that is; it is None after the first 200 rows. Loops that the evidence cuts are
        ignored.

    Raises
    ------
    ModelError
        If an argument is invalid.
    ImpossibleEvidenceError
        If the evidence has probability zero.
    ModelTooLargeError
        If the computation exceeds the default memory limit.

    Warns
    -----
    ConvergenceWarning
        If belief propagation does not converge.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> largest = tg.propagation_errors(tg.examples.load("misconception")).iloc[0]
    >>> round(float(largest["error"]), 2), len(largest["loop"])
    (0.25, 4)
    """
    problem, run_settings = build_full_problem(graph, evidence), _parse_settings(settings)
    with attach_conflict_on_error(lambda: problem):
        exact_marginals = compute_exact_marginals(problem.model, problem)
        result = run_belief_propagation(problem, run_settings)
    if result.advice:
        emit_warning(result.advice, ConvergenceWarning)
    return compute_belief_errors(result, exact_marginals)[0]


def radius_sweep(
    graph: Graph,
    target: VariableKey,
    evidence: EvidenceLike | None = None,
    radii: Iterable[int] | None = None,
    **settings: Unpack[_SumProductSettings],
) -> pd.DataFrame:
    """Compute the belief of `target` at each radius of the active subgraph.

    Parameters
    ----------
    graph : Graph
        The model.
    target : int or str
        The id or name of the query variable.
    evidence : mapping or pandas.Series, optional
        Observations that override the stored evidence, as in `Graph.query`. A value of None
        ignores the variable's stored observation.
    radii : iterable of int, optional
        The radii to run. By default they increase from 0 until the subgraph stops growing.
    **settings
        `schedule`, `damping`, `tolerance` and `max_iters`, as in `Graph.belief_propagation`.

    Returns
    -------
    pandas.DataFrame
        Indexed by `radius` and `state`. The columns are `probability`, `exact`, the signed
        `error`, the number of active `variables`, `truncated` and `converged`. `exact` and
        `error` are NaN if the whole model is too large for exact inference.

    Raises
    ------
    ModelError
        If an argument is invalid.
    ImpossibleEvidenceError
        If the evidence has probability zero.
    ModelTooLargeError
        If belief propagation exceeds the default memory limit.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> sweep = tg.radius_sweep(tg.examples.load("burglary"), "JohnCalls", {"Burglary": True})
    >>> bool(sweep["truncated"].iloc[-1]), round(abs(float(sweep["error"].iloc[-1])), 6)
    (False, 0.0)
    """
    if radii is not None and (isinstance(radii, str) or not isinstance(radii, Iterable)):
        raise ModelError(f"radii must be a list of integers, such as [1, 2], not {radii!r}.")
    return compute_beliefs_by_radius(
        get_model(graph), target, evidence, radii, _parse_settings(settings)
    )


def compute_belief_errors(
    result: InferenceResult, exact_marginals: Floats
) -> tuple[pd.DataFrame, list[list[NodeKey]]]:
    """Compute the result of `propagation_errors`, and its first rows' loops as closed walks."""
    model, beliefs = result.problem.model, result.flat_marginals
    errors, state_starts = np.abs(beliefs - exact_marginals), model.state_start[:-1]
    sort_keys = -errors.round(_ERROR_DECIMALS)
    variable_by_state = np.repeat(np.arange(model.variable_count), model.cardinalities)
    argmax_states = np.lexsort((sort_keys, variable_by_state))[state_starts]
    order = np.argsort(sort_keys[argmax_states], kind="stable")
    variables, flat_states = order.tolist(), argmax_states[order]
    finder = LoopFinder(
        model, apply_evidence(model, result.problem.evidence).reduced_cardinalities > 1
    )
    walks = [finder.find_nearest_loop(variable) for variable in variables[:_MAX_LOOPS]]
    loops = [get_loop_variable_names(model, walk) for walk in walks]
    states = argmax_states - state_starts
    frame = pd.DataFrame(
        {
            "error": errors[flat_states],
            "state": [model.get_states(variable)[states[variable]] for variable in variables],
            "belief": beliefs[flat_states],
            "exact": exact_marginals[flat_states],
            "on_loop": np.array([finder.is_on_loop(variable) for variable in variables], bool),
            "loop": [*loops, *[None] * (len(variables) - len(loops))],
        },
        pd.Index([model.get_variable_name(variable) for variable in variables], name="variable"),
    )
    return tag_result(frame, ResultKind.PROPAGATION_ERRORS), walks


def compute_beliefs_by_radius(
    model: Model,
    target: VariableKey,
    evidence: EvidenceLike | None,
    radii: Iterable[int] | None,
    settings: Settings,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Compute the result of `radius_sweep`."""
    full_problem = build_problem(model, None, evidence)
    target_id = full_problem.model.find_id(target)
    states = full_problem.model.get_states(full_problem.model.find_index(target_id))
    posterior = np.full(len(states), np.nan)
    if radii is None:
        problems = _generate_growing_problems(model, target, evidence)
    else:
        problems = (build_problem(model, [target], evidence, radius) for radius in radii)
    rows = []
    with attach_conflict_on_error(lambda: full_problem, progress):
        with suppress(ModelTooLargeError):
            posterior = compute_posterior(full_problem, target_id, progress)
        for problem in problems:
            # A run's fraction done is not the sweep's, so the callback only polls for cancellation.
            result: InferenceResult = run_belief_propagation(
                problem, settings, progress and (lambda _: progress(ProgressReport()))
            )
            state_slice = problem.model.get_state_slice(problem.model.find_index(target_id))
            beliefs = result.flat_marginals[state_slice]
            run_columns = problem.model.variable_count, problem.truncated, result.converged
            for state, belief, exact in zip(states, beliefs, posterior, strict=True):
                rows.append((problem.radius, state, belief, exact, belief - exact, *run_columns))
    columns = ["probability", "exact", "error", "variables", "truncated", "converged"]
    frame = pd.DataFrame(rows, columns=["radius", "state", *columns]).set_index(["radius", "state"])
    return tag_result(frame, ResultKind.RADIUS_SWEEP)


def _generate_growing_problems(
    model: Model, target: VariableKey, evidence: EvidenceLike | None
) -> Iterator[InferenceProblem]:
    """Increase the radius by 1 up to 8, then by 25%, so that the last runs dominate the cost."""
    radius, size = 0, None
    while True:
        problem = build_problem(model, [target], evidence, radius)
        previous_size, size = size, (problem.model.factor_count, len(problem.graph_nodes))
        if size == previous_size:
            return
        yield problem
        if not problem.truncated:
            return
        radius += max(1, radius // 4)


def _parse_settings(settings: _SumProductSettings) -> Settings:
    valid_names = _SumProductSettings.__annotations__
    for name in settings:
        if name not in valid_names:
            raise ModelError(f"There is no setting {name!r}. {suggest_choices(name, valid_names)}")
    return Settings(**settings)
