"""Greedy triangulation of the interaction graph, as a numba kernel.

Two variables are neighbours when they share a factor. Eliminating a variable connects its
neighbours pairwise, with fill edges, and removes it. Each step eliminates the variable with the
lowest score (Koller and Friedman, section 9.4.3)::

    (rank + degree_coefficient · degree + fill_coefficient · fill
          + size_coefficient · log₂ clique cells) · jitter

Here fill is Σ fill_weight(a) · fill_weight(b) over the variable's non-adjacent pairs of neighbours.
Every term is updated incrementally as edges are added and removed, so the work at a vertex of high
degree is linear in that degree.
"""

import math
from typing import NamedTuple

from tonggraph_nb.inference.runtime.jit import Kernel
from tonggraph_nb.model.records import Bools, Floats, Ints

# The status codes of `triangulate_graph`.
FINISHED, PAUSED, CAPACITY_EXCEEDED, MAX_CELLS_EXCEEDED = range(4)
# Indices into `EliminationLog.counts`. Work is counted in edge lookups.
SCOPE_COUNT, STEP_COUNT, EDGE_COUNT, STALE_COUNT, LOOKUP_COUNT = range(5)


class Scoring(NamedTuple):
    """The terms of the score. Each array is indexed by variable."""

    rank: Floats  # infinite for a variable that must not be eliminated
    jitter: Floats
    size: Floats  # the number of states
    log_size: Floats  # log₂ size
    fill_weight: Floats
    degree_coefficient: float
    fill_coefficient: float
    size_coefficient: float
    breadth_first: bool  # whether `rank` follows the step that first eliminates a neighbour


class InteractionGraph(NamedTuple):
    """Adjacency lists and scores. Edge e, counted from 1, is the arcs 2e and 2e + 1."""

    scope_start: Ints  # by factor: its range of `scope`
    scope: Ints
    first_arc: Ints  # by variable: the head of a linked list, which arc 0 terminates
    next_arc: Ints  # by arc
    target: Ints  # by arc
    edge_keys: Ints  # a hash set with linear probing; 0 marks an empty slot
    degree: Ints  # by variable, as are the next six
    neighbor_weight: Floats  # the sum of the neighbours' `fill_weight`
    neighbor_log_size: Floats  # the sum of the neighbours' `log_size`
    fill: Floats
    is_eliminated: Bools
    last_clique: Ints  # an id of the latest clique that included the variable
    score: Floats  # with an infinite sentinel at the end
    queue: Ints  # a tournament tree: node i holds the lower-scoring of nodes 2i and 2i + 1
    is_stale: Bools  # by variable: whether `score` is out of date
    stale_stack: Ints  # the variables with `is_stale`


class EliminationLog(NamedTuple):
    """The kernel's output, and the counters from which a paused run resumes."""

    order: Ints  # by step: the eliminated variable
    neighbor_start: Ints  # by step: its range of `neighbors`
    neighbors: Ints  # its length is the edge capacity of the graph
    fill_start: Ints  # by step: the number of edges before its fill edges
    counts: Ints
    total_cells: Floats  # one element: the cell count of all the cliques so far


@Kernel
def triangulate_graph(
    graph: InteractionGraph,
    scoring: Scoring,
    log: EliminationLog,
    max_cells: float,
    max_lookups: int,
) -> int:
    """Add the edges of each scope, then eliminate variables greedily. Return a status code.

    Returns `PAUSED` when `LOOKUP_COUNT` reaches `max_lookups`; a call with a higher limit resumes.
    """
    while log.counts[LOOKUP_COUNT] < max_lookups:
        is_building = log.counts[SCOPE_COUNT] < len(graph.scope_start) - 1
        step, variable = log.counts[STEP_COUNT], -1
        if is_building:
            start = graph.scope_start[log.counts[SCOPE_COUNT]]
            stop = graph.scope_start[log.counts[SCOPE_COUNT] + 1]
            clique = graph.scope[start:stop]
            log.counts[SCOPE_COUNT] += 1
        else:
            log.fill_start[step] = log.counts[EDGE_COUNT]
            variable = select_variable(graph, scoring, log)
            if graph.score[variable] == math.inf:
                return FINISHED
            log.order[step] = variable
            clique = log.neighbors[
                log.neighbor_start[step] : record_neighbors(graph, log, variable)
            ]
            cell_count = scoring.size[variable]
            for neighbor in clique:
                cell_count *= scoring.size[neighbor]
            log.total_cells[0] += cell_count
            if log.total_cells[0] > max_cells:
                return MAX_CELLS_EXCEEDED
        if not connect_clique(graph, scoring, log, clique):
            return CAPACITY_EXCEEDED
        if not is_building:
            remove_variable(graph, scoring, log, variable, clique)
    return PAUSED


def select_variable(graph: InteractionGraph, scoring: Scoring, log: EliminationLog) -> int:
    """Update the stale scores, and return the lowest-scoring variable. Ties go by index."""
    while log.counts[STALE_COUNT]:
        log.counts[STALE_COUNT] -= 1
        variable = graph.stale_stack[log.counts[STALE_COUNT]]
        graph.is_stale[variable] = False
        score = (
            scoring.rank[variable]
            + scoring.degree_coefficient * graph.degree[variable]
            + scoring.fill_coefficient * graph.fill[variable]
        )
        score += scoring.size_coefficient * (
            graph.neighbor_log_size[variable] + scoring.log_size[variable]
        )
        graph.score[variable] = (
            math.inf if graph.is_eliminated[variable] else score * scoring.jitter[variable]
        )
        node = len(graph.queue) // 2 + variable
        graph.queue[node] = variable
        while node > 1:
            node >>= 1
            left, right = graph.queue[2 * node], graph.queue[2 * node + 1]
            winner = left if graph.score[left] <= graph.score[right] else right
            if winner == graph.queue[node] and winner != variable:
                break
            graph.queue[node] = winner
        log.counts[LOOKUP_COUNT] += 4
    return graph.queue[1]


def record_neighbors(graph: InteractionGraph, log: EliminationLog, variable: int) -> int:
    """Append the remaining neighbours of `variable` to `log.neighbors`. Return the end index."""
    step = log.counts[STEP_COUNT]
    stop = log.neighbor_start[step]
    arc = graph.first_arc[variable]
    while arc:
        if not graph.is_eliminated[graph.target[arc]]:
            log.neighbors[stop] = graph.target[arc]
            stop += 1
        arc = graph.next_arc[arc]
    log.neighbor_start[step + 1] = stop
    return stop


def connect_clique(
    graph: InteractionGraph, scoring: Scoring, log: EliminationLog, clique: Ints
) -> bool:
    """Add the missing edges within `clique`. Return False if they exceed the edge capacity.

    Two variables with the same `last_clique` are adjacent, which saves the hash lookup.
    """
    is_complete = True
    for variable in clique:
        is_complete &= graph.last_clique[variable] == graph.last_clique[clique[0]]
    log.counts[LOOKUP_COUNT] += 1 + len(clique)
    if is_complete:
        return True
    for i in range(len(clique)):
        log.counts[LOOKUP_COUNT] += i
        for j in range(i):
            a, b = clique[j], clique[i]
            if graph.last_clique[a] == graph.last_clique[b]:
                continue
            slot = find_edge_slot(graph, a, b)
            if not graph.edge_keys[slot]:
                if log.counts[EDGE_COUNT] == len(log.neighbors):
                    return False
                if scoring.fill_coefficient:
                    update_fill(graph, scoring, log, a, b)
                graph.edge_keys[slot] = encode_edge(a, b)
                log.counts[EDGE_COUNT] += 1
                add_arc(graph, scoring, 2 * log.counts[EDGE_COUNT], a, b)
                add_arc(graph, scoring, 2 * log.counts[EDGE_COUNT] + 1, b, a)
    for variable in clique:
        graph.last_clique[variable] = -log.counts[LOOKUP_COUNT]  # unique to this clique
    return True


def update_fill(
    graph: InteractionGraph, scoring: Scoring, log: EliminationLog, a: int, b: int
) -> None:
    """Update `graph.fill` for the edge (a, b), before it is added.

    Each common neighbour loses one non-adjacent pair, and `a` and `b` gain one for each neighbour
    that they do not share. The traversal also unlinks the arcs to eliminated variables.
    """
    source, other_end = (a, b) if graph.degree[a] <= graph.degree[b] else (b, a)
    common_weight, previous_arc, arc = 0.0, 0, graph.first_arc[source]
    while arc:
        neighbor = graph.target[arc]
        if not graph.is_eliminated[neighbor]:
            previous_arc = arc
            if graph.edge_keys[find_edge_slot(graph, neighbor, other_end)]:
                common_weight += scoring.fill_weight[neighbor]
                graph.fill[neighbor] -= scoring.fill_weight[a] * scoring.fill_weight[b]
                mark_stale(graph, log, neighbor)
        elif previous_arc:
            graph.next_arc[previous_arc] = graph.next_arc[arc]
        else:
            graph.first_arc[source] = graph.next_arc[arc]
        arc = graph.next_arc[arc]
    graph.fill[a] += scoring.fill_weight[b] * (graph.neighbor_weight[a] - common_weight)
    graph.fill[b] += scoring.fill_weight[a] * (graph.neighbor_weight[b] - common_weight)
    log.counts[LOOKUP_COUNT] += graph.degree[source]


def add_arc(graph: InteractionGraph, scoring: Scoring, arc: int, source: int, target: int) -> None:
    graph.target[arc], graph.next_arc[arc] = target, graph.first_arc[source]
    graph.first_arc[source] = arc
    graph.degree[source] += 1
    graph.neighbor_weight[source] += scoring.fill_weight[target]
    graph.neighbor_log_size[source] += scoring.log_size[target]


def remove_variable(
    graph: InteractionGraph, scoring: Scoring, log: EliminationLog, variable: int, neighbors: Ints
) -> None:
    """Remove a simplicial variable, that is, one whose `neighbors` form a clique."""
    step = log.counts[STEP_COUNT]
    for neighbor in neighbors:
        graph.degree[neighbor] -= 1
        graph.neighbor_weight[neighbor] -= scoring.fill_weight[variable]
        graph.neighbor_log_size[neighbor] -= scoring.log_size[variable]
        non_adjacent_weight = graph.neighbor_weight[neighbor] - (
            graph.neighbor_weight[variable] - scoring.fill_weight[neighbor]
        )
        graph.fill[neighbor] -= scoring.fill_weight[variable] * non_adjacent_weight
        if scoring.breadth_first:
            scoring.rank[neighbor] = min(scoring.rank[neighbor], float(step * len(scoring.rank)))
        mark_stale(graph, log, neighbor)
    graph.is_eliminated[variable] = True
    mark_stale(graph, log, variable)
    log.counts[STEP_COUNT] += 1


def mark_stale(graph: InteractionGraph, log: EliminationLog, variable: int) -> None:
    if not graph.is_stale[variable]:
        graph.is_stale[variable] = True
        graph.stale_stack[log.counts[STALE_COUNT]] = variable
        log.counts[STALE_COUNT] += 1


def encode_edge(a: int, b: int) -> int:
    return (max(a, b) << 31) + min(a, b)


def find_edge_slot(graph: InteractionGraph, a: int, b: int) -> int:
    """Return the index in `edge_keys` that holds the edge (a, b), or at which to insert it."""
    # Large odd multipliers scatter the regular numbering of grids and chains.
    hash_value = max(a, b) * 1_540_483_477 + min(a, b) * 625_341_585
    mask, key = len(graph.edge_keys) - 1, encode_edge(a, b)
    slot = (hash_value ^ (hash_value >> 17)) & mask
    while graph.edge_keys[slot] and graph.edge_keys[slot] != key:
        slot = (slot + 1) & mask
    return slot
