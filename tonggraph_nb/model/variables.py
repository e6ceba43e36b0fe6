"""Columnar storage of a model's variables."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from tonggraph_nb.model.names import Names, get_default_name
from tonggraph_nb.model.ragged import RaggedArray, ensure_capacity
from tonggraph_nb.model.records import Bools, Floats, Ints, Variable, VariableId

type Domain = tuple[str, tuple[str, ...]]
"""The kind ("binary" or "categorical") and the state labels."""


class Variables(Names):
    """Maps ids to `Variable` records, which are built on demand. It does not validate them."""

    names: dict[VariableId, str]
    _id_by_name: dict[str, VariableId]

    def __init__(self) -> None:
        self.alive: Bools = np.zeros(0, dtype=bool)
        """For each id, whether the variable exists."""
        self.domain: Ints = np.zeros(0, dtype=np.int64)
        """For each id, an index into `domains`, which is append-only."""
        self.domains: list[Domain] = []
        self.priors = RaggedArray(np.float64)
        self.names, self._id_by_name = {}, {}
        self.labels: dict[VariableId, str] = {}
        self.owners: dict[VariableId, int] = {}
        """The id of each variable's owner node."""
        self.owned: defaultdict[int, set[VariableId]] = defaultdict(set)
        """The inverse of `owners`."""
        self._posteriors: dict[VariableId, tuple[float, ...]] = {}
        self._index_by_domain: dict[Domain, int] = {}
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def __contains__(self, id: VariableId) -> bool:
        return 0 <= id < len(self.alive) and self.alive.item(id)

    def __iter__(self) -> Iterator[VariableId]:
        return iter(self.get_ids().tolist())

    @property
    def has_posteriors(self) -> bool:
        return bool(self._posteriors)

    def get_ids(self) -> Ints:
        return np.flatnonzero(self.alive)

    def get_states(self, id: VariableId) -> tuple[str, ...]:
        return self.domains[self.domain[id]][1]

    def get_cardinalities(self, ids: Ints) -> Ints:
        return np.array([len(states) for _, states in self.domains], np.int64)[self.domain[ids]]

    def has_prior(self, id: VariableId) -> bool:
        return self.priors.length.item(id) > 0

    def find_record(self, key: object) -> Variable:
        """Return the record of the variable whose id or name is `key`."""
        return self[self.find_id(key)]

    def get(self, id: VariableId) -> Variable | None:
        return self[id] if id in self else None  # noqa: SIM401

    def __getitem__(self, id: VariableId) -> Variable:
        domain, states = self.domains[self.domain.item(id)]
        prior = tuple(self.priors[id].tolist()) if self.has_prior(id) else None
        owner_id, posterior = self.owners.get(id), self._posteriors.get(id)
        name, label = self.get_name(id), self.labels.get(id)
        return Variable(id, name, domain, states, owner_id, prior, posterior, label)

    def __setitem__(self, id: VariableId, variable: Variable) -> None:
        self._reserve_ids(id + 1)
        self._clear_sparse_fields(id)
        self._count += not self.alive[id]
        self.alive[id] = True
        self.domain[id] = self._intern_domain((variable.domain, variable.states))
        self.priors[id] = variable.prior or ()
        self._set_sparse_fields(variable)

    def __delitem__(self, id: VariableId) -> None:
        self._clear_sparse_fields(id)
        self.priors[id] = ()
        self.alive[id] = False
        self._count -= 1

    def insert_columns(self, ids: Ints, domain: Domain, priors: Floats | None) -> None:
        """Insert unnamed variables of one domain. `priors` has a row for each of the new `ids`."""
        self._insert_ids(ids, self._intern_domain(domain))
        if priors is not None:
            self.priors.insert_segments(ids, np.full(len(ids), priors.shape[1]), priors.ravel())

    def insert_records(self, records: Sequence[Variable]) -> None:
        """Insert variables whose ids are new."""
        ids = np.array([record.id for record in records], np.int64)
        self._insert_ids(ids, [self._intern_domain((r.domain, r.states)) for r in records])
        priors = [record.prior or () for record in records]
        if any(priors):
            lengths = np.fromiter(map(len, priors), np.int64)
            self.priors.insert_segments(
                ids, lengths, np.fromiter(chain.from_iterable(priors), np.float64)
            )
        for record in records:
            self._set_sparse_fields(record)

    def rebuild_indexes(self, discarded_ids: slice) -> None:
        """Remove `discarded_ids`, which have no sparse fields, and recompute all derived data."""
        self.alive[discarded_ids] = False
        self.priors.clear_segments(discarded_ids)
        self._count = int(np.count_nonzero(self.alive))
        self._id_by_name = {name: id for id, name in self.names.items()}
        self.owned = defaultdict(set)
        for id, owner_id in self.owners.items():
            self.owned[owner_id].add(id)

    def _insert_ids(self, ids: Ints, domain_indices: int | list[int]) -> None:
        self._reserve_ids(int(ids.max(initial=-1)) + 1)
        self.alive[ids] = True
        self.domain[ids] = domain_indices
        self._count += len(ids)

    def _reserve_ids(self, id_count: int) -> None:
        if id_count > len(self.alive):
            alive = ensure_capacity(self.alive, id_count)
            self.domain = ensure_capacity(self.domain, len(alive))
            self.priors.reserve_ids(len(alive))
            self.alive = alive  # Assigned last, so that an interrupted call is repeated.

    def _intern_domain(self, domain: Domain) -> int:
        if (index := self._index_by_domain.get(domain)) is None:
            self.domains.append(domain)
            index = self._index_by_domain[domain] = len(self.domains) - 1
        return index

    def _set_sparse_fields(self, variable: Variable) -> None:
        """Store the fields that are held in dicts: name, label, owner and posterior."""
        id = variable.id
        if variable.name != get_default_name(id):
            self.names[id], self._id_by_name[variable.name] = variable.name, id
        if variable.label is not None:
            self.labels[id] = variable.label
        if variable.owner_id is not None:
            self.owners[id] = variable.owner_id
            self.owned[variable.owner_id].add(id)
        if variable.posterior is not None:
            self._posteriors[id] = variable.posterior

    def _clear_sparse_fields(self, id: VariableId) -> None:
        if id in self.names:
            self._id_by_name.pop(self.names.pop(id), None)
        if id in self.owners:
            self.owned[self.owners.pop(id)].discard(id)
        self._posteriors.pop(id, None)
        self.labels.pop(id, None)
