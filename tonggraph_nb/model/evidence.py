"""Parse hard and soft evidence, and merge the stored evidence with that of one call."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from tonggraph_nb.errors import ModelError, format_list
from tonggraph_nb.model.inputs import EvidenceLike, Observation
from tonggraph_nb.model.labels import is_blank, is_missing, select_na_labels
from tonggraph_nb.model.model import Model
from tonggraph_nb.model.records import Evidence, Variable, VariableId, VariableKey
from tonggraph_nb.model.values import parse_state_weights


def build_evidence(variable: Variable, observation: object) -> Evidence:
    """Build hard evidence from a state or `{"state": s}`, or soft from `{state: likelihood}`."""
    if isinstance(observation, str):  # fast path: the isinstance checks below are slow
        return _build_hard_evidence(variable, observation)
    if isinstance(observation, Mapping) and list(observation) == ["state"]:
        is_weight = "state" in variable.states and not isinstance(observation["state"], str)
        observation = observation if is_weight else observation["state"]
    if is_missing(observation) or (isinstance(observation, Mapping) and not observation):
        raise ModelError(
            f"The evidence on {variable.name!r} names no state. "
            f"Give one of {format_list(variable.states)}."
        )
    if isinstance(observation, Mapping | pd.Series):
        weights = parse_state_weights(variable, observation, "soft evidence")
        return Evidence(None, variable.id, None, tuple(weights.tolist()))
    return _build_hard_evidence(variable, observation)


def _build_hard_evidence(variable: Variable, state: object) -> Evidence:
    index = variable.find_state(state)
    indicator = (0.0,) * index + (1.0,) + (0.0,) * (len(variable.states) - index - 1)
    return Evidence(None, variable.id, variable.states[index], indicator)


def add_evidence(model: Model, variable: VariableKey, observation: Observation) -> int:
    with model.transaction():
        evidence = build_evidence(model.variables.find_record(variable), observation)
        evidence_id = model.allocate_id("evidence")
        model.put("evidence", evidence.variable_id, replace(evidence, id=evidence_id))
    return evidence_id


def remove_evidence(model: Model, variable: VariableKey | None) -> None:
    with model.transaction():
        ids = list(model.evidence) if variable is None else [model.variables.find_id(variable)]
        for variable_id in ids:
            model.put("evidence", variable_id, None)


def merge_evidence(model: Model, overrides: EvidenceLike | None) -> dict[VariableId, Evidence]:
    """Return the stored evidence by variable id, with `overrides` replacing or retracting it."""
    if overrides is None:
        return dict(model.evidence)
    if not isinstance(overrides, Mapping | pd.Series):
        raise ModelError(
            f"evidence must map variables to states, as in {{'Grass': 'wet'}}, not {overrides!r}."
        )
    if isinstance(overrides, pd.Series):
        _reject_ambiguous_ids(model, overrides.index)
    parsed: dict[VariableId, Evidence | None] = {}
    for key, observation in overrides.items():
        variable = model.variables.find_record(key)
        evidence = parse_observation(variable, observation)
        if variable.id in parsed and parsed[variable.id] != evidence:
            raise ModelError(f"The evidence gives {variable.name!r} twice, in different states.")
        parsed[variable.id] = evidence
    return {
        variable_id: evidence
        for variable_id, evidence in (model.evidence | parsed).items()
        if evidence is not None
    }


def parse_observation(variable: Variable, observation: object) -> Evidence | None:
    """Parse one value of `evidence=`. None, NaN and blank text mean unobserved, and give None."""
    if not is_blank(observation):
        return build_evidence(variable, observation)
    is_pandas_na = observation is not None and is_missing(observation)
    if is_pandas_na and (states := select_na_labels(variable.states)):
        raise ModelError(
            f"The evidence on {variable.name!r} is a missing value, which is also how pandas reads "
            f"its state {states[0]!r}. Read the data with keep_default_na=False, or use dropna()."
        )
    return None


def _reject_ambiguous_ids(model: Model, keys: Iterable[object]) -> None:
    """Raise if an integer label of a Series, read as a name, is a variable with another id."""
    for key in keys:
        if not isinstance(key, int | np.integer):
            continue
        if model.variables.get_id_by_name(str(key)) not in (None, key):
            raise ModelError(
                f"The evidence has the integer label {key}, which could be a variable id or the "
                f"variable named '{key}'. For names use rename(str); for ids pass a dict."
            )


def to_observation(evidence: Evidence, states: tuple[str, ...]) -> str | dict[str, float]:
    """Convert evidence to the form that `build_evidence` accepts."""
    return evidence.state or dict(zip(states, evidence.weights, strict=True))
