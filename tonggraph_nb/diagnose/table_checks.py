"""Model checks that read only the tables, and run no inference. Each yields its findings."""

import math
from collections.abc import Iterator
from functools import reduce

import numpy as np

from tonggraph_nb.diagnose.findings import Finding, get_variable_names
from tonggraph_nb.inference.entries import (
    format_table_title,
    group_equal_rows,
    group_factors_by_shape,
)
from tonggraph_nb.model.network import get_bayesian_network
from tonggraph_nb.model.records import Bools, Floats, VariableIndex
from tonggraph_nb.model.snapshot import Snapshot
from tonggraph_nb.model.transforms import SYNTHETIC_FACTOR_ID, convert_priors_to_factors

# Entries that agree to this many digits differ only by rounding, as after normalising.
_SIGNIFICANT_DIGITS = 12


def find_missing_distributions(model: Snapshot) -> Iterator[Finding]:
    """Find the variables that have several states and no prior, CPD or factor table."""
    network = get_bayesian_network(model)
    is_missing = ~(network.has_distribution | network.has_potential) & (model.cardinalities > 1)
    for variable in map(VariableIndex, np.flatnonzero(is_missing).tolist()):
        name = model.get_variable_name(variable)
        yield Finding(
            "warning",
            "no distribution",
            f"{name} has no prior, CPD or factor table, so its states count as equally likely.",
            "Give it a prior or a CPD.",
            (name,),
            row=0,
            column=0,
        )


def find_priors_with_cpds(model: Snapshot) -> Iterator[Finding]:
    """Find the variables that have both a prior and a CPD."""
    children = get_bayesian_network(model).cpd_children
    for name in map(model.get_variable_name, children[model.has_prior[children]]):
        yield Finding(
            "warning",
            "prior and CPD",
            f"{name} has both a prior and a CPD. They are multiplied, as if the prior were "
            "soft evidence.",
            f"Remove the prior: set_prior({name!r}, None).",
            (name,),
            row=0,
            column=0,
        )


def find_uniform_tables(model: Snapshot) -> Iterator[Finding]:
    """Find the constant tables. A uniform CPD without parents is common, and is not reported."""
    network = get_bayesian_network(model)
    is_root_cpd = model.is_cpd & (np.diff(model.scope_start) == 1)
    can_vary = np.diff(model.table_start) > 1
    can_vary[network.cpds] = model.cardinalities[network.cpd_children] > 1
    for factor in np.flatnonzero(_mask_uniform_tables(model) & ~is_root_cpd & can_vary).tolist():
        yield _build_table_warning(
            model,
            factor,
            "uniform table",
            f"{model.get_factor_title(factor)} is still uniform, so it says nothing.",
            "Type its values in.",
        )


def find_idle_variables(model: Snapshot) -> Iterator[Finding]:
    """Find the axes, other than a CPD's child, along which a non-uniform table is constant."""
    is_uniform = _mask_uniform_tables(model)
    for factors, entries in group_factors_by_shape(model):
        tables = model.tables[entries]
        for axis in range(1, tables.ndim):
            if tables.shape[axis] == 1:
                continue
            # numpy reduces a short axis slowly, so compare the slices for its states.
            blocks = tables.reshape(-1, tables.shape[axis], math.prod(tables.shape[axis + 1 :]))
            slices = blocks.swapaxes(0, 1)
            is_constant = _is_range_negligible(
                reduce(np.minimum, slices), reduce(np.maximum, slices)
            )
            is_idle = is_constant.reshape(len(factors), -1).all(axis=1)
            for factor in factors[is_idle & ~is_uniform[factors]]:
                if axis > 1 or not model.is_cpd[factor]:
                    yield _build_idle_finding(model, factor, axis - 1)


def find_duplicate_factors(model: Snapshot) -> Iterator[Finding]:
    """Find proportional tables that have the same variables, in any order."""
    model = convert_priors_to_factors(model)
    arities, is_uniform = np.diff(model.scope_start), _mask_uniform_tables(model)
    is_prior = model.factor_ids == SYNTHETIC_FACTOR_ID
    is_potential = ~(model.is_cpd | is_prior)
    for arity in np.unique(arities):
        factors = np.flatnonzero((arities == arity) & ~is_uniform)
        scopes = model.edge_variable[model.scope_start[factors, None] + np.arange(arity)]
        for rows in group_equal_rows(np.sort(scopes), min_size=2):
            group = factors[rows]
            factor_by_key: dict[bytes, int] = {}
            # Priors and CPDs come first, so that the table to remove is a plain factor table.
            for factor in group[np.argsort(is_potential[group], kind="stable")].tolist():
                original = factor_by_key.setdefault(_compute_table_key(model, factor), factor)
                if original != factor and not is_prior[factor]:
                    yield _build_table_warning(
                        model,
                        factor,
                        "duplicate factor",
                        f"{model.get_factor_title(factor)} repeats "
                        f"{format_table_title(model, original)}, so the same weights count twice. "
                        "Running a cell twice does this.",
                        f"Remove it: remove_factor({model.get_factor_id(factor)}).",
                    )


def _compute_table_key(model: Snapshot, factor: int) -> bytes:
    """Serialise a table such that its axis order, scale and rounding error do not matter."""
    table = model.get_table(factor).transpose(model.get_scope(factor).argsort())
    mantissa, exponent = np.frexp(table / table.max())
    return np.ldexp(mantissa.round(_SIGNIFICANT_DIGITS), exponent).tobytes()


def _build_table_warning(
    model: Snapshot, factor: int, kind: str, message: str, fix: str
) -> Finding:
    """Build a warning about a factor's scope that points to the first entry of its table."""
    names = get_variable_names(model, model.get_scope(factor))
    return Finding("warning", kind, message, fix, names, model.get_factor_id(factor), 0, 0)


def _build_idle_finding(model: Snapshot, factor: int, axis: int) -> Finding:
    name, is_cpd = model.get_variable_name(model.get_scope(factor)[axis]), model.is_cpd[factor]
    finding = _build_table_warning(
        model,
        factor,
        "idle parent" if is_cpd else "idle variable",
        f"{name} makes no difference in {model.get_factor_title(factor)}.",
        "Make the values differ between its states, or take it out of the "
        f"{'parents' if is_cpd else 'factor'}.",
    )
    return finding._replace(variables=(finding.variables[0], name) if is_cpd else (name,))


def _mask_uniform_tables(model: Snapshot) -> Bools:
    starts = model.table_start[:-1]
    return _is_range_negligible(
        np.minimum.reduceat(model.tables, starts), np.maximum.reduceat(model.tables, starts)
    )


def _is_range_negligible(minimum: Floats, maximum: Floats) -> Bools:
    return maximum - minimum <= maximum * 10.0**-_SIGNIFICANT_DIGITS
