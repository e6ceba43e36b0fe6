"""Rank observations by their impact and surprisal, and unobserved variables by information gain.

The first two use leave-one-out posteriors. The mutual information of the target T with every
variable X takes one calibration for each state t::

    I(T; X) = H(X) − Σₜ P(t) H(X | t)
"""

import numpy as np
import pandas as pd

from tonggraph_nb.diagnose.arguments import build_full_problem
from tonggraph_nb.diagnose.leave_one_out import compute_leave_one_out_posteriors, compute_posterior
from tonggraph_nb.diagnose.result_kind import ResultKind, tag_result
from tonggraph_nb.graph import Graph
from tonggraph_nb.inference import exact
from tonggraph_nb.inference.feasibility.conflict import attach_conflict_on_error
from tonggraph_nb.inference.runtime.progress import Progress
from tonggraph_nb.model.inputs import EvidenceLike
from tonggraph_nb.model.problem import InferenceProblem
from tonggraph_nb.model.records import Floats, VariableKey
from tonggraph_nb.model.snapshot import Snapshot
from tonggraph_nb.model.transforms import format_observation, restrict_states

# A relative shift or a number of bits below this is rounding error, and is reported as 0.
_ROUNDING_TOLERANCE = 1e-12


def evidence_impact(
    graph: Graph, target: VariableKey, evidence: EvidenceLike | None = None
) -> pd.DataFrame:
    """Compute the posterior of `target` with each observation left out in turn.

    Parameters
    ----------
    graph : Graph
        The model.
    target : int or str
        The id or name of the query variable.
    evidence : mapping or pandas.Series, optional
        Observations that override the stored evidence, as in `Graph.query`. A value of None
        ignores the variable's stored observation.

    Returns
    -------
    pandas.DataFrame
        Indexed by the observed variable `left_out` and the target's `state`, in descending order
        of total absolute shift. The columns are `observation`, the posterior `without` it, the
        posterior `with_all` the evidence, and `shift`, which is `with_all` minus `without`.
        `draw` plots it.

    Raises
    ------
    ModelError
        If an argument is invalid.
    ImpossibleEvidenceError
        If the evidence has probability zero.
    ModelTooLargeError
        If the computation exceeds the default memory limit.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> g = tg.examples.load("sprinkler")
    >>> impact = tg.evidence_impact(g, "Rain", {"WetGrass": True, "Sprinkler": True})
    >>> impact.xs("true", level="state")["shift"].round(3).to_dict()
    {'Sprinkler': -0.388, 'WetGrass': 0.02}
    """
    return compute_evidence_impact(build_full_problem(graph, evidence), target)


def surprise(graph: Graph, evidence: EvidenceLike | None = None) -> pd.DataFrame:
    """Compute the probability of each observation given all the others.

    Parameters
    ----------
    graph : Graph
        The model.
    evidence : mapping or pandas.Series, optional
        Observations that override the stored evidence, as in `Graph.query`. A value of None
        ignores the variable's stored observation.

    Returns
    -------
    pandas.DataFrame
        Indexed by `variable`, in ascending order of probability. The columns are `observation`,
        `probability` and `expected`, the most probable state given the other observations. Soft
        evidence is scaled so that its largest weight is 1.

    Raises
    ------
    ModelError
        If an argument is invalid.
    ImpossibleEvidenceError
        If the evidence has probability zero.
    ModelTooLargeError
        If the computation exceeds the default memory limit.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> result = tg.surprise(tg.examples.load("sprinkler"), {"Cloudy": True, "Rain": False})
    >>> result["expected"].to_dict() == {"Cloudy": "false", "Rain": "true"}
    True
    >>> round(float(result.loc["Rain", "probability"]), 3)
    0.2
    """
    return compute_surprisal(build_full_problem(graph, evidence))


def value_of_information(
    graph: Graph, target: VariableKey, evidence: EvidenceLike | None = None
) -> pd.DataFrame:
    """Rank the unobserved variables by their mutual information with `target`.

    Parameters
    ----------
    graph : Graph
        The model.
    target : int or str
        The id or name of the query variable.
    evidence : mapping or pandas.Series, optional
        Observations that override the stored evidence, as in `Graph.query`. A value of None
        ignores the variable's stored observation.

    Returns
    -------
    pandas.DataFrame
        Indexed by `variable`, in descending order of `bits`, the mutual information given the
        evidence. `share` is that as a fraction of the target's posterior entropy.

    Raises
    ------
    ModelError
        If an argument is invalid.
    ImpossibleEvidenceError
        If the evidence has probability zero.
    ModelTooLargeError
        If the computation exceeds the default memory limit.

    Examples
    --------
    >>> import tonggraph_nb as tg
    >>> tg.value_of_information(tg.examples.load("burglary"), "Burglary").index[0]
    'Alarm'
    """
    return compute_information_gain(build_full_problem(graph, evidence), target)


def compute_evidence_impact(
    problem: InferenceProblem, target: VariableKey, progress: Progress | None = None
) -> pd.DataFrame:
    """Compute the result of `evidence_impact` for a problem that covers the whole model."""
    model, observed_ids = problem.model, sorted(problem.evidence)
    target_id, states = model.find_id(target), model.get_states(model.find_index(target))
    with attach_conflict_on_error(lambda: problem, progress):
        with_all = compute_posterior(problem, target_id, progress)
        posteriors = compute_leave_one_out_posteriors(problem, target_id, progress)
    without = np.array(posteriors).reshape(len(observed_ids), len(states))
    shift = with_all - without
    shift = np.where(np.abs(shift) > _ROUNDING_TOLERANCE * with_all, shift, 0.0)
    order = np.argsort(-np.abs(shift).sum(axis=1), kind="stable")
    ranked_ids = [observed_ids[index] for index in order]
    observations = [format_observation(model, problem.evidence[key]) for key in ranked_ids]
    frame = pd.DataFrame(
        {
            "observation": [observation for observation in observations for _ in states],
            "without": without[order].ravel(),
            "with_all": np.tile(with_all, len(observed_ids)),
            "shift": shift[order].ravel(),
        },
        pd.MultiIndex.from_product(
            [list(map(model.get_name, ranked_ids)), list(states)], names=["left_out", "state"]
        ),
    )
    return tag_result(frame, ResultKind.EVIDENCE_IMPACT, target=model.get_name(target_id))


def compute_surprisal(problem: InferenceProblem, progress: Progress | None = None) -> pd.DataFrame:
    """Compute the result of `surprise` for a problem that covers the whole model."""
    model, observed_ids = problem.model, sorted(problem.evidence)
    with attach_conflict_on_error(lambda: problem, progress):
        posteriors = compute_leave_one_out_posteriors(problem, None, progress)
    rows = []
    for variable_id, posterior in zip(observed_ids, posteriors, strict=True):
        observation = problem.evidence[variable_id]
        likelihoods = np.divide(observation.weights, max(observation.weights))
        probability = min(float(posterior @ likelihoods), 1.0)
        expected_state = model.get_states(model.find_index(variable_id))[posterior.argmax()]
        rows.append((format_observation(model, observation), probability, expected_state))
    index = pd.Index(list(map(model.get_name, observed_ids)), name="variable")
    frame = pd.DataFrame(rows, index, ["observation", "probability", "expected"])
    frame = frame.astype({"probability": float}).sort_values("probability", kind="stable")
    return tag_result(frame, ResultKind.SURPRISE)


def compute_information_gain(
    problem: InferenceProblem, target: VariableKey, progress: Progress | None = None
) -> pd.DataFrame:
    """Compute the result of `value_of_information` for a problem that covers the whole model."""
    model, target_index = problem.model, problem.model.find_index(target)
    with attach_conflict_on_error(lambda: problem, progress):
        marginals = exact.compute_marginals(problem, progress=progress)
    posterior = marginals[model.get_state_slice(target_index)]
    bits = _compute_entropies(model, marginals)
    target_entropy = bits[target_index]
    for state in np.flatnonzero(posterior):
        if clamped := restrict_states(problem, target_index, np.arange(len(posterior)) == state):
            conditionals = exact.compute_marginals(clamped, progress=progress)
            bits -= posterior[state] * _compute_entropies(model, conditionals)
    bits[bits < _ROUNDING_TOLERANCE] = 0
    excluded_ids = [model.find_id(target)] + [
        key for key, observation in problem.evidence.items() if observation.state is not None
    ]
    candidates = np.flatnonzero(~np.isin(model.variable_ids, excluded_ids))
    order = candidates[np.argsort(-bits[candidates], kind="stable")]
    share = np.minimum(bits[order] / max(target_entropy, _ROUNDING_TOLERANCE), 1)
    index = pd.Index([model.get_variable_name(variable) for variable in order], name="variable")
    frame = pd.DataFrame({"bits": bits[order], "share": share}, index)
    return tag_result(frame, ResultKind.VALUE_OF_INFORMATION)


def _compute_entropies(model: Snapshot, marginals: Floats) -> Floats:
    """Compute each variable's entropy in bits, from `marginals` flat over all states."""
    # Importing scipy.special for `entr` takes many times longer than a typical call of the caller.
    terms = marginals * np.log2(marginals, out=np.zeros_like(marginals), where=marginals > 0)
    return -np.add.reduceat(terms, model.state_start[:-1])
