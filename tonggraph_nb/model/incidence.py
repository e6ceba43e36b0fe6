"""The index from each variable to its factors, updated in time independent of the model size."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from tonggraph_nb.model.records import FactorId, Ints, VariableId

# An edge is packed into one integer: `variable_id << _FACTOR_BITS | factor_id`.
_FACTOR_BITS = 32


class Incidence:
    """A log-structured index: sorted runs of bulk-inserted edges, and sets of single edits.

    >>> index = Incidence()
    >>> index.add_edges(np.array([0, 1, 1, 2]), np.array([7, 7, 8, 8]))
    >>> index.remove_factor(7, [0, 1]); index.add_factor(3, [1])
    >>> index[0], index[1]
    ([], [3, 8])
    """

    def __init__(self) -> None:
        self._runs: list[Ints] = []
        """Each is over twice as long as the next, so their number is logarithmic."""
        self._added: defaultdict[VariableId, set[FactorId]] = defaultdict(set)
        self._removed: defaultdict[VariableId, set[FactorId]] = defaultdict(set)

    def __getitem__(self, variable_id: VariableId) -> list[FactorId]:
        """Return the ids of the variable's factors, in ascending order."""
        if not self._runs:
            return sorted(self._added.get(variable_id, ()))
        factor_ids: set[FactorId] = set()
        low, high = variable_id << _FACTOR_BITS, (variable_id + 1) << _FACTOR_BITS
        for run in self._runs:
            factor_ids.update((run[run.searchsorted(low) : run.searchsorted(high)] - low).tolist())
        factor_ids.difference_update(self._removed.get(variable_id, ()))
        return sorted(factor_ids.union(self._added.get(variable_id, ())))

    def add_edges(self, variable_ids: Ints, factor_ids: Ints) -> None:
        """Add the edges `zip(variable_ids, factor_ids)`. The factor ids must be new."""
        run = variable_ids << _FACTOR_BITS
        run |= factor_ids
        while self._runs and len(self._runs[-1]) <= 2 * len(run):
            run = np.concatenate([self._runs.pop(), run])
        run.sort()
        self._runs.append(run)

    def add_factor(self, factor_id: FactorId, scope: Iterable[VariableId]) -> None:
        for variable_id in scope:
            self._added[variable_id].add(factor_id)

    def remove_factor(self, factor_id: FactorId, scope: Iterable[VariableId]) -> None:
        for variable_id in scope:
            if factor_id in self._added[variable_id]:
                self._added[variable_id].remove(factor_id)
            else:
                self._removed[variable_id].add(factor_id)
