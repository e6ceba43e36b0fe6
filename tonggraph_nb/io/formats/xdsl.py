"""XDSL, the format of GeNIe and SMILE, including its deterministic and noisy-MAX nodes.

The child varies fastest, then the last parent. Node and state names must be identifiers, so any
other name is written to a property of the node.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple
from xml.etree import ElementTree

import networkx as nx
import numpy as np

from tonggraph_nb.errors import ModelError
from tonggraph_nb.io.formats import export
from tonggraph_nb.io.formats.builder import (
    DISCRETE_ONLY_MESSAGE,
    ModelBuilder,
    count_cells,
)
from tonggraph_nb.io.formats.identifiers import make_identifiers, restore_name
from tonggraph_nb.io.formats.noisy_max import expand_noisy_max
from tonggraph_nb.io.parsing.location import SourceLocation
from tonggraph_nb.io.parsing.source import SourceFile
from tonggraph_nb.io.parsing.tokens import (
    format_intervals,
    format_numbers,
    is_number,
    parse_integer,
    parse_numbers,
)
from tonggraph_nb.io.parsing.xml_tree import Element, add_element, parse_tree, render_tree
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.records import FactorTable, Floats, Position, Variable, VariableId
from tonggraph_nb.model.values import find_row_error, normalize_rows, validate_numbers

_TABLE_TAG_BY_NODE_TYPE = {
    "cpt": "probabilities",
    "deterministic": "resultingstates",
    "noisymax": "parameters",
}
_UNSUPPORTED_NODE_TYPES = {
    "decision": "a decision node of an influence diagram",
    "utility": "a utility node of an influence diagram",
    "mau": "a utility node of an influence diagram",
    "equation": "a continuous node",
}
# Half of GeNIe's default node width and height.
_NODE_HALF_SIZE = np.array([40, 20])


class _Appearance(NamedTuple):
    label: str = ""
    center: Position | None = None


def parse_model(source: SourceFile, normalize: bool) -> Model:
    with SourceLocation(source.name) as location:
        root, builder = parse_tree(source, location), ModelBuilder(location, normalize)
        if root.tag != "smile":
            raise ModelError(f"Expected the root element <smile>, not <{root.tag}>.")
        if dynamic_elements := root.find_children("dynamic"):
            location.cursor = dynamic_elements[0].line_number
            raise ModelError("The model is a dynamic network. Unroll it in GeNIe first.")
        nodes = root.get_child("nodes").children
        views = [
            view
            for extensions in root.find_children("extensions")
            for view in extensions.find_children("genie")
        ]
        appearances = dict(item for view in views for item in _iterate_appearances(view))
        for node in nodes:
            _read_variable(builder, node, appearances.get(_get_id(node), _Appearance()))
        is_from_agrum = any(view.attributes.get("app", "").startswith("aGrUM") for view in views)
        scopes = [_declare_cpd(builder, node, is_from_agrum) for node in nodes]
        for node, scope in zip(nodes, scopes, strict=True):
            _read_cpd(builder, node, scope)
        return builder.build_bayesian_network()


def _get_id(element: Element) -> str:
    return element.attributes.get("id", "")


def _iterate_appearances(view: Element) -> Iterator[tuple[str, _Appearance]]:
    """Yield each node's id and appearance. Positions in a submodel's own canvas are ignored."""
    for node in view.find_children("node"):
        bounds, center = node.get_optional_text("position").split(), None
        if len(bounds) == 4 and all(map(is_number, bounds)) and view.tag == "genie":
            left, top, right, bottom = map(float, bounds)
            center = (left + right) / 2, (top + bottom) / 2
        label = name.raw_text if (name := node.find_child("name")) else ""
        yield _get_id(node), _Appearance(label, center)
    for submodel in view.find_children("submodel"):
        yield from _iterate_appearances(submodel)


def _read_variable(builder: ModelBuilder, node: Element, appearance: _Appearance) -> None:
    builder.location.cursor = node.line_number
    identifier = _get_id(node)
    if description := _UNSUPPORTED_NODE_TYPES.get(node.tag):
        raise ModelError(f"{identifier!r} is {description}. {DISCRETE_ONLY_MESSAGE}")
    if node.tag not in _TABLE_TAG_BY_NODE_TYPE:
        raise ModelError(
            f"{identifier!r} is a <{node.tag}> node, but only <cpt>, <deterministic> and "
            "<noisymax> can be read. In GeNIe, change its type to Chance - General."
        )
    properties = {_get_id(element): element.raw_text for element in node.find_children("property")}
    states = [
        restore_name(id, properties.get(f"original_name_of_{id}")) for id in _read_state_ids(node)
    ]
    name = restore_name(identifier, properties.get("original_name"))
    builder.add_variable(name, states, appearance.label, appearance.center, identifier)


def _read_state_ids(node: Element) -> list[str]:
    """Return a node's state ids. A missing id defaults to the interval, point value or index."""
    ids = [_get_id(state) for state in node.find_children("state")]
    if all(ids):
        return ids
    defaults = (
        format_intervals(node.get_optional_text("intervals").split())
        or node.get_optional_text("pointvalues").split()
        or [str(index) for index in range(len(ids))]
    )
    if len(defaults) != len(ids):
        raise ModelError(
            f"{_get_id(node)!r} has {len(ids)} states, "
            f"but {len(defaults)} intervals or point values."
        )
    return [id or default for id, default in zip(ids, defaults, strict=True)]


def _declare_cpd(builder: ModelBuilder, node: Element, is_from_agrum: bool) -> list[Variable]:
    builder.location.cursor = node.line_number
    scope = builder.declare_cpd(_get_id(node), node.get_optional_text("parents").split())
    if is_from_agrum and len(scope) > 2:
        raise ModelError(
            f"Ambiguous axis order in the table of {scope[-1].name!r}: the file was written by "
            "aGrUM, whose XDSL has the parents in the reverse of GeNIe's order. "
            "Save it from pyAgrum as BIF or NET, or use from_pyagrum."
        )
    return scope


def _read_cpd(builder: ModelBuilder, node: Element, scope: list[Variable]) -> None:
    builder.location.cursor = node.line_number
    table_tag = _TABLE_TAG_BY_NODE_TYPE[node.tag]
    if (table_element := node.find_child(table_tag)) is None:
        raise ModelError(f"{scope[-1].name!r} has no table: <{table_tag}> is missing.")
    tokens = table_element.text.split()
    if node.tag == "noisymax":  # errors in the strengths are reported at the node's line
        strengths = _parse_strengths(scope, node.get_optional_text("strengths").split())
    builder.location.cursor = table_element.line_number
    if node.tag == "deterministic":
        table = _expand_deterministic(scope, _read_state_ids(node), tokens)
    elif node.tag == "noisymax":
        table = expand_noisy_max(strengths, _parse_parameters(builder, scope, tokens))
    else:
        table = parse_numbers(tokens)
    builder.add_table(scope, table)


def _expand_deterministic(
    scope: Sequence[Variable], state_ids: list[str], resulting_states: list[str]
) -> Floats:
    """Return one-hot rows from the child's state for each parent assignment."""
    name, row_count = scope[-1].name, count_cells(scope[:-1])
    if len(resulting_states) != row_count:
        raise ModelError(
            f"{name!r} needs {row_count} resulting states, but has {len(resulting_states)}."
        )
    index_by_state = {state: index for index, state in enumerate(state_ids)}
    if unknown_states := [state for state in resulting_states if state not in index_by_state]:
        raise ModelError(f"{name!r} has no state {unknown_states[0]!r}.")
    rows = np.zeros((row_count, len(state_ids)))
    rows[np.arange(row_count), [index_by_state[state] for state in resulting_states]] = 1
    return rows


def _parse_strengths(scope: Sequence[Variable], tokens: list[str]) -> list[list[int]]:
    """Return each parent's state indices, from the strongest to the weakest."""
    *parents, child = scope
    indices = iter([parse_integer(token, "a strength") for token in tokens])
    strengths = [list(islice(indices, len(parent.states))) for parent in parents]
    expected = [list(range(len(parent.states))) for parent in parents]
    if list(map(sorted, strengths)) != expected or list(indices):
        raise ModelError(f"The strengths of {child.name!r} must list each parent's states once.")
    return strengths


def _parse_parameters(
    builder: ModelBuilder, scope: Sequence[Variable], tokens: list[str]
) -> Floats:
    """Return the normalised `parameters` of `expand_noisy_max`."""
    *parents, child = scope
    title = f"the noisy-MAX parameters of {child.name!r}"
    values = validate_numbers(parse_numbers(tokens), f"The parameters of {child.name!r}")
    row_labels = [
        f"{parent.name} #{index + 1}" for parent in parents for index in range(len(parent.states))
    ] + ["leak"]
    row_count, column_count = len(row_labels), len(child.states)
    if len(values) != row_count * column_count:
        raise ModelError(
            f"Expected {row_count} × {column_count} values in {title}, not {len(values)}."
        )
    # A synthetic parent, whose states identify the rows in an error message.
    cause = Variable(VariableId(0), "cause", "categorical", tuple(row_labels))
    rows = values.reshape(row_count, column_count)
    builder.handle_row_error(rows, find_row_error([cause], rows, title))
    return normalize_rows(rows)


def render_model(model: Model) -> str:
    cpds = _sort_topologically(export.build_cpds(model, "XDSL"))
    variables, positions = export.get_variables(model), export.get_positions(model)
    names = [variables[id].name for id in cpds]
    identifiers = dict(zip(cpds, make_identifiers(names), strict=True))
    root = ElementTree.Element("smile", version="1.0", id="Network", numsamples="10000")
    nodes = add_element(root, "nodes")
    extensions = add_element(root, "extensions")
    view = add_element(extensions, "genie", version="1.0", app="tonggraph_nb", name="Network")
    for child_id, center in zip(cpds, _compute_centers(cpds, positions), strict=True):
        _add_cpt(nodes, variables[child_id], cpds[child_id], identifiers)
        _add_appearance(view, variables[child_id], identifiers[child_id], center)
    return render_tree(root)


def _sort_topologically(cpds: Mapping[VariableId, FactorTable]) -> dict[VariableId, FactorTable]:
    """Order parents before children, as SMILE requires, and otherwise by variable id.

    `BayesianNetwork.topological_order` would also reorder variables that are already sorted.
    """
    dag = nx.DiGraph((parent, child_id) for child_id, cpd in cpds.items() for parent in cpd.parents)
    dag.add_nodes_from(cpds)
    return {id: cpds[id] for id in nx.lexicographical_topological_sort(dag)}


def _compute_centers(
    cpds: Mapping[VariableId, FactorTable], positions: Mapping[VariableId, Position]
) -> Iterator[Floats]:
    """Yield each child's position, which GeNIe requires. `cpds` is in topological order.

    Nodes with no position are laid out below the others, with one row for each depth in the DAG.
    """
    max_y = max((y for _, y in positions.values()), default=0)
    depths: dict[VariableId, int] = {}
    column_counts = Counter[int]()
    for child_id, cpd in cpds.items():
        position = positions.get(child_id)
        depth = depths[child_id] = 1 + max((depths[id] for id in cpd.parents), default=0)
        column_counts[depth] += position is None
        yield np.round(position or 3 * _NODE_HALF_SIZE * (column_counts[depth], depth) + (0, max_y))


def _add_cpt(
    nodes: ElementTree.Element,
    child: Variable,
    cpd: FactorTable,
    identifiers: Mapping[VariableId, str],
) -> None:
    node = add_element(nodes, "cpt", id=identifiers[child.id])
    state_ids = make_identifiers(child.states)
    for state_id in state_ids:
        add_element(node, "state", id=state_id)
    if cpd.parents:
        add_element(node, "parents", " ".join(identifiers[id] for id in cpd.parents))
    add_element(node, "probabilities", format_numbers(cpd.rows))
    if identifiers[child.id] != child.name:
        add_element(node, "property", child.name, id="original_name")
    for state_id, state in zip(state_ids, child.states, strict=True):
        if state_id != state:
            add_element(node, "property", state, id=f"original_name_of_{state_id}")


def _add_appearance(
    view: ElementTree.Element, variable: Variable, identifier: str, center: Floats
) -> None:
    node = add_element(view, "node", id=identifier)
    add_element(node, "name", variable.label or variable.name)
    add_element(node, "interior", color="e5f6f7")
    add_element(node, "outline", color="000080")
    add_element(node, "font", color="000000", name="Arial", size="8")
    bounds = np.concatenate([center - _NODE_HALF_SIZE, center + _NODE_HALF_SIZE])
    add_element(node, "position", " ".join(str(round(bound)) for bound in bounds.tolist()))
