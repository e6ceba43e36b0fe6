"""Compound controls for lists: removable chips, and an ordered selection of variables."""

from collections.abc import Callable, Iterable, Sequence

import ipywidgets as widgets

from tonggraph_nb.model.records import VariableId
from tonggraph_nb.widgets.controls import (
    Notice,
    add_classes,
    close_tree,
    make_button,
    make_icon_button,
    set_options,
)
from tonggraph_nb.widgets.state.commands import Commands
from tonggraph_nb.widgets.views.view import View

_PLACEHOLDER_ID = -1


class ChipList[Key](widgets.HBox):
    """A button for each item. A click calls `on_remove` with the item's key."""

    children: Sequence[widgets.Button]

    def __init__(
        self, view: View, on_remove: Callable[[Key], Commands], notice: Notice, tooltip_verb: str
    ) -> None:
        super().__init__()
        add_classes(self, "tg-chips")
        self._view, self._on_remove, self._notice = view, on_remove, notice
        self._tooltip_verb = tooltip_verb
        self._items: Sequence[tuple[str, Key]] = []

    def set_items(self, items: Sequence[tuple[str, Key]]) -> None:
        if items != self._items:
            old_chips, self._items = self.children, items
            self.children = self._make_buttons()
            for chip in old_chips:
                close_tree(chip)

    def _make_buttons(self) -> list[widgets.Button]:
        return [self._make_chip(*item) for item in self._items]

    def _make_chip(self, text: str, key: Key) -> widgets.Button:
        chip = add_classes(make_button(text, tooltip=f"{self._tooltip_verb} {text}"), "tg-chip")
        return self._view.bind_control(chip, lambda: self._on_remove(key), self._notice)


class ReorderableChipList[Key](ChipList[Key]):
    """Chips with a button between each adjacent pair, which calls `on_reorder` with all keys."""

    def __init__(
        self,
        view: View,
        on_remove: Callable[[Key], Commands],
        on_reorder: Callable[[tuple[Key, ...]], Commands],
        notice: Notice,
    ) -> None:
        super().__init__(view, on_remove, notice, "Remove")
        self._on_reorder = on_reorder

    def _make_buttons(self) -> list[widgets.Button]:
        buttons = super()._make_buttons()
        for index in reversed(range(1, len(buttons))):
            buttons.insert(index, self._make_swap_button(index))
        return buttons

    def _make_swap_button(self, index: int) -> widgets.Button:
        def swap_items() -> Commands:
            if items != self._items:  # The list changed while the click was in transit.
                return None
            keys = [key for _, key in items]
            keys.insert(index - 1, keys.pop(index))
            return self._on_reorder(tuple(keys))

        items = self._items
        button = make_icon_button(f"Move {items[index][0]} before {items[index - 1][0]}", "tg-swap")
        add_classes(button, "tg-single-click")
        return self._view.bind_control(button, swap_items, self._notice)


class VariablePicker(widgets.VBox):
    """A menu that appends a variable, and a chip for each selected one."""

    def __init__(
        self,
        view: View,
        label: str,
        on_change: Callable[[tuple[VariableId, ...]], Commands],
        notice: Notice,
        is_reorderable: bool = False,
    ) -> None:
        def remove_variable(variable_id: VariableId) -> Commands:
            return on_change(tuple(id for id in self.selected_ids if id != variable_id))

        self._view = view
        self.selected_ids: tuple[VariableId, ...] = ()
        self.menu = add_classes(widgets.Dropdown(description=label), "tg-action-menu")
        self.chips = (
            ReorderableChipList(view, remove_variable, on_change, notice)
            if is_reorderable
            else ChipList(view, remove_variable, notice, "Remove")
        )
        view.bind_control(self.menu, lambda id: on_change((*self.selected_ids, id)), notice)
        super().__init__([self.menu, self.chips])

    def set_selection(
        self,
        selected_ids: Iterable[VariableId],
        placeholder: str,
        excluded_ids: Iterable[VariableId] = (),
    ) -> None:
        self.selected_ids = tuple(selected_ids)
        hidden_ids = {*self.selected_ids, *excluded_ids}
        options = [pair for pair in self._view.list_variable_options() if pair[1] not in hidden_ids]
        set_options(self.menu, [(placeholder, _PLACEHOLDER_ID), *options], _PLACEHOLDER_ID)
        get_name = self._view.session.graph.model.variables.get_name
        self.chips.set_items([(get_name(id), id) for id in self.selected_ids])
