"""Find a minimal conflict: observations and zero entries that together have probability zero.

Infeasibility is monotone: adding an observation or a zero never makes a joint state possible.
One minimal-subset search therefore applies three times: to the observations, to the tables, and
to the zeros of those tables. It is QuickXplain (Junker, 2004), which bisects the candidates and
finds k among n in about 2k log(n / k) tests.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace

import numpy as np

from tonggraph_nb.errors import Conflict, ImpossibleEvidenceError, ModelTooLargeError
from tonggraph_nb.inference.entries import build_entry_frame
from tonggraph_nb.inference.exact.pruning import find_relevant_nodes
from tonggraph_nb.inference.feasibility.checker import (
    DEFAULT_WORK_BUDGET,
    FeasibilityChecker,
    build_support_model,
)
from tonggraph_nb.inference.runtime.progress import Progress
from tonggraph_nb.model.evidence import to_observation
from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.records import Evidence, Ints, VariableId
from tonggraph_nb.model.snapshot import Snapshot
from tonggraph_nb.model.transforms import format_observation, select_factors

# A message names this many observations and zeros, and counts the rest.
_MAX_NAMED_OBSERVATIONS, _MAX_NAMED_ZEROS = 8, 3
# The row limit of `Conflict.cells`: formatting names is slow, and a longer list explains nothing.
_MAX_CELLS = 2000


def search_conflict(
    problem: InferenceProblem,
    work_budget: float = DEFAULT_WORK_BUDGET,
    progress: Progress | None = None,
    *,
    assume_infeasible: bool = False,
) -> Conflict | None:
    """Find a conflict in a problem that covers the whole model.

    Returns None unless `assume_infeasible` is set or infeasibility is proved within
    `work_budget`. The search for the zeros has a separate budget, `DEFAULT_WORK_BUDGET`.
    """
    model = problem.model
    support = build_support_model(model)
    evidence_checker = FeasibilityChecker(problem, work_budget, progress)

    def select_evidence(variable_ids: Ints) -> dict[VariableId, Evidence]:
        return {variable_id: problem.evidence[variable_id] for variable_id in variable_ids.tolist()}

    def is_infeasible(variable_ids: Ints) -> bool:
        return evidence_checker.is_infeasible(support, select_evidence(variable_ids))

    observed_ids = np.intersect1d(np.fromiter(problem.evidence, np.int64), support.variable_ids)
    if not (assume_infeasible or is_infeasible(observed_ids)):
        return None
    evidence = select_evidence(_find_minimal_subset(observed_ids, is_infeasible, evidence_checker))
    zero_checker = FeasibilityChecker(problem, DEFAULT_WORK_BUDGET, progress)
    submodel, zeros = _find_conflicting_zeros(support, evidence, zero_checker)
    is_minimal = evidence_checker.is_complete and zero_checker.is_complete
    observations = [format_observation(model, observation) for observation in evidence.values()]
    return Conflict(
        {
            model.get_name(variable_id): to_observation(
                observation, model.get_states(model.find_index(variable_id))
            )
            for variable_id, observation in evidence.items()
        },
        build_entry_frame(submodel, zeros[:_MAX_CELLS]),
        is_minimal,
        *_format_cause_and_fix(submodel, zeros, observations, is_minimal),
    )


@contextmanager
def attach_conflict_on_error(
    get_problem: Callable[[], InferenceProblem], progress: Progress | None = None
) -> Iterator[None]:
    """Attach a conflict to an `ImpossibleEvidenceError` that the block raises, in bounded time.

    `get_problem` returns the problem for the whole model, and is called only after an error.
    """
    try:
        yield
    except ImpossibleEvidenceError as error:
        with suppress(ModelTooLargeError):  # the error then keeps its original message
            if error.conflict is None and (
                conflict := search_conflict(
                    get_problem(), progress=progress, assume_infeasible=True
                )
            ):
                error.attach_conflict(conflict)
        raise


def _find_minimal_subset(
    items: Ints, is_infeasible: Callable[[Ints], bool], checker: FeasibilityChecker
) -> Ints:
    """Reduce infeasible `items` to an infeasible subset from which no item can be removed.

    If `checker` abandons tests, the subset is still infeasible but may not be minimal.
    """

    def reduce_candidates(background: Ints, candidates: Ints, has_background_grown: bool) -> Ints:
        if not len(candidates) or checker.is_budget_exhausted():
            return candidates
        if has_background_grown and is_infeasible(np.sort(background)):
            return candidates[:0]
        if len(candidates) == 1:
            return candidates
        left, right = np.array_split(candidates, 2)
        right = reduce_candidates(np.append(background, left), right, True)
        left = reduce_candidates(np.append(background, right), left, len(right) > 0)
        return np.append(left, right)

    return reduce_candidates(items[:0], items, True)


def _find_conflicting_zeros(
    support: Snapshot, evidence: Mapping[VariableId, Evidence], checker: FeasibilityChecker
) -> tuple[Snapshot, Ints]:
    """Return a submodel, and the indices of zero entries in it that alone exclude `evidence`."""

    def is_infeasible_with_factors(factors: Ints) -> bool:
        return checker.is_infeasible(select_factors(support, factors), evidence)

    relevant_factors = find_relevant_nodes(support, evidence)[0]
    submodel = select_factors(
        support, _find_minimal_subset(relevant_factors, is_infeasible_with_factors, checker)
    )

    def is_infeasible_with_zeros(zeros: Ints) -> bool:
        tables = np.ones(len(submodel.tables))
        tables[zeros] = 0
        return checker.is_infeasible(replace(submodel, tables=tables), evidence)

    zeros = np.flatnonzero(submodel.tables == 0)
    return submodel, _find_minimal_subset(zeros, is_infeasible_with_zeros, checker)


def _format_cause_and_fix(
    model: Snapshot, zeros: Ints, observations: list[str], is_minimal: bool
) -> tuple[str, str]:
    entry_names = list(build_entry_frame(model, zeros[:_MAX_NAMED_ZEROS])["entry"])
    zero_list = _format_conjunction(entry_names, len(zeros), "other entries")
    reason = f"{zero_list} {'is' if len(zeros) == 1 else 'are'} 0"
    fix = f"replace {'the' if len(zeros) == 1 else 'a'} zero with a small number."
    caveat = "" if is_minimal else " The search was cut short, so fewer of these may be to blame."
    if not observations:
        return (
            f"The model is impossible: its tables rule out every state, because {reason}.{caveat}",
            fix.capitalize(),
        )
    count = len(observations)
    subject = _format_conjunction(
        observations[:_MAX_NAMED_OBSERVATIONS], count, "other observations"
    )
    verb, pronoun = {1: ("hold", "it"), 2: ("both hold", "either")}.get(count, ("all hold", "one"))
    return (
        f"The evidence is impossible: {subject} cannot {verb}, because {reason}.{caveat}",
        f"Retract {pronoun}, or {fix}",
    )


def _format_conjunction(names: list[str], total_count: int, remainder_noun: str) -> str:
    """Join `names` with commas and "and", counting the items of `total_count` that they omit.

    >>> _format_conjunction(["a", "b", "c"], 3, "others"), _format_conjunction(["a"], 5, "others")
    ('a, b and c', 'a and 4 others')
    """
    if (omitted_count := total_count - len(names)) > 0:
        remainder = "one more" if omitted_count == 1 else f"{omitted_count:,} {remainder_noun}"
        names = [*names, remainder]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
