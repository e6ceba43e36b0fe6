"""The methods of `Graph` that change or remove variables, factors and evidence."""

from collections.abc import Sequence

from tonggraph_nb.graph.base import GraphBase
from tonggraph_nb.inference.marginalization import marginalize_table
from tonggraph_nb.model import editing, evidence
from tonggraph_nb.model import states as state_edits
from tonggraph_nb.model.inputs import FactorKey, PriorLike, StateLike, TableLike
from tonggraph_nb.model.records import FactorId, VariableKey


class EditingMixin(GraphBase):
    def rename_variable(self, variable: VariableKey, name: str) -> None:
        """Rename a variable, and clear its display label.

        Parameters
        ----------
        variable : int or str
            The variable's id or current name.
        name : str
            The new name.

        Raises
        ------
        ModelError
            If `variable` is unknown, or `name` is blank or in use.
        """
        editing.rename_variable(self.model, variable, name)

    def rename_state(self, variable: VariableKey, state: StateLike, name: StateLike) -> None:
        """Rename one state of a variable. Tables and evidence keep their values.

        Parameters
        ----------
        variable : int or str
            The variable's id or name.
        state : str
            The current label.
        name : str
            The new label.

        Raises
        ------
        ModelError
            If `variable` or `state` is unknown, or `name` is blank or another state's label.
        """
        state_edits.rename_state(self.model, variable, state, name)

    def set_states(self, variable: VariableKey, states: Sequence[StateLike]) -> None:
        """Add, reorder or remove states. Table entries and evidence follow their labels.

        Parameters
        ----------
        variable : int or str
            The variable's id or name.
        states : sequence
            The new labels. If all are new and their count is unchanged, the states are renamed
            by position.

        Raises
        ------
        ModelError
            If a label is repeated, a table would be all zeros, or all labels are new, their
            count differs and the variable's tables are not uniform.
        """
        state_edits.set_states(self.model, variable, states)

    def set_parents(self, child: VariableKey, parents: Sequence[VariableKey]) -> FactorId:
        """Change the parents of a CPD, preserving the child's marginal without evidence.

        Rows are repeated for a new parent, and a removed parent is marginalised out. A child
        with no CPD gets one from its prior.

        Parameters
        ----------
        child : int or str
            The child's id or name.
        parents : sequence of int or str
            The new parents.

        Returns
        -------
        int
            The CPD's factor id.

        Raises
        ------
        ModelError
            If a parent is unknown or repeated, or would form a directed cycle.
        ModelTooLargeError
            If marginalising a removed parent exceeds the memory limit.
        """
        return editing.set_parents(self.model, child, parents, marginalize_table)

    def set_prior(self, variable: VariableKey, prior: PriorLike | None) -> None:
        """Replace a variable's prior, or its CPD if that has no parents.

        Parameters
        ----------
        variable : int or str
            The variable's id or name.
        prior : mapping, Series, array-like or None
            As for `add_variable`. None removes the prior and keeps any CPD.

        Raises
        ------
        ModelError
            If `prior` is invalid, or the variable has a CPD with parents.
        """
        editing.set_prior(self.model, variable, prior)

    def set_cpd(
        self, child: VariableKey, parents: Sequence[VariableKey], values: TableLike
    ) -> FactorId:
        """Create or replace a variable's CPD, and remove its prior.

        Parameters
        ----------
        child : int or str
            The child's id or name.
        parents : sequence of int or str
            The conditioning variables; may be empty.
        values : array-like, Series or DataFrame
            As for `add_cpd`.

        Returns
        -------
        int
            The CPD's factor id, which a replaced CPD keeps.

        Raises
        ------
        ModelError
            If `parents` would form a directed cycle, or `values` is invalid.

        Examples
        --------
        >>> import tonggraph_nb as tg
        >>> g = tg.examples.load("sprinkler")
        >>> cpd = g.set_cpd("Rain", [], [0.7, 0.3])
        >>> g.get_parents("Rain")
        []
        """
        return editing.set_cpd(self.model, child, parents, values)

    def set_table(self, factor: FactorKey, values: TableLike) -> None:
        """Replace the values of a factor or CPD.

        Parameters
        ----------
        factor : int or str
            A factor's id, or the name of a CPD's child.
        values : array-like, Series or DataFrame
            As for `add_cpd` or `add_factor_table`, such as the result of `get_table`.

        Raises
        ------
        ModelError
            If `factor` is unknown, or `values` is invalid.

        Examples
        --------
        >>> import tonggraph_nb as tg
        >>> g = tg.examples.load("sprinkler")
        >>> g.set_table("Rain", [[0.9, 0.1], [0.3, 0.7]])
        >>> g.get_factor("Rain").values
        [0.9, 0.1, 0.3, 0.7]
        """
        editing.set_table(self.model, factor, values)

    def set_position(self, variable: VariableKey, position: tuple[float, float] | None) -> None:
        """Pin a variable's position in drawings.

        Parameters
        ----------
        variable : int or str
            The variable's id or name.
        position : tuple of float or None
            (x, y) in points, with y downwards. None restores the automatic layout.

        Raises
        ------
        ModelError
            If `variable` is unknown, or `position` is not two finite numbers.
        """
        variable_id = self.model.variables.find_id(variable)
        editing.set_positions(self.model, {("variable", variable_id): position})

    def remove_variable(self, variable: VariableKey) -> None:
        """Remove a variable with its CPD and evidence, and marginalise it out of other tables.

        Parameters
        ----------
        variable : int or str
            The variable's id or name.

        Raises
        ------
        ModelError
            If `variable` is unknown.
        ModelTooLargeError
            If the marginalisation exceeds the memory limit.
        """
        editing.remove_variable(self.model, variable, marginalize_table)

    def remove_factor(self, factor: FactorKey) -> None:
        """Remove a factor or CPD.

        Parameters
        ----------
        factor : int or str
            A factor's id, or the name of a CPD's child.

        Raises
        ------
        ModelError
            If `factor` is unknown.
        """
        editing.remove_factor(self.model, factor)

    def remove_evidence(self, variable: VariableKey | None = None) -> None:
        """Retract stored evidence.

        Parameters
        ----------
        variable : int or str, optional
            The variable whose evidence to retract; by default, all variables.

        Raises
        ------
        ModelError
            If `variable` is unknown.
        """
        evidence.remove_evidence(self.model, variable)
