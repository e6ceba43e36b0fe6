"""The bucket tree of an elimination order: each step's factors and separator, from scopes alone.

The n initial factors have the indices 0 to n - 1, and step i (from 0) creates factor n + i.
"""

import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from tonggraph_nb.errors import ModelError, format_list, suggest_choices
from tonggraph_nb.inference.elimination.factor import validate_variables
from tonggraph_nb.inference.ordering.heuristics import (
    HEURISTICS,
    MAX_PLAN_CELLS,
    Heuristic,
    Ordering,
    Scopes,
    find_order,
)
from tonggraph_nb.inference.runtime import memory
from tonggraph_nb.inference.runtime.progress import Progress
from tonggraph_nb.model.ragged import compute_offsets
from tonggraph_nb.model.values import MAX_SCOPE

DEFAULT_HEURISTIC = "min-fill"
# A product and the partial product before it, each with an array of exponents.
_BYTES_PER_PRODUCT_CELL = 32
# The final product, its normalised copies, and a DataFrame with a level for each variable.
_BYTES_PER_QUERY_CELL = 96
_MEMORY_ADVICE = "Another order, such as 'min-fill' or 'min-weight', may need less. "


@dataclass(frozen=True, eq=False)
class BucketTree[Var: Hashable]:
    """The symbolic result of an elimination order. `Var` is the type of the variables' names."""

    cardinalities: Mapping[Var, int]
    query: list[Var]
    ordering: Ordering
    order: list[Var]
    initial_factor_count: int
    buckets: list[list[int]]
    """By step: the indices of its input factors. One more bucket holds those left at the end."""
    separators: list[list[Var]]
    """By step: the scope of the factor that it creates."""

    @cached_property
    def product_cells(self) -> list[int]:
        """By step: the cell count of its product."""
        steps = zip(self.order, self.separators, strict=True)
        return [self.count_cells([variable, *separator]) for variable, separator in steps]

    @property
    def induced_width(self) -> int:
        """The largest number of variables in a product, the final one included, minus 1."""
        return max([len(self.query) - 1, 0, *map(len, self.separators)])

    def count_cells(self, scope: Iterable[Var]) -> int:
        return math.prod(map(self.cardinalities.__getitem__, scope))

    def require_memory(self, max_memory: float | None) -> None:
        """Raise if the peak memory exceeds `max_memory`, or a product has too many axes."""
        offset = self.initial_factor_count
        factor_bytes = [8 * self.count_cells(separator) for separator in self.separators]
        live_bytes, peak_bytes = 0, _BYTES_PER_QUERY_CELL * self.count_cells(self.query)
        subject = f"The joint table of {format_list(self.query)} needs"
        for step, cells in enumerate(self.product_cells):
            live_bytes += factor_bytes[step]
            if (step_bytes := live_bytes + _BYTES_PER_PRODUCT_CELL * cells) > peak_bytes:
                peak_bytes = step_bytes
                subject = (
                    f"Eliminating {self.order[step]!r} makes a table of "
                    f"{memory.format_count(cells)} cells, which needs"
                )
            live_bytes -= sum(
                factor_bytes[index - offset] for index in self.buckets[step] if index >= offset
            )
        memory.require_memory(peak_bytes, max_memory, subject, _MEMORY_ADVICE)
        if self.induced_width >= MAX_SCOPE:
            raise ModelError(
                f"This order makes a product of {self.induced_width + 1} variables; the limit is "
                f"{MAX_SCOPE}. Try order='min-fill'."
            )


def build_bucket_tree[Var: Hashable](
    cardinalities: Mapping[Var, int],
    scopes: Sequence[Sequence[Var]],
    query: list[Var],
    order: str | Iterable[Var] | None,
    *,
    partial: bool = False,
    max_cells: float = MAX_PLAN_CELLS,
    progress: Progress | None = None,
) -> BucketTree[Var]:
    """Validate an explicit `order` or apply the heuristic that it names, and assign the buckets.

    Raises `ModelTooLargeError` as soon as the products exceed `max_cells` in total.
    """
    names = list(cardinalities)
    indices = {name: index for index, name in enumerate(names)}
    _require_known_variables(query, indices, "query")
    if order is None or isinstance(order, str):
        heuristic, rank = _find_heuristic(order, indices), np.zeros(len(names))
        rank[[indices[name] for name in query]] = math.inf
    else:
        explicit_order = _validate_order(order, indices, query, partial)
        heuristic, rank = Heuristic(), np.full(len(names), math.inf)
        rank[[indices[name] for name in explicit_order]] = np.arange(len(explicit_order))
    flat_scopes = Scopes(
        compute_offsets([len(scope) for scope in scopes]),
        np.array([indices[name] for scope in scopes for name in scope], np.int64),
    )
    sizes = np.array(list(cardinalities.values()), np.int64)
    ordering = find_order(
        sizes, flat_scopes, heuristic, rank=rank, max_cells=max_cells, progress=progress
    )
    if not ordering.complete:
        raise memory.build_memory_error(
            8 * min(ordering.cells, max_cells),
            f"Eliminating {names[ordering.failed_variable]!r} in this order needs more than",
            _MEMORY_ADVICE,
        )
    buckets: list[list[int]] = [[] for _ in range(len(ordering.order) + 1)]
    factor_steps = np.concatenate(
        [ordering.assign_buckets(flat_scopes), ordering.assign_buckets(ordering.separators)]
    )
    for factor_index, step in enumerate(factor_steps.tolist()):
        buckets[step].append(factor_index)
    separator_start, separator_variables = (array.tolist() for array in ordering.separators)
    separators = [
        [names[index] for index in sorted(separator_variables[start:stop])]
        for start, stop in pairwise(separator_start)
    ]
    eliminated = [names[index] for index in ordering.order.tolist()]
    return BucketTree(cardinalities, query, ordering, eliminated, len(scopes), buckets, separators)


def to_order_list[Key](order: Iterable[Key]) -> list[Key]:
    """Return `order` as a list. Raises `ModelError` unless it is an ordered iterable."""
    if isinstance(order, set | frozenset | Mapping) or not isinstance(order, Iterable):
        raise ModelError(
            f"order must be a list of variables, or one of {format_list(HEURISTICS)}, "
            f"not {order!r}."
        )
    return list(order)


def build_incomplete_order_error(missing_variables: Sequence[Hashable]) -> ModelError:
    return ModelError(
        f"The order omits {format_list(missing_variables)}. List every variable that is not in the "
        "query or observed, or name a heuristic such as 'min-fill'."
    )


def _find_heuristic[Var](name: str | None, indices: Mapping[Var, int]) -> Heuristic:
    """Look up `name` in `HEURISTICS`, ignoring case and the kind of word separator."""
    name = DEFAULT_HEURISTIC if name is None else name
    if heuristic := HEURISTICS.get(name.lower().replace("_", "-").replace(" ", "-")):
        return heuristic
    hint = f" To eliminate that variable, give a list: [{name!r}]." if name in indices else ""
    raise ModelError(
        f"There is no heuristic named {name!r}. {suggest_choices(name, HEURISTICS)}{hint}"
    )


def _validate_order[Var: Hashable](
    order: Iterable[Var], indices: Mapping[Var, int], query: list[Var], partial: bool
) -> list[Var]:
    variables = validate_variables(to_order_list(order), "The variables of the order")
    _require_known_variables(variables, indices, "order")
    eliminated = set(variables)
    if eliminated_query := [name for name in query if name in eliminated]:
        raise ModelError(
            f"The order eliminates {format_list(eliminated_query)}, which is in the query. "
            "Remove it from the order."
        )
    covered = eliminated.union(query)
    if not partial and (missing_variables := [name for name in indices if name not in covered]):
        raise build_incomplete_order_error(missing_variables)
    return variables


def _require_known_variables[Var](
    names: list[Var], indices: Mapping[Var, int], parameter: str
) -> None:
    for name in names:
        if name not in indices:
            choices = suggest_choices(str(name), map(str, indices))
            raise ModelError(f"The {parameter} has {name!r}, which is in no factor. {choices}")
