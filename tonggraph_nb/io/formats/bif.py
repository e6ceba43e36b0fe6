"""BIF, in the dialects of bnlearn and JavaBayes.

    variable Grass { type discrete [ 2 ] { dry, wet }; property position = (73, 165); }
    probability ( Grass | Rain ) { (no) 0.9, 0.1; default 0.2, 0.8; }
    probability ( "Grass" "Rain" ) { table 0.9 0.2 0.1 0.8; }

Rows are matched by their labels. In a `table` the child varies slowest, the last parent fastest.
"""

import re
from collections.abc import Iterator
from itertools import product

from tonggraph_nb.errors import FormatError, ModelError
from tonggraph_nb.io.formats import export, properties, xmlbif
from tonggraph_nb.io.formats.builder import DISCRETE_ONLY_MESSAGE, ModelBuilder
from tonggraph_nb.io.formats.entries import CpdAssembler
from tonggraph_nb.io.parsing.location import SourceLocation
from tonggraph_nb.io.parsing.source import SourceFile
from tonggraph_nb.io.parsing.tokens import MaskedText, format_numbers, parse_integer
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.records import Variable

# Every repetition is possessive or cannot fail, so that no input causes backtracking.
_STRING_OR_COMMENT = re.compile(r'"[^"\n]*+"|//[^\n]*+|/\*(?:.*?\*/|(?P<open>.*))', re.DOTALL)
_BLOCK = re.compile(
    r"[\s;]*+(?P<keyword>\w++)(?P<header>[^{}]*+)\{(?P<body>[^{}]*+(?:\{[^{}]*+\}[^{}]*+)*+)\}"
)
_TYPE = re.compile(r"\s*+type\s++discrete\s*+\[([^\]]*+)\]\s*+\{([^{}]*+)\}\s*+", re.IGNORECASE)
_STATEMENT = re.compile(r"\s*+(\w*+)(.*)", re.DOTALL)
_NOISY_GATE = re.compile(r"\s*+function\W++(?:noisy|max|min|or|and)", re.IGNORECASE)
_QUOTED_LABEL = re.compile(r"\s*+label\s*+=?\s*+(\x00[0-9]++\x00)\s*+", re.IGNORECASE)
# A delimiter between brackets is part of the name, as in the intervals (2,5] and [2, 5[.
_BRACKETED = r"[(\[\]][^()\[\]]*+[)\[\]]"
_NAME_PATTERNS = [
    re.compile(rf"(?:{_BRACKETED}|[^{delimiters}])++") for delimiters in (r",\s", ",")
]
_UNQUOTED_NAME = re.compile(r"[\w.+<>=-]+")
_KEYWORDS = {
    "network",
    "variable",
    "probability",
    "property",
    "type",
    "discrete",
    "default",
    "table",
}


def parse_model(source: SourceFile, normalize: bool) -> Model:
    text = source.decode_text()
    if text.lstrip().startswith("<"):  # Weka saves XMLBIF with this suffix
        return xmlbif.parse_model(source, normalize)
    with SourceLocation(source.name) as location:
        builder = ModelBuilder(location, normalize)
        masked = MaskedText(text, _STRING_OR_COMMENT, location)
        cpd_blocks = []
        for block in _iterate_blocks(masked, location):
            match block["keyword"].lower():
                case "variable":
                    _read_variable(builder, masked, block)
                case "probability":
                    cpd_blocks.append(block)
                case "decision" | "utility":
                    raise ModelError(f"The model is an influence diagram. {DISCRETE_ONLY_MESSAGE}")
                case keyword if keyword != "network":
                    raise _make_block_error(masked, block[0])
        scopes = [_declare_cpd(builder, masked, block) for block in cpd_blocks]
        for block, scope in zip(cpd_blocks, scopes, strict=True):
            _read_cpd(builder, masked, block, scope)
        return builder.build_bayesian_network()


def _iterate_blocks(masked: MaskedText, location: SourceLocation) -> Iterator[re.Match[str]]:
    end = 0
    while block := _BLOCK.match(masked.text, end):
        location.cursor, end = block.start("keyword"), block.end()
        yield block
    if (remainder := masked.text[end:]).replace(";", "").strip():
        location.cursor = end
        raise _make_block_error(masked, remainder)


def _make_block_error(masked: MaskedText, text: str) -> ModelError:
    return ModelError(
        "Expected a network, variable or probability block with matching braces, "
        f"not {masked.format_excerpt(text)}."
    )


def _read_variable(builder: ModelBuilder, masked: MaskedText, block: re.Match[str]) -> None:
    name = masked.restore_strings(block["header"].strip())
    states, property_texts = None, []
    for statement in block["body"].rstrip("; \n").split(";"):
        if states is None and (declaration := _TYPE.fullmatch(statement)):
            state_count = parse_integer(declaration[1].strip(), "the number of states")
            states = _split_names(masked, declaration[2], state_count)
            if len(states) != state_count:
                raise ModelError(
                    f"{name!r} declares {state_count} states, but lists {len(states)}."
                )
        elif statement.strip():
            keyword, arguments = _split_keyword(statement)
            if keyword == "property":
                property_texts.append(_read_property(masked, arguments))
            elif "continuous" in arguments.lower():
                raise ModelError(f"{name!r} is continuous. {DISCRETE_ONLY_MESSAGE}")
            else:
                raise ModelError(
                    f"In {name!r}, expected one 'type discrete [ 2 ] {{ a, b }};' and properties, "
                    f"each ending in ';', not {masked.format_excerpt(statement)}."
                )
    if states is None:
        raise ModelError(f"{name!r} has no 'type discrete' statement. Is a ';' missing?")
    properties.add_variable(builder, name, states, property_texts)


def _read_property(masked: MaskedText, text: str) -> str:
    if label := _QUOTED_LABEL.fullmatch(text):
        return f"label = {properties.quote_padded(masked.restore_strings(label[1]))}"
    return masked.restore_strings(text)


def _declare_cpd(builder: ModelBuilder, masked: MaskedText, block: re.Match[str]) -> list[Variable]:
    """Parse the header of `probability ( A | B, C )` or `probability ( A B C )`."""
    builder.location.cursor = block.start("keyword")
    header = block["header"].strip()
    child_text, separator, parent_text = header[1:-1].partition("|")
    names = _split_names(masked, child_text)
    if header[:1] + header[-1:] != "()" or not names or (separator and len(names) > 1):
        raise ModelError(
            f"Expected '( child | parent, parent )', not {masked.format_excerpt(header)}. "
            "A name with spaces needs double quotes."
        )
    return builder.declare_cpd(names[0], names[1:] + _split_names(masked, parent_text))


def _read_cpd(
    builder: ModelBuilder, masked: MaskedText, block: re.Match[str], scope: list[Variable]
) -> None:
    location = builder.location
    location.cursor = block.start("keyword")
    assembler = CpdAssembler(builder, scope)
    child_name, parent_count = scope[-1].name, len(scope) - 1
    offset = block.start("body")
    for statement in block["body"].rstrip("; \n").replace(",", " ").split(";"):
        location.cursor = offset
        offset += len(statement) + 1
        row_header, _, value_text = statement.rpartition(")")
        prefix, parenthesis, state_text = row_header.partition("(")
        if parenthesis and (prefix.isspace() or not prefix):
            parent_states = state_text.split()
            if len(parent_states) != parent_count or "\0" in state_text:
                # Slow path: split the original text, which still has its commas.
                start = location.cursor + len(prefix) + 1
                original_text = masked.text[start : start + len(state_text)]
                parent_states = _split_names(masked, original_text, parent_count)
                if len(parent_states) > parent_count and ")" in state_text:
                    raise ModelError(f"A row of {child_name!r} does not end in ';'.")
            assembler.add_row(parent_states, value_text.split())
        elif statement.strip():
            _read_keyword_statement(assembler, masked, statement, child_name)
    assembler.submit_cpd()


def _read_keyword_statement(
    assembler: CpdAssembler, masked: MaskedText, statement: str, child_name: str
) -> None:
    keyword, arguments = _split_keyword(statement)
    if keyword == "table":
        assembler.set_table(arguments.split(), is_child_slowest=True)
    elif keyword == "default":
        assembler.set_default_row(arguments.split())
    elif keyword != "property":
        raise ModelError(
            f"Expected a row, table or default, not {masked.format_excerpt(statement)}."
        )
    elif _NOISY_GATE.match(masked.restore_strings(arguments)):
        raise ModelError(
            f"{child_name!r} is defined by the parameters of a noisy gate "
            f"({masked.format_excerpt(statement)}), so the rows of its table are missing. "
            "Export the network with full tables."
        )
    elif "\n" in arguments.strip():  # the next row would be parsed as part of the property
        raise ModelError(f"A property of {child_name!r} does not end in ';'.")


def _split_keyword(statement: str) -> tuple[str, str]:
    match = _STATEMENT.match(statement)
    assert match
    return match[1].lower(), match[2]


def _split_names(masked: MaskedText, text: str, expected_count: int | None = None) -> list[str]:
    """Split at commas and spaces, or at fewer of them if that gives `expected_count` names."""
    names = text.replace(",", " ").split()
    if expected_count is not None and len(names) != expected_count:
        for fields in (text.split(","), *(pattern.findall(text) for pattern in _NAME_PATTERNS)):
            candidates = [name for field in fields if (name := field.strip())]
            if len(candidates) == expected_count and not any(map(_is_partly_quoted, candidates)):
                names = candidates
                break
    return list(map(masked.restore_strings, names)) if "\0" in text else names


def _is_partly_quoted(name: str) -> bool:
    return "\0" in name and len(name.split()) > 1


def render_model(model: Model) -> str:
    cpds = export.build_cpds(model, "BIF")
    variables, positions = export.get_variables(model), export.get_positions(model)
    lines = ["network unknown {", "}"]
    for id, variable in variables.items():
        lines.append(f"variable {_format_name(variable.name)} {{")
        state_list = ", ".join(map(_format_name, variable.states))
        lines.append(f"  type discrete [ {len(variable.states)} ] {{ {state_list} }};")
        for text in properties.format_properties(variable.label, positions.get(id), _quote_string):
            lines.append(f"  property {text};")
        lines.append("}")
    for child_id, cpd in cpds.items():
        parents = [variables[id] for id in cpd.parents]
        header = _format_name(variables[child_id].name)
        if parents:
            header += " | " + ", ".join(_format_name(parent.name) for parent in parents)
        lines.append(f"probability ( {header} ) {{")
        assignments = product(*(map(_format_name, parent.states) for parent in parents))
        for parent_states, row in zip(assignments, cpd.rows, strict=True):
            row_header = f"({', '.join(parent_states)})" if parents else "table"
            lines.append(f"  {row_header} {format_numbers(row, ', ')};")
        lines.append("}")
    return "\n".join(lines) + "\n"


def _format_name(name: str) -> str:
    return name if _UNQUOTED_NAME.fullmatch(name) and name not in _KEYWORDS else _quote_string(name)


def _quote_string(text: str) -> str:
    if '"' in text:
        raise FormatError(f"BIF cannot represent the double quote in {text!r}. Use another format.")
    return f'"{text}"'
