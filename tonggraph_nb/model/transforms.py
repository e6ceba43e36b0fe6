"""Pure transforms of snapshots and inference problems, which bypass the model and its journal.

Each returns a new object that shares the unchanged arrays with its input. Variables and factors
are snapshot indices.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.ragged import compute_offsets, concatenate_ranges
from tonggraph_nb.model.records import (
    Bools,
    Evidence,
    FactorId,
    Floats,
    Ints,
    Variable,
    VariableId,
    VariableIndex,
)
from tonggraph_nb.model.snapshot import Snapshot

SYNTHETIC_FACTOR_ID = FactorId(-1)
"""The id of a factor that represents a prior or evidence."""


def select_factors(snapshot: Snapshot, factors: Ints, variables: Ints | None = None) -> Snapshot:
    """Return the subgraph of `factors`, their scopes and any additional `variables`."""
    arities = snapshot.scope_start[factors + 1] - snapshot.scope_start[factors]
    scopes = snapshot.edge_variable[concatenate_ranges(snapshot.scope_start[factors], arities)]
    is_selected = np.zeros(snapshot.variable_count, bool)
    is_selected[scopes if variables is None else np.append(scopes, variables)] = True
    selected = np.flatnonzero(is_selected)
    cardinalities = snapshot.cardinalities[selected]
    entry_counts = snapshot.table_start[factors + 1] - snapshot.table_start[factors]
    return replace(
        snapshot,
        variable_ids=snapshot.variable_ids[selected],
        state_start=compute_offsets(cardinalities),
        priors=snapshot.priors[concatenate_ranges(snapshot.state_start[selected], cardinalities)],
        has_prior=snapshot.has_prior[selected],
        domain=snapshot.domain[selected],
        factor_ids=snapshot.factor_ids[factors],
        scope_start=compute_offsets(arities),
        edge_variable=(is_selected.cumsum() - 1)[scopes],
        table_start=compute_offsets(entry_counts),
        tables=snapshot.tables[get_entry_indices(snapshot, factors)],
        is_cpd=snapshot.is_cpd[factors],
    )


def replace_tables(snapshot: Snapshot, entries: Floats, factors: Ints | None = None) -> Snapshot:
    """Replace the tables of `factors` (by default all) with `entries`, which are not normalised.

    `entries` is the tables in storage order, flattened and concatenated. If `factors` is None,
    the result takes ownership of it, and it becomes read-only.
    """
    indices = None if factors is None else get_entry_indices(snapshot, factors)
    expected_shape = (snapshot.tables if indices is None else indices).shape
    if entries.shape != expected_shape:
        raise ValueError(f"entries must have shape {expected_shape}, got {entries.shape}.")
    if indices is None:
        return replace(snapshot, tables=entries)
    tables = snapshot.tables.copy()
    tables[indices] = entries
    return replace(snapshot, tables=tables)


def add_unary_factors(snapshot: Snapshot, variables: Ints, weights: Floats) -> Snapshot:
    """Append a unary factor for each of `variables`. `weights` is flat over all states."""
    count, cardinalities = len(variables), snapshot.cardinalities[variables]
    entries = weights[concatenate_ranges(snapshot.state_start[variables], cardinalities)]
    scope_start, table_start = snapshot.scope_start, snapshot.table_start
    return replace(
        snapshot,
        factor_ids=np.append(snapshot.factor_ids, np.full(count, SYNTHETIC_FACTOR_ID)),
        scope_start=np.append(scope_start, scope_start[-1] + np.arange(1, count + 1)),
        edge_variable=np.append(snapshot.edge_variable, variables),
        table_start=np.append(table_start, table_start[-1] + cardinalities.cumsum()),
        tables=np.append(snapshot.tables, entries),
        is_cpd=np.append(snapshot.is_cpd, np.zeros(count, bool)),
    )


def convert_priors_to_factors(snapshot: Snapshot) -> Snapshot:
    """Return the same distribution with each prior as a unary factor."""
    if not snapshot.has_prior.any():
        return snapshot
    return replace(
        add_unary_factors(snapshot, np.flatnonzero(snapshot.has_prior), snapshot.priors),
        priors=np.ones(len(snapshot.priors)),
        has_prior=np.zeros(snapshot.variable_count, bool),
    )


def replace_problem(
    problem: InferenceProblem,
    snapshot: Snapshot,
    evidence: Mapping[VariableId, Evidence],
    query: Iterable[int],
) -> InferenceProblem:
    """Return `problem` with another snapshot, evidence and query, which indexes `snapshot`."""
    return replace(problem, model=snapshot, evidence=evidence, query=np.fromiter(query, np.int64))


def restrict_states(
    problem: InferenceProblem, variable: VariableIndex, state_mask: Bools
) -> InferenceProblem | None:
    """Multiply the variable's evidence by `state_mask`. Return None if the product is all zeros.

    This keeps the snapshot, and so the results cached for it.
    """
    id = problem.model.get_variable_id(variable)
    evidence = problem.evidence.get(id)
    weights = np.where(state_mask, evidence.weights if evidence else 1.0, 0.0)
    if not weights.any():
        return None
    restricted = Evidence(None, id, None, tuple(weights.tolist()))
    return replace(problem, evidence={**problem.evidence, id: restricted})


def get_entry_indices(snapshot: Snapshot, factors: Ints) -> Ints:
    """Return the indices in `snapshot.tables` of the entries of `factors`."""
    starts = snapshot.table_start[factors]
    return concatenate_ranges(starts, snapshot.table_start[factors + 1] - starts)


def get_variable_record(snapshot: Snapshot, variable: VariableIndex) -> Variable:
    """Return a record with only the variable's id, name and domain."""
    id = snapshot.get_variable_id(variable)
    return Variable(id, snapshot.get_name(id), *snapshot.domains[snapshot.domain[variable]])


def format_observation(snapshot: Snapshot, evidence: Evidence) -> str:
    """Format hard evidence as `Rain=true`, and soft evidence as `Rain~(0.2, 0.6)`."""
    name = snapshot.get_name(evidence.variable_id)
    if evidence.state is not None:
        return f"{name}={evidence.state}"
    return f"{name}~({', '.join(f'{weight:.3g}' for weight in evidence.weights)})"
