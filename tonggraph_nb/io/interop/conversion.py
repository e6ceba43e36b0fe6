"""The steps that the pgmpy and pyAgrum converters share."""

import importlib
from collections.abc import Iterator, Sequence
from types import ModuleType

import numpy as np

from tonggraph_nb.errors import ModelError, emit_warning
from tonggraph_nb.graph import Graph
from tonggraph_nb.io.formats import export
from tonggraph_nb.io.formats.builder import DISCRETE_ONLY_MESSAGE
from tonggraph_nb.model.records import FactorTable, Floats, Variable


def import_optional(module_name: str) -> ModuleType:
    """Import a module of an optional dependency, or raise an error that says how to install it."""
    try:
        return importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        package = module_name.partition(".")[0]
        raise ModuleNotFoundError(
            f"This conversion requires {package}. Install it with: pip install {package}",
            name=package,
        ) from error


def make_unsupported_type_error(value: object, library_name: str) -> ModelError:
    return ModelError(
        f"Cannot convert the {library_name} type {type(value).__name__}. {DISCRETE_ONLY_MESSAGE}"
    )


def check_exportable_as_bayesian(graph: Graph, library_name: str) -> bool:
    """Return whether `graph` is a Bayesian network, and warn of data that the conversion omits."""
    export.warn_of_omissions(graph.model, f"the {library_name} model")
    description = export.find_non_bayesian_factor(graph.model)
    if description and graph.model.factors.cpd_id_by_child:
        emit_warning(
            f"The model has {description}, so it is converted to {library_name} as a Markov "
            "network, without edge directions."
        )
    return description is None


def iterate_potentials(graph: Graph) -> Iterator[tuple[list[Variable], Floats]]:
    """Yield the scope and a copy of the table of each prior and factor.

    An isolated variable with no prior gets a uniform table, so that every variable is in a scope.
    """
    for variable in graph.variables():
        if variable.prior or not graph.model.factors.get_incident_factors(variable.id):
            yield [variable], np.array(variable.prior or np.ones(len(variable.states)))
    for factor in graph.factors():
        yield [graph.get_variable(id) for id in factor.variables], factor.table.copy()


def add_table(graph: Graph, scope: Sequence[Variable], table: Floats, is_cpd: bool) -> None:
    """Add a table with one axis for each variable of `scope`, in which a CPD's child is first."""
    factor = FactorTable(
        export.NO_FACTOR_ID, tuple(variable.id for variable in scope), table, is_cpd
    )
    if factor.child is None:
        graph.add_factor_table(factor.variables, table)
    else:
        graph.add_cpd(factor.child, factor.parents, factor.row_order_table)
