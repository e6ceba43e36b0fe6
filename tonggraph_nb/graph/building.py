"""The methods of `Graph` that add variables, factors, evidence and owner nodes."""

from collections.abc import Iterable, Mapping, Sequence

from numpy.typing import ArrayLike

from tonggraph_nb.graph.base import GraphBase
from tonggraph_nb.model import building, evidence, owners
from tonggraph_nb.model.inputs import Observation, PriorLike, StateLike, TableLike
from tonggraph_nb.model.records import FactorId, Ints, VariableId, VariableKey


class BuildingMixin(GraphBase):
    def add_variable(
        self,
        domain: str | None = None,
        owner_id: int | None = None,
        prior: PriorLike | None = None,
        posterior: PriorLike | None = None,
        states: Sequence[StateLike] | None = None,
        *,
        name: str | None = None,
        label: str | None = None,
    ) -> VariableId:
        """Add a discrete variable.

        Parameters
        ----------
        domain : {"binary", "categorical"}, optional
            By default, inferred from `states`.
        owner_id : int, optional
            The id of the owner node, from `add_node`.
        prior : mapping, Series or array-like, optional
            `{state: weight}`, one weight for each state, or `{"p": P(true)}`. It is normalised.
        posterior : mapping, Series or array-like, optional
            Metadata in the same form as `prior`. Inference does not use it.
        states : sequence, optional
            The state labels; by default "false" and "true".
        name : str, optional
            A unique name; by default "x7" for id 7.
        label : str, optional
            Text to draw instead of the name.

        Returns
        -------
        int
            The variable's id.

        Raises
        ------
        ModelError
            If `name` is in use, or another argument is invalid.

        Examples
        --------
        >>> import tonggraph_nb as tg
        >>> g = tg.Graph()
        >>> g.add_variable(name="Soil", states=["sand", "clay"], prior=[3, 1])
        0
        >>> g.get_variable("Soil").prior
        (0.75, 0.25)
        """
        return building.add_variable(
            self.model, domain, owner_id, prior, posterior, states, name=name, label=label
        )

    def add_variables(
        self,
        count: int,
        states: Sequence[StateLike] | None = None,
        priors: TableLike | None = None,
    ) -> Ints:
        """Add variables that have the same states, in bulk.

        Parameters
        ----------
        count : int
            The number of variables.
        states : sequence, optional
            The state labels; by default "false" and "true".
        priors : array-like, mapping, Series or DataFrame, optional
            One prior for all variables, or shape (count, states). Each row is normalised.

        Returns
        -------
        numpy.ndarray
            The variables' ids.

        Raises
        ------
        ModelError
            If `count` or `states` is invalid, or `priors` has another shape or an all-zero row.
        """
        return building.add_variables(self.model, count, states, priors)

    def add_cpd(
        self,
        child: VariableKey,
        parents: Sequence[VariableKey],
        values: TableLike,
        *,
        keep_prior: bool = False,
    ) -> FactorId:
        """Add the conditional probability distribution (CPD) of `child` given `parents`.

        Parameters
        ----------
        child : int or str
            A variable that has no CPD yet.
        parents : sequence of int or str
            The conditioning variables; may be empty.
        values : array-like, Series or DataFrame
            One distribution for each parent assignment, with the last parent varying fastest,
            flat or as rows. A Series or DataFrame is matched by label.
        keep_prior : bool, default False
            Accept a child with a non-uniform prior, which then multiplies the CPD.

        Returns
        -------
        int
            The factor's id.

        Raises
        ------
        ModelError
            If `child` has a CPD or a non-uniform prior, `parents` would form a directed cycle,
            `values` has the wrong shape, or a row sum differs from 1 by more than 0.02.

        Examples
        --------
        >>> import tonggraph_nb as tg
        >>> g = tg.Graph()
        >>> rain, wet = g.add_variable(name="Rain"), g.add_variable(name="Wet")
        >>> cpd = g.add_cpd("Wet", ["Rain"], [[0.9, 0.1], [0.2, 0.8]])
        >>> g.get_parents("Wet")
        ['Rain']
        """
        return building.add_cpd(self.model, child, parents, values, keep_prior=keep_prior)

    def add_factor_table(self, variables: Sequence[VariableKey], values: TableLike) -> FactorId:
        """Add a factor with a table of non-negative weights.

        Parameters
        ----------
        variables : sequence of int or str
            The factor's scope.
        values : array-like, Series or DataFrame
            Flat with the last variable varying fastest, as rows, or with one axis for each
            variable. A Series or DataFrame is matched by label.

        Returns
        -------
        int
            The factor's id.

        Raises
        ------
        ModelError
            If a variable is unknown or repeated, or `values` has the wrong shape, a negative or
            non-finite entry, or only zeros.

        Examples
        --------
        >>> import tonggraph_nb as tg
        >>> g = tg.Graph()
        >>> factor = g.add_factor_table([g.add_variable(), g.add_variable()], [3, 1, 1, 3])
        >>> g.get_factor(factor).table.tolist()
        [[3.0, 1.0], [1.0, 3.0]]
        """
        return building.add_factor_table(self.model, variables, values)

    def add_factor_tables(
        self, scopes: ArrayLike | Sequence[Sequence[VariableKey]], values: TableLike
    ) -> Ints:
        """Add factors that have the same shape, in bulk.

        Parameters
        ----------
        scopes : array-like of int or str
            The variables, with shape (factors, arity).
        values : array-like, Series, DataFrame or list of these
            One table for all factors, or one for each, in a form that `add_factor_table` takes.

        Returns
        -------
        numpy.ndarray
            The factors' ids.

        Raises
        ------
        ModelError
            If the scopes differ in their state counts, or a scope or table is invalid.
        """
        return building.add_factor_tables(self.model, scopes, values)

    def add_evidence(self, variable: VariableKey, observation: Observation) -> int:
        """Store evidence on a variable, replacing its earlier evidence.

        Parameters
        ----------
        variable : int or str
            The observed variable.
        observation : state, mapping or Series
            A state or `{"state": s}` for hard evidence; `{state: likelihood}` for soft evidence.

        Returns
        -------
        int
            The evidence record's id.

        Raises
        ------
        ModelError
            If the variable or state is unknown, or the likelihoods are invalid.

        Examples
        --------
        >>> import tonggraph_nb as tg
        >>> g = tg.examples.load("sprinkler")
        >>> evidence_id = g.add_evidence("WetGrass", True)
        >>> g.get_evidence()
        {'WetGrass': 'true'}
        """
        return evidence.add_evidence(self.model, variable, observation)

    def add_node(
        self,
        external_id: str | None = None,
        labels: Iterable[str] | None = None,
        properties: Mapping[str, object] | None = None,
    ) -> int:
        """Add a node to the owner graph, along which `radius` is measured.

        Parameters
        ----------
        external_id : str, optional
            A unique key by which `get_node` finds the node.
        labels : iterable of str, optional
            Metadata, which inference does not use.
        properties : mapping, optional
            JSON-serialisable metadata, which inference does not use.

        Returns
        -------
        int
            The node's id, for `owner_id` of `add_variable`.

        Raises
        ------
        ModelError
            If `external_id` is in use, or `properties` cannot be serialised.
        """
        return owners.add_node(self.model, external_id, labels, properties)

    def add_edge(
        self,
        source: int,
        target: int,
        edge_type: str,
        properties: Mapping[str, object] | None = None,
    ) -> int:
        """Add an edge to the owner graph. It counts towards `radius` in both directions.

        Parameters
        ----------
        source, target : int
            The ids of two owner nodes.
        edge_type : str
            A non-blank label.
        properties : mapping, optional
            JSON-serialisable metadata, which inference does not use.

        Returns
        -------
        int
            The edge's id.

        Raises
        ------
        ModelError
            If a node is unknown, `edge_type` is blank, or `properties` cannot be serialised.
        """
        return owners.add_edge(self.model, source, target, edge_type, properties)
