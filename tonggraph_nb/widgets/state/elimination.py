"""What the Eliminate tab computes on a worker: a plan, its cheap steps and a junction tree."""

from typing import NamedTuple

from tonggraph_nb.inference.elimination.plan import EliminationPlan
from tonggraph_nb.inference.elimination.run import Elimination
from tonggraph_nb.inference.exact.cliques import JunctionTree, build_tree_for_order
from tonggraph_nb.inference.feasibility.conflict import attach_conflict_on_error
from tonggraph_nb.inference.runtime.progress import Progress, ProgressReport
from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.records import VariableId
from tonggraph_nb.widgets.state.tasks import TaskReporter

# Steps are executed until their tables total this many cells, which takes a fraction of a second.
_MAX_EXECUTED_CELLS = 20_000_000

type Order = str | tuple[VariableId, ...]
"""The name of a heuristic, or an explicit and possibly partial order."""


class EliminationRequest(NamedTuple):
    query_ids: tuple[VariableId, ...]
    order: Order
    baseline_order: Order | None
    """An order to compare with."""
    include_junction_tree: bool


class EliminationResult(NamedTuple):
    plan: EliminationPlan
    executed: Elimination
    """The prefix of `plan` that is within `_MAX_EXECUTED_CELLS`."""
    baseline_plan: EliminationPlan | None
    junction_tree: JunctionTree | None


def compute_elimination(
    problem: InferenceProblem, request: EliminationRequest, reporter: TaskReporter
) -> EliminationResult:
    def report_progress(report: ProgressReport) -> None:
        reporter.report_progress(f"{report.fraction:.0%}")

    def build_plan(order: Order) -> EliminationPlan:
        return EliminationPlan(problem, query_ids, order, partial=True, progress=report_progress)

    query_ids, order, baseline_order, include_junction_tree = request
    plan = build_plan(order)
    prefix = [step.variable for step in plan if step.cost <= _MAX_EXECUTED_CELLS]
    with attach_conflict_on_error(lambda: problem, report_progress):
        executed = Elimination(problem, query_ids, prefix, partial=True, progress=report_progress)
    baseline_plan = None if baseline_order is None else build_plan(baseline_order)
    junction_tree = _build_plan_tree(plan, report_progress) if include_junction_tree else None
    return EliminationResult(plan, executed, baseline_plan, junction_tree)


def _build_plan_tree(plan: EliminationPlan, progress: Progress) -> JunctionTree:
    model = plan.problem.model
    order, query, observed = (
        list(map(model.find_index, names)) for names in (plan.order, plan.query, plan.observed)
    )
    return build_tree_for_order(model, order, query, observed, progress)
