"""The interface that every inference method implements, for comparison, drawing and panels.

A method is a function of an immutable problem, typed settings and a progress callback. It returns
a picklable `InferenceResult`, which may have an `InferenceTrace` of its intermediate states.

A trace measures a run in three units:

- An *update* is the smallest unit of work, such as sending one message. Curves plot against it.
- An *iteration* is what `max_iters` counts and what `at=` selects: one update or a sweep of them.
- A *step* is one frame of playback, in `step_unit`.

A *directed edge* is an edge of the problem's factor graph with a `Direction`, encoded as one
integer by `encode_directed_edge`. Arrays of residuals and of messages are in that order.
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from tonggraph_nb.inference.runtime.arrays import Indices
from tonggraph_nb.inference.runtime.progress import Progress
from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.ragged import compute_offsets
from tonggraph_nb.model.records import Floats, Ints
from tonggraph_nb.model.snapshot import Snapshot

NO_EDGE = -1
"""In place of a directed edge, for a step that updates several edges or none."""


class Direction(IntEnum):
    """The direction of a message along an edge of the factor graph."""

    TO_FACTOR = 0
    TO_VARIABLE = 1


def encode_directed_edge[Edge: (int, Ints)](edge: Edge, direction: int | Ints) -> Edge:
    """The directed edge for an index into `Snapshot.edge_variable` and a `Direction`."""
    return 2 * edge + direction  # type: ignore[return-value]


def decode_directed_edge(directed_edge: int) -> tuple[int, Direction]:
    """The inverse of `encode_directed_edge`."""
    edge, direction = divmod(directed_edge, 2)
    return edge, Direction(direction)


def compute_message_offsets(model: Snapshot) -> Ints:
    """By directed edge, the start of its entries in `TraceState.messages`; then the total."""
    return compute_offsets(np.repeat(model.cardinalities[model.edge_variable], len(Direction)))


class TraceState(NamedTuple):
    """The state of a run after one iteration, as flat arrays."""

    beliefs: Floats
    """In the layout of `InferenceResult.flat_marginals`."""
    residuals: Floats
    """By directed edge."""
    messages: Floats
    """Probabilities, in the layout of `compute_message_offsets`."""


class ArrayDelta(NamedTuple):
    """The assignments `array[indices] = values` that consecutive updates make, in order."""

    counts: Indices
    """By update: its number of assignments."""
    indices: Indices
    values: Floats


class TraceDelta(NamedTuple):
    """The changes that a batch of consecutive updates makes to each array of a `TraceState`."""

    beliefs: ArrayDelta
    residuals: ArrayDelta
    messages: ArrayDelta

    @property
    def update_count(self) -> int:
        """The number of updates in the batch."""
        return len(self.beliefs.counts)


class InferenceTrace(Protocol):
    """The intermediate states of a run. Its length is the number of iterations."""

    def __len__(self) -> int: ...

    @property
    def step_unit(self) -> str:
        """The singular noun for a step, such as "message" or "sweep"."""

    @property
    def step_count(self) -> int:
        """The number of steps."""

    @property
    def manual_step_count(self) -> int:
        """The number of initial steps that the user chose. Playback omits none of them."""

    @property
    def steps_are_updates(self) -> bool:
        """Whether every step is one update. Otherwise a step may change the whole state."""

    @property
    def iterations_are_updates(self) -> bool:
        """Whether every iteration is one update."""

    def count_updates(self, steps: Ints) -> Ints:
        """For each of `steps`, from 0 to `step_count`, the number of updates up to its end."""

    def validate_iteration(self, at: object) -> int:
        """`at` as an iteration, where None is the last. Raises `ModelError` if out of range."""

    def compute_state(self, iteration: int | None = None) -> TraceState:
        """The state after `iteration`: 0 is the initial state, and None is the final one."""

    def iterate_deltas(self) -> Iterator[TraceDelta]:
        """Replay every update from the initial state, in batches."""

    def get_update_edges(self, updates: Ints) -> Indices:
        """The directed edge of each of `updates`, which count from 0."""

    def get_iteration_edge(self, iteration: int) -> int:
        """The directed edge that `iteration` updated, or `NO_EDGE` unless it is one update."""

    def get_edge_label(self, directed_edge: int) -> str:
        """The text "source → target"."""

    def compute_residual_curve(self) -> tuple[Ints, Floats]:
        """By iteration, from 1: the number of updates up to its end, and its largest residual."""

    def compute_errors(self, exact_marginals: Floats) -> tuple[Ints, Floats]:
        """At evenly spaced iterations: the number of updates, and the largest absolute error."""


class InferenceResult(Protocol):
    """The picklable result of an inference method."""

    @property
    def problem(self) -> InferenceProblem:
        """The problem that was solved."""

    @property
    def flat_marginals(self) -> Floats:
        """The marginals of all variables of `problem.model`, indexed by its `state_start`."""

    @property
    def posteriors(self) -> pd.DataFrame:
        """The query variables' marginals: index (variable, state), column `probability`."""

    @property
    def log_partition(self) -> float | None:
        """ln Z or an estimate of it, or None if the method has none.

        It may raise `ModelError` if `has_max_marginals`.
        """

    @property
    def has_max_marginals(self) -> bool:
        """Whether the marginals are max-marginals, which are not posteriors."""

    @property
    def converged(self) -> bool:
        """Whether the method met its stopping criterion."""

    @property
    def is_exact(self) -> bool:
        """Whether the marginals are exact."""

    @property
    def exactness_reason(self) -> str:
        """Why `is_exact` has its value, as a clause for a caption: "the graph has loops"."""

    @property
    def summary(self) -> str:
        """One line that reports convergence, length and exactness."""

    @property
    def advice(self) -> str | None:
        """If the method did not converge: how it failed, and which settings to change."""

    @property
    def update_count(self) -> int:
        """The number of updates."""

    @property
    def max_residual(self) -> float:
        """The largest final residual."""

    @property
    def tolerance(self) -> float:
        """The residual at or below which the method has converged."""

    @property
    def trace(self) -> InferenceTrace | None:
        """The intermediate states, or None if the method records none."""


class TracedResult(InferenceResult, Protocol):
    """A result that can be played back."""

    @property
    def trace(self) -> InferenceTrace:
        """The intermediate states."""


class InferenceMethod[Settings, Result: InferenceResult](Protocol):
    """A function that solves `problem`. An exception from `progress` cancels it."""

    def __call__(
        self, problem: InferenceProblem, settings: Settings, progress: Progress | None = None, /
    ) -> Result: ...
