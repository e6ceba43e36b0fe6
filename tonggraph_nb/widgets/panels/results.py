"""The tabs that only display the current result: Posteriors, Convergence and Queue."""

from tonggraph_nb.drawing.curves import (
    compute_error_curve,
    compute_residual_curve,
    render_curves_svg,
)
from tonggraph_nb.drawing.markup import (
    render_columns,
    render_frame_html,
    render_paragraph,
)
from tonggraph_nb.errors import ModelTooLargeError
from tonggraph_nb.widgets.controls import make_page
from tonggraph_nb.widgets.panels.panel import Panel, register_panel
from tonggraph_nb.widgets.panels.posteriors import PosteriorsPanel
from tonggraph_nb.widgets.state.analysis import Analysis
from tonggraph_nb.widgets.state.session import Session

# This many rows of a table fit in the result tabs without scrolling.
_VISIBLE_ROWS = 7
_QUEUE_COLUMNS = 2
_PLOT_SIZE, _LEGEND_WIDTH = (820, 140), 100


class ResultPanel(Panel):
    """One page of HTML, which is rebuilt only when `get_cache_key` changes."""

    shows_result = True

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.page = make_page()
        self.children = [self.page]
        self._cache_key: object = None

    def build_html(self, analysis: Analysis) -> str:
        raise NotImplementedError

    def get_cache_key(self) -> object:
        return self.session.analysis

    def render_widgets(self) -> None:
        if not (analysis := self.session.analysis):
            self._cache_key, self.page.value = None, render_paragraph("There is no current result.")
        elif self._cache_key != self.get_cache_key():
            try:
                self.page.value = self.build_html(analysis)
            except ModelTooLargeError as error:  # Replaying the trace exceeds the memory limit.
                self.page.value = render_paragraph(str(error), "error")
            self._cache_key = self.get_cache_key()

    def clear_output(self) -> None:
        if self._cache_key != self.get_cache_key():
            self._cache_key, self.page.value = None, ""


register_panel("Posteriors", "results", 10)(PosteriorsPanel)


@register_panel("Convergence", "results", 20)
class ConvergencePanel(ResultPanel):
    def build_html(self, analysis: Analysis) -> str:
        run = analysis.run
        if not run.update_count:
            return render_paragraph("No message has been sent.")
        if not analysis.is_replayed:
            message = "This run is too long to plot here; see workbench.run.trace.steps."
            return render_paragraph(message)
        curves = [compute_residual_curve(run)]
        if analysis.exact_marginals is not None:
            curves.append(compute_error_curve(run, analysis.exact_marginals, "true error"))
        x_label = "iteration" if run.trace.iterations_are_updates else "messages sent"
        return render_curves_svg(curves, run.tolerance, x_label, _PLOT_SIZE, _LEGEND_WIDTH)


@register_panel("Queue", "results", 40)
class QueuePanel(ResultPanel):
    def get_cache_key(self) -> object:
        return self.session.analysis, self.session.playhead

    def build_html(self, analysis: Analysis) -> str:
        max_count = _VISIBLE_ROWS * _QUEUE_COLUMNS
        queue = analysis.run.trace.list_queue_after(self.session.playhead, max_count)
        if queue.empty:
            return render_paragraph("Nothing is pending. Rewind the player to see the queue.")
        starts = range(0, len(queue), _VISIBLE_ROWS)
        return render_columns(
            *(render_frame_html(queue.iloc[start : start + _VISIBLE_ROWS]) for start in starts)
        )
