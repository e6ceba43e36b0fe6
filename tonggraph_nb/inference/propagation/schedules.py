"""The message order of the parallel (synchronous) and sequential schedules."""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tonggraph_nb.inference.propagation.kernel import FactorGraphArrays, get_zero
from tonggraph_nb.inference.runtime.arrays import Indices
from tonggraph_nb.inference.runtime.background import call_interruptibly
from tonggraph_nb.inference.runtime.jit import Kernel
from tonggraph_nb.inference.runtime.memory import require_allocation
from tonggraph_nb.model.records import Bools, Ints

# Message or table entries in one kernel call: some tens of milliseconds in the log domain.
MAX_RANGE_ENTRIES = 1_000_000
# A second thread saves time from this many entries, which take about a quarter of a millisecond.
MIN_CONCURRENT_ENTRIES = 60_000


class NodeRange(NamedTuple):
    """A range of variables or of factors. A second thread processes those from `middle` on."""

    is_factor_range: bool
    begin: int
    middle: int
    end: int


def list_outgoing_messages(
    graph: FactorGraphArrays, from_factors: bool, begin: int, end: int
) -> Indices:
    """The messages along edges `begin` to `end`, in factor order or in `incident_edges` order."""
    if from_factors:
        return np.arange(2 * begin + 1, 2 * end, 2, dtype=np.int32)
    return 2 * graph.incident_edges[begin:end]


def partition_nodes(graph: FactorGraphArrays) -> list[NodeRange]:
    """All the variables and then all the factors, in ranges of about equal work.

    The messages out of variables depend only on those out of factors, and conversely, so sending
    the ranges of one kind in turn is equivalent to sending them simultaneously.
    """
    edge_count, factor_count = len(graph.incident_edges), len(graph.table_start) - 1
    ranges = []
    for is_factor_range, offsets, entry_count in (
        (False, graph.incident_start, int(graph.message_start[-1]) // 2),
        (True, graph.table_start, len(graph.tables) * edge_count // max(factor_count, 1)),
    ):
        if entry_count < MIN_CONCURRENT_ENTRIES:
            ranges.append(NodeRange(is_factor_range, 0, len(offsets) - 1, len(offsets) - 1))
            continue
        quantiles = np.linspace(0, offsets[-1], 2 * -(-entry_count // MAX_RANGE_ENTRIES) + 1)
        bounds = offsets.searchsorted(quantiles.astype(offsets.dtype)).tolist()
        for (begin, end), middle in zip(pairwise(bounds[::2]), bounds[1::2], strict=True):
            if offsets[begin] < offsets[end]:
                ranges.append(NodeRange(is_factor_range, begin, middle, end))
    return ranges if edge_count else []


def compute_sequential_order(graph: FactorGraphArrays, is_leaf: Bools | None = None) -> Indices:
    """A collect pass towards a root and then a distribute pass, which is exact on a tree.

    The variables that `is_leaf` selects send first, and no path goes through them.
    """
    message_count = len(graph.message_start) - 1
    require_allocation(48 * message_count, "The sequential schedule")
    rank = compute_breadth_first_ranks(graph, is_leaf)
    variable_rank = rank[graph.edge_variable]
    factor_rank = rank[len(graph.state_start) - 1 + graph.edge_factor]
    source_rank = np.column_stack([variable_rank, factor_rank]).ravel()
    target_rank = np.column_stack([factor_rank, variable_rank]).ravel()
    keys = np.where(target_rank < source_rank, -source_rank, source_rank)
    return call_interruptibly(message_count, partial(keys.argsort, kind="stable")).astype(np.int32)


def find_clamped_variables(graph: FactorGraphArrays) -> Bools:
    """By variable: whether its local potential allows one state, so its messages are constant."""
    return np.add.reduceat(graph.local_potentials > get_zero(graph), graph.state_start[:-1]) == 1


def compute_breadth_first_ranks(graph: FactorGraphArrays, is_leaf: Bools | None = None) -> Ints:
    """By variable and then by factor: its position in a breadth-first search of each component.

    Each search starts at the component's first variable. The variables that `is_leaf` selects are
    not traversed, and rank last.
    """
    rank = np.full(len(graph.state_start) + len(graph.scope_start) - 2, -1)
    if is_leaf is not None:
        leaves = np.flatnonzero(is_leaf)
        rank[leaves] = len(rank) + leaves
    _search_breadth_first(10 * len(graph.incident_edges), graph, rank, np.empty_like(rank))
    return rank


@Kernel
def _search_breadth_first(graph: FactorGraphArrays, rank: Ints, queue: Ints) -> None:
    """Fill the negative entries of `rank`. scipy's search covers one component in each call."""
    variable_count = len(graph.state_start) - 1
    head = tail = 0
    for root in range(variable_count):
        if rank[root] < 0:
            rank[root], queue[tail], tail = tail, root, tail + 1
        while head < tail:
            node, head = queue[head], head + 1
            is_variable = node < variable_count
            edge_start = graph.incident_start if is_variable else graph.scope_start
            node_index = node if is_variable else node - variable_count
            for index in range(edge_start[node_index], edge_start[node_index + 1]):
                if is_variable:
                    neighbor = variable_count + graph.edge_factor[graph.incident_edges[index]]
                else:
                    neighbor = graph.edge_variable[index]
                if rank[neighbor] < 0:
                    rank[neighbor], queue[tail], tail = tail, neighbor, tail + 1
