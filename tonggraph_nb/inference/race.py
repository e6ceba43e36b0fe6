"""Run several settings on one problem, and compare their cost and error."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tonggraph_nb.errors import ModelError, suggest_choices
from tonggraph_nb.inference.comparison import compute_exact_marginals, is_exact_fast
from tonggraph_nb.inference.method import InferenceMethod, TracedResult
from tonggraph_nb.inference.propagation import Settings, run_belief_propagation
from tonggraph_nb.inference.propagation.settings import DEFAULT_TOLERANCE, SCHEDULES
from tonggraph_nb.inference.propagation.trace import compute_query_error
from tonggraph_nb.inference.runtime.progress import Progress
from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.records import Floats

_SETTING_NAMES = ("schedule", "damping", "tolerance", "max_iters")


@dataclass(frozen=True, eq=False, repr=False)
class Race:
    """The result of `Graph.race`: several runs on one problem. `draw` plots their convergence.

    Attributes
    ----------
    runs : dict of str to Run
        Each run, by the label of its settings.
    exact_marginals : ndarray or None
        The exact marginals in the layout of `Run.flat_marginals`, or None if they are slow to
        compute.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> race = tg.examples.load("sprinkler").race([{}, {"damping": 0.5}])
    >>> race.outcome["converged"].to_dict()
    {'residual': True, 'residual, damping 0.5': True}
    """

    runs: dict[str, TracedResult]
    exact_marginals: Floats | None

    @property
    def tolerance(self) -> float:
        """The smallest tolerance of the runs."""
        return min(run.tolerance for run in self.runs.values())

    @property
    def outcome(self) -> pd.DataFrame:
        """A row for each run, with the columns `converged`, `messages`, `residual` and `error`.

        `error` is the largest absolute error of a query variable's belief, or NaN without
        `exact_marginals`.
        """
        exact = self.exact_marginals
        rows = [
            (
                run.converged,
                run.update_count,
                run.max_residual,
                np.nan
                if exact is None
                else compute_query_error(run.problem, run.flat_marginals, exact),
            )
            for run in self.runs.values()
        ]
        index = pd.Index(list(self.runs), name="setting")
        return pd.DataFrame(rows, index, ["converged", "messages", "residual", "error"])

    def __repr__(self) -> str:
        return repr(self.outcome)

    def _repr_html_(self) -> str:
        return self.outcome.to_html()


def parse_settings_list(mappings: Iterable[Mapping[str, object]] | None) -> list[Settings]:
    """Validate each mapping. None gives each schedule with default settings."""
    if mappings is None:
        return [Settings(schedule=schedule) for schedule in SCHEDULES]
    mappings = list(mappings)
    if not mappings or not all(isinstance(mapping, Mapping) for mapping in mappings):
        raise ModelError("A race takes a list of settings, such as [{'damping': 0.5}, {}].")
    for key in (key for mapping in mappings for key in mapping if key not in _SETTING_NAMES):
        raise ModelError(
            f"A race has no setting {key!r}. {suggest_choices(str(key), _SETTING_NAMES)}"
        )
    return [Settings(**mapping) for mapping in mappings]  # type: ignore[arg-type]


def format_settings(settings: Settings) -> str:
    """A label with the schedule and each setting that differs from its default."""
    details = (
        settings.damping and f"damping {settings.damping:g}",
        settings.tolerance != DEFAULT_TOLERANCE and f"tolerance {settings.tolerance:g}",
        settings.max_iters is not None and f"max_iters {settings.max_iters}",
    )
    return ", ".join([SCHEDULES[settings.schedule], *map(str, filter(None, details))])


def run_race(
    problem: InferenceProblem, settings_list: Iterable[Settings], progress: Progress | None = None
) -> Race:
    """Solve `problem` with each of `settings_list`, and exactly if that is fast."""
    method: InferenceMethod[Settings, TracedResult] = run_belief_propagation
    runs = {
        format_settings(settings): method(problem, settings, progress) for settings in settings_list
    }
    exact = compute_exact_marginals(problem.model, problem) if is_exact_fast(problem) else None
    return Race(runs, exact)
