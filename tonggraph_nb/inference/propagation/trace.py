"""The history of a run, as DataFrames and as an `InferenceTrace`."""

from collections.abc import Iterator
from contextlib import AbstractContextManager

import numpy as np
import pandas as pd

from tonggraph_nb.errors import ModelError
from tonggraph_nb.inference.method import NO_EDGE, ArrayDelta, TraceDelta, TraceState
from tonggraph_nb.inference.propagation.explain import (
    Explanation,
    explain_message,
    list_pending_messages,
)
from tonggraph_nb.inference.propagation.naming import MessageNames
from tonggraph_nb.inference.propagation.propagator import Propagator
from tonggraph_nb.inference.propagation.replay import Replay
from tonggraph_nb.inference.propagation.settings import PARALLEL_SCHEDULE
from tonggraph_nb.inference.runtime.arrays import Indices
from tonggraph_nb.inference.runtime.memory import require_allocation
from tonggraph_nb.model.frames import build_posterior_frame
from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.ragged import compute_offsets, concatenate_ranges
from tonggraph_nb.model.records import Floats, Ints

# A row of `steps`: three strings, a residual and the temporary indices.
_BYTES_PER_STEP = 200


def compute_query_error(problem: InferenceProblem, beliefs: Floats, exact: Floats) -> float:
    """The largest absolute error of a query variable's belief. Both arrays cover all states."""
    model, query = problem.model, problem.query
    states = concatenate_ranges(model.state_start[query], model.cardinalities[query])
    return float(np.abs(beliefs[states] - exact[states]).max(initial=0))


class Trace:
    """The state of belief propagation at each iteration, available as `Run.trace`.

    Its length is the number of iterations. States are recomputed on demand from a snapshot of the
    model, so later edits do not affect them. Each view raises `ModelTooLargeError` before an
    allocation that exceeds the memory limit.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> run = tg.examples.load("sprinkler").belief_propagation()
    >>> len(run.trace) == run.iterations
    True
    """

    def __init__(self, problem: InferenceProblem, final: Propagator) -> None:
        self._problem, self._final = problem, final
        self.names = MessageNames(problem.model)
        self.replay = Replay(final)

    def __len__(self) -> int:
        return self._final.iterations

    def __repr__(self) -> str:
        return f"<Trace of {len(self):,} iterations: see .steps, .messages(at), .beliefs(at)>"

    @property
    def steps(self) -> pd.DataFrame:
        """By iteration: the columns `message`, `source`, `target` and `residual`.

        The row of a sweep describes its update with the largest residual.
        """
        require_allocation(_BYTES_PER_STEP * len(self), "The table of steps")
        messages, residuals = self.replay.largest_updates
        is_sent = np.bincount(messages) > 0
        endpoints = self.names.build_index(np.flatnonzero(is_sent))
        sources, targets = map(endpoints.get_level_values, ("source", "target"))
        pairs = zip(sources.tolist(), targets.tolist(), strict=True)
        labels = pd.Index([f"{source} → {target}" for source, target in pairs], dtype="str")
        rows = (is_sent.cumsum() - 1)[messages]
        return pd.DataFrame(
            {
                "message": labels[rows],
                "source": sources[rows],
                "target": targets[rows],
                "residual": residuals,
            },
            pd.RangeIndex(1, len(self) + 1, name="iteration"),
        )

    def beliefs(self, at: int | None = None) -> pd.DataFrame:
        """Return the beliefs of all active variables after an iteration.

        Parameters
        ----------
        at : int, optional
            The iteration. 0 is the uniform start, and the default is the last.

        Returns
        -------
        DataFrame
            The index (variable, state) and the column `probability`.

        Raises
        ------
        ModelError
            If `at` is out of range.

        Examples
        --------
        >>> import tonggraph_nb as tg
        >>> trace = tg.examples.load("sprinkler").belief_propagation().trace
        >>> trace.beliefs(0).loc["WetGrass", "probability"].tolist()
        [0.5, 0.5]
        """
        model = self._problem.model
        with self._seek_iteration(at) as propagator:
            beliefs = propagator.compute_beliefs()
        return build_posterior_frame(model, beliefs, np.arange(model.variable_count))

    def residuals(self, at: int | None = None) -> pd.DataFrame:
        """Return the residual of every message after an iteration.

        Parameters
        ----------
        at : int, optional
            The iteration. 0 is the uniform start, and the default is the last.

        Returns
        -------
        DataFrame
            The index (source, target) and the column `residual`.

        Raises
        ------
        ModelError
            If `at` is out of range.
        """
        require_allocation(56 * self._final.message_count, "The table of residuals")
        index = self.names.build_index(np.arange(self._final.message_count))
        with self._seek_iteration(at) as propagator:
            return pd.DataFrame({"residual": propagator.compute_residuals()}, index)

    def messages(self, at: int | None = None) -> pd.DataFrame:
        """Return every message after an iteration.

        Parameters
        ----------
        at : int, optional
            The iteration. 0 is the uniform start, and the default is the last.

        Returns
        -------
        DataFrame
            The index (source, target, state). The column `value` is the current value, and
            `candidate` is the right-hand side of the message equation.

        Raises
        ------
        ModelError
            If `at` is out of range.
        """
        require_allocation(96 * len(self._final.state.current), "The table of messages")
        index = self._build_entry_index()
        with self._seek_iteration(at) as propagator:
            columns = {
                "value": propagator.to_probabilities(propagator.state.current),
                "candidate": propagator.to_probabilities(propagator.state.candidate),
            }
        return pd.DataFrame(columns, index)

    def queue(self, at: int | None = None) -> pd.DataFrame:
        """Return the pending messages after an iteration, by decreasing residual.

        Parameters
        ----------
        at : int, optional
            The iteration. 0 is the uniform start, and the default is the last.

        Returns
        -------
        DataFrame
            The index `rank` and the columns `source`, `target` and `residual`.

        Raises
        ------
        ModelError
            If `at` is out of range.
        """
        with self._seek_iteration(at) as propagator:
            return list_pending_messages(propagator, self.names)

    def explain(self, at: int | None = None, message: tuple[str, str] | None = None) -> Explanation:
        """Return the computation of one message, term by term.

        Parameters
        ----------
        at : int, optional
            The iteration. 0 is the uniform start, and the default is the last.
        message : (str, str), optional
            The source and target of a message to explain as if it were sent next. The default is
            the last message that iteration `at` sent.

        Returns
        -------
        Explanation
            The formula, its operands and its result.

        Raises
        ------
        ModelError
            If `at` is out of range, `message` does not exist, or `at` is 0 without a `message`.

        Examples
        --------
        >>> import tonggraph_nb as tg
        >>> trace = tg.examples.load("sprinkler").belief_propagation().trace
        >>> trace.explain(0, ("P(Rain | Cloudy)", "Rain")).formula
        'm(P(Rain | Cloudy) → Rain) ∝ Σ over Cloudy of table × m(Cloudy)'
        """
        update_count = int(self.replay.update_counts[self.validate_iteration(at)])
        if message is not None:
            return self.explain_after(update_count, self.names.find_message(message))
        if not update_count:
            raise ModelError("Iteration 0 sends no message. Pass message=(source, target).")
        last_message = int(self.replay.updates.message[update_count - 1])
        return self.explain_after(update_count - 1, last_message)

    def explain_after(self, update_count: int, directed_edge: int) -> Explanation:
        """Explain `directed_edge` as if its message were sent after `update_count` updates.

        :meta private:
        """
        with self.replay.seek_update(update_count) as propagator:
            return explain_message(self._problem, propagator, self.names, directed_edge)

    def list_queue_after(self, update_count: int, max_count: int | None = None) -> pd.DataFrame:
        """The first `max_count` rows of `queue`, after `update_count` updates.

        :meta private:
        """
        with self.replay.seek_update(update_count) as propagator:
            return list_pending_messages(propagator, self.names, max_count)

    # The `InferenceTrace` protocol

    @property
    def step_unit(self) -> str:
        """The unit of playback: "sweep" once the parallel schedule has run, or else "message"."""
        return "message" if self.steps_are_updates else "sweep"

    @property
    def step_count(self) -> int:
        """The number of steps: one for each message in `first`, then one for each `step_unit`."""
        return self._final.update_count if self.steps_are_updates else len(self)

    @property
    def manual_step_count(self) -> int:
        """The number of messages in the setting `first`."""
        return len(self._final.initial_messages)

    @property
    def steps_are_updates(self) -> bool:
        """Whether every step sends one message."""
        return self._final.schedule != PARALLEL_SCHEDULE or len(self) == self.manual_step_count

    @property
    def iterations_are_updates(self) -> bool:
        """Whether every iteration sends one message."""
        return not self._final.uses_sweeps

    def count_updates(self, steps: Ints) -> Ints:
        """For each of `steps`, the number of messages sent up to its end.

        :meta private:
        """
        return steps if self.steps_are_updates else self.replay.update_counts[steps]

    def validate_iteration(self, at: object) -> int:
        """`at` as an iteration, where None is the last. Raises `ModelError` if out of range.

        :meta private:
        """
        if at is None:
            return len(self)
        if not isinstance(at, int | np.integer) or not 0 <= at <= len(self):
            raise ModelError(f"This run has iterations 0 to {len(self)}, not {at!r}.")
        return int(at)

    def compute_state(self, iteration: int | None = None) -> TraceState:
        """The beliefs, residuals and messages after `iteration`, as flat arrays.

        :meta private:
        """
        require_allocation(3 * self._final.state.current.nbytes, "A snapshot of the messages")
        with self._seek_iteration(iteration) as propagator:
            return TraceState(
                propagator.compute_beliefs(),
                propagator.compute_residuals(),
                propagator.to_probabilities(propagator.state.current),
            )

    def iterate_deltas(self) -> Iterator[TraceDelta]:
        """Replay every update from the uniform messages, in batches.

        :meta private:
        """
        model, message_start = self._problem.model, self._final.graph.message_start
        for messages, change_counts, changes in self.replay.iterate_changes():
            variables = model.edge_variable[messages // 2]
            sizes = model.cardinalities[variables]
            states = concatenate_ranges(model.state_start[variables], sizes)
            entries = concatenate_ranges(message_start[messages].astype(np.int64), sizes)
            yield TraceDelta(
                beliefs=ArrayDelta(sizes, states, changes.beliefs),
                residuals=ArrayDelta(change_counts, changes.messages, changes.residuals),
                messages=ArrayDelta(sizes, entries, changes.values),
            )

    def get_update_edges(self, updates: Ints) -> Indices:
        """The directed edge of each of `updates`, which count from 0.

        :meta private:
        """
        return self.replay.updates.message[updates]

    def get_iteration_edge(self, iteration: int) -> int:
        """The directed edge that `iteration` updated, or -1 for iteration 0 and for a sweep.

        :meta private:
        """
        if iteration and (self.iterations_are_updates or iteration <= self.manual_step_count):
            return int(self.replay.largest_updates.message[iteration - 1])
        return NO_EDGE

    def get_edge_label(self, directed_edge: int) -> str:
        """The text "source → target".

        :meta private:
        """
        return self.names.get_label(directed_edge)

    def compute_residual_curve(self) -> tuple[Ints, Floats]:
        """By iteration, from 1: the number of messages sent, and its largest residual.

        :meta private:
        """
        return self.replay.update_counts[1:], self.replay.largest_updates.residual

    def compute_errors(
        self, exact_marginals: Floats, point_count: int = 200
    ) -> tuple[Ints, Floats]:
        """At `point_count` evenly spaced iterations: the messages sent, and the query's error.

        :meta private:
        """
        propagator, errors = self.replay.create_propagator(), []
        iterations = np.unique(np.linspace(0, len(self), point_count).astype(np.int64))
        for iteration in iterations.tolist():
            propagator.advance_to(iteration)
            beliefs = propagator.compute_beliefs()
            errors.append(compute_query_error(self._problem, beliefs, exact_marginals))
        return self.replay.update_counts[iterations], np.array(errors)

    def _seek_iteration(self, iteration: int | None) -> AbstractContextManager[Propagator]:
        return self.replay.seek_iteration(self.validate_iteration(iteration))

    def _build_entry_index(self) -> pd.MultiIndex:
        """The index (source, target, state) of the entries of all messages."""
        model = self._problem.model
        variables = np.repeat(model.edge_variable, 2)
        sizes = model.cardinalities[variables]
        endpoints = self.names.build_index(np.arange(len(variables)).repeat(sizes))
        domains = [states for _, states in model.domains]
        states = pd.Categorical([state for domain in domains for state in domain])
        starts = compute_offsets(list(map(len, domains)))[model.domain[variables]]
        return pd.MultiIndex(
            [*endpoints.levels, states.categories],  # type: ignore[list-item]
            [*endpoints.codes, states.codes[concatenate_ranges(starts, sizes)]],  # type: ignore[list-item]
            names=[*endpoints.names, "state"],
            verify_integrity=False,
        )
