"""The methods of `Graph` that read the model without running inference."""

import pandas as pd

from tonggraph_nb.graph.base import GraphBase
from tonggraph_nb.model import editing, owners, results
from tonggraph_nb.model.evidence import to_observation
from tonggraph_nb.model.frames import build_long_frame, build_wide_frame
from tonggraph_nb.model.inputs import FactorKey
from tonggraph_nb.model.records import FactorTable, Node, TraceRecord, Variable, VariableKey


class InspectionMixin(GraphBase):
    def variable_count(self) -> int:
        """Count the variables.

        Returns
        -------
        int
        """
        return len(self.model.variables)

    def factor_count(self) -> int:
        """Count the factors, including CPDs.

        Returns
        -------
        int
        """
        return len(self.model.factors)

    def trace_count(self) -> int:
        """Count the persisted runs.

        Returns
        -------
        int
        """
        return len(self.model.traces)

    def variables(self) -> list[Variable]:
        """List the variables.

        Returns
        -------
        list of Variable
            Immutable records, in id order.
        """
        return [self.model.variables[variable_id] for variable_id in self.model.variables]

    def factors(self) -> list[FactorTable]:
        """List the factors, including CPDs.

        Returns
        -------
        list of FactorTable
            Immutable records, in id order.
        """
        return [self.model.factors[factor_id] for factor_id in self.model.factors]

    def get_variable(self, variable: VariableKey) -> Variable:
        """Look up a variable.

        Parameters
        ----------
        variable : int or str
            The variable's id or name.

        Returns
        -------
        Variable
            An immutable record, which later edits do not change.

        Raises
        ------
        ModelError
            If `variable` is unknown.
        """
        return self.model.variables.find_record(variable)

    def get_factor(self, factor: FactorKey) -> FactorTable:
        """Look up a factor or CPD.

        Parameters
        ----------
        factor : int or str
            A factor's id, or the name of a CPD's child.

        Returns
        -------
        FactorTable
            An immutable record, which later edits do not change.

        Raises
        ------
        ModelError
            If `factor` is unknown, or names a variable with no CPD.
        """
        return editing.find_factor(self.model, factor)

    def get_table(self, factor: FactorKey, *, long: bool = False) -> pd.DataFrame:
        """Return the values of a factor or CPD as a labelled DataFrame.

        Parameters
        ----------
        factor : int or str
            A factor's id, or the name of a CPD's child.
        long : bool, default False
            Return one row for each table entry. By default there is one column for each state
            of the CPD's child, or of the factor's last variable.

        Returns
        -------
        pandas.DataFrame
            In a form that `set_table` accepts.

        Raises
        ------
        ModelError
            If `factor` is unknown, or names a variable with no CPD.

        Examples
        --------
        >>> import tonggraph_nb as tg
        >>> tg.examples.load("sprinkler").get_table("Rain", long=True)
          Cloudy   Rain  probability
        0  false  false          0.8
        1  false   true          0.2
        2   true  false          0.2
        3   true   true          0.8
        """
        record = self.get_factor(factor)
        variables = [self.model.variables[variable_id] for variable_id in record.row_order]
        if long:
            return build_long_frame(variables, record)
        return build_wide_frame(variables, record.rows)

    def get_parents(self, child: VariableKey) -> list[str]:
        """Return the parents of a variable.

        Parameters
        ----------
        child : int or str
            The variable's id or name.

        Returns
        -------
        list of str
            The names, in the CPD's order. Empty if `child` has no CPD.

        Raises
        ------
        ModelError
            If `child` is unknown.
        """
        variables = self.model.variables
        parent_ids = self.model.factors.get_parents(variables.find_id(child))
        return [variables.get_name(parent_id) for parent_id in parent_ids]

    def get_evidence(self) -> dict[str, str | dict[str, float]]:
        """Return the stored evidence.

        Returns
        -------
        dict
            A state or `{state: likelihood}` by variable name, as `evidence=` accepts.
        """
        variables = self.model.variables
        return {
            variables.get_name(variable_id): to_observation(
                evidence, variables.get_states(variable_id)
            )
            for variable_id, evidence in sorted(self.model.evidence.items())
        }

    def get_position(self, variable: VariableKey) -> tuple[float, float] | None:
        """Return a variable's pinned position.

        Parameters
        ----------
        variable : int or str
            The variable's id or name.

        Returns
        -------
        tuple of float or None
            (x, y) in points, or None if the variable is not pinned.

        Raises
        ------
        ModelError
            If `variable` is unknown.
        """
        return self.model.positions.get(("variable", self.model.variables.find_id(variable)))

    def get_node(self, node: int | str) -> Node:
        """Look up a node of the owner graph.

        Parameters
        ----------
        node : int or str
            The node's id or external id.

        Returns
        -------
        Node

        Raises
        ------
        ModelError
            If `node` is unknown.
        """
        return self.model.nodes[owners.find_node(self.model, node)]

    def get_trace(self, trace_id: int) -> TraceRecord:
        """Look up a persisted run.

        Parameters
        ----------
        trace_id : int
            The result of `persist`, or a run's `trace_id`.

        Returns
        -------
        TraceRecord
            The run's settings, evidence, outcome and residual curve.

        Raises
        ------
        ModelError
            If `trace_id` is unknown.
        """
        return results.find_trace(self.model, trace_id)
