"""Reduce a model to the variables and factors that one query depends on.

1. An observed variable has size 1, so it no longer connects its factors to each other.
2. A barren node sums to 1, and is removed with its CPD. A variable is barren if it is not in the
   query, has no evidence, prior or plain factor, and has only barren children.
3. A component that the evidence separates from the query only scales the result, unless its
   weight is 0. So of its factors only those with a zero entry are kept.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tonggraph_nb.inference.runtime.jit import Kernel
from tonggraph_nb.model.network import get_bayesian_network
from tonggraph_nb.model.records import Bools, Evidence, Floats, Ints, VariableId
from tonggraph_nb.model.snapshot import Snapshot, cache_per_snapshot


@dataclass(frozen=True, eq=False)
class PrunedModel:
    """A snapshot with its evidence as arrays, and masks of the nodes that a query depends on."""

    model: Snapshot
    likelihoods: Floats
    """Flat over all states; ones for a variable without evidence."""
    evidence_mask: Bools
    """By variable: whether it has evidence, hard or soft."""
    reduced_cardinalities: Ints
    """By variable: the number of states to sum over; 1 if it is observed or pruned."""
    observed_states: Ints
    """By variable: the index of its observed state, or 0 if it has none."""
    variable_mask: Bools
    """By variable: False if it is pruned."""
    factor_mask: Bools
    """By factor: False if it is pruned."""


def apply_evidence(model: Snapshot, evidence: Mapping[VariableId, Evidence]) -> PrunedModel:
    """Fix each observed variable at its state, and prune nothing.

    Evidence on a variable outside `model` is ignored.
    """
    variable_count = model.variable_count
    likelihoods, evidence_mask = np.ones(len(model.priors)), np.zeros(variable_count, bool)
    sizes, observed_states = model.cardinalities.copy(), np.zeros(variable_count, int)
    # Memoryviews read and write Python numbers, which is several times faster in this loop.
    variable_ids, state_start = model.variable_ids.data, model.state_start.data
    mask_view, size_view, state_view = evidence_mask.data, sizes.data, observed_states.data
    indices = model.variable_ids.searchsorted(list(evidence)).tolist()
    for (variable_id, observation), variable in zip(evidence.items(), indices, strict=True):
        if variable < variable_count and variable_ids[variable] == variable_id:
            weights = observation.weights
            likelihoods[state_start[variable] : state_start[variable + 1]] = weights
            mask_view[variable] = True
            if weights.count(0) == len(weights) - 1:
                size_view[variable], state_view[variable] = 1, weights.index(max(weights))
    masks = np.ones(variable_count, bool), np.ones(model.factor_count, bool)
    return PrunedModel(model, likelihoods, evidence_mask, sizes, observed_states, *masks)


def prune_model(
    model: Snapshot,
    evidence: Mapping[VariableId, Evidence],
    query: Ints,
    *,
    preserve_partition: bool = False,
) -> PrunedModel:
    """Keep what the posterior of `query` depends on, and with `preserve_partition` also Z."""
    pruned = apply_evidence(model, evidence)
    if len(query) < model.variable_count:
        structure = _build_structure(model)
        variable_mask = pruned.evidence_mask | structure.never_barren
        variable_mask[query] = True
        work, buffer = 5 * len(structure.scope), np.empty(model.variable_count, np.int64)
        remove_barren_nodes(work, structure, variable_mask, pruned.factor_mask, buffer)
        if not preserve_partition:
            state = PruningState(
                pruned.reduced_cardinalities,
                pruned.evidence_mask,
                variable_mask,
                pruned.factor_mask,
            )
            has_query = np.zeros(model.variable_count, bool)
            remove_separated_components(work, structure, state, query.copy(), buffer, has_query)
        pruned.reduced_cardinalities[~variable_mask], pruned.variable_mask[:] = 1, variable_mask
    return pruned


def find_relevant_nodes(
    model: Snapshot, evidence: Mapping[VariableId, Evidence], query: Iterable[int] = ()
) -> tuple[Ints, Ints]:
    """Return the indices of the factors and of the variables that are not barren.

    Only these can affect the posterior of `query` or the probability of `evidence`.
    """
    pruned = prune_model(model, evidence, np.fromiter(query, np.int64), preserve_partition=True)
    return np.flatnonzero(pruned.factor_mask), np.flatnonzero(pruned.variable_mask)


class ModelStructure(NamedTuple):
    """The kernels' input that does not depend on the query or the evidence."""

    scope_start: Ints  # by factor: its range of `scope`
    scope: Ints
    cpd_by_variable: Ints  # a factor index, or -1
    never_barren: Bools  # by variable: whether it has a prior, a plain factor, or no CPD
    has_zero: Bools  # by factor


class PruningState(NamedTuple):
    """The arrays of a `PrunedModel` that `remove_separated_components` reads and updates."""

    sizes: Ints
    evidence_mask: Bools
    variable_mask: Bools
    factor_mask: Bools


@cache_per_snapshot
def _build_structure(model: Snapshot) -> ModelStructure:
    network = get_bayesian_network(model)
    never_barren = model.has_prior | network.has_potential | ~network.has_cpd
    has_zero = np.minimum.reduceat(model.tables, model.table_start[:-1]) == 0
    return ModelStructure(
        model.scope_start, model.edge_variable, network.cpd_by_variable, never_barren, has_zero
    )


@Kernel
def remove_barren_nodes(
    structure: ModelStructure, variable_mask: Bools, factor_mask: Bools, stack: Ints
) -> None:
    """Extend `variable_mask` to its ancestral set, and clear `factor_mask` for the other CPDs."""
    stack_size = 0
    for variable in range(len(variable_mask)):
        if variable_mask[variable]:
            stack[stack_size] = variable
            stack_size += 1
    while stack_size:
        stack_size -= 1
        cpd = structure.cpd_by_variable[stack[stack_size]]
        if cpd >= 0:
            for edge in range(structure.scope_start[cpd] + 1, structure.scope_start[cpd + 1]):
                parent = structure.scope[edge]
                if not variable_mask[parent]:
                    variable_mask[parent] = True
                    stack[stack_size] = parent
                    stack_size += 1
    for variable in range(len(variable_mask)):
        if not variable_mask[variable]:
            factor_mask[structure.cpd_by_variable[variable]] = False


@Kernel
def remove_separated_components(
    structure: ModelStructure, state: PruningState, query: Ints, parents: Ints, has_query: Bools
) -> None:
    """Prune the connected components of unobserved variables that contain no `query` variable.

    A factor with a zero entry is kept in any component, with its variables. `parents` is the
    union-find forest, and `has_query` is indexed by its roots and must start all false.
    """
    for variable in range(len(parents)):
        parents[variable] = variable
    for factor in range(len(state.factor_mask)):
        root = -1
        for edge in range(structure.scope_start[factor], structure.scope_start[factor + 1]):
            if state.factor_mask[factor] and state.sizes[structure.scope[edge]] > 1:
                other_root = find_root(parents, structure.scope[edge])
                root = parents[other_root] = other_root if root < 0 else root
    for variable in query:
        has_query[find_root(parents, variable)] = True
    for variable in range(len(parents)):
        # A variable with evidence is kept, because its prior × likelihood can be all zeros.
        state.variable_mask[variable] = (
            has_query[find_root(parents, variable)] or state.evidence_mask[variable]
        )
    for factor in range(len(state.factor_mask)):
        start, stop = structure.scope_start[factor], structure.scope_start[factor + 1]
        is_relevant = structure.has_zero[factor]
        for edge in range(start, stop):
            is_relevant |= (
                state.sizes[structure.scope[edge]] > 1
                and has_query[find_root(parents, structure.scope[edge])]
            )
        state.factor_mask[factor] &= is_relevant
        for edge in range(start, stop):
            state.variable_mask[structure.scope[edge]] |= state.factor_mask[factor]


def find_root(parents: Ints, variable: int) -> int:
    """Return the root of `variable` in a union-find forest, with path halving."""
    while parents[variable] != variable:
        parents[variable] = parents[parents[variable]]
        variable = parents[variable]
    return variable
