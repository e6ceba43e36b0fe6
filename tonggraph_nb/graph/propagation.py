"""The methods of `Graph` that run belief propagation and persist its results."""

from collections.abc import Iterable, Mapping

from tonggraph_nb.errors import ConvergenceWarning, emit_warning
from tonggraph_nb.graph.base import GraphBase
from tonggraph_nb.inference.propagation import Run, Settings, run_belief_propagation
from tonggraph_nb.inference.propagation.settings import DEFAULT_TOLERANCE
from tonggraph_nb.inference.race import Race, parse_settings_list, run_race
from tonggraph_nb.model import results
from tonggraph_nb.model.inputs import EvidenceLike, VariableKeys
from tonggraph_nb.model.problem import ActiveSubgraph, build_problem


class PropagationMixin(GraphBase):
    def belief_propagation(
        self,
        query_variables: VariableKeys | None = None,
        evidence: EvidenceLike | None = None,
        radius: int | None = None,
        max_iters: int | None = None,
        tolerance: float = DEFAULT_TOLERANCE,
        damping: float = 0.0,
        persist: bool = False,
        *,
        schedule: str = "residual_async",
        mode: str = "sum",
        first: Iterable[tuple[str, str]] = (),
    ) -> Run:
        """Run belief propagation, which is exact on trees and approximate on loopy graphs.

        Parameters
        ----------
        query_variables : int, str or iterable of these, optional
            The variables to report; by default, all.
        evidence : mapping or Series, optional
            `{variable: state}` or `{variable: {state: likelihood}}`. It overrides the stored
            evidence for this call, and None or NaN marks a variable as unobserved.
        radius : int, optional
            Restrict the run to the subgraph that `compile_active_subgraph` selects.
        max_iters : int, optional
            The maximum number of messages or, for the other schedules, of sweeps. The default
            grows with the model.
        tolerance : float, default 1e-6
            The convergence threshold for L1 residuals and belief changes.
        damping : float, default 0
            The weight of a message's old value in its update, in [0, 1).
        persist : bool, default False
            Store the posteriors and a trace record with the graph, as `Graph.persist` does.
        schedule : {"residual_async", "parallel", "sequential"}, default "residual_async"
            The order of message updates: largest residual first, flooding, or inward and
            outward passes.
        mode : {"sum", "max"}, default "sum"
            Sum-product for marginals, or max-product for max-marginals and an assignment.
        first : iterable of (str, str), optional
            Messages to send before the schedule starts, as (source, target). They do not count
            towards `max_iters`.

        Returns
        -------
        Run
            The beliefs, the convergence status and a replayable `trace`.

        Raises
        ------
        ModelError
            If a variable, state or setting is invalid.
        ImpossibleEvidenceError
            If propagation shows that the evidence has probability zero.
        ModelTooLargeError
            If the messages exceed the memory limit.

        Warns
        -----
        ConvergenceWarning
            If the run does not converge.

        Examples
        --------
        >>> import tonggraph_nb as tg
        >>> g = tg.examples.load("burglary")
        >>> run = g.belief_propagation(evidence={"JohnCalls": True, "MaryCalls": True})
        >>> run.converged, round(run["beliefs"]["Burglary"]["true"], 3)
        (True, 0.284)
        """
        settings = Settings(max_iters, tolerance, damping, schedule, mode, tuple(first))
        with self._attach_conflict(evidence):
            run = run_belief_propagation(
                build_problem(self.model, query_variables, evidence, radius), settings
            )
        if persist:
            self.persist(run)
        if run.advice:
            emit_warning(run.advice, ConvergenceWarning)
        return run

    def race(
        self,
        settings: Iterable[Mapping[str, object]] | None = None,
        evidence: EvidenceLike | None = None,
    ) -> Race:
        """Compare runs of belief propagation under several settings.

        Parameters
        ----------
        settings : iterable of mapping, optional
            For each run, arguments of `belief_propagation`, such as
            `{"schedule": "parallel", "damping": 0.5}`. By default, one run for each schedule.
        evidence : mapping or Series, optional
            As for `belief_propagation`.

        Returns
        -------
        Race
            The runs, and their comparison in the DataFrame `outcome`.

        Raises
        ------
        ModelError, ImpossibleEvidenceError, ModelTooLargeError
            As for `belief_propagation`.

        Examples
        --------
        >>> import tonggraph_nb as tg
        >>> race = tg.examples.load("sprinkler").race([{}, {"damping": 0.5}])
        >>> len(race.outcome)
        2
        """
        with self._attach_conflict(evidence):
            return run_race(
                build_problem(self.model, None, evidence), parse_settings_list(settings)
            )

    def compile_active_subgraph(
        self,
        query_variables: VariableKeys,
        evidence: EvidenceLike | None = None,
        radius: int | None = None,
        max_nodes: int | None = None,
        max_factors: int | None = None,
    ) -> ActiveSubgraph:
        """Select the subgraph for a query: by default, its connected components.

        Parameters
        ----------
        query_variables : int, str or iterable of these
            The query variables.
        evidence : mapping or Series, optional
            As for `belief_propagation`.
        radius : int, optional
            The maximum distance from the query and the evidence, along the owner graph.
        max_nodes : int, optional
            The maximum number of owner nodes. Those of the query are always included.
        max_factors : int, optional
            The maximum number of factors.

        Returns
        -------
        dict
            The id lists `variables`, `factors`, `graph_nodes` and `boundary_variables`, and the
            flag `truncated`. A boundary variable is in the scope of an excluded factor.

        Raises
        ------
        ModelError
            If a variable or state is unknown, or a limit is not a non-negative integer.
        """
        return build_problem(
            self.model, query_variables, evidence, radius, max_nodes, max_factors
        ).to_dict()

    def persist(self, run: Run) -> int:
        """Store a run's trace record and, for sum-product, its posteriors.

        Max-marginals are not posteriors, so they are not stored.

        Parameters
        ----------
        run : Run
            A result of `belief_propagation`. One that predates an edit is stored as stale.

        Returns
        -------
        int
            The id for `get_trace`, which is also assigned to `run.trace_id`.

        Raises
        ------
        ModelError
            If `run` is from another graph whose model or stored evidence differs.
        """
        beliefs = {} if run.has_max_marginals else run["beliefs"]
        run.trace_id = results.persist_run(
            self.model, run.problem, beliefs, *run.build_trace_record()
        )
        return run.trace_id
