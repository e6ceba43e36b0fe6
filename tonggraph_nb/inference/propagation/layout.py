"""Convert an inference problem to the flat arrays that the kernel reads and writes."""

import numpy as np

from tonggraph_nb.errors import ModelTooLargeError
from tonggraph_nb.inference.feasibility.arc_consistency import enforce_arc_consistency
from tonggraph_nb.inference.propagation.kernel import (
    QUEUE_ARITY,
    QUEUE_ROOT,
    FactorGraphArrays,
    MessageState,
)
from tonggraph_nb.inference.propagation.settings import Settings
from tonggraph_nb.inference.runtime.arrays import Indices
from tonggraph_nb.inference.runtime.jit import CONSTANT_FALSE, CONSTANT_TRUE, Kernel
from tonggraph_nb.inference.runtime.memory import require_allocation
from tonggraph_nb.model.connectivity import is_forest
from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.ragged import compute_offsets
from tonggraph_nb.model.records import Floats
from tonggraph_nb.model.snapshot import Snapshot

# Indices are int32, which halves the kernel's memory traffic for them.
MAX_ENTRIES = 2**31 - 1
# A scaled copy of this many cells takes 16 MB.
_MAX_COPIED_CELLS = 2_000_000
# Weights within this factor of 1 are far from both overflow and underflow.
_MAX_UNSCALED_WEIGHT = 1e10


def build_graph_arrays(problem: InferenceProblem, settings: Settings) -> FactorGraphArrays:
    """The linear-domain arrays. Raises `ImpossibleEvidenceError` if arc consistency fails."""
    model = problem.model
    sizes = model.cardinalities[model.edge_variable]
    entry_count = 2 * int(sizes.sum())
    if (max_length := max(entry_count, len(model.tables), len(model.priors))) > MAX_ENTRIES:
        raise ModelTooLargeError(
            f"Belief propagation needs an array of {max_length:,} entries; the limit is "
            f"{MAX_ENTRIES:,}. Pass fewer query_variables, with a radius."
        )
    max_table_size = _find_max_table_size(model.table_start)
    require_allocation(
        _estimate_graph_bytes(model)
        + _estimate_message_bytes(entry_count, 2 * len(sizes), max_table_size),
        "Belief propagation",
    )
    message_start = np.zeros(2 * len(sizes) + 1, np.int32)
    message_start[1::2] = message_start[2::2] = sizes
    del sizes
    if disconnected := problem.disconnected_components:
        enforce_arc_consistency(disconnected, disconnected.compute_likelihoods(problem.evidence))
    likelihoods = model.compute_likelihoods(problem.evidence)
    is_possible = enforce_arc_consistency(model, likelihoods)
    # A variable whose local potential has one nonzero state sends constant messages.
    support_sizes = np.add.reduceat((model.priors > 0) & (likelihoods > 0), model.state_start[:-1])
    incident_start, incident_edges = _group_edges_by_variable(model)
    arities = np.diff(model.scope_start)
    return FactorGraphArrays(
        scope_start=model.scope_start.astype(np.int32),
        edge_factor=np.repeat(np.arange(model.factor_count, dtype=np.int32), arities),
        edge_variable=model.edge_variable.astype(np.int32),
        incident_start=incident_start,
        incident_edges=incident_edges,
        state_start=model.state_start.astype(np.int32),
        local_potentials=model.priors * _scale_segments(likelihoods, model.state_start),
        is_possible=is_possible,
        table_start=model.table_start.astype(np.int32),
        tables=_prepare_tables(model),
        message_start=message_start.cumsum(out=message_start),
        damping=settings.damping,
        tolerance=settings.tolerance,
        log_domain=False,
        maximize=settings.mode == "max",
        is_forest=bool(is_forest(model, support_sizes > 1)),
        is_pairwise=bool((arities == 2).all()),
    )


def to_log_domain(graph: FactorGraphArrays, problem: InferenceProblem) -> FactorGraphArrays:
    """`graph`, with the logarithms of the unscaled tables and local potentials."""
    model = problem.model
    require_allocation(
        model.tables.nbytes + 3 * model.priors.nbytes, "Belief propagation in the log domain"
    )
    with np.errstate(divide="ignore"):
        tables = _make_read_only(np.log(model.tables))
    return graph._replace(
        local_potentials=compute_log_potentials(problem), tables=tables, log_domain=True
    )


def compute_log_potentials(problem: InferenceProblem) -> Floats:
    """ln(prior × evidence), flat over all states."""
    model = problem.model
    with np.errstate(divide="ignore"):
        return np.log(model.priors) + np.log(model.compute_likelihoods(problem.evidence))


def to_binary_graph(graph: FactorGraphArrays) -> FactorGraphArrays | None:
    """`graph` for the binary specialisations, if it is binary sum-product in the linear domain."""
    if graph.log_domain or graph.maximize or (np.diff(graph.state_start) != 2).any():
        return None
    return graph._replace(
        is_binary=CONSTANT_TRUE, log_domain=CONSTANT_FALSE, maximize=CONSTANT_FALSE
    )


def build_uniform_messages(graph: FactorGraphArrays) -> MessageState:
    """The initial state of every run. Its candidates and queue are not yet computed."""
    entry_count, message_count = int(graph.message_start[-1]), len(graph.message_start) - 1
    max_table_size = _find_max_table_size(graph.table_start)
    require_allocation(
        _estimate_message_bytes(entry_count, message_count, max_table_size), "Belief propagation"
    )
    cardinalities = np.diff(graph.state_start)
    sizes = cardinalities[:1]
    if (cardinalities != sizes).any():
        sizes = np.repeat(np.diff(graph.message_start), np.diff(graph.message_start))
    current = _allocate_aligned_zeros(entry_count)
    current[:] = -np.log(sizes, dtype=float) if graph.log_domain else 1 / sizes
    leaf_start, level_size = QUEUE_ROOT, 1
    while level_size < message_count:
        leaf_start, level_size = leaf_start + level_size, level_size * QUEUE_ARITY
    return MessageState(
        current=current,
        candidate=_allocate_aligned_zeros(entry_count),
        queue=_allocate_aligned_zeros(leaf_start + message_count + QUEUE_ARITY),
        leaf_start=leaf_start,
        scratch=np.zeros(max_table_size + 1),
        flags=np.zeros(3, dtype=bool),
    )


def _estimate_graph_bytes(model: Snapshot) -> int:
    """The size of a `FactorGraphArrays`, plus the temporary arrays that building one needs."""
    table_bytes = 0 if _can_share_tables(model) else model.tables.nbytes
    node_count = model.variable_count + model.factor_count
    return table_bytes + 28 * len(model.edge_variable) + 16 * node_count + 25 * len(model.priors)


def _estimate_message_bytes(entry_count: int, message_count: int, max_table_size: int) -> int:
    """Two values for each entry, the queue, and a scratch array for each of two threads."""
    return 16 * entry_count + 10 * message_count + 16 * max_table_size


def _find_max_table_size(table_start: Indices) -> int:
    return int((table_start[1:] - table_start[:-1]).max(initial=0))


def _group_edges_by_variable(model: Snapshot) -> tuple[Indices, Indices]:
    """`incident_start` and `incident_edges`, by a counting sort, which is linear in time."""
    degrees = np.bincount(model.edge_variable, minlength=model.variable_count)
    incident_start = compute_offsets(degrees).astype(np.int32)
    edges = np.empty(len(model.edge_variable), np.int32)
    _scatter_by_key(10 * len(edges), model.edge_variable, incident_start.copy(), edges)
    return incident_start, edges


@Kernel
def _scatter_by_key(keys: Indices, next_position: Indices, output: Indices) -> None:
    for index in range(len(keys)):
        output[next_position[keys[index]]] = index
        next_position[keys[index]] += 1


def _prepare_tables(model: Snapshot) -> Floats:
    if _can_share_tables(model):
        return model.tables
    return _make_read_only(_scale_segments(model.tables, model.table_start))


def _can_share_tables(model: Snapshot) -> bool:
    """Whether a scaled copy would be large, and no weight is extreme enough to need one."""
    tables = model.tables
    return len(tables) > _MAX_COPIED_CELLS and bool(
        tables.min() > 1 / _MAX_UNSCALED_WEIGHT and tables.max() < _MAX_UNSCALED_WEIGHT
    )


def _make_read_only(values: Floats) -> Floats:
    """Match the model's arrays, since numba compiles a writable array as a different type."""
    values.flags.writeable = False
    return values


def _scale_segments(values: Floats, segment_start: Indices) -> Floats:
    """A copy with each segment divided by its maximum, so that no product can overflow."""
    scaled = values.copy()
    _divide_by_segment_max(5 * len(values), scaled, segment_start)
    return scaled


@Kernel
def _divide_by_segment_max(values: Floats, segment_start: Indices) -> None:
    for segment in range(len(segment_start) - 1):
        maximum = 0.0
        for index in range(segment_start[segment], segment_start[segment + 1]):
            maximum = max(maximum, values[index])
        for index in range(segment_start[segment], segment_start[segment + 1]):
            values[index] /= maximum


def _allocate_aligned_zeros(size: int) -> Floats:
    """An array that starts on a cache line boundary."""
    buffer = np.zeros(size + QUEUE_ARITY)
    return buffer[-buffer.ctypes.data // 8 % QUEUE_ARITY :][:size]
