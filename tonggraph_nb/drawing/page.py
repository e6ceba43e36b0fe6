"""Export a run as one HTML page with the player, which needs no kernel and no network."""

import base64
import html
import json
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tonggraph_nb.drawing.assets import bundle_script, read_styles
from tonggraph_nb.drawing.figures import SceneOptions, validate_run
from tonggraph_nb.drawing.frames import record_frames
from tonggraph_nb.drawing.markup import render_frame_html
from tonggraph_nb.drawing.playback import (
    PLAYER_STYLES,
    compute_css_classes,
    describe_beliefs,
    serialize_bars,
    serialize_frames,
    serialize_scene,
)
from tonggraph_nb.errors import ImpossibleEvidenceError
from tonggraph_nb.inference.comparison import compute_affordable_marginals, is_exact_fast
from tonggraph_nb.inference.method import TracedResult
from tonggraph_nb.model.frames import build_posterior_frame
from tonggraph_nb.model.records import Floats, VariableKey

_MAX_TABLE_ROWS = 2000
# Digits beyond these depend on the run's tolerance and on rounding.
_ERROR_DECIMALS = 6
_PAGE_TEMPLATE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Belief propagation</title>
<link rel="icon" href="data:,">
<style>{css}</style>
<body class="tg-themed tg-export">
<p>{summary}</p>
<div id="player"></div>
<details><summary>{caption}</summary>{posteriors}</details>
<script type="application/json" id="state">{state}</script>
<script type="module">{script}</script>
</body>
</html>
"""


def export_html(
    run: TracedResult, path: str | os.PathLike[str], *, around: VariableKey | None = None
) -> None:
    """Write a self-contained HTML page that plays a run and lists its final beliefs.

    If exact inference is fast, the page also marks and lists the exact posteriors.

    Parameters
    ----------
    run : Run
        The result of `Graph.belief_propagation`.
    path : str or path-like
        The file to write. An existing file is replaced.
    around : str or int, optional
        The variable whose neighbourhood is drawn if the model is large, as in `draw`.

    Raises
    ------
    ModelError
        If `run` is not a run, or `around` is unknown.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import tonggraph_nb as tg
    >>> run = tg.examples.load("sprinkler").belief_propagation()
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "run.html")
    ...     tg.export_html(run, path)
    ...     path.read_text(encoding="utf-8").splitlines()[0]
    '<!doctype html>'
    """
    page = render_page_html(validate_run(run), around)
    Path(path).expanduser().write_text(page, encoding="utf-8")


def render_page_html(
    run: TracedResult, around: VariableKey | None = None, exact_marginals: Floats | None = None
) -> str:
    """Return the page that `export_html` writes.

    `exact_marginals` has the layout of `run.flat_marginals`. By default it is computed if that
    is fast.
    """
    scene = SceneOptions(around=around).build_scene(run.problem)
    if exact_marginals is None:
        exact_marginals = _compute_fast_marginals(run)
    classes = compute_css_classes(scene.diagram, run.problem.evidence, run)
    classes["values"] = serialize_bars(scene.diagram, run, exact_marginals)
    state = {
        "styles": PLAYER_STYLES,
        "scene": serialize_scene(scene),
        "frames": serialize_frames(record_frames(run, scene.diagram), run, scene.diagram),
        "classes": classes,
        "readonly": True,
    }
    state_json = json.dumps(state, default=lambda data: {"base64": base64.b64encode(data).decode()})
    return _PAGE_TEMPLATE.format(
        css=read_styles("tonggraph_nb.drawing", "player.css"),
        summary=html.escape(run.summary),
        caption=html.escape(describe_beliefs(run)),
        posteriors=render_frame_html(_build_frame(run, exact_marginals), _MAX_TABLE_ROWS),
        state=state_json.replace("<", "\\u003c"),  # so that a name cannot close the script element
        script=bundle_script("tonggraph_nb.drawing", "page.js"),
    )


def _compute_fast_marginals(run: TracedResult) -> Floats | None:
    """The exact posteriors, or None if they are slow, undefined or not comparable with `run`.

    A truncated problem lacks factors, so its marginals are not the model's posteriors.
    """
    problem = replace(run.problem, query=np.arange(run.problem.model.variable_count))
    if run.has_max_marginals or problem.truncated or not is_exact_fast(problem):
        return None
    try:
        return compute_affordable_marginals(problem)
    except ImpossibleEvidenceError:  # Belief propagation can miss a contradiction around a loop.
        return None


def _build_frame(run: TracedResult, exact_marginals: Floats | None) -> pd.DataFrame:
    name = "max-marginal" if run.has_max_marginals else "posterior" if run.is_exact else "belief"
    frame = run.posteriors.set_axis([name], axis="columns")
    if exact_marginals is not None and not run.is_exact:
        exact_frame = build_posterior_frame(run.problem.model, exact_marginals, run.problem.query)
        frame["exact"] = exact_frame.to_numpy()
        frame["error"] = (frame[name] - frame["exact"]).round(_ERROR_DECIMALS) + 0.0
    return frame
