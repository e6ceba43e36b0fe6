"""Render DataFrames and text as compact HTML. All text is escaped."""

from collections.abc import Callable
from html import escape

import pandas as pd

type CellFormatter = Callable[[str, object], str]
"""Maps a column name and a value to the HTML of a cell."""


def format_cell(_column: str, value: object) -> str:
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:.4g}"
    return f"{value:,}" if type(value) is int else escape(str(value))


def render_frame_html(
    frame: pd.DataFrame, max_rows: int = 200, formatter: CellFormatter = format_cell
) -> str:
    """Return a table in which a repeated outer index label is blank, as in pandas."""
    index_names = [name or "" for name in frame.index.names]
    index_names[-1] = index_names[-1] or frame.columns.name or ""
    header = "".join(f'<th class="tg-key">{escape(str(name))}</th>' for name in index_names)
    header += "".join(f"<th>{escape(str(name))}</th>" for name in frame.columns)
    rows, previous_key = [], None
    for label, *values in frame.head(max_rows).itertuples(name=None):
        keys = [escape(str(key)) for key in (label if isinstance(label, tuple) else [label])]
        is_repeated = len(keys) > 1 and keys[0] == previous_key
        previous_key = keys[0]
        if is_repeated:
            keys[0] = ""
        cells = "".join(f'<th class="tg-key" title="{key}">{key}</th>' for key in keys)
        pairs = zip(frame.columns, values, strict=True)
        cells += "".join(f"<td>{formatter(str(column), value)}</td>" for column, value in pairs)
        rows.append(f"<tr>{cells}</tr>" if is_repeated else f'<tr class="tg-first">{cells}</tr>')
    if (hidden_count := len(frame) - max_rows) > 0:
        column_count = len(index_names) + frame.shape[1]
        rows.append(f'<tr><td colspan="{column_count}">and {hidden_count:,} more rows</td></tr>')
    body = "".join(rows)
    return f'<table class="tg-frame"><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>'


def render_paragraph(text: str, kind: str = "hint") -> str:
    """Return `text` in an element with the CSS class `tg-<kind>`."""
    return f'<div class="tg-{kind}">{escape(text)}</div>'


def render_columns(*fragments: str, wrap: bool = True) -> str:
    """Return HTML fragments side by side."""
    return f'<div class="tg-flow{" tg-wrap" * wrap}">{"".join(fragments)}</div>'
