"""The zeros of the tables as constraints: arc consistency, and a search that maintains it.

A state is supported while each of its factors has a nonzero cell that agrees with it and uses
only possible states. `remove_unsupported` removes the others (generalised arc consistency).

`search_assignment` clamps one variable at a time and restores arc consistency. On a conflict it
undoes the last clamp and removes that state instead (the MAC algorithm of Sabin and Freuder,
1994). It chooses the state x that maximises::

    ln φ(x) e(x) + Σ_f (max ln b_f(x, y) − ln m[x→f](x))          over the possible states y

which on a tree, in breadth-first order, is the max-marginal given the earlier clamps.
"""

import math
from typing import NamedTuple

import numpy as np

from tonggraph_nb.inference.runtime.arrays import Indices
from tonggraph_nb.inference.runtime.jit import Kernel
from tonggraph_nb.inference.runtime.memory import require_allocation
from tonggraph_nb.model.ragged import compute_offsets
from tonggraph_nb.model.records import Bools, Floats, Ints
from tonggraph_nb.model.snapshot import Snapshot

# Entries of `Constraints.counters`.
STACK_SIZE, TRAIL_SIZE, VISIT_COUNT = 0, 1, 2
# Results of `search_assignment`.
SOLVED, INFEASIBLE, LIMIT_REACHED = 0, 1, 2
NO_CONFLICT = -1


class Constraints(NamedTuple):
    """A factor graph, and the states that are still possible."""

    scope_start: Ints
    edge_variable: Ints
    edge_factor: Ints
    state_start: Ints
    table_start: Ints
    incident_start: Ints  # by variable: the start of its edges in `incident`
    incident: Ints  # edges, grouped by variable
    weights: Floats  # by cell
    zero: float  # the weight of an impossible cell: 0, or −inf for logarithms
    has_zero: Bools  # by factor
    possible: Bools  # by state
    max_marginals: Floats  # by state: the output of `compute_max_marginals`
    cursor: Ints  # by position in a scope: the state in the current cell
    stack: Ints  # the factors to revise
    is_stacked: Bools  # by factor
    trail_state: Ints  # the removed states, in order
    trail_variable: Ints  # the variable of each
    counters: Ints
    cancel_flag: Bools


class Search(NamedTuple):
    """The heuristics and the state of a backtracking search."""

    log_local: Floats  # by state: ln(prior × evidence)
    log_messages: Floats
    slot: Indices  # by directed edge: the start of its message in `log_messages`
    scores: Floats  # by state: scratch
    order: Ints  # the variables in breadth-first order
    rank: Ints  # by variable: its index in `order`
    conflict_weights: Floats  # by variable
    priorities: Floats  # a binary tournament tree, whose leaves are indexed by rank
    decision_trail_size: Ints  # by depth: the trail's size before the clamp
    decision_variable: Ints
    decision_state: Ints


class Strategy(NamedTuple):
    """The settings of one attempt."""

    uses_conflicts: bool  # order by conflict weight ÷ state count; otherwise breadth first
    max_conflicts: int
    max_visits: int


def build_constraints(
    model: Snapshot, weights: Floats, zero: float, possible: Bools
) -> Constraints:
    """Build constraints that update `possible` in place. Each factor with a zero is stacked."""
    state_count, edge_count = len(possible), len(model.edge_variable)
    require_allocation(
        32 * (state_count + edge_count) + 42 * model.factor_count + 16 * model.variable_count,
        "Arc consistency",
    )
    has_zero = np.minimum.reduceat(weights, model.table_start[:-1]) == zero
    stacked = np.flatnonzero(has_zero)
    weights = weights.view()
    weights.flags.writeable = False  # numba compiles once for each combination of flags
    return Constraints(
        scope_start=model.scope_start.copy(),
        edge_variable=model.edge_variable.copy(),
        edge_factor=model.edge_factor,
        state_start=model.state_start.copy(),
        table_start=model.table_start.copy(),
        incident_start=compute_offsets(
            np.bincount(model.edge_variable, minlength=model.variable_count)
        ),
        incident=model.edge_variable.argsort(kind="stable"),
        weights=weights,
        zero=zero,
        has_zero=has_zero,
        possible=possible,
        max_marginals=np.empty(state_count),
        cursor=np.empty(np.diff(model.scope_start).max(initial=0), np.int64),
        stack=stacked,
        is_stacked=has_zero.copy(),
        trail_state=np.empty(state_count, np.int64),
        trail_variable=np.empty(state_count, np.int64),
        counters=np.array([len(stacked), 0, 0], np.int64),
        cancel_flag=np.zeros(1, bool),
    )


def count_visits(model: Snapshot) -> int:
    """Count the array reads of one pass over all cells: one for each variable of each cell."""
    return int(np.diff(model.table_start) @ np.diff(model.scope_start)) + len(model.priors)


# Arc consistency


def find_possible_state(graph: Constraints, state: int, end: int) -> int:
    """The first possible state in `range(state, end)`, or `end`."""
    while state < end and not graph.possible[state]:
        state += 1
    return state


def compute_max_marginals(graph: Constraints, factor: int) -> None:
    """For each state in the scope, the largest weight of a cell of possible states that has it."""
    first_edge = graph.scope_start[factor]
    arity = graph.scope_start[factor + 1] - first_edge
    cell, has_cell = 0, True
    for position in range(arity):
        variable = graph.edge_variable[first_edge + position]
        start, end = graph.state_start[variable], graph.state_start[variable + 1]
        for state in range(start, end):
            graph.max_marginals[state] = graph.zero
        graph.cursor[position] = find_possible_state(graph, start, end)
        has_cell = has_cell and graph.cursor[position] < end
        cell = cell * (end - start) + graph.cursor[position] - start
    while has_cell and not graph.cancel_flag[0]:
        graph.counters[VISIT_COUNT] += arity
        weight = graph.weights[graph.table_start[factor] + cell]
        if weight > graph.zero:
            for position in range(arity):
                if weight > graph.max_marginals[graph.cursor[position]]:
                    graph.max_marginals[graph.cursor[position]] = weight
        # Increment the cursor as a mixed-radix number whose digits are the possible states.
        position, stride, has_cell = arity, 1, False
        while position and not has_cell:
            position -= 1
            variable = graph.edge_variable[first_edge + position]
            start, end = graph.state_start[variable], graph.state_start[variable + 1]
            state = find_possible_state(graph, graph.cursor[position] + 1, end)
            has_cell = state < end
            if not has_cell:
                state = find_possible_state(graph, start, end)
            cell += (state - graph.cursor[position]) * stride
            graph.cursor[position] = state
            stride *= end - start


def remove_state(graph: Constraints, variable: int, state: int) -> None:
    index = graph.counters[TRAIL_SIZE]
    graph.trail_variable[index], graph.trail_state[index] = variable, state
    graph.counters[TRAIL_SIZE] += 1
    graph.possible[state] = False


def push_factors(graph: Constraints, variable: int) -> None:
    """Schedule the revision of each factor of `variable` that has a zero."""
    for index in range(graph.incident_start[variable], graph.incident_start[variable + 1]):
        factor = graph.edge_factor[graph.incident[index]]
        if graph.has_zero[factor] and not graph.is_stacked[factor]:
            graph.is_stacked[factor] = True
            graph.stack[graph.counters[STACK_SIZE]] = factor
            graph.counters[STACK_SIZE] += 1


def revise_factors(graph: Constraints) -> int:
    """Empty the stack. Return the factor that left a variable with no state, or NO_CONFLICT."""
    conflict = NO_CONFLICT
    while graph.counters[STACK_SIZE]:
        graph.counters[STACK_SIZE] -= 1
        factor = graph.stack[graph.counters[STACK_SIZE]]
        if conflict == NO_CONFLICT:
            compute_max_marginals(graph, factor)
            for edge in range(graph.scope_start[factor], graph.scope_start[factor + 1]):
                variable, trail_size = graph.edge_variable[edge], graph.counters[TRAIL_SIZE]
                has_state = False
                for state in range(graph.state_start[variable], graph.state_start[variable + 1]):
                    if graph.max_marginals[state] > graph.zero:
                        has_state = True
                    elif graph.possible[state]:
                        remove_state(graph, variable, state)
                if not has_state:
                    conflict = factor
                    break
                if graph.counters[TRAIL_SIZE] > trail_size:
                    push_factors(graph, variable)
        graph.is_stacked[factor] = False
    return conflict


@Kernel
def remove_unsupported(graph: Constraints) -> None:
    """Remove unsupported states until there is none, or a variable has no state."""
    revise_factors(graph)


# Search


def update_priority(graph: Constraints, search: Search, strategy: Strategy, variable: int) -> None:
    """Recompute a variable's priority, which is 0 unless it has several possible states."""
    state_count = 0
    for state in range(graph.state_start[variable], graph.state_start[variable + 1]):
        state_count += 1 if graph.possible[state] else 0
    priority = 0.0
    if state_count > 1:
        priority = search.conflict_weights[variable] / state_count if strategy.uses_conflicts else 1
    node = len(search.priorities) // 2 + search.rank[variable]
    while node and search.priorities[node] != priority:
        search.priorities[node] = priority
        priority = max(priority, search.priorities[node ^ 1])
        node //= 2


def select_variable(search: Search) -> int:
    """The variable of highest priority; among ties, that of lowest rank."""
    node, leaf_start = 1, len(search.priorities) // 2
    while node < leaf_start:
        node = 2 * node if search.priorities[2 * node] == search.priorities[1] else 2 * node + 1
    return int(search.order[node - leaf_start])


def select_state(graph: Constraints, search: Search, variable: int) -> int:
    """The possible state with the highest score; among ties, the first."""
    start, end = graph.state_start[variable], graph.state_start[variable + 1]
    for state in range(start, end):
        search.scores[state] = search.log_local[state]
    for index in range(graph.incident_start[variable], graph.incident_start[variable + 1]):
        edge = graph.incident[index]
        compute_max_marginals(graph, graph.edge_factor[edge])
        for state in range(start, end):
            log_message = search.log_messages[search.slot[2 * edge] + state - start]
            search.scores[state] += graph.max_marginals[state] - log_message
    best_state, best_score = find_possible_state(graph, start, end), -math.inf
    for state in range(start, end):
        if graph.possible[state] and search.scores[state] > best_score:
            best_state, best_score = state, search.scores[state]
    return best_state


@Kernel
def search_assignment(graph: Constraints, search: Search, strategy: Strategy) -> int:
    """Reduce arc-consistent domains to one state for each variable. Return the status."""
    for variable in range(len(search.order)):
        update_priority(graph, search, strategy, variable)
    depth = conflict_count = 0
    conflict = NO_CONFLICT
    while not graph.cancel_flag[0]:
        trail_size = graph.counters[TRAIL_SIZE]
        if conflict == NO_CONFLICT:
            if search.priorities[1] == 0:
                return SOLVED
            variable = select_variable(search)
            start, end = graph.state_start[variable], graph.state_start[variable + 1]
            selected = select_state(graph, search, variable)
            search.decision_trail_size[depth] = trail_size
            search.decision_variable[depth], search.decision_state[depth] = variable, selected
            depth += 1
            for state in range(start, end):
                if graph.possible[state] and state != selected:
                    remove_state(graph, variable, state)
        else:
            if not depth:
                return INFEASIBLE
            conflict_count += 1
            if (
                conflict_count > strategy.max_conflicts
                or graph.counters[VISIT_COUNT] > strategy.max_visits
            ):
                break
            for edge in range(graph.scope_start[conflict], graph.scope_start[conflict + 1]):
                search.conflict_weights[graph.edge_variable[edge]] += 1
            depth -= 1
            for index in range(search.decision_trail_size[depth], trail_size):
                graph.possible[graph.trail_state[index]] = True
                update_priority(graph, search, strategy, graph.trail_variable[index])
            trail_size = graph.counters[TRAIL_SIZE] = search.decision_trail_size[depth]
            variable = search.decision_variable[depth]
            remove_state(graph, variable, search.decision_state[depth])
        push_factors(graph, variable)
        conflict = revise_factors(graph)
        for index in range(trail_size, graph.counters[TRAIL_SIZE]):
            update_priority(graph, search, strategy, graph.trail_variable[index])
    return LIMIT_REACHED
