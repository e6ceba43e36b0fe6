"""An edit changes only the requested part of a model's distribution."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tonggraph_nb as tg
from tests.support.reference import (
    enumerate_joint_weights,
    enumerate_marginals,
    to_probability_dict,
)
from tests.support.strategies import PLAIN_NAMES, bayesian_networks

ROWS = [[0.9, 0.1], [0.2, 0.8]]
NETWORKS = bayesian_networks(PLAIN_NAMES, st.floats(0.01, 1) | st.just(0.0))


def compute_marginal(graph, name):
    return {
        state: p for (variable, state), p in enumerate_marginals(graph).items() if variable == name
    }


@pytest.fixture
def lawn():
    graph = tg.Graph()
    graph.add_variable(name="Rain", prior={"p": 0.2})
    graph.add_variable(name="Grass", states=["dry", "wet"], prior=[0.9, 0.1])
    return graph


def test_set_prior_replaces_a_parentless_cpd():
    asia = tg.examples.load("asia")
    asia.set_prior("Asia", {"p": 0.3})
    assert compute_marginal(asia, "Asia")["true"] == pytest.approx(0.3)
    assert asia.get_variable("Asia").prior is None
    with pytest.raises(tg.ModelError, match=r"its distribution is P\(XRay \| Either\)"):
        asia.set_prior("XRay", {"p": 0.3})


def test_set_prior_replaces_both_a_prior_and_a_cpd(lawn):
    lawn.add_cpd("Rain", [], [0.5, 0.5], keep_prior=True)
    lawn.set_prior("Rain", [1, 3])
    assert compute_marginal(lawn, "Rain")["true"] == pytest.approx(0.75)


def test_set_cpd_and_read_table_replace_the_prior(lawn, tmp_path):
    other = lawn.copy()
    lawn.set_cpd("Grass", ["Rain"], ROWS)
    tg.write_table(lawn, "Grass", tmp_path / "grass.csv")
    tg.read_table(other, "Grass", tmp_path / "grass.csv", parents=["Rain"])
    for graph in (lawn, other):
        assert compute_marginal(graph, "Grass")["wet"] == pytest.approx(0.24)


def test_a_refused_cpd_leaves_the_prior(lawn):
    with pytest.raises(tg.ModelError, match="sums to"):
        lawn.set_cpd("Grass", [], [0.5, 0.1])
    assert lawn.get_variable("Grass").prior == (0.9, 0.1)


def test_set_cpd_takes_a_set_of_parents_only_with_labelled_values(sprinkler):
    expected, frame = enumerate_marginals(sprinkler), sprinkler.get_table("WetGrass")
    with pytest.raises(tg.ModelError, match="set"):
        sprinkler.set_cpd("WetGrass", {"Rain", "Sprinkler"}, frame.to_numpy())
    sprinkler.set_cpd("WetGrass", {"Rain", "Sprinkler"}, frame)
    assert enumerate_marginals(sprinkler) == pytest.approx(expected)


def test_a_kept_prior_survives_other_edits_files_and_generated_code(lawn, tmp_path):
    lawn.add_cpd("Grass", ["Rain"], ROWS, keep_prior=True)
    lawn.set_table("Grass", ROWS)
    lawn.set_parents("Grass", ["Rain"])
    tg.write(lawn, tmp_path / "lawn.db")
    exec(tg.to_python(lawn), scope := {})
    for graph in (lawn, tg.read(tmp_path / "lawn.db"), scope["graph"]):
        assert compute_marginal(graph, "Grass")["wet"] == pytest.approx(0.024 / (0.024 + 0.684))


def test_removing_earthquake_keeps_the_probability_of_the_alarm():
    graph = tg.examples.load("burglary")
    graph.add_evidence("JohnCalls", True)
    graph.remove_variable("Earthquake")
    graph.remove_evidence()
    assert compute_marginal(graph, "Alarm")["true"] == pytest.approx(0.002516442)


@given(NETWORKS, st.data())
def test_removing_parents_keeps_the_joint_of_the_child_and_the_other_parents(graph, data):
    names = [variable.name for variable in graph.variables()]
    child = max(names, key=lambda name: len(graph.get_parents(name)))
    parents = data.draw(st.permutations(graph.get_parents(child)))
    remaining = parents[: data.draw(st.integers(0, len(parents)))]

    def compute_family_joint():
        joint = {}
        for states, weight in enumerate_joint_weights(graph).items():
            key = tuple(states[names.index(name)] for name in [child, *remaining])
            joint[key] = joint.get(key, 0) + float(weight)
        return joint

    expected = compute_family_joint()
    graph.set_parents(child, remaining)
    assert compute_family_joint() == pytest.approx(expected, abs=1e-12)
    assert graph.get_factor(child).rows.sum(axis=1) == pytest.approx(1)


def test_removing_a_parent_accounts_for_plain_factors_and_a_kept_prior(lawn):
    lawn.add_cpd("Grass", ["Rain"], ROWS, keep_prior=True)
    lawn.add_variable(name="Season", prior=[0.3, 0.7])
    lawn.add_factor_table(["Season", "Rain"], [5, 1, 1, 9])
    expected = compute_marginal(lawn, "Grass")
    lawn.set_parents("Grass", [])
    assert compute_marginal(lawn, "Grass") == pytest.approx(expected)


def test_a_plain_factor_is_weighted_by_the_removed_variable(lawn):
    lawn.add_factor_table(["Rain"], [1, 2])
    lawn.add_factor_table(["Grass", "Rain"], [5, 1, 1, 9])
    expected = compute_marginal(lawn, "Grass")
    lawn.remove_variable("Rain")
    assert compute_marginal(lawn, "Grass") == pytest.approx(expected)


def test_a_variable_can_be_removed_from_a_grid_too_wide_for_exact_inference():
    grid = tg.examples.ising_grid(60, 60)
    grid.remove_variable(1830)
    assert grid.variable_count() == 3599


def test_a_parent_can_be_removed_from_an_impossible_model(lawn):
    lawn.set_cpd("Grass", ["Rain"], ROWS)
    lawn.add_factor_table(["Rain"], [0, 1])
    lawn.add_factor_table(["Rain"], [1, 0])
    lawn.remove_variable("Rain")
    assert lawn.get_factor("Grass").values == pytest.approx([0.55, 0.45])


@pytest.mark.parametrize(
    ("states", "new_label"), [(["no", "yes"], "yes"), ([1, 2], "2"), (["TRUE", "FALSE"], "TRUE")]
)
def test_new_labels_rename_the_states(sprinkler, states, new_label):
    expected = compute_marginal(sprinkler, "WetGrass")
    sprinkler.set_states("Rain", states)
    assert compute_marginal(sprinkler, "WetGrass") == pytest.approx(expected)
    assert sprinkler.get_table("Rain")[new_label].tolist() == [0.2, 0.8]


def test_renaming_all_states_keeps_the_evidence(sprinkler):
    sprinkler.add_evidence("Rain", True)
    sprinkler.set_states("Rain", ["no", "yes"])
    assert sprinkler.get_evidence() == {"Rain": "yes"}


def test_another_count_of_new_labels_needs_uniform_tables(sprinkler):
    with pytest.raises(tg.ModelError, match="no label in common"):
        sprinkler.set_states("Rain", ["none", "light", "heavy"])
    sprinkler.set_parents(sprinkler.add_variable(name="Mud"), ["Rain"])
    sprinkler.set_states("Mud", ["none", "light", "heavy"])
    assert sprinkler.get_factor("Mud").values == pytest.approx([1 / 3] * 6)


def test_an_added_state_has_the_mean_likelihood_under_soft_evidence(sprinkler):
    sprinkler.add_evidence("Rain", {"false": 0.2, "true": 0.6})
    sprinkler.set_states("Rain", ["false", "hail", "true"])
    expected = {"false": 0.2, "hail": 0.4, "true": 0.6}
    assert sprinkler.get_evidence()["Rain"] == pytest.approx(expected)


def test_a_variable_with_no_distribution_is_uniform_in_the_log_partition():
    graph = tg.Graph()
    graph.add_variable(name="Coin")
    graph.add_variable(name="Die", states=range(6))
    graph.add_cpd(graph.add_variable(name="Call"), ["Coin"], ROWS)
    assert math.exp(graph.log_partition({"Call": True})) == pytest.approx(0.45)
    assert math.exp(graph.log_partition({"Coin": True, "Die": 2})) == pytest.approx(1 / 12)


def test_a_query_keeps_the_requested_order(sprinkler):
    expected = enumerate_marginals(sprinkler)
    for names in (["Rain", "Cloudy"], ["WetGrass", "Cloudy", "Rain", "Sprinkler"]):
        frame = sprinkler.query([*names, names[0]])
        assert list(frame.index.unique("variable")) == names
        assert to_probability_dict(frame) == pytest.approx(
            {key: expected[key] for key in frame.index}
        )
        assert np.isclose(frame.loc["Rain"].loc["true", "probability"], 0.5)


@pytest.mark.parametrize("joint", [False, True])
def test_a_query_records_the_evidence_that_it_used(sprinkler, joint):
    sprinkler.add_variable(name="Moon")
    sprinkler.add_evidence("WetGrass", True)
    sprinkler.add_evidence("Cloudy", True)
    frame = sprinkler.query(
        "Rain", {"WetGrass": None, "Moon": {"false": 1, "true": 2}}, joint=joint
    )
    evidence = {"Cloudy": "true", "Moon": {"false": 1, "true": 2}}
    assert frame.attrs == {"evidence": evidence, "is_exact": True}
    assert frame["probability"].tolist() == pytest.approx([0.2, 0.8])
