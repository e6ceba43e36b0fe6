"""Every call matches labels and parses numbers in the same way."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tonggraph_nb as tg
from tonggraph_nb.model.numbers import parse_number

FLOW_ROWS = [[0.9, 0.1], [0.2, 0.8]]


def build_pump(valve_states=("shut", "open"), flow_states=("low", "high")):
    graph = tg.Graph()
    graph.add_variable(name="Valve", states=valve_states, prior=[0.7, 0.3])
    graph.add_variable(name="Flow", states=flow_states)
    graph.add_cpd("Flow", ["Valve"], FLOW_ROWS)
    return graph


def query_probabilities(graph, variable, evidence=None):
    return graph.query(variable, evidence)["probability"].tolist()


@pytest.mark.parametrize(
    ("states", "value", "expected"),
    [
        (["FALSE", "TRUE"], True, 1),
        (["TRUE", "true"], np.True_, 1),
        ([0, 1], 1.0, 1),
        (["01", "02"], 2, 1),
        ([" a", "a"], "a", 1),
        ([" a", "a"], " a", 0),
        (["low", "LOW"], " LOW", 1),
        ([500, 1000], "1,000", 1),
        (["1,000", "1"], 1000, 0),
        ([1.125, 2], "1,125", 0),
        (["-1", "1"], "\u22121.0", 0),
        ([" a", "a"], "a ", None),
        ([1, 10, 1000], "1,000", None),
        ([1, 10, 1000], "1.000", None),
        ([1, 10], "1,000", None),
        (["1,000", "2,000"], 1, None),
        (["0/1", "1/1"], 1, None),
        (["false", "true"], 1, None),
    ],
)
def test_all_calls_use_the_same_state_matching(states, value, expected):
    graph = tg.Graph()
    graph.add_variable(name="A", states=states)
    factor = tg.Factor(["A"], np.arange(len(states)), {"A": states})

    def match_prior():
        copy = graph.copy()
        copy.set_prior("A", {value: 1})
        return np.argmax(copy.get_variable("A").prior)

    for match_state in (
        lambda: graph.get_variable("A").find_state(value),
        lambda: np.argmax(query_probabilities(graph, "A", {"A": value})),
        lambda: np.argmax(query_probabilities(graph, "A", pd.Series({"A": value}))),
        lambda: factor.reduce({"A": value}).table,
        match_prior,
    ):
        if expected is None:
            with pytest.raises(tg.ModelError, match=r"has no state|could be any"):
                match_state()
        else:
            assert match_state() == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [("1,234.5", 1234.5), ("1.234,5", 1234.5), ("1\u202f000", 1000), ("1,000,000", 1e6)],
)
def test_unambiguous_thousands_separators(text, expected):
    assert parse_number(text) == expected


@pytest.mark.parametrize("text", ["1/1,000", "1,00,0", "1,000,5", "10²", "1 1/2", "1/2/3"])
def test_ambiguous_or_malformed_numbers_are_rejected(text):
    with pytest.raises(tg.ModelError):
        parse_number(text)


@given(st.floats(0, allow_infinity=False))
def test_float_round_trips_through_text(value):
    assert parse_number(repr(value)) == parse_number(repr(value).replace(".", ",")) == value


def test_text_in_a_mapping_is_parsed():
    graph = build_pump()
    graph.set_prior("Valve", {"shut": "25%", "open": "3/4"})
    assert graph.get_variable("Valve").prior == (0.25, 0.75)


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, ""])
@pytest.mark.parametrize("container", [dict, pd.Series])
def test_a_missing_value_retracts_stored_evidence_for_one_call(container, missing):
    graph = build_pump([0, 1], [0, 1])
    graph.add_evidence("Valve", 0)
    row = container({"Valve": missing, "Flow": 1.0})
    assert query_probabilities(graph, "Valve", row) == pytest.approx([7 / 31, 24 / 31])
    assert query_probabilities(graph, "Valve") == [1, 0]


def test_ambiguous_integer_labels_of_a_series_are_rejected():
    graph = tg.Graph()
    for name in "12":
        graph.add_variable(name=name)
    with pytest.raises(tg.ModelError, match="variable id or the variable named '1'"):
        graph.query("1", pd.Series({1: True}))
    assert query_probabilities(graph, "2", {1: True}) == [0, 1]


@pytest.mark.parametrize("weight", [0.3, 0.99, 1 - 1e-12])
def test_a_partial_mapping_below_one_is_rejected(weight):
    graph = build_pump()
    for call in (graph.set_prior, graph.add_evidence):
        with pytest.raises(tg.ModelError, match="leaves out 'shut'"):
            call("Valve", {"open": weight})


def test_partial_mapping_sum_tolerates_float_rounding():
    graph = tg.Graph()
    graph.add_variable(name="A", states=list("abcd"), prior={"a": 0.7, "b": 0.2, "c": 0.1})
    assert graph.get_variable("A").prior == pytest.approx([0.7, 0.2, 0.1, 0])


def test_a_series_with_a_repeated_state_is_rejected():
    with pytest.raises(tg.ModelError, match="twice"):
        build_pump().set_prior("Valve", pd.Series([1, 2, 3], ["shut", "open", "open"]))


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, pd.NaT])
def test_a_missing_value_is_not_a_state(missing):
    with pytest.raises(tg.ModelError, match="missing value"):
        tg.Graph().add_variable(states=["clay", missing])


LABELED_ROW = pd.Series({"high": 0.75, "low": 0.25})


@pytest.mark.parametrize(
    "values",
    [
        LABELED_ROW,
        [LABELED_ROW, LABELED_ROW],
        [dict(LABELED_ROW)] * 2,
        pd.DataFrame([LABELED_ROW, LABELED_ROW]),
    ],
)
def test_bulk_values_are_matched_by_label(values):
    graph = tg.Graph()
    ids = graph.add_variables(2, ["low", "high"], values)
    assert [variable.prior for variable in graph.variables()] == [(0.25, 0.75)] * 2
    graph.add_factor_tables(ids[:, None], values)
    assert [factor.values for factor in graph.factors()] == [[0.25, 0.75]] * 2


def test_one_frame_is_matched_to_each_scope():
    graph = tg.Graph()
    for name, states in zip("ABC", ["xy", "yx", "xy"], strict=True):
        graph.add_variable(name=name, states=list(states))
    frame = pd.DataFrame([[1, 2], [3, 4]], ["x", "y"], ["x", "y"])
    graph.add_factor_tables([["A", "B"], ["A", "C"], ["C", "B"]], frame)
    graph.add_factor_tables([["A", "C"], ["C", "A"]], frame.rename_axis(index="A", columns="C"))
    expected = [[2, 1, 4, 3], [1, 2, 3, 4], [2, 1, 4, 3], [1, 2, 3, 4], [1, 3, 2, 4]]
    assert [factor.values for factor in graph.factors()] == expected


def test_labeled_rows_are_matched_or_rejected():
    graph = build_pump()
    graph.set_table("Flow", [LABELED_ROW, {"low": 1}])
    assert graph.get_factor("Flow").values == [0.25, 0.75, 1, 0]
    with pytest.raises(tg.ModelError, match="nested Series"):
        tg.Factor(["A", "B"], [LABELED_ROW, LABELED_ROW])


def test_factor_matches_frames_by_label():
    graph = build_pump()
    states = {"Flow": ("low", "high"), "Valve": ("shut", "open")}
    wide, long = graph.get_table("Flow"), graph.get_table("Flow", long=True)
    expected = tg.Factor(["Flow", "Valve"], np.transpose(FLOW_ROWS), states)
    for frame in (wide, wide.reset_index(), wide.stack(), long, expected.to_frame()):
        reordered = tg.Factor(["Flow", "Valve"], frame.iloc[::-1], states)
        for factor in (reordered, tg.Factor({"Flow", "Valve"}, frame)):
            assert (factor.states, factor.table.tolist()) == (states, expected.table.tolist())
    assert tg.Factor(["A"], pd.Series({1: 3, 0: 1})).table.tolist() == [1, 3]
    expected.table = wide.iloc[::-1] * 10
    assert expected.table.tolist() == [[9, 2], [1, 8]]


def test_a_set_scope_requires_labeled_values():
    graph = build_pump()
    graph.add_variable(name="Leak")
    scope, frame = {"Valve", "Flow"}, graph.get_table("Flow")
    for call in (
        lambda: graph.add_cpd("Leak", scope, [0.5] * 8),
        lambda: graph.add_factor_table(scope, FLOW_ROWS),
        lambda: graph.add_factor_table(scope, frame.rename_axis(index=None, columns=None)),
        lambda: graph.add_factor_tables([scope], FLOW_ROWS),
        lambda: tg.Factor(scope, FLOW_ROWS),
        lambda: tg.Factor(["A", "B"], FLOW_ROWS).transpose({"A", "B"}),
    ):
        with pytest.raises(tg.ModelError, match="as a set"):
            call()
    assert graph.get_factor(graph.add_factor_table(scope, frame)).rows.tolist() == FLOW_ROWS
    graph.add_cpd("Leak", {"Valve"}, FLOW_ROWS)
    assert graph.get_factor("Leak").rows.tolist() == FLOW_ROWS


def test_an_absent_entry_is_zero_only_in_a_normalized_distribution():
    graph = build_pump()
    data = pd.DataFrame({"Valve": ["shut"] * 4 + ["open"] * 2, "Flow": ["low"] * 3 + ["high"] * 3})
    frequencies = data.groupby("Valve").Flow.value_counts(normalize=True)
    for values in (frequencies, frequencies.unstack(), frequencies.unstack("Valve")):
        graph.set_table("Flow", FLOW_ROWS)
        graph.set_table("Flow", values)
        assert graph.get_factor("Flow").values == [0.75, 0.25, 0, 1]
    with pytest.raises(tg.ModelError, match="lacks the row for Valve=open, Flow=low"):
        graph.set_table("Flow", frequencies * 0.99)
    with pytest.raises(tg.ModelError, match="lacks the row"):
        graph.add_factor_table(["Valve", "Flow"], frequencies)


@pytest.mark.parametrize("rate", [1e-2, 1e-5])
def test_a_nearly_symmetric_transposed_table_is_rejected(rate):
    with pytest.raises(tg.ModelError, match="transposed"):
        build_pump().set_table("Flow", [[1 - 2 * rate, rate], [2 * rate, 1 - rate]])


def test_the_table_attribute_is_never_read_as_rows():
    rows = np.array([[0.1, 0.9, 0], [0, 0.1, 0.9], [0.9, 0, 0.1]])
    graph = tg.Graph()
    graph.add_variables(2, ["red", "green", "amber"])
    graph.add_cpd("x1", ["x0"], rows)
    table = graph.get_factor("x1").table
    for values in (table, table.tolist()):
        with pytest.raises(tg.ModelError, match="`table` attribute"):
            graph.set_table("x1", values)
    graph.set_table("x1", rows.T.ravel())
    assert graph.get_factor("x1").rows.tolist() == rows.T.tolist()
