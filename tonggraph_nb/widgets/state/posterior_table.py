"""The rows and columns of the posterior table: which variables, in what order, and their values."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
import pandas as pd

from tonggraph_nb.model.frames import build_posterior_frame
from tonggraph_nb.model.records import Floats, Ints
from tonggraph_nb.widgets.state.analysis import Analysis
from tonggraph_nb.widgets.state.scenarios import (
    Comparison,
    collect_marginals,
    compute_max_magnitudes,
)

type SortKey = Literal["model order", "name", "size of change", "error"]

SORT_KEYS: tuple[SortKey, ...] = get_args(SortKey.__value__)


@dataclass(frozen=True, eq=False)
class PosteriorTable:
    analysis: Analysis
    comparison: Comparison | None

    @property
    def has_errors(self) -> bool:
        """Whether the beliefs are approximate, and the exact posteriors are known."""
        return self.analysis.exact_marginals is not None and not self.analysis.run.is_exact

    def select_variables(self, filter_text: str, sort_key: SortKey) -> Ints:
        """The indices of the query variables whose name or label contains `filter_text`.

        Case is ignored. The sort is stable, and puts the largest change or error first.
        """
        problem = self.analysis.run.problem
        model, indices = problem.model, problem.query
        if substring := filter_text.strip().casefold():
            is_match = [
                substring in f"{model.get_name(id)}\n{model.labels.get(id, '')}".casefold()
                for id in model.variable_ids[indices].tolist()
            ]
            indices = indices[np.array(is_match, dtype=bool)]
        if sort_key == "name":
            ids = model.variable_ids[indices].tolist()
            titles = [model.labels.get(id, model.get_name(id)).casefold() for id in ids]
            return indices[sorted(range(len(titles)), key=titles.__getitem__)]
        if sort_key == "size of change" and self.comparison:
            _, differences = self.comparison.compute_changes(indices)
        elif sort_key == "error" and self.has_errors:
            differences = self._compute_errors(indices)
        else:
            return indices
        magnitudes = compute_max_magnitudes(differences, model.cardinalities[indices])
        return indices[np.argsort(-magnitudes, kind="stable")]

    def build_frame(self, variable_indices: Ints) -> pd.DataFrame:
        """A row for each state. Only exact values are in a column named "posterior".

        "before" and "change" refer to the first column, unless they are prefixed with a kind.
        """
        model, marginals = self.analysis.run.problem.model, collect_marginals(self.analysis)
        kind = next(iter(marginals))
        frame = build_posterior_frame(model, marginals[kind].values, variable_indices)
        columns: dict[str, object] = {kind: frame.to_numpy()[:, 0]}
        if comparison := self.comparison:
            prefix = "" if comparison.kind == kind else f"{comparison.kind} "
            before, change = comparison.compute_changes(variable_indices)
            columns |= {f"{prefix}before": before, f"{prefix}change": change}
        if self.has_errors:
            columns["belief"] = marginals["belief"].align_values(model, variable_indices)
            columns["error"] = self._compute_errors(variable_indices)
        if assignments := self.analysis.assignments:
            for source, assignment in assignments.by_source.items():
                columns[source] = ["✓" * (assignment[name] == state) for name, state in frame.index]
        ids = model.variable_ids[variable_indices].tolist()
        labels = {model.get_name(id): model.labels[id] for id in ids if id in model.labels}
        frame = pd.DataFrame(columns, frame.index)
        return frame.rename(labels, level=0) if labels else frame

    def _compute_errors(self, variable_indices: Ints) -> Floats:
        model, marginals = self.analysis.run.problem.model, collect_marginals(self.analysis)
        beliefs = marginals["belief"].align_values(model, variable_indices)
        return beliefs - marginals["posterior"].align_values(model, variable_indices)
