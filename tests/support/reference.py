"""Independent answers to test against: enumeration, and files with known posteriors."""

import itertools
import json
import math
from fractions import Fraction
from pathlib import Path

import pytest

import tonggraph_nb as tg
from harness.paths import MODELS

DATA = Path(__file__).parents[1] / "data"
CASES = {case["file"]: case for case in json.loads((DATA / "cases/expected.json").read_text())}
needs_models = pytest.mark.skipif(
    not MODELS.is_dir(), reason="the third-party models in ../shared/models are not here"
)


def enumerate_joint_weights(graph, evidence=None):
    """Each joint state's weight, as an exact fraction, keyed by a tuple of state labels."""
    variables, factors = graph.variables(), graph.factors()
    evidence = graph.get_evidence() | (evidence or {})
    weights = {}
    for joint in itertools.product(*(range(len(variable.states)) for variable in variables)):
        index_by_id = {variable.id: state for variable, state in zip(variables, joint, strict=True)}
        terms = [
            factor.table[tuple(index_by_id[id] for id in factor.variables)] for factor in factors
        ]
        for variable in variables:
            label, observation = (
                variable.states[index_by_id[variable.id]],
                evidence.get(variable.name),
            )
            terms.append(variable.prior[index_by_id[variable.id]] if variable.prior else 1)
            if observation is not None:
                terms.append(
                    observation.get(label, 0)
                    if isinstance(observation, dict)
                    else int(observation == label)
                )
        labels = tuple(variable.states[index_by_id[variable.id]] for variable in variables)
        weights[labels] = math.prod(map(Fraction, terms)) if all(terms) else Fraction(0)
    return weights


def compute_log(fraction):
    return math.log(fraction.numerator) - math.log(fraction.denominator)


def compute_log_partition(graph):
    """ln Z. If there is no plain factor, a variable with no distribution is uniform."""
    total = sum(enumerate_joint_weights(graph).values())
    if all(factor.is_cpd for factor in graph.factors()):
        children = {factor.variables[0] for factor in graph.factors()}
        uniform = [v for v in graph.variables() if not v.prior and v.id not in children]
        total /= math.prod(len(variable.states) for variable in uniform)
    return compute_log(total)


def enumerate_marginals(graph, evidence=None, combine=sum):
    """{(variable, state): probability}, or None if the evidence is impossible."""
    weights = enumerate_joint_weights(graph, evidence)
    if not any(weights.values()):
        return None
    result = {}
    for axis, variable in enumerate(graph.variables()):
        parts = [
            combine(weight for joint, weight in weights.items() if joint[axis] == state)
            for state in variable.states
        ]
        for state, part in zip(variable.states, parts, strict=True):
            result[variable.name, state] = float(part / sum(parts))
    return result


def to_probability_dict(posteriors):
    return posteriors["probability"].to_dict()


def build_tight_approx(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-290)


def enumerate_joint(graph, names):
    axes = [graph.get_variable(name).id for name in names]
    table, weights = {}, enumerate_joint_weights(graph)
    for joint, weight in weights.items():
        key = tuple(joint[axis] for axis in axes)
        table[key] = table.get(key, 0) + weight
    total = sum(weights.values())
    return {key if len(key) > 1 else key[0]: float(weight / total) for key, weight in table.items()}


def is_possible(graph, evidence):
    return any(enumerate_joint_weights(graph, evidence).values())


def drop_observation(evidence, name):
    return {other: observation for other, observation in evidence.items() if other != name}


def read_shared_model(name):
    (path,) = (MODELS / "bif").glob(f"{name}.bif*")
    return tg.read(path)


def build_likely_evidence(graph, stride):
    """One variable in every `stride`, with its state in the most probable assignment."""
    return dict(list(graph.most_probable().assignment.items())[1::stride])
