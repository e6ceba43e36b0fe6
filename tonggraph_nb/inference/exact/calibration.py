"""Execute a plan: allocate and scale its tables, run the kernel, and read the posteriors."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tonggraph_nb.errors import ImpossibleEvidenceError
from tonggraph_nb.inference.exact import kernel
from tonggraph_nb.inference.exact.kernel import CalibrationState, Workspace
from tonggraph_nb.inference.exact.planning import Plan
from tonggraph_nb.inference.exact.pruning import PrunedModel
from tonggraph_nb.inference.runtime.arrays import UNDERFLOW_THRESHOLD
from tonggraph_nb.inference.runtime.jit import MAX_INTERPRETED_WORK
from tonggraph_nb.inference.runtime.progress import Progress, ProgressReport
from tonggraph_nb.model.ragged import compute_offsets, concatenate_ranges
from tonggraph_nb.model.records import Floats, Ints, VariableIndex
from tonggraph_nb.model.snapshot import Snapshot, cache_per_snapshot

# Multiplications between checks for Ctrl-C and progress reports: some tens of milliseconds.
_COMPILED_CHUNK_SIZE = 10_000_000
_LOG_DOMAIN_CHUNK_SIZE = _COMPILED_CHUNK_SIZE // 8
_INTERPRETED_CHUNK_SIZE = 200_000
# Array reads in both passes, for each clique cell and for each clique.
_WORK_PER_CELL, _WORK_PER_CLIQUE = 8, 400
# A variable with more states than this is an outer axis, and is processed one state at a time.
_MAX_BLOCK_SIZE = 1 << 14
# Enough entry indices for a few hundred operands. A clique with more uses smaller blocks.
_INDEX_CAPACITY = 1 << 17
# `MAX_PLAN_CELLS` is exceeded long before a clique has this many axes of length 2 or more.
_MAX_AXES = 64
# The arrays that are indexed by slot or by variable, in bytes for each slot.
_BYTES_PER_SLOT = 100
# A joint query's slot, its normalised copies, and a DataFrame with a level for each variable.
_BYTES_PER_JOINT_CELL = 96
# Up to this many entries, copying every table is faster than omitting the pruned ones.
_MAX_FULL_COPY_ENTRIES = 20_000


class ScaledTables(NamedTuple):
    """Concatenated tables, each divided by its maximum."""

    values: Floats
    log_scale: Floats
    """By table: ln of its maximum."""
    is_in_range: bool
    """False if a nonzero entry is near underflow."""


class EntryOverride(NamedTuple):
    """Entries of `Snapshot.tables` to replace for one run, which is then in the log domain."""

    indices: Ints
    log_ratio: float
    """ln of the new value divided by the maximum of the entry's table."""


@dataclass(frozen=True, eq=False)
class CalibratedTree:
    """The result of the collect and distribute passes."""

    state: CalibrationState
    log_total: float
    """ln of the sum (in max-product, the maximum) of the product of the input tables."""

    def compute_posteriors(self, start_slot: int, stop_slot: int) -> Floats:
        """Return the concatenated posteriors of a range of slots; zeros outside `output_mask`."""
        beliefs, offsets = self._get_beliefs(start_slot, stop_slot)
        lengths = offsets[1:] - offsets[:-1]
        if self.state.log_domain:
            maxima = np.maximum.reduceat(beliefs, offsets[:-1])
            shifts = np.where(maxima > -np.inf, maxima, 0)
            with np.errstate(under="ignore"):
                beliefs = np.exp(beliefs - np.repeat(shifts, lengths))
        totals = np.add.reduceat(beliefs, offsets[:-1])
        return beliefs / np.repeat(np.where(totals > 0, totals, 1), lengths)

    def compute_log_posteriors(self, start_slot: int, stop_slot: int) -> Floats:
        """Return ln of `compute_posteriors`, which is finite even where a posterior underflows."""
        if not self.state.log_domain:
            with np.errstate(divide="ignore"):
                return np.log(self.compute_posteriors(start_slot, stop_slot))
        beliefs, offsets = self._get_beliefs(start_slot, stop_slot)
        with np.errstate(under="ignore"):
            totals = np.logaddexp.reduceat(beliefs, offsets[:-1])
        return beliefs - np.repeat(np.where(totals > -np.inf, totals, 0), np.diff(offsets))

    def _get_beliefs(self, start_slot: int, stop_slot: int) -> tuple[Floats, Ints]:
        """Return the unnormalised beliefs of a range of slots, and each slot's offset in them."""
        state = self.state
        starts = state.slot_start[start_slot : stop_slot + 1]
        beliefs = state.values[state.belief_offset + starts[0] : state.belief_offset + starts[-1]]
        return beliefs, starts - starts[0]


def estimate_bytes(model: Snapshot, message_cells: float, joint_cells: float = 0) -> int:
    """Estimate a run's peak memory. Each entry has a belief, and each table a scaled copy too."""
    table_cells = len(model.tables) + len(model.priors)
    slot_bytes = _BYTES_PER_SLOT * (model.factor_count + 2 * model.variable_count)
    joint_bytes = _BYTES_PER_JOINT_CELL * joint_cells
    return int(8 * (2 * message_cells + 4 * table_cells) + slot_bytes + joint_bytes)


def execute_plan(
    pruned: PrunedModel,
    plan: Plan,
    joint_cells: int = 0,
    *,
    maximize: bool = False,
    progress: Progress | None = None,
    override: EntryOverride | None = None,
) -> CalibratedTree:
    """Calibrate in the linear domain, and again in the log domain if that nears underflow."""
    for log_domain in (True,) if override else (False, True):
        state, log_scale = _build_state(pruned, plan, joint_cells, log_domain, maximize)
        if state is None:
            continue
        if override:
            state.values[override.indices] = override.log_ratio
        if _run_kernel(pruned, plan, state, progress):
            return CalibratedTree(state, log_scale + float(state.log_scale.sum()))
        del state  # frees its arrays before the next ones are allocated
    raise AssertionError("A run in the log domain cannot underflow.")


def _run_kernel(
    pruned: PrunedModel, plan: Plan, state: CalibrationState, progress: Progress | None
) -> bool:
    """Run both passes in chunks. Return False if a product nears underflow."""
    clique_count = len(plan.message_cells)
    work = _WORK_PER_CELL * plan.cells + _WORK_PER_CLIQUE * clique_count
    if work <= MAX_INTERPRETED_WORK:
        chunk_size = _INTERPRETED_CHUNK_SIZE
    else:
        chunk_size = _LOG_DOMAIN_CHUNK_SIZE if state.log_domain else _COMPILED_CHUNK_SIZE
    total_cells = plan.cells
    if progress:  # The distribute pass visits only the cliques whose message is an output.
        clique_cells = plan.message_cells * pruned.reduced_cardinalities[plan.tree.variable]
        is_distributed = plan.output_mask[len(plan.output_mask) - clique_count :]
        total_cells += float(clique_cells[is_distributed].sum())
    workspace = _allocate_workspace(plan)
    while (
        status := kernel.calibrate_tree(work, plan.tree, state, workspace, chunk_size)
    ) == kernel.PAUSED:
        if progress:
            progress(ProgressReport(workspace.cursor[kernel.CELL_COUNT] / total_cells))
    if status == kernel.IMPOSSIBLE:
        get_name = pruned.model.get_variable_name
        observed_indices = (VariableIndex(int(i)) for i in np.flatnonzero(pruned.evidence_mask))
        raise ImpossibleEvidenceError(
            variable=get_name(plan.tree.variable[workspace.cursor[kernel.VISIT]]),
            observed_variables=map(get_name, observed_indices),
        )
    return status == kernel.FINISHED


@cache_per_snapshot
def _scale_factor_tables(model: Snapshot) -> ScaledTables:
    return _scale_tables(model.tables, model.table_start, log_domain=False)


def _scale_tables(values: Floats, table_start: Ints, log_domain: bool) -> ScaledTables:
    maxima = np.maximum.reduceat(values, table_start[:-1])
    log_scale, lengths = np.log(maxima), table_start[1:] - table_start[:-1]
    with np.errstate(divide="ignore", under="ignore"):
        if log_domain:
            return ScaledTables(np.log(values) - np.repeat(log_scale, lengths), log_scale, True)
        scaled = values / np.repeat(maxima, lengths)
    # The product of two entries above `min_entry` cannot underflow to zero.
    min_entry = math.sqrt(UNDERFLOW_THRESHOLD)
    is_in_range = np.count_nonzero(scaled > min_entry) == np.count_nonzero(values)
    return ScaledTables(scaled, log_scale, bool(is_in_range))


def _select_factor_entries(pruned: PrunedModel, plan: Plan, entries: Floats) -> tuple[Ints, Floats]:
    """Return the factors' slot offsets and `entries`, without pruned factors if that is faster."""
    model = pruned.model
    if len(entries) > _MAX_FULL_COPY_ENTRIES and not plan.output_mask[: model.factor_count].any():
        lengths = np.diff(model.table_start) * pruned.factor_mask
        if 4 * lengths.sum() < len(entries):  # a gather costs four times as much as a copy
            indices = concatenate_ranges(model.table_start[:-1], lengths)
            return compute_offsets(lengths), entries[indices]
    return model.table_start, entries


def _build_state(
    pruned: PrunedModel, plan: Plan, joint_cells: int, log_domain: bool, maximize: bool
) -> tuple[CalibrationState | None, float]:
    """Return the kernel's arrays, and ln of the product of the input tables' divisors.

    The state is None if a table entry is near underflow in the linear domain.
    """
    model, clique_count = pruned.model, len(plan.message_cells)
    state_count = len(model.priors)
    factor_tables = (
        _scale_tables(model.tables, model.table_start, log_domain=True)
        if log_domain
        else _scale_factor_tables(model)
    )
    unary_tables = _scale_tables(
        np.concatenate([model.priors, pruned.likelihoods]),
        np.concatenate([model.state_start[:-1], model.state_start + state_count]),
        log_domain,
    )
    if not (factor_tables.is_in_range and unary_tables.is_in_range):
        return None, 0.0

    table_start, factor_entries = _select_factor_entries(pruned, plan, factor_tables.values)
    unary_start = len(factor_entries)
    messages_start = unary_start + state_count + joint_cells
    slot_start = np.concatenate(
        [
            table_start[:-1],
            unary_start + model.state_start[: model.variable_count + bool(joint_cells)],
            [messages_start],
            messages_start + plan.message_cells.astype(np.int64).cumsum(),
        ]
    )
    belief_offset = int(slot_start[-1])
    capacity = 2 * belief_offset if plan.output_mask.any() else belief_offset
    values = np.full(capacity, -np.inf) if log_domain else np.zeros(capacity)
    values[:unary_start] = factor_entries
    multiply = np.add if log_domain else np.multiply
    priors, likelihoods = unary_tables.values[:state_count], unary_tables.values[state_count:]
    multiply(priors, likelihoods, out=values[unary_start : unary_start + state_count])

    unary_mask = pruned.variable_mask & (model.has_prior | pruned.evidence_mask)
    input_mask = np.ones(len(plan.output_mask), bool)
    input_mask[: len(input_mask) - clique_count] = np.concatenate(
        [pruned.factor_mask, unary_mask, np.zeros(int(joint_cells > 0), bool)]
    )
    state = CalibrationState(
        cardinalities=model.cardinalities.copy(),
        sizes=pruned.reduced_cardinalities,
        assignment=pruned.observed_states.copy(),
        input_mask=input_mask,
        output_mask=plan.output_mask,
        slot_start=slot_start,
        values=values,
        belief_offset=belief_offset,
        log_scale=np.zeros(clique_count),
        backpointers=np.zeros(belief_offset - messages_start if maximize else 0, np.int32),
        log_domain=log_domain,
        maximize=maximize,
    )
    factor_log_scale = factor_tables.log_scale[pruned.factor_mask].sum()
    unary_log_scale = unary_tables.log_scale.reshape(2, -1)[:, unary_mask].sum()
    return state, float(factor_log_scale + unary_log_scale)


def _allocate_workspace(plan: Plan) -> Workspace:
    bucket_start = plan.tree.bucket_start
    max_operands = 1 + int((bucket_start[1:-1] - bucket_start[:-2]).max(initial=0))
    return Workspace(
        cursor=np.zeros(3, np.int64),
        variable_axis=np.empty(len(plan.message_cells), np.int64),
        shape=np.empty(_MAX_AXES, np.int64),
        outer_state=np.empty(_MAX_AXES, np.int64),
        slot=np.empty(max_operands, np.int64),
        read_start=np.empty(max_operands, np.int64),
        write_start=np.empty(max_operands, np.int64),
        block_offset=np.empty(max_operands, np.int64),
        access=np.empty(max_operands, np.int8),
        strides=np.empty(max_operands * _MAX_AXES, np.int64),
        entry_indices=np.empty(max(_INDEX_CAPACITY, 16 * max_operands), np.uint32),
        nonzero_cells=np.empty(_MAX_BLOCK_SIZE, np.uint32),
        product=np.empty(_MAX_BLOCK_SIZE),
    )
