"""Convert a figure to SVG that a page can restyle."""

import io
import re
import threading
import warnings
from collections.abc import Mapping
from xml.etree import ElementTree

import matplotlib as mpl
from matplotlib.figure import Figure

from tonggraph_nb.drawing.style import COLORS

type Attributes = Mapping[str, object]
type Tags = tuple[Attributes, ...]
"""The SVG attributes of each group around an artist, outermost first, and then of the artist."""

_CSS_VARIABLE_BY_COLOR = {color: f"var(--tg-{name})" for name, color in COLORS.items()}
_rc_params_lock = threading.Lock()  # matplotlib's settings are global

# The browser renders the text with its own fonts, so a missing glyph does not matter. The filter
# is permanent, and limited to this module, because `catch_warnings` on a worker thread could undo
# the filters that a cell has just set.
warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not", module=__name__)


def render_themed_svg(figure: Figure, tags_by_gid: Mapping[str, Tags], **attributes: str) -> str:
    """Return `figure` as an inline SVG element that uses the page's colours and fonts.

    The element has no global styles and no ids, so several can share a page.
    """
    stream = io.StringIO()
    with _rc_params_lock, mpl.rc_context({"svg.fonttype": "none", "savefig.bbox": "standard"}):
        figure.savefig(stream, format="svg", transparent=True)
    source = ElementTree.fromstring(stream.getvalue())
    root = ElementTree.Element("svg", {"viewBox": source.attrib["viewBox"], **attributes})
    groups: dict[str, ElementTree.Element] = {}

    def copy_element(element: ElementTree.Element, tags: Tags) -> None:
        name = element.tag.rpartition("}")[2]
        if name in ("svg", "g"):
            for child in element:
                copy_element(child, tags_by_gid.get(element.get("id", ""), tags))
        elif name in ("path", "text"):
            parent, key = root, ""
            for group in tags[:-1]:
                if (key := key + repr(group)) not in groups:
                    groups[key] = ElementTree.SubElement(parent, "g", _format_attributes(group))
                parent = groups[key]
            leaf = ElementTree.SubElement(parent, name, _convert_attributes(element.attrib))
            leaf.attrib |= _format_attributes(tags[-1] if tags else {})
            leaf.text = element.text

    copy_element(source, ())
    return ElementTree.tostring(root, encoding="unicode")


def _format_attributes(attributes: Attributes) -> dict[str, str]:
    return {name: str(value) for name, value in attributes.items()}


def _convert_attributes(attributes: Mapping[str, str]) -> dict[str, str]:
    """Drop the clip path and the font, compact the path data, and use the theme's colours."""
    result = {name: value for name, value in attributes.items() if name != "clip-path"}
    style = re.sub(r"font-family: [^;]*;? ?", "", result.get("style", ""))
    result["style"] = re.sub(
        r"#[0-9a-f]{6}", lambda match: _CSS_VARIABLE_BY_COLOR.get(match[0], match[0]), style
    )
    if "d" in result:
        result["d"] = " ".join(result["d"].split())
    return result
