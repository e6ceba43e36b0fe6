"""The assignment that max-product decodes, beside the exact most probable one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal

import numpy as np

from tonggraph_nb.errors import TongGraphError
from tonggraph_nb.inference import exact
from tonggraph_nb.inference.comparison import is_exact_fast
from tonggraph_nb.inference.propagation import Run
from tonggraph_nb.inference.runtime.progress import Progress
from tonggraph_nb.model.problem import InferenceProblem

# Log probabilities that differ by less than this are equal but for rounding.
_TIE_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Assignments:
    by_source: Mapping[str, Mapping[str, str]]
    """For "this run" and "most probable", where known: the state of each variable, by name."""
    summary: str


def compare_assignments(run: Run, progress: Progress | None = None) -> Assignments:
    """Decode a max-product run and, if exact inference is fast, evaluate its assignment."""
    problem = replace(run.problem, query=np.arange(run.problem.model.variable_count))
    by_source: dict[str, Mapping[str, str]] = {}
    try:
        by_source["this run"] = run.assignment
    except TongGraphError as error:
        run_summary = str(error)
    else:
        run_summary = "" if run.is_exact else "This run's assignment may not be the most probable."
    if not is_exact_fast(problem):
        return Assignments(by_source, run_summary)
    try:
        best = exact.find_most_probable(problem, progress=progress)
    except TongGraphError as error:
        return Assignments(by_source, run_summary or str(error))
    best_text = _format_probability(best.log_probability)
    if by_source:
        log_ratio = _compute_log_weight(problem, run.assignment)
        log_ratio -= _compute_log_weight(problem, best.assignment)
        if log_ratio > -_TIE_TOLERANCE:
            summary = f"This run's assignment has probability {best_text}, the exact maximum."
        else:
            summary = (
                "This run's assignment has probability "
                f"{_format_probability(best.log_probability + log_ratio)}; "
                f"the exact most probable one has {best_text}."
            )
    else:
        summary = f"{run_summary} The exact most probable assignment has probability {best_text}."
    if problem.truncated:
        summary += " Factors outside the radius are ignored."
    return Assignments({**by_source, "most probable": best.assignment}, summary)


def _compute_log_weight(problem: InferenceProblem, assignment: Mapping[str, str]) -> float:
    """The logarithm of the product of the priors, likelihoods and tables at `assignment`."""
    model = problem.model
    labels = (
        (model.get_states(variable), assignment[model.get_variable_name(variable)])
        for variable in model.variable_indices
    )
    states = np.array([all_labels.index(label) for all_labels, label in labels], np.int64)
    offsets = model.state_start[:-1] + states
    weights = [
        *model.priors[offsets],
        *model.compute_likelihoods(problem.evidence)[offsets],
        *(model.get_table(f)[tuple(states[model.get_scope(f)])] for f in range(model.factor_count)),
    ]
    return math.fsum(map(math.log, weights))


def _format_probability(log_probability: float) -> str:
    """Three significant digits, also for a probability that underflows a float."""
    return f"{Decimal(log_probability).exp():.3g}"
