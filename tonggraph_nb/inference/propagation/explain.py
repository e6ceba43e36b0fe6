"""The computation of one message, term by term, and the queue of pending messages."""

import html
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from tonggraph_nb.inference.method import Direction, decode_directed_edge, encode_directed_edge
from tonggraph_nb.inference.propagation import kernel
from tonggraph_nb.inference.propagation.kernel import FactorGraphArrays
from tonggraph_nb.inference.propagation.naming import MessageNames, build_joint_index
from tonggraph_nb.inference.propagation.products import (
    FactorInputs,
    compute_factor_products,
    compute_variable_products,
)
from tonggraph_nb.inference.propagation.propagator import Propagator
from tonggraph_nb.inference.runtime.background import call_interruptibly
from tonggraph_nb.inference.runtime.memory import require_allocation
from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.ragged import compute_offsets
from tonggraph_nb.model.records import Floats, VariableId, VariableIndex
from tonggraph_nb.model.snapshot import Snapshot

type _Row = tuple[str, Floats]
"""A label, and a value for each state of the message's variable."""


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """The computation of one message, which `Trace.explain` returns.

    Attributes
    ----------
    message : int
        The message's index, which is its directed edge.
    label : str
        The text "source → target".
    formula : str
        The message equation, with the names of its operands.
    feeding : list of int
        The indices of the incoming messages that it is computed from.
    terms : DataFrame or None
        For a message from a factor: each table cell, its incoming messages and their product.
    inputs : DataFrame
        For a message from a variable: its operands, with a column for each state. Otherwise empty.
    results : DataFrame
        With a column for each state: the product, sum or maximum, that value normalised, the old
        value, and the new value after damping.
    residual : float
        The L1 distance between the normalised value and the old value.
    """

    message: int
    label: str
    formula: str
    feeding: list[int]
    terms: pd.DataFrame | None
    inputs: pd.DataFrame
    results: pd.DataFrame
    residual: float

    @property
    def new(self) -> Floats:
        """The value of the message after the update."""
        return self.results.iloc[-1].to_numpy()

    def __repr__(self) -> str:
        frames = (frame.to_string(max_rows=40) for frame in self._list_frames())
        return "\n".join([self.label, self.formula, *frames, f"residual {self.residual:.6g}"])

    def _repr_html_(self) -> str:
        frames = "".join(frame.to_html(max_rows=40) for frame in self._list_frames())
        return f"<pre>{html.escape(self.formula)}</pre>{frames}<p>residual {self.residual:.6g}</p>"

    def _list_frames(self) -> list[pd.DataFrame]:
        return [self.inputs if self.terms is None else self.terms, self.results]


class _Derivation(NamedTuple):
    """The right-hand side of a message equation, before normalisation."""

    formula: str
    incoming_messages: list[int]
    terms: pd.DataFrame | None
    inputs: list[_Row]
    total: _Row


def explain_message(
    problem: InferenceProblem, propagator: Propagator, names: MessageNames, message: int
) -> Explanation:
    """The effect of sending `message` next. The normalised value is the kernel's candidate."""
    model, graph, state = problem.model, propagator.graph, propagator.state
    edge, direction = decode_directed_edge(message)
    variable = VariableIndex(int(graph.edge_variable[edge]))
    columns = pd.Index(list(model.get_states(variable)), name=model.get_variable_name(variable))

    def read_message(index: int, values: Floats = state.current) -> Floats:
        start, end = graph.message_start[index : index + 2]
        return propagator.to_probabilities(values[start:end])

    def build_frame(rows: list[_Row]) -> pd.DataFrame:
        values = np.reshape([row for _, row in rows], (len(rows), len(columns)))
        return pd.DataFrame(values, [label for label, _ in rows], columns)

    if direction is Direction.TO_VARIABLE:
        derivation = _derive_factor_message(model, graph, edge, read_message)
    else:
        derivation = _derive_variable_message(problem, graph, names, edge, read_message)
    old, candidate = read_message(message), read_message(message, state.candidate)
    damping = propagator.damping
    new_label = f"new = {1 - damping:g} × normalised + {damping:g} × old" if damping else "new"
    new = (1 - damping) * candidate + damping * old
    results = [derivation.total, ("normalised", candidate), ("old", old), (new_label, new)]
    label = names.get_label(message)
    return Explanation(
        message,
        label,
        f"m({label}) ∝ {derivation.formula}",
        derivation.incoming_messages,
        derivation.terms,
        build_frame(derivation.inputs),
        build_frame(results),
        float(np.abs(candidate - old).sum()),
    )


def _derive_factor_message(
    model: Snapshot, graph: FactorGraphArrays, edge: int, read_message: Callable[[int], Floats]
) -> _Derivation:
    variable, factor = int(graph.edge_variable[edge]), int(graph.edge_factor[edge])
    edges = range(graph.scope_start[factor], graph.scope_start[factor + 1])
    incoming = [
        encode_directed_edge(other, Direction.TO_FACTOR) for other in edges if other != edge
    ]
    terms = _build_terms(model, factor, edge - edges.start, list(map(read_message, incoming)))
    by_state = terms["product"].to_numpy().reshape(model.cardinalities[variable], -1)
    total = ("max", by_state.max(axis=1)) if graph.maximize else ("sum", by_state.sum(axis=1))
    eliminated = ", ".join(terms.index.names[1:])  # type: ignore[arg-type]
    prefix = f"{'max' if graph.maximize else 'Σ'} over {eliminated} of " if eliminated else ""
    return _Derivation(prefix + " × ".join(terms.columns[:-1]), incoming, terms, [], total)


def _derive_variable_message(
    problem: InferenceProblem,
    graph: FactorGraphArrays,
    names: MessageNames,
    edge: int,
    read_message: Callable[[int], Floats],
) -> _Derivation:
    model, variable = problem.model, VariableIndex(int(graph.edge_variable[edge]))
    start, end = graph.incident_start[variable : variable + 2]
    edges = graph.incident_edges[start:end]
    incoming = encode_directed_edge(edges[edges != edge].astype(np.int64), Direction.TO_VARIABLE)
    potentials: list[_Row] = []
    if model.has_prior[variable]:
        potentials.append(("prior", model.priors[model.get_state_slice(variable)]))
    if evidence := problem.evidence.get(VariableId(int(model.variable_ids[variable]))):
        potentials.append(("evidence", np.array(evidence.weights)))
    messages = [
        (f"m({names.get_endpoints(index)[0]})", read_message(index)) for index in incoming.tolist()
    ]
    cardinality = int(model.cardinalities[variable])
    product = compute_variable_products(
        np.prod([np.ones(cardinality), *(row for _, row in potentials)], axis=0),
        np.tile(np.arange(cardinality), len(messages)),
        np.ravel([row for _, row in messages]),
        log_domain=False,
    )
    inputs = potentials + messages
    formula = " × ".join(label for label, _ in inputs) or "1"
    return _Derivation(formula, incoming.tolist(), None, inputs, ("product", product))


def _build_terms(
    model: Snapshot, factor: int, target_axis: int, incoming: list[Floats]
) -> pd.DataFrame:
    """A row for each cell, grouped by the target's state: weight, incoming messages, product."""
    sources = model.get_scope(factor).tolist()
    target = sources.pop(target_axis)
    table = np.moveaxis(model.get_table(factor), target_axis, 0)
    labels = ["table", *(f"m({model.get_variable_name(source)})" for source in sources), "product"]
    require_allocation(
        table.size * (10 * len(labels) + 16), f"Explaining {model.get_factor_title(factor)}"
    )
    columns = np.empty((len(labels), *table.shape))
    columns[0] = table
    for axis, message in enumerate(incoming, start=1):
        columns[axis] = message.reshape(-1, *[1] * (table.ndim - axis - 1))
    columns = columns.reshape(len(labels), -1)
    inputs = FactorInputs(
        values=np.concatenate([np.ones(len(table)), *incoming]),  # omits the target's message
        start=compute_offsets(table.shape).astype(np.int32),
        size=np.array(table.shape, np.int32),
        scope_start=np.array([0, table.ndim], np.int32),
        table_start=np.array([0, table.size], np.int32),
    )
    columns[-1] = compute_factor_products(columns[0], inputs, log_domain=False)
    return pd.DataFrame(columns.T, build_joint_index(model, [target, *sources]), labels, copy=False)


def list_pending_messages(
    propagator: Propagator, names: MessageNames, max_count: int | None = None
) -> pd.DataFrame:
    """At most `max_count` pending messages, by decreasing residual."""
    propagator.has_converged()  # queues the small residuals that cause a large belief change
    priorities = propagator.state.queue[propagator.state.leaf_start :]
    pending = np.flatnonzero(priorities != kernel.NOT_PENDING)
    row_count = len(pending) if max_count is None else min(max_count, len(pending))
    require_allocation(
        8 * len(priorities) + 32 * len(pending) + 300 * row_count, "Listing the queue"
    )
    sort_pending = partial(np.argsort, -priorities[pending], kind="stable")
    ranked = pending[call_interruptibly(len(pending), sort_pending)][:max_count]
    frame = pd.DataFrame(map(names.get_endpoints, ranked.tolist()), columns=["source", "target"])
    frame["residual"] = propagator.compute_residuals()[ranked]
    frame.index = pd.RangeIndex(1, len(frame) + 1, name="rank")
    return frame
