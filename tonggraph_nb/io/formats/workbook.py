"""Insert one worksheet into an existing xlsx package, and copy every other part byte for byte.

Loading and saving with openpyxl would drop images, shapes and the cached values of formulas.
The part names and content types are those of ECMA-376.
"""

import io
import itertools
import posixpath
import zipfile
from xml.dom import minidom

from tonggraph_nb.errors import FormatError

_RELATIONSHIPS_NAMESPACE = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
_WORKSHEET_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.worksheet+xml"
_WORKBOOK_PART = "xl/workbook.xml"
_RELATIONSHIPS_PART = "xl/_rels/workbook.xml.rels"
_CONTENT_TYPES_PART = "[Content_Types].xml"


class WorkbookPackage:
    """The parts of a workbook that openpyxl has already read without an error."""

    def __init__(self, data: bytes, file_name: str) -> None:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            self._parts = {part: archive.read(part) for part in archive.namelist()}
        index_parts = _WORKBOOK_PART, _RELATIONSHIPS_PART, _CONTENT_TYPES_PART
        if missing_parts := [part for part in index_parts if part not in self._parts]:
            raise FormatError(
                f"{file_name} has no part {missing_parts[0]}. Write the table to a new file."
            )
        self._documents = {part: minidom.parseString(self._parts[part]) for part in index_parts}
        targets = {
            element.getAttribute("Id"): element.getAttribute("Target")
            for element in self._find_elements(_RELATIONSHIPS_PART, "Relationship")
        }
        self.sheet_parts = {
            element.getAttribute("name"): posixpath.join(
                "/xl", targets.get(element.getAttributeNS(_RELATIONSHIPS_NAMESPACE, "id"), "")
            ).lstrip("/")
            for element in self._find_elements(_WORKBOOK_PART, "sheet")
        }
        """The part name of each sheet, by title."""

    def get_sheet(self, title: str) -> bytes:
        return self._parts[self.sheet_parts[title]]

    def has_attachments(self, title: str) -> bool:
        """Test whether a sheet refers to other parts, such as charts, images or comments."""
        directory, file_name = posixpath.split(self.sheet_parts[title])
        return f"{directory}/_rels/{file_name}.rels" in self._parts

    def set_sheet(self, title: str, content: bytes) -> None:
        """Replace or append a sheet. `content` must use no shared strings or styles."""
        if title not in self.sheet_parts:
            self._register_sheet(title)
        self._parts[self.sheet_parts[title]] = content
        for element in self._find_elements(_WORKBOOK_PART, "calcPr"):
            element.setAttribute("fullCalcOnLoad", "1")  # other sheets may refer to this one

    def to_bytes(self) -> bytes:
        edited_parts = {part: document.toxml("utf-8") for part, document in self._documents.items()}
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
            for part, content in (self._parts | edited_parts).items():
                archive.writestr(part, content)
        return stream.getvalue()

    def _register_sheet(self, title: str) -> None:
        sheets = self._find_elements(_WORKBOOK_PART, "sheet")
        relationships = self._find_elements(_RELATIONSHIPS_PART, "Relationship")
        used_names = {*self._parts, *(element.getAttribute("Id") for element in relationships)}
        first_number = 1 + max(int(element.getAttribute("sheetId")) for element in sheets)
        for number in itertools.count(first_number):
            part, relationship_id = f"xl/worksheets/sheet{number}.xml", f"rId{number}"
            if used_names.isdisjoint((part, relationship_id)):
                break
        reference = {"xmlns:r": _RELATIONSHIPS_NAMESPACE, "r:id": relationship_id}
        _append_sibling(sheets[0], {"name": title, "sheetId": str(number), **reference})
        _append_sibling(
            relationships[0],
            {
                "Id": relationship_id,
                "Type": f"{_RELATIONSHIPS_NAMESPACE}/worksheet",
                "Target": part.removeprefix("xl/"),
            },
        )
        _append_sibling(
            self._find_elements(_CONTENT_TYPES_PART, "Override")[0],
            {"PartName": f"/{part}", "ContentType": _WORKSHEET_TYPE},
        )
        self.sheet_parts[title] = part

    def _find_elements(self, part: str, tag: str) -> list[minidom.Element]:
        return list(self._documents[part].getElementsByTagNameNS("*", tag))


def _append_sibling(sibling: minidom.Element, attributes: dict[str, str]) -> None:
    """Append an element with the tag of `sibling`, and so with its namespace prefix."""
    assert sibling.ownerDocument is not None
    assert isinstance(sibling.parentNode, minidom.Element)
    element = sibling.ownerDocument.createElement(sibling.tagName)
    for name, value in attributes.items():
        element.setAttribute(name, value)
    sibling.parentNode.appendChild(element)
