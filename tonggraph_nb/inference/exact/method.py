"""The junction tree algorithm as an `InferenceMethod`, for comparison with other methods."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from tonggraph_nb.inference.exact.queries import compute_marginals_and_total, set_exact_attrs
from tonggraph_nb.inference.runtime.progress import Progress
from tonggraph_nb.model.frames import build_posterior_frame
from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.records import Floats


@dataclass(frozen=True)
class JunctionTreeSettings:
    """The settings of `run_junction_tree`.

    Attributes
    ----------
    max_memory : float or None
        The memory limit in bytes. The default depends on the available memory.
    """

    max_memory: float | None = None


@dataclass(frozen=True, eq=False)
class JunctionTreeResult:
    """Exact marginals, as an `InferenceResult` with no trace.

    The algorithm is not iterative, so it always converges, with no updates and a residual of 0.

    Attributes
    ----------
    problem : InferenceProblem
        The problem that was solved.
    flat_marginals : numpy.ndarray
        The marginals of all variables of `problem.model`, indexed by its `state_start`.
    log_partition : float
        ln Z of `problem.model`. If that has no plain factors, it is ln P(evidence).
    """

    problem: InferenceProblem = field(repr=False)
    flat_marginals: Floats = field(repr=False)
    log_partition: float

    has_max_marginals = False
    converged = True
    is_exact = True
    exactness_reason = "the junction tree algorithm is exact"
    summary = "Exact marginals from a junction tree."
    advice = None
    update_count = 0
    max_residual = 0.0
    tolerance = 0.0
    trace = None

    @cached_property
    def posteriors(self) -> pd.DataFrame:
        """The query variables' marginals: index (variable, state), column `probability`."""
        frame = build_posterior_frame(self.problem.model, self.flat_marginals, self.problem.query)
        return set_exact_attrs(frame, self.problem)


def run_junction_tree(
    problem: InferenceProblem,
    settings: JunctionTreeSettings | None = None,
    progress: Progress | None = None,
) -> JunctionTreeResult:
    """Compute the marginals of all variables of a problem, and ln Z, in one calibration.

    No variable is pruned, so `compute_marginals` can be much faster for a small query.

    Parameters
    ----------
    problem : InferenceProblem
        The model, query and evidence, from `build_problem`.
    settings : JunctionTreeSettings, optional
        The memory limit.
    progress : callable, optional
        Receives each `ProgressReport`, and may raise to cancel.

    Returns
    -------
    JunctionTreeResult
        A picklable `InferenceResult`.

    Raises
    ------
    ImpossibleEvidenceError
        If the evidence has probability 0.
    ModelTooLargeError
        If the best plan exceeds the memory limit.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> from tonggraph_nb.model.problem import build_problem
    >>> model = tg.examples.load("sprinkler").model
    >>> result = run_junction_tree(build_problem(model, "Rain", {"WetGrass": True}))
    >>> result.posteriors["probability"].round(4).tolist()
    [0.2921, 0.7079]
    """
    model, max_memory = problem.model, settings.max_memory if settings else None
    full_problem = replace(problem, query=np.arange(model.variable_count))
    marginals, log_total = compute_marginals_and_total(full_problem, max_memory, progress)
    return JunctionTreeResult(problem, marginals, log_total + model.log_uniform_correction)
