"""Sum-product variable elimination (Zhang and Poole, 1994; Koller and Friedman, algorithm 9.1).

With Φ the pool of factors, for each variable Y of the order::

    bucket = {φ in Φ : Y is in the scope of φ}
    ψ      = Π bucket
    τ      = Σ_Y ψ
    Φ      = (Φ - bucket) ∪ {τ}

The distribution of the query is the normalised product of the final pool. `bucket_tree` computes
the buckets in advance, so that the memory is checked before any table is allocated.
"""

import functools
import math
from collections.abc import Callable, Hashable, Iterable, Sequence

from tonggraph_nb.errors import ModelError
from tonggraph_nb.inference.elimination.bucket_tree import BucketTree, build_bucket_tree
from tonggraph_nb.inference.elimination.factor import Factor, validate_variables
from tonggraph_nb.inference.runtime.background import run_interruptibly


def variable_elimination[Var: Hashable](
    factors: Iterable[Factor[Var]],
    order: str | Iterable[Var] | None,
    query: Var | Iterable[Var],
    *,
    max_memory: float | None = None,
) -> Factor[Var]:
    """Compute the distribution of `query` from a list of factors, by variable elimination.

    Parameters
    ----------
    factors : iterable of Factor
        Their product is the unnormalised joint distribution.
    order : list, str or None
        Every variable outside `query`, in elimination order. Or the name of a heuristic:
        "min-fill" (also selected by None), "min-degree", "min-weight" or "weighted-min-fill".
    query : hashable or list of hashable
        The variables that are not eliminated.
    max_memory : float, optional
        The memory limit in bytes. The default depends on the available memory.

    Returns
    -------
    Factor
        The normalised distribution, with its axes in the order of `query`.

    Raises
    ------
    ModelError
        If the factors disagree on a variable's states, or `order` or `query` is invalid.
    ImpossibleEvidenceError
        If the product of the factors is zero everywhere.
    ModelTooLargeError
        If the tables of this order exceed the memory limit.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> ab = tg.Factor(["A", "B"], [[0.8, 0.2], [0.3, 0.7]])
    >>> bc = tg.Factor(["B", "C"], [[0.6, 0.4], [0.1, 0.9]])
    >>> tg.variable_elimination([ab, bc], order=["A", "B"], query=["C"]).table
    array([0.375, 0.625])
    """
    pool = dict(enumerate(_validate_factors(factors)))
    tree = _plan_elimination(list(pool.values()), order, query)
    tree.require_memory(max_memory)
    eliminate_variables(pool, tree, range(len(tree.order)))
    return normalize_product(multiply_factors(pool.values()), tree.query)


def eliminate_variables[Var: Hashable](
    pool: dict[int, Factor[Var]],
    tree: BucketTree[Var],
    steps: Iterable[int],
    record_step: Callable[[int, Factor[Var]], Factor[Var]] = lambda step, factor: factor,
) -> None:
    """Execute `steps` in place on `pool`, which maps the factor indices of `tree` to factors.

    `record_step` receives each step and its new factor, and returns the factor to add to `pool`.
    """
    for step in steps:
        product = multiply_factors([pool.pop(index) for index in tree.buckets[step]])
        new_factor = _sum_out_variable(product, tree.order[step])
        del product  # `require_memory` allows for only one step's product at a time
        pool[tree.initial_factor_count + step] = record_step(step, new_factor)


def multiply_factors[Var: Hashable](factors: Iterable[Factor[Var]]) -> Factor[Var]:
    """Multiply factors that agree on their variables' states, smallest first to save work."""
    product, *operands = sorted(factors, key=lambda factor: math.prod(factor.shape))
    for operand in operands:
        sizes = dict(zip(product.vars + operand.vars, product.shape + operand.shape, strict=True))
        multiply = functools.partial(product.multiply_unchecked, operand, list(sizes))
        product = run_interruptibly(math.prod(sizes.values()), multiply)
    return product


def normalize_product[Var: Hashable](product: Factor[Var], query: Sequence[Var]) -> Factor[Var]:
    """Return `product` as probabilities in plain floats, with its axes in the order of `query`."""

    def compute_distribution() -> Factor[Var]:
        distribution = product.normalize().transpose(query)
        distribution.table = distribution.table.copy()
        return distribution

    return run_interruptibly(math.prod(product.shape), compute_distribution)


def _sum_out_variable[Var: Hashable](product: Factor[Var], variable: Var) -> Factor[Var]:
    return run_interruptibly(math.prod(product.shape), lambda: product.sum_out(variable))


def _plan_elimination[Var: Hashable](
    factors: list[Factor[Var]],
    order: str | Iterable[Var] | None,
    query: Var | Iterable[Var],
) -> BucketTree[Var]:
    query_variables: list[Var] = validate_variables(query, "The query's variables")
    cardinalities = {
        variable: size
        for factor in factors
        for variable, size in zip(factor.vars, factor.shape, strict=True)
    }
    scopes = [factor.vars for factor in factors]
    return build_bucket_tree(cardinalities, scopes, query_variables, order)


def _validate_factors[Var: Hashable](factors: Iterable[Factor[Var]]) -> list[Factor[Var]]:
    """Return `factors` as a list. Raises `ModelError` if two disagree on a variable's states."""
    factor_list = list(factors) if isinstance(factors, Iterable) else [factors]
    if not factor_list:
        raise ModelError("Variable elimination needs at least one factor.")
    reference_factors: dict[Var, Factor] = {}
    for factor in factor_list:
        if not isinstance(factor, Factor):
            raise ModelError(f"factors must be a list of Factor objects, but it has {factor!r}.")
        for variable in factor.vars:
            reference = reference_factors.get(variable, factor)
            reference_factors[variable] = factor.require_same_states(variable, reference)
    return factor_list
