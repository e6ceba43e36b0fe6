"""Earlier results of one model, and their comparison with the current result.

A scenario is a distribution with its evidence. A run with other settings belongs to the same
scenario, and a failed run to none, so neither replaces the baseline.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.ragged import compute_offsets, concatenate_ranges
from tonggraph_nb.model.records import Floats, Ints, VariableId
from tonggraph_nb.model.snapshot import Snapshot
from tonggraph_nb.widgets.state.analysis import Analysis
from tonggraph_nb.widgets.state.command_queue import Command

if TYPE_CHECKING:
    from tonggraph_nb.widgets.state.session import Session

type MarginalKind = Literal["posterior", "belief", "max-marginal"]


class Marginals(NamedTuple):
    model: Snapshot
    values: Floats
    """Flat over the states of `model`."""

    def align_values(self, model: Snapshot, variable_indices: Ints) -> Floats:
        """The values for the states of `variable_indices` in `model`; NaN for an absent state.

        Variables are matched by id, and states by label.
        """
        sizes = model.cardinalities[variable_indices]
        if model is self.model:
            return self.values[concatenate_ranges(model.state_start[variable_indices], sizes)]
        values = np.full(sizes.sum(), np.nan)
        if not self.model.variable_count:
            return values
        ids, own_ids = model.variable_ids[variable_indices], self.model.variable_ids
        own_indices = own_ids.searchsorted(ids).clip(max=len(own_ids) - 1)
        is_shared = own_ids[own_indices] == ids
        own_indices, sizes, starts = (
            array[is_shared] for array in (own_indices, sizes, compute_offsets(sizes)[:-1])
        )
        states = self._match_states(own_indices, model, variable_indices[is_shared])
        own_values = self.values[self.model.state_start[own_indices].repeat(sizes) + states]
        values[concatenate_ranges(starts, sizes)] = np.where(states < 0, np.nan, own_values)
        return values

    def _match_states(self, own_indices: Ints, model: Snapshot, indices: Ints) -> Ints:
        """By state of `indices`: its index in the corresponding one of `own_indices`, or -1."""
        domain_count = len(model.domains)
        pairs, pair_indices = np.unique(
            self.model.domain[own_indices] * domain_count + model.domain[indices],
            return_inverse=True,
        )
        matches: list[int] = []
        pair_starts: list[int] = []
        for own_domain, domain in (divmod(pair, domain_count) for pair in pairs.tolist()):
            index_by_label = {s: i for i, s in enumerate(self.model.domains[own_domain][1])}
            pair_starts.append(len(matches))
            matches += (index_by_label.get(label, -1) for label in model.domains[domain][1])
        starts = np.array(pair_starts, np.int64)[pair_indices]
        return np.array(matches, np.int64)[concatenate_ranges(starts, model.cardinalities[indices])]


def collect_marginals(analysis: Analysis) -> dict[MarginalKind, Marginals]:
    """Each kind of marginal that `analysis` has. The first is the one to display."""
    run, posteriors = analysis.run, analysis.known_posteriors
    marginals: dict[MarginalKind, Marginals] = {}
    if posteriors is not None:
        marginals["posterior"] = Marginals(run.problem.model, posteriors)
    run_kind: MarginalKind = "max-marginal" if run.has_max_marginals else "belief"
    marginals[run_kind] = Marginals(run.problem.model, run.flat_marginals)
    return marginals


@dataclass(frozen=True, eq=False)
class Scenario:
    problem: InferenceProblem
    marginals: Mapping[MarginalKind, Marginals]

    def matches_problem(self, problem: InferenceProblem) -> bool:
        """Whether `problem` has the same evidence and distribution."""
        own_weights, weights = (
            {id: evidence.weights for id, evidence in each.evidence.items()}
            for each in (self.problem, problem)
        )
        return own_weights == weights and self.problem.model.has_same_distribution(problem.model)

    def describe_evidence(self, max_count: int = 20) -> str:
        """The first `max_count` observations, and the number of the others."""
        model, evidence = self.problem.model, self.problem.evidence
        texts = []
        for id in sorted(evidence)[:max_count]:
            weights = " : ".join(f"{weight:.3g}" for weight in evidence[id].weights)
            state = evidence[id].state
            texts.append(model.get_name(id) + (f" ~ {weights}" if state is None else f" = {state}"))
        if len(evidence) > max_count:
            texts.append(f"and {len(evidence) - max_count:,} more")
        return ", ".join(texts) or "no evidence"


@dataclass(frozen=True, eq=False)
class Comparison:
    """Marginals of one kind, in the baseline and now."""

    kind: MarginalKind
    before: Marginals
    after: Marginals

    def compute_changes(self, variable_indices: Ints) -> tuple[Floats, Floats]:
        """By state of these variables of `after.model`: the earlier value, and the change."""
        model = self.after.model
        before = self.before.align_values(model, variable_indices)
        return before, self.after.align_values(model, variable_indices) - before

    def compute_changes_by_id(
        self, variable_ids: Iterable[VariableId]
    ) -> dict[VariableId, tuple[Floats, Floats]]:
        """`compute_changes` for each of `variable_ids` that is in `after.model`."""
        model = self.after.model
        ids = [id for id in variable_ids if id in model]
        indices = model.variable_ids.searchsorted(np.array(ids, np.int64))
        before, changes = self.compute_changes(indices)
        bounds = pairwise(compute_offsets(model.cardinalities[indices]).tolist())
        return {
            id: (before[start:stop], changes[start:stop])
            for id, (start, stop) in zip(ids, bounds, strict=True)
        }


def compute_max_magnitudes(values: Floats, sizes: Ints) -> Floats:
    """The largest absolute value in each consecutive segment of `sizes`. NaN counts as 0."""
    return np.maximum.reduceat(np.nan_to_num(np.abs(values)), compute_offsets(sizes)[:-1])


@dataclass(eq=False)
class ScenarioHistory:
    current: Scenario | None = None
    previous: Scenario | None = None
    pinned: Scenario | None = None

    @property
    def baseline(self) -> Scenario | None:
        return self.pinned or self.previous

    def record_analysis(self, analysis: Analysis) -> None:
        problem, marginals = analysis.request.full_problem, collect_marginals(analysis)
        if self.current and self.current.matches_problem(problem):
            self.current = Scenario(problem, {**self.current.marginals, **marginals})
        else:
            self.previous, self.current = self.current, Scenario(problem, marginals)
        if self.pinned and self.pinned.matches_problem(problem):
            # It keeps its values, and gains the kinds that it lacks.
            self.pinned = Scenario(problem, {**marginals, **self.pinned.marginals})

    def build_comparison(self, analysis: Analysis) -> Comparison | None:
        """Compare the first kind of marginal that both `analysis` and the baseline have."""
        if baseline := self.baseline:
            for kind, marginals in collect_marginals(analysis).items():
                if kind in baseline.marginals:
                    return Comparison(kind, baseline.marginals[kind], marginals)
        return None


@dataclass(frozen=True)
class SetScenarioPinned(Command):
    """Keep the latest scenario as the baseline, or compare with the previous one again."""

    is_pinned: bool

    def apply_to_session(self, session: Session) -> None:
        scenarios = session.document.scenarios
        scenarios.pinned = scenarios.current if self.is_pinned else None
