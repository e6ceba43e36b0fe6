"""The view of a model that writers and converters share, and checks on what they can represent."""

import numpy as np

from tonggraph_nb.errors import FormatError, emit_warning
from tonggraph_nb.io import limits
from tonggraph_nb.model.editing import get_factor_title
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.network import get_bayesian_network
from tonggraph_nb.model.records import FactorId, FactorTable, Position, Variable, VariableId
from tonggraph_nb.model.values import normalize_rows

# The id of a record that is not stored in a model, such as the CPD derived from a prior.
NO_FACTOR_ID = FactorId(-1)


def get_variables(model: Model) -> dict[VariableId, Variable]:
    """Return the variables by id, in ascending order."""
    return {id: model.variables[id] for id in model.variables}


def get_positions(model: Model) -> dict[VariableId, Position]:
    """Return the position of each variable that has one."""
    return {
        id: position
        for id in model.variables
        if (position := model.positions.get(("variable", id)))
    }


def find_non_bayesian_factor(model: Model) -> str | None:
    """Describe the first factor that a Bayesian network cannot have, if there is one."""
    snapshot = model.get_snapshot()
    if not snapshot.is_cpd.all():
        factor_id = snapshot.get_factor_id(int(snapshot.is_cpd.argmin()))
        return f"the plain factor {get_factor_title(model, factor_id)}"
    children = get_bayesian_network(snapshot).cpd_children
    if children_with_prior := children[snapshot.has_prior[children]].tolist():
        return f"both a prior and a CPD for {snapshot.get_variable_name(children_with_prior[0])!r}"
    return None


def build_cpds(model: Model, format_name: str) -> dict[VariableId, FactorTable]:
    """Return one CPD for each variable, by the child's id in ascending order.

    A prior becomes a CPD with no parents, and a variable with neither gets a uniform one.
    """
    if description := find_non_bayesian_factor(model):
        raise FormatError(
            f"{format_name} supports only Bayesian networks, with one table for each variable, so "
            f"it cannot represent {description}. Use a .uai or .db file."
        )
    cpds = {}
    for id in model.variables:
        if (cpd_id := model.factors.cpd_id_by_child.get(id)) is not None:
            cpds[id] = model.factors[cpd_id]
        else:
            variable = model.variables[id]
            table = normalize_rows(np.array(variable.prior or np.ones(len(variable.states))))
            cpds[id] = FactorTable(NO_FACTOR_ID, (id,), table, is_cpd=True)
    return cpds


def check_size_limits(model: Model, format_name: str) -> None:
    """Reject a model whose file `read` would reject as empty or too large."""
    if not len(model.variables):
        raise FormatError(f"{format_name} cannot represent a model with no variables.")
    cardinalities = model.variables.get_cardinalities(model.variables.get_ids())
    has_cpd = get_bayesian_network(model.get_snapshot()).has_cpd
    cell_count = model.factors.tables.length.sum() + cardinalities[~has_cpd].sum()
    for count, limit, unit in (
        (len(cardinalities), limits.MAX_VARIABLES, "variables"),
        (cardinalities.max(), limits.MAX_STATES, "states in one variable"),
        (cardinalities.sum(), limits.MAX_TOTAL_STATES, "states"),
        (cell_count, limits.MAX_CELLS, "table cells"),
    ):
        if count > limit:
            raise FormatError(
                f"The model has {count:,} {unit}, which exceeds the limit of {limit:,} for "
                f"{format_name}. Use a .db file."
            )


def warn_of_omissions(model: Model, destination: str, *, includes_evidence: bool = False) -> None:
    """Warn of the model's data that only SQLite stores. None of it changes the distribution."""
    is_omitted = {
        "the stored evidence": model.evidence and not includes_evidence,
        "the owner nodes and their edges": model.nodes,
        "the stored posteriors": model.posteriors or model.variables.has_posteriors,
        "the trace records": model.traces,
        "the positions of factors": any(kind == "factor" for kind, _ in model.positions),
    }
    if omissions := [description for description in is_omitted if is_omitted[description]]:
        emit_warning(
            f"Omitted from {destination}: {'; '.join(omissions)}. A .db file stores everything."
        )
