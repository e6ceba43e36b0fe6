"""Convert a model's structure to a networkx graph."""

from itertools import combinations
from typing import Literal

import networkx as nx

from tonggraph_nb.errors import ModelError
from tonggraph_nb.graph import Graph
from tonggraph_nb.model.editing import get_factor_title


def to_networkx(
    graph: Graph, kind: Literal["factor", "directed", "moral"] = "factor"
) -> nx.Graph[str | int]:
    """Convert a model's structure to a networkx graph.

    Parameters
    ----------
    graph : Graph
        The model to convert.
    kind : {"factor", "directed", "moral"}, default "factor"
        `"factor"` is the bipartite graph of factors and their variables. `"directed"` has an edge
        from each parent to its child. `"moral"` connects the variables that share a factor.

    Returns
    -------
    networkx.Graph or networkx.DiGraph
        A variable node is keyed by its name, and has the attributes `kind`, `states` and, where
        they are set, `label`, `prior`, `evidence` and `pos`. A factor node is keyed by its
        integer id, and has `kind`, `label`, `scope` and `table`.

    Raises
    ------
    ModelError
        If `kind` is invalid, or is `"directed"` and a plain factor has several variables.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> sorted(tg.to_networkx(tg.examples.load("sprinkler"), "directed").successors("Cloudy"))
    ['Rain', 'Sprinkler']
    """
    if kind not in ("factor", "directed", "moral"):
        raise ModelError(f"kind must be 'factor', 'directed' or 'moral', got {kind!r}.")
    model, evidence = graph.model, graph.get_evidence()
    result: nx.Graph[str | int] = nx.DiGraph() if kind == "directed" else nx.Graph()
    for variable in graph.variables():
        optional_attributes = {
            "label": variable.label,
            "prior": variable.prior,
            "evidence": evidence.get(variable.name),
            "pos": graph.get_position(variable.id),
        }
        attributes = {key: value for key, value in optional_attributes.items() if value is not None}
        result.add_node(variable.name, kind="variable", states=variable.states, **attributes)
    get_name = model.variables.get_name
    for factor in graph.factors():
        names = [get_name(id) for id in factor.variables]
        if kind == "factor":
            title = get_factor_title(model, factor.id)
            result.add_node(factor.id, kind="factor", label=title, scope=names, table=factor.table)
            result.add_edges_from((factor.id, name) for name in names)
        elif kind == "moral":
            result.add_edges_from(combinations(names, 2))
        elif factor.child is not None:
            result.add_edges_from((get_name(id), get_name(factor.child)) for id in factor.parents)
        elif len(names) > 1:
            raise ModelError(
                f"{get_factor_title(model, factor.id)} is a plain factor, which has no direction. "
                "Use kind='factor' or kind='moral'."
            )
    return result
