"""An immutable copy of a model, or of a subgraph, as flat arrays: the input of inference.

Its V variables and F factors are indexed from 0 in order of id. An edge joins a factor to one
variable of its scope, and the E edges are indexed in factor order.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, wraps
from typing import Protocol, cast
from weakref import WeakKeyDictionary

import numpy as np

from tonggraph_nb.model.factors import Factors
from tonggraph_nb.model.names import Names
from tonggraph_nb.model.ragged import compute_offsets
from tonggraph_nb.model.records import (
    Bools,
    Evidence,
    FactorId,
    FactorTable,
    Floats,
    Ints,
    VariableId,
    VariableIndex,
)
from tonggraph_nb.model.variables import Domain, Variables


class ColumnStore(Protocol):
    """The part of a model that a snapshot copies."""

    variables: Variables
    factors: Factors


@dataclass(frozen=True, eq=False, repr=False)
class Snapshot(Names):
    """A factor graph in compressed sparse row form. Its arrays are read-only."""

    variable_ids: Ints
    """(V,) ascending."""
    state_start: Ints
    """(V + 1,) each variable's offset in a flat array over all states."""
    priors: Floats
    """Flat over all states; ones for a variable with no prior."""
    has_prior: Bools
    """(V,)"""
    factor_ids: Ints
    """(F,) ascending."""
    scope_start: Ints
    """(F + 1,) each factor's offset in `edge_variable`."""
    edge_variable: Ints
    """(E,) the index of each edge's variable."""
    table_start: Ints
    """(F + 1,) each factor's offset in `tables`."""
    tables: Floats
    """Each table flattened, with the last variable of its scope varying fastest."""
    is_cpd: Bools
    """(F,) a CPD's child is the first variable of its scope."""
    domain: Ints
    """(V,) indices into `domains`."""
    domains: list[Domain]
    names: Mapping[VariableId, str]
    labels: Mapping[VariableId, str]

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def __contains__(self, id: VariableId) -> bool:
        index = self.variable_ids.searchsorted(id)
        return bool(index < self.variable_count and self.variable_ids[index] == id)

    def __iter__(self) -> Iterator[VariableId]:
        return iter(self.variable_ids.tolist())

    @cached_property
    def _id_by_name(self) -> Mapping[str, VariableId]:  # type: ignore[override]
        return {name: id for id, name in self.names.items()}

    @property
    def variable_count(self) -> int:
        return len(self.variable_ids)

    @property
    def variable_indices(self) -> Sequence[VariableIndex]:
        """`range(variable_count)`, typed as indices."""
        return cast("Sequence[VariableIndex]", range(self.variable_count))

    @property
    def factor_count(self) -> int:
        return len(self.factor_ids)

    @cached_property
    def cardinalities(self) -> Ints:
        return np.diff(self.state_start)

    @property
    def edge_factor(self) -> Ints:
        """(E,) the index of each edge's factor."""
        return np.repeat(np.arange(self.factor_count), np.diff(self.scope_start))

    @cached_property
    def log_uniform_correction(self) -> float:
        """The term that turns ln Z into ln P(evidence) if there are no plain factors, else 0.

        A variable with neither a prior nor a CPD has weight 1 for each state, and is uniform.
        """
        if not self.is_cpd.all():
            return 0.0
        has_distribution = self.has_prior.copy()
        has_distribution[self.edge_variable[self.scope_start[:-1]]] = True
        return -float(np.log(self.cardinalities[~has_distribution]).sum())

    def has_same_distribution(self, other: Snapshot) -> bool:
        """Return whether both have the same ids, states, priors and tables. Names may differ."""
        fields = ("variable_ids", "priors", "scope_start", "edge_variable", "tables", "is_cpd")
        return self is other or (
            all(np.array_equal(getattr(self, name), getattr(other, name)) for name in fields)
            and all(self.get_states(v) == other.get_states(v) for v in self.variable_indices)
        )

    def find_index(self, key: object) -> VariableIndex:
        """Return the index of the variable whose id or name is `key`."""
        return VariableIndex(int(self.variable_ids.searchsorted(self.find_id(key))))

    def get_variable_id(self, variable: VariableIndex) -> VariableId:
        return VariableId(int(self.variable_ids[variable]))

    def get_factor_id(self, factor: int) -> FactorId:
        return FactorId(int(self.factor_ids[factor]))

    def get_variable_name(self, variable: VariableIndex) -> str:
        return self.get_name(self.get_variable_id(variable))

    def get_states(self, variable: VariableIndex) -> tuple[str, ...]:
        return self.domains[self.domain[variable]][1]

    def get_state_slice(self, variable: VariableIndex) -> slice:
        return slice(self.state_start[variable], self.state_start[variable + 1])

    def get_scope(self, factor: int) -> Ints:
        return self.edge_variable[self.scope_start[factor] : self.scope_start[factor + 1]]

    def get_table(self, factor: int) -> Floats:
        """Return a factor's table, with one axis for each variable of its scope."""
        flat = self.tables[self.table_start[factor] : self.table_start[factor + 1]]
        return flat.reshape(self.cardinalities[self.get_scope(factor)])

    def get_factor_record(self, factor: int) -> FactorTable:
        """Return a factor as a record, whose `variables` are ids and whose table is a view."""
        scope = tuple(self.variable_ids[self.get_scope(factor)].tolist())
        is_cpd = bool(self.is_cpd[factor])
        return FactorTable(self.get_factor_id(factor), scope, self.get_table(factor), is_cpd)

    def get_factor_title(self, factor: int) -> str:
        names = [self.get_variable_name(variable) for variable in self.get_scope(factor)]
        return format_factor_title(self.get_factor_id(factor), names, bool(self.is_cpd[factor]))

    def compute_likelihoods(self, evidence: Mapping[VariableId, Evidence]) -> Floats:
        """Return the likelihood of each state, flat over all states; 1 if there is no evidence."""
        weights = np.ones(len(self.priors))
        for id, observation in evidence.items():
            if id in self:
                weights[self.get_state_slice(self.find_index(id))] = observation.weights
        return weights


def cache_per_snapshot[Result](
    function: Callable[[Snapshot], Result],
) -> Callable[[Snapshot], Result]:
    """Memoize `function` for the lifetime of each snapshot, which the result must not reference."""
    cache: WeakKeyDictionary[Snapshot, Result] = WeakKeyDictionary()

    @wraps(function)
    def get_cached_result(snapshot: Snapshot) -> Result:
        if (result := cache.get(snapshot)) is None:
            result = cache[snapshot] = function(snapshot)
        return result

    return get_cached_result


def format_factor_title(id: int, names: list[str], is_cpd: bool) -> str:
    """Format a factor's title for messages, tables and drawings. `names` is in storage order.

    >>> format_factor_title(0, ["A", "B", "C"], True), format_factor_title(3, ["A", "B"], False)
    ('P(A | B, C)', 'f3(A, B)')
    """
    if not is_cpd:
        return f"f{id}({', '.join(names)})"
    return f"P({names[0]} | {', '.join(names[1:])})" if names[1:] else f"P({names[0]})"


def create_snapshot(model: ColumnStore, variable_ids: Ints, factor_ids: Ints) -> Snapshot:
    """Copy a subgraph, at a cost that is independent of the rest of the model.

    Both arrays are sorted, and `variable_ids` contains the scope of each of `factor_ids`.
    """
    variables, factors = model.variables, model.factors
    domain_indices, domain = np.unique(variables.domain[variable_ids], return_inverse=True)
    domains = [variables.domains[index] for index in domain_indices]
    cardinalities = np.array([len(states) for _, states in domains], dtype=np.int64)[domain]
    has_prior = variables.priors.length[variable_ids] > 0
    priors = stored_priors = variables.priors.gather(variable_ids)
    if not has_prior.all():
        priors = np.ones(cardinalities.sum())
        priors[np.repeat(has_prior, cardinalities)] = stored_priors

    def select_texts(texts: dict[VariableId, str]) -> dict[VariableId, str]:
        if len(variable_ids) == len(variables):
            return texts.copy()
        return {id: texts[id] for id in variable_ids.tolist() if id in texts}

    scope_ids = factors.scopes.gather(factor_ids)
    ids_are_indices = len(variable_ids) and variable_ids[-1] == len(variable_ids) - 1
    return Snapshot(
        variable_ids=variable_ids,
        state_start=compute_offsets(cardinalities),
        priors=priors,
        has_prior=has_prior,
        factor_ids=factor_ids,
        scope_start=compute_offsets(factors.scopes.length[factor_ids]),
        edge_variable=scope_ids if ids_are_indices else variable_ids.searchsorted(scope_ids),
        table_start=compute_offsets(factors.tables.length[factor_ids]),
        tables=factors.tables.gather(factor_ids),
        is_cpd=factors.is_cpd[factor_ids],
        domain=domain,
        domains=domains,
        names=select_texts(variables.names),
        labels=select_texts(variables.labels),
    )
