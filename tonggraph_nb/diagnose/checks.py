"""Check a model for likely mistakes, in time proportional to its size."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import get_args
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from tonggraph_nb.diagnose import table_checks
from tonggraph_nb.diagnose.arguments import build_full_problem
from tonggraph_nb.diagnose.findings import Finding, Severity, get_variable_names
from tonggraph_nb.diagnose.loops import LoopFinder, get_loop_variable_names
from tonggraph_nb.diagnose.result_kind import ResultKind, tag_result
from tonggraph_nb.errors import Conflict, ImpossibleEvidenceError, format_list
from tonggraph_nb.graph import Graph
from tonggraph_nb.inference import exact
from tonggraph_nb.inference.comparison import is_exact_fast
from tonggraph_nb.inference.entries import group_equal_rows
from tonggraph_nb.inference.feasibility.arc_consistency import enforce_arc_consistency
from tonggraph_nb.inference.feasibility.checker import (
    DEFAULT_WORK_BUDGET,
    FeasibilityChecker,
    build_support_model,
    require_search_memory,
)
from tonggraph_nb.inference.feasibility.conflict import search_conflict
from tonggraph_nb.inference.runtime import memory
from tonggraph_nb.inference.runtime.memory import format_bytes, format_count
from tonggraph_nb.inference.runtime.progress import Progress
from tonggraph_nb.model.connectivity import is_forest, label_variable_components
from tonggraph_nb.model.network import get_bayesian_network
from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.records import FactorId, VariableIndex
from tonggraph_nb.model.snapshot import Snapshot
from tonggraph_nb.model.transforms import replace_problem, restrict_states

# A check stops at this many findings, and a finding names at most this many variables.
_MAX_FINDINGS, _MAX_VARIABLES = 100, 100
# Up to this many edges, networkx finds an example loop within about a tenth of a second.
_MAX_LOOP_SEARCH_EDGES = 20_000
_SEVERITY_ORDER = get_args(Severity.__value__)

_model_findings_cache: WeakKeyDictionary[Snapshot, list[Finding]] = WeakKeyDictionary()


def check(graph: Graph) -> pd.DataFrame:
    """Check the model and its stored evidence for likely mistakes.

    Parameters
    ----------
    graph : Graph
        The model.

    Returns
    -------
    pandas.DataFrame
        A row for each finding, the most severe first, and at most 100 of each `kind`. `severity`
        is "error" if there is no posterior, "warning" if the model is probably not as intended,
        and otherwise "info". `message`, `fix` and `variables` describe the finding, and `factor`,
        `row` and `column` locate the table entry to edit.

    Raises
    ------
    ModelError
        If `graph` is not a Graph.
    ModelTooLargeError
        If the checks exceed the default memory limit.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> g = tg.examples.load("burglary")
    >>> _ = g.set_parents("MaryCalls", ["Alarm", "Earthquake"])
    >>> tg.check(g)[["severity", "kind"]]
      severity         kind
    0  warning  idle parent
    1     info        loops
    """
    frame = pd.DataFrame(collect_findings(build_full_problem(graph)), columns=list(Finding._fields))
    frame = frame.astype(dict.fromkeys(["factor", "row", "column"], "Int64"))
    return tag_result(frame, ResultKind.CHECK)


def collect_findings(problem: InferenceProblem, progress: Progress | None = None) -> list[Finding]:
    """Run every check. Findings that do not depend on the evidence are cached per snapshot."""
    model = problem.model
    if not model.variable_count:
        return []
    if (findings := _model_findings_cache.get(model)) is None:
        require_search_memory(model, "Checking the model")
        unconditioned = replace_problem(problem, model, {}, model.variable_indices)
        checks = (
            table_checks.find_missing_distributions(model),
            table_checks.find_priors_with_cpds(model),
            table_checks.find_uniform_tables(model),
            table_checks.find_idle_variables(model),
            table_checks.find_duplicate_factors(model),
            _find_impossible_states(unconditioned, progress),
            _find_isolated_components(model),
            _find_loops(unconditioned),
        )
        findings = [finding for results in checks for finding in _truncate_findings(results)]
        _model_findings_cache[model] = findings
    if conflict := search_conflict(problem, progress=progress):
        findings = [_build_conflict_finding(conflict), *findings]
    return sorted(findings, key=lambda finding: _SEVERITY_ORDER.index(finding.severity))


def _truncate_findings(findings: Iterable[Finding]) -> list[Finding]:
    """Take the first `_MAX_FINDINGS`, and append a notice if there are more."""
    truncated = list(islice(findings, _MAX_FINDINGS + 1))
    if len(truncated) > _MAX_FINDINGS:
        severity, kind, *_ = truncated.pop()
        message = f"There are more like this; only the first {_MAX_FINDINGS} are listed."
        truncated.append(Finding(severity, kind, message, "Deal with those, and check again."))
    return truncated


def _build_conflict_finding(conflict: Conflict) -> Finding:
    cell = conflict.cells.iloc[0]
    return Finding(
        "error",
        "impossible evidence" if conflict.evidence else "impossible model",
        conflict.cause,
        conflict.fix,
        tuple(dict.fromkeys([cell["variable"], *conflict.evidence])),
        None if pd.isna(cell["factor"]) else FactorId(int(cell["factor"])),
        int(cell["row"]),
        int(cell["column"]),
    )


def _find_impossible_states(
    problem: InferenceProblem, progress: Progress | None
) -> Iterator[Finding]:
    """Find states of probability zero: by arc consistency, and by exact inference if it is fast."""
    support = build_support_model(problem.model)
    if not support.factor_count:
        return
    support_problem = replace_problem(problem, support, {}, support.variable_indices)
    try:
        is_consistent = enforce_arc_consistency(support, support.priors)
        is_candidate = ~is_consistent
        if is_exact_fast(support_problem):
            is_candidate = exact.compute_marginals(support_problem, progress=progress) == 0
    except ImpossibleEvidenceError:
        return  # `collect_findings` reports it as a conflict
    checker = FeasibilityChecker(problem, DEFAULT_WORK_BUDGET, progress)

    def is_impossible(variable: VariableIndex, state: int) -> bool:
        if not is_consistent[support.state_start[variable] + state]:
            return True
        # A marginal of 0 can also be a positive number that underflowed.
        state_mask = np.arange(support.cardinalities[variable]) == state
        clamped = restrict_states(support_problem, variable, state_mask)
        return clamped is not None and checker.is_infeasible(support, clamped.evidence)

    variable_by_state = np.repeat(np.arange(support.variable_count), support.cardinalities)
    for variable in np.unique(variable_by_state[is_candidate]).tolist():
        candidates = np.flatnonzero(is_candidate[support.get_state_slice(variable)]).tolist()
        if states := [state for state in candidates if is_impossible(variable, state)]:
            name = support.get_variable_name(variable)
            labels = [support.get_states(variable)[state] for state in states]
            yield Finding(
                "warning",
                "impossible state",
                f"{name} can never be {format_list(labels)}: zeros in the tables rule that out, "
                "whatever is observed.",
                "Replace a zero with a small number, or remove the state. find_conflict(graph, "
                f"{ {name: labels[0]}!r}) lists the zeros.",
                (name,),
                *_locate_state_entry(problem.model, problem.model.find_index(name), states[0]),
            )


def _locate_state_entry(
    model: Snapshot, variable: VariableIndex, state: int
) -> tuple[FactorId | None, int | None, int]:
    """Return (factor, row, column) of a state's first entry in the variable's CPD or prior."""
    cpd = get_bayesian_network(model).get_cpd(variable)
    if cpd is not None and model.priors[model.state_start[variable] + state]:
        return model.get_factor_id(cpd), 0, state
    return None, 0 if model.has_prior[variable] else None, state


def _find_isolated_components(model: Snapshot) -> Iterator[Finding]:
    """Report every connected component except the largest."""
    components = group_equal_rows(label_variable_components(model)[:, None])
    del components[int(np.argmax([len(component) for component in components]))]
    for component in components:
        names = get_variable_names(model, component[:_MAX_VARIABLES])
        subject = f"{names[0]} is" if len(component) == 1 else f"{format_list(names, 4)} are"
        yield Finding(
            "warning" if len(component) == 1 else "info",
            "isolated part",
            f"{subject} not connected to the rest of the model, so no evidence passes.",
            "Add a parent or a factor that joins them, unless they are meant to be independent.",
            names,
        )


def _find_loops(problem: InferenceProblem) -> Iterator[Finding]:
    """If the factor graph has loops, report one of them and the cost of exact inference."""
    model, is_free = problem.model, problem.model.cardinalities > 1
    if is_forest(model, is_free):
        return
    cost = exact.estimate_cost(problem)
    names: tuple[str, ...] = ()
    if len(model.edge_variable) <= _MAX_LOOP_SEARCH_EDGES:
        finder = LoopFinder(model, is_free)
        variable = next(filter(finder.is_on_loop, model.variable_indices))
        names = get_loop_variable_names(model, finder.find_nearest_loop(variable))
    example = f", such as {format_list(names, 6)}" if names else ""
    cost_text = (
        f"Exact inference takes {'about' if cost.complete else 'more than'} "
        f"{format_count(cost.cells)} table cells and {format_bytes(cost.bytes)}."
    )
    fix = "Use query() for exact answers; propagation_errors() shows how far the beliefs are off."
    if not (cost.complete and memory.is_within_limit(cost.bytes, None)):
        fix = "That may not fit in memory. Observe more, ask about fewer variables, or use beliefs."
    yield Finding(
        "info",
        "loops",
        f"The model has loops{example}, so belief propagation is approximate. {cost_text}",
        fix,
        names[:_MAX_VARIABLES],
    )
