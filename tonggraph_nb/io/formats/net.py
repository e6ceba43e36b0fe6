"""Hugin's NET language.

    node Grass { label = "The lawn"; position = (73 165); states = ("dry" "wet"); }
    potential ( Grass | Rain ) { data = ((0.9 0.1) (0.2 0.8)); }

The child varies fastest, then the last parent. A node's name must be an identifier, so any other
name is written to the attribute `original_name`.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import accumulate
from operator import mul
from typing import NamedTuple

from tonggraph_nb.errors import ModelError, format_list
from tonggraph_nb.io import limits
from tonggraph_nb.io.formats import export
from tonggraph_nb.io.formats.builder import DISCRETE_ONLY_MESSAGE, ModelBuilder
from tonggraph_nb.io.formats.identifiers import make_identifiers, restore_name
from tonggraph_nb.io.parsing.location import SourceLocation
from tonggraph_nb.io.parsing.source import SourceFile
from tonggraph_nb.io.parsing.tokens import (
    MaskedText,
    format_intervals,
    format_numbers,
    parse_numbers,
    parse_position,
    split_tokens,
)
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.records import BINARY_STATES, Floats, Position, Variable, VariableId

_STRING_OR_COMMENT = re.compile(
    r'%[^\n]*+|"(?:[^"\\]++|\\.)*+(?:"|(?P<open>))'
    r"|\[[-+.\w]++;[-+.\w]++[\[\]]",  # pyAgrum does not quote an interval such as [0;0.5[
    re.DOTALL,
)
_BLOCK = re.compile(r"[\s;]*+(?P<keyword>\w++)(?P<header>[^{};=]*+)\{(?P<body>[^{}]*+)\}")
_CLASS_HEADER = re.compile(r"\s*+class\s[^{}]*+\{")
_CLASS_NAME = re.compile(r"\bclass\s++([^\s{}]++)\s*+\{")
_INSTANCE = re.compile(r"[\s;]*+instance\s[^{}:]*+:")
_CLASS_ATTRIBUTE = re.compile(r"\s*+\w++\s*+=[^{};]*+;")
_ATTRIBUTE = re.compile(r"\s*+(\w++)\s*+=([^=]*+)(.*)", re.DOTALL)
_ESCAPE = re.compile(r'\\([\\"nt])')
_PARENTHESIS = re.compile(r"([()])")
_UNSUPPORTED_NODE_TYPES = {
    "decision": "a decision node of an influence diagram",
    "utility": "a utility node of an influence diagram",
    "continuous": "a continuous node",
    "function": "a function node",
    "instance": "an instance of another class",
    "temporal": "a node of a dynamic network",
}
_KEYWORDS = {"net", "class", "node", "discrete", "potential", "data", "states"}.union(
    _UNSUPPORTED_NODE_TYPES
)


class _Attribute(NamedTuple):
    offset: int
    value: str


def parse_model(source: SourceFile, normalize: bool) -> Model:
    with SourceLocation(source.name) as location:
        builder = ModelBuilder(location, normalize)
        masked = MaskedText(source.decode_text(), _STRING_OR_COMMENT, location)
        potential_blocks, is_y_upward = [], True
        for block in _find_blocks(masked, location):
            location.cursor = block.start("keyword")
            tokens = [block["keyword"].lower(), *block["header"].split()]
            if tokens[0] == "potential":
                potential_blocks.append(block)
            elif tokens == ["net"]:
                is_y_upward = "UnBBayes_" not in block["body"]
            elif [token.lower() for token in tokens[:-1]] in (["node"], ["discrete", "node"]):
                _read_node(builder, masked, masked.restore_strings(tokens[-1]), block)
            elif node_types := [token for token in tokens[:2] if token in _UNSUPPORTED_NODE_TYPES]:
                raise _make_node_type_error(masked, " ".join(tokens), node_types[0])
            else:
                raise _make_block_error(masked, block[0])
        for block in potential_blocks:
            _read_potential(builder, masked, block)
        if is_y_upward:
            builder.positions = _flip_y_axis(builder.positions)
        return builder.build_bayesian_network()


def _find_blocks(masked: MaskedText, location: SourceLocation) -> list[re.Match[str]]:
    """Return the top-level blocks, or those of the one class that encloses the file."""
    text, blocks = masked.text, []
    class_header = _CLASS_HEADER.match(text)
    if "class" in text:
        _check_class_count(masked, location)
    end = class_header.end() if class_header else 0
    while True:
        if block := _BLOCK.match(text, end):
            blocks.append(block)
            end = block.end()
        elif class_header and (attribute := _CLASS_ATTRIBUTE.match(text, end)):
            end = attribute.end()
        else:
            break
    if text[end:].replace(";", "").strip() != ("}" if class_header else ""):
        location.cursor = end
        raise _make_block_error(masked, text[end:])
    return blocks


def _check_class_count(masked: MaskedText, location: SourceLocation) -> None:
    classes = list(_CLASS_NAME.finditer(masked.text))
    if len(classes) > 1:
        location.cursor = classes[1].start()
        names = [masked.restore_strings(match[1]) for match in classes]
        raise ModelError(
            f"The file defines several classes ({format_list(names)}), "
            "but only one class can be read. Export the flattened network as a .net file, or "
            "save each class in its own file."
        )


def _make_node_type_error(masked: MaskedText, text: str, node_type: str) -> ModelError:
    description = _UNSUPPORTED_NODE_TYPES[node_type]
    return ModelError(f"{masked.format_excerpt(text)} is {description}. {DISCRETE_ONLY_MESSAGE}")


def _make_block_error(masked: MaskedText, text: str) -> ModelError:
    if _INSTANCE.match(text):
        return _make_node_type_error(masked, text, "instance")
    return ModelError(
        "Expected a net, node or potential block with matching braces, "
        f"not {masked.format_excerpt(text)}."
    )


def _parse_attributes(
    masked: MaskedText, block: re.Match[str], location: SourceLocation
) -> dict[str, _Attribute]:
    """Return the attributes of `block` by lower-case name, and leave `location` at its start."""
    attributes: dict[str, _Attribute] = {}
    offset = block.start("body")
    for statement in block["body"].split(";"):
        location.cursor, offset = offset, offset + len(statement) + 1
        if match := _ATTRIBUTE.match(statement):
            name = match[1].lower()
            if match[3] and name != "model_data":  # only an expression contains '='
                raise ModelError(f"The attribute {match[1]!r} does not end in ';'.")
            if name in attributes and name in ("states", "data"):
                raise ModelError(f"The attribute {match[1]!r} is defined twice.")
            attributes[name] = _Attribute(location.cursor, match[2].strip())
        elif statement.strip():
            raise ModelError(
                f"Expected 'attribute = value;', not {masked.format_excerpt(statement)}."
            )
    location.cursor = block.start("keyword")
    return attributes


def _read_node(
    builder: ModelBuilder, masked: MaskedText, identifier: str, block: re.Match[str]
) -> None:
    attributes = _parse_attributes(masked, block, builder.location)
    values = {name: attribute.value for name, attribute in attributes.items()}

    def parse_string(value: str) -> str:
        text = masked.restore_strings(value)
        if "\\" not in text:
            return text
        return _ESCAPE.sub(lambda match: " " if match[1] in "nt" else match[1], text)

    def parse_list(attribute_name: str) -> list[str]:
        value = values.get(attribute_name, "()")
        if value[:1] + value[-1:] != "()":
            raise ModelError(f"The {attribute_name} of {identifier!r} must be in parentheses.")
        return [parse_string(token) for token in value[1:-1].replace(",", " ").split()]

    states = parse_list("states")
    if not any(states):
        states = _derive_states(len(states), values.get("subtype"), parse_list("state_values"))
    if not states:
        raise ModelError(f"{identifier!r} has no states.")
    name = restore_name(identifier, parse_string(values.get("original_name", "")))
    label = parse_string(values.get("label", ""))
    position = parse_position(values.get("position", ""))
    builder.add_variable(name, states, label, position, identifier)


def _derive_states(state_count: int, subtype: str | None, state_values: list[str]) -> list[str]:
    """Return labels for the states of a node whose `states` are all empty strings."""
    if subtype == "boolean":
        return list(BINARY_STATES)
    if subtype == "interval":
        return format_intervals(state_values)
    return state_values or [str(index) for index in range(state_count)]


def _read_potential(builder: ModelBuilder, masked: MaskedText, block: re.Match[str]) -> None:
    attributes = _parse_attributes(masked, block, builder.location)
    header = block["header"].strip()
    children, parents = (
        [masked.restore_strings(token) for token in text.replace(",", " ").split()]
        for text in header[1:-1].partition("|")[::2]
    )
    if header[:1] + header[-1:] != "()" or len(children) != 1:
        raise ModelError(
            f"Expected '( child | parent parent )', not {masked.format_excerpt(header)}."
        )
    scope = builder.declare_cpd(children[0], parents)
    expression = attributes.get("model_data")
    has_expression = bool(expression and expression.value.strip("() \t\n,"))
    if "data" not in attributes:
        cause = ", only an expression. Save it from Hugin with its tables" * has_expression
        raise ModelError(f"{children[0]!r} has no table{cause}.")
    if has_expression:
        builder.record_warning(
            "expression", f"The stored table of {children[0]!r} is used, and not its expression."
        )
    builder.location.cursor, table_text = attributes["data"]
    builder.add_table(
        scope, parse_numbers(split_tokens(table_text.replace("(", " ").replace(")", " ")))
    )
    _check_grouping(table_text, scope)


def _check_grouping(table_text: str, scope: Sequence[Variable]) -> None:
    """Check that each parenthesised group spans trailing axes of the table.

    Parentheses are optional, but a group of any other size implies another axis order.
    """
    valid_sizes = set(accumulate((len(variable.states) for variable in reversed(scope)), mul))
    subject = f"The parentheses in the table of {scope[-1].name!r}"
    group_starts, value_count = [], 0
    for fragment in filter(str.strip, _PARENTHESIS.split(table_text)):
        if fragment == "(":
            group_starts.append(value_count)
            if len(group_starts) > limits.MAX_NESTING:
                raise ModelError(f"{subject} nest deeper than the limit of {limits.MAX_NESTING}.")
        elif fragment != ")":
            value_count += len(split_tokens(fragment))
        elif not group_starts:
            raise ModelError(f"{subject} do not match.")
        elif (group_size := value_count - group_starts.pop()) not in valid_sizes:
            shape = " × ".join(str(len(variable.states)) for variable in scope)
            raise ModelError(
                f"{subject} group {group_size} values, which does not match its shape {shape}. "
                "Are the parents in another order?"
            )
    if group_starts:
        raise ModelError(f"{subject} do not match.")


def _flip_y_axis(positions: Mapping[VariableId, Position]) -> dict[VariableId, Position]:
    """Reflect y, which increases upwards in Hugin, within its range. This is its own inverse."""
    y_values = [y for _, y in positions.values()] or [0.0]
    min_y, max_y = min(y_values), max(y_values)
    return {id: (x, max_y - y + min_y) for id, (x, y) in positions.items()}


def render_model(model: Model) -> str:
    cpds, variables = export.build_cpds(model, "Hugin NET"), export.get_variables(model)
    names = [variable.name for variable in variables.values()]
    identifiers = dict(zip(variables, make_identifiers(names, _KEYWORDS), strict=True))
    positions = _flip_y_axis(export.get_positions(model))
    lines = ["net", "{", "  node_size = (80 40);", "}"]
    for id, variable in variables.items():
        lines += [f"node {identifiers[id]}", "{"]
        lines.append(f"  label = {_quote_string(variable.label or variable.name)};")
        if id in positions:
            x, y = map(round, positions[id])  # Hugin accepts only integer coordinates
            lines.append(f"  position = ({x} {y});")
        lines.append(f"  states = ({' '.join(map(_quote_string, variable.states))});")
        if identifiers[id] != variable.name:
            lines.append(f"  original_name = {_quote_string(variable.name)};")
        lines.append("}")
    for child_id, cpd in cpds.items():
        header = identifiers[child_id]
        if cpd.parents:
            header += " | " + " ".join(identifiers[id] for id in cpd.parents)
        table_text = _format_table(cpd.row_order_table)
        lines += [f"potential ( {header} )", "{", f"  data = {table_text};", "}"]
    return "\n".join(lines) + "\n"


def _format_table(table: Floats) -> str:
    if table.ndim == 1:
        return f"({format_numbers(table)})"
    return "(" + "\n    ".join(map(_format_table, table)) + ")"


def _quote_string(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
