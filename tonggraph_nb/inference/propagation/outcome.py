"""The summary, warnings and diagnostics of a finished run."""

from typing import NamedTuple, TypedDict

import numpy as np

from tonggraph_nb.errors import format_list
from tonggraph_nb.inference.propagation.convergence import NonConvergence
from tonggraph_nb.inference.propagation.naming import MessageNames
from tonggraph_nb.inference.propagation.propagator import Propagator
from tonggraph_nb.inference.propagation.settings import Settings
from tonggraph_nb.model.connectivity import is_forest
from tonggraph_nb.model.problem import InferenceProblem

# Above about these counts a run takes seconds, and a radius saves time.
_LARGE_VARIABLE_COUNT, _LARGE_FACTOR_COUNT = 50_000, 100_000
# A run that used this fraction of `max_iters` may not converge after a small edit.
_BUDGET_WARNING_FRACTION = 0.8


class Diagnostics(TypedDict):
    """The value of `Run.diagnostics`."""

    exact: bool
    reason: str
    has_loops: bool
    truncated: bool
    oscillating: bool
    unsettled: list[str]
    active_variables: int
    active_factors: int
    active_graph_nodes: int
    messages: int
    max_iters: int
    tolerance: float
    damping: float
    mode: str
    log_domain: bool


class Outcome(NamedTuple):
    """The source of the `Run` attributes that have the same names."""

    converged: bool
    is_exact: bool
    exactness_reason: str
    max_residual: float
    summary: str
    advice: str | None
    warnings: list[str]
    diagnostics: Diagnostics


class SettingNames(NamedTuple):
    """How advice refers to the settings. The defaults are for calls from code."""

    max_iters: str = "max_iters"
    damping_template: str = "damping={:.3g}"


def pluralize(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def summarize_run(
    problem: InferenceProblem,
    settings: Settings,
    propagator: Propagator,
    max_iters: int,
    failure: NonConvergence | None,
) -> Outcome:
    model, converged = problem.model, failure is None
    is_exact, reason = _classify_exactness(problem, propagator, converged)
    max_residual = propagator.compute_max_residual()
    length = format_length(settings, propagator.iterations, propagator.update_count)
    diagnostics = Diagnostics(
        exact=is_exact,
        reason=reason,
        has_loops=not propagator.graph.is_forest,
        truncated=problem.truncated,
        oscillating=bool(failure and failure.is_oscillating),
        unsettled=list(map(MessageNames(model).get_label, failure.messages)) if failure else [],
        active_variables=model.variable_count,
        active_factors=model.factor_count,
        active_graph_nodes=len(problem.graph_nodes),
        messages=propagator.message_count,
        max_iters=max_iters,
        tolerance=settings.tolerance,
        damping=settings.damping,
        mode=settings.mode,
        log_domain=bool(propagator.graph.log_domain),
    )
    advice = None
    if failure:
        advice = format_advice(settings, diagnostics, length, max_residual, SettingNames())
    status = "Converged" if converged else "Did not converge"
    return Outcome(
        converged=converged,
        is_exact=is_exact,
        exactness_reason=reason,
        max_residual=max_residual,
        summary=f"{status} after {length} · {'exact' if is_exact else 'approximate'}: {reason}",
        advice=advice,
        warnings=_list_warnings(problem, advice, propagator.iterations, max_iters),
        diagnostics=diagnostics,
    )


def format_length(settings: Settings, iterations: int, update_count: int) -> str:
    """The sweeps and messages of a run. A message of `settings.first` is not a sweep."""
    length, manual_count = pluralize(update_count, "message"), len(settings.first)
    if manual_count:
        length += f", {manual_count:,} by hand"
    sweep_count = iterations - manual_count
    if settings.uses_sweeps and (sweep_count or not manual_count):
        return f"{pluralize(sweep_count, 'sweep')} ({length})"
    return length


def format_advice(
    settings: Settings, diagnostics: Diagnostics, length: str, residual: float, names: SettingNames
) -> str:
    """Why a run did not converge, and which setting to change."""
    prefix = f"Belief propagation did not converge after {length}; the residual is {residual:.2g}."
    labels = diagnostics["unsettled"]
    location = f", most on {'; '.join(labels)}" if labels else ""
    if not diagnostics["oscillating"]:
        cause = f"It is slow: messages are still changing{location}."
        return f"{prefix} {cause} Raise {names.max_iters}."
    suggestions = [names.damping_template.format((1 + settings.damping) / 2)]
    if settings.uses_sweeps:
        suggestions.append("the residual schedule")
    return f"{prefix} It oscillates{location}. Try {', '.join(suggestions)} or exact inference."


def _list_warnings(
    problem: InferenceProblem, advice: str | None, iterations: int, max_iters: int
) -> list[str]:
    model, warnings = problem.model, []
    if problem.truncated:
        boundary = format_list(map(model.get_name, problem.boundary), 5)
        warnings.append(
            f"The active subgraph is truncated: tables beyond {boundary} are left out, with any "
            "evidence that they carry. Raise or drop the radius."
        )
    if advice:
        warnings.append(advice)
    if model.variable_count > _LARGE_VARIABLE_COUNT or model.factor_count > _LARGE_FACTOR_COUNT:
        warnings.append(
            f"The active graph is large: {model.variable_count:,} variables and "
            f"{model.factor_count:,} factors. A query with a radius is faster, but approximate."
        )
    if iterations and iterations >= _BUDGET_WARNING_FRACTION * max_iters:
        warnings.append(
            f"The run used most of its iteration budget: {iterations:,} of {max_iters:,}."
        )
    return warnings


def _classify_exactness(
    problem: InferenceProblem, propagator: Propagator, converged: bool
) -> tuple[bool, str]:
    """Whether the beliefs are exact, and the reason."""
    if problem.truncated:
        return False, "part of the model is left out"
    if not converged:
        return False, "messages are still changing"
    if not propagator.graph.is_forest:
        return False, "the graph has loops"
    if not propagator.is_within_default_tolerance():
        return False, "the tolerance is loose"
    if is_forest(problem.model, np.ones(problem.model.variable_count, dtype=bool)):
        return True, "no loops"
    return True, "evidence cuts every loop"
