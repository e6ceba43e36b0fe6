"""Parse XML into a tree with line numbers, and serialise XML.

Entity declarations are rejected, and no external resource is fetched.
"""

import re
from dataclasses import dataclass, field
from xml.etree import ElementTree
from xml.parsers import expat

from tonggraph_nb.errors import FormatError, ModelError
from tonggraph_nb.io import limits
from tonggraph_nb.io.parsing.location import SourceLocation
from tonggraph_nb.io.parsing.source import SourceFile

# JavaBayes starts XMLBIF 0.2 with <?XML VERSION="1.0"?>, which is not well-formed.
_UPPERCASE_DECLARATION = re.compile(rb"\A(?:\xef\xbb\xbf)?<\?XML\s[^>\r\n]*+>")
# XML allows nothing before the declaration, but edited files have blank lines and comments there.
_MISPLACED_DECLARATION = re.compile(
    rb"\A(?:\xef\xbb\xbf)?((?:\s++|<!--.*?-->)++)(<\?xml\s[^>]*+>)", re.DOTALL | re.IGNORECASE
)
_INVALID_CHARACTER = re.compile("[\ufffe\uffff]")


@dataclass(slots=True)
class Element:
    """An XML element. `tag` and attribute names are lower-case, and `tag` has no prefix."""

    tag: str
    attributes: dict[str, str]
    line_number: int
    children: list[Element] = field(default_factory=list)
    text_chunks: list[str] = field(default_factory=list)

    @property
    def raw_text(self) -> str:
        return "".join(self.text_chunks)

    @property
    def text(self) -> str:
        return "".join(self.text_chunks).strip()

    def find_children(self, *tags: str) -> list[Element]:
        return [child for child in self.children if child.tag in tags]

    def find_texts(self, *tags: str) -> list[str]:
        return [child.text for child in self.find_children(*tags)]

    def find_child(self, tag: str) -> Element | None:
        """Return the child with `tag`, of which there must be at most one."""
        matches = [child for child in self.children if child.tag == tag]
        if len(matches) > 1:
            raise ModelError(f"<{self.tag}> allows one <{tag}>, but has {len(matches)}.")
        return matches[0] if matches else None

    def get_child(self, tag: str) -> Element:
        """Return the child with `tag`, of which there must be exactly one."""
        if (child := self.find_child(tag)) is None:
            raise ModelError(f"<{self.tag}> needs a <{tag}>, but has none.")
        return child

    def get_optional_text(self, tag: str) -> str:
        """Return the text of the only child with `tag`, or "" if there is none."""
        child = self.find_child(tag)
        return child.text if child else ""


def parse_tree(source: SourceFile, location: SourceLocation) -> Element:
    """Return the root element, and move `location` to its line."""
    if not source.data:
        raise ModelError("The file is empty.")
    data = source.data if source.encoding is None else source.decode_text().encode()
    data = _UPPERCASE_DECLARATION.sub(b"", _MISPLACED_DECLARATION.sub(rb"\2\1", data))
    if data.count(b"<") - data.count(b"</") > limits.MAX_ELEMENTS:
        raise ModelError(f"The file exceeds the limit of {limits.MAX_ELEMENTS:,} XML elements.")
    parser = expat.ParserCreate(source.encoding and "utf-8")
    document = Element("", {}, 1)
    stack = [document]

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        if len(stack) > limits.MAX_NESTING:
            raise ModelError(f"Elements nest deeper than the limit of {limits.MAX_NESTING}.")
        attributes = {name.lower(): value for name, value in attributes.items()}
        element = Element(tag.rpartition(":")[2].lower(), attributes, parser.CurrentLineNumber)
        stack[-1].children.append(element)
        stack.append(element)

    def reject_entity(name: str, *details: object) -> None:
        raise ModelError(f"The XML entity {name!r} is not expanded. Replace it with its text.")

    parser.buffer_text = parser.specified_attributes = True
    parser.StartElementHandler = start_element
    parser.EndElementHandler = lambda tag: stack.pop()
    parser.CharacterDataHandler = lambda text: stack[-1].text_chunks.append(text)
    parser.EntityDeclHandler = parser.SkippedEntityHandler = reject_entity
    try:
        parser.Parse(data, True)
    except expat.ExpatError as error:
        hint = "" if data.isascii() else " If the file has another encoding, pass encoding=."
        raise ModelError(
            "The XML is not well-formed in its declared encoding: "
            f"{expat.ErrorString(error.code)}, at column {error.offset + 1}.{hint}"
        ) from None
    except ModelError:
        raise
    except (LookupError, ValueError) as error:
        raise ModelError(
            f"The declared encoding is not supported ({error}). Pass encoding=, or use UTF-8."
        ) from None
    finally:
        location.cursor = parser.CurrentLineNumber
    root = document.children[0]
    location.cursor = root.line_number
    return root


def add_element(
    parent: ElementTree.Element, tag: str, text: str | None = None, **attributes: str
) -> ElementTree.Element:
    element = ElementTree.SubElement(parent, tag, attributes)
    element.text = text
    return element


def render_tree(root: ElementTree.Element) -> str:
    ElementTree.indent(root)
    text = ElementTree.tostring(root, encoding="unicode")
    if match := _INVALID_CHARACTER.search(text):
        raise FormatError(
            f"XML cannot represent the character {match[0]!r}, which occurs in a name or label."
        )
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'
