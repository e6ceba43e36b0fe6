"""The typed commands by which panels, the canvas and public calls change the model or session.

Each is a frozen dataclass that refers to variables and factors by id, never by an index into a
picture or a menu. A command that edits the model is one transaction, and so one undo step.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tonggraph_nb.diagnose.parameter_sensitivity import apply_change
from tonggraph_nb.errors import ModelError, suggest_choices
from tonggraph_nb.graph import Graph
from tonggraph_nb.inference.propagation import Settings
from tonggraph_nb.model.editing import replace_prior, set_positions
from tonggraph_nb.model.records import NodeKey, VariableId
from tonggraph_nb.model.values import validate_count, validate_table_shape
from tonggraph_nb.widgets.state.command_queue import Command
from tonggraph_nb.widgets.state.table_editor import TableKey

if TYPE_CHECKING:
    from tonggraph_nb.widgets.state.session import Session

type Commands = Command | Iterable[Command] | None
"""What an input handler returns. A generator resumes only if its last command succeeded."""

_INFERENCE_OPTIONS = [setting.name for setting in fields(Settings)]
_OPTIONS = [*_INFERENCE_OPTIONS, "query_variables", "radius", "persist"]


@dataclass(frozen=True, eq=False)
class HandleInput(Command):
    """Translate a widget event into commands, and apply them.

    The translation runs on the consumer, because it reads what was last rendered.
    """

    get_commands: Callable[[], Commands]
    show_error: Callable[[BaseException], None]
    clear_message: Callable[[], None] = lambda: None
    """Called at the first change of the model after this input, which outdates its message."""

    def apply_to_session(self, session: Session) -> None:
        session.message_clearers.discard(self.clear_message)
        try:
            commands = self.get_commands() or ()
            for command in [commands] if isinstance(commands, Command) else commands:
                session.queue.apply_command(command)
        finally:
            session.message_clearers.add(self.clear_message)

    def handle_error(self, error: BaseException) -> None:
        self.show_error(error)


# Structure


@dataclass(frozen=True)
class AddVariable(Command):
    """Add a binary variable with a uniform CPD, and select it."""

    name: str

    def apply_to_session(self, session: Session) -> None:
        graph = session.graph
        with graph.transaction():
            variable_id = graph.add_variable(name=self.name)
            graph.set_parents(variable_id, [])
        session.select_table(("variable", variable_id))


@dataclass(frozen=True)
class RemoveVariable(Command):
    variable_id: VariableId

    def apply_to_session(self, session: Session) -> None:
        session.graph.remove_variable(self.variable_id)


@dataclass(frozen=True)
class RenameVariable(Command):
    variable_id: VariableId
    name: str

    def apply_to_session(self, session: Session) -> None:
        session.graph.rename_variable(self.variable_id, self.name)


@dataclass(frozen=True)
class SetParents(Command):
    variable_id: VariableId
    parent_ids: tuple[VariableId, ...]

    def apply_to_session(self, session: Session) -> None:
        session.graph.set_parents(self.variable_id, self.parent_ids)


@dataclass(frozen=True)
class SetStates(Command):
    variable_id: VariableId
    states: tuple[str, ...]

    def apply_to_session(self, session: Session) -> None:
        session.graph.set_states(self.variable_id, self.states)


@dataclass(frozen=True)
class RenameState(Command):
    variable_id: VariableId
    state: str
    name: str

    def apply_to_session(self, session: Session) -> None:
        session.graph.rename_state(self.variable_id, self.state, self.name)


@dataclass(frozen=True)
class AddFactor(Command):
    """Add an undirected factor whose entries are all 1, and select it."""

    scope: tuple[VariableId, ...]

    def apply_to_session(self, session: Session) -> None:
        graph = session.graph
        shape = validate_table_shape([graph.get_variable(id) for id in self.scope], "The factor")
        session.select_table(("factor", graph.add_factor_table(self.scope, np.ones(shape))))


@dataclass(frozen=True)
class SetPositions(Command):
    positions: Mapping[NodeKey, tuple[float, float] | None]
    """None unpins a node."""

    def apply_to_session(self, session: Session) -> None:
        set_positions(session.graph.model, self.positions)


# Evidence


@dataclass(frozen=True)
class SetEvidence(Command):
    variable_id: VariableId
    observation: str | Mapping[str, float]
    """A state, or the likelihood of each state."""

    def apply_to_session(self, session: Session) -> None:
        session.graph.add_evidence(self.variable_id, self.observation)


@dataclass(frozen=True)
class RemoveEvidence(Command):
    variable_id: VariableId | None = None
    """None for all variables."""

    def apply_to_session(self, session: Session) -> None:
        if self.variable_id is None:
            session.graph.remove_evidence()
        else:
            session.graph.remove_evidence(self.variable_id)


# Tables


@dataclass(frozen=True)
class SetDraftCell(Command):
    table: TableKey
    row: int
    column: int
    text: str

    def apply_to_session(self, session: Session) -> None:
        session.get_table_editor(self.table).set_draft_cell(self.row, self.column, self.text)


@dataclass(frozen=True)
class PasteCells(Command):
    """Paste `text` with its first cell at `row` and `column`, and commit the valid rows."""

    table: TableKey
    row: int
    column: int
    text: str

    def apply_to_session(self, session: Session) -> None:
        session.get_table_editor(self.table).paste_cells(self.row, self.column, self.text)


@dataclass(frozen=True)
class CommitDraft(Command):
    table: TableKey
    row: int

    def apply_to_session(self, session: Session) -> None:
        session.get_table_editor(self.table).commit_drafts([self.row])


@dataclass(frozen=True)
class DiscardDrafts(Command):
    table: TableKey
    row: int | None = None
    """None for all rows."""

    def apply_to_session(self, session: Session) -> None:
        drafts = session.get_table_editor(self.table).drafts
        if self.row is None:
            drafts.clear()
        else:
            drafts.pop(self.row, None)


@dataclass(frozen=True)
class NormalizeDrafts(Command):
    table: TableKey

    def apply_to_session(self, session: Session) -> None:
        session.get_table_editor(self.table).normalize_drafts()


@dataclass(frozen=True)
class RemoveTable(Command):
    table: TableKey

    def apply_to_session(self, session: Session) -> None:
        factor_id = session.get_table_editor(self.table).factor_id
        if factor_id is None:
            replace_prior(session.graph.model, self.table[1], None)
        else:
            session.graph.remove_factor(factor_id)


@dataclass(frozen=True)
class ApplySuggestedChange(Command):
    change: dict[str, Any]
    """A row of the DataFrame from `suggest_changes`."""

    def apply_to_session(self, session: Session) -> None:
        apply_change(session.graph, self.change)


# Documents and history


@dataclass(frozen=True, eq=False)
class OpenGraph(Command):
    graph: Graph
    name: str

    def apply_to_session(self, session: Session) -> None:
        session.open_graph(self.graph, self.name)


@dataclass(frozen=True)
class Undo(Command):
    def apply_to_session(self, session: Session) -> None:
        session.undo()


@dataclass(frozen=True)
class Redo(Command):
    def apply_to_session(self, session: Session) -> None:
        session.redo()


@dataclass(frozen=True, eq=False)
class CloseSession(Command):
    """Stop rendering and cancel all tasks. Results are still computed on request."""

    close_views: Callable[[], None]

    is_user_request = False

    def apply_to_session(self, session: Session) -> None:
        session.is_watched, session.render_views = False, lambda: None
        session.invalidate_analysis()
        session.tasks.discard_all_tasks()
        self.close_views()


# Inference


@dataclass(frozen=True)
class Configure(Command):
    """Change options of the run. Build it with `from_options`, which validates them."""

    options: Mapping[str, Any]

    @classmethod
    def from_options(cls, session: Session, **options: Any) -> Self:
        """Validate arguments of `belief_propagation`, and resolve the query to ids. Thread-safe."""
        for name in options.keys() - _OPTIONS:
            raise ModelError(f"There is no setting {name!r}. {suggest_choices(name, _OPTIONS)}")
        if "query_variables" in options:
            query = options["query_variables"]
            with session.lock:
                query_ids = () if query is None else session.graph.model.variables.find_ids(query)
            options["query_variables"] = tuple(query_ids)
        if options.get("radius") is not None:
            options["radius"] = validate_count(options["radius"], "radius")
        command = cls(options)
        command._merge_settings(session.settings)
        return command

    def apply_to_session(self, session: Session) -> None:
        query_ids = self.options.get("query_variables", session.document.query_ids)
        radius = self.options.get("radius", session.radius)
        if (query_ids, radius) != (session.document.query_ids, session.radius):
            session.set_initial_messages(())  # Their edges may have left the active subgraph.
        session.settings = self._merge_settings(session.settings)
        session.document.query_ids, session.radius = query_ids, radius
        session.persist = bool(self.options.get("persist", session.persist))
        session.invalidate_analysis()

    def _merge_settings(self, settings: Settings) -> Settings:
        names = self.options.keys() & _INFERENCE_OPTIONS
        return replace(settings, **{name: self.options[name] for name in names})


@dataclass(frozen=True)
class StopInference(Command):
    def apply_to_session(self, session: Session) -> None:
        if session.analysis_task:
            session.analysis_task.request_cancellation()


@dataclass(frozen=True)
class RestartInference(Command):
    force_exact: bool = False
    """Whether to also turn on exact inference, until the next edit."""

    def apply_to_session(self, session: Session) -> None:
        session.force_exact |= self.force_exact
        session.invalidate_analysis()


@dataclass(frozen=True)
class SetManualMode(Command):
    is_enabled: bool
    keep_messages: bool = False
    """Whether the messages already sent by hand remain at the start of the run."""

    def apply_to_session(self, session: Session) -> None:
        session.manual_mode = self.is_enabled
        session.set_initial_messages(session.settings.first if self.keep_messages else ())


@dataclass(frozen=True)
class SendMessage(Command):
    """Send a message by hand at the playhead, in place of any later ones."""

    directed_edge: int
    """In the factor graph of the current run."""

    def apply_to_session(self, session: Session) -> None:
        if analysis := session.analysis:
            endpoints = analysis.run.trace.names.get_endpoints(self.directed_edge)
            session.set_initial_messages((*session.settings.first[: session.playhead], endpoints))


@dataclass(frozen=True)
class RetractLastMessage(Command):
    def apply_to_session(self, session: Session) -> None:
        session.set_initial_messages(session.settings.first[:-1])


# Selection and display


@dataclass(frozen=True)
class SelectTable(Command):
    """Select a variable or a factor, by the key of its table."""

    table: TableKey

    def apply_to_session(self, session: Session) -> None:
        session.select_table(self.table)


@dataclass(frozen=True)
class CenterOnVariable(Command):
    variable_id: VariableId

    def apply_to_session(self, session: Session) -> None:
        session.set_center(self.variable_id)


@dataclass(frozen=True)
class SelectMessage(Command):
    directed_edge: int

    def apply_to_session(self, session: Session) -> None:
        session.selected_message = self.directed_edge


@dataclass(frozen=True)
class SetPlayhead(Command):
    update_count: int

    def apply_to_session(self, session: Session) -> None:
        session.playhead, session.selected_message = self.update_count, None


@dataclass(frozen=True)
class SetPredictionMode(Command):
    is_enabled: bool

    def apply_to_session(self, session: Session) -> None:
        session.prediction_mode = self.is_enabled


@dataclass(frozen=True)
class SetPictureKind(Command):
    kind: str

    def apply_to_session(self, session: Session) -> None:
        session.picture_kind = self.kind


@dataclass(frozen=True)
class SetLoopHighlight(Command):
    is_enabled: bool

    def apply_to_session(self, session: Session) -> None:
        session.highlight_loops = self.is_enabled


@dataclass(frozen=True)
class SetWatched(Command):
    is_watched: bool

    def apply_to_session(self, session: Session) -> None:
        session.is_watched = self.is_watched


@dataclass(frozen=True)
class ShowTab(Command):
    title: str

    def apply_to_session(self, session: Session) -> None:
        session.requested_tabs.append(self.title)
