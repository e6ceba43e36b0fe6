"""The HTML summary that a notebook displays for a model."""

import html

import pandas as pd

from tonggraph_nb.model.model import Model

# These keep the summary to about one screen.
_MAX_ROWS, _MAX_STATES = 40, 8


def render_summary_html(model: Model, heading: str) -> str:
    """Render a table of the first variables, with their states, parents and evidence."""
    variables, rows = model.variables, {}
    for id in variables.get_ids()[:_MAX_ROWS].tolist():
        states, evidence = variables.get_states(id), model.evidence.get(id)
        rows[variables.get_name(id)] = (
            ", ".join(states[:_MAX_STATES]) + ", …" * (len(states) > _MAX_STATES),
            ", ".join(map(variables.get_name, model.factors.get_parents(id))),
            (evidence.state or "(soft)") if evidence else "",
        )
    frame = pd.DataFrame(list(rows.values()), list(rows), ["states", "parents", "evidence"])
    omitted_count = len(variables) - len(rows)
    footer = f"<p>and {omitted_count:,} more</p>" if omitted_count else ""
    body = f"<p>{html.escape(heading)}</p>{frame.to_html()}{footer}"
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'
