"""The Posteriors tab: a table that is filtered, sorted and paged, and compared with a baseline."""

import math
from functools import partial
from html import escape

import ipywidgets as widgets
import numpy as np
import pandas as pd

from tonggraph_nb.drawing.markup import (
    format_cell,
    render_columns,
    render_frame_html,
    render_paragraph,
)
from tonggraph_nb.drawing.playback import describe_beliefs
from tonggraph_nb.model.records import Ints
from tonggraph_nb.widgets.controls import (
    Notice,
    add_classes,
    make_icon_button,
    make_page,
    make_row,
    make_toggle,
    set_visible,
)
from tonggraph_nb.widgets.panels.panel import Panel
from tonggraph_nb.widgets.state.analysis import Analysis
from tonggraph_nb.widgets.state.posterior_table import SORT_KEYS, PosteriorTable, SortKey
from tonggraph_nb.widgets.state.scenarios import Scenario, SetScenarioPinned
from tonggraph_nb.widgets.state.session import Session
from tonggraph_nb.widgets.views.view import describe_error

VARIABLES_PER_PAGE = 50
_MAX_TABLE_ROWS = 1000
# Filtering or sorting more variables than this takes over a millisecond, and runs on a worker.
_MAX_INLINE_VARIABLES = 5000
_SELECTION_TASK = "posterior rows"
# This many rows fit in the tab without scrolling.
_VISIBLE_ROWS = 8
# Approximate widths in pixels, at 1366×768 with the file browser open.
_TAB_WIDTH, _CHARACTER_WIDTH, _NUMBER_WIDTH, _FIXED_WIDTH = 920, 8, 60, 68
# A smaller difference is 0 at four decimals.
_MIN_VISIBLE_DIFFERENCE = 5e-5


class PosteriorsPanel(Panel):
    shows_result = True

    def __init__(self, session: Session) -> None:
        super().__init__(session, "tg-posteriors")
        self.page, self.notice = make_page(), Notice()
        self.filter_box = widgets.Text(description="Filter", placeholder="name or label")
        self.sort_menu = widgets.Dropdown(description="Sort", options=SORT_KEYS)
        self.pin_toggle = make_toggle("Pin", "Keep this scenario, and compare later ones with it")
        self.baseline_label = add_classes(widgets.HTML(), "tg-baseline")
        self.range_label = widgets.Label()
        self.previous_button = make_icon_button("Previous variables", "tg-previous-page")
        self.next_button = make_icon_button("Next variables", "tg-next-page")
        for control, handler in (
            (self.filter_box, self._reset_page),
            (self.sort_menu, self._reset_page),
            (self.pin_toggle, SetScenarioPinned),
            (self.previous_button, partial(self._move_page, -1)),
            (self.next_button, partial(self._move_page, 1)),
        ):
            self.bind_control(control, handler, self.notice)
        self._pager = [self.range_label, self.previous_button, self.next_button]
        controls = self.filter_box, self.sort_menu, self.pin_toggle, self.baseline_label
        self.children = [make_row(*controls, *self._pager), self.notice, self.page]
        self._document = session.document
        self._page_index = 0
        self._cache_key: object = None

    def render_widgets(self) -> None:
        session, analysis = self.session, self.session.analysis
        scenarios = session.document.scenarios
        if self._document is not session.document:
            self._document, self._page_index, self.filter_box.value = session.document, 0, ""
        self.pin_toggle.value = scenarios.pinned is not None
        self.pin_toggle.disabled = not (analysis or scenarios.pinned)
        table = PosteriorTable(analysis, scenarios.build_comparison(analysis)) if analysis else None
        self.baseline_label.value = self._render_baseline(table)
        if not table:
            self._show_message("There is no current result.")
        elif not len(table.analysis.run.problem.query):
            self._show_message("Posteriors appear here once there is a variable.")
        elif self._cache_key != self._get_cache_key():
            self._render_table(table)

    def clear_output(self) -> None:
        if self._cache_key != self._get_cache_key():
            self._cache_key, self.page.value, self.baseline_label.value = None, "", ""

    def _get_selection_key(self) -> tuple[Analysis | None, Scenario | None, str, SortKey]:
        baseline = self.session.document.scenarios.baseline
        return self.session.analysis, baseline, self.filter_box.value, self.sort_menu.value

    def _get_cache_key(self) -> object:
        return self._get_selection_key(), self._page_index

    def _reset_page(self, _value: object) -> None:
        self._move_page(-self._page_index)

    def _move_page(self, delta: int) -> None:
        self._page_index = max(self._page_index + delta, 0)
        # The browser recreates the table's view, which resets its scroll position.
        self.children = self.children[:-1]
        self.children = [*self.children, self.page]

    def _show_message(self, text: str, kind: str = "hint") -> None:
        self._cache_key, self.page.value = None, render_paragraph(text, kind)
        for control in self._pager:
            set_visible(control, False)

    def _render_baseline(self, table: PosteriorTable | None) -> str:
        scenarios = self.session.document.scenarios
        if not (baseline := scenarios.baseline):
            return ""
        title = "Pinned" if scenarios.pinned else "Before"
        if table and not table.comparison:
            title += f" (no {'max-marginals' if table.analysis.assignments else 'posteriors'})"
        text = escape(f"{title}: {baseline.describe_evidence()}")
        return f'<div class="tg-hint" title="{text}">{text}</div>'

    def _render_table(self, table: PosteriorTable) -> None:
        # The browser may change a control during a render, so each is read once.
        selection_key = self._get_selection_key()
        *_, filter_text, sort_key = selection_key
        is_default = not filter_text and sort_key == SORT_KEYS[0]
        if is_default or len(table.analysis.run.problem.query) <= _MAX_INLINE_VARIABLES:
            self.session.tasks.discard_task(_SELECTION_TASK)
            indices = table.select_variables(filter_text, sort_key)
        else:
            task = self.session.tasks.submit_task(
                _SELECTION_TASK,
                selection_key,
                lambda _: table.select_variables(filter_text, sort_key),
            )
            if task.error:
                return self._show_message(describe_error(task.error), "error")
            if task.result is None:
                return self._show_message("Selecting the variables…")
            indices = task.result
        if not len(indices):
            return self._show_message(f"No variable's name or label contains “{filter_text}”.")
        page_indices = self._select_page(indices)
        is_ranked = sort_key in ("size of change", "error")
        note = _describe_values(table.analysis)
        tables = _render_tables(table, page_indices, is_ranked)
        self.page.value = (note and render_paragraph(note)) + tables
        self._cache_key = selection_key, self._page_index

    def _select_page(self, indices: Ints) -> Ints:
        """Return the current page of `indices`, and update the pager."""
        last_page_index = (len(indices) - 1) // VARIABLES_PER_PAGE
        self._page_index = min(self._page_index, last_page_index)
        start = self._page_index * VARIABLES_PER_PAGE
        stop = min(start + VARIABLES_PER_PAGE, len(indices))
        self.range_label.value = f"{start + 1:,}–{stop:,} of {len(indices):,}"
        self.previous_button.disabled = self._page_index == 0
        self.next_button.disabled = self._page_index == last_page_index
        for control in self._pager:
            set_visible(control, last_page_index)
        return indices[start:stop]


def _describe_values(analysis: Analysis) -> str:
    """A note for values that are not exact posteriors."""
    if analysis.assignments:
        return f"{describe_beliefs(analysis.run)}. {analysis.assignments.summary}"
    if analysis.known_posteriors is not None:
        return ""
    hint = " Press Exact to compute the posteriors." if analysis.is_exact_deferred else ""
    return f"{describe_beliefs(analysis.run)}.{hint}"


def _render_tables(table: PosteriorTable, variable_indices: Ints, is_ranked: bool) -> str:
    """Split the rows between variables into adjacent tables, since the tab is wide and short."""
    frame = table.build_frame(variable_indices)
    row_ends = np.cumsum(table.analysis.run.problem.model.cardinalities[variable_indices])
    table_count = math.ceil(len(frame) / _VISIBLE_ROWS)
    max_table_count = max(_TAB_WIDTH // _estimate_width(frame), 1)
    if table_count > max_table_count:
        # The top of a second table would show the middle of a ranking beside its start.
        table_count = 1 if is_ranked else max_table_count
    split_rows = len(frame) * np.arange(table_count + 1) / table_count
    stops = np.unique(row_ends[row_ends.searchsorted(split_rows[1:])]).tolist()
    formatter = partial(_format_probability_cell, frame.columns[0])
    tables = (
        render_frame_html(frame.iloc[start:stop], _MAX_TABLE_ROWS, formatter)
        for start, stop in zip([0, *stops], stops, strict=False)
    )
    return render_columns(*tables)


def _estimate_width(frame: pd.DataFrame) -> int:
    character_count = sum(max(map(len, labels)) for labels in zip(*frame.index, strict=True))
    return _FIXED_WIDTH + _CHARACTER_WIDTH * character_count + _NUMBER_WIDTH * frame.shape[1]


def _format_probability_cell(meter_column: str, column: str, value: object) -> str:
    if not isinstance(value, float):
        return format_cell(column, value)
    if math.isnan(value):
        return "–"
    if column.endswith(("error", "change")):
        css_class = "tg-wrong" if column == "error" else "tg-changed"
        is_visible = abs(value) >= _MIN_VISIBLE_DIFFERENCE
        return f'<span class="{css_class}">{value:+.4f}</span>' if is_visible else "0"
    text = f"{value:.2e}" if 0 < value < 1e-4 else f"{value:.4f}"
    if column == meter_column:
        return f'<span class="tg-meter" style="--share:{value:.2%}" title="{value!r}">{text}</span>'
    return text
