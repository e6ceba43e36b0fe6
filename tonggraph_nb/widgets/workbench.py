"""The workbench: the registered panels, the canvas and the toolbar, laid out over one session."""

import ipywidgets as widgets
import pandas as pd

from tonggraph_nb.errors import ModelError, suggest_choices
from tonggraph_nb.graph import Graph
from tonggraph_nb.inference.propagation import Run
from tonggraph_nb.widgets.controls import add_classes, close_tree, make_row, set_visible
from tonggraph_nb.widgets.panels.panel import TabGroup
from tonggraph_nb.widgets.state import commands
from tonggraph_nb.widgets.state.command_queue import Refresh
from tonggraph_nb.widgets.state.session import Session
from tonggraph_nb.widgets.views.graph_view import GraphView
from tonggraph_nb.widgets.views.input_guard import InputGuard
from tonggraph_nb.widgets.views.retraction import RetractionView
from tonggraph_nb.widgets.views.toolbar import Toolbar
from tonggraph_nb.widgets.views.view import View


class Workbench(widgets.VBox):
    """Panels that edit a graph, a live view of belief propagation, and the posteriors.

    The workbench edits the graph itself: an edit in a panel is visible from code, and an edit
    from code updates the panels. Several workbenches can share a graph, and any thread may call
    the methods.

    Parameters
    ----------
    graph : Graph, optional
        The graph to open. The default is a new, empty graph in memory.

    Raises
    ------
    ModelError
        If `graph` is not a `Graph`.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> workbench = tg.Workbench(tg.examples.load("sprinkler"))
    >>> _ = workbench.graph.add_evidence("WetGrass", True)
    >>> print(f"{workbench.posteriors.loc[('Rain', 'true'), 'probability']:.4f}")
    0.7079
    >>> workbench.close()
    """

    def __init__(self, graph: Graph | None = None) -> None:
        if not (graph is None or isinstance(graph, Graph)):
            raise ModelError(f"graph must be a Graph, such as tg.read(path), got {graph!r}.")
        self.session = session = Session(graph or Graph())
        self.graph_view, self.retraction_view = GraphView(session), RetractionView(session)
        self.toolbar = Toolbar(session, self.graph_view.player)
        self.toolbar.bind_control(
            self.toolbar.present_toggle, self._set_presenting, self.toolbar.notice
        )
        self.editor_tabs = TabGroup(session, "editors")
        self.result_tabs = TabGroup(session, "results")
        self.panels = self.editor_tabs.panels | self.result_tabs.panels
        editors = self.editor_tabs.panels.values()
        canvas_views = [self.graph_view, *filter(None, (panel.canvas_view for panel in editors))]
        detail_views: list[View | TabGroup] = [self.result_tabs]
        detail_views += filter(None, (panel.detail_view for panel in editors))
        self._switchable_views: list[View | TabGroup] = [*canvas_views, *detail_views]
        middle = add_classes(make_row(self.editor_tabs, *canvas_views), "tg-middle")
        # Advice goes under the picture, which would otherwise move away from the pointer.
        bottom = widgets.VBox([self.toolbar.advice, self.retraction_view, *detail_views])
        super().__init__([self.toolbar, middle, add_classes(bottom, "tg-below"), InputGuard()])
        add_classes(self, "tg-workbench", "tg-themed", "tex2jax_ignore", "mathjax_ignore")
        session.render_views = self._render_views
        with session.lock:
            self.toolbar.autosaver.start_saving()
        session.queue.execute_command(Refresh())

    @property
    def graph(self) -> Graph:
        """The open graph. Opening a file or an example changes which graph that is."""
        return self.session.graph

    @property
    def run(self) -> Run:
        """The run of belief propagation for the current model, once it has finished.

        Raises
        ------
        ModelError
            Inside `Graph.transaction`.
        TongGraphError
            Whatever the run raised, such as `ImpossibleEvidenceError`.
        """
        return self.session.wait_for_analysis("Workbench.run").run

    @property
    def posteriors(self) -> pd.DataFrame:
        """The query variables' exact posteriors, whatever the run's mode, radius and outcome.

        The index is (variable, state), and the column is `probability`. If exact inference is too
        expensive these are sum-product beliefs, and `attrs["is_exact"]` says whether they are
        exact. The run's own beliefs are `run.posteriors`. It waits and raises as `run` does.
        """
        return self.session.wait_for_analysis("Workbench.posteriors").compute_posteriors()

    @property
    def comparison(self) -> pd.DataFrame:
        """The run's beliefs as `probability`, beside the exact posteriors.

        The columns `exact` and `error` are present once exact inference has run. It waits and
        raises as `run` does.
        """
        analysis = self.session.wait_for_analysis("Workbench.comparison")
        return analysis.build_comparison(analysis.run.problem.query)

    def configure(self, **settings: object) -> None:
        """Change the settings in the Run tab: all of those given, or none.

        Inside `Graph.transaction` they are validated at once, and applied when it ends.

        Parameters
        ----------
        **settings
            Any of the arguments `query_variables`, `radius`, `max_iters`, `tolerance`, `damping`,
            `schedule`, `mode`, `first` and `persist` of `Graph.belief_propagation`.

        Raises
        ------
        ModelError
            If a name is unknown or a value is invalid.

        Examples
        --------
        >>> import tonggraph_nb as tg
        >>> workbench = tg.Workbench(tg.examples.load("sprinkler"))
        >>> workbench.configure(schedule="parallel", damping=0.5)
        >>> workbench.run["schedule"]
        'parallel'
        >>> workbench.close()
        """
        self.session.queue.execute_command(
            commands.Configure.from_options(self.session, **settings)
        )

    def undo(self) -> None:
        """Revert the last edit, if there is one, whether it came from a panel or from code.

        Raises
        ------
        ModelError
            Inside `Graph.transaction`.

        Examples
        --------
        >>> import tonggraph_nb as tg
        >>> workbench = tg.Workbench(tg.examples.load("sprinkler"))
        >>> _ = workbench.graph.add_evidence("Rain", True)
        >>> workbench.undo()
        >>> workbench.graph.get_evidence()
        {}
        >>> workbench.close()
        """
        self.session.require_no_transaction("Workbench.undo()")
        self.session.queue.execute_command(commands.Undo())

    def redo(self) -> None:
        """Apply again the last edit that `undo` reverted, if there is one.

        Raises
        ------
        ModelError
            Inside `Graph.transaction`.
        """
        self.session.require_no_transaction("Workbench.redo()")
        self.session.queue.execute_command(commands.Redo())

    def show_tab(self, title: str) -> None:
        """Open a tab. Inside `Graph.transaction`, it opens when the transaction ends.

        Parameters
        ----------
        title : str
            The tab's title, such as "Tables" or "Convergence".

        Raises
        ------
        ModelError
            If no tab has that title.
        """
        if title not in self.panels:
            raise ModelError(f"There is no tab {title!r}. {suggest_choices(title, self.panels)}")
        self.session.queue.execute_command(commands.ShowTab(title))

    def close(self) -> None:
        """Remove the workbench, cancel its computations and free its widgets.

        The graph stays open. Inside `Graph.transaction`, this takes effect when it ends.
        """
        if self.comm is not None:
            self.session.queue.execute_command(commands.CloseSession(self._close_widgets))

    def __del__(self) -> None:
        """Unlike the base class, do not close: a finalizer must not wait for the consumer.

        ipywidgets references every open widget, so an open one is finalized only at exit.
        """

    def __repr__(self) -> str:
        return f"<Workbench on {self.graph!r}: run this cell in Jupyter to use it>"

    def _close_widgets(self) -> None:
        for child in self.children:
            close_tree(child)
        self.layout.close()
        super().close()

    def _render_views(self) -> None:
        session, tab_groups = self.session, (self.editor_tabs, self.result_tabs)
        while session.requested_tabs:
            title = session.requested_tabs.pop(0)
            for tabs in tab_groups:
                tabs.select_tab(title)
        if session.is_stale:
            for view in (*self._switchable_views, self.toolbar, self.retraction_view):
                view.render_stale()
            return
        # The canvas is sent first, unless the open editor has views, whose content it decides.
        editor = self.editor_tabs.open_panel
        has_views = editor.canvas_view or editor.detail_view
        if has_views:
            self.editor_tabs.render_widgets()
        canvas = editor.canvas_view or self.graph_view
        detail = (editor.is_detail_visible and editor.detail_view) or self.result_tabs
        self.graph_view.highlights = [tabs.open_panel.get_highlights() for tabs in tab_groups]
        self.toolbar.status_override = editor.status_override
        for view in (canvas, self.toolbar, self.retraction_view, detail):
            view.render_widgets()
        if not has_views:
            self.editor_tabs.render_widgets()
        for view in self._switchable_views:
            set_visible(view, view is canvas or view is detail)
        for tabs in tab_groups:
            tabs.start_tasks()

    def _set_presenting(self, is_presenting: bool) -> None:
        (self.add_class if is_presenting else self.remove_class)("tg-presenting")
