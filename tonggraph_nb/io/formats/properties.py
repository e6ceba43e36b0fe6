"""The free-text properties of a variable in BIF and XMLBIF, such as `position = (73, 165)`."""

import re
from collections.abc import Callable

from tonggraph_nb.io.formats.builder import ModelBuilder
from tonggraph_nb.io.parsing.tokens import parse_position
from tonggraph_nb.model.records import Position

_PROPERTY = re.compile(r"\s*+(position|label|observed)\b\s*+=?\s*+(.*)", re.IGNORECASE | re.DOTALL)


def add_variable(
    builder: ModelBuilder, name: str, states: list[str], properties: list[str]
) -> None:
    """Add a variable with the label and position in `properties`. Unknown keys are ignored."""
    if not properties:
        builder.add_variable(name, states)
        return
    values = {match[1].lower(): match[2] for match in map(_PROPERTY.match, properties) if match}
    position = parse_position(values["position"]) if "position" in values else None
    builder.add_variable(name, states, _unquote_padded(values.get("label", "").strip()), position)
    if (state := values.get("observed", "").strip()) in states:
        builder.record_warning(
            "observed",
            f"{name!r} is marked as observed, which is not applied. To apply it, call "
            f"add_evidence({name!r}, {state!r}).",
        )


def quote_padded(label: str) -> str:
    """Quote a label only if it has outer whitespace, which an unquoted property would lose."""
    return f'"{label}"' if _is_padded(label) else label


def _unquote_padded(text: str) -> str:
    return text[1:-1] if text[:1] == text[-1:] == '"' and _is_padded(text) else text


def _is_padded(label: str) -> bool:
    content = label.strip('"')
    return content != content.strip()


def format_properties(
    label: str | None,
    position: Position | None,
    quote_label: Callable[[str], str] = quote_padded,
) -> list[str]:
    properties = [f"label = {quote_label(label)}"] if label else []
    if position:
        x, y = (repr(coordinate).removesuffix(".0") for coordinate in position)
        properties.append(f"position = ({x}, {y})")
    return properties
