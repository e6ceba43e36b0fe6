"""The views that replace the canvas and the result tabs while the Eliminate tab is open."""

import itertools

import anywidget

from tonggraph_nb.drawing.assets import bundle_script, read_styles
from tonggraph_nb.drawing.elimination import MAX_CLIQUES, draw_elimination, draw_junction_tree
from tonggraph_nb.drawing.markup import render_columns, render_frame_html, render_paragraph
from tonggraph_nb.drawing.playback import ScenePayload
from tonggraph_nb.inference.elimination.factor import Factor
from tonggraph_nb.inference.elimination.plan import EliminationPlan
from tonggraph_nb.inference.exact import JunctionTree
from tonggraph_nb.inference.propagation.outcome import pluralize
from tonggraph_nb.inference.runtime.memory import format_count
from tonggraph_nb.widgets.controls import Notice, add_classes, make_page, make_row, set_visible
from tonggraph_nb.widgets.state.elimination import EliminationResult
from tonggraph_nb.widgets.state.session import Session
from tonggraph_nb.widgets.views.grid import Grid, GridEvent, GridTable
from tonggraph_nb.widgets.views.player import Player
from tonggraph_nb.widgets.views.view import View

# A step's tables are shown only up to this size, and only this many of their rows.
_MAX_CELLS, _MAX_ROWS = 200_000, 128
# A step's input factors are shown side by side, so they have lower limits.
_MAX_INPUT_FACTORS, _MAX_INPUT_ROWS = 8, 32


class StepKeys(anywidget.AnyWidget):
    """Sends a `StepEvent` for each arrow key while its panel is open. It also loads the CSS."""

    _esm = bundle_script("tonggraph_nb.widgets", "step_keys.js")
    _css = read_styles("tonggraph_nb.widgets", "elimination.css")


class _StepView(View):
    """Shows `result` after `step_number` steps. The panel sets both."""

    def __init__(self, session: Session, css_class: str) -> None:
        super().__init__(session, css_class)
        self.result: EliminationResult | None = None
        self.step_number = 0
        self.rendered_result: EliminationResult | None = None
        self.rendered_step_number = 0

    def render_widgets(self) -> None:
        if self.result is not self.rendered_result or self.step_number != self.rendered_step_number:
            self.render_step(self.result, self.step_number)
            self.rendered_result, self.rendered_step_number = self.result, self.step_number

    def render_step(self, result: EliminationResult | None, step_number: int) -> None:
        raise NotImplementedError


class EliminationGraphView(_StepView):
    """The interaction graph with its fill edges, or the junction tree."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "tg-stage")
        self.player = Player(scene=ScenePayload(is_static=True))
        self.children = [self.player]

    def render_step(self, result: EliminationResult | None, step_number: int) -> None:
        if not result:
            self.player.scene = ScenePayload(is_static=True)
            return
        tree = result.junction_tree
        canvas = draw_junction_tree(tree) if tree else draw_elimination(result.plan, step_number)
        self.player.scene = ScenePayload(
            is_static=True,
            svg=canvas.render_svg(),
            origin=canvas.lower_corner.tolist(),
            fit_key=str(hash(tuple(tree.cliques if tree else result.plan.variables))),
        )


class EliminationTablesView(_StepView):
    """A step's input factors, their product and its sum, with the derivation of a selected cell."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, "tg-elimination")
        self.summary, self.derivation = Notice(), Notice()
        self.inputs_page, self.answer_page = make_page(), make_page()
        self.product_grid, self.sum_grid = Grid(), Grid()
        for grid in (self.product_grid, self.sum_grid):
            self.bind_events(grid, self._explain_cell, self.derivation)
        tables = make_row(self.inputs_page, self.product_grid, self.sum_grid)
        # The answer is outside the tables' scroll container, so that it is always in view.
        row = make_row(add_classes(tables, "tg-tables"), add_classes(self.answer_page, "tg-answer"))
        self.children = [self.summary, self.derivation, add_classes(row, "tg-step")]

    def render_stale(self) -> None:
        self.clear_output()

    def clear_output(self) -> None:
        self.rendered_result, self.rendered_step_number = None, 0
        self.summary.set_message()
        self.derivation.set_message()
        self.inputs_page.value = self.answer_page.value = ""
        for grid in (self.product_grid, self.sum_grid):
            set_visible(grid, False)

    def render_step(self, result: EliminationResult | None, step_number: int) -> None:
        self.clear_output()
        if not result:
            return
        if result.junction_tree:
            self._render_junction_tree(result.junction_tree, result.plan)
            return
        if step_number == len(result.plan.order) and not result.executed.remaining:
            answer = result.executed.factor
            self.answer_page.value = render_frame_html(answer.to_frame(answer.title), _MAX_ROWS)
        if step_number:
            self._render_tables(result, step_number)
        else:
            hint = "Press Next step, or click a variable to eliminate it."
            self.summary.set_message(hint, "formula")
            factor_names = ", ".join(result.plan.factor_names()[:_MAX_ROWS])
            self.inputs_page.value = render_paragraph(f"The factors: {factor_names}")

    def _render_junction_tree(self, tree: JunctionTree, plan: EliminationPlan) -> None:
        is_truncated = len(tree.cliques) > MAX_CLIQUES
        note = f" The {MAX_CLIQUES} around the largest are drawn." if is_truncated else ""
        self.summary.set_message(
            f"The junction tree has {pluralize(len(tree.cliques), 'clique')}, width {tree.width} "
            f"and {format_count(tree.cells)} cells.{note}",
            "formula",
        )
        legend = "Blue boxes are the cliques that this order induces; the others are separators."
        if plan.remaining:
            legend += " Min-fill completes the order."
        if plan.observed:
            legend += " Observed variables are left out."
        self.inputs_page.value = render_paragraph(legend)

    def _render_tables(self, result: EliminationResult, step_number: int) -> None:
        step, executed = result.plan.step(step_number), result.executed
        fill_count = len(step.fill_edges)
        self.summary.set_message(
            f"Step {step_number} of {len(result.plan.order)}: {step.new_factor} = Σ over "
            f"{step.variable} of {' × '.join(step.gathered)}. That is {format_count(step.cells)} "
            f"cells, and {fill_count} fill edge{'s' * (fill_count != 1)}.",
            "formula",
        )
        if step.cells > _MAX_CELLS or step_number > len(executed.order):
            self.derivation.set_message("These tables are too large to show.", "hint")
            return
        input_factors = executed.gathered(step_number)[:_MAX_INPUT_FACTORS]
        self.inputs_page.value = render_columns(
            *(render_frame_html(f.to_frame(f.title), _MAX_INPUT_ROWS) for f in input_factors)
        )
        self.product_grid.table = _serialize_factor(executed.product(step_number), "product", True)
        self.sum_grid.table = _serialize_factor(executed.new_factor(step_number), "sum", False)
        for grid in (self.product_grid, self.sum_grid):
            set_visible(grid, True)
        self.derivation.set_message("Select a cell of ψ or τ to see how it was made.", "hint")

    def _explain_cell(self, event: GridEvent) -> None:
        result, step_number = self.rendered_result, self.rendered_step_number
        if event["type"] != "select" or not result or not step_number:
            return
        if event["key"] == "sum":
            derivation = result.executed.explain_sum(step_number, event["row"])
        else:
            column_count = result.executed.product(step_number).shape[-1]
            flat_index = event["row"] * column_count + event["column"]
            derivation = result.executed.explain_product(step_number, flat_index)
        self.derivation.set_message(str(derivation), "working")


def _serialize_factor(factor: Factor, key: str, is_wide: bool) -> GridTable:
    """With `is_wide` the last variable labels the columns. Otherwise there is one column."""
    states, symbol = factor.states, factor.title.partition("(")[0]
    row_variables = factor.vars[:-1] if is_wide else factor.vars
    columns = states[factor.vars[-1]] if is_wide else ["value"]
    assignments = itertools.product(*(states[name] for name in row_variables))
    labels = list(itertools.islice(assignments, _MAX_ROWS))
    return {
        "shape": {
            "key": key,
            "title": factor.title,
            "first_row": 0,
            "readonly": True,
            "child": f"{symbol}: {factor.vars[-1]}" if is_wide else symbol,
            "parents": row_variables,
            "labels": labels,
            "states": columns,
        },
        "cells": [
            [f"{factor.value(row * len(columns) + column):.6g}" for column in range(len(columns))]
            for row in range(len(labels))
        ],
    }
