"""Styled ipywidgets controls, and functions that update them. None knows the session."""

import html
from collections.abc import Hashable, Iterable

import ipywidgets as widgets


def add_classes[W: widgets.DOMWidget](widget: W, *css_classes: str) -> W:
    for css_class in css_classes:
        widget.add_class(css_class)
    return widget


def make_row(*children: widgets.Widget) -> widgets.HBox:
    return add_classes(widgets.HBox(children), "tg-row")


def make_heading(text: str) -> widgets.Label:
    return add_classes(widgets.Label(text), "tg-heading")


def make_page() -> widgets.HTML:
    return add_classes(widgets.HTML(), "tg-page")


def make_button(text: str = "", **traits: object) -> widgets.Button:
    return add_classes(widgets.Button(description=text, **traits), "tg-button")


def make_icon_button(name: str, css_class: str, **traits: object) -> widgets.Button:
    """A button whose icon comes from `css_class`, and whose accessible name is `name`."""
    return add_classes(make_button(name, tooltip=name, **traits), "tg-symbol", css_class)


def make_toggle(text: str, tooltip: str) -> widgets.ToggleButton:
    return add_classes(widgets.ToggleButton(description=text, tooltip=tooltip), "tg-button")


def make_text_box(label: str = "", placeholder: str = "") -> widgets.Text:
    """A text box that sends its value on Enter, or when it loses focus."""
    return widgets.Text(description=label, placeholder=placeholder, continuous_update=False)


def set_visible(widget: widgets.DOMWidget, is_visible: object) -> None:
    widget.layout.display = None if is_visible else "none"


def set_options(
    menu: widgets.Dropdown, options: Iterable[tuple[str, Hashable]], value: object
) -> None:
    """Set a menu's options and value, and send nothing to the browser if they are unchanged."""
    options = tuple(options)
    with menu.hold_sync():
        if menu.options != options:
            menu.options = options
        menu.value = value if any(value == option for _, option in options) else None


def close_tree(widget: widgets.Widget) -> None:
    """Close a widget with its children, layout and style, which ipywidgets would keep alive."""
    for child in getattr(widget, "children", ()):
        close_tree(child)
    for name in ("layout", "style"):
        if widget.has_trait(name):
            getattr(widget, name).close()
    widget.close()


class Notice(widgets.HTML):
    """A line of text beside a control. It has no height while it is empty."""

    def __init__(self) -> None:
        super().__init__()
        add_classes(self, "tg-notice")

    def set_message(self, text: str = "", kind: str = "error") -> None:
        """`kind` is the suffix of the message's CSS class."""
        role = "alert" if kind == "error" else "status"
        self.value = text and f'<div role="{role}" class="tg-{kind}">{html.escape(text)}</div>'
