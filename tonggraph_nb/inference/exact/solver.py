"""The pipeline that every exact query shares: plan, check the memory limit, and calibrate."""

from typing import NamedTuple

import numpy as np

from tonggraph_nb.inference.exact.calibration import (
    CalibratedTree,
    EntryOverride,
    estimate_bytes,
    execute_plan,
)
from tonggraph_nb.inference.exact.planning import LARGE_VARIABLE_COUNT, Plan, Planner
from tonggraph_nb.inference.exact.pruning import PrunedModel, prune_model
from tonggraph_nb.inference.ordering.heuristics import MAX_PLAN_CELLS
from tonggraph_nb.inference.runtime import memory
from tonggraph_nb.inference.runtime.progress import Progress, ProgressReport
from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.records import Bools, Ints
from tonggraph_nb.model.snapshot import Snapshot

NO_VARIABLES = np.zeros(0, np.int64)
# Refinement is not expected to shrink a plan by more than this factor, so a plan that exceeds the
# memory limit by more is rejected without it.
_MAX_REFINEMENT_GAIN = 300


class Cost(NamedTuple):
    """The estimated cost of computing exact marginals."""

    cells: int
    """The total cell count of the cliques. The run time is about proportional to it."""
    bytes: int
    """The peak memory."""
    complete: bool
    """False if planning was abandoned or skipped. `cells` and `bytes` are then lower bounds."""


def calibrate_model(
    pruned: PrunedModel,
    output_mask: Bools,
    max_memory: float | None,
    progress: Progress | None,
    *,
    joint_scope: Ints | None = None,
    maximize: bool = False,
    override: EntryOverride | None = None,
) -> CalibratedTree:
    """Plan and calibrate a tree. Raises `ModelTooLargeError` before any table is allocated."""
    model = pruned.model
    joint_cells = 0 if joint_scope is None else int(model.cardinalities[joint_scope].prod())
    if model.variable_count > LARGE_VARIABLE_COUNT:  # fail before the slow planning if possible
        min_bytes = estimate_bytes(model, 0, joint_cells)
        memory.require_memory(min_bytes, max_memory, "Exact inference needs more than")
    planner = Planner(pruned, output_mask, joint_scope, progress)
    plan = planner.find_initial_plan()
    initial_bytes = estimate_plan_cost(model, plan, joint_cells).bytes
    if plan is None:
        raise memory.build_memory_error(
            initial_bytes, "By the best order found, exact inference needs more than"
        )
    if memory.is_within_limit(initial_bytes / _MAX_REFINEMENT_GAIN, max_memory):
        plan = planner.refine_plan(plan)
    required_bytes = estimate_plan_cost(model, plan, joint_cells).bytes
    memory.require_memory(required_bytes, max_memory, "Exact inference needs")
    return execute_plan(
        pruned, plan, joint_cells, maximize=maximize, progress=progress, override=override
    )


def estimate_plan_cost(model: Snapshot, plan: Plan | None, joint_cells: int = 0) -> Cost:
    """Return the cost of `plan`, or a lower bound if planning failed and it is None."""
    if plan is None:
        return Cost(int(MAX_PLAN_CELLS), 8 * int(MAX_PLAN_CELLS), False)
    return Cost(int(plan.cells), estimate_bytes(model, plan.message_cells.sum(), joint_cells), True)


def build_output_mask(model: Snapshot, variables: Ints = NO_VARIABLES) -> Bools:
    """Return a mask over the table slots that selects the unary tables of `variables`."""
    output_mask = np.zeros(model.factor_count + model.variable_count, bool)
    output_mask[model.factor_count + variables] = True
    return output_mask


def check_disconnected_evidence(
    problem: InferenceProblem, max_memory: float | None, progress: Progress | None
) -> None:
    """Raise `ImpossibleEvidenceError` if `problem.disconnected_components` has weight 0."""
    if components := problem.disconnected_components:
        calibrate_model(
            prune_model(components, problem.evidence, NO_VARIABLES),
            build_output_mask(components),
            max_memory,
            progress and (lambda _: progress(ProgressReport())),
        )
