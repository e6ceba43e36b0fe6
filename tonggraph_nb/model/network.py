"""The Bayesian network view of a snapshot: the directed graph that its CPDs define.

Variables and factors are snapshot indices. V, F and E are the numbers of variables, factors and
factor-graph edges. Every array is computed on first use and is read-only.
"""

from enum import IntFlag
from functools import cached_property
from graphlib import TopologicalSorter

import numpy as np
from numpy.typing import NDArray

from tonggraph_nb.model.ragged import compute_offsets
from tonggraph_nb.model.records import Bools, Ints, VariableIndex
from tonggraph_nb.model.snapshot import Snapshot, cache_per_snapshot

NO_INDEX = -1
"""The CPD of a variable that has none, and the child of a factor that is not a CPD."""


class DistributionKind(IntFlag):
    """What defines a variable's distribution. With `BOTH`, the prior multiplies the CPD."""

    NONE = 0
    PRIOR = 1
    CPD = 2
    BOTH = PRIOR | CPD


class BayesianNetwork:
    """CPDs, arcs and incidence. A factor that is not a CPD has no child and adds no arc.

    >>> import tonggraph_nb as tg
    >>> graph = tg.Graph()
    >>> grass, rain = graph.add_variable(), graph.add_variable(prior=[0.8, 0.2])
    >>> _ = graph.add_cpd(grass, [rain], [0.9, 0.1, 0.2, 0.8])
    >>> network = get_bayesian_network(graph.model.get_snapshot())
    >>> network.cpd_by_variable, network.get_children(1), network.topological_order
    (array([ 0, -1]), array([0]), array([1, 0]))
    """

    def __init__(self, snapshot: Snapshot) -> None:
        # A reference to the snapshot itself would keep its cache entry alive forever.
        self._variable_count = snapshot.variable_count
        self._scope_start = snapshot.scope_start
        self._edge_variable = snapshot.edge_variable
        self._is_cpd = snapshot.is_cpd
        self._has_prior = snapshot.has_prior

    @cached_property
    def cpds(self) -> Ints:
        """The indices of the factors that are CPDs, in ascending order."""
        return _make_read_only(np.flatnonzero(self._is_cpd))

    @cached_property
    def cpd_children(self) -> Ints:
        """The child of each of `cpds`."""
        return _make_read_only(self._edge_variable[self._scope_start[self.cpds]])

    @cached_property
    def child_by_factor(self) -> Ints:
        """(F,) each factor's child, or `NO_INDEX`."""
        children = np.full(len(self._is_cpd), NO_INDEX)
        children[self.cpds] = self.cpd_children
        return _make_read_only(children)

    @cached_property
    def cpd_by_variable(self) -> Ints:
        """(V,) the index of each variable's CPD, or `NO_INDEX`."""
        cpds = np.full(self._variable_count, NO_INDEX)
        cpds[self.cpd_children] = self.cpds
        return _make_read_only(cpds)

    @cached_property
    def has_cpd(self) -> Bools:
        """(V,)"""
        return _make_read_only(self.cpd_by_variable != NO_INDEX)

    @cached_property
    def has_distribution(self) -> Bools:
        """(V,) whether each variable has a prior, a CPD or both."""
        return _make_read_only(self._has_prior | self.has_cpd)

    @cached_property
    def has_potential(self) -> Bools:
        """(V,) whether each variable is in the scope of a factor that is not a CPD."""
        mask = np.zeros(self._variable_count, bool)
        mask[self._edge_variable[np.repeat(~self._is_cpd, np.diff(self._scope_start))]] = True
        return _make_read_only(mask)

    @cached_property
    def arcs(self) -> tuple[Ints, Ints]:
        """The parent and the child of each arc, in the order of the factor-graph edges."""
        edge_child = np.repeat(self.child_by_factor, np.diff(self._scope_start))
        is_arc = (edge_child != NO_INDEX) & (edge_child != self._edge_variable)
        return _make_read_only(self._edge_variable[is_arc]), _make_read_only(edge_child[is_arc])

    @cached_property
    def topological_order(self) -> Ints:
        """(V,) the variables, each after its parents. Those with no parents are first."""
        sorter: TopologicalSorter[int] = TopologicalSorter()
        parents, children = self.arcs
        is_root = np.ones(self._variable_count, bool)
        is_root[children] = False
        for parent, child in zip(parents.tolist(), children.tolist(), strict=True):
            sorter.add(child, parent)
        order = np.fromiter(sorter.static_order(), np.int64)
        return _make_read_only(np.append(np.flatnonzero(is_root), order[~is_root[order]]))

    @cached_property
    def incidence(self) -> tuple[Ints, Ints]:
        """(V + 1,) offsets into (E,) factor indices, which are grouped by variable and ascend."""
        edge_factor = np.repeat(np.arange(len(self._is_cpd)), np.diff(self._scope_start))
        degrees = np.bincount(self._edge_variable, minlength=self._variable_count)
        factors = edge_factor[np.argsort(self._edge_variable, kind="stable")]
        return _make_read_only(compute_offsets(degrees)), _make_read_only(factors)

    def get_cpd(self, variable: VariableIndex) -> int | None:
        """Return the factor index of the variable's CPD, or None if it has none."""
        cpd = int(self.cpd_by_variable[variable])
        return None if cpd == NO_INDEX else cpd

    def get_child(self, factor: int) -> VariableIndex | None:
        """Return the factor's child, or None if it is not a CPD."""
        child = int(self.child_by_factor[factor])
        return None if child == NO_INDEX else VariableIndex(child)

    def get_distribution_kind(self, variable: VariableIndex) -> DistributionKind:
        kind = DistributionKind.PRIOR if self._has_prior[variable] else DistributionKind.NONE
        return kind | DistributionKind.CPD if self.has_cpd[variable] else kind

    def get_parents(self, variable: VariableIndex) -> Ints:
        """Return the variable's parents, in the order of its CPD's axes."""
        if (cpd := self.get_cpd(variable)) is None:
            return self._edge_variable[:0]
        return self._edge_variable[self._scope_start[cpd] + 1 : self._scope_start[cpd + 1]]

    def get_children(self, variable: VariableIndex) -> Ints:
        """Return the variable's children, in the order of their CPDs."""
        children = self.child_by_factor[self.get_incident_factors(variable)]
        return children[(children != NO_INDEX) & (children != variable)]

    def get_incident_factors(self, variable: VariableIndex) -> Ints:
        """Return the factors whose scope contains the variable, in ascending order."""
        offsets, factors = self.incidence
        return factors[offsets[variable] : offsets[variable + 1]]


@cache_per_snapshot
def get_bayesian_network(snapshot: Snapshot) -> BayesianNetwork:
    """Return the snapshot's view, which all callers share."""
    return BayesianNetwork(snapshot)


def _make_read_only[Scalar: np.generic](array: NDArray[Scalar]) -> NDArray[Scalar]:
    array.flags.writeable = False
    return array
