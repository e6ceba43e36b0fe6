"""Immutable records, which `Graph` returns and an edit replaces, and the types of their ids."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NewType, Self

import numpy as np
from numpy.typing import NDArray

from tonggraph_nb.errors import ModelError, format_list, suggest_choices
from tonggraph_nb.model.labels import get_matcher, to_state_label

VariableId = NewType("VariableId", int)
"""Identifies a variable in a model. It is stable under edits, and ids can have gaps."""
FactorId = NewType("FactorId", int)
"""Identifies a factor in a model. It is stable under edits, and ids can have gaps."""
VariableIndex = NewType("VariableIndex", int)
"""A variable's index in the arrays of one snapshot, from 0 to `variable_count - 1`."""

type Floats = NDArray[np.float64]
type Ints = NDArray[np.int64]
type Bools = NDArray[np.bool_]
type VariableKey = int | str
"""A variable's id or name, as a user passes it."""
type NodeKey = tuple[Literal["variable", "factor"], int]
"""A node of the factor graph: its kind and its id."""
type Position = tuple[float, float]
"""The centre of a node in a drawing, in points, with y increasing downwards."""
type JsonValue = bool | int | float | str | Sequence[JsonValue] | Mapping[str, JsonValue] | None

BINARY_STATES = ("false", "true")


@dataclass(frozen=True, slots=True)
class Variable:
    """A discrete random variable.

    Attributes
    ----------
    id : int
        The variable's id.
    name : str
        Its name, which is unique in the graph.
    domain : str
        `"binary"` or `"categorical"`.
    states : tuple of str
        The state labels.
    owner_id : int or None
        The id of the owner node.
    prior : tuple of float or None
        The prior distribution, in the order of `states`.
    posterior : tuple of float or None
        The posterior given to `add_variable`, in the order of `states`. Inference ignores it.
    label : str or None
        The text that drawings display instead of `name`.
    """

    id: VariableId
    name: str
    domain: str
    states: tuple[str, ...]
    owner_id: int | None = None
    prior: tuple[float, ...] | None = None
    posterior: tuple[float, ...] | None = None
    label: str | None = None

    def find_state(self, state: object) -> int:
        """Return the index of the state that a value matches.

        Parameters
        ----------
        state : object
            A state label, or a value that matches one, such as `True` for `"true"`.

        Returns
        -------
        int
            An index into `states`.

        Raises
        ------
        ModelError
            If `state` matches no state, or more than one.
        """
        if isinstance(state, str) and state in self.states:
            return self.states.index(state)
        indices = get_matcher(self.states).find_candidates(state)
        if len(indices) == 1:
            return indices[0]
        if indices:
            choices = format_list(self.states[index] for index in indices)
            raise ModelError(f"{state!r} could be any of the states {choices} of {self.name!r}.")
        label = to_state_label(state)
        raise ModelError(
            f"{self.name!r} has no state {label!r}. {suggest_choices(label, self.states)}"
        )


@dataclass(frozen=True, slots=True, eq=False)
class FactorTable:
    """A factor with a dense table: a conditional probability distribution (CPD) or a potential.

    A CPD has two axis orders, and only this class converts between them. In *storage order*
    (`variables`, `table`) the child is first. In *row order* (`row_order`, `rows`, `values`),
    which users and file formats write, the child is last. For other factors the two are equal.

    Attributes
    ----------
    id : int
        The factor's id.
    variables : tuple of int
        The ids of the variables in its scope, in storage order.
    table : numpy.ndarray
        The entries, with one axis for each of `variables`.
    is_cpd : bool
        Whether the factor is the CPD of its first variable, given the others.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> graph = tg.Graph()
    >>> rain, grass = graph.add_variable(name="Rain"), graph.add_variable(name="Grass")
    >>> cpd = graph.get_factor(graph.add_cpd(grass, [rain], [0.9, 0.1, 0.2, 0.8]))
    >>> cpd.child, cpd.parents, cpd.rows.tolist()
    (1, (0,), [[0.9, 0.1], [0.2, 0.8]])
    """

    id: FactorId
    variables: tuple[VariableId, ...]
    table: Floats
    is_cpd: bool

    @classmethod
    def from_rows(
        cls, id: FactorId, row_order: Sequence[VariableId], table: Floats, is_cpd: bool
    ) -> Self:
        """Create a record from a table in row order, without copying or validating it.

        Parameters
        ----------
        id : int
            The factor's id.
        row_order : sequence of int
            The ids of its variables. For a CPD, the parents and then the child.
        table : numpy.ndarray
            The entries, with one axis for each of `row_order`.
        is_cpd : bool
            Whether the factor is a CPD.

        Returns
        -------
        FactorTable
            The record, in storage order.
        """
        if not is_cpd:
            return cls(id, tuple(row_order), table, False)
        child_first = table.transpose(-1, *range(table.ndim - 1))
        return cls(id, (row_order[-1], *row_order[:-1]), child_first, True)

    @property
    def child(self) -> VariableId | None:
        """The id of a CPD's child. None if the factor is not a CPD."""
        return self.variables[0] if self.is_cpd else None

    @property
    def parents(self) -> tuple[VariableId, ...]:
        """The ids of a CPD's parents. Empty if the factor is not a CPD."""
        return self.variables[1:] if self.is_cpd else ()

    @property
    def row_order(self) -> tuple[VariableId, ...]:
        """The ids of the variables that index `rows`, then of the one that indexes its columns."""
        return self.variables[1:] + self.variables[:1] if self.is_cpd else self.variables

    @property
    def row_order_table(self) -> Floats:
        """A view of `table` with one axis for each of `row_order`."""
        return self.table.transpose(*range(1, self.table.ndim), 0) if self.is_cpd else self.table

    @property
    def rows(self) -> Floats:
        """The table as a matrix. Each row of a CPD is a distribution over the child's states."""
        table = self.row_order_table
        return table.reshape(-1, table.shape[-1])

    @property
    def values(self) -> list[float]:
        """The flat entries, in the order that `add_cpd` or `add_factor_table` takes them."""
        return self.rows.ravel().tolist()


@dataclass(frozen=True, slots=True)
class Evidence:
    """Hard or soft evidence on one variable.

    Attributes
    ----------
    id : int or None
        The id of stored evidence. None for evidence that is passed to a single call.
    variable_id : int
        The id of the variable.
    state : str or None
        The observed state. None for soft evidence.
    weights : tuple of float
        The likelihood of each state.
    """

    id: int | None
    variable_id: VariableId
    state: str | None
    weights: tuple[float, ...]


@dataclass(frozen=True, slots=True)
class Node:
    """A node of the owner graph.

    Attributes
    ----------
    id : int
        The node's id.
    external_id : str or None
        A unique key that the user assigned.
    labels : tuple of str
        The node's labels.
    properties : dict
        JSON values by name.
    """

    id: int
    external_id: str | None
    labels: tuple[str, ...]
    properties: dict[str, JsonValue]


@dataclass(frozen=True, slots=True)
class Edge:
    """An edge of the owner graph, between the nodes with ids `source` and `target`."""

    id: int
    source: int
    target: int
    edge_type: str
    properties: dict[str, JsonValue]


@dataclass(frozen=True, slots=True)
class Posterior:
    """A persisted posterior, and the model's `epoch` when it was computed."""

    states: tuple[str, ...]
    probabilities: tuple[float, ...]
    epoch: int


@dataclass(frozen=True, slots=True, eq=False)
class TraceRecord:
    """A persisted run of belief propagation.

    Attributes
    ----------
    id : int
        The trace's id.
    payload : dict
        The run's settings, evidence and outcome, as JSON values by name.
    residuals : numpy.ndarray
        The run's residual curve.
    """

    id: int
    payload: dict[str, JsonValue]
    residuals: Floats
