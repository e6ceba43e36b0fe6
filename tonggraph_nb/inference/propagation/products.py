"""The two products from which explanations, factor beliefs and the Bethe estimate are built::

    at a factor f:      ψ(y) Π m[y→f](y)          one value for each table cell
    at a variable x:    φ(x) e(x) Π m[f→x](x)     one value for each state

Over all incoming messages they are unnormalised beliefs. With one message omitted, they are the
terms of the message in the reverse direction. `kernel.py` fuses them into its own loops.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from tonggraph_nb.inference.runtime.arrays import Indices
from tonggraph_nb.inference.runtime.background import call_interruptibly
from tonggraph_nb.inference.runtime.jit import Kernel
from tonggraph_nb.model.records import Floats

# Array reads that one cell costs, in a kernel or in a logarithm.
WORK_PER_CELL = 10
# Cells in one numpy call: some milliseconds, and 2 MB of temporary memory.
_BLOCK_SIZE = 2**18


class FactorInputs(NamedTuple):
    """The messages into some factors, one for each table axis. All offsets are int32."""

    values: Floats
    start: Indices
    """By axis: the offset of its message in `values`."""
    size: Indices
    """By axis: its length."""
    scope_start: Indices
    """By factor: its range of axes."""
    table_start: Indices
    """By factor: its range of cells."""


def compute_factor_products(tables: Floats, inputs: FactorInputs, *, log_domain: bool) -> Floats:
    """Each cell of the flat `tables` times its incoming messages.

    `tables` is in the linear domain. `log_domain` applies to `inputs.values` and to the result.
    """
    products, work = np.empty(len(tables)), WORK_PER_CELL * len(tables)
    call_interruptibly(work, partial(_compute_outer_products, work, inputs, log_domain, products))
    with np.errstate(divide="ignore"):
        for start in range(0, len(tables), _BLOCK_SIZE):
            block = slice(start, start + _BLOCK_SIZE)
            if log_domain:
                products[block] += np.log(tables[block])
            else:
                products[block] *= tables[block]
    return products


def compute_variable_products(
    local_potentials: Floats, states: Indices, messages: Floats, *, log_domain: bool
) -> Floats:
    """`local_potentials` times the incoming messages, where `messages[i]` is for `states[i]`."""
    products = local_potentials.copy()
    (np.add if log_domain else np.multiply).at(products, states, messages)
    return products


@Kernel
def _compute_outer_products(inputs: FactorInputs, log_domain: bool, products: Floats) -> None:
    """Set each cell to Π m[y→f](y), expanding one axis at a time in place."""
    for factor in range(len(inputs.table_start) - 1):
        offset, cell_count = inputs.table_start[factor], 1
        products[offset] = 0.0 if log_domain else 1.0
        for axis in range(inputs.scope_start[factor], inputs.scope_start[factor + 1]):
            start, size = inputs.start[axis], inputs.size[axis]
            for cell in range(cell_count - 1, -1, -1):
                prefix, row = products[offset + cell], offset + cell * size
                for y in range(size):
                    value = inputs.values[start + y]
                    products[row + y] = prefix + value if log_domain else prefix * value
            cell_count *= size
