"""A row of controls that the toolbar shows until the user has answered it."""

import ipywidgets as widgets

from tonggraph_nb.widgets.controls import add_classes


class Prompt(widgets.HBox):
    """The results shrink by its height while it is open, so the workbench keeps its size."""

    def __init__(self, *children: widgets.Widget) -> None:
        super().__init__(children)
        add_classes(self, "tg-row", "tg-prompt")
        self.is_open = False

    def set_open(self, is_open: bool) -> None:
        self.is_open = is_open
        (self.add_class if is_open else self.remove_class)("tg-open")
