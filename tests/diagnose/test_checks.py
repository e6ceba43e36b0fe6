import numpy as np
import pytest
from hypothesis import given

import tonggraph_nb as tg
from tests.support.reference import CASES, DATA, enumerate_marginals
from tests.support.strategies import mixed_models
from tonggraph_nb.examples.classics import CLASSICS
from tonggraph_nb.model.editing import replace_prior


def list_warnings_and_errors(graph):
    findings = tg.check(graph)
    assert findings[["message", "fix"]].map(bool).all(axis=None)
    return [(row.kind, row.variables) for row in findings.itertuples() if row.severity != "info"]


@pytest.mark.parametrize("name", CLASSICS)
def test_classic_models_have_no_warnings(name):
    graph = tg.examples.load(name)
    has_loops = graph.belief_propagation()["diagnostics"]["has_loops"]
    assert (
        tg.check(graph)[["severity", "kind"]].to_numpy().tolist() == [["info", "loops"]] * has_loops
    )


@pytest.mark.parametrize(
    ("edit_graph", "expected"),
    [
        (lambda g: g.remove_factor("Cloudy"), [("no distribution", ("Cloudy",))]),
        (lambda g: replace_prior(g.model, "Rain", [1, 3]), [("prior and CPD", ("Rain",))]),
        (lambda g: g.set_table("Rain", [0.5] * 4), [("uniform table", ("Rain", "Cloudy"))]),
        (lambda g: g.add_factor_table(["Rain"], [2, 2]), [("uniform table", ("Rain",))]),
        (
            lambda g: g.set_parents("Rain", ["Sprinkler", "Cloudy"]),
            [("idle parent", ("Rain", "Sprinkler"))],
        ),
        (lambda g: g.add_factor_table([0, 2], [1, 2, 1, 2]), [("idle variable", ("Cloudy",))]),
        (
            lambda g: g.set_table("Rain", [1, 0, 1, 0]),
            [("idle parent", ("Rain", "Cloudy")), ("impossible state", ("Rain",))],
        ),
        (
            lambda g: (
                g.add_factor_table([0, 1], [1, 2, 3, 4]),
                g.add_factor_table([1, 0], [0.1, 0.3, 0.2, 0.4]),
            ),
            [("duplicate factor", ("Sprinkler", "Cloudy"))],
        ),
        (lambda g: [g.add_factor_table([0, 1], [1, 2, 3, n]) for n in (4, 5)], []),
        (lambda g: g.add_variable(name="Moon", prior=[1, 2]), [("isolated part", ("Moon",))]),
    ],
)
def test_each_defect_produces_only_its_findings(sprinkler, edit_graph, expected):
    assert list_warnings_and_errors(sprinkler) == []
    edit_graph(sprinkler)
    assert list_warnings_and_errors(sprinkler) == expected


def test_impossible_stored_evidence_ranks_first_and_locates_its_zero():
    graph = tg.read(DATA / "cases/locked_door.bif")
    assert "error" not in set(tg.check(graph)["severity"])
    for name, state in CASES["locked_door.bif"]["evidence"].items():
        graph.add_evidence(name, state)
    first_finding = tg.check(graph).iloc[0]
    assert (first_finding.severity, first_finding.variables) == ("error", ("Open", "Key", "Card"))
    assert f"{first_finding.message} {first_finding.fix}" == tg.find_conflict(graph).explanation
    assert graph.get_table(first_finding.factor).iloc[first_finding.row, first_finding.column] == 0


@pytest.mark.slow
@given(mixed_models(observed=(0, 0)))
def test_impossible_states_match_enumeration(case):
    graph, _ = case
    findings, marginals = tg.check(graph), enumerate_marginals(graph)
    assert ("impossible model" in set(findings["kind"])) == (marginals is None)
    impossible_states = findings[findings["kind"] == "impossible state"]
    assert {names[0] for names in impossible_states["variables"]} == {
        n for (n, _), p in (marginals or {}).items() if not p
    }
    for (name,), column in zip(
        impossible_states["variables"], impossible_states["column"], strict=True
    ):
        assert marginals[name, "abc"[column]] == 0


def test_impossible_state_that_arc_consistency_misses_is_reported():
    graph = tg.read(DATA / "cases/diamond.bif")
    for variable in graph.variables()[1:3]:
        graph.set_table(variable.name, np.eye(2))
    assert list_warnings_and_errors(graph) == [("impossible state", ("Differ",))]


def test_underflowed_marginal_is_not_reported_as_impossible():
    graph = tg.Graph()
    ids = graph.add_variables(1151)
    graph.add_factor_tables(np.column_stack([0 * ids[1:], ids[1:]]), [1, 1, 0, 1])
    assert graph.query(0)["probability"].iloc[1] == 0
    assert list_warnings_and_errors(graph) == []


def test_findings_are_truncated_for_each_kind():
    graph = tg.Graph()
    assert tg.check(graph).empty
    graph.add_variables(20_000)
    counts = tg.check(graph)["kind"].value_counts()
    assert counts.to_dict() == {"no distribution": 101, "isolated part": 101}
