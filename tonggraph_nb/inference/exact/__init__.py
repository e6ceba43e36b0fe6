"""Exact inference by the junction tree algorithm.

A query goes through `pruning` (barren nodes and separated components), `planning` (the clique
tree), `calibration` (the arrays) and `kernel` (the collect and distribute passes). `solver`
connects those stages, and `queries` reads the results.
"""

from tonggraph_nb.inference.exact.cliques import JunctionTree, build_junction_tree
from tonggraph_nb.inference.exact.method import (
    JunctionTreeResult,
    JunctionTreeSettings,
    run_junction_tree,
)
from tonggraph_nb.inference.exact.planning import clear_plan_cache
from tonggraph_nb.inference.exact.queries import (
    MostProbable,
    compute_joint_posterior,
    compute_log_partition,
    compute_marginals,
    compute_posteriors,
    estimate_cost,
    factor_marginals,
    find_most_probable,
    log_derivatives,
)
from tonggraph_nb.inference.exact.solver import Cost

__all__ = [
    "Cost",
    "JunctionTree",
    "JunctionTreeResult",
    "JunctionTreeSettings",
    "MostProbable",
    "build_junction_tree",
    "clear_plan_cache",
    "compute_joint_posterior",
    "compute_log_partition",
    "compute_marginals",
    "compute_posteriors",
    "estimate_cost",
    "factor_marginals",
    "find_most_probable",
    "log_derivatives",
    "run_junction_tree",
]
