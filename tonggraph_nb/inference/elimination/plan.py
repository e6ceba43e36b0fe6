"""The plan of a variable elimination on a model: each step's scopes and cost, without tables."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
import pandas as pd

from tonggraph_nb.errors import ModelError
from tonggraph_nb.inference.elimination.bucket_tree import build_bucket_tree, to_order_list
from tonggraph_nb.inference.elimination.factor import NO_MATHJAX_CLASSES, Factor
from tonggraph_nb.inference.exact.planning import LARGE_VARIABLE_COUNT
from tonggraph_nb.inference.exact.queries import find_query_indices
from tonggraph_nb.inference.runtime import memory
from tonggraph_nb.inference.runtime.memory import format_count
from tonggraph_nb.inference.runtime.progress import Progress
from tonggraph_nb.model.inputs import EliminationOrder, VariableKeys
from tonggraph_nb.model.network import get_bayesian_network
from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.records import Floats, Ints
from tonggraph_nb.model.snapshot import format_factor_title

# The Python objects that record the steps, for each variable, factor and edge of the model.
_BYTES_PER_ELEMENT = 500


@dataclass(frozen=True)
class Step:
    """The elimination of one variable. Step 3 creates the product ψ3 and the new factor τ3.

    Attributes
    ----------
    number : int
        The step's position in the order, from 1.
    variable : str
        The name of the eliminated variable.
    gathered : tuple of str
        The bucket: the names of the factors whose scopes contain `variable`.
    scope : tuple of str
        The variables of their product, with `variable` last.
    cells : int
        The cell count of the product.
    product : str
        The name of the product ψ.
    new_factor : str
        The name of τ, which is ψ with `variable` summed out.
    fill_edges : tuple of (str, str)
        The edges that the step adds to the interaction graph.
    cost : int
        The total cell count of this product and all earlier ones.
    """

    number: int
    variable: str
    gathered: tuple[str, ...]
    scope: tuple[str, ...]
    cells: int
    product: str
    new_factor: str
    fill_edges: tuple[tuple[str, str], ...]
    cost: int


class EliminationPlan:
    """The steps of an elimination order, as returned by `Graph.elimination_plan`.

    The factors are first reduced by the hard evidence, so an observed variable has no step.
    Iterating over a plan yields each `Step`.

    Parameters
    ----------
    problem : InferenceProblem
        The model and the evidence.
    query : int, str or iterable of them
        The variables that are not eliminated, by id or name.
    order : list or str, optional
        The elimination order, or the name of a heuristic. The default is "min-fill".
    partial : bool, default False
        Whether `order` may omit variables.
    max_memory : float, optional
        The memory limit in bytes. The default depends on the available memory.
    progress : callable, optional
        Receives each `ProgressReport`, and may raise to cancel.

    Attributes
    ----------
    problem : InferenceProblem
        The model and the evidence.
    query : list of str
        The names of the query variables.
    observed : dict of str to str
        The state of each variable that hard evidence removes from the interaction graph.
    variables : list of str
        The nodes of the interaction graph.
    order : list of str
        The eliminated variables, by step.
    remaining : list of str
        The variables outside the query that a partial order does not eliminate.

    Raises
    ------
    ModelError
        If `query` is empty, or `order` is invalid.
    ModelTooLargeError
        If the record of the steps exceeds the memory limit.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> tg.examples.load("sprinkler").elimination_plan("Rain", {"WetGrass": True})
    <EliminationPlan: 2 steps, induced width 2, 12 cells (enumeration: 8)>
    """

    # A plan allocates no table, so it accepts an order of any cost.
    _max_cells = math.inf

    def __init__(
        self,
        problem: InferenceProblem,
        query: VariableKeys,
        order: EliminationOrder | None = None,
        *,
        partial: bool = False,
        max_memory: float | None = None,
        progress: Progress | None = None,
    ) -> None:
        model = problem.model
        element_count = model.variable_count + model.factor_count + len(model.edge_variable)
        if element_count > LARGE_VARIABLE_COUNT:
            subject = f"Recording the elimination of {model.variable_count:,} variables needs"
            memory.require_memory(_BYTES_PER_ELEMENT * element_count, max_memory, subject)
        self.problem = problem
        self.query = list(map(model.get_variable_name, find_query_indices(model, query)))
        if not self.query:
            raise ModelError("Variable elimination needs a query of at least one variable.")
        self._states = {
            model.get_name(variable_id): model.get_states(index)
            for index, variable_id in zip(model.variable_indices, model, strict=True)
        }
        self._evidence = {
            model.get_name(variable_id): observation
            for variable_id, observation in problem.evidence.items()
            if variable_id in model
        }
        self.observed = {
            name: observation.state
            for name, observation in self._evidence.items()
            if observation.state is not None and name not in self.query
        }
        self.variables = [name for name in self._states if name not in self.observed]
        named_order = self._resolve_order(order)
        self._initial_factors = list(self._generate_initial_factors())
        self._tree = build_bucket_tree(
            {name: len(self._states[name]) for name in self.variables},
            [factor.vars for factor in self._initial_factors],
            self.query,
            named_order,
            partial=partial,
            max_cells=self._max_cells,
            progress=progress,
        )
        self._cumulative_costs = list(accumulate(self._tree.product_cells))
        self.order: list[str] = list(self._tree.order)
        covered = {*self.order, *self.query}
        self.remaining = [name for name in self.variables if name not in covered]

    @property
    def induced_width(self) -> int:
        """The largest number of variables in a product, the final one included, minus 1."""
        return self._tree.induced_width

    @property
    def cost(self) -> int:
        """The total cell count of the steps' products."""
        return self._cumulative_costs[-1] if self._cumulative_costs else 0

    @cached_property
    def naive_cost(self) -> int:
        """The cell count of the joint table over `variables`, which is the cost of enumeration."""
        size_counts = Counter(self._tree.cardinalities.values())
        return math.prod(size**count for size, count in size_counts.items())

    @property
    def edges(self) -> list[tuple[str, str]]:
        """The edges of the initial interaction graph: the pairs of variables in a common scope."""
        return self._list_edges(0, self._tree.ordering.fill_start[0])

    def factor_names(self, after: int = 0) -> list[str]:
        """List the pool of factors after some steps.

        Parameters
        ----------
        after : int, default 0
            The number of completed steps.

        Returns
        -------
        list of str
            The factors' names, in order of creation.

        Raises
        ------
        ModelError
            If `after` is not between 0 and the number of steps.
        """
        factor_count = len(self._initial_factors) + self._to_step_index(after, minimum=0) + 1
        later_buckets = self._tree.buckets[after:]
        pool = (index for bucket in later_buckets for index in bucket if index < factor_count)
        return [self._get_factor_name(index) for index in sorted(pool)]

    def step(self, number: int) -> Step:
        """Describe one step.

        Parameters
        ----------
        number : int
            The step's position in the order, from 1.

        Returns
        -------
        Step
            Its variable, bucket, scope, fill edges and cost.

        Raises
        ------
        ModelError
            If there is no such step.

        Examples
        --------
        >>> import tonggraph_nb as tg
        >>> graph = tg.examples.load("sprinkler")
        >>> graph.elimination_plan("Rain", order=["WetGrass"], partial=True).step(1).gathered
        ('P(WetGrass | Sprinkler, Rain)',)
        """
        index, tree = self._to_step_index(number), self._tree
        scope = (*tree.separators[index], self.order[index])
        return Step(
            number=index + 1,
            variable=self.order[index],
            gathered=tuple(map(self._get_factor_name, tree.buckets[index])),
            scope=scope,
            cells=tree.product_cells[index],
            product=f"ψ{index + 1}({', '.join(scope)})",
            new_factor=self._get_factor_name(tree.initial_factor_count + index),
            fill_edges=tuple(self._list_edges(*tree.ordering.fill_start[index : index + 2])),
            cost=self._cumulative_costs[index],
        )

    def __iter__(self) -> Iterator[Step]:
        return map(self.step, range(1, len(self.order) + 1))

    @cached_property
    def steps(self) -> pd.DataFrame:
        """A row for each step, indexed from 1, with the main fields of `Step` and `naive_cost`."""
        steps = list(self)
        columns = {
            "variable": self.order,
            "gathered": [step.gathered for step in steps],
            "scope": [step.scope for step in steps],
            "cells": _to_count_array(self._tree.product_cells),
            "new_factor": [step.new_factor for step in steps],
            "fill_edges": [step.fill_edges for step in steps],
            "cost": _to_count_array(self._cumulative_costs),
            "naive_cost": _to_count_array([self.naive_cost]).repeat(len(steps)),
        }
        return pd.DataFrame(columns, index=pd.RangeIndex(1, len(steps) + 1, name="step"))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self._format_summary()}>"

    def _repr_html_(self) -> str:
        table = self.steps.to_html(max_rows=30, classes=NO_MATHJAX_CLASSES)
        return f"<p>{self._format_summary()}</p>{table}"

    def _format_summary(self) -> str:
        remaining = f", {len(self.remaining):,} to go" if self.remaining else ""
        return (
            f"{len(self.order):,} steps{remaining}, induced width {self.induced_width}, "
            f"{format_count(self.cost)} cells (enumeration: {format_count(self.naive_cost)})"
        )

    def _resolve_order(self, order: EliminationOrder | None) -> str | list[str] | None:
        """Convert an explicit `order` to variable names, without the observed ones."""
        if order is None or isinstance(order, str):
            return order
        model = self.problem.model
        names = (model.get_name(model.find_id(key)) for key in to_order_list(order))
        return [name for name in names if name not in self.observed]

    def _to_step_index(self, number: object, minimum: int = 1) -> int:
        """Validate a step number, which counts from 1, and return it counted from 0."""
        if not isinstance(number, int | np.integer) or not minimum <= number <= len(self.order):
            raise ModelError(
                f"There is no step {number!r}: this order has {len(self.order)}, numbered from 1."
            )
        return int(number) - 1

    def _get_factor_name(self, factor_index: int) -> str:
        if (step := factor_index - len(self._initial_factors)) < 0:
            return self._initial_factors[factor_index].title
        return f"τ{step + 1}({', '.join(self._tree.separators[step])})"

    def _list_edges(self, start: int, stop: int) -> list[tuple[str, str]]:
        pairs = sorted(map(sorted, self._tree.ordering.edges[start:stop].tolist()))
        return [(self.variables[a], self.variables[b]) for a, b in pairs]

    def _generate_initial_factors(self) -> Iterator[Factor[str]]:
        """Yield the priors, the tables, and the likelihoods λ of evidence outside `observed`.

        The priors and tables are views of the model's. The factors have no state labels, which only
        an `Elimination` needs.
        """
        model, names = self.problem.model, list(self._states)
        has_cpd = get_bayesian_network(model).has_cpd
        scope_variables = set(model.edge_variable.tolist())
        for index, name in zip(model.variable_indices, names, strict=True):
            if model.has_prior[index]:
                symbol = "prior" if has_cpd[index] else "P"
            elif index not in scope_variables and name not in self._evidence:
                symbol = "1"
            else:
                continue
            terms, scope, table = self._reduce_table(
                [name], model.priors[model.get_state_slice(index)]
            )
            yield Factor.from_arrays(scope, table, {}, name=f"{symbol}({terms[0]})")
        for factor_index, factor_id in enumerate(model.factor_ids.tolist()):
            terms, scope, table = self._reduce_table(
                [names[variable] for variable in model.get_scope(factor_index).tolist()],
                model.get_table(factor_index),
            )
            title = format_factor_title(factor_id, terms, bool(model.is_cpd[factor_index]))
            yield Factor.from_arrays(scope, table, {}, name=title)
        for name, observation in self._evidence.items():
            if name not in self.observed:
                yield Factor.from_arrays(
                    [name], np.array(observation.weights), {}, name=f"λ({name})"
                )

    def _reduce_table(self, scope: list[str], table: Floats) -> tuple[list[str], list[str], Floats]:
        """Apply `observed`. Return the title terms ("A" or "A=a"), the new scope and the table."""
        observed = self.observed
        if observed.keys().isdisjoint(scope):
            return scope, scope, table
        selection = [
            self._states[name].index(observed[name]) if name in observed else slice(None)
            for name in scope
        ]
        terms = [f"{name}={observed[name]}" if name in observed else name for name in scope]
        return terms, [name for name in scope if name not in observed], table[(*selection, ...)]


def _to_count_array(counts: list[int]) -> Ints | Floats:
    """Convert to int64 if every count fits, and otherwise to floats, which may be infinite."""
    if max(counts, default=0) < 2**63:
        return np.array(counts, np.int64)
    return np.array([float(count) if count < 2**1023 else math.inf for count in counts])
