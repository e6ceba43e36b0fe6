"""The part of a model that is drawn: its nodes, with their text and sizes but no positions.

A diagram has four index spaces:

- *Nodes* are the variables, then the factors.
- *Edges* are in the order of the factors, then of their scopes.
- *Arrows* are the directed edges, encoded by `encode_directed_edge`.
- *Bars* are the displayed states, in the order of the variables.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tonggraph_nb.drawing import style
from tonggraph_nb.drawing.text import measure_text, truncate_text
from tonggraph_nb.inference.method import NO_EDGE, Direction, encode_directed_edge
from tonggraph_nb.model.records import (
    Bools,
    Evidence,
    FactorId,
    Floats,
    Ints,
    NodeKey,
    VariableId,
    VariableIndex,
)
from tonggraph_nb.model.snapshot import Snapshot

# A diagram with more variables and factors than this is slow to draw and too small to read.
MAX_NODES = 320
# The size of the neighbourhood that is drawn in its place.
MAX_NEIGHBORHOOD_NODES = 45

_MAX_STATES_PER_COLUMN = 12
_MAX_DISPLAYED_STATES = 48
_MIN_NODE_WIDTH, _MAX_TITLE_WIDTH, _MAX_STATE_WIDTH, _CAPTION_WIDTH = 92.0, 190.0, 140.0, 44.0


class VariableNode(NamedTuple):
    """A variable, drawn as a box with a bar for each displayed state."""

    id: VariableId
    name: str
    states: tuple[str, ...]
    title: str
    bar_labels: tuple[str, ...]
    """The truncated labels of the displayed states, which are a prefix of `states`."""
    column_count: int
    size: tuple[float, float]


class FactorNode(NamedTuple):
    """A factor, drawn as a square."""

    id: FactorId
    title: str
    scope: tuple[int, ...]
    """Node indices. The child of a CPD is first."""
    is_cpd: bool


@dataclass(frozen=True)
class Diagram:
    """The nodes to draw. Two diagrams are equal if they look the same."""

    variables: tuple[VariableNode, ...]
    factors: tuple[FactorNode, ...]
    hidden_variable_count: int

    @property
    def keys(self) -> list[NodeKey]:
        """By node: its kind and id."""
        variable_keys: list[NodeKey] = [("variable", variable.id) for variable in self.variables]
        return variable_keys + [("factor", factor.id) for factor in self.factors]

    @property
    def sizes(self) -> Floats:
        """By node: its width and height."""
        factor_sizes = [(style.FACTOR_SIZE, style.FACTOR_SIZE)] * len(self.factors)
        sizes = [variable.size for variable in self.variables] + factor_sizes
        return np.array(sizes).reshape(-1, 2)

    @property
    def edges(self) -> list[tuple[int, int]]:
        """By edge: the node indices of its variable and its factor."""
        factors = enumerate(self.factors, len(self.variables))
        return [(variable, node) for node, factor in factors for variable in factor.scope]

    @property
    def arcs(self) -> list[tuple[int, int]]:
        """The (parent, child) node indices of each arc of the Bayesian network."""
        scopes = (factor.scope for factor in self.factors if factor.is_cpd)
        return [(parent, child) for child, *parents in scopes for parent in parents]

    @property
    def message_sizes(self) -> Ints:
        """By arrow: the number of states of its variable."""
        state_counts = [len(self.variables[variable].states) for variable, _ in self.edges]
        return np.array(state_counts, dtype=np.int64).repeat(len(Direction))

    def map_bars_to_states(self, model: Snapshot) -> Ints:
        """By bar: its index in the flat marginals of `model`, or -1 if the variable is absent."""
        indices: list[int] = []
        for variable in self.variables:
            bar_count = len(variable.bar_labels)
            if variable.id in model:
                start = model.state_start[model.find_index(variable.id)]
                indices += range(start, start + bar_count)
            else:
                indices += [-1] * bar_count
        return np.array(indices, dtype=np.int64)

    def map_arrows_to_messages(self, model: Snapshot) -> Ints:
        """By arrow: its directed edge in `model`, or `NO_EDGE` if the factor is absent."""
        directed_edges: list[int] = []
        for factor in self.factors:
            index = model.factor_ids.searchsorted(factor.id)
            if index < model.factor_count and model.factor_ids[index] == factor.id:
                start = int(model.scope_start[index])
                for edge in range(start, start + len(factor.scope)):
                    directed_edges += list_directed_edges(edge)
            else:
                directed_edges += [NO_EDGE] * (len(Direction) * len(factor.scope))
        return np.array(directed_edges, dtype=np.int64)

    def find_observed_bars(self, evidence: Mapping[VariableId, Evidence]) -> Bools:
        """By bar: whether `evidence` observes its state."""
        is_observed = [
            variable.id in evidence and evidence[variable.id].state == state
            for variable in self.variables
            for state in variable.states[: len(variable.bar_labels)]
        ]
        return np.array(is_observed, dtype=bool)


def list_directed_edges(edge: int) -> list[int]:
    """Return the directed edges of `edge`, indexed by `Direction`."""
    return [encode_directed_edge(edge, direction) for direction in Direction]


def build_diagram(model: Snapshot, center_id: VariableId | None = None) -> Diagram:
    """Return all of `model` or, above `MAX_NODES`, the neighbourhood of `center_id`.

    The default centre, also for an id that `model` lacks, is the first variable.
    """
    if model.variable_count + model.factor_count <= MAX_NODES:
        variables, factors = np.arange(model.variable_count), np.arange(model.factor_count)
    else:
        center = VariableIndex(0)
        if center_id is not None and center_id in model:
            center = model.find_index(center_id)
        variables, factors = map(np.flatnonzero, _select_neighborhood(model, center))
    indices = map(VariableIndex, variables.tolist())
    variable_nodes = tuple(_build_variable_node(model, index) for index in indices)
    factor_nodes = tuple(
        FactorNode(
            model.get_factor_id(factor),
            model.get_factor_title(factor),
            tuple(variables.searchsorted(model.get_scope(factor)).tolist()),
            bool(model.is_cpd[factor]),
        )
        for factor in factors.tolist()
    )
    return Diagram(variable_nodes, factor_nodes, model.variable_count - len(variable_nodes))


def _select_neighborhood(model: Snapshot, center: VariableIndex) -> tuple[Bools, Bools]:
    """Return masks of variables and factors, by breadth-first search from `center`.

    A factor is selected together with its whole scope.
    """
    variable_mask = np.zeros(model.variable_count, bool)
    factor_mask = np.zeros(model.factor_count, bool)
    variable_mask[center] = True

    def count_new_variables(factor: int) -> int:
        return int((~variable_mask[model.get_scope(factor)]).sum())

    node_count = 1
    while True:
        incident_edges = np.flatnonzero(variable_mask[model.edge_variable])
        incident_factors = np.unique(model.scope_start.searchsorted(incident_edges, "right") - 1)
        frontier = incident_factors[~factor_mask[incident_factors]]
        if not len(frontier):
            return variable_mask, factor_mask
        for factor in sorted(frontier[:MAX_NODES], key=count_new_variables):
            node_count += 1 + count_new_variables(factor)
            if node_count > MAX_NEIGHBORHOOD_NODES:
                return variable_mask, factor_mask
            factor_mask[factor] = variable_mask[model.get_scope(factor)] = True


def _build_variable_node(model: Snapshot, index: VariableIndex) -> VariableNode:
    variable_id, states = model.get_variable_id(index), model.get_states(index)
    name = model.get_name(variable_id)
    title = model.labels.get(variable_id, name)
    title = truncate_text(title, style.TITLE_FONT_SIZE, _MAX_TITLE_WIDTH, bold=True)
    labels = tuple(
        truncate_text(state, style.STATE_FONT_SIZE, _MAX_STATE_WIDTH)
        for state in states[:_MAX_DISPLAYED_STATES]
    )
    column_count = math.ceil(len(labels) / _MAX_STATES_PER_COLUMN)
    bar_width = max(measure_text(label, style.STATE_FONT_SIZE) for label in labels) + _CAPTION_WIDTH
    width = max(
        measure_text(title, style.TITLE_FONT_SIZE, bold=True) + 3 * style.PADDING,
        column_count * (bar_width + style.PADDING) + 2 * style.PADDING,
        _MIN_NODE_WIDTH,
    )
    # One more row gives the number of states that are not displayed.
    row_count = math.ceil(len(labels) / column_count) + (len(labels) < len(states))
    height = style.TITLE_HEIGHT + row_count * style.ROW_HEIGHT + style.PADDING
    return VariableNode(variable_id, name, states, title, labels, column_count, (width, height))
