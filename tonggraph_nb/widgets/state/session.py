"""The state that all panels share: the open graph, the settings and the current result.

Only the consumer of `Session.queue` mutates it. Other threads call only the methods under
"Any thread", and the queue's.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from tonggraph_nb.drawing.diagram import Diagram, build_diagram
from tonggraph_nb.drawing.scene import PICTURE_KINDS
from tonggraph_nb.errors import Conflict, ImpossibleEvidenceError, ModelError, TongGraphError
from tonggraph_nb.graph import Graph
from tonggraph_nb.inference.propagation import Settings
from tonggraph_nb.model.model import Change
from tonggraph_nb.model.problem import build_problem
from tonggraph_nb.model.records import VariableId
from tonggraph_nb.widgets.state.analysis import Analysis, AnalysisRequest, compute_analysis
from tonggraph_nb.widgets.state.command_queue import Command, CommandQueue, Refresh
from tonggraph_nb.widgets.state.commands import Redo, Undo
from tonggraph_nb.widgets.state.history import (
    DiscardedDraft,
    DraftRows,
    History,
    is_edit,
    locate_step,
)
from tonggraph_nb.widgets.state.scenarios import ScenarioHistory
from tonggraph_nb.widgets.state.table_editor import TableEditorState, TableKey, has_table
from tonggraph_nb.widgets.state.tasks import Task, TaskRunner

_ANALYSIS_TASK = "analysis"


@dataclass(eq=False)
class Document:
    """A graph that has been opened, with the panels' state for it."""

    graph: Graph
    name: str
    queue: CommandQueue
    history: History = field(default_factory=History)
    scenarios: ScenarioHistory = field(default_factory=ScenarioHistory)
    table_editors: dict[TableKey, TableEditorState] = field(default_factory=dict)
    selection: TableKey | None = None
    center_id: VariableId | None = None
    """The variable that a large model's picture is drawn around."""
    query_ids: tuple[VariableId, ...] = ()
    """Empty for all variables."""
    recorded_drafts: DraftRows = field(default_factory=dict)
    """The drafts after the last command, to detect what the next one types."""

    def copy_drafts(self) -> DraftRows:
        """The drafts of the tables that are in the model."""
        return {
            (key, row): dict(cells)
            for key, editor in self.table_editors.items()
            if editor.drafts and has_table(self.graph.model, key)
            for row, cells in editor.drafts.items()
        }

    def align_drafts(self) -> None:
        """Reload the tables that have drafts from the model, and drop the other editors."""
        # A removed table's drafts are kept, since an undo can restore it.
        self.table_editors = {key: e for key, e in self.table_editors.items() if e.drafts}
        for key, editor in self.table_editors.items():
            if has_table(self.graph.model, key):
                editor.reload_table()
        self.recorded_drafts = self.copy_drafts()

    def enqueue_changes(self, changes: list[Change]) -> None:
        """The model listener. It runs on the thread that made the edit."""
        if is_edit(changes):
            self.queue.enqueue_changes(self, changes)


class Session:
    def __init__(self, graph: Graph) -> None:
        self.lock = graph.model.lock
        """The model lock, which every graph that this session opens shares."""
        self.queue = CommandQueue(self)
        self.tasks = TaskRunner(self.queue.enqueue_command)
        self.render_views: Callable[[], None] = lambda: None
        self.needs_render = False
        self.report_change: Callable[[Document, bool], None] = lambda document, is_panel_edit: None
        """Called when a document is selected, or its model or drafts change."""
        self.message_clearers: set[Callable[[], None]] = set()
        """Each removes a message about an input. They are called once, when the model changes."""

        self.settings = Settings()
        self.radius: int | None = None
        self.persist = False
        self.manual_mode = False
        """Whether the schedule is paused, so that only `settings.first` are sent."""
        self.prediction_mode = False
        """Whether a message's value is hidden until the user has guessed it."""
        self.force_exact = False
        """Whether to run exact inference even if it is slow."""

        self.is_watched = True
        """False once the cell's output is cleared. Edits from code then start no inference."""
        self.picture_kind = PICTURE_KINDS[0]
        self.highlight_loops = False
        self.requested_tabs: list[str] = []
        """The titles of the tabs that the next render opens."""
        self.playhead = 0
        """The number of updates up to the frame that the player shows."""
        self.selected_message: int | None = None
        """The directed edge whose arrow was clicked."""

        self.diagram = Diagram((), (), 0)
        self.analysis_task: Task[Analysis] | None = None
        self._rendered_analysis: Analysis | None = None
        self._documents: list[Document] = []
        self._document_index = -1
        self.open_graph(graph, graph.path.stem if graph.path else "model")

    # Any thread

    @property
    def graph(self) -> Graph:
        return self.document.graph

    @property
    def is_lock_held(self) -> bool:
        """Whether the calling thread holds the model lock, as it does inside a transaction."""
        return self.graph.model.get_lock_count() > 0

    def require_no_transaction(self, subject: str) -> None:
        """Raise if the caller cannot wait for the consumer. `subject` names the public call."""
        if self.is_lock_held:
            raise ModelError(
                f"{subject} is unavailable inside Graph.transaction(), whose edits are not yet "
                "committed. Use it after the `with` block."
            )

    def wait_for_analysis(self, subject: str) -> Analysis:
        """Wait for the result for the current model, and raise what its inference raised."""
        self.require_no_transaction(subject)
        while True:
            self.queue.execute_command(Refresh())
            with self.lock:
                task = self.analysis_task
                if task and task.is_done:
                    if task.result is None:
                        raise task.error or RuntimeError("The analysis task returned no result.")
                    return task.result
            if task:
                task.join_worker()

    def wait_until_idle(self, timeout: float) -> None:
        """Wait until every command and task is finished and rendered, and their threads exit."""
        self.require_no_transaction("wait_until_idle()")
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            self.queue.execute_command(Refresh())
            self.queue.join_consumer(deadline - time.monotonic())
            with self.lock:
                tasks = self.tasks.list_unfinished_tasks()
            if not tasks:
                self.queue.join_consumer(deadline - time.monotonic())
                return
            for task in tasks:
                task.join_worker(deadline - time.monotonic())
        raise TimeoutError(f"The workbench was still busy after timeout={timeout} seconds.")

    # Reading, on the consumer

    @property
    def is_stale(self) -> bool:
        """Whether the model or the settings have changed since inference last started."""
        return self.analysis_task is None

    @property
    def analysis(self) -> Analysis | None:
        """The result for the current model, if there is one."""
        return self.analysis_task.result if self.analysis_task else None

    @property
    def conflict(self) -> Conflict | None:
        """The observations that cannot all hold, if inference failed for that reason."""
        error = self.analysis_task.error if self.analysis_task else None
        return error.conflict if isinstance(error, ImpossibleEvidenceError) else None

    @property
    def selected_variable_id(self) -> VariableId | None:
        selection = self.document.selection
        return VariableId(selection[1]) if selection and selection[0] != "factor" else None

    @property
    def can_undo(self) -> bool:
        history = self.document.history
        if history.undo_stack or self._document_index > 0:
            return True
        return history.find_latest_draft(self.document.copy_drafts()) is not None

    @property
    def can_redo(self) -> bool:
        has_next_document = self._document_index + 1 < len(self._documents)
        return bool(self.document.history.redo_stack) or has_next_document

    def get_table_editor(self, key: TableKey) -> TableEditorState:
        editors = self.document.table_editors
        if key not in editors:
            editors[key] = TableEditorState(self.graph, key)
        return editors[key]

    # Mutation, by commands

    def invalidate_analysis(self) -> None:
        self.needs_render |= self.is_watched and not self.is_stale
        self.tasks.discard_task(_ANALYSIS_TASK)
        self.analysis_task = None

    def set_initial_messages(self, messages: tuple[tuple[str, str], ...]) -> None:
        if messages != self.settings.first:
            self.settings = replace(self.settings, first=messages)
        self.invalidate_analysis()

    def select_table(self, key: TableKey) -> None:
        """Select `key`, and recentre the picture if its variable is not drawn."""
        self.document.selection = key
        kind, node_id = key
        if kind != "factor" and all(node.id != node_id for node in self.diagram.variables):
            self.set_center(VariableId(node_id))

    def show_table(self, key: TableKey, tab_title: str | None) -> None:
        self.select_table(key)
        if tab_title:
            self.requested_tabs.append(tab_title)

    def set_center(self, variable_id: VariableId) -> None:
        self.document.center_id = variable_id
        self.invalidate_analysis()

    def open_graph(self, graph: Graph, name: str) -> None:
        """Show another graph. The previous one is unchanged, and undo returns to it.

        `graph` adopts the session's lock, so no other thread or session may be using it yet.
        """
        graph.model.lock = self.lock
        document = Document(graph, name, self.queue)
        if self._documents:
            self._discard_redo_steps()
        self._documents.append(document)
        self._select_document(self._document_index + 1)
        with self.lock:
            graph.model.add_listener(document.enqueue_changes)

    def undo(self) -> None:
        history = self.document.history
        if self.is_stale:
            self.document.align_drafts()
        if draft_key := history.find_latest_draft(self.document.copy_drafts()):
            table, row = draft_key
            cells = self.get_table_editor(table).drafts.pop(row)
            history.redo_stack.append(DiscardedDraft(draft_key, cells))
            self.show_table(table, "Tables")
        elif history.undo_stack:
            self.graph.model.revert(history.undo_stack[-1])
            history.pop_step()
        elif self.can_undo:
            self._select_document(self._document_index - 1)

    def redo(self) -> None:
        if stack := self.document.history.redo_stack:
            if isinstance(step := stack[-1], DiscardedDraft):
                table, row = step.key
                self.get_table_editor(table).drafts[row] = step.cells
                self.document.history.record_draft(step.key)
                self.show_table(table, "Tables")
            else:
                self.graph.model.revert(step)
            stack.pop()
        elif self.can_redo:
            self._select_document(self._document_index + 1)

    def record_changes(
        self, document: Document, changes: list[Change], cause: Command | None
    ) -> None:
        """Add a committed transaction to the history, and invalidate what depends on it."""
        match cause:
            case Undo():
                document.history.redo_stack.append(changes)
            case Redo():
                document.history.push_step(changes)
            case _:
                document.history.record_edit(changes)
                if document is self.document:
                    self._discard_redo_steps()
        self.report_change(document, cause is not None)
        if isinstance(cause, Undo | Redo) and (location := locate_step(self.graph.model, changes)):
            self.show_table(*location)
        if document is self.document and any(c.collection != "positions" for c in changes):
            self._clear_messages()
            self.force_exact = False
            self.set_initial_messages(self.settings.first if self.manual_mode else ())

    def record_drafts(self, cause: Command) -> None:
        """Add the drafts that `cause` typed to the history."""
        document = self.document
        previous, drafts = document.recorded_drafts, document.copy_drafts()
        if drafts == previous:
            return
        document.recorded_drafts = drafts
        if not isinstance(cause, Undo | Redo):
            for key in drafts:
                if drafts[key] != previous.get(key):
                    document.history.record_draft(key)
            self._discard_redo_steps()
        self.report_change(document, True)

    def _discard_redo_steps(self) -> None:
        self.document.history.redo_stack.clear()
        del self._documents[self._document_index + 1 :]

    def _clear_messages(self) -> None:
        while self.message_clearers:
            self.message_clearers.pop()()

    def _select_document(self, index: int) -> None:
        self._document_index, self.document = index, self._documents[index]
        self._clear_messages()
        self.report_change(self.document, False)
        self.manual_mode = self.force_exact = False
        self.set_initial_messages(())

    # The end of each cycle of the consumer

    def start_analysis_if_stale(self) -> None:
        if self.is_stale:
            self._sync_with_model()
            request = self._build_request()
            self.analysis_task = self.tasks.submit_task(
                _ANALYSIS_TASK, request, lambda reporter: compute_analysis(request, reporter)
            )

    def render_state(self) -> None:
        self.needs_render = False
        if (analysis := self.analysis) is not self._rendered_analysis:
            self._rendered_analysis = analysis
            if analysis:
                self.playhead, self.selected_message = analysis.run.update_count, None
                self.document.scenarios.record_analysis(analysis)
                self._persist_run(analysis)
        self.render_views()

    def _build_request(self) -> AnalysisRequest:
        model, query_ids = self.graph.model, self.document.query_ids
        full_problem = build_problem(model)
        return AnalysisRequest(
            build_problem(model, query_ids, radius=self.radius) if query_ids else full_problem,
            full_problem,
            self.settings,
            self.manual_mode,
            self.diagram,
            self.force_exact,
        )

    def _persist_run(self, analysis: Analysis) -> None:
        """Persist the run if that is enabled. A failure becomes the task's error."""
        if self.analysis_task and self.persist and not self.manual_mode:
            try:
                self.graph.persist(analysis.run)
            except TongGraphError as error:
                self.analysis_task.result, self.analysis_task.error = None, error

    def _sync_with_model(self) -> None:
        """Rebuild the diagram, and drop references to removed variables and factors."""
        document, model = self.document, self.graph.model
        document.query_ids = tuple(id for id in document.query_ids if id in model.variables)
        document.align_drafts()
        old_factors = self.diagram.factors
        self.diagram = build_diagram(model.get_snapshot(), document.center_id)
        if old_factors != self.diagram.factors:
            self.set_initial_messages(())
        if not (document.selection and has_table(model, document.selection)):
            nodes = self.diagram.variables
            document.selection = ("variable", nodes[0].id) if nodes else None
