"""Exact marginals as a reference for approximate methods, where their cost is acceptable."""

from tonggraph_nb.errors import ModelTooLargeError
from tonggraph_nb.inference import exact
from tonggraph_nb.inference.runtime.progress import Progress
from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.ragged import concatenate_ranges
from tonggraph_nb.model.records import Floats
from tonggraph_nb.model.snapshot import Snapshot

# Up to about these sizes, planning and running exact inference take some tens of milliseconds.
_MAX_FAST_NODES, _MAX_FAST_CELLS = 2500, 3_000_000
# A junction tree of this many cells is calibrated in about a second.
MAX_AFFORDABLE_CELLS = 100_000_000


def is_exact_fast(problem: InferenceProblem) -> bool:
    """Whether exact inference is fast enough to run without being requested."""
    if problem.model.variable_count + problem.model.factor_count > _MAX_FAST_NODES:
        return False
    return _is_cost_within(problem, _MAX_FAST_CELLS)


def compute_affordable_marginals(problem: InferenceProblem) -> Floats | None:
    """The exact marginals, or None if they exceed `MAX_AFFORDABLE_CELLS` or the memory limit."""
    if not _is_cost_within(problem, MAX_AFFORDABLE_CELLS):
        return None
    try:
        return exact.compute_marginals(problem)
    except ModelTooLargeError:
        return None


def compute_exact_marginals(
    submodel: Snapshot, full_problem: InferenceProblem, progress: Progress | None = None
) -> Floats:
    """The exact marginals of `full_problem`, flat over the states of `submodel`'s variables."""
    model = full_problem.model
    starts = model.state_start[model.variable_ids.searchsorted(submodel.variable_ids)]
    marginals = exact.run_junction_tree(full_problem, progress=progress).flat_marginals
    return marginals[concatenate_ranges(starts, submodel.cardinalities)]


def _is_cost_within(problem: InferenceProblem, max_cells: int) -> bool:
    cost = exact.estimate_cost(problem)
    return cost.complete and cost.cells <= max_cells
