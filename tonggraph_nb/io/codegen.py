"""Generate the Python source code that rebuilds a graph."""

from tonggraph_nb.graph import Graph
from tonggraph_nb.model.records import BINARY_STATES, FactorTable, Variable


def to_python(graph: Graph) -> str:
    """Generate Python source code that rebuilds a graph.

    Every name is written with `repr`, so the code cannot execute any part of a name.

    Parameters
    ----------
    graph : Graph
        The model to convert.

    Returns
    -------
    str
        A script that assigns to `graph` a model with the same variables, tables, evidence, owner
        nodes and variable positions.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> graph = tg.Graph()
    >>> _ = graph.add_variable(name="Rain", prior=[0.8, 0.2])
    >>> tg.to_python(graph).splitlines()[2:]
    ['graph = tg.Graph()', "graph.add_variable(name='Rain', prior=[0.8, 0.2])"]
    """
    model = graph.model
    lines = ["import tonggraph_nb as tg", "", "graph = tg.Graph()"]
    # The script allocates consecutive node ids, whereas the model's can have gaps.
    new_node_ids = {id: index for index, id in enumerate(sorted(model.nodes))}
    for _, node in sorted(model.nodes.items()):
        lines.append(_format_call("add_node", node.external_id, list(node.labels), node.properties))
    for _, edge in sorted(model.edges.items()):
        endpoints = new_node_ids[edge.source], new_node_ids[edge.target]
        lines.append(_format_call("add_edge", *endpoints, edge.edge_type, edge.properties))
    variables = graph.variables()
    lines += [_format_variable(variable, new_node_ids) for variable in variables]
    lines += [_format_factor(graph, factor) for factor in graph.factors()]
    lines += [_format_call("add_evidence", *item) for item in graph.get_evidence().items()]
    for variable in variables:
        if position := graph.get_position(variable.id):
            lines.append(_format_call("set_position", variable.name, position))
    return "\n".join(lines) + "\n"


def _format_call(method: str, *arguments: object, **options: object) -> str:
    """Format a call of a method of `graph`, omitting the `options` that are None."""
    keywords = (
        f"{name}={_format_literal(value)}" for name, value in options.items() if value is not None
    )
    return f"graph.{method}({', '.join([*map(_format_literal, arguments), *keywords])})"


def _format_literal(value: object) -> str:
    """Return `repr(value)`, except that non-finite floats become valid expressions."""
    if isinstance(value, dict):
        items = (f"{key!r}: {_format_literal(item)}" for key, item in value.items())
        return "{" + ", ".join(items) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_format_literal, value))}]"
    if isinstance(value, float) and repr(value) in ("nan", "inf", "-inf"):
        return f"float({repr(value)!r})"
    return repr(value)


def _format_variable(variable: Variable, new_node_ids: dict[int, int]) -> str:
    has_binary_states, is_binary = variable.states == BINARY_STATES, variable.domain == "binary"
    return _format_call(
        "add_variable",
        name=variable.name,
        domain=None if has_binary_states == is_binary else variable.domain,
        states=None if has_binary_states and is_binary else list(variable.states),
        prior=variable.prior and list(variable.prior),
        posterior=variable.posterior and list(variable.posterior),
        owner_id=None if variable.owner_id is None else new_node_ids[variable.owner_id],
        label=variable.label,
    )


def _format_factor(graph: Graph, factor: FactorTable) -> str:
    get_name = graph.model.variables.get_name
    if factor.child is None:
        prefix, suffix = f"add_factor_table({list(map(get_name, factor.variables))!r}", ")"
    else:
        prefix = f"add_cpd({get_name(factor.child)!r}, {list(map(get_name, factor.parents))!r}"
        suffix = ", keep_prior=True)" if graph.get_variable(factor.child).prior else ")"
    rows = factor.rows.tolist()
    if len(rows) == 1:
        return f"graph.{prefix}, {rows[0]!r}{suffix}"
    return "\n".join([f"graph.{prefix}, [", *(f"    {row!r}," for row in rows), f"]{suffix}"])
