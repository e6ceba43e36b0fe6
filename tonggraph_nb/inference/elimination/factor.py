"""Factors and their algebra: product, marginalisation, reduction by evidence, normalisation.

Arithmetic is in float64 until a product or sum overflows or underflows. The result then stores a
mantissa and a binary exponent for each cell, so that 1e-300 × 1e-300 × 1e300 is 1e-300 and not 0.
"""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from tonggraph_nb.errors import ImpossibleEvidenceError, ModelError, format_list, suggest_choices
from tonggraph_nb.inference.elimination.mantissa import (
    Number,
    renormalize_mantissa,
    to_floats,
    to_number,
)
from tonggraph_nb.inference.runtime import memory
from tonggraph_nb.model.evidence import parse_observation
from tonggraph_nb.model.frames import convert_frame_to_table, extract_states, has_named_axes
from tonggraph_nb.model.inputs import LabeledTable, Observation, StateLike
from tonggraph_nb.model.labels import LabelMatcher
from tonggraph_nb.model.names import require_ordered
from tonggraph_nb.model.records import Floats, Ints, Variable, VariableId
from tonggraph_nb.model.values import (
    MAX_SCOPE,
    validate_positional_values,
    validate_states,
    validate_table_shape,
)

# The CSS classes that stop MathJax from parsing a name with dollar signs as a formula.
NO_MATHJAX_CLASSES = "tex2jax_ignore mathjax_ignore"
# A product of up to this many cells (8 MB) needs no memory check.
_MAX_UNCHECKED_CELLS = 10**6


class Factor[Var: Hashable]:
    """A table of non-negative weights with one axis for each variable.

    Operations return new factors. `a * b` is `a.multiply(b)`.

    Parameters
    ----------
    vars : iterable of hashable
        The scope: distinct variable names, in axis order.
    table : array_like, pandas.Series or pandas.DataFrame
        The weights. A Series or DataFrame is aligned by label, and supplies the labels that
        `states` omits.
    states : mapping, optional
        The state labels of some variables. The default labels are "0", "1" and so on.
    name : str, optional
        The name to display.

    Attributes
    ----------
    vars : list
        The scope, in axis order.
    name : str or None
        The name to display.

    Raises
    ------
    ModelError
        If a variable is repeated, a weight is negative or not finite, or the shape of `table`
        does not match `vars` and `states`.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> ab = tg.Factor(["A", "B"], [[0.8, 0.2], [0.3, 0.7]])
    >>> bc = tg.Factor(["B", "C"], [[0.6, 0.4], [0.1, 0.9]])
    >>> (ab * bc).sum_out("A", "B").normalize().table
    array([0.375, 0.625])
    """

    vars: list[Var]
    name: str | None
    _labels: dict[Var, tuple[str, ...]]
    # A cell is `_mantissa` × 2^`_exponent`. If `_exponent` is None, `_mantissa` is the table.
    _mantissa: Floats
    _exponent: Ints | None

    def __init__(
        self,
        vars: Iterable[Var],
        table: ArrayLike | LabeledTable,
        states: Mapping[Var, Sequence[object]] | None = None,
        name: str | None = None,
    ) -> None:
        if isinstance(vars, set | frozenset) and has_named_axes(list(map(str, vars)), table):
            vars = sorted(vars, key=str)
        self.vars, self.name = validate_variables(vars, "A factor's variables"), name
        if not isinstance(states, Mapping | None):
            raise ModelError(f"states must map each variable to its labels, not {states!r}.")
        axes = {var: self._find_axis(var) for var in states or {}}
        self._labels = {
            var: validate_states(labels, repr(var)) for var, labels in (states or {}).items()
        }
        self.table = (
            self._align_frame(table) if isinstance(table, pd.DataFrame | pd.Series) else table
        )
        for var, axis in axes.items():
            if len(self._labels[var]) != (size := self.shape[axis]):
                raise ModelError(
                    f"{var!r} has {len(self._labels[var])} labels, but its axis has {size} entries."
                )

    @classmethod
    def from_arrays(
        cls,
        vars: list[Var],
        mantissa: ArrayLike,
        labels: Mapping[Var, tuple[str, ...]],
        exponent: ArrayLike | None = None,
        name: str | None = None,
    ) -> Factor[Var]:
        """Wrap arrays without validating or copying them. A cell is `mantissa` × 2^`exponent`.

        :meta private:
        """
        factor = cls.__new__(cls)
        factor.vars, factor.name = vars, name
        factor._mantissa = np.asarray(mantissa)
        factor._exponent = None if exponent is None else np.asarray(exponent)
        factor._labels = {var: labels[var] for var in vars if var in labels}
        return factor

    @property
    def table(self) -> Floats:
        """The cells as floats. One outside their range is 0 or `inf` here, but not in `value`."""
        if self._exponent is None:
            return self._mantissa
        return to_floats(self._mantissa, self._exponent)

    @table.setter
    def table(self, values: ArrayLike | LabeledTable) -> None:
        subject = f"The table over {format_list(self.vars) or 'no variables'}"
        if isinstance(values, pd.DataFrame | pd.Series):
            variables = list(map(self._build_variable, self.vars))
            values = convert_frame_to_table(variables, values, self.title)
        table = validate_positional_values(values, subject)
        if table.ndim != len(self.vars) or not table.size:
            raise ModelError(
                f"{subject} needs one axis for each variable, with an entry for each state, "
                f"but its shape is {table.shape}."
            )
        self._mantissa, self._exponent = table, None

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of states of each variable."""
        return self._mantissa.shape

    @property
    def states(self) -> dict[Var, tuple[str, ...]]:
        """The state labels of each variable."""
        return {var: self._build_variable(var).states for var in self.vars}

    @property
    def title(self) -> str:
        """`name`, or a default such as "φ(A, B)"."""
        return self.name or f"φ({', '.join(map(str, self.vars))})"

    def multiply(self, other: Factor[Var]) -> Factor[Var]:
        """Compute the factor product.

        Parameters
        ----------
        other : Factor
            The second operand.

        Returns
        -------
        Factor
            The product, over this factor's variables and then those that only `other` has.

        Raises
        ------
        ModelError
            If a shared variable has different states in the two factors.
        ModelTooLargeError
            If the product exceeds the default memory limit.

        Examples
        --------
        >>> Factor(["A"], [1, 2]).multiply(Factor(["B"], [3, 4])).table
        array([[3., 4.],
               [6., 8.]])
        """
        sizes = self._compute_product_sizes(other)
        cells = math.prod(sizes.values())
        if cells > max(self._mantissa.size, other._mantissa.size, _MAX_UNCHECKED_CELLS):
            subject = f"A product over {len(sizes)} variables needs"
            memory.require_memory(8 * cells, None, subject, "Sum variables out sooner. ")
        return self.multiply_unchecked(other, list(sizes))

    def __mul__(self, other: Factor[Var]) -> Factor[Var]:
        return self.multiply(other) if isinstance(other, Factor) else NotImplemented

    def multiply_unchecked(self, other: Factor[Var], scope: list[Var]) -> Factor[Var]:
        """Compute the product over `scope`, without checking the states or the memory.

        :meta private:
        """
        labels = other._labels | self._labels
        align_left, align_right = self._broadcast_axes, other._broadcast_axes
        if self._exponent is None and other._exponent is None:
            try:
                with np.errstate(over="raise", under="raise"):
                    table = align_left(scope, self._mantissa) * align_right(scope, other._mantissa)
                return Factor.from_arrays(scope, table, labels)
            except FloatingPointError:
                pass
        left_mantissa, left_exponent = self._split_exponent()
        right_mantissa, right_exponent = other._split_exponent()
        mantissa = align_left(scope, left_mantissa) * align_right(scope, right_mantissa)
        exponent = align_left(scope, left_exponent) + align_right(scope, right_exponent)
        return _build_renormalized(scope, mantissa, labels, exponent)

    def sum_out(self, *vars: Var) -> Factor[Var]:
        """Marginalise variables out of the factor.

        Parameters
        ----------
        *vars : hashable
            The variables to sum over.

        Returns
        -------
        Factor
            The sum, over the remaining variables.

        Raises
        ------
        ModelError
            If one of `vars` is not in the scope.

        Examples
        --------
        >>> Factor(["A", "B"], [[1, 2], [3, 4]]).sum_out("A").table
        array([4., 6.])
        """
        axes = tuple({self._find_axis(var) for var in vars})
        scope = [var for var in self.vars if var not in vars]
        if self._exponent is None:
            try:
                with np.errstate(over="raise"):
                    return Factor.from_arrays(scope, self._mantissa.sum(axis=axes), self._labels)
            except FloatingPointError:
                pass
        mantissa, exponent = self._split_exponent()
        max_exponent = exponent.max(axes, keepdims=True, where=mantissa > 0, initial=exponent.min())
        sums = to_floats(mantissa, exponent - max_exponent).sum(axis=axes)
        return _build_renormalized(scope, sums, self._labels, np.squeeze(max_exponent, axes))

    def reduce(self, evidence: Mapping[Var, Observation | None] | pd.Series) -> Factor[Var]:
        """Condition the factor on evidence.

        Parameters
        ----------
        evidence : mapping or pandas.Series
            By variable: a state, which selects a slice and removes the variable, or soft evidence
            `{state: weight}`, which is multiplied in. Variables outside the scope are ignored.

        Returns
        -------
        Factor
            The reduced factor, which is not normalised.

        Raises
        ------
        ModelError
            If `evidence` is not a mapping, or names a state that its variable does not have.

        Examples
        --------
        >>> Factor(["A", "B"], [[1, 2], [3, 4]], {"B": ["no", "yes"]}).reduce({"B": "yes"}).table
        array([2., 4.])
        """
        if not isinstance(evidence, Mapping | pd.Series):
            raise ModelError(f"evidence must map variables to states, not {evidence!r}.")
        factor = self
        for var in filter(evidence.__contains__, self.vars):
            variable = self._build_variable(var)
            if (observation := parse_observation(variable, evidence.get(var))) is None:
                continue
            if observation.state is None:
                factor *= Factor([var], observation.weights)
            else:
                factor = factor._select_state(var, variable.find_state(observation.state))
        return factor._map_arrays(factor.vars, np.copy)

    def normalize(self) -> Factor[Var]:
        """Divide the factor by its sum.

        Returns
        -------
        Factor
            A factor over the same variables whose cells sum to 1.

        Raises
        ------
        ImpossibleEvidenceError
            If every cell is 0.

        Examples
        --------
        >>> Factor(["A"], [1, 3]).normalize().table
        array([0.25, 0.75])
        """
        total_mantissa, total_exponent = self.sum_out(*self.vars)._split_exponent()
        if not total_mantissa:
            raise ImpossibleEvidenceError(
                f"{self.title} is zero everywhere, so it cannot be normalised: the evidence or the "
                "factors contradict each other. Retract an observation, or replace a zero."
            )
        mantissa, exponent = self._split_exponent()
        return _build_renormalized(
            list(self.vars), mantissa / total_mantissa, self._labels, exponent - total_exponent
        )

    def transpose(self, vars: Iterable[Var]) -> Factor[Var]:
        """Permute the factor's axes.

        Parameters
        ----------
        vars : iterable of hashable
            Every variable of the scope, in the new order.

        Returns
        -------
        Factor
            A view, which shares this factor's table.

        Raises
        ------
        ModelError
            If `vars` is not a permutation of the scope.

        Examples
        --------
        >>> Factor(["A", "B"], [[1, 2, 3], [4, 5, 6]]).transpose(["B", "A"]).shape
        (3, 2)
        """
        scope = validate_variables(vars, "The variables")
        axes = [self._find_axis(var) for var in scope]
        if len(axes) < len(self.vars):
            raise ModelError(
                f"vars must list all of {format_list(self.vars)}, not only {format_list(scope)}."
            )
        return self._map_arrays(scope, lambda array: array.transpose(axes))

    def copy(self) -> Factor[Var]:
        """Copy the factor.

        Returns
        -------
        Factor
            A factor with the same name and a table of its own.
        """
        copy = self._map_arrays(self.vars, np.copy)
        copy.name = self.name
        return copy

    def require_same_states(self, var: Var, other: Factor[Var]) -> Factor[Var]:
        """Raise `ModelError` if `var` has other states in `other`.

        Returns this factor if it has labels for `var`, and otherwise `other`.

        :meta private:
        """
        labels, other_labels = self._labels.get(var), other._labels.get(var)
        is_same_size = self.shape[self._find_axis(var)] == other.shape[other._find_axis(var)]
        if not is_same_size or (labels and other_labels and labels != other_labels):
            raise ModelError(
                f"{var!r} has the states {format_list(self.states[var])} in {self.title}, but "
                f"{format_list(other.states[var])} in {other.title}. They must be the same in both."
            )
        return self if labels else other

    def is_zero(self) -> bool:
        """Return whether every cell is exactly 0."""
        return not self._mantissa.any()

    def get_assignment(self, cell: Mapping[Var, StateLike] | int) -> dict[Var, str]:
        """Return the state label of each variable in `cell`, which is given as for `value`.

        :meta private:
        """
        indices = self._find_cell_indices(cell)
        return {
            var: states[index]
            for (var, states), index in zip(self.states.items(), indices, strict=True)
        }

    def value(self, cell: Mapping[Var, StateLike] | int) -> Number:
        """Look up the weight of one cell.

        Parameters
        ----------
        cell : mapping or int
            A state for each variable of the scope, or a row number of `to_frame`.

        Returns
        -------
        float or decimal.Decimal
            A `Decimal` only if the weight is outside the range of floats.

        Raises
        ------
        ModelError
            If `cell` does not identify a cell.

        Examples
        --------
        >>> Factor(["A", "B"], [[1, 2], [3, 4]]).value({"A": 1, "B": 0})
        3.0
        """
        indices = self._find_cell_indices(cell)
        exponent = 0 if self._exponent is None else int(self._exponent[indices])
        return to_number(float(self._mantissa[indices]), exponent)

    def to_frame(self, column: str = "value") -> pd.DataFrame:
        """Convert the factor to a DataFrame.

        Parameters
        ----------
        column : str, default "value"
            The name of the only column.

        Returns
        -------
        pandas.DataFrame
            One row for each cell, with an index level for each variable. A weight outside the
            range of floats is a `Decimal`.

        Examples
        --------
        >>> Factor(["A"], [1, 3], {"A": ["no", "yes"]}).to_frame()["value"].to_dict()
        {'no': 1.0, 'yes': 3.0}
        """
        cells: Floats | list[Number] = self._mantissa.ravel()
        if self._exponent is not None:
            cells = list(
                map(to_number, self._mantissa.ravel(), self._exponent.ravel().tolist(), strict=True)
            )
        return pd.DataFrame({column: cells}, self._build_index() if self.vars else None)

    def __repr__(self) -> str:
        return f"{self.title}\n{self.to_frame()!r}"

    def _repr_html_(self) -> str:
        return self.to_frame(self.title).to_html(max_rows=32, classes=NO_MATHJAX_CLASSES)

    def _build_index(self) -> pd.Index:
        codes = [
            np.broadcast_to(axis.astype(np.min_scalar_type(-axis.size)), self.shape).ravel()
            for axis in np.indices(self.shape, sparse=True)
        ]
        levels = [list(states) for states in self.states.values()]
        # The pandas stubs do not accept arrays as codes, though pandas does.
        index = pd.MultiIndex(levels, codes, names=self.vars, verify_integrity=False)  # type: ignore[arg-type]
        return index.get_level_values(0) if index.nlevels == 1 else index

    def _align_frame(self, frame: LabeledTable) -> Floats:
        """Return the table in `frame`, and adopt its labels for the variables that have none."""
        names, variables = list(map(str, self.vars)), []
        if not names:
            raise ModelError("A factor with no variables takes one number, not a labelled table.")
        has_all_labels = len(self._labels) == len(names)
        frame_states = [] if has_all_labels else extract_states(names, frame, self.title)
        for axis, var in enumerate(self.vars):
            if (states := self._labels.get(var)) is None:
                states = tuple(map(str, range(len(frame_states[axis]))))
                if None in map(LabelMatcher(states).find_index, frame_states[axis]):
                    states = self._labels[var] = validate_states(frame_states[axis], repr(var))
            variables.append(Variable(VariableId(axis), names[axis], "categorical", states))
        validate_table_shape(variables, self.title)
        return convert_frame_to_table(variables, frame, self.title)

    def _find_axis(self, var: Var) -> int:
        if var not in self.vars:
            choices = suggest_choices(str(var), map(str, self.vars))
            raise ModelError(f"{self.title} has no variable {var!r}. {choices}")
        return self.vars.index(var)

    def _find_cell_indices(self, cell: Mapping[Var, StateLike] | int) -> tuple[int, ...]:
        if isinstance(cell, Mapping):
            if missing_vars := [var for var in self.vars if var not in cell]:
                raise ModelError(
                    f"A cell of {self.title} needs a state for {format_list(missing_vars)}."
                )
            return tuple(self._build_variable(var).find_state(cell[var]) for var in self.vars)
        if isinstance(cell, int | np.integer) and 0 <= cell < self._mantissa.size:
            return tuple(map(int, np.unravel_index(cell, self.shape)))
        raise ModelError(
            f"A cell of {self.title} must be a state for each variable, or a row number "
            f"from 0 to {self._mantissa.size - 1}, not {cell!r}."
        )

    def _build_variable(self, var: Var) -> Variable:
        """Wrap `var` in the record that the model's label matching takes."""
        axis = self._find_axis(var)
        states = self._labels.get(var) or tuple(map(str, range(self.shape[axis])))
        return Variable(VariableId(axis), str(var), "categorical", states)

    def _compute_product_sizes(self, other: Factor[Var]) -> dict[Var, int]:
        """Validate `other` as an operand, and return the product's variables with their sizes."""
        if not isinstance(other, Factor):
            raise ModelError(f"other must be a Factor, not {other!r}.")
        sizes = dict(zip(self.vars, self.shape, strict=True))
        for var, size in zip(other.vars, other.shape, strict=True):
            if var in sizes:
                self.require_same_states(var, other)
            sizes[var] = size
        if len(sizes) > MAX_SCOPE:
            memory.require_memory(8 * math.prod(sizes.values()), None, "The product needs")
            raise ModelError(f"The product has {len(sizes)} variables; the limit is {MAX_SCOPE}.")
        return sizes

    def _broadcast_axes[Scalar: np.generic](
        self, scope: list[Var], array: NDArray[Scalar]
    ) -> NDArray[Scalar]:
        """Return a view of `array`, which has this factor's shape, that broadcasts over `scope`."""
        axes = {var: axis for axis, var in enumerate(self.vars)}
        transposed = array.transpose([axes[var] for var in scope if var in axes])
        return transposed[(*(slice(None) if var in axes else None for var in scope), ...)]

    def _split_exponent(self) -> tuple[Floats, Ints]:
        """Return the cells as (mantissa, exponent)."""
        if self._exponent is not None:
            return self._mantissa, self._exponent
        mantissa, exponent = np.frexp(self._mantissa)
        return np.asarray(mantissa), np.asarray(exponent, np.int64)

    def _select_state(self, var: Var, state_index: int) -> Factor[Var]:
        selection = (slice(None),) * self._find_axis(var) + (state_index,)
        scope = [other_var for other_var in self.vars if other_var != var]
        return self._map_arrays(scope, lambda array: array[selection])

    def _map_arrays(
        self, scope: list[Var], function: Callable[[Floats | Ints], ArrayLike]
    ) -> Factor[Var]:
        """Return a factor over `scope`, with `function` applied to mantissa and exponent."""
        exponent = None if self._exponent is None else function(self._exponent)
        return Factor.from_arrays(list(scope), function(self._mantissa), self._labels, exponent)


def validate_variables[Var: Hashable](vars: Iterable[Var] | Var, subject: str) -> list[Var]:
    """Return `vars`, which is one name or several distinct ones, as a list."""
    require_ordered(vars, subject)
    is_single = isinstance(vars, str) or not isinstance(vars, Iterable)
    names = [cast("Var", vars)] if is_single else list(cast("Iterable[Var]", vars))
    if unhashable := [name for name in names if not isinstance(name, Hashable)]:
        raise ModelError(f"{subject} must be names, not {unhashable[0]!r}.")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ModelError(f"{subject} must differ, but {format_list(repeated)} is repeated.")
    return names


def _build_renormalized[Var: Hashable](
    scope: list[Var], mantissa: Floats, labels: Mapping[Var, tuple[str, ...]], exponent: Ints
) -> Factor[Var]:
    new_mantissa, new_exponent = renormalize_mantissa(mantissa, exponent)
    return Factor.from_arrays(scope, new_mantissa, labels, new_exponent)
