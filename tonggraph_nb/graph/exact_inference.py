"""The methods of `Graph` that run the junction tree algorithm or variable elimination."""

from collections.abc import Iterator

import pandas as pd

from tonggraph_nb.graph.base import GraphBase
from tonggraph_nb.inference import exact
from tonggraph_nb.inference.elimination.plan import EliminationPlan
from tonggraph_nb.inference.elimination.run import Elimination
from tonggraph_nb.inference.runtime.progress import show_progress_bar
from tonggraph_nb.model import results
from tonggraph_nb.model.inputs import EliminationOrder, EvidenceLike, VariableKeys
from tonggraph_nb.model.names import require_ordered
from tonggraph_nb.model.problem import build_problem
from tonggraph_nb.model.records import VariableKey


class ExactInferenceMixin(GraphBase):
    def query(
        self,
        variables: VariableKeys | None = None,
        evidence: EvidenceLike | None = None,
        *,
        joint: bool = False,
        max_memory: float | None = None,
    ) -> pd.DataFrame:
        """Compute exact posteriors with the junction tree algorithm.

        Parameters
        ----------
        variables : int, str or iterable of these, optional
            The query variables; by default, all.
        evidence : mapping or Series, optional
            `{variable: state}` or `{variable: {state: likelihood}}`. It overrides the stored
            evidence for this call, and None or NaN marks a variable as unobserved.
        joint : bool, default False
            Return the joint distribution of `variables` instead of their marginals.
        max_memory : float, optional
            The memory limit in bytes; by default, derived from the available memory.

        Returns
        -------
        pandas.DataFrame
            A column `probability`, indexed by (variable, state) or, with `joint`, by one level
            for each variable.

        Raises
        ------
        ModelError
            If a variable or state is unknown.
        ImpossibleEvidenceError
            If the evidence has probability zero.
        ModelTooLargeError
            If the computation exceeds `max_memory`. It never falls back to an approximation.

        Examples
        --------
        >>> import tonggraph_nb as tg
        >>> posterior = tg.examples.load("sprinkler").query("Rain", {"WetGrass": True})
        >>> posterior["probability"].round(4).tolist()
        [0.2921, 0.7079]
        """
        variables = list(variables) if isinstance(variables, Iterator) else variables
        problem = build_problem(self.model, variables, evidence)
        with self._attach_conflict(evidence), show_progress_bar("Exact inference") as progress:
            if joint:
                require_ordered(variables, "The variables of a joint query")
                return exact.compute_joint_posterior(
                    problem, variables, max_memory=max_memory, progress=progress
                )
            return exact.compute_posteriors(problem, max_memory=max_memory, progress=progress)

    def query_cost(
        self, variables: VariableKeys | None = None, evidence: EvidenceLike | None = None
    ) -> exact.Cost:
        """Estimate the cost of `query` without allocating its tables.

        Parameters
        ----------
        variables : int, str or iterable of these, optional
            The query variables; by default, all.
        evidence : mapping or Series, optional
            As for `query`.

        Returns
        -------
        Cost
            The number of table cells and of bytes.

        Raises
        ------
        ModelError
            If a variable or state is unknown.
        """
        return exact.estimate_cost(build_problem(self.model, variables, evidence))

    def posterior(self, variable: VariableKey, *, infer: bool = True) -> dict[str, float]:
        """Return a variable's persisted posterior, else its posterior metadata, else its prior.

        Parameters
        ----------
        variable : int or str
            The variable's id or name.
        infer : bool, default True
            Compute the exact posterior if the stored value does not reflect the current tables
            and evidence. With False, return the stored value even if it is stale.

        Returns
        -------
        dict
            `{state: probability}`.

        Raises
        ------
        ModelError, ImpossibleEvidenceError, ModelTooLargeError
            As for `query`.
        """
        with self.model.lock:
            record = self.model.variables.find_record(variable)
            stored = results.read_posterior(self.model, record, allow_stale=not infer)
        return stored or dict(zip(record.states, self.query(record.id)["probability"], strict=True))

    def log_partition(
        self, evidence: EvidenceLike | None = None, *, max_memory: float | None = None
    ) -> float:
        """Compute the natural logarithm of the partition function Z.

        Parameters
        ----------
        evidence : mapping or Series, optional
            As for `query`.
        max_memory : float, optional
            The memory limit in bytes.

        Returns
        -------
        float
            ln Z, which is ln P(evidence) if every factor is a CPD.

        Raises
        ------
        ModelError, ImpossibleEvidenceError, ModelTooLargeError
            As for `query`.

        Examples
        --------
        >>> import tonggraph_nb as tg
        >>> round(tg.examples.load("sprinkler").log_partition({"Rain": True}), 4)
        -0.6931
        """
        problem = build_problem(self.model, None, evidence)
        with self._attach_conflict(evidence), show_progress_bar("Partition function") as progress:
            log_z = exact.compute_log_partition(problem, max_memory=max_memory, progress=progress)
        return log_z + problem.model.log_uniform_correction

    def most_probable(
        self, evidence: EvidenceLike | None = None, *, max_memory: float | None = None
    ) -> exact.MostProbable:
        """Find the most probable explanation (MPE): the MAP assignment of all variables.

        Parameters
        ----------
        evidence : mapping or Series, optional
            As for `query`.
        max_memory : float, optional
            The memory limit in bytes.

        Returns
        -------
        MostProbable
            The `assignment`, and its `probability` given the evidence.

        Raises
        ------
        ModelError, ImpossibleEvidenceError, ModelTooLargeError
            As for `query`.

        Examples
        --------
        >>> import tonggraph_nb as tg
        >>> tg.examples.load("sprinkler").most_probable({"WetGrass": True}).assignment["Rain"]
        'true'
        """
        problem = build_problem(self.model, None, evidence)
        with self._attach_conflict(evidence), show_progress_bar("Most probable state") as progress:
            return exact.find_most_probable(problem, max_memory=max_memory, progress=progress)

    def junction_tree(self) -> exact.JunctionTree:
        """Build the junction tree of the full model, without evidence or tables.

        Returns
        -------
        JunctionTree
            The cliques and separators, with their sizes.

        Raises
        ------
        ModelTooLargeError
            If no tree within the planning limits is found.
        """
        return exact.build_junction_tree(self.model.get_snapshot())

    def variable_elimination(
        self,
        query: VariableKeys,
        evidence: EvidenceLike | None = None,
        order: EliminationOrder | None = None,
        *,
        partial: bool = False,
        max_memory: float | None = None,
    ) -> Elimination:
        """Run sum-product variable elimination on the full model, recording each step.

        Parameters
        ----------
        query : int, str or iterable of these
            The variables to keep.
        evidence : mapping or Series, optional
            As for `Graph.query`.
        order : str or iterable of int or str, optional
            The variables to eliminate, in order, or a greedy heuristic: "min-fill" (the default),
            "min-degree", "min-weight" or "weighted-min-fill".
        partial : bool, default False
            Allow `order` to omit variables, which then remain uneliminated.
        max_memory : float, optional
            The memory limit in bytes.

        Returns
        -------
        Elimination
            The steps, their factors and the `posterior`.

        Raises
        ------
        ModelError
            If a name is unknown, or `order` omits or repeats a variable or has a query variable.
        ImpossibleEvidenceError, ModelTooLargeError
            As for `Graph.query`.

        Examples
        --------
        >>> import tonggraph_nb as tg
        >>> g = tg.examples.load("sprinkler")
        >>> g.variable_elimination("Rain", {"WetGrass": True}, ["Sprinkler", "Cloudy"])
        <Elimination: 2 steps, induced width 2, 12 cells (enumeration: 8)>
        """
        problem = build_problem(self.model, None, evidence)
        with self._attach_conflict(evidence), show_progress_bar("Variable elimination") as progress:
            return Elimination(
                problem, query, order, partial=partial, max_memory=max_memory, progress=progress
            )

    def elimination_plan(
        self,
        query: VariableKeys,
        evidence: EvidenceLike | None = None,
        order: EliminationOrder | None = None,
        *,
        partial: bool = False,
    ) -> EliminationPlan:
        """Plan `variable_elimination` without computing any table.

        Parameters
        ----------
        query, evidence, order, partial
            As for `variable_elimination`.

        Returns
        -------
        EliminationPlan
            The steps, the induced width and the cost.

        Raises
        ------
        ModelError
            As for `variable_elimination`.
        """
        problem = build_problem(self.model, None, evidence)
        return EliminationPlan(problem, query, order, partial=partial)
