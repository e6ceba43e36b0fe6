"""The Tables tab: the selected CPD, prior or factor, as an editable grid."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import ipywidgets as widgets

from tonggraph_nb.errors import ModelError
from tonggraph_nb.model.editing import get_factor_title
from tonggraph_nb.model.records import FactorId, Floats
from tonggraph_nb.widgets.controls import (
    Notice,
    add_classes,
    make_button,
    make_row,
    set_options,
    set_visible,
)
from tonggraph_nb.widgets.panels.panel import Panel, register_panel
from tonggraph_nb.widgets.state import commands
from tonggraph_nb.widgets.state.command_queue import Command
from tonggraph_nb.widgets.state.session import Session
from tonggraph_nb.widgets.state.table_editor import ParsedRow, TableEditorState, TableKey, has_table
from tonggraph_nb.widgets.views.grid import Grid, GridDraftRow, GridDrafts, GridEvent, GridTable

# The browser paints this many cells in a quarter of a second. Larger tables are paginated.
_CELLS_PER_PAGE = 5000


class TableCell(NamedTuple):
    table: TableKey
    row: int
    column: int


class _CompletedRow(NamedTuple):
    """A binary row that was committed from one typed cell and its complement."""

    column: int
    text: str
    values: list[float]


@register_panel("Tables", "editors", 20)
class TablesPanel(Panel):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "tg-table-editor")
        self.highlighted_cell: TableCell | None = None
        """A cell to mark. Its page is opened once."""
        self._last_opened_cell: TableCell | None = None
        self._acknowledged_sequence = 0
        self._rendered_values: Floats | None = None
        self._rendered_rows = range(0)
        self._rendered_key: TableKey | None = None
        self._completed_rows: dict[tuple[TableKey, int], _CompletedRow] = {}
        """By table and row, since the table was opened."""
        self.notice, self.hint = Notice(), Notice()
        self.menu, self.grid = widgets.Dropdown(description="Table"), Grid()
        self.page_box = widgets.BoundedIntText(1, min=1, description="Page")
        self.normalize_button = make_button("Normalise", tooltip="Scale each draft row to sum to 1")
        self.discard_button = make_button("Discard drafts")
        self.remove_button = make_button("Remove", tooltip="Remove this table from the model")
        add_classes(self.remove_button, "tg-single-click")
        self.bind_events(self.grid, self._handle_event, self.notice)
        for control, handler in (
            (self.menu, commands.SelectTable),
            (self.page_box, lambda _: None),
            (self.normalize_button, lambda: commands.NormalizeDrafts(self._get_selected_key())),
            (self.discard_button, lambda: commands.DiscardDrafts(self._get_selected_key())),
            (self.remove_button, lambda: commands.RemoveTable(self._get_selected_key())),
        ):
            self.bind_control(control, handler, self.notice)
        buttons = make_row(self.normalize_button, self.discard_button, self.remove_button)
        self.children = [self.menu, self.grid, self.page_box, buttons, self.notice, self.hint]

    def render_widgets(self) -> None:
        key = self.session.document.selection
        if key != self._rendered_key:
            self._rendered_key = key
            self._completed_rows.clear()
        editor = self.session.get_table_editor(key) if key else None
        set_options(self.menu, self._list_table_options(), key)
        has_drafts = bool(editor and editor.drafts)
        self.normalize_button.disabled = not (editor and editor.is_distribution and has_drafts)
        self.discard_button.disabled, self.remove_button.disabled = not has_drafts, not editor
        if not editor:
            self.grid.table = {}
            set_visible(self.page_box, False)
            self.hint.set_message("Add a variable first.", "hint")
            return
        cell = self.highlighted_cell
        cell = cell if cell and cell.table == key else None
        rows = self._select_page(editor, cell)
        drafts = {row: editor.parse_row(row) for row in editor.drafts}
        with self.grid.hold_sync():
            if self._rendered_values is not editor.rows or self._rendered_rows != rows:
                self._rendered_values, self._rendered_rows = editor.rows, rows
                self.grid.table = _serialize_table(editor, rows)
            self.grid.highlighted_cell = [cell.row, cell.column] if cell else []
            self.grid.drafts = GridDrafts(
                acknowledged_sequence=self._acknowledged_sequence,
                rows={
                    str(row): _serialize_draft(editor.drafts[row], drafts[row]) for row in drafts
                },
            )
        if drafts:
            row, parsed_row = next(iter(drafts.items()))
            label = ", ".join(editor.get_row_labels(row))
            subject = f"Row {label}" if label else "This row"
            advice = parsed_row.error or "Press Enter to use it."
            self.hint.set_message(
                f"{subject} is a draft, not yet in the model. {advice}", "warning"
            )
        else:
            hint = "Type 0.25, 1/4 or 25%, or paste a block from a spreadsheet."
            self.hint.set_message(hint, "hint")

    def clear_output(self) -> None:
        self._completed_rows.clear()

    def _select_page(self, editor: TableEditorState, cell: TableCell | None) -> range:
        """Update the Page box, and return the rows of its page."""
        page_size = max(_CELLS_PER_PAGE // editor.rows.shape[1], 1)
        self.page_box.max = math.ceil(len(editor.rows) / page_size)
        set_visible(self.page_box, self.page_box.max > 1)
        if cell and cell is not self._last_opened_cell:
            self._last_opened_cell, self.page_box.value = cell, cell.row // page_size + 1
        return range(len(editor.rows))[(self.page_box.value - 1) * page_size :][:page_size]

    def _get_selected_key(self) -> TableKey:
        if not (key := self.session.document.selection):
            raise ModelError("Choose a table first.")
        return key

    def _list_table_options(self) -> list[tuple[str, TableKey]]:
        model, document = self.session.graph.model, self.session.document
        options: list[tuple[str, TableKey]] = []
        for _, id in self.list_variable_options(self.session.selected_variable_id):
            name, cpd_id = model.variables.get_name(id), model.factors.cpd_id_by_child.get(id)
            title = f"prior of {name}" if cpd_id is None else get_factor_title(model, cpd_id)
            options.append((title, ("variable", id)))
            if cpd_id is not None and model.variables.priors.length[id]:
                options.append((f"prior of {name}", ("prior", id)))
        factor_ids = {node.id for node in self.session.diagram.factors if not node.is_cpd}
        if document.selection and document.selection[0] == "factor":
            factor_ids.add(FactorId(document.selection[1]))
        options += [(get_factor_title(model, id), ("factor", id)) for id in sorted(factor_ids)]
        draft_keys = {key for key, editor in document.table_editors.items() if editor.drafts}
        return [(title + " (draft)" * (key in draft_keys), key) for title, key in options]

    def _handle_event(self, event: GridEvent) -> commands.Commands:
        self._acknowledged_sequence = event["sequence"]
        # An event names its table, since the selection may have changed while it was in transit.
        key: TableKey = tuple(event["key"])
        if not has_table(self.session.graph.model, key):
            return None
        row, column = event["row"], event["column"]
        row_count, column_count = self.session.get_table_editor(key).rows.shape
        if row >= row_count or column >= column_count:
            raise ModelError("The table changed shape as you typed. Type that again.")
        match event["type"]:
            case "type":
                return self._type_cell(key, row, column, event["text"])
            case "commit":
                return self._commit_row(key, row)
            case "paste":
                return commands.PasteCells(key, row, column, event["text"])
            case "discard":
                return commands.DiscardDrafts(key, row)
        return None

    def _type_cell(self, key: TableKey, row: int, column: int, text: str) -> Iterator[Command]:
        """Typing over a complement keeps the cell typed before it, as for the weights 1 and 1."""
        editor, completed = self.session.get_table_editor(key), self._completed_rows.get((key, row))
        if (
            completed
            and completed.column != column
            and completed.values == editor.rows[row].tolist()
            and row not in editor.drafts
        ):
            yield commands.SetDraftCell(key, row, completed.column, completed.text)
        yield commands.SetDraftCell(key, row, column, text)

    def _commit_row(self, key: TableKey, row: int) -> Iterator[Command]:
        editor = self.session.get_table_editor(key)
        if cells := editor.drafts.get(row):
            self._completed_rows.pop((key, row), None)
            parsed_row = editor.parse_row(row)
            if parsed_row.values is not None and parsed_row.complement_column is not None:
                ((column, text),) = cells.items()
                values = parsed_row.values.tolist()
                self._completed_rows[key, row] = _CompletedRow(column, text, values)
        yield commands.CommitDraft(key, row)


def _serialize_draft(cells: dict[int, str], parsed_row: ParsedRow) -> GridDraftRow:
    if parsed_row.values is not None and (column := parsed_row.complement_column) is not None:
        cells = cells | {column: f"{parsed_row.values[column]:.6g}"}
    return {
        "cells": {str(column): text for column, text in cells.items()},
        "invalid_columns": parsed_row.invalid_columns,
        "sum": "?" if parsed_row.values is None else f"{sum(parsed_row.values.tolist()):.6g}",
        "error": parsed_row.error or "",
    }


def _serialize_table(editor: TableEditorState, rows: range) -> GridTable:
    *row_variables, column_variable = editor.variables
    page = editor.rows[rows.start : rows.stop]
    values = page.tolist()
    full_shade_value = 1 if editor.is_distribution else editor.rows.max() or 1
    return {
        "shape": {
            "key": editor.key,
            "title": editor.title,
            "first_row": rows.start,
            "parents": [variable.name for variable in row_variables],
            "labels": [editor.get_row_labels(row) for row in rows],
            "child": column_variable.name,
            "states": column_variable.states,
        },
        "cells": [[f"{value:.6g}" for value in row] for row in values],
        "exact_cells": [list(map(repr, row)) for row in values],
        "sums": [f"{sum(row):.6g}" for row in values],
        "shades": (page / full_shade_value).round(2).tolist(),
    }
