"""The message equations of belief propagation, and the loops that update messages.

For a variable x with prior φ and evidence e, and a factor f with table ψ::

    m[x→f](x) ∝ φ(x) e(x) Π_{g ≠ f} m[g→x](x)
    m[f→x](x) ∝ Σ_y ψ(x, y) Π_{y ≠ x} m[y→f](y)          (max in place of Σ for max-product)
    b(x)      ∝ φ(x) e(x) Π_f m[f→x](x)

φ e is the local potential. Each message has a current value and a candidate, the right-hand side
above. Its residual is the L1 distance between them, and sending it sets it to
(1 − damping) candidate + damping current. Residual belief propagation (Elidan, McGraw and Koller,
2006) always sends the message with the largest residual.

A message's index is its directed edge (see `inference.method`): edge e carries message 2e from its
variable to its factor and message 2e + 1 back, so `m ^ 1` is the reverse of `m`. Equal residuals
are ordered by index.

Values are probabilities (the linear domain, which is fast) or their logarithms (the log domain,
which cannot underflow). The equations are written once, over `multiply_values` and `add_values`.
A linear-domain run that approaches underflow sets the flag `UNDERFLOW`, and the caller restarts in
the log domain. Another thread may set `CANCELLED` to end a call, which invalidates the messages.

`send_by_residual` and `send_from_nodes` are also compiled from this source as specialisations for
binary variables, in which offsets are computed, not loaded, and the loops over states unroll.
"""

import math
from typing import NamedTuple

from tonggraph_nb.inference.runtime.arrays import UNDERFLOW_THRESHOLD, Indices
from tonggraph_nb.inference.runtime.jit import CONSTANT_FALSE, Constant, Kernel
from tonggraph_nb.model.records import Bools, Floats

# On a loop, a log-probability can double with each cycle. This bound keeps it finite, and a tree
# with a million factors cannot reach it (each can contribute at most 745).
LOG_FLOOR = -1e9
# The priority of a converged message. The operating system does not allocate pages that stay zero.
NOT_PENDING = 0.0
# The priority of a pending message whose residual rounds to 0.
MIN_PRIORITY = math.ulp(0.0)
# The children of a queue node fill one cache line. With the root at index QUEUE_ROOT, each group of
# siblings starts at a multiple of QUEUE_ARITY.
QUEUE_ARITY = 8
QUEUE_ROOT = QUEUE_ARITY - 1
# Indices into `MessageState.flags`. CHECK_BELIEF_CHANGE enables `compute_belief_change`.
UNDERFLOW, CHECK_BELIEF_CHANGE, CANCELLED = 0, 1, 2


class FactorGraphArrays(NamedTuple):
    """A factor graph and the settings of a run, read-only. Each `*_start` array has CSR offsets."""

    scope_start: Indices  # by factor: its range of edges
    edge_factor: Indices
    edge_variable: Indices
    incident_start: Indices  # by variable: its range of `incident_edges`
    incident_edges: Indices  # grouped by variable
    state_start: Indices  # by variable: its range of `local_potentials` and `is_possible`
    local_potentials: Floats  # prior × evidence
    is_possible: Bools  # false for the states that arc consistency excludes
    table_start: Indices  # by factor: its range of `tables`
    tables: Floats  # row-major, with axes in scope order
    message_start: Indices  # by message: its range of `current` and `candidate`
    damping: float
    tolerance: float
    log_domain: bool | Constant
    maximize: bool | Constant
    is_forest: bool  # once the variables with one possible state are removed
    is_pairwise: bool  # whether every factor has two variables
    is_binary: Constant = CONSTANT_FALSE  # whether every variable is known to have two states


class MessageState(NamedTuple):
    """The mutable state of a run."""

    current: Floats
    candidate: Floats
    queue: Floats  # a tournament tree: each node holds the largest priority among its children
    leaf_start: int  # the index in `queue` of the priority of message 0
    scratch: Floats  # outer products of messages
    flags: Bools


class UpdateBuffer(NamedTuple):
    """By update: the message that is sent, and its residual before the update."""

    message: Indices
    residual: Floats


class ChangeBuffers(NamedTuple):
    """The changes that consecutive updates make, concatenated."""

    values: Floats  # the entries of the sent message
    messages: Indices  # the sent message, and the other messages out of its target
    residuals: Floats  # the new residuals of `messages`
    beliefs: Floats  # the belief of the sent message's variable


class WeightRange(NamedTuple):
    """The range of an array that weights some variables' joint states. Size 1 implies weight 1."""

    start: int
    size: int


# Layout. Where it is regular, computing an offset saves a memory access.


def get_state_range(graph: FactorGraphArrays, variable: int) -> tuple[int, int]:
    """The offset of a variable's first state, and its cardinality."""
    if graph.is_binary:
        return 2 * variable, 2
    start = graph.state_start[variable]
    return start, graph.state_start[variable + 1] - start


def get_message_start(graph: FactorGraphArrays, message: int) -> int:
    return 2 * message if graph.is_binary else graph.message_start[message]


def get_message_size(graph: FactorGraphArrays, message: int) -> int:
    return 2 if graph.is_binary else graph.message_start[message + 1] - graph.message_start[message]


def get_factor_layout(graph: FactorGraphArrays, edge: int) -> tuple[int, int, int]:
    """For the factor of `edge`: the start and end of its edges, and the start of its table."""
    if graph.is_binary and graph.is_pairwise:
        return edge & -2, (edge & -2) + 2, 2 * (edge & -2)
    factor = graph.edge_factor[edge]
    return graph.scope_start[factor], graph.scope_start[factor + 1], graph.table_start[factor]


# Arithmetic in the run's domain, linear or log


def get_one(graph: FactorGraphArrays) -> float:
    return 0.0 if graph.log_domain else 1.0


def get_zero(graph: FactorGraphArrays) -> float:
    return -math.inf if graph.log_domain else 0.0


def multiply_values(graph: FactorGraphArrays, a: float, b: float) -> float:
    return a + b if graph.log_domain else a * b


def divide_values(graph: FactorGraphArrays, a: float, b: float) -> float:
    return a - b if graph.log_domain else a / b


def add_values(graph: FactorGraphArrays, a: float, b: float) -> float:
    if not graph.log_domain:
        return a + b
    low, high = min(a, b), max(a, b)
    return high if low == -math.inf else high + math.log1p(math.exp(low - high))


def to_probability(graph: FactorGraphArrays, value: float) -> float:
    return math.exp(value) if graph.log_domain else value


def select_max(a: float, b: float) -> float:
    """`max` in one instruction, which is valid because no value is NaN."""
    return a if a > b else b


def normalize_vector(
    graph: FactorGraphArrays, state: MessageState, values: Floats, start: int, variable: int
) -> None:
    """Scale `values[start:]`, over the states of `variable`, to sum to 1, or flag underflow."""
    first_state, cardinality = get_state_range(graph, variable)
    total = minimum = values[start]
    for x in range(1, cardinality):
        total = add_values(graph, total, values[start + x])
        minimum = minimum if minimum < values[start + x] else values[start + x]
    if not graph.log_domain and minimum < UNDERFLOW_THRESHOLD:
        for x in range(cardinality):
            if values[start + x] < UNDERFLOW_THRESHOLD and graph.is_possible[first_state + x]:
                state.flags[UNDERFLOW] = True
                return
    for x in range(cardinality):
        value = divide_values(graph, values[start + x], total)
        values[start + x] = (
            LOG_FLOOR if graph.log_domain and -math.inf < value < LOG_FLOOR else value
        )


# The message equations


def compute_variable_candidates(
    graph: FactorGraphArrays, state: MessageState, variable: int
) -> None:
    """Compute every m[x→f] of `variable`, in time proportional to its degree.

    Each omits one incoming message, so it is a prefix product (built by the forward loop) times a
    suffix product (built by the backward loop).
    """
    begin, end = graph.incident_start[variable], graph.incident_start[variable + 1]
    first_state, cardinality = get_state_range(graph, variable)
    for x in range(cardinality):
        prefix = graph.local_potentials[first_state + x]
        for index in range(begin, end):
            outgoing = 2 * graph.incident_edges[index]
            state.candidate[get_message_start(graph, outgoing) + x] = prefix
            incoming_value = state.current[get_message_start(graph, outgoing + 1) + x]
            prefix = multiply_values(graph, prefix, incoming_value)
        suffix = get_one(graph)
        for index in range(end - 1, begin - 1, -1):
            outgoing = 2 * graph.incident_edges[index]
            entry = get_message_start(graph, outgoing) + x
            state.candidate[entry] = multiply_values(graph, state.candidate[entry], suffix)
            incoming_value = state.current[get_message_start(graph, outgoing + 1) + x]
            suffix = multiply_values(graph, suffix, incoming_value)
    for index in range(begin, end):
        start = get_message_start(graph, 2 * graph.incident_edges[index])
        normalize_vector(graph, state, state.candidate, start, variable)


def compute_factor_candidate(graph: FactorGraphArrays, state: MessageState, edge: int) -> None:
    """Compute m[f→x] along `edge`, in time proportional to the size of the table.

    The table is read as ψ[i, x, j], where i runs over the joint states of the variables before x
    in the scope, and j over those after it. Both are weighted by the outer product of their
    messages, which for a pairwise factor is the other variable's message.
    """
    begin, end, table_start = get_factor_layout(graph, edge)
    if end - begin == 2 and edge == begin:
        after = WeightRange(
            get_message_start(graph, 2 * edge + 2), get_message_size(graph, 2 * edge + 2)
        )
        marginalize_table(graph, state, edge, table_start, state.current, WeightRange(0, 1), after)
    elif end - begin == 2:
        before = WeightRange(
            get_message_start(graph, 2 * edge - 2), get_message_size(graph, 2 * edge - 2)
        )
        marginalize_table(graph, state, edge, table_start, state.current, before, WeightRange(0, 1))
    elif state.flags[CANCELLED]:
        return
    else:
        before = compute_outer_product(graph, state, begin, edge, 0)
        after = compute_outer_product(graph, state, edge + 1, end, before.size)
        marginalize_table(graph, state, edge, table_start, state.scratch, before, after)
    start = get_message_start(graph, 2 * edge + 1)
    normalize_vector(graph, state, state.candidate, start, graph.edge_variable[edge])


def marginalize_table(
    graph: FactorGraphArrays,
    state: MessageState,
    edge: int,
    table_start: int,
    weights: Floats,
    before: WeightRange,
    after: WeightRange,
) -> None:
    """Set the candidate m[f→x] to Σ_{i, j} ψ[i, x, j] before[i] after[j], unnormalised."""
    start = get_message_start(graph, 2 * edge + 1)
    cardinality = get_message_size(graph, 2 * edge + 1)
    for i in range(before.size):
        left = weights[before.start + i] if before.size > 1 else get_one(graph)
        for x in range(cardinality):
            row = table_start + (i * cardinality + x) * after.size
            total = state.candidate[start + x] if i else get_zero(graph)
            for j in range(after.size):
                right = weights[after.start + j] if after.size > 1 else get_one(graph)
                cell = graph.tables[row + j]
                term = multiply_values(graph, cell, multiply_values(graph, left, right))
                total = (
                    select_max(total, term) if graph.maximize else add_values(graph, total, term)
                )
            state.candidate[start + x] = total


def compute_outer_product(
    graph: FactorGraphArrays, state: MessageState, begin: int, end: int, offset: int
) -> WeightRange:
    """Write the outer product of m[y→f], for edges `begin` to `end`, to `scratch[offset:]`."""
    state.scratch[offset] = get_one(graph)
    size = 1
    for edge in range(begin, end):
        start, cardinality = get_message_start(graph, 2 * edge), get_message_size(graph, 2 * edge)
        for i in range(size - 1, -1, -1):
            weight = state.scratch[offset + i]
            for y in range(cardinality):
                product = multiply_values(graph, weight, state.current[start + y])
                state.scratch[offset + i * cardinality + y] = product
        size *= cardinality
    return WeightRange(offset, size)


def compute_belief(
    graph: FactorGraphArrays, state: MessageState, variable: int, output: Floats, start: int
) -> None:
    """Write b(x) to `output[start:]`, as probabilities."""
    first_state, cardinality = get_state_range(graph, variable)
    for x in range(cardinality):
        product = graph.local_potentials[first_state + x]
        for index in range(graph.incident_start[variable], graph.incident_start[variable + 1]):
            incoming_start = get_message_start(graph, 2 * graph.incident_edges[index] + 1)
            product = multiply_values(graph, product, state.current[incoming_start + x])
        output[start + x] = product
    normalize_vector(graph, state, output, start, variable)
    for x in range(cardinality):
        output[start + x] = to_probability(graph, output[start + x])


def compute_residual(graph: FactorGraphArrays, state: MessageState, message: int) -> float:
    """The L1 distance between the candidate and the current value of `message`."""
    distance, start = 0.0, get_message_start(graph, message)
    for x in range(get_message_size(graph, message)):
        new, old = state.candidate[start + x], state.current[start + x]
        distance += abs(to_probability(graph, new) - to_probability(graph, old))
    return distance


def send_message(graph: FactorGraphArrays, state: MessageState, message: int) -> None:
    """Set `message` to its damped candidate. A mixture of normalised vectors is normalised."""
    start = get_message_start(graph, message)
    for x in range(get_message_size(graph, message)):
        new, old = state.candidate[start + x], state.current[start + x]
        if graph.damping > 0 and new != old:
            new_weight, old_weight = 1 - graph.damping, graph.damping
            if graph.log_domain:
                new_weight, old_weight = math.log(new_weight), math.log(old_weight)
            new_term = multiply_values(graph, new_weight, new)
            mixture = add_values(graph, new_term, multiply_values(graph, old_weight, old))
            # Otherwise rounding would leave the value one ulp from its candidate indefinitely.
            new = mixture if min(old, new) < mixture < max(old, new) else new
        state.current[start + x] = new


def compute_belief_change(graph: FactorGraphArrays, state: MessageState, message: int) -> float:
    """The effect of sending `message` on the belief, which a small residual does not bound.

    1e-7 and 1e-14 are close in L1, but not once multiplied by strong evidence. So this is the L1
    change in the edge's belief: the message times the reverse candidate, normalised.

    Two such changes can be negligible separately and large jointly. On a forest, where the result
    must be exact and convergence is guaranteed, the relative change of each entry counts too.
    """
    start, reverse_start = get_message_start(graph, message), get_message_start(graph, message ^ 1)
    cardinality = get_message_size(graph, message)
    old_total = new_total = get_zero(graph)
    for x in range(cardinality):
        old, new = state.current[start + x], state.candidate[start + x]
        reverse = state.candidate[reverse_start + x]
        old_total = add_values(graph, old_total, multiply_values(graph, old, reverse))
        new_total = add_values(graph, new_total, multiply_values(graph, new, reverse))
    if not graph.log_domain and min(old_total, new_total) < UNDERFLOW_THRESHOLD:
        state.flags[UNDERFLOW] = True
        return 0.0
    first_state, _ = get_state_range(graph, graph.edge_variable[message >> 1])
    distance = relative_change = 0.0
    for x in range(cardinality):
        old, new = state.current[start + x], state.candidate[start + x]
        reverse = state.candidate[reverse_start + x]
        old_belief = divide_values(graph, multiply_values(graph, old, reverse), old_total)
        new_belief = divide_values(graph, multiply_values(graph, new, reverse), new_total)
        distance += abs(to_probability(graph, new_belief) - to_probability(graph, old_belief))
        if graph.is_forest and graph.is_possible[first_state + x] and new != old:
            ratio = divide_values(graph, min(old, new), max(old, new))
            relative_change = max(relative_change, 1 - to_probability(graph, ratio))
    return max(distance, relative_change)


# The priority queue


def update_priority(graph: FactorGraphArrays, state: MessageState, message: int) -> None:
    """Recompute the priority of `message`, and update its ancestors in the tournament tree."""
    priority = compute_residual(graph, state, message)
    if priority <= graph.tolerance:
        is_pending = (
            state.flags[CHECK_BELIEF_CHANGE]
            and compute_belief_change(graph, state, message) > graph.tolerance
        )
        priority = select_max(priority, MIN_PRIORITY) if is_pending else NOT_PENDING
    node = state.leaf_start + message
    while state.queue[node] != priority:
        old_priority, state.queue[node] = state.queue[node], priority
        if node == QUEUE_ROOT:
            break
        first_sibling, node = node & -QUEUE_ARITY, node // QUEUE_ARITY + QUEUE_ROOT - 1
        if priority < state.queue[node]:
            if old_priority < state.queue[node]:
                break
            priority = select_max(
                find_max_of_four(state, first_sibling), find_max_of_four(state, first_sibling + 4)
            )


def find_max_of_four(state: MessageState, start: int) -> float:
    queue = state.queue
    return select_max(
        select_max(queue[start], queue[start + 1]), select_max(queue[start + 2], queue[start + 3])
    )


def find_next_message(state: MessageState) -> int:
    """The message with the highest priority; among equals, the one with the lowest index."""
    node, max_priority = QUEUE_ROOT, state.queue[QUEUE_ROOT]
    while node < state.leaf_start:
        first_child = (node - QUEUE_ROOT + 1) * QUEUE_ARITY
        for child in range(QUEUE_ARITY - 1, -1, -1):
            node = first_child + child if state.queue[first_child + child] == max_priority else node
    return node - state.leaf_start


def update_dependents(graph: FactorGraphArrays, state: MessageState, message: int) -> None:
    """After `message` is sent, recompute and requeue the other messages out of its target."""
    edge, to_variable = message >> 1, message & 1
    if to_variable:
        variable = graph.edge_variable[edge]
        compute_variable_candidates(graph, state, variable)
        begin, end = graph.incident_start[variable], graph.incident_start[variable + 1]
    else:
        begin, end, _ = get_factor_layout(graph, edge)
    for index in range(begin, end):
        other_edge = graph.incident_edges[index] if to_variable else index
        if other_edge == edge:
            changed_message, direction_count = message, 1
        else:
            if not to_variable:
                compute_factor_candidate(graph, state, other_edge)
            changed_message = 2 * other_edge + 1 - to_variable
            # The belief change of the reverse message depends on this candidate too.
            direction_count = 2 if state.flags[CHECK_BELIEF_CHANGE] else 1
        for reverse_bit in range(direction_count):
            update_priority(graph, state, changed_message ^ reverse_bit)


# Entry points


@Kernel
def send_by_residual(
    graph: FactorGraphArrays, state: MessageState, updates: UpdateBuffer, manual_mode: bool
) -> int:
    """Send messages by priority until `updates` is full or none is pending; return their number.

    In `manual_mode`, send the messages that `updates` already lists instead.
    """
    for step in range(len(updates.message)):
        if state.flags[UNDERFLOW] or state.flags[CANCELLED]:
            return step
        if state.queue[QUEUE_ROOT] == NOT_PENDING and not manual_mode:
            return step
        message = updates.message[step] if manual_mode else find_next_message(state)
        residual = compute_residual(graph, state, message)
        updates.message[step], updates.residual[step] = message, residual
        send_message(graph, state, message)
        update_dependents(graph, state, message)
    return len(updates.message)


@Kernel
def send_in_order(graph: FactorGraphArrays, state: MessageState, updates: UpdateBuffer) -> None:
    """Compute and send the messages that `updates` lists, without using the queue."""
    cached_variable = -1  # a variable whose candidates are all up to date
    for step in range(len(updates.message)):
        message = updates.message[step]
        if message & 1:
            compute_factor_candidate(graph, state, message >> 1)
            cached_variable = -1
        elif cached_variable != graph.edge_variable[message >> 1]:
            cached_variable = graph.edge_variable[message >> 1]
            compute_variable_candidates(graph, state, cached_variable)
        if state.flags[UNDERFLOW] or state.flags[CANCELLED]:
            return
        updates.residual[step] = compute_residual(graph, state, message)
        send_message(graph, state, message)


@Kernel
def send_from_nodes(
    graph: FactorGraphArrays,
    state: MessageState,
    from_factors: bool,
    begin: int,
    end: int,
    residuals: Floats,
    should_send: bool,
) -> None:
    """Compute and send every message out of the variables, or factors, `begin` to `end`.

    It fills `residuals`. Without `should_send`, only the candidates change. No node reads what
    another of its kind writes, so disjoint ranges can run concurrently.
    """
    edge_start = graph.scope_start if from_factors else graph.incident_start
    offset = edge_start[begin]
    if from_factors:
        for edge in range(offset, edge_start[end]):
            compute_factor_candidate(graph, state, edge)
            residuals[edge - offset] = compute_residual(graph, state, 2 * edge + 1)
            if should_send:
                send_message(graph, state, 2 * edge + 1)
        return
    for variable in range(begin, end):
        compute_variable_candidates(graph, state, variable)
        for index in range(edge_start[variable], edge_start[variable + 1]):
            message = 2 * graph.incident_edges[index]
            residuals[index - offset] = compute_residual(graph, state, message)
            if should_send:
                send_message(graph, state, message)


@Kernel
def update_priorities(graph: FactorGraphArrays, state: MessageState, begin: int, end: int) -> None:
    """Requeue messages `begin` to `end`, whose candidates must be up to date."""
    for message in range(begin, end):
        update_priority(graph, state, message)


@Kernel
def compute_residuals(graph: FactorGraphArrays, state: MessageState, output: Floats) -> float:
    """Write the first `len(output)` residuals to `output`, and return the largest of all."""
    max_residual = 0.0
    for message in range(len(graph.message_start) - 1):
        residual = compute_residual(graph, state, message)
        max_residual = select_max(max_residual, residual)
        if message < len(output):
            output[message] = residual
    return max_residual


@Kernel
def compute_beliefs(graph: FactorGraphArrays, state: MessageState, output: Floats) -> None:
    """Write every variable's belief to `output`, indexed by `state_start`."""
    for variable in range(len(graph.state_start) - 1):
        compute_belief(graph, state, variable, output, graph.state_start[variable])


@Kernel
def record_changes(
    graph: FactorGraphArrays, state: MessageState, messages: Indices, changes: ChangeBuffers
) -> None:
    """Send `messages` in order, and record in `changes` what each update changes."""
    value_count = residual_count = 0
    for step in range(len(messages)):
        if state.flags[CANCELLED]:
            return
        message = messages[step]
        edge, to_variable = message >> 1, message & 1
        send_message(graph, state, message)
        update_dependents(graph, state, message)
        variable, factor = graph.edge_variable[edge], graph.edge_factor[edge]
        compute_belief(graph, state, variable, changes.beliefs, value_count)
        for entry in range(graph.message_start[message], graph.message_start[message + 1]):
            changes.values[value_count] = to_probability(graph, state.current[entry])
            value_count += 1
        edge_start, target = (
            (graph.incident_start, variable) if to_variable else (graph.scope_start, factor)
        )
        for index in range(edge_start[target], edge_start[target + 1]):
            other_edge = graph.incident_edges[index] if to_variable else index
            changed_message = message if other_edge == edge else 2 * other_edge + 1 - to_variable
            changes.messages[residual_count] = changed_message
            changes.residuals[residual_count] = compute_residual(graph, state, changed_message)
            residual_count += 1
