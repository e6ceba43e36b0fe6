import math

import pytest
from hypothesis import assume, given, settings

import tonggraph_nb as tg
from tests.support.reference import (
    CASES,
    DATA,
    drop_observation,
    enumerate_joint_weights,
    enumerate_marginals,
    is_possible,
)
from tests.support.strategies import WIDE_RANGE_WEIGHTS, mixed_models
from tonggraph_nb.diagnose import leave_one_out
from tonggraph_nb.inference import exact


@pytest.mark.slow
@pytest.mark.parametrize("cost_ratio", [0, math.inf], ids=["derivatives", "separate queries"])
@settings(max_examples=40)
@given(case=mixed_models(WIDE_RANGE_WEIGHTS, observed=(1, 4)))
def test_leaving_one_out_matches_enumeration(cost_ratio, case):
    graph, evidence = case
    assume(is_possible(graph, evidence))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(leave_one_out, "_LOG_DOMAIN_COST_RATIO", cost_ratio)
        impacts, surprisals = (
            tg.evidence_impact(graph, "V1", evidence),
            tg.surprise(graph, evidence),
        )
    with_all = enumerate_marginals(graph, evidence)
    for name, observation in evidence.items():
        expected = enumerate_marginals(graph, drop_observation(evidence, name))
        for state, row in impacts.loc[name].iterrows():
            assert row["without"] == pytest.approx(expected["V1", state], rel=1e-8)
            assert row["without"] + row["shift"] == pytest.approx(with_all["V1", state], abs=1e-9)
        weights = observation if isinstance(observation, dict) else {observation: 1}
        probability = sum(expected[name, state] * w for state, w in weights.items()) / max(
            weights.values()
        )
        assert surprisals["probability"][name] == pytest.approx(probability, rel=1e-8)
    assert surprisals["probability"].is_monotonic_increasing
    total_shifts = impacts["shift"].abs().groupby("left_out", sort=False).sum()
    assert (total_shifts.diff().dropna() < 1e-12).all()


@pytest.mark.slow
@given(mixed_models())
def test_information_matches_enumeration(case):
    graph, evidence = case
    assume(is_possible(graph, evidence))
    result, weights = (
        tg.value_of_information(graph, "V0", evidence),
        enumerate_joint_weights(graph, evidence),
    )
    observed_names = {
        name for name, observation in evidence.items() if isinstance(observation, str)
    }
    assert set(result.index) == {v.name for v in graph.variables()} - observed_names - {"V0"}

    def compute_entropy(*axes):
        marginal = {}
        for joint, weight in weights.items():
            key = tuple(joint[axis] for axis in axes)
            marginal[key] = marginal.get(key, 0) + weight
        return -sum(
            p * math.log2(p) for w in marginal.values() if (p := w / sum(marginal.values()))
        )

    for name, bits in result["bits"].items():
        variable_id = int(name[1:])
        assert bits == pytest.approx(
            compute_entropy(0) + compute_entropy(variable_id) - compute_entropy(0, variable_id),
            abs=1e-9,
        )
    assert result["bits"].is_monotonic_decreasing


def test_400_observations_need_one_marginal_query(monkeypatch):
    calls, compute_marginals = [], exact.compute_marginals
    monkeypatch.setattr(
        exact, "compute_marginals", lambda *a, **k: calls.append(1) or compute_marginals(*a, **k)
    )
    graph, evidence = tg.read(DATA / "cases/many_flaws.bif"), CASES["many_flaws.bif"]["evidence"]
    impacts = tg.evidence_impact(graph, "Batch", evidence)
    assert len(calls) == 1
    expected = graph.query("Batch", drop_observation(evidence, "Flaw7"))["probability"]
    assert list(impacts.loc["Flaw7", "without"]) == pytest.approx(list(expected))


def test_stored_evidence_is_used_and_no_evidence_gives_empty_frames(sprinkler):
    assert tg.evidence_impact(sprinkler, "Rain").empty
    assert tg.surprise(sprinkler).empty
    sprinkler.add_evidence("Cloudy", True)
    surprisals = tg.surprise(sprinkler, {"Rain": False})
    assert surprisals.loc["Cloudy"].tolist() == ["Cloudy=true", pytest.approx(0.2), "false"]


@pytest.mark.parametrize(
    "call",
    [
        tg.surprise,
        tg.propagation_errors,
        lambda graph, evidence: tg.evidence_impact(graph, "Rain", evidence),
        lambda graph, evidence: tg.value_of_information(graph, "Rain", evidence),
        lambda graph, evidence: tg.sensitivity(graph, "Rain", True, evidence),
        lambda graph, evidence: tg.suggest_changes(graph, "Rain", True, 0.5, evidence),
        lambda graph, evidence: tg.radius_sweep(graph, "Rain", evidence),
        lambda graph, evidence: tg.independence(graph, "Rain", "Sprinkler", evidence).path,
    ],
)
def test_none_overrides_stored_evidence(sprinkler, call):
    expected = call(sprinkler, {"WetGrass": True})
    sprinkler.add_evidence("Cloudy", False)
    assert call(sprinkler, {"WetGrass": True, "Cloudy": None}).equals(expected)
