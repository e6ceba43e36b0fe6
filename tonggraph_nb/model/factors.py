"""Columnar storage of a model's factors."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from tonggraph_nb.model.incidence import Incidence
from tonggraph_nb.model.ragged import RaggedArray, compute_offsets, ensure_capacity
from tonggraph_nb.model.records import Bools, FactorId, FactorTable, Floats, Ints, VariableId

type Shape = tuple[int, ...]

# Below this many scopes, a Python loop interns shapes faster than the fixed cost of numpy calls.
_MIN_VECTORIZED_SCOPES = 500


@dataclass(frozen=True, eq=False)
class ScopeBatch:
    """The scopes of F factors, concatenated into E edges. `builder.validate_scopes` creates it."""

    arities: Ints
    """(F,) the number of variables in each scope."""
    variable_ids: Ints
    """(E,) in storage order: a CPD's child is first."""
    cardinalities: Ints
    """(E,) the state count of each edge's variable."""

    def __len__(self) -> int:
        return len(self.arities)

    @cached_property
    def starts(self) -> Ints:
        """(F,) the index of each scope's first edge."""
        return compute_offsets(self.arities)[:-1]

    @cached_property
    def common_shape(self) -> Shape | None:
        """The shape of every table, or None if the shapes differ."""
        arity = self.arities[0]
        if (self.arities != arity).any():
            return None
        is_periodic = np.array_equal(self.cardinalities[arity:], self.cardinalities[:-arity])
        return tuple(self.cardinalities[:arity].tolist()) if is_periodic else None

    @cached_property
    def entry_counts(self) -> Ints:
        """(F,) the size of each table."""
        if self.common_shape:
            return np.broadcast_to(np.prod(self.common_shape), len(self))
        return np.multiply.reduceat(self.cardinalities, self.starts)


class Factors:
    """Maps ids to `FactorTable` records, which are built on demand. It does not validate them."""

    def __init__(self) -> None:
        self.scopes = RaggedArray(np.int64)
        """The variable ids of each factor. A factor exists if its scope is not empty."""
        self.tables = RaggedArray(np.float64)
        """Each table flattened, with the last variable of its scope varying fastest."""
        self.is_cpd: Bools = np.zeros(0, dtype=bool)
        self.cpd_id_by_child: dict[VariableId, FactorId] = {}
        self._shape_indices: NDArray[np.int32] = np.zeros(0, dtype=np.int32)
        """For each id, an index into `_shapes`, which is append-only."""
        self._shapes: list[Shape] = []
        self._index_by_shape: dict[Shape, int] = {}
        self._count = 0
        self._incidence = Incidence()

    def __len__(self) -> int:
        return self._count

    def __contains__(self, id: FactorId) -> bool:
        return 0 <= id < len(self.is_cpd) and self.scopes.length.item(id) > 0

    def __iter__(self) -> Iterator[FactorId]:
        return iter(self.get_ids().tolist())

    def get_ids(self) -> Ints:
        return np.flatnonzero(self.scopes.length)

    def get_scope(self, id: FactorId) -> list[VariableId]:
        return self.scopes[id].tolist()

    def get(self, id: FactorId) -> FactorTable | None:
        return self[id] if id in self else None  # noqa: SIM401

    def __getitem__(self, id: FactorId) -> FactorTable:
        table = self.tables[id].reshape(self._shapes[self._shape_indices[id]]).copy()
        table.flags.writeable = False
        return FactorTable(id, tuple(self.get_scope(id)), table, self.is_cpd.item(id))

    def __setitem__(self, id: FactorId, factor: FactorTable) -> None:
        self._reserve_ids(id + 1)
        if id in self:
            self._remove_from_indexes(id)
        self._incidence.add_factor(id, factor.variables)
        if (child := factor.child) is not None:
            self.cpd_id_by_child[child] = id
        shape_index = self._intern_shape(factor.table.shape)
        self.scopes[id], self.is_cpd[id] = factor.variables, factor.is_cpd
        self.tables[id], self._shape_indices[id] = factor.table.ravel(), shape_index
        self._count += 1

    def __delitem__(self, id: FactorId) -> None:
        self._remove_from_indexes(id)
        self.tables[id] = self.scopes[id] = ()

    def insert_columns(self, ids: Ints, scopes: ScopeBatch, entries: Floats, is_cpd: Bools) -> None:
        """Insert factors with the new `ids`. `entries` is their flattened tables, concatenated."""
        self._reserve_ids(int(ids.max()) + 1)
        self.scopes.insert_segments(ids, scopes.arities, scopes.variable_ids)
        self.is_cpd[ids] = is_cpd
        self._add_to_indexes(ids, scopes.arities, scopes.variable_ids)
        self.tables.insert_segments(ids, scopes.entry_counts, entries)
        self._shape_indices[ids] = self._intern_shapes(scopes)

    def rebuild_indexes(self, discarded_ids: slice) -> None:
        """Remove `discarded_ids`, and recompute everything that is derived from the scopes."""
        self.scopes.clear_segments(discarded_ids)
        self.tables.clear_segments(discarded_ids)
        self.cpd_id_by_child, self._count, self._incidence = {}, 0, Incidence()
        ids = self.get_ids()
        arities = self.scopes.length[ids].astype(np.int64)
        self._add_to_indexes(ids, arities, self.scopes.gather(ids))

    def get_incident_factors(self, variable_id: VariableId) -> list[FactorId]:
        """Return the ids of the factors whose scope contains the variable, in ascending order."""
        return self._incidence[variable_id]

    def get_parents(self, variable_id: VariableId) -> list[VariableId]:
        cpd_id = self.cpd_id_by_child.get(variable_id)
        return [] if cpd_id is None else self.get_scope(cpd_id)[1:]

    def get_children(self, variable_id: VariableId) -> list[VariableId]:
        own_cpd_id = self.cpd_id_by_child.get(variable_id)
        return [
            self.get_scope(id)[0]
            for id in self._incidence[variable_id]
            if id != own_cpd_id and self.is_cpd[id]
        ]

    def _add_to_indexes(self, ids: Ints, arities: Ints, variable_ids: Ints) -> None:
        if (is_cpd := self.is_cpd[ids]).any():
            children = variable_ids[compute_offsets(arities)[:-1][is_cpd]]
            self.cpd_id_by_child.update(zip(children.tolist(), ids[is_cpd].tolist(), strict=True))
        self._count += len(ids)
        self._incidence.add_edges(variable_ids, np.repeat(ids, arities))

    def _remove_from_indexes(self, id: FactorId) -> None:
        scope = self.get_scope(id)
        self._incidence.remove_factor(id, scope)
        if self.is_cpd[id]:
            self.cpd_id_by_child.pop(scope[0], None)
        self._count -= 1

    def _intern_shape(self, shape: Shape) -> int:
        if (index := self._index_by_shape.get(shape)) is None:
            self._shapes.append(shape)
            index = self._index_by_shape[shape] = len(self._shapes) - 1
        return index

    def _intern_shapes(self, scopes: ScopeBatch) -> int | list[int] | Ints:
        """Return the shape index of each scope, or one index if it applies to all."""
        if len(scopes) < _MIN_VECTORIZED_SCOPES:
            axes = iter(scopes.cardinalities.tolist())
            shapes_by_scope = (tuple(islice(axes, arity)) for arity in scopes.arities.tolist())
            return list(map(self._intern_shape, shapes_by_scope))
        if scopes.common_shape:
            return self._intern_shape(scopes.common_shape)
        shape_indices = np.empty(len(scopes), np.int64)
        for arity in np.flatnonzero(np.bincount(scopes.arities)):
            factors = np.flatnonzero(scopes.arities == arity)
            shapes = scopes.cardinalities[scopes.starts[factors, None] + np.arange(arity)]
            order = np.lexsort(shapes.T)  # Much faster than `np.unique(shapes, axis=0)`.
            shapes = shapes[order]
            is_first = np.append(True, (shapes[1:] != shapes[:-1]).any(axis=1))
            interned = [self._intern_shape(tuple(shape)) for shape in shapes[is_first].tolist()]
            shape_indices[factors[order]] = np.array(interned)[is_first.cumsum() - 1]
        return shape_indices

    def _reserve_ids(self, id_count: int) -> None:
        if id_count > len(self.is_cpd):
            is_cpd = ensure_capacity(self.is_cpd, id_count)
            self._shape_indices = ensure_capacity(self._shape_indices, len(is_cpd))
            self.scopes.reserve_ids(len(is_cpd))
            self.tables.reserve_ids(len(is_cpd))
            self.is_cpd = is_cpd  # Assigned last, so that an interrupted call is repeated.
