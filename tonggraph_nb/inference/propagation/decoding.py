"""Decode max-product messages into a joint state of nonzero probability.

Where beliefs tie or the graph has loops, the argmax of each belief can give a joint state of
probability zero. So the variables are clamped one at a time, with backtracking. At a conflict limit
the search restarts, with variables ordered by conflict count (Boussemart et al., 2004).
"""

import math
from collections.abc import Iterator
from functools import partial
from itertools import count

import numpy as np

from tonggraph_nb.errors import ImpossibleEvidenceError, ModelError
from tonggraph_nb.inference.feasibility.constraints import (
    INFEASIBLE,
    SOLVED,
    TRAIL_SIZE,
    VISIT_COUNT,
    Search,
    Strategy,
    build_constraints,
    count_visits,
    search_assignment,
)
from tonggraph_nb.inference.propagation.bethe import LogBeliefs
from tonggraph_nb.inference.propagation.kernel import FactorGraphArrays
from tonggraph_nb.inference.propagation.schedules import (
    compute_breadth_first_ranks,
    find_clamped_variables,
)
from tonggraph_nb.inference.runtime.background import call_interruptibly
from tonggraph_nb.inference.runtime.memory import require_allocation
from tonggraph_nb.model.records import Ints
from tonggraph_nb.model.snapshot import Snapshot

# The conflict limit of the first attempt, and its growth factor at each restart.
_INITIAL_CONFLICTS, _CONFLICT_GROWTH = 100, 1.5
# The search ends after about two seconds of array reads, plus some passes over a large model.
_BASE_VISITS, _MAX_PASSES = 100_000_000, 20
# Array reads for each visit of a cell's state, and for a typical conflict.
_WORK_PER_VISIT, _WORK_PER_CONFLICT = 30, 3_000


def decode_assignment(model: Snapshot, arrays: FactorGraphArrays, beliefs: LogBeliefs) -> Ints:
    """The index of a state for each variable."""
    visit_count = count_visits(model)
    work = _WORK_PER_VISIT * visit_count
    graph = call_interruptibly(
        work, partial(build_constraints, model, beliefs.cells, -math.inf, arrays.is_possible.copy())
    )
    search = _build_search(model, arrays, beliefs)
    for strategy in _generate_strategies(_BASE_VISITS + _MAX_PASSES * visit_count):
        attempt_work = work + _WORK_PER_CONFLICT * strategy.max_conflicts
        attempt = partial(search_assignment, attempt_work, graph, search, strategy)
        status = call_interruptibly(attempt_work, attempt, graph.cancel_flag)
        if status == SOLVED:
            return np.flatnonzero(graph.possible) - model.state_start[:-1]
        if status == INFEASIBLE:
            raise ImpossibleEvidenceError(
                "There is no assignment: every joint state has probability zero, because the zeros "
                "in the tables and any evidence contradict each other around a loop. Retract an "
                "observation, or replace a zero with a small number."
            )
        if graph.counters[VISIT_COUNT] > strategy.max_visits:
            break
        graph.possible[:], graph.counters[TRAIL_SIZE] = arrays.is_possible, 0
    raise ModelError(
        "Max-product found no assignment of nonzero probability: clamping with backtracking "
        "reached its search limit. Use most_probable(), which is exact, or observe more variables."
    )


def _generate_strategies(max_visits: int) -> Iterator[Strategy]:
    """Breadth first, which is optimal on a tree, and then restarts ordered by conflicts."""
    yield Strategy(False, _INITIAL_CONFLICTS, max_visits)
    for restart in count():
        max_conflicts = int(_INITIAL_CONFLICTS * _CONFLICT_GROWTH**restart)
        yield Strategy(True, max_conflicts, max_visits)


def _build_search(model: Snapshot, arrays: FactorGraphArrays, beliefs: LogBeliefs) -> Search:
    variable_count = model.variable_count
    require_allocation(
        128 * variable_count + 16 * model.factor_count + 8 * len(model.priors),
        "Decoding the assignment",
    )
    order = compute_breadth_first_ranks(arrays, find_clamped_variables(arrays))[
        :variable_count
    ].argsort()
    rank = np.empty_like(order)
    rank[order] = np.arange(variable_count)
    return Search(
        log_local=beliefs.log_potentials,
        log_messages=beliefs.log_messages,
        slot=arrays.message_start,
        scores=np.empty(len(model.priors)),
        order=order,
        rank=rank,
        conflict_weights=np.ones(variable_count),
        priorities=np.zeros(2 << variable_count.bit_length()),
        decision_trail_size=np.empty_like(order),
        decision_variable=np.empty_like(order),
        decision_state=np.empty_like(order),
    )
