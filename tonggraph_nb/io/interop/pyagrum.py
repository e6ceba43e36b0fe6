"""Convert to and from pyAgrum's models. pyAgrum is untyped, so its objects are `Any`.

The axes of a pyAgrum tensor's array are its variables in reverse order.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tonggraph_nb.graph import Graph
from tonggraph_nb.io.formats import export
from tonggraph_nb.io.formats.builder import flatten_label
from tonggraph_nb.io.interop import conversion
from tonggraph_nb.model.records import Floats, Variable


def to_pyagrum(graph: Graph) -> Any:
    """Convert a model to pyAgrum.

    Parameters
    ----------
    graph : Graph
        The model to convert. Labels become descriptions; positions are not converted.

    Returns
    -------
    pyagrum.BayesNet or pyagrum.MarkovRandomField
        A Bayesian network if `graph` is one, and otherwise a Markov random field with the same
        posteriors, in which factors over the same variables are multiplied.

    Raises
    ------
    ModuleNotFoundError
        If pyAgrum is not installed.

    Warns
    -----
    ModelWarning
        If the result omits edge directions or other data, such as stored evidence.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> tg.to_pyagrum(tg.examples.load("sprinkler")).existsArc("Cloudy", "Rain")
    True
    """
    gum = conversion.import_optional("pyagrum")
    is_bayesian = conversion.check_exportable_as_bayesian(graph, "pyAgrum")
    variables = export.get_variables(graph.model)
    network = gum.BayesNet() if is_bayesian else gum.MarkovRandomField()
    for variable in variables.values():
        description = variable.label or variable.name
        network.add(gum.LabelizedVariable(variable.name, description, list(variable.states)))
    if is_bayesian:
        for child_id, cpd in export.build_cpds(graph.model, "pyAgrum").items():
            child_name = variables[child_id].name
            for parent_id in cpd.parents:
                network.addArc(variables[parent_id].name, child_name)
            scope = [variables[id] for id in cpd.variables]
            _fill_tensor(network.cpt(child_name), scope, cpd.table)
        return network
    # pyAgrum allows one factor for each set of variables.
    product_by_scope: dict[tuple[Variable, ...], Floats] = {}
    for scope, table in conversion.iterate_potentials(graph):
        axes = np.argsort([variable.id for variable in scope])
        key = tuple(scope[axis] for axis in axes)
        product_by_scope[key] = product_by_scope.get(key, 1) * table.transpose(axes)
    for key, table in product_by_scope.items():
        _fill_tensor(network.addFactor([variable.name for variable in key]), key, table)
    return network


def from_pyagrum(network: Any) -> Graph:
    """Convert a pyAgrum model to a new graph.

    Parameters
    ----------
    network : pyagrum.BayesNet or pyagrum.MarkovRandomField
        The pyAgrum model. Aggregator, noisy and logit nodes are expanded to dense tables.

    Returns
    -------
    Graph
        An in-memory graph, with CPDs for a Bayesian network and plain factors otherwise.

    Raises
    ------
    ModelError
        If `network` has another type, or an invalid table.
    ModuleNotFoundError
        If pyAgrum is not installed.

    Examples
    --------
    >>> import pyagrum
    >>> import tonggraph_nb as tg
    >>> tg.from_pyagrum(pyagrum.fastBN("A->B")).get_parents("B")
    ['A']
    """
    gum = conversion.import_optional("pyagrum")
    is_bayesian = isinstance(network, gum.BayesNet)
    if not is_bayesian and not isinstance(network, gum.MarkovRandomField):
        raise conversion.make_unsupported_type_error(network, "pyAgrum")
    graph, nodes = Graph(), sorted(network.nodes())
    for variable in map(network.variable, nodes):
        name, label = variable.name(), flatten_label(variable.description())
        graph.add_variable(
            name=name, states=variable.labels(), label=label if label != name else None
        )
    tensors = map(network.cpt, nodes) if is_bayesian else map(network.factor, network.factors())
    for tensor in tensors:
        scope = [graph.get_variable(name) for name in tensor.names]  # a CPT's child is first
        conversion.add_table(graph, scope, _to_dense_array(tensor).T, is_cpd=is_bayesian)
    return graph


def _to_dense_array(tensor: Any) -> Floats:
    """Evaluate `tensor`. `toarray` is wrong for aggregator and noisy nodes, which are implicit."""
    dense_tensor = conversion.import_optional("pyagrum").Tensor()
    for variable in tensor.variablesSequence():
        dense_tensor.add(variable)
    return np.asarray(dense_tensor.fillWith(tensor).toarray())


def _fill_tensor(tensor: Any, scope: Sequence[Variable], table: Floats) -> None:
    """Copy `table`, which has one axis for each variable of `scope`, into `tensor`."""
    axis_by_name = {variable.name: axis for axis, variable in enumerate(scope)}
    axes = [axis_by_name[name] for name in reversed(tensor.names)]
    tensor.fillWith(table.transpose(axes).ravel().tolist())
