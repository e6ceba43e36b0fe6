"""The registry of text formats, from which `read`, `write` and the workbench's menus are derived.

SQLite is not registered, because it is accessed by path and not as text: see `database`.
"""

from collections.abc import Callable
from dataclasses import dataclass

from tonggraph_nb.io.formats import bif, net, uai, xdsl, xmlbif
from tonggraph_nb.io.parsing.source import SourceFile
from tonggraph_nb.model.model import Model


@dataclass(frozen=True, slots=True)
class Format:
    """A text format. Its functions do no file access, compression or locking."""

    name: str
    """The name in menus and error messages."""
    suffixes: tuple[str, ...]
    """Lower-case suffixes, with the default first."""
    parse_model: Callable[[SourceFile, bool], Model]
    """Takes the file and `read`'s `normalize`. Raises `FormatError` for invalid input."""
    render_model: Callable[[Model], str]
    """Raises `FormatError` if the format cannot represent the model."""


FORMATS = (
    Format("BIF", (".bif",), bif.parse_model, bif.render_model),
    Format("Hugin NET", (".net", ".oobn", ".hugin"), net.parse_model, net.render_model),
    Format(
        "XMLBIF",
        (".xmlbif", ".xml", ".xml03", ".bifxml", ".xbif"),
        xmlbif.parse_model,
        xmlbif.render_model,
    ),
    Format("GeNIe XDSL", (".xdsl",), xdsl.parse_model, xdsl.render_model),
    Format("UAI", (".uai",), uai.parse_model, uai.render_model),
)
FORMAT_BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}
