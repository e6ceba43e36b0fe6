"""`posterior` is never stale, and `persist` takes only runs of the same model."""

import pytest

import tonggraph_nb as tg
from tests.support.reference import enumerate_marginals

EDITS = {
    "evidence": lambda graph: graph.add_evidence("WetGrass", True),
    "table": lambda graph: graph.set_table("Cloudy", [0.9, 0.1]),
    "prior": lambda graph: graph.set_prior("Cloudy", [0.9, 0.1]),
    "factor": lambda graph: graph.add_factor_table(["Sprinkler"], [1, 9]),
    "states": lambda graph: graph.set_states("Cloudy", ["true"]),
}
parametrize_edits = pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)


def test_the_stored_values_are_used_while_they_are_current():
    graph = tg.Graph()
    graph.add_variable(name="Rain", prior={"p": 0.2})
    graph.add_variable(name="Wet", posterior={"p": 0.25})
    assert (graph.posterior("Rain")["true"], graph.posterior("Wet")["true"]) == (0.2, 0.25)
    graph.add_cpd("Wet", ["Rain"], [0.9, 0.1, 0.2, 0.8])
    assert graph.posterior("Wet") == pytest.approx({"false": 0.76, "true": 0.24})
    assert graph.posterior("Wet", infer=False)["true"] == 0.25
    graph.belief_propagation(evidence={"Wet": True}, persist=True)
    graph.rename_variable("Wet", "Damp")
    assert graph.posterior("Rain")["true"] == pytest.approx(2 / 3)


@parametrize_edits
def test_an_edit_makes_the_persisted_posterior_stale(sprinkler, edit):
    sprinkler.belief_propagation(persist=True)
    edit(sprinkler)
    assert sprinkler.posterior("Rain")["true"] == pytest.approx(
        enumerate_marginals(sprinkler)["Rain", "true"]
    )
    assert sprinkler.posterior("Rain", infer=False)["true"] == pytest.approx(0.5)


@parametrize_edits
def test_a_run_from_before_an_edit_is_persisted_as_stale(sprinkler, edit):
    run = sprinkler.belief_propagation()
    edit(sprinkler)
    assert sprinkler.persist(run) == 0
    assert sprinkler.posterior("Rain")["true"] == pytest.approx(
        enumerate_marginals(sprinkler)["Rain", "true"]
    )


@parametrize_edits
@pytest.mark.parametrize("radius", [None, 2])
def test_a_run_of_a_diverged_copy_is_refused(sprinkler, edit, radius):
    other = sprinkler.copy()
    edit(other)
    with pytest.raises(tg.ModelError, match="another graph"):
        sprinkler.persist(other.belief_propagation("Rain", radius=radius))
    assert sprinkler.trace_count() == 0


@pytest.mark.parametrize("radius", [None, 0])
def test_a_run_of_an_equal_copy_is_current(sprinkler, radius):
    run = sprinkler.copy().belief_propagation("Rain", {"WetGrass": True}, radius)
    sprinkler.persist(run)
    assert sprinkler.posterior("Rain") == run["beliefs"]["Rain"]


def test_a_run_from_a_rolled_back_transaction_is_not_current(sprinkler):
    runs = []

    def edit_and_fail():
        with sprinkler.transaction():
            sprinkler.set_table("Cloudy", [0, 1])
            runs.append(sprinkler.belief_propagation())
            raise KeyError

    with pytest.raises(KeyError):
        edit_and_fail()
    sprinkler.set_table("Cloudy", [1, 0])
    sprinkler.persist(runs[0])
    assert sprinkler.posterior("Rain")["true"] == pytest.approx(0.2)


def test_a_removed_variable_gets_no_posterior(sprinkler, tmp_path):
    run = sprinkler.belief_propagation()
    sprinkler.remove_variable("WetGrass")
    sprinkler.persist(run)
    tg.write(sprinkler, tmp_path / "lawn.db")
    assert sorted(tg.read(tmp_path / "lawn.db").model.posteriors) == [0, 1, 2]
