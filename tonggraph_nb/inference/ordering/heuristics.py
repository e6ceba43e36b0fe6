"""Greedy elimination orders, and the buckets that an order assigns factors to.

Step i eliminates `order[i]`. Its bucket holds each factor whose earliest eliminated variable is
that one. The bucket's product is over that variable and its separator, which is its neighbours in
the induced graph that are not yet eliminated. The sum over the variable goes to the bucket of the
separator's earliest eliminated variable (Dechter's bucket elimination).
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tonggraph_nb.errors import ModelTooLargeError
from tonggraph_nb.inference.ordering import greedy
from tonggraph_nb.inference.runtime import memory
from tonggraph_nb.inference.runtime.progress import Progress, ProgressReport
from tonggraph_nb.model.ragged import compute_offsets
from tonggraph_nb.model.records import Bools, Floats, Ints

# Petabytes of tables. A search for an order to execute is abandoned at this many clique cells.
MAX_PLAN_CELLS = 2.0**48
# About 400 MB of graph. An order with more fill edges could never be executed.
MAX_FILL_EDGES = 5_000_000
# Edge lookups between progress reports: some tens of milliseconds of the compiled kernel.
_CHUNK_LOOKUPS = 2_000_000
# Array reads for each edge of a sparse graph, fill edges included.
_WORK_PER_EDGE = 300
# The arrays of `_allocate_graph` and `_allocate_log`, for each edge of their capacity.
_BYTES_PER_EDGE = 72
# A graph with a lower edge capacity is too small to need a memory check.
_MIN_CHECKED_EDGES = 500_000


class Heuristic(NamedTuple):
    """The coefficients of a variable's score (see `greedy`). Each step takes the lowest."""

    degree_coefficient: float = 0.0
    fill_coefficient: float = 0.0
    size_coefficient: float = 0.0
    weighted_fill: bool = False
    """Whether a fill edge counts as the product of its endpoints' state counts, instead of 1."""
    breadth_first: bool = False
    """Whether to eliminate in breadth-first order, which suits grids."""


HEURISTICS = {
    "min-degree": Heuristic(degree_coefficient=1.0),
    "min-fill": Heuristic(fill_coefficient=1.0),
    "min-weight": Heuristic(size_coefficient=1.0),
    "weighted-min-fill": Heuristic(fill_coefficient=1.0, weighted_fill=True),
}


class Scopes(NamedTuple):
    """A ragged array: scope i is `variables[start[i] : start[i + 1]]`."""

    start: Ints
    variables: Ints

    def filter_entries(self, mask: Bools) -> Scopes:
        """Keep the entries of `variables` at which `mask` is true. A scope may become empty."""
        return Scopes(compute_offsets(mask)[self.start], self.variables[mask])

    def compute_minima(self, variable_values: Ints, default: int) -> Ints:
        """Return the minimum of `variable_values` over each scope, or `default` if it is empty."""
        values = np.append(variable_values[self.variables], default)
        minima = np.minimum.reduceat(values, self.start)[:-1]
        return np.where(self.start[1:] > self.start[:-1], minima, default)


@dataclass(frozen=True, eq=False)
class Ordering:
    """An elimination order with its induced graph."""

    order: Ints
    position: Ints
    """By variable: its step, or the step count if it is never eliminated."""
    separators: Scopes
    """By step. The variables within a separator are unordered."""
    edges: Ints
    """(edge count, 2): the interaction graph's edges, and then each step's fill edges."""
    fill_start: Ints
    """(step count + 1,) each step's range of `edges`."""
    cells: float
    """The total cell count of the steps' products."""
    lookup_count: int
    """The work of finding the order, in edge lookups."""
    complete: bool
    """False if the search was abandoned at `max_cells` or `MAX_FILL_EDGES`."""
    failed_variable: int
    """The variable at which the search was abandoned, or -1."""

    def assign_buckets(self, scopes: Scopes) -> Ints:
        """Return the step whose bucket holds each scope, or the step count if there is none."""
        return scopes.compute_minima(self.position, len(self.order))


def find_order(
    sizes: Ints,
    scopes: Scopes,
    heuristic: Heuristic,
    *,
    rank: Floats | None = None,
    jitter: Floats | None = None,
    max_cells: float = math.inf,
    expected_calls: float = 1,
    progress: Progress | None = None,
) -> Ordering:
    """Eliminate greedily, and stop early if the products exceed `max_cells` in total.

    `rank` is added to each variable's score, and `jitter` multiplies it. A variable of infinite
    rank is not eliminated. `expected_calls` is how many such calls the caller expects to make,
    which decides whether the kernel is compiled.

    >>> chain = Scopes(np.array([0, 2, 4]), np.array([1, 0, 0, 2]))
    >>> find_order(np.array([2, 2, 2]), chain, HEURISTICS["min-fill"]).order
    array([1, 0, 2])
    """
    variable_count, arities = len(sizes), np.diff(scopes.start)
    pair_count = int(arities @ (arities - 1)) // 2
    work = expected_calls * _WORK_PER_EDGE * (pair_count + variable_count)
    expected_fill_count = min(3 * pair_count, 100_000 + pair_count)
    capacity = min(pair_count + expected_fill_count, variable_count**2 // 2) + 1
    while True:
        if capacity >= _MIN_CHECKED_EDGES:
            memory.require_default_memory(
                _BYTES_PER_EDGE * capacity, "Finding an elimination order needs"
            )
        scoring = _build_scoring(sizes, heuristic, rank, jitter)
        graph = _allocate_graph(variable_count, scopes, capacity)
        log = _allocate_log(variable_count, capacity)
        max_lookups = _CHUNK_LOOKUPS
        while (
            status := greedy.triangulate_graph(work, graph, scoring, log, max_cells, max_lookups)
        ) == greedy.PAUSED:
            max_lookups += _CHUNK_LOOKUPS
            work = max(work, 10 * max_lookups)
            if progress:
                progress(ProgressReport())
        if status != greedy.CAPACITY_EXCEEDED:
            return _build_ordering(graph, log, complete=status == greedy.FINISHED)
        if capacity >= pair_count + MAX_FILL_EDGES:
            if max_cells < math.inf:
                return _build_ordering(graph, log, complete=False)
            raise ModelTooLargeError(
                f"This order adds more than {MAX_FILL_EDGES:,} fill edges, so its tables cannot "
                "fit in memory. Try order='min-fill', or approximate with belief_propagation()."
            )
        capacity = min(4 * capacity, pair_count + MAX_FILL_EDGES)
        work = max(work, 30 * capacity)


def _build_scoring(
    sizes: Ints, heuristic: Heuristic, rank: Floats | None, jitter: Floats | None
) -> greedy.Scoring:
    variable_count, float_sizes = len(sizes), sizes.astype(np.float64)
    ones = np.ones(variable_count)
    default_rank = float(heuristic.breadth_first * variable_count**2)
    return greedy.Scoring(
        rank=np.full(variable_count, default_rank) if rank is None else rank.copy(),
        jitter=ones if jitter is None else jitter,
        size=float_sizes,
        # Integer multiples of 2⁻²⁴ add and subtract exactly, so updates preserve ties.
        log_size=np.rint(np.log2(float_sizes) * 2.0**24) / 2.0**24,
        fill_weight=float_sizes if heuristic.weighted_fill else ones,
        degree_coefficient=heuristic.degree_coefficient,
        fill_coefficient=heuristic.fill_coefficient,
        size_coefficient=heuristic.size_coefficient,
        breadth_first=heuristic.breadth_first,
    )


def _allocate_graph(variable_count: int, scopes: Scopes, capacity: int) -> greedy.InteractionGraph:
    return greedy.InteractionGraph(
        scope_start=scopes.start,
        scope=scopes.variables,
        first_arc=np.zeros(variable_count, np.int64),
        next_arc=np.empty(2 * capacity + 2, np.int64),
        target=np.empty(2 * capacity + 2, np.int64),
        edge_keys=np.zeros(2 << capacity.bit_length(), np.int64),
        degree=np.zeros(variable_count, np.int64),
        neighbor_weight=np.zeros(variable_count),
        neighbor_log_size=np.zeros(variable_count),
        fill=np.zeros(variable_count),
        is_eliminated=np.zeros(variable_count, bool),
        last_clique=np.arange(variable_count),
        score=np.full(variable_count + 1, math.inf),
        queue=np.full(2 << variable_count.bit_length(), variable_count),
        is_stale=np.ones(variable_count, bool),
        stale_stack=np.arange(variable_count),
    )


def _allocate_log(variable_count: int, capacity: int) -> greedy.EliminationLog:
    counts = np.zeros(5, np.int64)
    counts[greedy.STALE_COUNT] = variable_count
    return greedy.EliminationLog(
        order=np.empty(variable_count, np.int64),
        neighbor_start=np.zeros(variable_count + 1, np.int64),
        neighbors=np.empty(capacity, np.int64),
        fill_start=np.zeros(variable_count + 1, np.int64),
        counts=counts,
        total_cells=np.zeros(1),
    )


def _build_ordering(
    graph: greedy.InteractionGraph, log: greedy.EliminationLog, complete: bool
) -> Ordering:
    step_count, edge_count = log.counts[greedy.STEP_COUNT], log.counts[greedy.EDGE_COUNT]
    order, separator_start = log.order[:step_count], log.neighbor_start[: step_count + 1]
    position = np.full(len(log.order), step_count)
    position[order] = np.arange(step_count)
    return Ordering(
        order=order,
        position=position,
        separators=Scopes(separator_start, log.neighbors[: separator_start[-1]]),
        edges=graph.target[2 : 2 * edge_count + 2].reshape(-1, 2),
        fill_start=log.fill_start[: step_count + 1],
        cells=float(log.total_cells[0]),
        lookup_count=int(log.counts[greedy.LOOKUP_COUNT]),
        complete=complete,
        failed_variable=-1 if complete else int(log.order[step_count]),
    )
