"""Choose a clique tree for a query, and cache it by the model's structure.

One tree is built for the full structure. It serves any tables, evidence and query, because an
observed or pruned variable only has size 1 in it. If its cliques are still large enough to justify
a search, a second tree is built for the variables that pruning left, and is cached too.
"""

import hashlib
import math
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from tonggraph_nb.inference.exact import kernel
from tonggraph_nb.inference.exact.kernel import CliqueTree
from tonggraph_nb.inference.exact.pruning import PrunedModel
from tonggraph_nb.inference.ordering.heuristics import (
    MAX_PLAN_CELLS,
    Heuristic,
    Ordering,
    Scopes,
    find_order,
)
from tonggraph_nb.inference.runtime.progress import Progress, ProgressReport
from tonggraph_nb.model.ragged import compute_offsets
from tonggraph_nb.model.records import Bools, Floats, Ints
from tonggraph_nb.model.snapshot import Snapshot, cache_per_snapshot

# An edge lookup takes about as long as a clique cell, so a search adds about a tenth to a run.
_CELLS_PER_LOOKUP = 8
# The setup time of one trial (one call of `find_order`), in edge lookups.
_LOOKUPS_PER_TRIAL = 10_000
# The edge lookups of one trial for each variable of a typical network.
_LOOKUPS_PER_VARIABLE = 100
# About 0.2 s. It limits the refinement search, and so the delay before `ModelTooLargeError`.
_MAX_LOOKUPS = 8_000_000
# Above this many variables even one trial is slow enough to avoid.
LARGE_VARIABLE_COUNT = 50_000
# The cache size, for the trees of all models.
_MAX_CACHE_BYTES = 32_000_000
# One query uses up to this many trees, which are never evicted by each other.
_MIN_CACHE_ENTRIES = 3
# The Python objects of a cache entry.
_BYTES_PER_CACHE_ENTRY = 2000

# The small `size_coefficient` breaks ties, which are frequent in fill counts.
_MIN_FILL = Heuristic(fill_coefficient=1.0, size_coefficient=1e-3)
_WEIGHTED_MIN_FILL = Heuristic(fill_coefficient=1.0, size_coefficient=1e-3, weighted_fill=True)
_MIN_FILL_PLUS_WEIGHT = Heuristic(fill_coefficient=1.0, size_coefficient=1.0)
_MIN_WEIGHT = Heuristic(size_coefficient=1.0)
_BREADTH_FIRST = Heuristic(degree_coefficient=1.0, breadth_first=True)


@dataclass(frozen=True, eq=False)
class Plan:
    """A clique tree with the sizes that one query gives it.

    Its slots are, in order: the factors, a unary table for each variable (prior × likelihood),
    the table of a joint query if there is one, and the messages.
    """

    tree: CliqueTree
    cells: float
    """The total cell count of the cliques."""
    message_cells: Floats
    """By clique: the cell count of its separator."""
    output_mask: Bools
    """By slot: whether it is an output table, or a message on the path from a root to one."""


class Planner:
    """Finds plans for one query.

    `output_mask` selects the table slots whose posteriors are computed. The variables of
    `joint_scope` are kept together in one clique.
    """

    def __init__(
        self,
        pruned: PrunedModel,
        output_mask: Bools,
        joint_scope: Ints | None = None,
        progress: Progress | None = None,
    ) -> None:
        self._pruned, self._model, self._free_mask = (
            pruned,
            pruned.model,
            pruned.reduced_cardinalities > 1,
        )
        self._output_mask, self._joint_scope, self._progress = output_mask, joint_scope, progress

    def find_initial_plan(self) -> Plan | None:
        """Return the best plan of a few trials, or None if all exceed `MAX_PLAN_CELLS`."""
        model, free_mask = self._model, self._free_mask
        full_plan = None
        is_large = model.variable_count >= LARGE_VARIABLE_COUNT
        if not is_large or 2 * np.count_nonzero(free_mask) > len(free_mask):
            full_plan = self._build_plan(model.cardinalities > 1, np.ones(model.factor_count, bool))
            if full_plan and not self._should_search(full_plan):
                return full_plan
        plans = filter(None, [full_plan, self._build_plan(free_mask, self._pruned.factor_mask)])
        return min(plans, key=lambda plan: plan.cells, default=None)

    def refine_plan(self, plan: Plan) -> Plan:
        """Search for a cheaper plan, for a fraction of the execution time of `plan`."""
        if not self._should_search(plan):
            return plan
        return self._build_plan(self._free_mask, self._pruned.factor_mask, plan.cells) or plan

    def _should_search(self, plan: Plan) -> bool:
        trial_lookups = _LOOKUPS_PER_TRIAL + _LOOKUPS_PER_VARIABLE * self._model.variable_count
        return plan.cells > _CELLS_PER_LOOKUP * trial_lookups

    def _build_plan(
        self, variable_mask: Bools, factor_mask: Bools, baseline_cells: float | None = None
    ) -> Plan | None:
        """Plan on the interaction graph of the masked variables and factors, using the cache."""
        model, joint_scope = self._model, self._joint_scope
        mask_digest = hashlib.sha256(variable_mask.tobytes() + factor_mask.tobytes()).digest()
        joint_key = None if joint_scope is None else joint_scope.tobytes()
        key = _hash_structure(model), mask_digest, joint_key, baseline_cells

        def search_tree() -> CliqueTree | None:
            scopes = _list_table_scopes(model, joint_scope)
            entry_mask = variable_mask[scopes.variables]
            entry_mask[: len(model.edge_variable)] &= factor_mask[model.edge_factor]
            masked_scopes = scopes.filter_entries(entry_mask)
            sizes = np.where(variable_mask, model.cardinalities, 1)
            ordering = _search_order(sizes, masked_scopes, baseline_cells, self._progress)
            return _build_tree(ordering, scopes, masked_scopes) if ordering else None

        if (tree := _tree_cache.get_or_build(key, search_tree)) is None:
            return None
        message_cells = np.empty(model.variable_count)
        output_mask = np.concatenate([self._output_mask, np.zeros(model.variable_count, bool)])
        work = 4 * len(tree.scope)
        cells = kernel.measure_tree(
            work, tree, self._pruned.reduced_cardinalities, message_cells, output_mask
        )
        return Plan(tree, cells, message_cells, output_mask)


def _search_order(
    sizes: Ints, scopes: Scopes, baseline_cells: float | None, progress: Progress | None
) -> Ordering | None:
    """Try heuristics until the search costs 1 / `_CELLS_PER_LOOKUP` of the best order's execution.

    With `baseline_cells` this is the refinement search, for an order with fewer cells than that.
    """
    if (
        not baseline_cells
        and len(sizes) > LARGE_VARIABLE_COUNT
        and _is_prefix_intractable(sizes, scopes, progress)
    ):
        return None
    trials = (
        _generate_refinement_trials(len(sizes))
        if baseline_cells
        else [(_MIN_FILL, None), (_BREADTH_FIRST, None)]
    )
    best_ordering, max_cells = None, baseline_cells or MAX_PLAN_CELLS
    lookup_count, expected_calls = 0, 1.0
    for trial_count, (heuristic, jitter) in enumerate(trials, start=1):
        ordering = find_order(
            sizes,
            scopes,
            heuristic,
            jitter=jitter,
            max_cells=max_cells,
            expected_calls=expected_calls,
            progress=progress,
        )
        if ordering.complete and ordering.cells < max_cells:
            best_ordering, max_cells = ordering, ordering.cells
        lookup_count += ordering.lookup_count + _LOOKUPS_PER_TRIAL
        budget = min(max_cells / _CELLS_PER_LOOKUP, _MAX_LOOKUPS if baseline_cells else math.inf)
        if lookup_count + lookup_count / trial_count > budget:
            break
        if baseline_cells:
            expected_calls = budget * trial_count / lookup_count
        if progress:
            progress(ProgressReport())
    return best_ordering


def _generate_refinement_trials(variable_count: int) -> Iterator[tuple[Heuristic, Floats | None]]:
    """Yield (heuristic, jitter): three deterministic trials, then endless seeded random ones."""
    for heuristic in (_WEIGHTED_MIN_FILL, _MIN_WEIGHT, _MIN_FILL_PLUS_WEIGHT):
        yield heuristic, None
    generator = np.random.default_rng(0)
    heuristics = cycle((_WEIGHTED_MIN_FILL, _MIN_FILL, _MIN_FILL_PLUS_WEIGHT))
    for heuristic, amplitude in zip(heuristics, cycle((0.1, 0.5))):
        yield heuristic, 1 + amplitude * generator.random(variable_count)


def _is_prefix_intractable(sizes: Ints, scopes: Scopes, progress: Progress | None) -> bool:
    """Whether the search fails on the subgraph that the first variables induce.

    A subgraph's treewidth is at most the graph's, and a search on it fails much sooner.
    """
    prefix_length = max(len(sizes) // 16, LARGE_VARIABLE_COUNT // 2)
    prefix_scopes = scopes.filter_entries(scopes.variables < prefix_length)
    nonempty_scopes = Scopes(np.unique(prefix_scopes.start), prefix_scopes.variables)
    return _search_order(sizes[:prefix_length], nonempty_scopes, None, progress) is None


def _build_tree(ordering: Ordering, scopes: Scopes, masked_scopes: Scopes) -> CliqueTree:
    """Build the bucket tree of `ordering`, which was found for `masked_scopes`, over `scopes`."""
    clique_count, position = len(ordering.order), ordering.position
    separators = ordering.separators
    # With each separator sorted in elimination order, messages are read almost sequentially.
    key_offsets = np.repeat(np.arange(clique_count) * clique_count, np.diff(separators.start))
    sorted_positions = np.sort(key_offsets + position[separators.variables]) - key_offsets
    parent = ordering.assign_buckets(separators)
    table_buckets = ordering.assign_buckets(masked_scopes)
    # A table with an empty masked scope is a constant, which any clique can hold.
    fallback_buckets = position[scopes.variables[scopes.start[:-1]]]
    table_buckets = np.where(table_buckets < clique_count, table_buckets, fallback_buckets)
    slot_buckets = np.concatenate([table_buckets, parent])
    return CliqueTree(
        variable=ordering.order,
        parent=parent,
        bucket_start=compute_offsets(np.bincount(slot_buckets, minlength=clique_count + 1)),
        bucket_slots=slot_buckets.argsort(kind="stable"),
        scope_start=np.concatenate([scopes.start, scopes.start[-1] + separators.start[1:]]),
        scope=np.concatenate([scopes.variables, ordering.order[sorted_positions]]),
    )


def _list_table_scopes(model: Snapshot, joint_scope: Ints | None) -> Scopes:
    """Return the scopes of the table slots of a `Plan`."""
    lengths = [np.diff(model.scope_start), np.ones(model.variable_count, np.int64)]
    variables = [model.edge_variable, np.arange(model.variable_count)]
    if joint_scope is not None:
        lengths.append(np.array([len(joint_scope)]))
        variables.append(joint_scope)
    return Scopes(compute_offsets(np.concatenate(lengths)), np.concatenate(variables))


class _TreeCache:
    """A thread-safe LRU cache, bounded in bytes. A failed search is cached as None."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: OrderedDict[Hashable, tuple[CliqueTree | None, int]] = OrderedDict()
        self._total_bytes = 0

    def get_or_build(
        self, key: Hashable, build_tree: Callable[[], CliqueTree | None]
    ) -> CliqueTree | None:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                return self._entries[key][0]
        tree = build_tree()
        entry_bytes = _BYTES_PER_CACHE_ENTRY + sum(array.nbytes for array in tree or ())
        with self._lock:
            if key not in self._entries:
                self._entries[key] = tree, entry_bytes
                self._total_bytes += entry_bytes
            while self._total_bytes > _MAX_CACHE_BYTES and len(self._entries) > _MIN_CACHE_ENTRIES:
                _, (_, evicted_bytes) = self._entries.popitem(last=False)
                self._total_bytes -= evicted_bytes
        return tree

    def clear_entries(self) -> None:
        with self._lock:
            self._entries.clear()
            self._total_bytes = 0


_tree_cache = _TreeCache()


def clear_plan_cache() -> None:
    """Discard every cached clique tree, so that the next query searches for an order again.

    Examples
    --------
    >>> clear_plan_cache()
    """
    _tree_cache.clear_entries()


@cache_per_snapshot
def _hash_structure(model: Snapshot) -> bytes:
    """Return a digest of the cardinalities and scopes, which are all that a tree depends on."""
    arrays = model.state_start, model.scope_start, model.edge_variable
    digest = hashlib.sha256(repr([len(array) for array in arrays]).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.digest()
