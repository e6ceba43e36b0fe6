"""The canvas: the scene as SVG, in a player that restyles it frame by frame."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from tonggraph_nb.drawing.diagnostics import find_walk_arrows
from tonggraph_nb.drawing.diagram import Diagram
from tonggraph_nb.drawing.layout import compute_layout, find_free_position
from tonggraph_nb.drawing.playback import (
    ClassesPayload,
    PlayerEvent,
    ScenePayload,
    compute_css_classes,
    serialize_bars,
    serialize_changes,
    serialize_scene,
)
from tonggraph_nb.drawing.scene import Scene
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.records import Floats, NodeKey, Position
from tonggraph_nb.warmup import warm_up
from tonggraph_nb.widgets.controls import Notice, add_classes, make_row, make_text_box, set_visible
from tonggraph_nb.widgets.state import commands
from tonggraph_nb.widgets.state.command_queue import Command
from tonggraph_nb.widgets.state.session import Session
from tonggraph_nb.widgets.state.table_editor import get_table_key
from tonggraph_nb.widgets.state.tasks import start_worker
from tonggraph_nb.widgets.views.player import Player
from tonggraph_nb.widgets.views.view import View


class Highlights(NamedTuple):
    """What an open panel marks in the picture."""

    nodes: Sequence[NodeKey] = ()
    walk: Sequence[NodeKey] = ()
    selected_messages: Sequence[int] = ()
    """As directed edges."""
    input_messages: Sequence[int] = ()
    """The directed edges from which `selected_messages` are computed."""


class _SceneKey(NamedTuple):
    """All that the SVG depends on."""

    diagram: Diagram
    pinned_positions: dict[NodeKey, Position]
    picture_kind: str
    highlight_loops: bool


def find_variable_nodes(model: Model, names: Iterable[str]) -> list[NodeKey]:
    """The nodes of those of `names` that are still in `model`."""
    ids = map(model.variables.get_id_by_name, names)
    return [("variable", id) for id in ids if id is not None]


class GraphView(View):
    def __init__(self, session: Session) -> None:
        super().__init__(session, "tg-stage")
        self.highlights: Sequence[Highlights] = ()
        """Those of the open panels."""
        self.player, self.notice, self.extent_notice = Player(), Notice(), Notice()
        self.bind_events(self.player, self._handle_event, self.notice)
        self.search_box = make_text_box("", "Find a variable")
        self.bind_control(self.search_box, self._find_variable, self.notice)
        self._search_row = add_classes(make_row(self.search_box, self.extent_notice), "tg-finder")
        self.children = [self._search_row, self.notice, self.player]
        self._scene_key: _SceneKey | None = None
        self._centers: Floats = np.zeros((0, 2))
        self._scene_serial = self._browser_view_count = 0

    def render_widgets(self) -> None:
        session, diagram, analysis = self.session, self.session.diagram, self.session.analysis
        set_visible(self._search_row, diagram.hidden_variable_count)
        total_count = len(diagram.variables) + diagram.hidden_variable_count
        self.extent_notice.set_message(
            f"Showing {len(diagram.variables)} of {total_count:,} variables; all are inferred.",
            "hint",
        )
        positions = session.graph.model.positions
        pinned = {key: positions[key] for key in diagram.keys if key in positions}
        scene_key = _SceneKey(diagram, pinned, session.picture_kind, session.highlight_loops)
        with self.player.hold_sync():
            if scene_key != self._scene_key:
                self.player.scene = self._build_scene(scene_key)
                self._scene_key = scene_key
            self.player.frames = analysis.frames if analysis else {}
            self.player.classes = self._compute_classes()

    def render_stale(self) -> None:
        self.player.frames = {}

    def _build_scene(self, key: _SceneKey) -> ScenePayload:
        diagram = key.diagram
        self._centers = compute_layout(diagram, key.pinned_positions)
        scene = Scene(diagram, self._centers, None, key.picture_kind, loops=key.highlight_loops)
        self._scene_serial += 1
        return {
            **serialize_scene(scene),
            "serial": self._scene_serial,
            "fit_key": str(hash((id(self.session.document), *diagram.keys, *diagram.edges))),
            "placeholder": "Add a variable, or choose an example.",
        }

    def _compute_classes(self) -> ClassesPayload:
        session, diagram, analysis = self.session, self.session.diagram, self.session.analysis
        model = session.graph.model
        nodes = [node for highlights in self.highlights for node in highlights.nodes]
        walk = [node for highlights in self.highlights for node in highlights.walk]
        if not (nodes or walk) and session.conflict:
            nodes = find_variable_nodes(model, session.conflict.evidence)
        classes = compute_css_classes(diagram, model.evidence, analysis.run if analysis else None)
        for css_class, keys in (("tg-selected", [session.document.selection]), ("tg-lit", nodes)):
            classes["nodes"][css_class] = [i for i, key in enumerate(diagram.keys) if key in keys]
        classes["arrows"]["tg-lit"] = find_walk_arrows(diagram, walk) if walk else []
        if analysis:
            arrow_messages = diagram.map_arrows_to_messages(analysis.run.problem.model)
            selected = [edge for h in self.highlights for edge in h.selected_messages]
            inputs = [edge for h in self.highlights for edge in h.input_messages]
            for css_class, messages in (("tg-picked", selected), ("tg-feeding", inputs)):
                is_marked = np.isin(arrow_messages, messages)
                classes["arrows"][css_class] = np.flatnonzero(is_marked).tolist()
            is_network = session.picture_kind == "network"
            exact_marginals = analysis.known_posteriors if is_network else analysis.exact_marginals
            classes["values"] = serialize_bars(diagram, analysis.run, exact_marginals, is_network)
            scenarios = session.document.scenarios
            if comparison := scenarios.build_comparison(analysis):
                changes = comparison.compute_changes_by_id(node.id for node in diagram.variables)
                is_pinned = scenarios.pinned is not None
                classes["changes"] = serialize_changes(diagram, changes, comparison.kind, is_pinned)
        return classes

    def _find_variable(self, name: str) -> Iterator[Command]:
        if name.strip():
            variable_id = self.session.graph.get_variable(name.strip()).id
            yield commands.SelectTable(("variable", variable_id))
            yield commands.CenterOnVariable(variable_id)
            self.search_box.value = ""

    def _handle_event(self, event: PlayerEvent) -> Iterator[Command]:
        """Translate the indices in a browser event to ids, through the diagram that was drawn."""
        session, diagram, analysis = self.session, self.session.diagram, self.session.analysis
        if event["type"] in ("painted", "removed"):
            self._browser_view_count += 1 if event["type"] == "painted" else -1
            yield commands.SetWatched(self._browser_view_count > 0)
            _start_warm_up()
            return
        is_scene_current = self._scene_key and self._scene_key.diagram == diagram
        if event.get("serial") != self._scene_serial or not is_scene_current:
            return
        if event["type"] == "observe":
            node = diagram.variables[event["node"]]
            state, evidence = node.states[event["row"]], session.graph.model.evidence.get(node.id)
            if evidence and evidence.state == state:
                yield commands.RemoveEvidence(node.id)
            else:
                yield commands.SetEvidence(node.id, state)
        elif event["type"] == "select":
            key = diagram.keys[event["node"]]
            yield commands.SelectTable(get_table_key(session.graph.model, key))
            if key[0] == "factor":
                yield commands.ShowTab("Tables")
        elif event["type"] == "move":
            yield self._move_node(diagram, event["node"], np.array(event["offset"], dtype=float))
            self._scene_key = None  # The browser has moved the node, even if it snaps back.
        elif event["type"] == "arrow" and analysis:
            arrow_messages = diagram.map_arrows_to_messages(analysis.run.problem.model)
            if (directed_edge := int(arrow_messages[event["arrow"]])) >= 0:
                if session.manual_mode and not session.prediction_mode:
                    yield commands.SendMessage(directed_edge)
                else:
                    yield commands.SelectMessage(directed_edge)
                yield commands.ShowTab("This message")
        elif event["type"] == "playhead" and analysis:
            frames = analysis.frames
            if event["frames_serial"] == frames["serial"]:
                yield commands.SetPlayhead(frames["update_counts"][event["frame_index"]])

    def _move_node(self, diagram: Diagram, node_index: int, offset: Floats) -> Command:
        """Pin the node where it was dropped, and every variable where it is, so that none jumps."""
        centers, sizes, variable_count = self._centers.copy(), diagram.sizes, len(diagram.variables)
        target, centers[node_index] = centers[node_index] + offset, np.nan
        centers[node_index] = find_free_position(
            target, sizes[node_index], centers[:variable_count], sizes[:variable_count]
        )
        # The layout derives these factors' positions from those of their variables.
        dependent_indices = {
            index
            for index, factor in enumerate(diagram.factors, variable_count)
            if factor.is_cpd or len(factor.scope) == 1 or node_index in factor.scope
        }
        positions: dict[NodeKey, Position | None] = {}
        for index, key in enumerate(diagram.keys):
            if index == node_index or index not in dependent_indices:
                positions[key] = tuple(centers[index].tolist())
            elif node_index in diagram.factors[index - variable_count].scope:
                positions[key] = None
        return commands.SetPositions(positions)


@cache
def _start_warm_up() -> None:
    """Once the first picture is on screen, compile the kernels that larger models need."""
    start_worker(warm_up)
