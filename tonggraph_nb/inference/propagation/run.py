"""Belief propagation as an `InferenceMethod`, and its result."""

import html
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tonggraph_nb.errors import ModelError
from tonggraph_nb.inference.propagation.beliefs import Beliefs
from tonggraph_nb.inference.propagation.bethe import LogBeliefs
from tonggraph_nb.inference.propagation.convergence import run_to_convergence
from tonggraph_nb.inference.propagation.decoding import decode_assignment
from tonggraph_nb.inference.propagation.kernel import FactorGraphArrays
from tonggraph_nb.inference.propagation.layout import build_graph_arrays, to_log_domain
from tonggraph_nb.inference.propagation.naming import MessageNames, build_joint_index
from tonggraph_nb.inference.propagation.outcome import Diagnostics, Outcome, summarize_run
from tonggraph_nb.inference.propagation.propagator import Propagator, UnderflowError
from tonggraph_nb.inference.propagation.settings import Settings, resolve_max_iters
from tonggraph_nb.inference.propagation.trace import Trace
from tonggraph_nb.inference.runtime.memory import require_allocation
from tonggraph_nb.inference.runtime.progress import Progress
from tonggraph_nb.model.evidence import to_observation
from tonggraph_nb.model.frames import build_posterior_frame
from tonggraph_nb.model.network import get_bayesian_network
from tonggraph_nb.model.problem import ActiveSubgraph, InferenceProblem
from tonggraph_nb.model.records import Floats, JsonValue, VariableIndex

# A persisted curve with more points than this keeps the largest of each block (8 MB at most).
_MAX_CURVE_POINTS = 1_000_000
# The attributes of a `Run` that are also its keys.
_KEYS = (
    "schedule",
    "iterations",
    "messages_updated",
    "converged",
    "max_residual",
    "trace_id",
    "active",
    "beliefs",
    "warnings",
    "diagnostics",
)


def run_belief_propagation(
    problem: InferenceProblem, settings: Settings, progress: Progress | None = None
) -> Run:
    """Send messages until convergence or `max_iters`, in the log domain if they would underflow."""
    linear_graph = build_graph_arrays(problem, settings)
    initial_messages = list(map(MessageNames(problem.model).find_message, settings.first))
    max_iters = len(initial_messages) + resolve_max_iters(
        settings, problem.model, linear_graph.is_forest
    )

    def propagate_messages(graph: FactorGraphArrays) -> Run:
        propagator = Propagator(graph, settings.schedule, initial_messages)
        failure = run_to_convergence(propagator, max_iters, progress)
        outcome = summarize_run(problem, settings, propagator, max_iters, failure)
        return Run(problem, settings, propagator, outcome)

    try:
        return propagate_messages(linear_graph)
    except UnderflowError:
        pass  # Leaving the handler frees the traceback, and with it the first run's messages.
    return propagate_messages(to_log_domain(linear_graph, problem))


class Run(Mapping[str, Any]):
    """The result of `Graph.belief_propagation`.

    It is also a read-only mapping of the attributes `schedule`, `iterations`, `messages_updated`,
    `converged`, `max_residual`, `trace_id`, `active`, `beliefs`, `warnings` and `diagnostics`.
    It can be pickled, and later edits of the graph do not affect it.

    Attributes
    ----------
    problem : InferenceProblem
        The active subgraph, the query and the evidence.
    settings : Settings
        The validated settings.
    trace : Trace
        The state at each iteration.
    trace_id : int or None
        The id of the trace record, once the run is persisted.
    flat_marginals : ndarray
        The beliefs of all active variables, concatenated in the order of their ids.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> run = tg.examples.load("sprinkler").belief_propagation()
    >>> run.converged, run["converged"], run.is_exact
    (True, True, False)
    >>> round(run.beliefs["WetGrass"]["true"], 4)
    0.5985
    """

    def __init__(
        self, problem: InferenceProblem, settings: Settings, final: Propagator, outcome: Outcome
    ) -> None:
        self.problem, self.settings = problem, settings
        self.trace = Trace(problem, final)
        self.trace_id: int | None = None
        self.flat_marginals = final.compute_beliefs()
        self._final, self._outcome = final, outcome

    def __getitem__(self, key: str) -> Any:
        if key not in _KEYS:
            raise KeyError(key)
        return getattr(self, key)

    def __iter__(self) -> Iterator[str]:
        return iter(_KEYS)

    def __len__(self) -> int:
        return len(_KEYS)

    def __repr__(self) -> str:
        return f"<Belief propagation. {self.summary}>"

    def _repr_html_(self) -> str:
        paragraphs = "".join(
            f'<p class="tex2jax_ignore mathjax_ignore">{html.escape(line)}</p>'
            for line in (self.summary, *self.warnings)
        )
        return paragraphs + self.posteriors.to_html(max_rows=40)

    @property
    def schedule(self) -> str:
        """The name of the schedule."""
        return self.settings.schedule

    @property
    def tolerance(self) -> float:
        """The largest residual at which the run has converged."""
        return self.settings.tolerance

    @property
    def has_max_marginals(self) -> bool:
        """Whether `mode` is "max", so that the beliefs are max-marginals."""
        return self.settings.mode == "max"

    @property
    def iterations(self) -> int:
        """The number of iterations: messages for the residual schedule, and otherwise sweeps."""
        return self._final.iterations

    @property
    def messages_updated(self) -> int:
        """The number of messages sent."""
        return self._final.update_count

    @property
    def update_count(self) -> int:
        """The work done, in the unit that methods share. Here it equals `messages_updated`."""
        return self.messages_updated

    @property
    def converged(self) -> bool:
        """Whether the messages converged within `max_iters`."""
        return self._outcome.converged

    @property
    def max_residual(self) -> float:
        """The largest residual of the final messages."""
        return self._outcome.max_residual

    @property
    def is_exact(self) -> bool:
        """Whether the beliefs are exact."""
        return self._outcome.is_exact

    @property
    def exactness_reason(self) -> str:
        """Why the beliefs are or are not exact, such as "the graph has loops"."""
        return self._outcome.exactness_reason

    @property
    def summary(self) -> str:
        """One line that reports convergence, length and exactness."""
        return self._outcome.summary

    @property
    def advice(self) -> str | None:
        """The text of the `ConvergenceWarning`, or None if the run converged."""
        return self._outcome.advice

    @property
    def warnings(self) -> list[str]:
        """Reports of truncation, non-convergence, a large graph, or nearly reaching `max_iters`."""
        return self._outcome.warnings

    @property
    def diagnostics(self) -> Diagnostics:
        """A dict of exactness, oscillation, sizes and settings."""
        return self._outcome.diagnostics

    @cached_property
    def active(self) -> ActiveSubgraph:
        """The active subgraph: its variables, factors and boundary, and whether it is truncated."""
        return self.problem.to_dict()

    @cached_property
    def beliefs(self) -> Beliefs:
        """A read-only dict of `{state: probability}` for each query variable, by id or name."""
        return Beliefs(self.problem.model, self.flat_marginals, self.problem.query)

    @property
    def posteriors(self) -> pd.DataFrame:
        """The query variables' beliefs: index (variable, state), column `probability`."""
        return build_posterior_frame(self.problem.model, self.flat_marginals, self.problem.query)

    @property
    def log_partition(self) -> float:
        """The Bethe estimate of ln Z for the active subgraph, with its evidence.

        Raises
        ------
        ModelError
            If `mode` is "max".
        """
        if self.has_max_marginals:
            raise ModelError("Max-product gives no partition function. Run with mode='sum'.")
        return self._log_beliefs.compute_log_partition()

    @cached_property
    def assignment(self) -> dict[str, str]:
        """The joint state of the active variables that max-product decodes, by name.

        Its probability is never zero. On a tree it is a MAP assignment.

        Raises
        ------
        ImpossibleEvidenceError
            If every joint state has probability zero.
        ModelError
            If `mode` is "sum", or the search reaches its limit.
        """
        if not self.has_max_marginals:
            raise ModelError("Only max-product decodes an assignment. Run with mode='max'.")
        model = self.problem.model
        states = decode_assignment(model, self._final.graph, self._log_beliefs).tolist()
        variables = map(VariableIndex, range(model.variable_count))
        return {
            model.get_variable_name(variable): model.get_states(variable)[state]
            for variable, state in zip(variables, states, strict=True)
        }

    def factor_belief(self, factor: int | str) -> pd.DataFrame:
        """Return the joint belief over the variables of a factor.

        Parameters
        ----------
        factor : int or str
            The id of a factor, or the name of a CPD's child.

        Returns
        -------
        DataFrame
            An index level for each variable in the scope, and the column `probability`.

        Raises
        ------
        ModelError
            If the active subgraph has no such factor.
        ModelTooLargeError
            If the result exceeds the memory limit.

        Examples
        --------
        >>> import tonggraph_nb as tg
        >>> run = tg.examples.load("sprinkler").belief_propagation()
        >>> run.factor_belief("Rain")["probability"].round(2).tolist()
        [0.4, 0.1, 0.1, 0.4]
        """
        model = self.problem.model
        if isinstance(factor, str):
            index = get_bayesian_network(model).get_cpd(model.find_index(factor))
        else:
            index = next(iter(np.flatnonzero(model.factor_ids == factor).tolist()), None)
        if index is None:
            raise ModelError(f"The active subgraph has no factor for {factor!r}.")
        scope = model.get_scope(index).tolist()
        require_allocation(
            model.get_table(index).size * (24 + 2 * len(scope)), f"The belief of factor {factor!r}"
        )
        belief = self._log_beliefs.compute_factor_belief(index)
        return pd.DataFrame({"probability": belief}, build_joint_index(model, scope), copy=False)

    def build_trace_record(self) -> tuple[dict[str, JsonValue], Floats]:
        """The payload of a trace record (settings, evidence, outcome), and its residual curve."""
        model, curve = self.problem.model, self.trace.replay.largest_updates.residual
        stride = max(-(-len(curve) // _MAX_CURVE_POINTS), 1)
        payload = {
            **asdict(self.settings),
            "first": list(map(list, self.settings.first)),
            "radius": self.problem.radius,
            "query_variables": list(self.beliefs),
            "evidence": {
                model.get_name(id): to_observation(evidence, model.get_states(model.find_index(id)))
                for id, evidence in self.problem.evidence.items()
                if id in model
            },
            "iterations": self.iterations,
            "messages_updated": self.messages_updated,
            "converged": self.converged,
            "max_residual": self.max_residual,
            "exact": self.is_exact,
            "truncated": self.problem.truncated,
            "curve_stride": stride,
        }
        return payload, np.maximum.reduceat(curve, np.arange(0, len(curve), stride))

    @cached_property
    def _log_beliefs(self) -> LogBeliefs:
        return LogBeliefs(self.problem, self._final)
