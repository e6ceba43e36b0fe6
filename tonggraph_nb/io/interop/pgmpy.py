"""Convert to and from pgmpy's discrete models. pgmpy is untyped, so its objects are `Any`."""

from collections.abc import Hashable, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from tonggraph_nb.errors import ModelError
from tonggraph_nb.graph import Graph
from tonggraph_nb.io.formats import export
from tonggraph_nb.io.interop import conversion
from tonggraph_nb.model.labels import to_state_label
from tonggraph_nb.model.records import Variable


def to_pgmpy(graph: Graph) -> Any:
    """Convert a model to pgmpy.

    Parameters
    ----------
    graph : Graph
        The model to convert. Labels and positions are not converted.

    Returns
    -------
    pgmpy.models.DiscreteBayesianNetwork or pgmpy.models.DiscreteMarkovNetwork
        A Bayesian network if `graph` is one, and otherwise a Markov network with the same
        posteriors.

    Raises
    ------
    ModuleNotFoundError
        If pgmpy is not installed.

    Warns
    -----
    ModelWarning
        If the result omits edge directions or other data, such as stored evidence.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> tg.to_pgmpy(tg.examples.load("sprinkler")).get_parents("Rain")  # doctest: +SKIP
    ['Cloudy']
    """
    models = conversion.import_optional("pgmpy.models")
    discrete = conversion.import_optional("pgmpy.factors.discrete")
    is_bayesian = conversion.check_exportable_as_bayesian(graph, "pgmpy")
    variables = export.get_variables(graph.model)
    network = models.DiscreteBayesianNetwork() if is_bayesian else models.DiscreteMarkovNetwork()
    network.add_nodes_from([variable.name for variable in variables.values()])
    if is_bayesian:
        for child_id, cpd in export.build_cpds(graph.model, "pgmpy").items():
            child, parents = variables[child_id], [variables[id] for id in cpd.parents]
            network.add_edges_from([(parent.name, child.name) for parent in parents])
            tabular_cpd = discrete.TabularCPD(
                child.name,
                len(child.states),
                cpd.rows.T,
                evidence=[parent.name for parent in parents] or None,
                evidence_card=[len(parent.states) for parent in parents] or None,
                state_names=_get_state_names([child, *parents]),
            )
            network.add_cpds(tabular_cpd)
        return network
    for scope, table in conversion.iterate_potentials(graph):
        names = [variable.name for variable in scope]
        network.add_edges_from(list(combinations(names, 2)))
        factor = discrete.DiscreteFactor(names, table.shape, table, _get_state_names(scope))
        network.add_factors(factor)
    return network


def from_pgmpy(network: Any) -> Graph:
    """Convert a discrete pgmpy model to a new graph.

    Parameters
    ----------
    network : DiscreteBayesianNetwork, DiscreteMarkovNetwork or FactorGraph
        The pgmpy model. Its node and state names are converted to strings.

    Returns
    -------
    Graph
        An in-memory graph, with CPDs for a Bayesian network and plain factors otherwise.

    Raises
    ------
    ModelError
        If `network` is not discrete, a node has no table, a CPD does not match the edges, or two
        tables have different states for one variable.
    ModuleNotFoundError
        If pgmpy is not installed.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> network = tg.to_pgmpy(tg.examples.load("sprinkler"))  # doctest: +SKIP
    >>> tg.from_pgmpy(network).get_parents("Rain")  # doctest: +SKIP
    ['Cloudy']
    """
    models = conversion.import_optional("pgmpy.models")
    discrete = conversion.import_optional("pgmpy.factors.discrete")
    is_bayesian = isinstance(network, models.DiscreteBayesianNetwork)
    if not is_bayesian and not isinstance(
        network, models.DiscreteMarkovNetwork | models.FactorGraph
    ):
        raise conversion.make_unsupported_type_error(network, "pgmpy")
    factors = network.get_cpds() if is_bayesian else network.get_factors()
    states_by_node: dict[Hashable, list[Hashable]] = {}
    for factor in factors:
        if not isinstance(factor, discrete.DiscreteFactor):
            raise conversion.make_unsupported_type_error(factor, "pgmpy")
        if is_bayesian and set(factor.variables[1:]) != set(network.predecessors(factor.variable)):
            raise ModelError(
                f"The CPD of {factor.variable!r} does not match its parents in the graph."
            )
        for node in factor.variables[: 1 if is_bayesian else None]:
            states_by_node.setdefault(node, factor.state_names[node])
    graph, id_by_node = Graph(), {}
    for node in network.nodes:
        if node in states_by_node:
            id_by_node[node] = graph.add_variable(name=str(node), states=states_by_node[node])
        elif not isinstance(node, discrete.DiscreteFactor):
            raise ModelError(f"{node!r} has no table in the pgmpy model.")
    for factor in factors:
        scope = [graph.get_variable(id_by_node[node]) for node in factor.variables]
        # Each pgmpy factor has its own order of states.
        permutations = [
            _find_state_indices(variable, factor.state_names[node])
            for variable, node in zip(scope, factor.variables, strict=True)
        ]
        table = np.asarray(factor.values)[np.ix_(*permutations)]
        conversion.add_table(graph, scope, table, is_cpd=is_bayesian)
    return graph


def _get_state_names(variables: Sequence[Variable]) -> dict[str, list[str]]:
    return {variable.name: list(variable.states) for variable in variables}


def _find_state_indices(variable: Variable, states: Sequence[Hashable]) -> list[int]:
    """Return the index in `states` of each state of `variable`."""
    index_by_label = {to_state_label(state): index for index, state in enumerate(states)}
    if index_by_label.keys() != set(variable.states):
        raise ModelError(
            f"The tables have different states for {variable.name!r}: {list(variable.states)} in "
            f"one and {list(states)} in another."
        )
    return [index_by_label[state] for state in variable.states]
