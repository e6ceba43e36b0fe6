"""Variable elimination on a model, with access to the tables and arithmetic of every step."""

import math
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from tonggraph_nb.errors import ImpossibleEvidenceError
from tonggraph_nb.inference.elimination.bucket_tree import build_incomplete_order_error
from tonggraph_nb.inference.elimination.buckets import (
    eliminate_variables,
    multiply_factors,
    normalize_product,
)
from tonggraph_nb.inference.elimination.factor import NO_MATHJAX_CLASSES, Factor
from tonggraph_nb.inference.elimination.mantissa import Number
from tonggraph_nb.inference.elimination.plan import EliminationPlan
from tonggraph_nb.inference.exact.solver import check_disconnected_evidence
from tonggraph_nb.inference.ordering.heuristics import MAX_PLAN_CELLS
from tonggraph_nb.inference.runtime.progress import Progress, ProgressReport
from tonggraph_nb.model.frames import build_posterior_frame
from tonggraph_nb.model.inputs import EliminationOrder, StateLike, VariableKeys
from tonggraph_nb.model.problem import InferenceProblem

# New factors are cached up to this many cells in total (16 MB). Others are recomputed on request.
MAX_CACHED_CELLS = 2_000_000
# A factor of up to this many cells is no larger than its Python objects, and is always cached.
_ALWAYS_CACHED_CELLS = 64
# The fixed cost of a step, in cells, for the progress fraction.
_STEP_OVERHEAD_CELLS = 5_000


class Term(NamedTuple):
    """One cell of one factor."""

    factor: str
    """The factor's name."""
    cell: dict[str, str]
    """The state of each of its variables."""
    value: Number
    """A float, or a `Decimal` outside the range of floats."""


@dataclass(frozen=True)
class CellDerivation:
    """A cell, and the cells that were multiplied or added to compute it. It prints as an equation.

    Attributes
    ----------
    result : Term
        The cell of ψ or τ, with its `factor`, `cell` and `value`.
    operator : {"×", "+"}
        The operation that combines `terms`.
    terms : tuple of Term
        The operands.
    """

    result: Term
    operator: Literal["×", "+"]
    terms: tuple[Term, ...]

    def __str__(self) -> str:
        symbol = self.result.factor.partition("(")[0]
        states = ", ".join(f"{variable}={state}" for variable, state in self.result.cell.items())
        operands = f" {self.operator} ".join(f"{term.value:.6g}" for term in self.terms)
        return f"{symbol}({states}) = {operands} = {self.result.value:.6g}"


class Elimination(EliminationPlan):
    """An executed `EliminationPlan`, as returned by `Graph.variable_elimination`.

    Parameters
    ----------
    problem : InferenceProblem
        The model and the evidence.
    query : int, str or iterable of them
        The variables that are not eliminated, by id or name.
    order : list or str, optional
        The elimination order, or the name of a heuristic. The default is "min-fill".
    partial : bool, default False
        Whether `order` may omit variables. If it does, there are tables but no posterior.
    max_memory : float, optional
        The memory limit in bytes. The default depends on the available memory.
    progress : callable, optional
        Receives each `ProgressReport`, and may raise to cancel.

    Raises
    ------
    ModelError
        If `query` is empty, or `order` is invalid.
    ImpossibleEvidenceError
        If the evidence has probability 0.
    ModelTooLargeError
        If the tables of this order exceed the memory limit.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> run = tg.examples.load("sprinkler").variable_elimination("Rain", {"WetGrass": True})
    >>> run.factor.table.round(4)
    array([0.2921, 0.7079])
    """

    _max_cells = MAX_PLAN_CELLS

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
        super().__init__(
            problem, query, order, partial=partial, max_memory=max_memory, progress=progress
        )
        self._tree.require_memory(max_memory)
        check_disconnected_evidence(problem, max_memory, progress)
        self._cache: dict[int, Factor[str]] = {}
        self._free_cache_cells = min(MAX_CACHED_CELLS, (max_memory or math.inf) / 100)
        self._lock = threading.Lock()
        final_factors = self._compute_factors(self._tree.buckets[-1], progress)
        for factor in final_factors:
            self._require_nonzero(factor, factor.vars[0] if factor.vars else None)
        if not self.remaining:
            product = multiply_factors(final_factors)
            self._require_nonzero(product, self.query[0])
            condition = " | evidence" if self._evidence else ""
            self._posterior_factor = normalize_product(product, self.query)
            self._posterior_factor.name = f"P({', '.join(self.query)}{condition})"

    def __getstate__(self) -> dict[str, object]:
        with self._lock:
            state = vars(self) | {"_cache": self._cache.copy()}
        del state["_lock"]
        return state

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    @property
    def factor(self) -> Factor[str]:
        """The posterior of the query. Raises `ModelError` if `remaining` is not empty."""
        if self.remaining:
            raise build_incomplete_order_error(self.remaining)
        return self._posterior_factor

    @cached_property
    def posterior(self) -> pd.DataFrame:
        """`factor` as a DataFrame with the column `probability`.

        The index is (variable, state) for one query variable, and otherwise has a level for each.
        """
        if len(self.query) > 1:
            return self.factor.to_frame("probability")
        model = self.problem.model
        variable, marginals = model.find_index(self.query[0]), np.zeros(len(model.priors))
        marginals[model.get_state_slice(variable)] = self.factor.table
        return build_posterior_frame(model, marginals, np.array([variable]))

    def gathered(self, step: int) -> list[Factor[str]]:
        """Return a step's bucket: the factors that it multiplies.

        Parameters
        ----------
        step : int
            The step's position in the order, from 1.

        Returns
        -------
        list of Factor
            The factors that `Step.gathered` names.

        Raises
        ------
        ModelError
            If there is no such step.
        """
        return self._compute_factors(self._tree.buckets[self._to_step_index(step)])

    def product(self, step: int) -> Factor[str]:
        """Compute ψ, the product of a step's bucket.

        Parameters
        ----------
        step : int
            The step's position in the order, from 1.

        Returns
        -------
        Factor
            The product, whose last axis is the eliminated variable.

        Raises
        ------
        ModelError
            If there is no such step.
        """
        record = self.step(step)
        product = multiply_factors(self.gathered(step)).transpose(record.scope)
        product.name = record.product
        return product

    def new_factor(self, step: int) -> Factor[str]:
        """Return τ, a step's product with its variable summed out.

        Parameters
        ----------
        step : int
            The step's position in the order, from 1.

        Returns
        -------
        Factor
            The factor that replaces the step's bucket in the pool.

        Raises
        ------
        ModelError
            If there is no such step.
        """
        factor_index = self._tree.initial_factor_count + self._to_step_index(step)
        return self._compute_factors([factor_index])[0]

    def explain_product(self, step: int, cell: Mapping[str, StateLike] | int) -> CellDerivation:
        """Show the multiplication that computes one cell of ψ.

        Parameters
        ----------
        step : int
            The step's position in the order, from 1.
        cell : dict or int
            A state for each variable of ψ, or a row number of its `to_frame`.

        Returns
        -------
        CellDerivation
            One term for each factor of the bucket.

        Raises
        ------
        ModelError
            If there is no such step or cell.
        """
        record, factors = self.step(step), self.gathered(step)
        assignment = self._resolve_cell(record.product, record.scope, cell)
        terms = tuple(
            Term(factor.title, factor.get_assignment(assignment), factor.value(assignment))
            for factor in factors
        )
        value = multiply_factors([factor.reduce(assignment) for factor in factors]).value(0)
        return CellDerivation(Term(record.product, assignment, value), "×", terms)

    def explain_sum(self, step: int, cell: Mapping[str, StateLike] | int) -> CellDerivation:
        """Show the addition that computes one cell of τ.

        Parameters
        ----------
        step : int
            The step's position in the order, from 1.
        cell : dict or int
            A state for each variable of τ, or a row number of its `to_frame`.

        Returns
        -------
        CellDerivation
            One term for each state of the eliminated variable.

        Raises
        ------
        ModelError
            If there is no such step or cell.

        Examples
        --------
        >>> import tonggraph_nb as tg
        >>> graph = tg.examples.load("sprinkler")
        >>> run = graph.variable_elimination("Rain", {"WetGrass": True}, ["Sprinkler", "Cloudy"])
        >>> print(run.explain_sum(1, {"Cloudy": False, "Rain": True}))
        τ1(Cloudy=false, Rain=true) = 0.45 + 0.495 = 0.945
        """
        record, factors = self.step(step), self.gathered(step)
        assignment = self._resolve_cell(record.new_factor, record.scope[:-1], cell)
        summands = multiply_factors([factor.reduce(assignment) for factor in factors])
        terms = tuple(
            Term(record.product, assignment | {record.variable: state}, summands.value(index))
            for index, state in enumerate(self._states[record.variable])
        )
        total = Term(record.new_factor, assignment, summands.sum_out(record.variable).value(0))
        return CellDerivation(total, "+", terms)

    def _repr_html_(self) -> str:
        if self.remaining:
            return super()._repr_html_()
        posterior_html = self.posterior.to_html(max_rows=30, classes=NO_MATHJAX_CLASSES)
        return f"{posterior_html}{super()._repr_html_()}"

    def _resolve_cell(
        self, name: str, scope: tuple[str, ...], cell: Mapping[str, StateLike] | int
    ) -> dict[str, str]:
        """Return the assignment of `cell` in the factor `name`, without allocating its table."""
        ones = np.broadcast_to(1.0, [len(self._states[variable]) for variable in scope])
        return Factor.from_arrays(list(scope), ones, self._states, name=name).get_assignment(cell)

    def _compute_factors(
        self, factor_indices: list[int], progress: Progress | None = None
    ) -> list[Factor[str]]:
        """Return the factors with these indices, executing the steps that the cache lacks."""
        tree, completed_cells = self._tree, 0

        def record_step(step: int, new_factor: Factor[str]) -> Factor[str]:
            nonlocal completed_cells
            self._require_nonzero(new_factor, tree.order[step])
            new_factor = new_factor.transpose(tree.separators[step])
            new_factor.name = self._get_factor_name(tree.initial_factor_count + step)
            self._cache_factor(tree.initial_factor_count + step, new_factor)
            completed_cells += tree.product_cells[step] + _STEP_OVERHEAD_CELLS
            if progress:
                progress(ProgressReport(completed_cells / total_cells))
            return new_factor

        with self._lock:
            pool, steps = self._collect_dependencies(factor_indices)
            total_cells = sum(tree.product_cells[step] + _STEP_OVERHEAD_CELLS for step in steps)
            eliminate_variables(pool, tree, steps, record_step)
        return [pool[index] for index in factor_indices]

    def _collect_dependencies(
        self, factor_indices: list[int]
    ) -> tuple[dict[int, Factor[str]], list[int]]:
        """Return the pool of stored factors, and the steps, that compute `factor_indices`.

        The pool has new objects, so a caller that modifies one does not change this elimination.
        """
        pool, steps, stack = {}, [], list(factor_indices)
        while stack:
            index = stack.pop()
            if (step := index - self._tree.initial_factor_count) < 0:
                factor = self._initial_factors[index]
                pool[index] = Factor.from_arrays(
                    list(factor.vars), factor.table, self._states, name=factor.name
                )
            elif index in self._cache:
                pool[index] = self._cache[index].copy()
            else:
                steps.append(step)
                stack += self._tree.buckets[step]
        return pool, sorted(steps)

    def _cache_factor(self, factor_index: int, factor: Factor[str]) -> None:
        cells = math.prod(factor.shape)
        if cells <= max(self._free_cache_cells, _ALWAYS_CACHED_CELLS):
            self._cache[factor_index] = factor.copy()
            self._free_cache_cells -= cells

    def _require_nonzero(self, factor: Factor[str], variable: str | None) -> None:
        """Raise `ImpossibleEvidenceError`, which names `variable`, if `factor` is all zeros."""
        if factor.is_zero():
            raise ImpossibleEvidenceError(
                variable=variable,
                observed_variables=self._evidence,
                reason=None if variable else f"{factor.title} is 0",
            )
