"""Factor beliefs, and the Bethe estimate of the log partition function, from the final messages::

    b_f(y) ∝ ψ(y) Π m[y→f](y)
    ln Z   ≈ Σ_f ln Z_f + Σ_x ln Z_x − Σ_edges ln Z_e

Z_f and Z_x normalise the factor and variable beliefs, and Z_e = Σ m[x→f] m[f→x]. At a fixed point
the estimate is the negative Bethe free energy, and on a tree it is exact. All arithmetic is in the
log domain.
"""

from functools import partial

import numpy as np

from tonggraph_nb.inference.method import Direction
from tonggraph_nb.inference.propagation.layout import compute_log_potentials
from tonggraph_nb.inference.propagation.products import (
    WORK_PER_CELL,
    FactorInputs,
    compute_factor_products,
    compute_variable_products,
)
from tonggraph_nb.inference.propagation.propagator import Propagator
from tonggraph_nb.inference.runtime.background import call_interruptibly
from tonggraph_nb.inference.runtime.memory import require_allocation
from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.ragged import compute_offsets, concatenate_ranges
from tonggraph_nb.model.records import Floats, Ints


class LogBeliefs:
    """The logarithms of a run's messages, and the unnormalised log-belief of every table cell."""

    def __init__(self, problem: InferenceProblem, propagator: Propagator) -> None:
        model = self._model = problem.model
        graph, current = propagator.graph, propagator.state.current
        value_count = len(model.tables) + len(current) + 3 * len(model.priors)
        require_allocation(
            8 * (value_count + len(model.edge_variable)), "Computing the factor beliefs"
        )
        self._message_start = graph.message_start
        self.log_potentials = compute_log_potentials(problem)
        with np.errstate(divide="ignore"):
            self.log_messages = current if graph.log_domain else np.log(current)
        starts, ends = graph.message_start[:-1:2].copy(), graph.message_start[1::2]
        inputs = FactorInputs(
            self.log_messages, starts, ends - starts, graph.scope_start, graph.table_start
        )
        self.cells = compute_factor_products(model.tables, inputs, log_domain=True)

    def compute_log_partition(self) -> float:
        """The Bethe estimate of ln Z."""
        model = self._model
        require_allocation(
            20 * len(self.log_messages) + 32 * len(model.edge_variable) + 16 * len(model.priors),
            "The Bethe estimate of ln Z",
        )
        sizes = model.cardinalities[model.edge_variable]
        to_factor, to_variable = (
            self.log_messages[concatenate_ranges(self._message_start[direction:-1:2], sizes)]
            for direction in Direction
        )
        variable_beliefs = compute_variable_products(
            self.log_potentials,
            concatenate_ranges(model.state_start[model.edge_variable], sizes),
            to_variable,
            log_domain=True,
        )
        return (
            _sum_log_normalizers(self.cells, model.table_start)
            + _sum_log_normalizers(variable_beliefs, model.state_start)
            - _sum_log_normalizers(to_factor + to_variable, compute_offsets(sizes))
            + model.log_uniform_correction
        )

    def compute_factor_belief(self, factor: int) -> Floats:
        """The normalised belief b_f, flat in the order of the factor's table."""
        start, end = self._model.table_start[factor : factor + 2]
        belief = self.cells[start:end] - self.cells[start:end].max()
        np.exp(belief, out=belief)
        belief /= belief.sum()
        return belief


def _sum_log_normalizers(values: Floats, segment_start: Ints) -> float:
    """Σ ln Σ exp(values), where the inner sum is over each segment."""
    reduce_segments = partial(np.logaddexp.reduceat, values, segment_start[:-1])
    return float(call_interruptibly(WORK_PER_CELL * len(values), reduce_segments).sum())
