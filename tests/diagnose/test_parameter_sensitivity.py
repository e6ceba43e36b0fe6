import itertools
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import tonggraph_nb as tg
from tests.support.reference import (
    CASES,
    DATA,
    enumerate_marginals,
    is_possible,
    needs_models,
    read_shared_model,
)
from tests.support.strategies import SPARSE_WEIGHTS, WIDE_RANGE_WEIGHTS, mixed_models
from tonggraph_nb.inference import exact


def enumerate_changed_posterior(graph, evidence, target, cell, change):
    """P(target = "a") in exact fractions, with one entry moved. It may leave the range 0 to 1."""
    variables = graph.variables()
    tables = {f.id: (f.row_order, f.rows, f.is_cpd) for f in graph.factors()}
    tables |= {v.name: ((v.id,), np.array([v.prior]), True) for v in variables if v.prior}
    tables = {k: (s, np.vectorize(Fraction)(rows), d) for k, (s, rows, d) in tables.items()}
    _, rows, is_distribution = tables[cell.variable if pd.isna(cell.factor) else cell.factor]
    row = rows[cell.row]
    if is_distribution:
        shares = np.array([v * (index != cell.column) for index, v in enumerate(row)])
        if not shares.any():
            shares = np.array([Fraction(index != cell.column) for index in range(len(row))])
        if shares.any():
            row -= change * shares / shares.sum()
        else:
            change = 0
    row[cell.column] += change
    weights = [Fraction(0), Fraction(0)]
    for joint in itertools.product(*(range(len(v.states)) for v in variables)):
        weight = Fraction(1)
        for variable, index in zip(variables, joint, strict=True):
            observation, label = (
                evidence.get(variable.name, variable.states[index]),
                variable.states[index],
            )
            weight *= Fraction(
                observation[label] if isinstance(observation, dict) else observation == label
            )
        for scope, table, _ in tables.values() if weight else ():
            shape = [len(variables[variable_id].states) for variable_id in scope]
            weight *= table.reshape(shape)[tuple(joint[variable_id] for variable_id in scope)]
        weights[joint[target] > 0] += weight
    return weights[0] / sum(weights) if sum(weights) else None


@pytest.mark.slow
@pytest.mark.parametrize("entries", [SPARSE_WEIGHTS, WIDE_RANGE_WEIGHTS])
@settings(max_examples=40)
@given(data=st.data())
def test_derivatives_match_finite_differences(entries, data):
    graph, evidence = data.draw(mixed_models(entries))
    assume(is_possible(graph, evidence))
    target = data.draw(st.integers(0, graph.variable_count() - 1))
    result = tg.sensitivity(graph, target, "a", evidence)
    count = sum(len(f.values) for f in graph.factors())
    assert len(result) == count + sum(len(v.prior or ()) for v in graph.variables())
    assert result.attrs["posterior"] == pytest.approx(
        enumerate_marginals(graph, evidence)[f"V{target}", "a"]
    )
    step = Fraction(1, 10**300)
    for cell in result.itertuples():
        before, after = (
            enumerate_changed_posterior(graph, evidence, target, cell, h) for h in (0, step)
        )
        # Rounding is relative to θ·∂lnZ/∂θ, which is at most 1.
        tolerance = (
            1e-9 if entries is SPARSE_WEIGHTS else 1e-9 * max(1, result["derivative"].abs().max())
        )
        assert cell.derivative == pytest.approx(float((after - before) / step), 1e-6, tolerance)


@settings(max_examples=30)
@given(mixed_models(plain=False))
def test_lowered_and_raised_match_enumeration(case):
    graph, evidence = case
    assume(is_possible(graph, evidence))
    for cell in tg.sensitivity(graph, "V1", "a", evidence, step=0.25).head(6).itertuples():
        for actual, change in (
            (cell.lowered, -min(cell.value, 0.25)),
            (cell.raised, min(1 - cell.value, 0.25)),
        ):
            expected = enumerate_changed_posterior(graph, evidence, 1, cell, Fraction(change))
            assert np.isnan(actual) or actual == pytest.approx(float(expected), abs=1e-9)
            assert not np.isnan(actual) or abs(change) < 0.25 or cell.value in (0.25, 0.75)


def enumerate_after_step(graph, evidence, cell, change):
    """The posterior of V1, or NaN. An increase is limited to the sum of the rest of the row."""
    factor = None if pd.isna(cell.factor) else graph.get_factor(int(cell.factor))
    if factor is None or factor.is_cpd:
        row = factor.rows[cell.row] if factor else graph.get_variable(cell.variable).prior
        remainder = sum(map(Fraction, row)) - Fraction(cell.value)
        change = remainder if change == 1 else min(change, remainder)
    else:
        change *= Fraction(factor.rows.max())
    change = max(change, -Fraction(cell.value))
    posterior = enumerate_changed_posterior(graph, evidence, 1, cell, change)
    return np.nan if posterior is None else float(posterior)


@pytest.mark.slow
@pytest.mark.parametrize("entries", [SPARSE_WEIGHTS, WIDE_RANGE_WEIGHTS])
@settings(max_examples=40)
@given(data=st.data(), step=st.sampled_from([0.137, 1]))
def test_a_step_gives_nan_only_for_impossible_evidence(entries, data, step):
    graph, evidence = data.draw(mixed_models(entries))
    assume(is_possible(graph, evidence))
    for cell in tg.sensitivity(graph, "V1", "a", evidence, step=step).head(12).itertuples():
        change = Fraction(step)
        expected = [enumerate_after_step(graph, evidence, cell, sign * change) for sign in (-1, 1)]
        assert [cell.lowered, cell.raised] == pytest.approx(expected, abs=1e-9, nan_ok=True)


def build_screening_test(false_positive_rate):
    graph = tg.Graph()
    graph.add_variable(name="Disease", prior=[0.95, 0.05])
    graph.add_variable(name="Test")
    graph.add_cpd("Test", ["Disease"], [1 - false_positive_rate, false_positive_rate, 0.01, 0.99])
    return graph


@pytest.mark.parametrize(("rate", "expected"), [(1e-8, 0), (1e-300, 0), (0, np.nan)])
def test_prior_lowered_to_zero_avoids_cancellation(rate, expected):
    result = tg.sensitivity(build_screening_test(rate), "Disease", True, {"Test": True})
    lowered = result.set_index("entry").loc["prior(Disease=true)", "lowered"]
    assert lowered == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("rate", [1e-8, 1e-20, 1e-200])
def test_a_change_that_makes_the_evidence_rare_is_suggested(rate):
    changes = tg.suggest_changes(build_screening_test(rate), "Disease", True, 0.5, {"Test": True})
    new_values = changes.set_index("entry")["new_value"]
    assert new_values["prior(Disease=true)"] / rate == pytest.approx(1 / (0.99 + rate))
    assert new_values["P(Test=true | Disease=true)"] / rate == pytest.approx(0.95 / 0.05)


@pytest.mark.parametrize("parents", [[], ["Disease"]])
def test_a_prior_beside_a_cpd_is_changed_alone(parents):
    graph = build_screening_test(0.1)
    graph.add_variable(name="Fever", prior=[0.3, 0.7])
    rows = [[0.6, 0.4]] * (1 + len(parents))
    graph.add_cpd("Fever", parents, rows, keep_prior=True)
    changes = tg.suggest_changes(graph, "Fever", True, 0.5)
    tg.apply_change(graph, changes[changes["entry"] == "prior(Fever=true)"].iloc[0])
    assert graph.get_variable("Fever").prior == pytest.approx((0.4, 0.6))
    assert graph.get_factor("Fever").rows == pytest.approx(np.array(rows))


@pytest.mark.slow
@pytest.mark.parametrize("entries", [SPARSE_WEIGHTS, WIDE_RANGE_WEIGHTS])
@settings(max_examples=40)
@given(data=st.data(), target_probability=st.sampled_from([0.3, 0.55, 0.9, 0, 1]))
def test_suggested_changes_reach_their_target(entries, data, target_probability):
    graph, evidence = data.draw(mixed_models(entries))
    assume(is_possible(graph, evidence))
    changes = tg.suggest_changes(graph, "V1", "a", target_probability, evidence)
    for _, change in changes.iterrows():
        with pytest.raises(InterruptedError), graph.transaction():  # noqa: PT012
            tg.apply_change(graph, change)
            assert enumerate_marginals(graph, evidence)["V1", "a"] == pytest.approx(
                target_probability, abs=1e-7
            )
            raise InterruptedError


@settings(max_examples=30)
@given(mixed_models(plain=False))
def test_no_entry_that_could_reach_the_target_is_missed(case):
    graph, evidence = case
    assume(is_possible(graph, evidence))
    changes = tg.suggest_changes(graph, "V1", "a", 0.43, evidence)
    assert (np.diff(changes["change"].abs()) > -1e-9).all()
    for cell in tg.sensitivity(graph, "V1", "a", evidence).itertuples():
        ends = (Fraction(end) - Fraction(cell.value) for end in (0.001, 0.999))
        low, high = sorted(
            enumerate_changed_posterior(graph, evidence, 1, cell, end) for end in ends
        )
        assert not low < 0.43 < high or cell.entry in set(changes["entry"])


def test_all_derivatives_need_two_calibrations(monkeypatch):
    calls, log_derivatives = [], exact.log_derivatives
    monkeypatch.setattr(exact, "log_derivatives", lambda *a: calls.append(1) or log_derivatives(*a))
    result = tg.sensitivity(tg.examples.load("asia"), "LungCancer", True, {"XRay": True})
    assert (len(calls), len(result)) == (2, 36)
    assert (result[result["value"] == 0]["derivative"] != 0).all()


def test_suggest_changes_handles_evidence_of_probability_1e_798():
    case = CASES["many_flaws.bif"]
    graph = tg.read(DATA / "cases/many_flaws.bif")
    state = next(iter(case["posterior"]))
    tg.apply_change(graph, tg.suggest_changes(graph, "Batch", state, 0.5, case["evidence"]).iloc[0])
    assert graph.query("Batch", case["evidence"])["probability"].iloc[0] == pytest.approx(0.5)


def test_overflowing_derivative_is_infinite():
    graph = tg.Graph()
    graph.add_variable(name="Cause", prior=[1, 0])
    graph.add_factor_tables([[0]] * 4, [1e-100, 1])
    result = tg.sensitivity(graph, "Cause", True)
    assert list(result["derivative"]) == [-np.inf, np.inf, *[0] * 8]


def test_invalid_arguments_raise_model_error(sprinkler):
    changes = tg.suggest_changes(sprinkler, "Rain", True, 0.6)
    tg.apply_change(sprinkler, changes.iloc[0])
    assert tg.suggest_changes(sprinkler, "Rain", True, 0.6).empty
    for call, message in [
        (lambda: tg.apply_change(sprinkler, changes.iloc[0]), "is no longer"),
        (lambda: tg.apply_change(sprinkler, changes), "one row"),
        (lambda: tg.suggest_changes(sprinkler, "Rain", True, 60), "from 0 to 1, not 60"),
        (lambda: tg.sensitivity(sprinkler, "Rian", True), "Did you mean 'Rain'"),
        (lambda: tg.sensitivity(sprinkler, "Rain", "yes"), "no state 'yes'"),
        (lambda: tg.sensitivity(sprinkler, "Rain", True, step=0), "step must be"),
    ]:
        with pytest.raises(tg.ModelError, match=message):
            call()


@needs_models
def test_diagnostics_locate_a_reversed_row_in_alarm():
    graph = read_shared_model("alarm")
    case = {"HISTORY": "TRUE", "CVP": "HIGH", "PCWP": "HIGH", "BP": "LOW", "HRBP": "HIGH"}
    expected = graph.query("LVFAILURE", case)["probability"]["LVFAILURE", "TRUE"]
    rows = graph.get_factor("HISTORY").rows.copy()
    rows[0] = rows[0, ::-1]
    graph.set_table("HISTORY", rows)

    assert tg.surprise(graph, case).index[0] == "HISTORY"
    assert tg.sensitivity(graph, "LVFAILURE", "TRUE", case)["table"][0] == "P(HISTORY | LVFAILURE)"
    changes = tg.suggest_changes(graph, "LVFAILURE", "TRUE", expected, case)
    swapped = changes[(changes["variable"] == "HISTORY") & (changes["row"] == 0)]
    assert list(swapped["new_value"]) == pytest.approx(rows[0, ::-1])
