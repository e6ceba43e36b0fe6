"""Decide whether evidence has probability zero, within a work budget.

That depends only on the support of each table: the set of its nonzero entries. A test enforces
arc consistency, which is complete on a forest, and otherwise runs exact inference.
"""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from tonggraph_nb.errors import ImpossibleEvidenceError, ModelTooLargeError
from tonggraph_nb.inference import exact
from tonggraph_nb.inference.exact.pruning import apply_evidence, find_relevant_nodes
from tonggraph_nb.inference.feasibility.arc_consistency import enforce_arc_consistency
from tonggraph_nb.inference.runtime.memory import require_workspace
from tonggraph_nb.inference.runtime.progress import Progress, ProgressReport
from tonggraph_nb.model.connectivity import is_forest
from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.records import Evidence, VariableId
from tonggraph_nb.model.snapshot import Snapshot
from tonggraph_nb.model.transforms import convert_priors_to_factors, replace_problem, select_factors

# Work is measured in junction tree cells and not in seconds, so that a search is deterministic.
# These are the costs of setting up one test, of each table entry and of each observation.
_WORK_PER_TEST, _WORK_PER_ENTRY, _WORK_PER_OBSERVATION = 30_000, 10, 100
# The cost of planning exact inference, for each variable.
_WORK_PER_VARIABLE = 400
DEFAULT_WORK_BUDGET = 40_000_000
"""About one second."""
# The copies of the model that a search holds simultaneously, with their index arrays.
_BYTES_PER_ENTRY, _BYTES_PER_ELEMENT = 80, 100


def require_search_memory(model: Snapshot, action: str) -> None:
    """Raise `ModelTooLargeError`, naming `action`, unless a search of `model` fits in memory."""
    require_workspace(
        model, action, bytes_per_entry=_BYTES_PER_ENTRY, bytes_per_element=_BYTES_PER_ELEMENT
    )


def build_support_model(model: Snapshot) -> Snapshot:
    """Convert the tables and priors that contain a zero to 0/1 factors, and drop the others."""
    require_search_memory(model, "The search for contradictions")
    model = convert_priors_to_factors(model)
    has_zero = np.minimum.reduceat(model.tables, model.table_start[:-1]) == 0
    submodel = select_factors(model, np.flatnonzero(has_zero))
    return replace(submodel, tables=(submodel.tables > 0).astype(float))


class FeasibilityChecker:
    """Runs infeasibility tests that share one `work_budget`."""

    def __init__(
        self,
        problem: InferenceProblem,
        work_budget: float = math.inf,
        progress: Progress | None = None,
    ) -> None:
        self._problem, self._remaining_work, self._progress = problem, work_budget, progress
        self.is_complete = True
        """False once a test has been skipped or abandoned for lack of work or memory."""

    def is_budget_exhausted(self) -> bool:
        """Whether the next test must be skipped. If so, `is_complete` becomes False."""
        self.is_complete &= self._remaining_work > 0
        return self._remaining_work <= 0

    def is_infeasible(self, support: Snapshot, evidence: Mapping[VariableId, Evidence]) -> bool:
        """Whether `evidence` is proved impossible in `support`. An abandoned test gives False."""
        if self.is_budget_exhausted():
            return False
        if self._progress:
            self._progress(ProgressReport())
        self._remaining_work -= (
            _WORK_PER_TEST
            + _WORK_PER_ENTRY * len(support.tables)
            + _WORK_PER_OBSERVATION * len(evidence)
        )
        model = select_factors(support, find_relevant_nodes(support, evidence)[0])
        if not model.factor_count:
            return False
        try:
            possible = enforce_arc_consistency(model, apply_evidence(model, evidence).likelihoods)
            if not is_forest(model, np.add.reduceat(possible, model.state_start[:-1]) > 1):
                self._run_exact_inference(
                    replace_problem(self._problem, model, evidence, range(model.variable_count))
                )
        except ImpossibleEvidenceError:
            return True
        return False

    def _run_exact_inference(self, problem: InferenceProblem) -> None:
        """Raise `ImpossibleEvidenceError` if Z is 0, provided that the budget covers the run."""
        if self._remaining_work == math.inf:
            exact.compute_log_partition(problem, progress=self._progress)
            return
        planning_work = _WORK_PER_VARIABLE * problem.model.variable_count
        if planning_work <= self._remaining_work:
            self._remaining_work -= planning_work
            cost = exact.estimate_cost(problem)
            if cost.complete and cost.cells <= self._remaining_work:
                self._remaining_work -= cost.cells
                with suppress(ModelTooLargeError):
                    exact.compute_log_partition(problem, progress=self._progress)
                    return
        self.is_complete = False
