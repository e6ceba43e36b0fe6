"""The collect and distribute passes of the junction tree algorithm, as a numba kernel.

Clique c eliminates one variable x, and its separator (sepset) S holds its other variables. With
ψ the product of the tables assigned to c and of the upward messages of its children::

    collect, leaves first:    up[c](S)     = Σ_x ψ(x, S)           (max_x for max-product)
    distribute, roots first:  belief(x, S) = ψ(x, S) down[c](S)
                              down[d](T)   = Σ belief / up[d](T)   for a child d, with 0 / 0 = 0

The distribute pass is sum-product-divide (Koller and Friedman, section 10.3).

A clique's product is never stored. It is computed one block at a time, where a block is all the
assignments of the clique's last few axes, and each block is summed at once into every output. A
cell leaves its block as soon as one operand is zero there.

Tables and messages are both stored in slots. Slot s has a scope, and its entries start at
`values[slot_start[s]]`. The clique belief, marginalised onto that scope, starts `belief_offset`
entries later. For a message it becomes `down`; for a table it is the unnormalised posterior of
the table's scope.

Entries are in the linear domain, with the maximum of each slot scaled to 1, or in the log domain.
A linear run that comes near underflow stops, and the caller repeats it in the log domain.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tonggraph_nb.inference.runtime.arrays import UNDERFLOW_THRESHOLD
from tonggraph_nb.inference.runtime.jit import Kernel
from tonggraph_nb.model.records import Bools, Floats, Ints

# The status codes of `calibrate_tree`.
FINISHED, PAUSED, UNDERFLOW, IMPOSSIBLE = range(4)
# Indices into `Workspace.cursor`. With C cliques, visit c < C collects at clique c, and visit
# 2C - 1 - c distributes from it.
VISIT, BLOCK, CELL_COUNT = range(3)
# Cells in a block: enough to amortise its setup, and few enough for the L1 cache.
BLOCK_CELLS = 400
# How an operand is accessed within a block: one entry for all cells; consecutive entries; through
# `Workspace.entry_indices`; and the same after a zero entry has been read.
CONSTANT, CONTIGUOUS, INDEXED, SPARSE = range(4)
# The `read_start` of an operand that is not read, or the `write_start` of one that is not written.
NO_INDEX = -1
# From `multiply_operands`: an operand has become `SPARSE`, so the block must be recomputed.
RETRY = -1


class CliqueTree(NamedTuple):
    """One clique for each variable, children before parents.

    The last slots are the cliques' upward messages, in clique order.
    """

    variable: Ints  # by clique: the variable that it eliminates
    parent: Ints  # by clique; the clique count for a root
    bucket_start: Ints  # by clique: its range of `bucket_slots`
    bucket_slots: Ints  # the tables assigned to a clique, and its children's messages
    scope_start: Ints  # by slot: its range of `scope`
    scope: Ints


class CalibrationState(NamedTuple):
    """The inputs and outputs of one run."""

    cardinalities: Ints  # by variable: the length of its axis in a table
    sizes: Ints  # by variable: the length of its axis in a message; 1 if observed or pruned
    assignment: Ints  # by variable: its observed state, else 0; after max-product, the MAP state
    input_mask: Bools  # by slot: whether it is multiplied into its clique
    output_mask: Bools  # by slot: whether the clique belief is marginalised onto it
    slot_start: Ints  # by slot: its range of `values`
    values: Floats
    belief_offset: int
    log_scale: Floats  # by clique: ln of the divisor of its upward message
    backpointers: NDArray[
        np.int32
    ]  # by message cell, in max-product: the argmax of the eliminated variable
    log_domain: bool
    maximize: bool


class Workspace(NamedTuple):
    """The layout of the current clique. Its operands are the slots that it reads or writes."""

    cursor: Ints  # where a paused run resumes
    variable_axis: Ints  # by variable
    shape: Ints  # by axis
    outer_state: Ints  # by axis outside the block: its state in the current block
    slot: Ints  # by operand
    read_start: Ints  # by operand: its start in `CalibrationState.values`, or `NO_INDEX`
    write_start: Ints  # likewise
    block_offset: Ints  # by operand: the index of its entry for the block's first cell
    access: NDArray[np.int8]  # by operand: `CONSTANT`, `CONTIGUOUS`, `INDEXED` or `SPARSE`
    strides: Ints  # by operand and axis
    entry_indices: NDArray[
        np.uint32
    ]  # by operand and block cell: the entry's index, from `block_offset`
    nonzero_cells: NDArray[np.uint32]  # the cells of the current block whose product is not zero
    product: Floats  # the product in each of `nonzero_cells`


@Kernel
def measure_tree(tree: CliqueTree, sizes: Ints, message_cells: Floats, output_mask: Bools) -> float:
    """Return the total cell count of the cliques, given the axis lengths `sizes`.

    Writes each separator's cell count to `message_cells`, and sets `output_mask` for the message
    of each clique whose subtree has an output table.
    """
    total_cells, first_message = 0.0, len(output_mask) - len(tree.variable)
    for clique in range(len(tree.variable)):
        slot = first_message + clique
        message_cells[clique] = 1.0
        for index in range(tree.scope_start[slot], tree.scope_start[slot + 1]):
            message_cells[clique] *= sizes[tree.scope[index]]
        total_cells += message_cells[clique] * sizes[tree.variable[clique]]
        for index in range(tree.bucket_start[clique], tree.bucket_start[clique + 1]):
            output_mask[slot] |= output_mask[tree.bucket_slots[index]]
    return total_cells


@Kernel
def calibrate_tree(tree: CliqueTree, state: CalibrationState, work: Workspace, budget: int) -> int:
    """Run the collect pass and then the distribute pass, and return a status code.

    Returns `PAUSED` after about `budget` multiplications; the next call resumes at `work.cursor`.
    """
    clique_count = len(tree.variable)
    while work.cursor[VISIT] < 2 * clique_count:
        is_collect = work.cursor[VISIT] < clique_count
        clique = work.cursor[VISIT] if is_collect else 2 * clique_count - 1 - work.cursor[VISIT]
        message = len(state.input_mask) - clique_count + clique
        if is_collect or state.output_mask[message]:
            axis_count = list_axes(tree, state, work, clique, message)
            operand_count = list_operands(tree, state, work, clique, message, is_collect)
            outer_axis_count, block_size, block_count = compute_block_layout(
                tree, state, work, axis_count, operand_count
            )
            while work.cursor[BLOCK] < block_count:
                if budget <= 0:
                    return PAUSED
                # A literal `log_domain` makes the compiler emit separate loops for each domain.
                if state.log_domain:
                    process_block(tree, state, work, operand_count, block_size, True)
                elif not process_block(tree, state, work, operand_count, block_size, False):
                    return UNDERFLOW
                advance_block(work, axis_count, outer_axis_count, operand_count)
                work.cursor[CELL_COUNT] += block_size
                budget -= (block_size + 8) * operand_count
            if is_collect:
                state.log_scale[clique] = rescale_values(
                    state, state.slot_start[message], state.slot_start[message + 1]
                )
                if state.log_scale[clique] == -math.inf:
                    return IMPOSSIBLE
            else:
                divide_messages(state, work, operand_count, len(state.input_mask) - clique_count)
        work.cursor[VISIT] += 1
        work.cursor[BLOCK] = 0
    if state.maximize:
        decode_assignment(tree, state)
    return FINISHED


def list_axes(
    tree: CliqueTree, state: CalibrationState, work: Workspace, clique: int, message: int
) -> int:
    """Give axes to the eliminated variable and then the separator, and return their count.

    A variable of size 1 has no axis.
    """
    axis_count, start = 0, tree.scope_start[message]
    for index in range(start - 1, tree.scope_start[message + 1]):
        variable = tree.variable[clique] if index < start else tree.scope[index]
        if state.sizes[variable] > 1:
            work.variable_axis[variable], work.shape[axis_count] = axis_count, state.sizes[variable]
            axis_count += 1
    return axis_count


def list_operands(
    tree: CliqueTree,
    state: CalibrationState,
    work: Workspace,
    clique: int,
    message: int,
    is_collect: bool,
) -> int:
    """List the clique's own message and then its bucket as operands, and return their count."""
    reads_parent = not is_collect and tree.parent[clique] < len(tree.parent)
    work.slot[0] = message
    work.read_start[0] = (
        state.slot_start[message] + state.belief_offset if reads_parent else NO_INDEX
    )
    work.write_start[0] = state.slot_start[message] if is_collect else NO_INDEX
    operand = 1
    for index in range(tree.bucket_start[clique], tree.bucket_start[clique + 1]):
        slot = tree.bucket_slots[index]
        is_output = state.output_mask[slot] and not is_collect
        if state.input_mask[slot] or is_output:
            work.slot[operand] = slot
            work.read_start[operand] = (
                state.slot_start[slot] if state.input_mask[slot] else NO_INDEX
            )
            work.write_start[operand] = (
                state.slot_start[slot] + state.belief_offset if is_output else NO_INDEX
            )
            operand += 1
    return operand


def compute_block_layout(
    tree: CliqueTree, state: CalibrationState, work: Workspace, axis_count: int, operand_count: int
) -> tuple[int, int, int]:
    """Split the axes into outer axes and block axes, and index each operand for the current block.

    Returns the number of outer axes, the cells in one block, and the number of blocks.
    """
    outer_axis_count, block_size = axis_count, 1
    capacity = min(len(work.entry_indices) // operand_count, len(work.nonzero_cells))
    # A block of under 16 cells takes another axis even if it then exceeds `BLOCK_CELLS`.
    while outer_axis_count and block_size * work.shape[outer_axis_count - 1] <= (
        capacity if block_size < 16 else min(capacity, BLOCK_CELLS)
    ):
        outer_axis_count -= 1
        block_size *= work.shape[outer_axis_count]
    block_count = 1
    for axis in range(outer_axis_count - 1, -1, -1):
        work.outer_state[axis] = (
            work.cursor[BLOCK] // block_count % work.shape[axis] if work.cursor[BLOCK] else 0
        )
        block_count *= work.shape[axis]
    for operand in range(operand_count):
        strides = work.strides[operand * axis_count :]
        work.block_offset[operand] = compute_strides(
            tree, state, work, work.slot[operand], strides, axis_count
        )
        for axis in range(outer_axis_count):
            work.block_offset[operand] += work.outer_state[axis] * strides[axis]
        indices, index_count = work.entry_indices[operand * block_size :], 1
        indices[0] = 0
        for axis in range(axis_count - 1, outer_axis_count - 1, -1):
            stride = strides[axis]
            for axis_state in range(1, work.shape[axis]):
                shifted_indices = indices[axis_state * index_count :]
                for cell in range(index_count):
                    shifted_indices[cell] = indices[cell] + axis_state * stride
            index_count *= work.shape[axis]
        work.access[operand] = INDEXED if indices[block_size - 1] else CONSTANT
        first_message = len(state.input_mask) - len(tree.variable)
        if 0 < indices[block_size - 1] == block_size - 1 and work.slot[operand] >= first_message:
            work.access[operand] = CONTIGUOUS  # a message's axes are in the clique's order
    return outer_axis_count, block_size, block_count


def compute_strides(
    tree: CliqueTree,
    state: CalibrationState,
    work: Workspace,
    slot: int,
    strides: Ints,
    axis_count: int,
) -> int:
    """Write the stride of each clique axis in `slot`. Return the offset of the observed states."""
    is_table = slot < len(state.input_mask) - len(tree.variable)
    for axis in range(axis_count):
        strides[axis] = 0
    stride, evidence_offset = 1, 0
    for index in range(tree.scope_start[slot + 1] - 1, tree.scope_start[slot] - 1, -1):
        variable = tree.scope[index]
        if state.sizes[variable] > 1:
            strides[work.variable_axis[variable]] = stride
            stride *= state.sizes[variable]
        elif is_table:
            evidence_offset += stride * state.assignment[variable]
            stride *= state.cardinalities[variable]
    return evidence_offset


def advance_block(
    work: Workspace, axis_count: int, outer_axis_count: int, operand_count: int
) -> None:
    """Increment `outer_state` as a mixed-radix counter, and update each `block_offset`."""
    work.cursor[BLOCK] += 1
    for axis in range(outer_axis_count - 1, -1, -1):
        delta = 1 if work.outer_state[axis] + 1 < work.shape[axis] else -work.outer_state[axis]
        work.outer_state[axis] += delta
        for operand in range(operand_count):
            work.block_offset[operand] += delta * work.strides[operand * axis_count + axis]
        if delta > 0:
            break


def process_block(
    tree: CliqueTree,
    state: CalibrationState,
    work: Workspace,
    operand_count: int,
    block_size: int,
    log_domain: bool,
) -> bool:
    """Compute one block of the product and marginalise it. Return False if it nears underflow."""
    nonzero_count = RETRY
    while nonzero_count == RETRY:
        nonzero_count = multiply_operands(state, work, operand_count, block_size, log_domain)
    product, underflow_count = work.product, 0
    for index in range(0 if log_domain else nonzero_count):
        underflow_count += product[index] < UNDERFLOW_THRESHOLD
    if state.maximize:
        maximize_block(tree, state, work, block_size, nonzero_count)
    elif nonzero_count:
        marginalize_block(state, work, operand_count, block_size, nonzero_count, log_domain)
    return underflow_count == 0


def multiply_operands(
    state: CalibrationState, work: Workspace, operand_count: int, block_size: int, log_domain: bool
) -> int:
    """Fill `work.nonzero_cells` and `work.product`. Return their length, or `RETRY`."""
    nonzero_cells, product = work.nonzero_cells, work.product
    zero, constant_product = (-math.inf, 0.0) if log_domain else (0.0, 1.0)
    for operand in range(operand_count):
        if work.read_start[operand] != NO_INDEX and work.access[operand] == CONSTANT:
            value = state.values[work.read_start[operand] + work.block_offset[operand]]
            if value == zero:
                return 0
            constant_product = multiply_weights(constant_product, value, log_domain)
    nonzero_count = block_size
    for cell in range(block_size):
        nonzero_cells[cell], product[cell] = cell, constant_product
    for operand in range(operand_count):
        if work.read_start[operand] != NO_INDEX and work.access[operand] != CONSTANT:
            table = state.values[work.read_start[operand] + work.block_offset[operand] :]
            indices = work.entry_indices[operand * block_size :]
            if nonzero_count == block_size and work.access[operand] != SPARSE:
                if multiply_dense_block(
                    product, table, indices, work.access[operand], block_size, log_domain
                ):
                    continue
                work.access[operand] = SPARSE
                return RETRY
            write_index = 0
            for index in range(nonzero_count):
                cell = nonzero_cells[index]
                value = table[indices[cell]]
                nonzero_cells[write_index], product[write_index] = (
                    cell,
                    multiply_weights(product[index], value, log_domain),
                )
                write_index += value != zero
            nonzero_count = write_index
    return nonzero_count


def multiply_dense_block(
    product: Floats,
    table: Floats,
    indices: NDArray[np.uint32],
    access: int,
    block_size: int,
    log_domain: bool,
) -> bool:
    """Multiply `table` into every cell, in a vectorisable loop. Return False if it has a zero."""
    zero, zero_count = -math.inf if log_domain else 0.0, 0
    for cell in range(block_size):
        value = table[cell] if access == CONTIGUOUS else table[indices[cell]]
        product[cell] = multiply_weights(product[cell], value, log_domain)
        zero_count += value == zero
    return zero_count == 0


def marginalize_block(
    state: CalibrationState,
    work: Workspace,
    operand_count: int,
    block_size: int,
    nonzero_count: int,
    log_domain: bool,
) -> None:
    """Add the block's product to each operand that has a `write_start`."""
    nonzero_cells, product = work.nonzero_cells, work.product
    for operand in range(operand_count):
        if work.write_start[operand] != NO_INDEX:
            table = state.values[work.write_start[operand] + work.block_offset[operand] :]
            indices = work.entry_indices[operand * block_size :]
            if work.access[operand] == CONSTANT:
                table[0] = add_weights(
                    table[0], sum_weights(product, nonzero_count, log_domain), log_domain
                )
            elif work.access[operand] == CONTIGUOUS and nonzero_count == block_size:
                for cell in range(block_size):
                    table[cell] = add_weights(table[cell], product[cell], log_domain)
            else:
                for index in range(nonzero_count):
                    entry = indices[nonzero_cells[index]]
                    table[entry] = add_weights(table[entry], product[index], log_domain)


def sum_weights(values: Floats, count: int, log_domain: bool) -> float:
    """Sum `values[:count]` in two accumulators, so that consecutive additions are independent."""
    even_sum, odd_sum = values[0], -math.inf if log_domain else 0.0
    for pair in range((count - 1) // 2):
        odd_sum, even_sum = (
            add_weights(odd_sum, values[2 * pair + 1], log_domain),
            add_weights(even_sum, values[2 * pair + 2], log_domain),
        )
    return add_weights(
        add_weights(odd_sum, values[count - 1], log_domain) if count % 2 == 0 else odd_sum,
        even_sum,
        log_domain,
    )


def maximize_block(
    tree: CliqueTree, state: CalibrationState, work: Workspace, block_size: int, nonzero_count: int
) -> None:
    """Max-marginalise the block into the upward message, and record each argmax."""
    start = work.write_start[0] + work.block_offset[0]
    message_cells = state.slot_start[work.slot[0] + 1] - state.slot_start[work.slot[0]]
    messages_start = state.slot_start[len(state.input_mask) - len(tree.variable)]
    for index in range(nonzero_count):
        entry = start + work.entry_indices[work.nonzero_cells[index]]
        if work.product[index] > state.values[entry]:
            state.values[entry] = work.product[index]
            # The eliminated variable is the clique's slowest axis.
            state.backpointers[entry - messages_start] = (
                work.cursor[BLOCK] * block_size + work.nonzero_cells[index]
            ) // message_cells


def decode_assignment(tree: CliqueTree, state: CalibrationState) -> None:
    """The max-product traceback: write the MAP assignment to `state.assignment`, roots first."""
    first_message = len(state.input_mask) - len(tree.variable)
    for clique in range(len(tree.variable) - 1, -1, -1):
        slot, cell = first_message + clique, 0
        for index in range(tree.scope_start[slot], tree.scope_start[slot + 1]):
            if state.sizes[tree.scope[index]] > 1:
                cell = cell * state.sizes[tree.scope[index]] + state.assignment[tree.scope[index]]
        if state.sizes[tree.variable[clique]] > 1:
            entry = state.slot_start[slot] - state.slot_start[first_message] + cell
            state.assignment[tree.variable[clique]] = state.backpointers[entry]


def divide_messages(
    state: CalibrationState, work: Workspace, operand_count: int, first_message: int
) -> None:
    """Divide each child's sepset belief by its upward message, which gives its downward message."""
    for operand in range(1, operand_count):
        if work.slot[operand] >= first_message and work.write_start[operand] != NO_INDEX:
            start = state.slot_start[work.slot[operand]]
            stop = state.slot_start[work.slot[operand] + 1]
            up, down = state.values[start:stop], state.values[start + state.belief_offset :]
            for cell in range(len(up)):
                if state.log_domain:
                    down[cell] -= up[cell] if up[cell] > -math.inf else 0.0
                else:
                    down[cell] /= up[cell] if up[cell] > 0 else 1.0
            rescale_values(state, start + state.belief_offset, stop + state.belief_offset)


def rescale_values(state: CalibrationState, start: int, stop: int) -> float:
    """Divide `state.values[start:stop]` by its maximum, and return ln of that maximum."""
    values = state.values[start:stop]
    maximum = values[0]
    for cell in range(len(values)):
        maximum = max(maximum, values[cell])
    if maximum == (-math.inf if state.log_domain else 0.0):
        return -math.inf
    inverse = -maximum if state.log_domain else 1 / maximum
    for cell in range(len(values)):
        values[cell] = multiply_weights(values[cell], inverse, state.log_domain)
    return maximum if state.log_domain else math.log(maximum)


def multiply_weights(a: float, b: float, log_domain: bool) -> float:
    return a + b if log_domain else a * b


def add_weights(a: float, b: float, log_domain: bool) -> float:
    """In the log domain `b` must be finite."""
    return max(a, b) + math.log1p(math.exp(-abs(a - b))) if log_domain else a + b
