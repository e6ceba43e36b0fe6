"""Persist posteriors and trace records in the model, and read them back."""

from collections.abc import Mapping

import numpy as np

from tonggraph_nb.errors import ModelError
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.problem import InferenceProblem, build_problem
from tonggraph_nb.model.reachability import iterate_reachable
from tonggraph_nb.model.records import (
    Floats,
    JsonValue,
    Posterior,
    TraceRecord,
    Variable,
    VariableId,
)

STALE_EPOCH = -1
"""The epoch of a persisted posterior that is not known to match the model."""


def persist_run(
    model: Model,
    problem: InferenceProblem,
    beliefs: Mapping[VariableId, dict[str, float]],
    payload: dict[str, JsonValue],
    residuals: Floats,
) -> int:
    """Store a run's posteriors and its trace record, and return the record's id."""
    with model.transaction():
        is_current = _is_current(model, problem)
        if not is_current and problem.instance_id != model.instance_id:
            raise ModelError(
                "Cannot persist a run of another graph whose variables, tables or evidence "
                "differ from this one's. Run belief_propagation on this graph."
            )
        epoch = model.epoch if is_current else STALE_EPOCH
        for id, belief in beliefs.items():
            if id in model.variables:
                model.put("posteriors", id, Posterior(tuple(belief), tuple(belief.values()), epoch))
        trace_id = model.allocate_id("traces")
        model.put("traces", trace_id, TraceRecord(trace_id, payload, residuals))
    return trace_id


def _is_current(model: Model, problem: InferenceProblem) -> bool:
    """Return whether the call that built `problem` would build an equal one from `model` now."""
    stored, current = (
        {id: evidence.weights for id, evidence in evidence_by_id.items()}
        for evidence_by_id in (problem.stored_evidence, model.evidence)
    )
    query_ids = problem.model.variable_ids[problem.query]
    if (
        stored != current
        or not np.isin(problem.model.variable_ids, model.variables.get_ids()).all()
    ):
        return False
    # Which variables are observed determines the active subgraph; their states do not.
    observed = {
        id: model.variables.get_states(id)[0] for id in problem.evidence if id in problem.model
    }
    overrides: dict[int, str | None] = {id: observed.get(id) for id in (*model.evidence, *observed)}
    rebuilt = build_problem(model, query_ids, overrides, problem.radius)
    return rebuilt.model.has_same_distribution(problem.model)


def find_trace(model: Model, id: int) -> TraceRecord:
    if id not in model.traces:
        raise ModelError(f"There is no trace with id {id!r}. A run with persist=True adds one.")
    return model.traces[id]


def read_posterior(
    model: Model, variable: Variable, *, allow_stale: bool
) -> dict[str, float] | None:
    """Return the persisted posterior, else the posterior metadata, else the prior.

    Unless `allow_stale`, a value that ignores the current tables or evidence is skipped, and the
    result is None if there is no other.
    """
    persisted = model.posteriors.get(variable.id)
    if (
        persisted
        and set(persisted.states) == set(variable.states)
        and (allow_stale or persisted.epoch == model.epoch)
    ):
        by_state = dict(zip(persisted.states, persisted.probabilities, strict=True))
        return {state: by_state[state] for state in variable.states}
    if not allow_stale and _is_inference_required(model, variable.id):
        return None
    uniform = (1 / len(variable.states),) * len(variable.states)
    return dict(zip(variable.states, variable.posterior or variable.prior or uniform, strict=True))


def _is_inference_required(model: Model, variable_id: VariableId) -> bool:
    """Return whether anything but its prior affects the variable. Barren descendants do not."""
    factors = model.factors
    return variable_id in factors.cpd_id_by_child or any(
        id in model.evidence
        or (id != variable_id and model.variables.has_prior(id))
        or not factors.is_cpd[factors.get_incident_factors(id)].all()
        for id in iterate_reachable([variable_id], factors.get_children)
    )
