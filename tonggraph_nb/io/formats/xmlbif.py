"""XMLBIF 0.3 and, read-only, 0.2.

The versions differ in their tags and in the axis order of a table: the child varies fastest in 0.3
and slowest in 0.2. In both, the last parent varies faster than the first.
"""

from xml.etree import ElementTree

from tonggraph_nb.errors import FormatError, ModelError
from tonggraph_nb.io.formats import export, properties
from tonggraph_nb.io.formats.builder import DISCRETE_ONLY_MESSAGE, ModelBuilder
from tonggraph_nb.io.formats.entries import CpdAssembler
from tonggraph_nb.io.parsing.location import SourceLocation
from tonggraph_nb.io.parsing.source import SourceFile
from tonggraph_nb.io.parsing.tokens import format_numbers, split_tokens
from tonggraph_nb.io.parsing.xml_tree import Element, add_element, parse_tree, render_tree
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.records import Variable


def parse_model(source: SourceFile, normalize: bool) -> Model:
    with SourceLocation(source.name) as location:
        root, builder = parse_tree(source, location), ModelBuilder(location, normalize)
        if root.tag not in ("bif", "network"):
            hint = " Use the suffix .xdsl for a GeNIe file." * (root.tag == "smile")
            raise ModelError(
                f"Expected the root element <BIF> or <NETWORK>, not <{root.tag}>.{hint}"
            )
        version = root.attributes.get("version", "").strip()
        network = root if root.tag == "network" else root.get_child("network")
        for element in network.find_children("variable"):
            _read_variable(builder, element)
        cpd_elements = network.find_children("definition", "probability")
        scopes = [_declare_cpd(builder, element) for element in cpd_elements]
        for element, scope in zip(cpd_elements, scopes, strict=True):
            is_child_slowest = element.tag == "probability" and version != "0.3"
            _read_cpd(builder, element, scope, is_child_slowest)
        return builder.build_bayesian_network()


def _read_variable(builder: ModelBuilder, element: Element) -> None:
    builder.location.cursor = element.line_number
    name = element.get_child("name").text
    for node_type in (element.attributes.get("type", ""), element.get_optional_text("type")):
        if node_type.lower() not in ("", "nature", "chance", "discrete"):
            context = " of an influence diagram" * (node_type.lower() in ("decision", "utility"))
            raise ModelError(f"{name!r} is a {node_type} node{context}. {DISCRETE_ONLY_MESSAGE}")
    states = element.find_texts("outcome", "value")
    observations = [f"observed {state}" for state in element.find_texts("obs")]  # from AIspace
    properties.add_variable(builder, name, states, element.find_texts("property") + observations)


def _declare_cpd(builder: ModelBuilder, element: Element) -> list[Variable]:
    builder.location.cursor = element.line_number
    return builder.declare_cpd(element.get_child("for").text, element.find_texts("given"))


def _read_cpd(
    builder: ModelBuilder, element: Element, scope: list[Variable], is_child_slowest: bool
) -> None:
    builder.location.cursor = element.line_number
    assembler = CpdAssembler(builder, scope)
    for entry in element.children:
        builder.location.cursor = entry.line_number
        match entry.tag:
            case "table":
                assembler.set_table(split_tokens(entry.text), is_child_slowest)
            case "entry":
                tokens = split_tokens(entry.get_child("table").text)
                assembler.add_row(entry.find_texts("value"), tokens)
            case "default":
                assembler.set_default_row(split_tokens(entry.get_child("table").text))
            case tag if tag not in ("for", "given", "property"):
                raise ModelError(f"Expected <FOR>, <GIVEN> or <TABLE>, not <{tag}>.")
    assembler.submit_cpd()


def render_model(model: Model) -> str:
    cpds = export.build_cpds(model, "XMLBIF")
    variables, positions = export.get_variables(model), export.get_positions(model)
    root = ElementTree.Element("BIF", VERSION="0.3")
    network = add_element(root, "NETWORK")
    add_element(network, "NAME", "unknown")
    for id, variable in variables.items():
        element = add_element(network, "VARIABLE", TYPE="nature")
        add_element(element, "NAME", _validate_name(variable.name))
        for state in variable.states:
            add_element(element, "OUTCOME", _validate_name(state))
        for text in properties.format_properties(variable.label, positions.get(id)):
            add_element(element, "PROPERTY", text)
    for child_id, cpd in cpds.items():
        definition = add_element(network, "DEFINITION")
        add_element(definition, "FOR", variables[child_id].name)
        for parent_id in cpd.parents:
            add_element(definition, "GIVEN", variables[parent_id].name)
        add_element(definition, "TABLE", format_numbers(cpd.rows))
    return render_tree(root)


def _validate_name(name: str) -> str:
    if name != name.strip():
        raise FormatError(
            f"XMLBIF cannot represent the whitespace around {name!r}. Use another format."
        )
    return name
